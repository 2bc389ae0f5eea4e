jansson = dependency('jansson', required: get_option('cli'))
have_cli = jansson.found()
summary('Command', have_cli ? 'yes' : 'no; it needs Jansson')
if not have_cli
  subdir_done()
endif

cli_sources = files(
  'info.c',
  'main.c',
)
cli_dependencies = [internal_dep, jansson]

tileblas_command = executable('tileblas', cli_sources, dependencies: cli_dependencies, install: true)
