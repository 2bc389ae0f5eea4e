library_sources += files('gated.c', 'kernels.c', 'plain.c', 'tiled.c', 'tiled_plan.c')
kernel_sources += {
  'plain': [files('plain.cu'), any_gpu_code],
  'tiled_f64': [files('tiled_f64.cu'), sm90_code + sm100_code],
  'tiled_c128': [files('tiled_c128.cu'), sm90_code + sm100_code],
  'tiled_f32': [files('tiled_f32.cu'), sm90_code + sm100_code],
  'tiled_c64': [files('tiled_c64.cu'), sm90_code + sm100_code],
}
