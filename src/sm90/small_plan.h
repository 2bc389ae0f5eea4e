// What the launches of both kernels for small products have in common.
#pragma once

#include "gpu/runtime/launch.h"
#include "sm90/small.h"
#include "sm90/small_params.h"

// For a block's stages and sums. A launch takes at most half an SM, so that it sets itself up, and
// prefetches, beside the one before. Copies that go through L1 wait for room there, so they leave it more.
static inline int tb_small_room(bool uses_l1) {
    const int beside_large_l1 = 164 * 1024;
    int of_sm = uses_l1 ? beside_large_l1 : TB_SM_SHARED_BYTES;
    return of_sm / 2 - TB_SYSTEM_SHARED_BYTES - TB_SM90_CONTROL_BYTES;
}

// The product as a kernel sees it: d, or d^T = b^T a^T.
typedef struct tb_small_product {
    tb_small_factor a, b;
    int32_t m, n, steps;
    bool d_col_major;
} tb_small_product;

typedef struct tb_small_plan {
    bool transposed;
    int ranks, height; // it has no ranks if there is no plan
    int number;        // as sm90/small.h counts
    double seconds;
} tb_small_plan;

// `shortening` counts the lower tiles that the row has, from 0 for its full height.
static inline tb_small_plan tb_make_small_plan(bool transposed, int ranks, int height, int shortening) {
    int number = ranks + transposed * TB_SMALL_TRANSPOSED + shortening * TB_SMALL_SHORTENED;
    return (tb_small_plan){transposed, ranks, height, number, 0};
}

// Whether both factors have contiguous lines, and the sizes fit the kernels' counters.
bool tb_small_can_count(const tb_problem *problem);

// For stages of `depth`.
tb_small_product tb_small_product_of(const tb_problem *problem, bool transposed, int depth);

// All but the layout of shared memory and of the output. `blocks` gets the size of the grid.
tb_small_params tb_small_params_of(const tb_problem *problem, const tb_small_product *product,
                                   tb_small_plan plan, int width, unsigned *blocks);
