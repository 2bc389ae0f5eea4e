! The Fortran module on array sections.
!     gfortran sections.f90 $(pkg-config --cflags --libs tileblas-fortran) -o sections && ./sections
program sections
  use tileblas
  implicit none
  double precision :: a(4, 4), c(2, 2)
  character(200) :: message
  integer :: i, stat

  a = reshape([(dble(i), i=1, 16)], shape(a))

  ! Every other row of a, times the transpose of the same. Nothing is copied.
  call gemm(a(1::2, :), a(1::2, :), c, transb='T')
  print '(2f6.0)', c

  call gemm(a, a, c, stat=stat, errmsg=message)
  if (stat /= TILEBLAS_OK) print '(a)', trim(message)
end program
