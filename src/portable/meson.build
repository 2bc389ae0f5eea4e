library_sources += files('kernels.c', 'plain.c')
kernel_sources += {'plain': [files('plain.cu'), any_gpu_code]}
