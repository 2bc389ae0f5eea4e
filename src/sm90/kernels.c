// The Hopper rows of the table.
#include "sm90/kernels.h"

#include "sm90/launch.h"

static bool takes_types(tb_sm90_summation summation, const tb_problem *problem) {
    tileblas_dtype dtype = problem->a.dtype;
    if (summation == TB_SUM_DIRECT)
        return tb_dtype_is_half(dtype) ||
               (dtype == TILEBLAS_F32 && problem->precision == TILEBLAS_PRECISION_TF32);
    return summation == TB_SUM_PROMOTED ? tb_dtype_is_fp8(dtype) : dtype == TILEBLAS_I8;
}

static const char *refusal(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    const tb_sm90_variant *variant = kernel->config;
    if (!takes_types(variant->shape->summation, problem))
        return tb_wrong_kind;
    if (problem->form == TB_RAGGED_K && !tb_dtype_is_half(problem->a.dtype))
        return "wgmma reads only 16-bit factors in the layout that groups of k need";
    const char *reason = tb_sm90_tiling_refusal(variant, problem, target);
    return reason ? reason : tb_repack_refusal(tb_sm90_repack(problem), problem, target);
}

static double cost(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    return tb_repack_seconds(tb_sm90_repack(problem), problem, target->device) +
           tb_sm90_seconds(kernel->config, problem, 1, target);
}

static tileblas_status launch_panel(const tb_kernel *kernel, const tb_problem *panel,
                                    const tb_target *target) {
    return tb_sm90_launch(kernel->config, panel, NULL, target);
}

static tileblas_status launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    return tb_repack_and_solve(tb_sm90_repack(problem), launch_panel, kernel, problem, target);
}

#define ROW(name, ...)                                                                                       \
    {name, TB_ON_SM90, &(const tb_sm90_variant){.shape = __VA_ARGS__}, refusal, cost, launch}

static const tb_kernel rows[] = {
    ROW("wgmma_128x256_pair", &tb_sm90_direct_128x256, .paired = true),
    ROW("wgmma_128x256", &tb_sm90_direct_128x256),
    ROW("wgmma_128x192_pair", &tb_sm90_direct_128x192, .paired = true),
    ROW("wgmma_128x192", &tb_sm90_direct_128x192),
    ROW("wgmma_128x128_pair", &tb_sm90_direct_128x128, .paired = true),
    ROW("wgmma_128x128", &tb_sm90_direct_128x128),
    ROW("wgmma_128x64_pair", &tb_sm90_direct_128x64, .paired = true),
    ROW("wgmma_128x64", &tb_sm90_direct_128x64),
    ROW("wgmma_64x128_pair", &tb_sm90_direct_64x128, .paired = true),
    ROW("wgmma_64x128", &tb_sm90_direct_64x128),
    ROW("wgmma_64x64", &tb_sm90_direct_64x64),
    ROW("wgmma_128x256_split_k", &tb_sm90_direct_128x256, .splits_k = true),
    ROW("wgmma_128x128_split_k", &tb_sm90_direct_128x128, .splits_k = true),
    ROW("wgmma_64x128_split_k", &tb_sm90_direct_64x128, .splits_k = true),
    ROW("wgmma_64x64_split_k", &tb_sm90_direct_64x64, .splits_k = true),

    ROW("wgmma_fp8_128x256_pair", &tb_sm90_promoted_128x256, .paired = true),
    ROW("wgmma_fp8_128x192_pair", &tb_sm90_promoted_128x192, .paired = true),
    ROW("wgmma_fp8_128x128_pair", &tb_sm90_promoted_128x128, .paired = true),
    ROW("wgmma_fp8_128x128", &tb_sm90_promoted_128x128),
    ROW("wgmma_fp8_64x64", &tb_sm90_promoted_64x64),
    ROW("wgmma_fp8_64x64_split_k", &tb_sm90_promoted_64x64, .splits_k = true),

    ROW("wgmma_i8_128x256_pair", &tb_sm90_integer_128x256, .paired = true),
    ROW("wgmma_i8_128x128", &tb_sm90_integer_128x128),
    ROW("wgmma_i8_64x64", &tb_sm90_integer_64x64),
    ROW("wgmma_i8_64x64_split_k", &tb_sm90_integer_64x64, .splits_k = true),
    // XROWS
    ROW("xl_b4", &tb_sm90_direct_128x256, .paired = true, .x_band = 4),
    ROW("xl_b16", &tb_sm90_direct_128x256, .paired = true, .x_band = 16),
    ROW("xl_dfirst", &tb_sm90_direct_128x256, .paired = true, .x_d = 1),
    ROW("xl_alast_dfirst", &tb_sm90_direct_128x256, .paired = true, .x_d = 1, .x_a = 2),
    ROW("xl_bfirst_dfirst", &tb_sm90_direct_128x256, .paired = true, .x_d = 1, .x_b = 1),
    ROW("xl_w64", &tb_sm90_direct_128x256, .paired = true, .x_workers = 64),
    ROW("xl_axis2", &tb_sm90_direct_128x256, .paired = true, .x_axis = 2),
    ROW("xl_s3", &tb_sm90_direct_128x256, .paired = true, .x_stages = 3),
    ROW("xr_static", &tb_sm90_direct_128x256, .paired = true, .x_static = 1),
    ROW("xr_dyn", &tb_sm90_direct_128x256, .paired = true, .x_static = 2),
    ROW("xr_axis1", &tb_sm90_direct_128x256, .paired = true, .x_axis = 1),
    ROW("xr_dfirst", &tb_sm90_direct_128x256, .paired = true, .x_d = 1),
    ROW("xr_b4", &tb_sm90_direct_128x256, .paired = true, .x_band = 4),
    ROW("xs_64x128_s4", &tb_sm90_direct_64x128, .x_stages = 4),
    ROW("xs_64x128p_s4", &tb_sm90_direct_64x128, .paired = true, .x_stages = 4),
    ROW("xs_64x64_s5_w264", &tb_sm90_direct_64x64, .x_stages = 5, .x_workers = 264),
    ROW("xs_64x64_s5", &tb_sm90_direct_64x64, .x_stages = 5),
    ROW("xs_64x64_dfirst", &tb_sm90_direct_64x64, .x_d = 1, .x_a = 1, .x_b = 1),
};

const tb_kernel_list tb_sm90_kernels = {rows, TB_COUNT_OF(rows)};
