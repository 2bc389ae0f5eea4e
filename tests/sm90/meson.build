if have_cuda
  test('sm90_dispatch', executable('test_sm90_dispatch', 'dispatch.c', dependencies: test_dep), suite: 'host')
  test(
    'sm90_launches',
    executable(
      'test_sm90_launches',
      'launches.c',
      link_args: '-Wl,--wrap=tb_ask,--wrap=tb_launch,--wrap=tb_upload',
      dependencies: test_dep,
    ),
    suite: 'host',
  )
  test('sm90_small', executable('test_sm90_small', 'small.c', dependencies: test_dep), suite: 'gpu')
  test('sm90_scales', executable('test_sm90_scales', 'scales.c', dependencies: test_dep), suite: 'gpu')
  test('sm90_fp4', executable('test_sm90_fp4', 'fp4.c', dependencies: test_dep), suite: 'gpu')
endif
