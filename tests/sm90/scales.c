// Each way in which FP8's block scales reach a tile, through several laps of the stages and several tiles.
#include "dispatch/table.h"
#include "gpu/runtime/gpu.h"
#include "support/runner.h"
#include "verify/trial.h"

static const char *const rows[] = {"wgmma_promoted_128x128", "wgmma_promoted_128x128_pair",
                                   "wgmma_promoted_64x64", "wgmma_promoted_64x64_light"};

#define BY_LINES .a_scaling = TB_PER_LINE_AND_BLOCK, .b_scaling = TB_PER_LINE_AND_BLOCK

static const struct {
    tb_case spec;
    bool in_vectors; // the scales of neighbouring lines lie together, in aligned fours
} cases[] = {
    {{TB_GEMM, .m = 2308, .n = 2180, .k = 1936, BY_LINES, .a_scale.by_columns = true}, true},
    {{TB_GEMM, .m = 4, .n = 68, .k = 3856, BY_LINES, .a_scale.by_columns = true}, true},
    {{TB_BMM, .m = 132, .n = 4, .k = 400, .count = 300, BY_LINES, .a_scale.by_columns = true}, true},
    {{TB_GEMM, .m = 2307, .n = 2180, .k = 1936, BY_LINES, .a_scale.by_columns = true}, false},
    {{TB_GEMM, .m = 132, .n = 260, .k = 3856, BY_LINES, .b_scale.by_columns = true}, false},
    {{TB_GEMM, .m = 2308, .n = 2180, .k = 1936, .a_scaling = TB_PER_LINE_AND_BLOCK,
      .b_scaling = TB_PER_SQUARE},
     false},
    {{TB_GEMM, .m = 300, .n = 200, .k = 3856, .a_scaling = TB_PER_LINE_AND_BLOCK, .b_scaling = TB_PER_LINE},
     false},
};

START_TEST(every_kind_is_right) {
    const tb_kernel *row = tb_kernel_named(rows[_i / TB_COUNT_OF(cases)]);
    tb_case c = cases[_i % TB_COUNT_OF(cases)].spec;
    c.dtype = TILEBLAS_F8E4M3;
    c.alpha = tileblas_real(1);
    c.b.by_columns = true;
    c.storage = TB_IN_DEVICE;
    c.period = 7;
    c.seed = (uint64_t)_i;
    tb_trial trial;
    tb_problem problem;
    TB_ASSERT_OK(tb_trial_open(&trial, &c));
    ck_assert(tb_lower(&trial.call, &problem));
    tileblas_matrix a_blocks = tb_view_transposed(problem.a_scale);
    ck_assert_int_eq(tb_has_aligned_rows(&a_blocks) && tb_has_aligned_rows(&problem.b_scale),
                     cases[_i % TB_COUNT_OF(cases)].in_vectors);

    tb_target target = {.device = tb_gpu_device(0)};
    tb_finding finding;
    ck_assert_pstr_eq(tb_ask(row, &problem, tb_needs(&problem), &target).refusal, NULL);
    TB_ASSERT_OK(row->launch(row, &problem, &target));
    ck_assert_msg(tb_trial_is_right(&trial, &finding), "%s: %s", row->name, finding.text);
    tb_trial_close(&trial);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("sm90_scales");
    tcase_add_loop_test(tb_add_case(suite, "scales"), every_kind_is_right, 0,
                        TB_COUNT_OF(rows) * TB_COUNT_OF(cases));
    return tb_run_hopper_tests(suite);
}
