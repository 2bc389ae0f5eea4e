subdir('cross')

check = dependency('check', static: true, required: get_option('tests'))
if not check.found()
  subdir_done()
endif

# To add a test, write it with START_TEST and add it to a suite that main() hands to tb_run_tests(), or to
# tb_run_gpu_tests() if it needs a GPU (support/runner.h). To check a product against the oracle, describe it
# as a tb_case (src/verify/case.h). A new program takes one line in its directory's meson.build:
#     test('NAME', executable('test_NAME', 'NAME.c', dependencies: test_dep), suite: 'host' or 'gpu')
test_support = static_library(
  'test_support',
  ['support/codes.c', 'support/described.c', 'support/far_scales.c', 'support/meeting.c', 'support/runner.c'],
  include_directories: '.',
  dependencies: [check, verify_dep],
)
test_dep = declare_dependency(
  link_with: test_support,
  include_directories: '.',
  dependencies: [check, verify_dep],
)

subdir('core')
subdir('kernels')
subdir('cpu')
subdir('gpu')
subdir('planes')
subdir('gpu_kernels')
subdir('sm90')
subdir('sm100')
subdir('sass')
subdir('cli')
subdir('dropin')
subdir('lapack')
subdir('residues')
subdir('python')
