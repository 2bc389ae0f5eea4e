#include "sm90/variant.h"

// A pair shares the larger factor of a tile, unless that leaves many more tiles without a partner. The bound
// on ragged rows counts a spare tile for every group, which is twice what an average group wastes.
static bool shares_b(const tb_sm90_shape *shape, const tb_problem *problem) {
    double stacked = tb_tile_bound(problem, 2 * shape->tile_m, shape->tile_n);
    double side_by_side = tb_tile_bound(problem, shape->tile_m, 2 * shape->tile_n);
    double tolerance = problem->form == TB_RAGGED_M ? 1.15 : 1.02;
    return shape->tile_n >= shape->tile_m ? stacked <= tolerance * side_by_side
                                          : stacked * tolerance < side_by_side;
}

tb_worker_shape tb_sm90_worker(const tb_sm90_variant *variant, const tb_problem *problem) {
    const tb_sm90_shape *shape = variant->shape;
    tb_worker_shape worker = {shape->tile_m, shape->tile_n, variant->paired ? 2 : 1, variant->splits_k,
                              variant->light};
    if (variant->paired)
        *(shares_b(shape, problem) ? &worker.tile_m : &worker.tile_n) *= 2;
    return worker;
}

const char *tb_sm90_tiling_refusal(const tb_sm90_variant *variant, const tb_problem *problem,
                                   const tb_target *target) {
    return tb_tiling_refusal(tb_sm90_worker(variant, problem), problem, target);
}
