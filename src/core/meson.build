library_sources += files('call.c', 'error.c', 'kernel.c', 'overlap.c', 'problem.c', 'settings.c', 'validate.c', 'view.c')
