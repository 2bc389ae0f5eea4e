// The fallback: every operation as calls of NVIDIA's cuBLASLt.
#pragma once

#include "core/kernel.h"

extern const tb_kernel_list tb_cublaslt_kernels;

// Opens cuBLASLt. NULL if it is there, else why not, as a phrase in static storage.
const char *tb_cublaslt_absence(void);
