#pragma once

#include "core/kernel.h"

extern const tb_kernel_list tb_sm90_kernels;
