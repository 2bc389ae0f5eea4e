if not have_cuda
  library_sources += files('no_gpu.c')
  subdir_done()
endif

library_sources += files('check.c', 'gpu.c', 'launch.c', 'locate.c', 'upload.c', 'workspace.c')
kernel_sources += {'upload': [files('upload.cu'), any_gpu_code]}
