library_sources += files('cost.c', 'kernels.c', 'launch.c')
kernel_sources += {'sm100': [files('kernels.cu'), sm100_code]}
