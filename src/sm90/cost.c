// The time that a variant needs, by waves of tiles and by traffic.
#include "cuda/finish.h"
#include "sm90/variant.h"

#include <math.h>

double tb_sm90_seconds(const tb_sm90_variant *variant, const tb_problem *problem, int terms,
                       const tb_target *target) {
    const tb_sm90_shape *shape = variant->shape;
    const tb_device *device = target->device;
    tb_tiling plan = tb_make_tiling(tb_sm90_worker(variant, problem), problem, target);
    double depth = (double)plan.slice_k, tiles = plan.tiles;
    if (problem->form == TB_TRIANGULAR)
        depth = (depth + plan.shape.tile_m) / 2;
    if (problem->form == TB_RAGGED_K)
        depth = depth / (double)problem->count + plan.block_k / 2.0;
    double stages = terms * ceil(depth / plan.block_k);
    double rows = (plan.shape.tile_n > shape->tile_n ? 0.5 : 1) * shape->tile_m +
                  (plan.shape.tile_m > shape->tile_m ? 0.5 : 1) * shape->tile_n;
    double stage_clocks = fmax(shape->tile_m * shape->tile_n / 32.0, rows * TB_BLOCK_BYTES / 36);
    double clocks = ceil(tiles / plan.workers) * (stages * stage_clocks + 400);
    double seconds = 3e-6 + fmax(clocks / (0.8 * device->clock_hz),
                                 tb_problem_bytes(problem) / (0.88 * device->bytes_per_second));
    return seconds + (plan.slices > 1 ? tb_finish_seconds(problem, plan.slices, device) : 0);
}
