// The Blackwell rows of the table, and the way from one to the kernel's parameters.
#include "core/error.h"
#include "sm100/shape.h"

TB_DECLARE_IMAGE(tb_sm100_image);
TB_DECLARE_IMAGE(tb_sm100_integer_image);

#define DEFINE_SHAPE(kernel, blocks, tile_n, stages, traits)                                                 \
    static const tb_sm100_shape kernel = {                                                                   \
        blocks, tile_n, stages, traits,                                                                      \
        &(tb_function){.image = (traits) & TB_SM100_INTEGER ? tb_sm100_integer_image : tb_sm100_image,       \
                       .name = #kernel}};

TB_SM100_SHAPES(DEFINE_SHAPE)
TB_SM100_INTEGER_SHAPES(DEFINE_SHAPE)

static tb_tiling tiling_of(const tb_sm100_shape *shape, const tb_problem *problem, const tb_target *target) {
    tb_worker_shape worker = {.tile_m = shape->blocks * TB_SM100_BLOCK_ROWS,
                              .tile_n = shape->tile_n,
                              .blocks = shape->blocks,
                              .has_launch_control = true};
    return tb_make_tiling(worker, problem, target);
}

// The tensor cores scale both factors or neither, and alike. FP4 beside FP8 would have to be padded.
static bool has_matching_microscales(const tb_problem *p) {
    return tb_is_microscale(&p->a_scale) && p->b_scale.data && p->a_scale.dtype == p->b_scale.dtype &&
           tb_dtype_is_fp4(p->a.dtype) == tb_dtype_is_fp4(p->b.dtype);
}

static unsigned traits_for(const tb_problem *p) {
    if (has_matching_microscales(p))
        return TB_SM100_MICROSCALED;
    return (p->planes || tb_has_block_scales(p) ? TB_SM100_PROMOTED : 0) |
           (p->a.dtype == TILEBLAS_I8 ? TB_SM100_INTEGER : 0) | (p->a_kept ? TB_SM100_SPARSE : 0);
}

static const char *refusal(const tb_sm100_shape *shape, const tb_problem *p) {
    if ((p->a.dtype == TILEBLAS_F32 && p->precision != TILEBLAS_PRECISION_TF32) ||
        shape->traits != traits_for(p))
        return tb_wrong_kind;
    if (!tb_schedule_fits(p, shape->blocks * TB_SM100_BLOCK_ROWS, shape->tile_n))
        return TB_TOO_LARGE_TO_SCHEDULE;
    // A block's columns of b have to fill the rows of a box. TF32 would need a swizzle of its own, and FP4
    // cannot be transposed.
    int64_t size = tb_dtype_size(p->a.dtype);
    return tb_tma_refusal(p, size <= 2 && !tb_dtype_is_fp4(p->a.dtype) &&
                                 shape->tile_n / shape->blocks * size >= TB_BLOCK_BYTES);
}

static tb_prediction predict(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    const char *why_not = refusal(kernel->config, problem);
    if (why_not)
        return tb_refused(why_not);
    tb_tiling tiling = tiling_of(kernel->config, problem, target);
    return tb_takes(tb_sm100_seconds(kernel->config, &tiling, problem, target->device));
}

tb_sm100_scales tb_sm100_scales_of(const tb_problem *p, tb_factor which) {
    bool is_a = which == TB_FACTOR_A;
    tb_sm100_scales scales = {is_a ? p->a_scale : tb_view_transposed(p->b_scale),
                              is_a ? p->a_scale_layout : p->b_scale_layout, 1};
    const tileblas_matrix *view = &scales.view;
    int64_t starts = (int64_t)(uintptr_t)view->data | view->batch_stride;
    if (scales.layout == TB_SCALE_TILED)
        scales.load_bytes = starts % 16 == 0 ? 16 : 1;
    else if (view->col_stride == 1 && (starts | view->row_stride | view->cols) % 4 == 0)
        scales.load_bytes = 4;
    return scales;
}

static tileblas_status launch_kernel(const void *config, const tb_problem *problem, const tb_tiling *tiling,
                                     const tb_tile_source *source, const tb_target *target) {
    const tb_sm100_shape *shape = config;
    tb_sm100_params params = {.source = *source,
                              .planes = problem->planes ? *problem->planes : tb_single_plane(),
                              .a_scales = tb_sm100_scales_of(problem, TB_FACTOR_A),
                              .b_scales = tb_sm100_scales_of(problem, TB_FACTOR_B),
                              .problem = *problem};
    tb_problem stored = *problem;
    stored.a_kept = NULL; // so that its kept elements come in whole rows of a box, like a dense a's
    TB_TRY(tb_describe_factor(&stored, TB_FACTOR_A, TB_SM100_BLOCK_ROWS, false, &params.a, &params.a_map));
    TB_TRY(tb_describe_factor(problem, TB_FACTOR_B, shape->tile_n / shape->blocks, false, &params.b,
                              &params.b_map));
    params.block_k_log2 = __builtin_ctz((unsigned)tb_sm100_block_k(problem));
    tb_grid grid = {.blocks = (unsigned)(source->workers * tiling->shape.blocks),
                    .threads = TB_SM100_THREADS(shape->stages, shape->traits),
                    .cluster = (unsigned)tiling->shape.blocks,
                    .shared_bytes = (size_t)TB_SM100_SHARED_BYTES(shape->blocks, shape->tile_n, shape->stages,
                                                                  shape->traits)};
    return tb_launch(shape->function, grid, &params, target);
}

static tileblas_status launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    tb_tiling tiling = tiling_of(kernel->config, problem, target);
    return tb_launch_tiles(&tiling, launch_kernel, kernel->config, problem, target);
}

// The kernel does not mask the diagonal of a: it takes filled triangles.
enum {
    EPILOGUE = TB_CAN_FUSE | TB_CAN_READ_SCALARS,
    INTEGER = EPILOGUE | TB_CAN_SCHEDULE | TB_CAN_WRITE_TRIANGLE,
    DIRECT = INTEGER | TB_CAN_SCALE,
    PROMOTED = DIRECT | TB_CAN_SCALE_BLOCKS | TB_CAN_SUM_PLANES | TB_CAN_GATE,
    MICROSCALED = EPILOGUE | TB_CAN_MICROSCALE | TB_CAN_RAGGED_M,
    SPARSE = EPILOGUE | TB_CAN_SPARSE | TB_CAN_SCALE,
};

enum {
    NARROW = TB_HALF_TYPES | TB_FP8_TYPES,
    FLOATS = NARROW | TB_TYPE(F32),
    MX = TB_FP8_TYPES | TB_FP4_TYPES,
};

#define ROW(name, shape, types, abilities) {name, TB_ON_SM100, types, abilities, &(shape), predict, launch}

static const tb_kernel rows[] = {
    ROW("tcgen05_256x256_pair", tb_sm100_direct_256x256, FLOATS, DIRECT),
    ROW("tcgen05_256x128_pair", tb_sm100_direct_256x128, FLOATS, DIRECT),
    ROW("tcgen05_128x256", tb_sm100_direct_128x256, FLOATS, DIRECT),
    ROW("tcgen05_128x128", tb_sm100_direct_128x128, FLOATS, DIRECT | TB_CAN_SLICE_K),
    ROW("tcgen05_128x64", tb_sm100_direct_128x64, FLOATS, DIRECT),
    ROW("tcgen05_promoted_256x128_pair", tb_sm100_promoted_256x128, FLOATS, PROMOTED),
    ROW("tcgen05_promoted_128x128", tb_sm100_promoted_128x128, FLOATS, PROMOTED | TB_CAN_SLICE_K),
    ROW("tcgen05_i8_256x256_pair", tb_sm100_integer_256x256, TB_TYPE(I8), INTEGER),
    ROW("tcgen05_i8_128x128", tb_sm100_integer_128x128, TB_TYPE(I8), INTEGER),
    ROW("tcgen05_mx_256x256_pair", tb_sm100_microscaled_256x256, MX, MICROSCALED),
    ROW("tcgen05_mx_128x128", tb_sm100_microscaled_128x128, MX, MICROSCALED),
    ROW("tcgen05_sparse_256x256_pair", tb_sm100_sparse_256x256, NARROW, SPARSE),
    ROW("tcgen05_sparse_128x128", tb_sm100_sparse_128x128, NARROW, SPARSE),
    ROW("tcgen05_sparse_i8_256x256_pair", tb_sm100_integer_sparse_256x256, TB_TYPE(I8), SPARSE),
    ROW("tcgen05_sparse_i8_128x128", tb_sm100_integer_sparse_128x128, TB_TYPE(I8), SPARSE),
};

const tb_kernel_list tb_sm100_kernels = {rows, TB_COUNT_OF(rows)};
