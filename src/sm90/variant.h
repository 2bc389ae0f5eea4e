// A way to run the Hopper kernel, which is the config of a row of the table. All but the launch is pure.
#pragma once

#include "gpu/pipeline/tiling.h"
#include "gpu/runtime/launch.h"
#include "sm90/params.h"

enum { TB_SM90_LOWEST_TILE = 16 }; // of a trimmed kernel

// An entry of the lists in sm90/params.h.
typedef struct tb_sm90_shape {
    tb_sm90_summation summation;
    int tile_m, tile_n;
    unsigned traits;
    tb_function function;
} tb_sm90_shape;

typedef struct tb_sm90_variant {
    tb_sm90_shape *shape;
    bool paired; // blocks work in clusters of two, which load the factor that they share only once
    // Takes half an SM, so that a launch sets itself up, and fetches its first blocks, beside the one before.
    bool light;
    bool turned; // computes the transpose, so that few rows take the narrow side of a tile
} tb_sm90_variant;

// Whether scales apply to each block of k.
static inline bool tb_sm90_scales_in_blocks(const tb_problem *p) {
    return tb_has_block_scales(p) || tb_has_square_scales(p);
}

static inline bool tb_sm90_b_scale_has_columns(const tb_problem *p) {
    return p->b_scale.col_stride && p->b_scale_layout != TB_SCALE_BY_SQUARE;
}

// Whether each column of each block has a scale of its own, which takes a slower loop.
static inline bool tb_sm90_scales_by_column(const tb_problem *p) {
    return tb_sm90_b_scale_has_columns(p) && p->b_scale.rows > 1;
}

// Whether scales apply to the total. Beside scales in blocks only b's does, and only to avoid that loop.
static inline bool tb_sm90_scales_total(const tb_problem *p) {
    if (tb_sm90_scales_in_blocks(p))
        return tb_sm90_b_scale_has_columns(p) && p->b_scale.rows == 1;
    return tb_has_scales(p);
}

// For the gradients of SwiGLU's weights: each tile sums its part of a row, and a last pass adds those.
tb_problem tb_sm90_row_sums(const tb_sm90_shape *shape, const tb_problem *problem, int *slices);

// The problem that the variant schedules, which is either `problem` or its transpose in `room`. Any FP4 is
// in its b. The other functions, but for the launch, want that one.
const tb_problem *tb_sm90_oriented(const tb_sm90_variant *variant, const tb_problem *problem,
                                   tb_problem *room);

tb_tiling tb_sm90_tiling(const tb_sm90_variant *variant, const tb_problem *problem, const tb_target *target);

// Whether a launch draws many of its first blocks into L2 while the one before ends.
bool tb_sm90_fetches_ahead(const tb_sm90_variant *variant, const tb_problem *problem,
                           const tb_device *device);

// Whether the factors are the first to be evicted from L2.
bool tb_sm90_streams_factors(const tb_problem *problem, const tb_tiling *tiling, const tb_device *device);

// The stages that fit in the variant's shared memory, and the bytes that it then takes.
int tb_sm90_stages(const tb_sm90_variant *variant, const tb_problem *problem);
size_t tb_sm90_shared_bytes(const tb_sm90_variant *variant, const tb_problem *problem);

// The predicted time for readable factors.
double tb_sm90_seconds(const tb_sm90_variant *variant, const tb_problem *problem, const tb_target *target);

tileblas_status tb_sm90_launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target);
