// Each element of d as a dot product straight from global memory. That is all a matrix-vector product needs,
// and it is the shortest way through a small one.
#pragma once

#include "gpu/warming.h"

enum { TB_DOTS_MAX_THREADS = 512 };

// Terms that a thread has in flight.
#define TB_DOTS_UNROLL(element_bytes) ((element_bytes) == 16 ? 4 : 8)

// A block makes 2^row_bits rows of one column of d, with 2^k_bits threads to each. Either field may be the
// lower one in a thread's index, so that neighbouring threads read neighbouring elements of a.
typedef struct tb_dots_params {
    int32_t row_shift, row_bits, k_shift, k_bits;
    uint32_t blocks_down;
    tb_warming warming;
    tb_problem problem;
} tb_dots_params;

typedef struct tb_dots_plan {
    bool transposed; // compute d^T = b^T a^T
    int k_bits;      // 2^k_bits threads share a dot product
    double seconds;
} tb_dots_plan;

tileblas_status tb_run_dots(tb_dots_plan plan, const tb_problem *problem, const tb_target *target);
