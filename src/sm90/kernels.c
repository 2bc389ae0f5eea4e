// The Hopper rows of the table.
#include "methods/split_k.h"
#include "sm90/small_dmma.h"
#include "sm90/variant.h"

TB_DECLARE_IMAGE(tb_sm90_direct_image);
TB_DECLARE_IMAGE(tb_sm90_fused_image);
TB_DECLARE_IMAGE(tb_sm90_sparse_image);
TB_DECLARE_IMAGE(tb_sm90_promoted_image);
TB_DECLARE_IMAGE(tb_sm90_integer_image);
TB_DECLARE_IMAGE(tb_sm90_cut_image);
TB_DECLARE_IMAGE(tb_sm90_widened_image);
TB_DECLARE_IMAGE(tb_sm90_dmma_image);

#define SHAPE(array, kernel, ...)                                                                            \
    static tb_sm90_shape kernel = {__VA_ARGS__, {.image = (array), .name = #kernel}};
#define DIRECT_SHAPE(...) SHAPE(tb_sm90_direct_image, __VA_ARGS__)
#define FUSED_SHAPE(...) SHAPE(tb_sm90_fused_image, __VA_ARGS__)
#define SPARSE_SHAPE(...) SHAPE(tb_sm90_sparse_image, __VA_ARGS__)
#define PROMOTED_SHAPE(...) SHAPE(tb_sm90_promoted_image, __VA_ARGS__)
#define INTEGER_SHAPE(...) SHAPE(tb_sm90_integer_image, __VA_ARGS__)
#define CUT_SHAPE(...) SHAPE(tb_sm90_cut_image, __VA_ARGS__)
#define WIDENED_SHAPE(...) SHAPE(tb_sm90_widened_image, __VA_ARGS__)
#define DMMA_SHAPE(...) SHAPE(tb_sm90_dmma_image, __VA_ARGS__)

TB_SM90_DIRECT_SHAPES(DIRECT_SHAPE)
TB_SM90_FUSED_SHAPES(FUSED_SHAPE)
TB_SM90_SPARSE_SHAPES(SPARSE_SHAPE)
TB_SM90_PROMOTED_SHAPES(PROMOTED_SHAPE)
TB_SM90_INTEGER_SHAPES(INTEGER_SHAPE)
TB_SM90_CUT_SHAPES(CUT_SHAPE)
TB_SM90_WIDENED_SHAPES(WIDENED_SHAPE)
TB_SM90_DMMA_SHAPES(DMMA_SHAPE)

enum {
    BUFFERED = TB_CAN_SCHEDULE | TB_CAN_MASK | TB_CAN_GATE, // whole rows of a tile leave at once
    DMMA = BUFFERED | TB_CAN_WRITE_TRIANGLE,
    TRIMMED = TB_CAN_GATE | TB_CAN_SLICE_K,
    WGMMA = DMMA | TB_CAN_FUSE | TB_CAN_READ_SCALARS,
    SCALES = TB_CAN_SCALE | TB_CAN_SCALE_BLOCKS | TB_CAN_SCALE_SQUARES,
    SCALED = WGMMA | SCALES,
    PROMOTED = SCALED | TB_CAN_SUM_PLANES,
    SLICED = TB_CAN_SLICE_K,
    GATHER = TB_CAN_GATHER | TB_CAN_RAGGED_M | TB_CAN_RAGGED_K | TB_CAN_FUSE | TB_CAN_READ_SCALARS,
    SWIGLU = TB_CAN_SWIGLU | TB_CAN_GATHER | TB_CAN_RAGGED_M | TB_CAN_READ_SCALARS,
    GRADIENT = TB_CAN_SWIGLU_GRADIENT | (SWIGLU & ~TB_CAN_SWIGLU),
    SPARSE = TB_CAN_SPARSE | TB_CAN_FUSE | TB_CAN_READ_SCALARS,
    REDUCE = TB_CAN_REDUCE | TB_CAN_GATE | TB_CAN_WRITE_TRIANGLE,
    TURNED = TB_CAN_FUSE | TB_CAN_READ_SCALARS,
    CUT = TURNED | TB_CAN_RAGGED_M | TB_CAN_RAGGED_K | TB_CAN_WRITE_TRIANGLE,

    WIDENED = TURNED | TB_CAN_RAGGED_M | TB_CAN_MICROSCALE,

    WIDENED_TYPES = TB_HALF_TYPES | TB_FP4_TYPES,
    DIRECT_TYPES = TB_HALF_TYPES | TB_TYPE(F32),
    PROMOTED_TYPES = TB_HALF_TYPES | TB_FP8_TYPES,
};

static const char *fused_refusal(unsigned traits, const tb_problem *p) {
    bool has_swiglu = traits & (TB_SM90_SWIGLU | TB_SM90_SWIGLU_GRADIENT);
    bool is_fused = has_swiglu ? tb_has_swiglu(p) : p->gather != NULL;
    if (traits & TB_SM90_REDUCES ? !p->moduli : !is_fused)
        return tb_wrong_kind;
    if (p->gather && tb_max(p->a.row_stride, p->a.col_stride) > INT32_MAX)
        return "it gathers only rows that are less than 4 GiB apart";
    if (has_swiglu &&
        (p->c.data || p->n % (traits & TB_SM90_SWIGLU ? 16 : 8) || !tb_has_aligned_rows(&p->d) ||
         (p->preactivation.data && !tb_has_aligned_rows(&p->preactivation))))
        return "it needs the output, and both halves of the preactivation, in aligned rows of 16-byte units";
    if (has_swiglu && !tb_tma_can_read(p, TB_FACTOR_A, false))
        return tb_wrong_kind;
    return has_swiglu && !tb_dtype_is_half(p->d.dtype) ? "it writes SwiGLU only in 16 bits" : NULL;
}

static bool takes_scales(const tb_sm90_shape *shape, const tb_problem *p) {
    if (!TB_SM90_SCALES_BLOCKS(shape->tile_n))
        return !tb_sm90_scales_in_blocks(p);
    return TB_SM90_SCALES_COLUMNS(shape->tile_n) || !tb_sm90_scales_by_column(p);
}

enum { SHORTEST_CUT_SUM = 64 };

static const char *refusal(const tb_sm90_variant *variant, const tb_problem *p) {
    const tb_sm90_shape *shape = variant->shape;
    tileblas_dtype dtype = p->a.dtype;
    bool is_half = tb_dtype_is_half(dtype), cuts = shape->summation == TB_SUM_CUT;
    if (cuts && p->precision == TILEBLAS_PRECISION_IEEE)
        return tb_wrong_kind;
    if (cuts && p->k < SHORTEST_CUT_SUM * (p->batching == TB_RAGGED_K ? p->count : 1))
        return "plain FP32 can be more accurate than planes for sums of fewer than 64 terms";
    if ((dtype == TILEBLAS_F32 && !cuts && p->precision != TILEBLAS_PRECISION_TF32) ||
        (shape->summation == TB_SUM_PROMOTED && is_half && !p->planes))
        return tb_wrong_kind;
    // Other factors must have k contiguous, and cannot have their diagonal masked.
    bool reads_any_layout = is_half || cuts || TB_SM90_IS_DMMA(shape->summation);
    if (p->structure == TB_TRIANGULAR && !p->is_filled && !reads_any_layout)
        return tb_wrong_kind;
    if (!takes_scales(shape, p) || (shape->traits & TB_SM90_SPARSE && !p->a_kept))
        return tb_wrong_kind;
    const char *why_not =
        shape->traits & (TB_SM90_GATHERS | TB_SM90_REDUCES) ? fused_refusal(shape->traits, p) : NULL;
    if (why_not)
        return why_not;
    if (shape->traits & TB_SM90_BUFFERED &&
        (!tb_has_aligned_rows(&p->d) || (p->c.data && !tb_has_aligned_rows(&p->c))))
        return "it needs c and the output contiguous along its tiles' rows, in aligned units of 16 bytes";
    int lowest = shape->traits & TB_SM90_TRIMMED ? TB_SM90_LOWEST_TILE : shape->tile_m;
    return tb_schedule_fits(p, lowest, shape->tile_n) ? tb_tma_refusal(p, reads_any_layout)
                                                      : TB_TOO_LARGE_TO_SCHEDULE;
}

static const char *fp4_refusal(const tb_sm90_shape *shape, const tb_problem *p) {
    if (!tb_dtype_is_half(p->a.dtype) || !tb_dtype_is_fp4(p->b.dtype))
        return tb_wrong_kind;
    if (p->a.dtype == TILEBLAS_F16 && p->b_scale.dtype == TILEBLAS_F8E8M0)
        return "f16 lacks the range of MX scales";
    return tb_schedule_fits(p, shape->tile_n, TB_SM90_WIDENED_LINES(shape->tile_n))
               ? tb_tma_refusal(p, false)
               : TB_TOO_LARGE_TO_SCHEDULE;
}

// Over tens of milliseconds the card's power decides. The fit has few such runs, and in those the dmma rows
// with whole tiles were up to a tenth slower than the trimmed ones.
static double handicap_of(const tb_sm90_shape *shape, const tb_problem *p, double seconds) {
    const double at_last = 0.1, long_seconds = 40e-3;
    bool has_trimmed_rival =
        TB_SM90_IS_DMMA(shape->summation) && !(shape->traits & TB_SM90_TRIMMED) && !(tb_needs(p) & ~TRIMMED);
    return has_trimmed_rival ? at_last * seconds / (seconds + long_seconds) : 0;
}

static tb_prediction predict(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    const tb_sm90_variant *variant = kernel->config;
    tb_problem room;
    problem = tb_sm90_oriented(variant, problem, &room);
    const char *why_not = variant->shape->summation == TB_SUM_WIDENED ? fp4_refusal(variant->shape, problem)
                                                                      : refusal(variant, problem);
    if (why_not)
        return tb_refused(why_not);
    double seconds = tb_sm90_seconds(variant, problem, target);
    if (!problem->weight_gradients)
        return (tb_prediction){.seconds = seconds, .handicap = handicap_of(variant->shape, problem, seconds)};
    int slices;
    tb_problem total = tb_sm90_row_sums(variant->shape, problem, &slices);
    return tb_sums_bytes(&total, slices) > target->workspace_limit
               ? tb_refused("the weights' gradients need more workspace")
               : tb_takes(seconds + tb_finish_seconds(&total, slices, target->device));
}

#define ROW(name, types, abilities, ...)                                                                     \
    {name,    TB_ON_SM90,    types, abilities, &(const tb_sm90_variant){.shape = __VA_ARGS__},               \
     predict, tb_sm90_launch}

#define SMALL_ROW(name, shape)                                                                               \
    {name,     TB_ON_SM90,       TB_HALF_TYPES,  TB_CAN_FUSE | TB_CAN_READ_SCALARS,                          \
     &(shape), tb_small_predict, tb_small_launch}

#define SMALL_DMMA_ROW(name, type, shape)                                                                    \
    {name,                                                                                                   \
     TB_ON_SM90,                                                                                             \
     TB_TYPE(type),                                                                                          \
     TB_CAN_READ_SCALARS,                                                                                    \
     &(shape),                                                                                               \
     tb_small_dmma_predict,                                                                                  \
     tb_small_dmma_launch}

// clang-format off
static const tb_kernel rows[] = {
    ROW("wgmma_128x256_pair", DIRECT_TYPES, WGMMA,          &tb_sm90_direct_128x256, .paired = true),
    ROW("wgmma_128x256",      DIRECT_TYPES, WGMMA | SLICED, &tb_sm90_direct_128x256),
    ROW("wgmma_128x192_pair", DIRECT_TYPES, WGMMA,          &tb_sm90_direct_128x192, .paired = true),
    ROW("wgmma_128x128_pair", DIRECT_TYPES, WGMMA,          &tb_sm90_direct_128x128, .paired = true),
    ROW("wgmma_128x128",      DIRECT_TYPES, WGMMA | SLICED, &tb_sm90_direct_128x128),
    ROW("wgmma_128x64_pair",  DIRECT_TYPES, WGMMA,          &tb_sm90_direct_128x64, .paired = true),
    ROW("wgmma_128x64",       DIRECT_TYPES, WGMMA | SLICED, &tb_sm90_direct_128x64),
    ROW("wgmma_64x128_pair",  DIRECT_TYPES, WGMMA,          &tb_sm90_direct_64x128, .paired = true),
    ROW("wgmma_64x128",       DIRECT_TYPES, WGMMA | SLICED, &tb_sm90_direct_64x128),
    ROW("wgmma_64x128_light", DIRECT_TYPES, WGMMA,          &tb_sm90_direct_64x128, .light = true),
    ROW("wgmma_64x64",        DIRECT_TYPES, WGMMA | SLICED, &tb_sm90_direct_64x64),
    ROW("wgmma_64x64_light",  DIRECT_TYPES, WGMMA,          &tb_sm90_direct_64x64, .light = true),

    ROW("wgmma_gather_128x256_pair",     TB_HALF_TYPES, GATHER,   &tb_sm90_gather_128x256, .paired = true),
    ROW("wgmma_gather_128x256",          TB_HALF_TYPES, GATHER,   &tb_sm90_gather_128x256),
    ROW("wgmma_swiglu_128x256_pair",     TB_HALF_TYPES, SWIGLU,   &tb_sm90_swiglu_128x256, .paired = true),
    ROW("wgmma_swiglu_128x256",          TB_HALF_TYPES, SWIGLU,   &tb_sm90_swiglu_128x256),
    ROW("wgmma_swiglu_gradient_128x256", TB_HALF_TYPES, GRADIENT, &tb_sm90_swiglu_gradient_128x256),

    SMALL_ROW("wgmma_small_64x16",  tb_sm90_small_64x16),
    SMALL_ROW("wgmma_small_64x32",  tb_sm90_small_64x32),
    SMALL_ROW("wgmma_small_64x64",  tb_sm90_small_64x64),
    SMALL_ROW("wgmma_small_64x128", tb_sm90_small_64x128),

    ROW("wgmma_promoted_128x256_pair", TB_FP8_TYPES,   SCALED,            &tb_sm90_promoted_128x256, .paired = true),
    ROW("wgmma_promoted_128x192_pair", PROMOTED_TYPES, PROMOTED,          &tb_sm90_promoted_128x192, .paired = true),
    ROW("wgmma_promoted_128x128_pair", PROMOTED_TYPES, PROMOTED,          &tb_sm90_promoted_128x128, .paired = true),
    ROW("wgmma_promoted_128x128",      PROMOTED_TYPES, PROMOTED | SLICED, &tb_sm90_promoted_128x128),
    ROW("wgmma_promoted_64x64",        PROMOTED_TYPES, PROMOTED | SLICED, &tb_sm90_promoted_64x64),
    ROW("wgmma_promoted_64x64_light",  PROMOTED_TYPES, PROMOTED,          &tb_sm90_promoted_64x64, .light = true),

    ROW("wgmma_i8_128x256_pair", TB_TYPE(I8), WGMMA,          &tb_sm90_integer_128x256, .paired = true),
    ROW("wgmma_i8_residues_pair", TB_TYPE(I8), REDUCE,        &tb_sm90_residues_128x256, .paired = true),
    ROW("wgmma_i8_128x128",      TB_TYPE(I8), WGMMA | SLICED, &tb_sm90_integer_128x128),
    ROW("wgmma_i8_64x64",        TB_TYPE(I8), WGMMA | SLICED, &tb_sm90_integer_64x64),
    ROW("wgmma_i8_64x64_light",  TB_TYPE(I8), WGMMA,          &tb_sm90_integer_64x64, .light = true),

    ROW("wgmma_sparse_128x256_pair",     TB_HALF_TYPES, SPARSE,          &tb_sm90_sparse_128x256, .paired = true),
    ROW("wgmma_sparse_128x64",           TB_HALF_TYPES, SPARSE | SLICED, &tb_sm90_sparse_128x64),
    ROW("wgmma_sparse_fp8_128x256_pair", TB_FP8_TYPES,  SPARSE | SCALES, &tb_sm90_sparse_promoted_128x256, .paired = true),
    ROW("wgmma_sparse_i8_128x256_pair",  TB_TYPE(I8),   SPARSE,          &tb_sm90_sparse_integer_128x256, .paired = true),

    ROW("wgmma_f32_128x128_pair",  TB_TYPE(F32), CUT,             &tb_sm90_f32_128x128, .paired = true),
    ROW("wgmma_f32_128x128",       TB_TYPE(F32), CUT | SLICED,    &tb_sm90_f32_128x128),
    ROW("wgmma_f32_128x64",        TB_TYPE(F32), CUT | SLICED,    &tb_sm90_f32_128x64),
    ROW("wgmma_f32_64x128",        TB_TYPE(F32), TURNED | SLICED, &tb_sm90_f32_128x64, .turned = true),

    ROW("wgmma_fp4_256x128_pair", WIDENED_TYPES, WIDENED,          &tb_sm90_fp4_128x256, .paired = true),
    ROW("wgmma_fp4_256x128",      WIDENED_TYPES, WIDENED | SLICED, &tb_sm90_fp4_128x256),
    ROW("wgmma_fp4_128x128",      WIDENED_TYPES, WIDENED | SLICED, &tb_sm90_fp4_128x128),
    ROW("wgmma_fp4_64x128",       WIDENED_TYPES, WIDENED | SLICED, &tb_sm90_fp4_128x64),
    ROW("mma_fp4_16x64_light",    WIDENED_TYPES, WIDENED | SLICED, &tb_sm90_thin_fp4, .light = true),

    ROW("dmma_f64_128x128",          TB_TYPE(F64),  DMMA | SLICED, &tb_sm90_f64_128x128),
    ROW("dmma_f64_128x128_pair",     TB_TYPE(F64),  DMMA,          &tb_sm90_f64_128x128, .paired = true),
    ROW("dmma_f64_128x128_buffered", TB_TYPE(F64),  BUFFERED,      &tb_sm90_f64_128x128_buffered),
    ROW("dmma_f64_Mx128",            TB_TYPE(F64),  TRIMMED,       &tb_sm90_f64_128x128_trimmed),
    ROW("dmma_f64_128xN",            TB_TYPE(F64),  TRIMMED,       &tb_sm90_f64_128x128_trimmed, .turned = true),
    ROW("dmma_f64_64x128_light",     TB_TYPE(F64),  DMMA,          &tb_sm90_f64_64x128, .light = true),
    ROW("dmma_c128_128x64",          TB_TYPE(C128), DMMA | SLICED, &tb_sm90_c128_128x64),
    ROW("dmma_c128_128x64_pair",     TB_TYPE(C128), DMMA,          &tb_sm90_c128_128x64, .paired = true),
    ROW("dmma_c128_128x64_buffered", TB_TYPE(C128), BUFFERED,      &tb_sm90_c128_128x64_buffered),
    ROW("dmma_c128_Mx64",            TB_TYPE(C128), TRIMMED,       &tb_sm90_c128_128x64_trimmed),
    ROW("dmma_c128_64xN",            TB_TYPE(C128), TRIMMED,       &tb_sm90_c128_128x64_trimmed, .turned = true),
    ROW("dmma_c128_64x64_light",     TB_TYPE(C128), DMMA,          &tb_sm90_c128_64x64, .light = true),

    SMALL_DMMA_ROW("dmma_small_f64_32x32",    F64,  tb_sm90_small_f64_32x32),
    SMALL_DMMA_ROW("dmma_small_f64_32x64",    F64,  tb_sm90_small_f64_32x64),
    SMALL_DMMA_ROW("dmma_small_f64_32x128",   F64,  tb_sm90_small_f64_32x128),
    SMALL_DMMA_ROW("dmma_small_f64_64x64",    F64,  tb_sm90_small_f64_64x64),
    SMALL_DMMA_ROW("dmma_small_c128_32x16",   C128, tb_sm90_small_c128_32x16),
    SMALL_DMMA_ROW("dmma_small_c128_32x32",   C128, tb_sm90_small_c128_32x32),
    SMALL_DMMA_ROW("dmma_small_c128_32x64",   C128, tb_sm90_small_c128_32x64),
    SMALL_DMMA_ROW("dmma_small_c128_64x32",   C128, tb_sm90_small_c128_64x32),
    SMALL_DMMA_ROW("dmma_small_f32_32x32",    F32,  tb_sm90_small_f32_32x32),
    SMALL_DMMA_ROW("dmma_small_f32_32x64",    F32,  tb_sm90_small_f32_32x64),
    SMALL_DMMA_ROW("dmma_small_f32_32x128",   F32,  tb_sm90_small_f32_32x128),
    SMALL_DMMA_ROW("dmma_small_f32_64x64",    F32,  tb_sm90_small_f32_64x64),
    SMALL_DMMA_ROW("dmma_small_c64_32x16",    C64,  tb_sm90_small_c64_32x16),
    SMALL_DMMA_ROW("dmma_small_c64_32x32",    C64,  tb_sm90_small_c64_32x32),
    SMALL_DMMA_ROW("dmma_small_c64_32x64",    C64,  tb_sm90_small_c64_32x64),
    SMALL_DMMA_ROW("dmma_small_c64_64x32",    C64,  tb_sm90_small_c64_64x32),
};
// clang-format on

const tb_kernel_list tb_sm90_kernels = {rows, TB_COUNT_OF(rows)};
