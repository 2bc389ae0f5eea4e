// The kernel for small products under every plan, of which random cases meet only those that the costs
// choose.
#include "sm90/small.h"
#include "dispatch/table.h"
#include "gpu/runtime/gpu.h"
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

START_TEST(every_plan_is_right) {
    const tb_kernel *row = tb_kernel_named(rows[_i / TB_COUNT_OF(cases)]);
    tb_case c = cases[_i % TB_COUNT_OF(cases)];
    c.storage = TB_IN_DEVICE;
    c.period = 7;
    c.seed = (uint64_t)_i;
    tb_trial trial;
    tb_problem problem;
    TB_ASSERT_OK(tb_trial_open(&trial, &c));
    ck_assert(tb_lower(&trial.call, &problem));

    int taken = 0;
    for (int plan = 1; plan <= TB_SMALL_PLANS; plan++) {
        tb_target target = {.device = tb_gpu_device(0), .forced.variant = plan};
        if (tb_ask(row, &problem, tb_needs(&problem), &target).refusal)
            continue;
        taken++;
        tb_finding finding;
        TB_ASSERT_OK(tb_trial_restore(&trial));
        TB_ASSERT_OK(row->launch(row, &problem, &target));
        ck_assert_msg(tb_trial_is_right(&trial, &finding), "%s, plan %d: %s", row->name, plan, finding.text);
    }
    ck_assert_int_gt(taken, TB_SMALL_PLANS / 2);
    tb_trial_close(&trial);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("sm90_small");
    tcase_add_loop_test(tb_add_case(suite, "plans"), every_plan_is_right, 0,
                        TB_COUNT_OF(rows) * TB_COUNT_OF(cases));
    return tb_run_hopper_tests(suite);
}
