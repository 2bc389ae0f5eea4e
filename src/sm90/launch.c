// From a plan to the kernel's parameters.
#include "core/error.h"
#include "gpu/runtime/workspace.h"
#include "methods/split_k.h"
#include "sm90/variant.h"

#include <string.h>

// Blocks of k to prefetch while the launch before runs, or while only its last blocks do.
enum { WARM_BLOCKS = 16, FEW_WARM_BLOCKS = 2 };

static tileblas_status describe_factor(tb_sm90_params *params, tb_factor which, int lines, bool shared) {
    const tb_problem *p = &params->problem;
    tb_sm90_factor *factor = which == TB_FACTOR_A ? &params->a : &params->b;
    if (which == TB_FACTOR_A && p->gather) {
        factor->loads[TB_SM90_WHOLE].mn_major = p->gathers_k;
        params->gathered.lines = (uint32_t)tb_min(p->gathers_k ? p->a.cols : p->a.rows, INT64_C(1) << 31);
        params->gathered.line_bytes = (uint32_t)(2 * (p->gathers_k ? p->a.col_stride : p->a.row_stride));
        return TILEBLAS_OK;
    }
    if (which == TB_FACTOR_B && p->activation == TILEBLAS_SWIGLU) // a stage has boxes of both halves
        return tb_describe_factor(p, which, lines / 2, shared, factor->loads, factor->maps);
    int64_t extent = which == TB_FACTOR_A ? p->m : p->n;
    // Groups end anywhere, so half of their last tiles are at most half full.
    int edge = which == TB_FACTOR_A && p->batching == TB_RAGGED_M ? lines / 2 : (int)(extent % lines);
    const int lines_of[] = {[TB_SM90_WHOLE] = lines,
                            [TB_SM90_EDGE] =
                                extent > lines && !(which == TB_FACTOR_A && p->a_kept) ? edge : 0};
    for (int kind = 0; kind < TB_SM90_BOX_KINDS && lines_of[kind]; kind++)
        TB_TRY(
            tb_describe_factor(p, which, lines_of[kind], shared, &factor->loads[kind], &factor->maps[kind]));
    return TILEBLAS_OK;
}

// A stage of sm90/fp4.cuh, for the transposed problem.
static tileblas_status describe_widened_factors(tb_sm90_params *params, const tb_sm90_shape *shape,
                                                bool paired) {
    const tb_problem *p = &params->problem;
    int lines = TB_SM90_WIDENED_LINES(shape->tile_n), depth = TB_SM90_WIDENED_DEPTH(shape->tile_n);
    params->block_k_log2 = __builtin_ctz((unsigned)depth);
    params->a.loads[TB_SM90_WHOLE] =
        (tb_factor_loads){.bytes = lines * depth / 2, .batched = p->a.batch_stride != 0};
    TB_TRY(tb_make_tensor_map(&params->a.maps[TB_SM90_WHOLE], &p->a, TB_MAP_PLAIN, lines, depth / 2));
    tb_factor_loads *loads = &params->b.loads[TB_SM90_WHOLE];
    TB_TRY(tb_describe_factor(p, TB_FACTOR_B, shape->tile_n, paired, loads, &params->b.maps[TB_SM90_WHOLE]));
    loads->bytes *= depth * 2 / TB_BLOCK_BYTES; // boxes of a 16-bit type
    return TILEBLAS_OK;
}

static tileblas_status describe_output(tb_sm90_params *params, const tb_device *device) {
    const tileblas_matrix *c = &params->problem.c, *d = &params->problem.d;
    int size = (int)tb_dtype_size(d->dtype);
    // The groups of a transposed problem begin at any column.
    bool starts_anywhere = tb_dtype_is_fp4(params->problem.a.dtype) && tb_is_ragged(&params->problem);
    params->c_in_pairs = !starts_anywhere && c->col_stride == 1 &&
                         (c->cols | c->row_stride | c->batch_stride) % 2 == 0 &&
                         (uintptr_t)c->data % (2 * size) == 0;

    tb_sm90_output *out = &params->d;
    out->chunk_cols = TB_SM90_CHUNK_BYTES / TB_SM90_WARP_ROWS / size;
    out->col_major =
        d->cols == 1 ? d->row_stride == 1 : d->rows > 1 && tb_abs(d->row_stride) < tb_abs(d->col_stride);
    tileblas_matrix mapped = out->col_major ? tb_view_transposed(*d) : *d;
    out->streamed = tb_view_bytes(d) > (double)device->l2_bytes;
    out->by_tma = tb_tma_can_map(&mapped);
    int box_rows = out->col_major ? out->chunk_cols : TB_SM90_WARP_ROWS;
    return out->by_tma ? tb_make_tensor_map(&params->d_map, &mapped, TB_MAP_PLAIN, box_rows,
                                            TB_SM90_CHUNK_BYTES / box_rows)
                       : TILEBLAS_OK;
}

