#include "sm90/plan.h"

#include "cuda/finish.h"

// With less to do, a slice costs more to store and add up than it saves.
enum { FEWEST_BLOCKS_PER_SLICE = 2 };

// `factor` has k along its rows, like a. The copy that is returned is for that view.
static tb_copy copy_for(const tb_problem *problem, tileblas_matrix factor, bool must_copy, bool ragged_rows) {
    tileblas_matrix turned = tb_view_transposed(factor);
    bool k_major = !must_copy && tb_tma_can_map(&factor), mn_major = !must_copy && tb_tma_can_map(&turned);
    // Groups can be clipped only in whole rows of a tensor map.
    if (problem->form == TB_RAGGED_K)
        return mn_major ? TB_NO_COPY : TB_COPY_COL_MAJOR;
    // A box may start at any row of a map, but not at any column.
    if (ragged_rows || !tb_dtype_is_half(factor.dtype))
        return k_major ? TB_NO_COPY : TB_COPY_ROW_MAJOR;
    if (k_major || mn_major)
        return TB_NO_COPY;
    return factor.rows == 1 ? TB_COPY_ROW_MAJOR : tb_copy_like(&factor);
}

tb_repack tb_sm90_repack(const tb_problem *problem) {
    static const tb_copy transposed[] = {[TB_NO_COPY] = TB_NO_COPY,
                                         [TB_COPY_ROW_MAJOR] = TB_COPY_COL_MAJOR,
                                         [TB_COPY_COL_MAJOR] = TB_COPY_ROW_MAJOR};
    // The kernel masks only 16-bit diagonals; the copy masks the others.
    bool unmasked = problem->form == TB_TRIANGULAR && !tb_dtype_is_half(problem->a.dtype);
    return (tb_repack){
        copy_for(problem, problem->a, unmasked, problem->form == TB_RAGGED_M),
        transposed[copy_for(problem, tb_view_transposed(problem->b), tb_is_in_place(problem), false)]};
}

// A pair shares b, the larger factor of a tile, unless that leaves many more tiles without a partner.
static bool pairs_rows(const tb_sm90_shape *shape, const tb_problem *problem) {
    return tb_tile_bound(problem, 2 * shape->tile_m, shape->tile_n) <=
           (problem->form == TB_RAGGED_M ? 1.15 : 1.02) *
               tb_tile_bound(problem, shape->tile_m, 2 * shape->tile_n);
}

static void split_k(tb_sm90_plan *plan, const tb_problem *problem, const tb_target *target) {
    int64_t blocks = tb_ceil_div(problem->k, plan->block_k);
    int slices = (int)tb_min((int64_t)(plan->workers / plan->tiles), blocks / FEWEST_BLOCKS_PER_SLICE);
    if (problem->form != TB_DENSE || slices < 2 || tb_sums_bytes(problem, slices) > target->workspace_limit)
        return;
    plan->slice_k = tb_ceil_div(blocks, slices) * plan->block_k;
    plan->slices = (int)tb_ceil_div(problem->k, plan->slice_k);
    plan->tiles *= plan->slices;
}

tb_sm90_plan tb_sm90_make_plan(const tb_sm90_variant *variant, const tb_problem *problem,
                               const tb_target *target) {
    const tb_sm90_shape *shape = variant->shape;
    tb_sm90_plan plan = {.block_k = TB_SM90_BLOCK_BYTES / (int)tb_dtype_size(problem->a.dtype),
                         .slices = 1,
                         .slice_k = problem->k,
                         .workers = target->device->sm_count / (variant->paired ? 2 : 1)};
    if (variant->x_workers)
        plan.workers = variant->x_workers;
    plan.shares_b = variant->paired && (variant->x_axis ? variant->x_axis == 1 : pairs_rows(shape, problem));
    plan.shares_a = variant->paired && !plan.shares_b;
    plan.tile_m = shape->tile_m * (plan.shares_b ? 2 : 1);
    plan.tile_n = shape->tile_n * (plan.shares_a ? 2 : 1);
    plan.tiles = tb_tile_bound(problem, plan.tile_m, plan.tile_n);
    if (variant->splits_k)
        split_k(&plan, problem, target);
    if (plan.tiles < plan.workers)
        plan.workers = (int)plan.tiles;
    // As few workers as need no more waves: the others' share of the power budget raises the clock.
    if (problem->form == TB_DENSE && !variant->x_workers)
        plan.workers = (int)tb_ceil_div((int64_t)plan.tiles, tb_ceil_div((int64_t)plan.tiles, plan.workers));
    return plan;
}

const char *tb_sm90_tiling_refusal(const tb_sm90_variant *variant, const tb_problem *problem,
                                   const tb_target *target) {
    if (problem->k == 0)
        return "there is no product to compute";
    if (!tb_schedule_fits(problem, variant->shape->tile_m, variant->shape->tile_n))
        return "a size or the number of tiles is 2^30 or more";
    if (variant->splits_k && tb_sm90_make_plan(variant, problem, target).slices == 1)
        return tb_wrong_kind;
    return NULL;
}
