library_sources += files('cost.c', 'kernels.c', 'launch.c', 'small.c', 'small_dmma.c', 'small_plan.c', 'variant.c')
foreach list : ['direct', 'fused', 'sparse', 'promoted', 'integer', 'cut', 'widened', 'dmma']
  shapes = '-DTB_SHAPES=TB_SM90_@0@_SHAPES'.format(list.to_upper())
  kernel_sources += {'sm90_' + list: [files('kernels.cu'), sm90_code + shapes]}
endforeach
foreach name : ['small', 'small_dmma']
  kernel_sources += {'sm90_' + name: [files(name + '.cu'), sm90_code]}
endforeach
