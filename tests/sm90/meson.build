if have_cuda
  test('sm90_dispatch', executable('test_sm90_dispatch', 'dispatch.c', dependencies: test_dep), suite: 'host')
endif
