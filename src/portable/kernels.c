#include "portable/kernels.h"

const tb_kernel_list tb_portable_kernels = {NULL, 0};
