// Where residues are chosen, on an H100 that need not be there, and how a triangle is cut for them.
#include "core/solve.h"
#include "residues/suites.h"
#include "support/described.h"
#include "verify/trial.h"

static const struct {
    tb_case call;
    const char *path;
} routes[] = {
    {{TB_GEMM, TILEBLAS_F64, .m = 8192, .n = 8192, .k = 8192}, "residues+*"},
    {{TB_GEMM, TILEBLAS_F64, .m = 16385, .n = 16383, .k = 200001}, "residues+*"},
    {{TB_GEMM, TILEBLAS_C128, .m = 4096, .n = 4096, .k = 4096, .workspace_limit = 400 << 20}, "residues+*"},
    {{TB_BMM, TILEBLAS_C128, .m = 3000, .n = 3000, .k = 3000, .count = 5}, "residues+*"},
    {{TB_SYRK, TILEBLAS_F64, .m = 8192, .k = 8192}, "residues+*"},
    {{TB_SYMM, TILEBLAS_F64, .m = 8192, .n = 8192}, "mirror+residues+*"},
    {{TB_SYMM, TILEBLAS_F64, .m = 16384, .n = 16384}, "mirror+residues+*"},
    {{TB_HER2K, TILEBLAS_C128, .m = 4096, .k = 4096}, "two_terms+residues+*"},
    {{TB_TRMM, TILEBLAS_C128, .m = 8192, .n = 8192, .in_place = true}, "halves"},
    {{TB_TRMM, TILEBLAS_F64, .m = 4096, .n = 4096}, "dmma_*"},
    {{TB_TRMM, TILEBLAS_C128, .m = 8192, .n = 8192, .precision = TILEBLAS_PRECISION_IEEE}, "dmma_*"},
    {{TB_GEMM, TILEBLAS_C128, .m = 8192, .n = 8192, .k = 8192, .precision = TILEBLAS_PRECISION_IEEE},
     "dmma_*"},
    {{TB_GEMM, TILEBLAS_C128, .m = 8192, .n = 8192, .k = 8192, .workspace_limit = 1 << 20}, "dmma_*"},
    {{TB_GEMM, TILEBLAS_F64, .m = 2048, .n = 2048, .k = 2048}, "dmma_*"},
    {{TB_GEMM, TILEBLAS_F64, .m = 16384, .n = 16384, .k = 256}, "dmma_*"},
    {{TB_GEMM, TILEBLAS_F64, .m = 4096, .n = 4096, .k = 4096}, "residues+*"},
    {{TB_GEMM, TILEBLAS_C128, .m = 2048, .n = 2048, .k = 2048}, "residues+*"},
    {{TB_GEMM, TILEBLAS_C128, .m = 4100, .n = 4100, .k = 4100}, "residues+*"},
    // They would be a little faster, but a veto would cost more than a tenth.
    {{TB_GEMM, TILEBLAS_C128, .m = 320, .n = 32768, .k = 8192}, "dmma_*"},
    {{TB_GEMM, TILEBLAS_C128, .m = 1536, .n = 1536, .k = 1536}, "[cd]*"},
    {{TB_GEMM, TILEBLAS_F64, .m = 2560, .n = 2560, .k = 2560}, "[df]*"},
};

START_TEST(residues_are_chosen_where_they_pay) {
    tb_case c = routes[_i].call;
    c.alpha = tileblas_real(1);
    tb_expect_row(tb_choice_for(c, tb_described_h100(), TILEBLAS_BACKEND_SM90), routes[_i].path);
}
END_TEST

START_TEST(the_steps_of_a_triangle_make_its_product) {
    tb_case c = {TB_TRMM,         TILEBLAS_C128,      .m = 23,
                 .n = 18,         .alpha = {2, -1},   .lower = _i & 1,
                 .right = _i & 2, .in_place = _i & 4, .unit_diagonal = _i & 8};
    tb_trial trial;
    tb_problem problem;
    ck_assert_int_eq(tb_trial_open(&trial, &c), TILEBLAS_OK);
    ck_assert(tb_lower(&trial.call, &problem));
    for (int64_t i = tb_solve_step_count(&problem, 4) - 1; i >= 0; i--) {
        tb_problem step = tb_multiply_step(&problem, 4, i);
        tb_request request = {.backend = TILEBLAS_BACKEND_CPU};
        ck_assert_int_eq(tb_dispatch(&step, &(tb_target){0}, &request, &(tb_route){0}), TILEBLAS_OK);
    }
    tb_finding finding;
    ck_assert_msg(tb_trial_is_right(&trial, &finding), "%s", finding.text);
    tb_trial_close(&trial);
}
END_TEST

void add_planning_tests(Suite *suite) {
    TCase *tests = tb_add_case(suite, "planning");
    tcase_add_loop_test(tests, the_steps_of_a_triangle_make_its_product, 0, 16);
    tcase_add_loop_test(tests, residues_are_chosen_where_they_pay, 0, TB_COUNT_OF(routes));
}
