if not have_cuda
  library_sources += files('no_gpu.c')
  subdir_done()
endif

library_sources += files(
  'check.c',
  'factor.c',
  'fetch.c',
  'finish.c',
  'gpu.c',
  'graph_blocks.c',
  'launch.c',
  'locate.c',
  'repack.c',
  'tensor_map.c',
  'tiling.c',
  'upload.c',
  'workspace.c',
)
kernel_sources += {
  'copy': [files('copy.cu'), any_gpu_code],
  'finish': [files('finish.cu'), any_gpu_code],
  'upload': [files('upload.cu'), any_gpu_code],
}
