// The kernels for small products under every plan, of which random cases meet only those that the costs
// choose.
#include "dispatch/table.h"
#include "gpu/runtime/gpu.h"
#include "sm90/small_dmma.h"
#include "support/runner.h"
#include "verify/trial.h"

static const char *const rows[] = {"wgmma_small_64x16", "wgmma_small_64x32", "wgmma_small_64x64",
                                   "wgmma_small_64x128"};

// Each side ends inside a tile, and k inside a stage.
static const tb_case cases[] = {
    {TB_GEMM, TILEBLAS_BF16, .m = 72, .n = 136, .k = 536, .alpha = {1, 0}},
    {TB_GEMM, TILEBLAS_BF16, .c_dtype = TILEBLAS_BF16, .m = 72, .n = 136, .k = 536, .alpha = {1, 0}},
    {TB_GEMM, TILEBLAS_F16, .c_dtype = TILEBLAS_F16, .m = 136, .n = 72, .k = 536, .alpha = {1, 0}},
    {TB_GEMM, TILEBLAS_F16, .m = 136, .n = 40, .k = 1101, .alpha = {1, 0}, .a.by_columns = true},
    {TB_GEMM, TILEBLAS_BF16, .m = 35, .n = 67, .k = 1160, .alpha = {2, 0}, .beta = {-1, 0},
     .b.by_columns = true},
    {TB_BMM, TILEBLAS_F16, .c_dtype = TILEBLAS_F32, .m = 40, .n = 72, .k = 520, .count = 2, .alpha = {1, 0},
     .a.by_columns = true, .b.by_columns = true, .bias_dtype = TILEBLAS_F32, .activation = TILEBLAS_RELU},
};

static const char *const dmma_rows[] = {
    "dmma_small_f64_32x32",  "dmma_small_f64_32x64",  "dmma_small_f64_32x128", "dmma_small_f64_64x64",
    "dmma_small_c128_32x16", "dmma_small_c128_32x32", "dmma_small_c128_32x64", "dmma_small_c128_64x32",
    "dmma_small_f32_32x32",  "dmma_small_f32_32x64",  "dmma_small_f32_32x128", "dmma_small_f32_64x64",
    "dmma_small_c64_32x16",  "dmma_small_c64_32x32",  "dmma_small_c64_32x64",  "dmma_small_c64_64x32"};

// Each row gives them its type. Their factors are in whole sectors, in units, and in neither.
static const tb_case dmma_cases[] = {
    {TB_GEMM, .m = 72, .n = 136, .k = 536, .alpha = {1, 0}, .b.by_columns = true},
    {TB_GEMM, .m = 134, .n = 70, .k = 1302, .alpha = {2, 0}, .beta = {-1, 0}, .a.by_columns = true},
    {TB_GEMM, .m = 69, .n = 75, .k = 521, .alpha = {1, 0}, .beta = {2, 0}, .a.conjugate = true,
     .c.by_columns = true, .c.element_gap = 1, .has_c_in = true, .fenced = true},
    {TB_BMM, .m = 71, .n = 68, .k = 523, .count = 2, .alpha = {1, 0}, .a.by_columns = true,
     .b.conjugate = true, .fenced = true},
};

// Returns how many of the first `plans` the row takes.
static int check_plans(const tb_kernel *row, tb_case c, int plans, int seed) {
    c.storage = TB_IN_DEVICE;
    c.period = 7;
    c.seed = (uint64_t)seed;
    tb_trial trial;
    tb_problem problem;
    TB_ASSERT_OK(tb_trial_open(&trial, &c));
    ck_assert(tb_lower(&trial.call, &problem));

    int taken = 0;
    for (int plan = 1; plan <= plans; plan++) {
        tb_target target = {.device = tb_gpu_device(0), .forced.variant = plan};
        if (tb_ask(row, &problem, tb_needs(&problem), &target).refusal)
            continue;
        taken++;
        tb_finding finding;
        TB_ASSERT_OK(tb_trial_restore(&trial));
        TB_ASSERT_OK(row->launch(row, &problem, &target));
        ck_assert_msg(tb_trial_is_right(&trial, &finding), "%s, plan %d: %s", row->name, plan, finding.text);
    }
    tb_trial_close(&trial);
    return taken;
}

START_TEST(every_plan_is_right) {
    const tb_kernel *row = tb_kernel_named(rows[_i / TB_COUNT_OF(cases)]);
    ck_assert_int_gt(check_plans(row, cases[_i % TB_COUNT_OF(cases)], TB_SMALL_PLANS, _i),
                     TB_SMALL_PLANS / 2);
}
END_TEST

START_TEST(every_dmma_plan_is_right) {
    const tb_kernel *row = tb_kernel_named(dmma_rows[_i / TB_COUNT_OF(dmma_cases)]);
    tb_case c = dmma_cases[_i % TB_COUNT_OF(dmma_cases)];
    c.dtype = (tileblas_dtype)__builtin_ctz(row->types);
    ck_assert_int_gt(check_plans(row, c, TB_SMALL_DMMA_PLANS, _i), TB_SMALL_DMMA_PLANS / 2);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("sm90_small");
    tcase_add_loop_test(tb_add_case(suite, "plans"), every_plan_is_right, 0,
                        TB_COUNT_OF(rows) * TB_COUNT_OF(cases));
    tcase_add_loop_test(tb_add_case(suite, "dmma plans"), every_dmma_plan_is_right, 0,
                        TB_COUNT_OF(dmma_rows) * TB_COUNT_OF(dmma_cases));
    return tb_run_hopper_tests(suite);
}
