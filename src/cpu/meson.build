library_sources += files('kernels.c')
library_dependencies += dependency('openmp')
