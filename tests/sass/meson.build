if have_cuda
  test('sass', find_program('check'), args: libtileblas, suite: 'host', timeout: 300)
endif
