#include "portable/kernels.h"

#include "portable/plain.h"

static const tb_kernel rows[] = {
    {"plain", TB_ON_ANY_GPU, NULL, tb_plain_refusal, tb_plain_cost, tb_plain_launch},
};

const tb_kernel_list tb_portable_kernels = {rows, TB_COUNT_OF(rows)};
