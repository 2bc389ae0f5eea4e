# `tileblas selftest` as a program of its own, for targets that have neither Jansson nor Check.
executable(
  'selftest',
  'main.c',
  '../../src/cli/flags.c',
  '../../src/cli/selftest.c',
  dependencies: verify_dep,
  build_by_default: meson.is_cross_build(),
)
