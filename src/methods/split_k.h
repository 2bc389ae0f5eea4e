// The last pass of a product whose raw sums went to workspace, as with split k. It adds the slices in order,
// so the bits repeat, and applies the whole epilogue except block scales.
#pragma once

#include "core/kernel.h"

enum { TB_FINISH_THREADS = 128 };

// The slices that a thread of each of the two kernels loads at once.
enum { TB_FINISH_FEW_SLICES = 4, TB_FINISH_MANY_SLICES = 24 };

// How a thread writes its run of neighbours.
typedef enum tb_finish_output {
    TB_FINISH_ONE_BY_ONE,
    TB_FINISH_AS_LINE,   // nothing is fused or masked, so its loads of c travel together
    TB_FINISH_AS_VECTOR, // and c and d are as well aligned as the sums
} tb_finish_output;

typedef struct tb_finish_params {
    tb_problem problem;
    tileblas_matrix sums;
    int32_t slices;
    int32_t lanes_log2; // threads of a block that lie side by side along a row
    uint32_t blocks_per_row;
    tb_finish_output output;
} tb_finish_params;

// The view, as yet without data, of the sums of a problem: packed rows of the sum type, padded to 16 bytes.
// Slice s of output matrix h is its matrix s * (number of output matrices) + h.
tileblas_matrix tb_sums_view(const tb_problem *problem, int slices);

size_t tb_sums_bytes(const tb_problem *problem, int slices);

// `problem` with nothing but its raw product, written to `sums`.
tb_problem tb_problem_into_sums(const tb_problem *problem, tileblas_matrix sums);

// A TB_RAGGED_M problem must have no bias and no scales, because this pass does not know the groups.
tileblas_status tb_finish(const tb_problem *problem, tileblas_matrix sums, int slices,
                          const tb_target *target);

double tb_finish_seconds(const tb_problem *problem, int slices, const tb_device *device);