// `scale` is a_scale, or the transpose of b_scale.
static bool has_fours_of_lines(tileblas_matrix scale, int layout) {
    tileblas_matrix blocks = tb_view_transposed(scale);
    return scale.cols > 1 && layout == TB_SCALE_BY_LINE && tb_has_aligned_rows(&blocks);
}

static tb_sm90_mma choose_mma(const tb_sm90_params *params) {
    tileblas_dtype a = params->problem.a.dtype, b = params->problem.b.dtype;
    if (tb_dtype_is_half(a))
        return (a == TILEBLAS_F16 ? TB_MMA_F16_K_K : TB_MMA_BF16_K_K) +
               2 * params->a.loads[TB_SM90_WHOLE].mn_major + params->b.loads[TB_SM90_WHOLE].mn_major;
    if (tb_dtype_is_fp8(a))
        return TB_MMA_E4M3_E4M3 + 2 * (a == TILEBLAS_F8E5M2) + (b == TILEBLAS_F8E5M2);
    return a == TILEBLAS_I8 ? TB_MMA_I8 : TB_MMA_TF32;
}

// The kernel, and then the pass that adds up its shares of the weights' gradients.
static tileblas_status launch_with_row_sums(tb_sm90_shape *shape, tb_grid grid, tb_sm90_params *params,
                                            const tb_target *target) {
    int slices;
    tb_problem total = tb_sm90_row_sums(shape, &params->problem, &slices);
    tileblas_matrix sums = tb_sums_view(&total, slices);
    TB_TRY(tb_workspace_take(target, tb_sums_bytes(&total, slices), &sums.data));
    params->row_sums.data = sums.data;
    params->row_sums.stride = sums.batch_stride;
    tileblas_status status = tb_launch(&shape->function, grid, params, target);
    if (status == TILEBLAS_OK)
        status = tb_finish(&total, sums, slices, target);
    tb_workspace_give_back(target, sums.data);
    return status;
}

static tileblas_status launch_kernel(const void *config, const tb_problem *problem, const tb_tiling *tiling,
                                     const tb_tile_source *source, const tb_target *target) {
    const tb_sm90_variant *variant = config;
    tb_sm90_shape *shape = variant->shape;
    bool is_dmma = TB_SM90_IS_DMMA(shape->summation);
    tb_sm90_params params = {
        .source = *source,
        .stages = tb_sm90_stages(variant, problem),
        .block_k_log2 = __builtin_ctzll(TB_BLOCK_BYTES / tb_dtype_size(problem->a.dtype)),
        .warm_blocks =
            tb_sm90_fetches_ahead(variant, problem, target->device) ? WARM_BLOCKS : FEW_WARM_BLOCKS,
        .masks_diagonal = !problem->is_filled,
        .has_epilogue = problem->alpha.re != 1 || problem->c.data || problem->bias.data ||
                        (problem->activation && !tb_has_swiglu(problem)),
        .scales_total = tb_sm90_scales_total(problem),
        .scales_in_blocks = tb_sm90_scales_in_blocks(problem),
        .b_scale_by_column = tb_sm90_scales_by_column(problem),
        .scales_in_vectors =
            problem->batching != TB_RAGGED_M &&
            has_fours_of_lines(problem->a_scale, problem->a_scale_layout) &&
            has_fours_of_lines(tb_view_transposed(problem->b_scale), problem->b_scale_layout),
        .streams_factors = tb_sm90_streams_factors(problem, tiling, target->device),
        .planes = problem->planes ? *problem->planes : tb_single_plane(),
        .problem = *problem,
    };
    if (shape->summation == TB_SUM_WIDENED) {
        params.problem = tb_problem_transposed(problem);
        TB_TRY(describe_widened_factors(&params, shape, variant->paired));
    } else {
        int rows = tb_min32(shape->tile_m, source->schedule.tile_m);
        TB_TRY(describe_factor(&params, TB_FACTOR_A, rows, source->schedule.tile_n > shape->tile_n));
        TB_TRY(describe_factor(&params, TB_FACTOR_B, shape->tile_n, source->schedule.tile_m > shape->tile_m));
    }
    if (!is_dmma)
        params.mma = choose_mma(&params);
    if (problem->moduli)
        memcpy(params.moduli, problem->moduli, (size_t)problem->count * sizeof *params.moduli);
    else if (!is_dmma && !tb_has_swiglu(problem))
        TB_TRY(describe_output(&params, target->device));

    tb_grid grid = {.blocks = (unsigned)(source->workers * source->blocks_per_worker),
                    .threads = TB_SM90_THREADS(shape->summation, shape->tile_m),
                    .cluster = (unsigned)source->blocks_per_worker,
                    .shared_bytes = tb_sm90_shared_bytes(variant, problem)};
    return problem->weight_gradients ? launch_with_row_sums(shape, grid, &params, target)
                                     : tb_launch(&shape->function, grid, &params, target);
}

tileblas_status tb_sm90_launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    tb_problem room;
    problem = tb_sm90_oriented(kernel->config, problem, &room);
    tb_tiling tiling = tb_sm90_tiling(kernel->config, problem, target);
    return tb_launch_tiles(&tiling, launch_kernel, kernel->config, problem, target);
}
