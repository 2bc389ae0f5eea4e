#include "sm90/variant.h"

#include "gpu/costs.h"

#include <math.h>

enum { HALF_AN_SM_BYTES = TB_SM_SHARED_BYTES / 2 - TB_SYSTEM_SHARED_BYTES };

static int fixed_bytes(const tb_sm90_shape *shape) {
    return TB_SM90_FIXED_BYTES(shape->summation, shape->tile_m, shape->tile_n) +
           (shape->traits & TB_SM90_BUFFERED ? TB_SM90_TILE_BUFFER_BYTES : 0);
}

static int stage_bytes(const tb_sm90_shape *shape, const tb_problem *p) {
    bool has_scales = shape->summation == TB_SUM_PROMOTED && tb_sm90_scales_in_blocks(p);
    return TB_SM90_STAGE_BYTES(shape->summation, shape->tile_m, shape->tile_n, shape->traits) +
           (has_scales ? TB_SM90_SCALE_BYTES(shape->tile_m, shape->tile_n, tb_sm90_scales_by_column(p)) : 0);
}

int tb_sm90_stages(const tb_sm90_variant *variant, const tb_problem *problem) {
    int room = (variant->light ? HALF_AN_SM_BYTES : TB_SM90_SHARED_BYTES) - fixed_bytes(variant->shape);
    return (int)tb_min(TB_SM90_MAX_STAGES, room / stage_bytes(variant->shape, problem));
}

size_t tb_sm90_shared_bytes(const tb_sm90_variant *variant, const tb_problem *problem) {
    return (size_t)fixed_bytes(variant->shape) +
           (size_t)tb_sm90_stages(variant, problem) * stage_bytes(variant->shape, problem);
}

const tb_problem *tb_sm90_oriented(const tb_sm90_variant *variant, const tb_problem *problem,
                                   tb_problem *room) {
    if (!(variant->turned || tb_dtype_is_fp4(problem->a.dtype)) || !tb_is_transposable(problem))
        return problem;
    *room = tb_problem_transposed(problem);
    return room;
}

// A pair shares the larger factor of a tile, unless that leaves many more tiles without a partner. The bound
// on ragged rows counts a spare tile for every group, which is twice what an average group wastes.
static bool shares_b(const tb_sm90_shape *shape, const tb_problem *problem) {
    if (problem->gather || problem->a_kept) // only what a tensor map loads is multicast
        return true;
    double stacked = tb_tile_bound(problem, 2 * shape->tile_m, shape->tile_n);
    double side_by_side = tb_tile_bound(problem, shape->tile_m, 2 * shape->tile_n);
    double tolerance = problem->batching == TB_RAGGED_M ? 1.15 : 1.02;
    return shape->tile_n >= shape->tile_m ? stacked <= tolerance * side_by_side
                                          : stacked * tolerance < side_by_side;
}

// The height of tile with which the rounds take least time. A lower one also has to load b, and to begin and
// end.
static int trimmed_height(const tb_sm90_shape *shape, const tb_problem *problem, const tb_device *device) {
    enum { OVERHEAD_ROWS = 12 };
    int best = shape->tile_m;
    double least = INFINITY;
    for (int height = shape->tile_m; height >= TB_SM90_LOWEST_TILE; height -= 8) {
        double rounds = ceil(tb_tile_bound(problem, height, shape->tile_n) / device->sm_count);
        if (rounds * (height + OVERHEAD_ROWS) < least) {
            least = rounds * (height + OVERHEAD_ROWS);
            best = height;
        }
    }
    return best;
}

tb_tiling tb_sm90_tiling(const tb_sm90_variant *variant, const tb_problem *problem, const tb_target *target) {
    const tb_sm90_shape *shape = variant->shape;
    tb_worker_shape worker = {shape->tile_m, shape->tile_n, variant->paired ? 2 : 1,
                              .two_per_sm = variant->light};
    if (shape->summation == TB_SUM_WIDENED) {
        worker.tile_m = shape->tile_n;
        worker.tile_n = TB_SM90_WIDENED_LINES(shape->tile_n) * worker.blocks;
    } else if (shape->traits & TB_SM90_TRIMMED) {
        worker.tile_m = trimmed_height(shape, problem, target->device);
    } else if (variant->paired) {
        *(shares_b(shape, problem) ? &worker.tile_m : &worker.tile_n) *= 2;
    }
    return tb_make_tiling(worker, problem, target);
}

tb_problem tb_sm90_row_sums(const tb_sm90_shape *shape, const tb_problem *problem, int *slices) {
    *slices = (int)tb_ceil_div(problem->n, shape->tile_n);
    return (tb_problem){.m = 1,
                        .n = problem->m,
                        .k = problem->n,
                        .count = 1,
                        .alpha = {1, 0},
                        .a.dtype = TILEBLAS_F32,
                        .b.dtype = TILEBLAS_F32,
                        .d = tb_view_normalized(tileblas_row_major(problem->weight_gradients, TILEBLAS_F32, 1,
                                                                   problem->m, problem->m))};
}

// That would slow down the launch before if it were bound by memory too.
bool tb_sm90_fetches_ahead(const tb_sm90_variant *variant, const tb_problem *problem,
                           const tb_device *device) {
    return variant->light && tb_problem_bytes(problem) < (double)device->l2_bytes / 4;
}

// In one wave that is bound by memory, all tiles want a block of a factor at the same time and never again.
bool tb_sm90_streams_factors(const tb_problem *problem, const tb_tiling *tiling, const tb_device *device) {
    double bytes = tb_view_bytes(&problem->a) + tb_view_bytes(&problem->b);
    return tb_is_dense(problem) && tiling->tiles <= tiling->workers && bytes > (double)device->l2_bytes &&
           bytes / device->bytes_per_second >
               2 * tb_problem_flops(problem) / tb_peak_flops(device, problem->a.dtype, true);
}
