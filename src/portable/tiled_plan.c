// Predicts the time of a tiled kernel, and from that chooses how to split k.
#include "cuda/finish.h"
#include "portable/tiled.h"
#include "portable/tiled_shapes.h"

#include <math.h>

enum { MAX_SLICES = 64 };

static double count_tiles(const tb_tiled_shape *shape, const tb_problem *p, bool transposed) {
    double tiles = transposed ? tb_tile_bound(p, shape->n, shape->m) : tb_tile_bound(p, shape->m, shape->n);
    // On average a group leaves half of its last row of tiles empty.
    if (p->form == TB_RAGGED_M)
        tiles -= (double)(tb_min(p->count, p->m) * tb_ceil_div(p->n, shape->n)) / 2;
    return tiles;
}

static double mean_depth(const tb_tiled_shape *shape, const tb_problem *p) {
    if (p->form == TB_TRIANGULAR)
        return (double)(p->k + tb_min(p->k, shape->m)) / 2;
    return (double)p->k / (p->form == TB_RAGGED_K ? (double)p->count : 1);
}

static double predict(const tb_tiled_shape *shape, const tb_problem *p, tb_tiled_plan plan,
                      const tb_device *device) {
    double splits = plan.cluster * plan.slices;
    double blocks = count_tiles(shape, p, plan.transposed) * splits;
    double steps = ceil(mean_depth(shape, p) / splits / shape->k);
    double per_sm = ceil(blocks / (device->sm_count * (plan.cluster > 2 ? 0.9 : 1)));
    double terms = (tb_dtype_is_complex(shape->dtype) ? 4.0 : 1.0) * shape->m * shape->n * shape->k;
    bool fp32 = shape->dtype == TILEBLAS_F32 || shape->dtype == TILEBLAS_C64;
    double step = terms / 128 * (fp32 ? 1.25 : 1.03) + (shape->m + shape->n) * shape->k / 32.0;
    bool narrow = tb_dtype_size(shape->dtype) < 4;
    if (narrow)
        step = (shape->m + shape->n) * shape->k / 12.0;
    double busy = per_sm * (steps * step + shape->m * shape->n / 4.0) / device->clock_hz;
    double waiting = ceil(per_sm / shape->blocks_per_sm) * (1e-6 + steps * (narrow ? 0.7e-6 : 0.25e-6));
    double seconds = 1.2e-6 + (plan.cluster > 1 ? 0.7e-6 : 0) +
                     fmax(fmax(busy, waiting), tb_problem_bytes(p) / (0.85 * device->bytes_per_second));
    return seconds + (plan.slices > 1 ? tb_finish_seconds(p, plan.slices, device) : 0);
}

tb_tiled_plan tb_plan_tiled(const tb_tiled_shape *shape, const tb_problem *p, const tb_target *target) {
    tb_tiled_plan plan = {.cluster = 1, .slices = 1};
    plan.transposed = (p->form == TB_DENSE || p->form == TB_RAGGED_K) &&
                      count_tiles(shape, p, true) < count_tiles(shape, p, false);
    plan.seconds = predict(shape, p, plan, target->device);

    double tiles = count_tiles(shape, p, plan.transposed), steps = mean_depth(shape, p) / shape->k;
    double room = 4.0 * target->device->sm_count * shape->blocks_per_sm;
    tb_tiled_plan best = plan;
    for (int splits = 2; splits <= steps && splits * tiles <= room; splits *= 2) {
        plan.cluster = (int)tb_min(splits, TB_TILED_MAX_CLUSTER);
        plan.slices = splits / plan.cluster;
        if (plan.slices > 1 && (p->form != TB_DENSE || plan.slices > MAX_SLICES ||
                                tb_sums_bytes(p, plan.slices) > target->workspace_limit))
            break;
        plan.seconds = predict(shape, p, plan, target->device);
        if (plan.seconds < best.seconds)
            best = plan;
    }
    double per_sm = ceil(tiles * best.cluster * best.slices / target->device->sm_count);
    best.resident = per_sm < shape->blocks_per_sm && best.seconds > 6e-6 ? (int)per_sm : 0;
    return best;
}
