if not have_cuda
  library_sources += files('runtime/no_gpu.c')
  subdir_done()
endif

library_sources += files(
  'costs.c',
  'pipeline/factor.c',
  'pipeline/tensor_map.c',
  'pipeline/tiling.c',
  'runtime/context.c',
  'runtime/driver.c',
  'runtime/gpu.c',
  'runtime/graph_blocks.c',
  'runtime/launch.c',
  'runtime/workspace.c',
  'warming.c',
)
kernel_sources += {'upload': [files('runtime/upload.cu'), any_gpu_code]}

subdir('kernels')
