#include "sm90/kernels.h"

const tb_kernel_list tb_sm90_kernels = {NULL, 0};
