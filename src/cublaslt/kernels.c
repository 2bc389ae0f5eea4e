#include "cublaslt/kernels.h"

const tb_kernel_list tb_cublaslt_kernels = {NULL, 0};
