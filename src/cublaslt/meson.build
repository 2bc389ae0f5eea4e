library_sources += files('approach.c', 'cost.c', 'kernels.c', 'library.c', 'matmul.c')
