check = dependency('check', static: true, required: get_option('tests'))
if not check.found()
  subdir_done()
endif

subdir('core')
subdir('kernels')
subdir('cpu')
subdir('gpu')
subdir('sm90')
subdir('sm100')
subdir('cli')
subdir('dropin')
