// The rows of Hopper's kernel for small and thin products on the FP64 tensor cores.
#pragma once

#include "sm90/small.h"
#include "sm90/small_params.h"

// Plans are numbered as in sm90/small.h, with TB_SMALL_SHORTENED once for each quarter that a tile leaves
// out.
enum { TB_SMALL_DMMA_PLANS = 4 * TB_SMALL_SHORTENED };

// The config of a row.
typedef struct tb_small_dmma_shape tb_small_dmma_shape;
#define TB_DECLARE_SHAPE(name, ...) extern tb_small_dmma_shape name;
TB_SMALL_DMMA_SHAPES(TB_DECLARE_SHAPE)
#undef TB_DECLARE_SHAPE

tb_prediction tb_small_dmma_predict(const tb_kernel *kernel, const tb_problem *problem,
                                    const tb_target *target);
tileblas_status tb_small_dmma_launch(const tb_kernel *kernel, const tb_problem *problem,
                                     const tb_target *target);
