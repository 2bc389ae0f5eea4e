#include "cpu/kernels.h"

const tb_kernel_list tb_cpu_kernels = {NULL, 0};
