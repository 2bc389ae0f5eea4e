# The scripts run on a GPU, and without one on this directory's libtileblas and libcusolver, which stand in for it.
if not have_cuda or not is_variable('scripts')
  subdir_done()
endif

lapack_archive = cc.find_library('lapack_pic', static: true, required: get_option('tests'))
gfortran = cc.find_library('gfortran', required: get_option('tests'))
if not (lapack_archive.found() and gfortran.found())
  subdir_done()
endif

stand_in_gpu = shared_library(
  'tileblas',
  'stand_in_gpu.c',
  link_whole: internal_library,
  link_args: ['-Wl,--allow-multiple-definition', '-Wl,--wrap=tb_dispatch', '-Wl,-z,nodelete'],
  include_directories: includes,
  dependencies: library_dependencies,
  gnu_symbol_visibility: 'hidden',
  soversion: soversion,
)
stand_in_cusolver = shared_library(
  'cusolver',
  'stand_in_cusolver.c',
  link_with: stand_in_gpu,
  link_args: '-Wl,--exclude-libs=ALL', # so that its LAPACK is not the one under test
  include_directories: public_includes,
  dependencies: [lapack_archive, gfortran, blas, libm, cudart.partial_dependency(includes: true)],
  soversion: cc.get_define('CUSOLVER_VER_MAJOR', prefix: '#include <cusolverDn.h>', dependencies: cudart),
)

lapack_clients = []
foreach name, lapack : {'static': [lapack_archive, gfortran, blas, libm], 'shared': cc.find_library('lapack')}
  lapack_clients += executable(
    name + '_client',
    'client.c',
    link_args: '-Wl,--no-as-needed',
    link_with: libtileblas_blas,
    dependencies: lapack,
  )
endforeach
lapack_clients += [
  executable('jumping_client', 'jumping_client.c', dependencies: [cc.find_library('lapack'), blas], export_dynamic: true),
  shared_module('early_client', 'early_client.c', dependencies: cc.find_library('lapack')),
  shared_library('lone_lapack', 'lone_lapack.c'),
]

foreach place, suites : {'OnStandIn': ['dropin'], 'OnGpu': ['dropin', 'gpu']}
  test(
    'LAPACK ' + place,
    python,
    args: [files('suites.py'), place],
    env: paths + {'PYTHONPATH': meson.current_source_dir() / '../dropin', 'TB_STAND_IN': meson.current_build_dir()},
    depends: [helpers, lapack_clients, stand_in_cusolver],
    timeout: 900,
    suite: suites,
  )
endforeach
