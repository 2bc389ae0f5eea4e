// Gathers, SwiGLU, FP4 and scales, where random cases seldom go.
#include "cases.h"

#include "support/codes.h"
#include "support/far_scales.h"
#include "verify/numbers.h"

#include <math.h>

static void expect_right_every_way(tb_trial *trial, const char *what) {
    for (tb_way way = {0}; tb_next_way(&way);) {
        if (way.kernel && !tb_kernel_takes(way.kernel, tb_test_device(), &trial->spec))
            continue;
        struct tileblas_context context = tb_context_for(way.kernel, &trial->spec, NULL);
        TB_ASSERT_OK(tb_trial_restore(trial));
        if (tb_expect_submit(&context, &trial->spec, &trial->call))
            tb_expect_right(way.kernel, trial, what);
    }
}

#define MX .a_scaling = TB_MX_SCALES, .b_scaling = TB_MX_SCALES

static const tb_case coded[] = {
    {TB_GEMM, TILEBLAS_BF16, TILEBLAS_F4E2M1X2, .n = 4096, .b_scaling = TB_MX_SCALES},
    {TB_GEMM, TILEBLAS_BF16, TILEBLAS_F4E2M1X2, .n = 4096, .b_scaling = TB_NV_SCALES},
    {TB_GEMM, TILEBLAS_F4E2M1X2, .n = 256, MX},
    {TB_GEMM, TILEBLAS_F8E4M3, .n = 256, MX},
    {TB_GEMM, TILEBLAS_F8E4M3, TILEBLAS_F8E5M2, .n = 256, MX},
};

START_TEST(every_code_has_its_value) {
    tb_case c = tb_placed(coded[_i]);
    c.m = 2, c.k = 128, c.alpha.re = 1, c.values = TB_ONES;
    c.b.by_columns = c.b_scale.by_columns = true;
    tb_trial trial;
    tb_open_trial_of_codes(&trial, &c);
    expect_right_every_way(&trial, "every code");
    tb_trial_close(&trial);
}
END_TEST

static void expect_far_scales_right(tb_case c, int which) {
    tb_trial trial;
    c.m = 36, c.n = 132;
    tb_open_trial_of_far_scales(&trial, tb_placed(c), which);
    expect_right_every_way(&trial, "far scales");
    tb_trial_close(&trial);
}

START_TEST(far_scales_are_right) {
    expect_far_scales_right((tb_case){TB_GEMM, .k = 672}, _i);
    expect_far_scales_right((tb_case){TB_RAGGED_DOT, .k = 672, .count = 3}, _i);
    // With one block of k, the groups' scales need no decoding first.
    expect_far_scales_right((tb_case){TB_RAGGED_DOT_TRANSPOSED, .k = 128, .count = 3}, _i);
    if (_i < TB_FAR_SCALE_FORMATS)
        expect_far_scales_right((tb_case){TB_GEMM, .k = 672, .a.sparse = true}, _i);
}
END_TEST

START_TEST(the_gradient_is_right_along_the_whole_sigmoid) {
    static const double gates[] = {-INFINITY, -1e30, -800, -100, -88, -20, -1.278,
                                   -0.0,      1e-30, 20,   100,  800, 1e30};
    tb_case c = tb_placed((tb_case){TB_GEMM, (tileblas_dtype)_i, .m = TB_COUNT_OF(gates), .n = 16, .k = 8,
                                    .alpha.re = 1, .activation = TILEBLAS_SWIGLU_GRADIENT,
                                    .values = TB_FRACTIONS, .has_weight_gradients = true});
    tb_trial trial;
    TB_ASSERT_OK(tb_trial_open(&trial, &c));
    const tileblas_matrix *saved = &trial.before.options.preactivation;
    for (int row = 0; row < c.m; row++)
        tb_write_number(saved->dtype, tb_view_at(saved, 0, row, row), tileblas_real(gates[row]));
    expect_right_every_way(&trial, "far gates");
    tb_trial_close(&trial);
}
END_TEST

