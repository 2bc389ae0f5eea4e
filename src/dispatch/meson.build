library_sources += files(
  'choose.c',
  'from_host.c',
  'handle.c',
  'offload.c',
  'on_gpu.c',
  'place.c',
  'products.c',
  'report.c',
  'report_file.c',
  'report_totals.c',
  'table.c',
  'trace.c',
)
