if have_cuda
  test('sass', find_program('check'), args: libtileblas, suite: 'host', timeout: 300)
  test('sass of sparse kernels', find_program('places.py'), args: libtileblas, suite: 'host')
endif