#define BF16 TILEBLAS_BF16, .c_dtype = TILEBLAS_BF16

static const tb_case corners[] = {
    // No product, no groups, and scalars that only the device knows.
    {TB_GEMM, BF16, .m = 9, .n = 16, .k = 0, .activation = TILEBLAS_SWIGLU, .bias_dtype = TILEBLAS_F32,
     .has_preactivation = true, .a.gathered = true},
    {TB_RAGGED_DOT, BF16, .m = 9, .n = 16, .k = 8, .count = 0, .activation = TILEBLAS_SWIGLU_GRADIENT,
     .has_weight_gradients = true},
    {TB_GEMM, TILEBLAS_BF16, TILEBLAS_F4E2M1X2, .m = 5, .n = 7, .k = 0, .beta.re = 2,
     .b_scaling = TB_MX_SCALES},
    {TB_RAGGED_DOT, BF16, .m = 70, .n = 32, .k = 64, .count = 3, .activation = TILEBLAS_SWIGLU,
     .a.gathered = true, .alpha_in_memory = true},
    {TB_RAGGED_DOT, BF16, .m = 9, .n = 0, .k = 8, .count = 2, .activation = TILEBLAS_SWIGLU_GRADIENT,
     .has_weight_gradients = true},
    // Panels, whose edges cut squares, tiles and places.
    {TB_GEMM, TILEBLAS_F8E4M3, .m = 300, .n = 390, .k = 132, .a.sparse = true, .a_scaling = TB_PER_SQUARE,
     .b_scaling = TB_PER_SQUARE, .workspace_limit = 40 << 10, .period = 13},
    {TB_BMM, TILEBLAS_F4E2M1X2, .m = 260, .n = 270, .k = 66, .count = 3, .a_scaling = TB_NV_SCALES,
     .b_scaling = TB_NV_SCALES, .a_scale.tiled = true, .b_scale.tiled = true, .workspace_limit = 70 << 10,
     .period = 13},
    {TB_GEMM, BF16, .m = 300, .n = 48, .k = 24, .activation = TILEBLAS_SWIGLU, .a.gathered = true,
     .has_row_weights = true, .workspace_limit = 30 << 10},
    // No workspace at all.
    {TB_RAGGED_DOT, BF16, .m = 70, .n = 50, .k = 40, .count = 3, .activation = TILEBLAS_SWIGLU,
     .a.gathered = true, .bias_dtype = TILEBLAS_BF16, .grouping = TB_SHORT_GROUPS, .workspace_limit = 1},
    {TB_RAGGED_DOT, BF16, .m = 70, .n = 50, .k = 40, .count = 3, .activation = TILEBLAS_SWIGLU_GRADIENT,
     .b.sparse = true, .has_weight_gradients = true, .workspace_limit = 1},
    // A row with more than one span of the pass.
    {TB_GEMM, BF16, .m = 3, .n = 4112, .k = 8, .activation = TILEBLAS_SWIGLU},
    // Scales for a batch by pointers.
    {TB_BMM, TILEBLAS_F8E5M2, .m = 9, .n = 140, .k = 140, .count = 2, .by_pointers = true,
     .a_scaling = TB_MX_SCALES, .b_scaling = TB_PER_SQUARE},
};

START_TEST(corners_are_right) {
    tb_case c = tb_placed(corners[_i]);
    c.alpha.re = -2;
    c.seed = 1;
    tb_expect_case_every_way(&c);
}
END_TEST

void tb_add_special_tests(Suite *suite) {
    TCase *tests = tb_add_patient_case(suite, "special");
    tcase_add_loop_test(tests, every_code_has_its_value, 0, TB_COUNT_OF(coded));
    tcase_add_loop_test(tests, far_scales_are_right, 0, TB_FAR_SCALE_CASES);
    tcase_add_loop_test(tests, the_gradient_is_right_along_the_whole_sigmoid, TILEBLAS_F64, TILEBLAS_F32 + 1);
    tcase_add_loop_test(tests, corners_are_right, 0, TB_COUNT_OF(corners));
}
