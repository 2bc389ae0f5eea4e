// From a plan to the kernel's parameters.
#include "sm90/launch.h"

#include "core/error.h"

enum {
    HALF_AN_SM_BYTES = 113 * 1024, // each block also needs 1 KiB for the system
    WARM_BLOCKS = 16,
};

static tileblas_status describe_output(tb_sm90_params *params, const tb_device *device) {
    const tileblas_matrix *c = &params->problem.c, *d = &params->problem.d;
    int size = (int)tb_dtype_size(d->dtype);
    params->c_in_pairs = c->col_stride == 1 && (c->cols | c->row_stride | c->batch_stride) % 2 == 0 &&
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

static tb_sm90_mma choose_mma(const tb_sm90_params *params) {
    tileblas_dtype a = params->problem.a.dtype, b = params->problem.b.dtype;
    if (tb_dtype_is_half(a))
        return (a == TILEBLAS_F16 ? TB_MMA_F16_K_K : TB_MMA_BF16_K_K) + 2 * params->a.mn_major +
               params->b.mn_major;
    if (tb_dtype_is_fp8(a))
        return TB_MMA_E4M3_E4M3 + 2 * (a == TILEBLAS_F8E5M2) + (b == TILEBLAS_F8E5M2);
    return a == TILEBLAS_I8 ? TB_MMA_I8 : TB_MMA_TF32;
}

typedef struct launch {
    const tb_sm90_variant *variant;
    const tb_planes *planes;
} launch;

static tileblas_status launch_kernel(const void *context, const tb_problem *problem,
                                     const tb_tile_source *source, const tb_target *target) {
    const launch *l = context;
    tb_sm90_shape *shape = l->variant->shape;
    int consumers = shape->tile_m / TB_SM90_WARPGROUP_ROWS;
    int fixed_bytes = TB_SM90_CONTROL_BYTES + consumers * TB_SM90_BUFFER_BYTES_PER_WARPGROUP;
    int stage_bytes = (shape->tile_m + shape->tile_n) * TB_BLOCK_BYTES;
    int room = l->variant->light ? HALF_AN_SM_BYTES : TB_SM90_SHARED_BYTES;
    tb_sm90_params params = {
        .source = *source,
        .stages = (int32_t)tb_min(TB_SM90_MAX_STAGES, (room - fixed_bytes) / stage_bytes),
        .block_k_log2 = __builtin_ctzll(TB_BLOCK_BYTES / tb_dtype_size(problem->a.dtype)),
        .masks_diagonal = !l->planes && tb_dtype_is_half(problem->a.dtype),
        .has_epilogue =
            problem->alpha.re != 1 || problem->c.data || problem->bias.data || problem->activation,
        .planes = l->planes ? *l->planes : tb_single_plane(),
        .problem = *problem,
    };
    TB_TRY(tb_describe_factor(problem, &params.planes, TB_FACTOR_A, shape->tile_m,
                              source->schedule.tile_n > shape->tile_n, &params.a, &params.a_map));
    TB_TRY(tb_describe_factor(problem, &params.planes, TB_FACTOR_B, shape->tile_n,
                              source->schedule.tile_m > shape->tile_m, &params.b, &params.b_map));
    TB_TRY(describe_output(&params, target->device));
    params.mma = choose_mma(&params);
    // Fetching ahead slows down the launch before if that is bound by memory too.
    if (l->variant->light && tb_problem_bytes(problem) < (double)target->device->l2_bytes / 4)
        params.warm_blocks = WARM_BLOCKS;

    tb_grid grid = {.blocks = (unsigned)(source->workers * source->blocks_per_worker),
                    .threads = 128 * (consumers + 1),
                    .cluster = (unsigned)source->blocks_per_worker,
                    .shared_bytes = (size_t)fixed_bytes + (size_t)params.stages * stage_bytes};
    return tb_launch(&shape->function, grid, &params, target);
}

tileblas_status tb_sm90_launch(const tb_sm90_variant *variant, const tb_problem *problem,
                               const tb_planes *planes, const tb_target *target) {
    return tb_launch_tiled(tb_sm90_worker(variant, problem), launch_kernel, &(launch){variant, planes},
                           problem, target);
}
