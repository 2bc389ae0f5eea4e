library_sources += files('layout.c', 'split.c')
kernel_sources += {'split': [files('split.cu'), sm90_code + sm100_code]}
