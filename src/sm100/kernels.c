#include "sm100/kernels.h"

const tb_kernel_list tb_sm100_kernels = {NULL, 0};
