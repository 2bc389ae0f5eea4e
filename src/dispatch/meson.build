library_sources += files(
  'choose.c',
  'from_host.c',
  'handle.c',
  'offload.c',
  'on_gpu.c',
  'place.c',
  'products.c',
  'table.c',
  'trace.c',
)
