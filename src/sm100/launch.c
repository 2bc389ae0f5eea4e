// From a variant to the kernel's parameters.
#include "core/error.h"
#include "sm100/params.h"
#include "sm100/variant.h"

typedef struct job {
    tb_sm100_shape *shape;
    const tb_planes *planes;
} job;

static tileblas_status launch_kernel(const void *context, const tb_problem *problem,
                                     const tb_tile_source *source, const tb_target *target) {
    const job *j = context;
    tb_sm100_shape *shape = j->shape;
    tb_sm100_params params = {.source = *source, .planes = *j->planes, .problem = *problem};
    TB_TRY(tb_describe_factor(problem, j->planes, TB_FACTOR_A, TB_SM100_BLOCK_ROWS, false, &params.a,
                              &params.a_map));
    TB_TRY(tb_describe_factor(problem, j->planes, TB_FACTOR_B, shape->tile_n / shape->blocks, false,
                              &params.b, &params.b_map));
    params.block_k_log2 = __builtin_ctz((unsigned)params.a.box_cols);
    tb_grid grid = {.blocks = (unsigned)(source->workers * shape->blocks),
                    .threads = TB_SM100_THREADS,
                    .cluster = (unsigned)shape->blocks,
                    .shared_bytes =
                        (size_t)TB_SM100_SHARED_BYTES(shape->blocks, shape->tile_n, shape->stages)};
    return tb_launch(&shape->function, grid, &params, target);
}

tb_worker_shape tb_sm100_worker(const tb_sm100_variant *variant) {
    const tb_sm100_shape *shape = variant->shape;
    return (tb_worker_shape){.tile_m = shape->blocks * TB_SM100_BLOCK_ROWS,
                             .tile_n = shape->tile_n,
                             .blocks = shape->blocks,
                             .splits_k = variant->splits_k};
}

tileblas_status tb_sm100_launch(const tb_sm100_variant *variant, const tb_problem *problem,
                                const tb_planes *planes, const tb_target *target) {
    return tb_launch_tiled(tb_sm100_worker(variant), launch_kernel, &(job){variant->shape, planes}, problem,
                           target);
}
