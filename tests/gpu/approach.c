// How the cuBLASLt fallback would go about a problem on a described H100.
#include "cases.h"

#include "cublaslt/approach.h"
#include "cublaslt/kernels.h"
#include "offload/rule.h"

#include <dlfcn.h>

static const tb_target h100 = {.device = &tb_reference_gpu, .workspace_limit = (size_t)2 << 30};

static tb_lt_approach approach_to(tb_case c, tb_target target) {
    tb_problem problem = tb_lowered(c);
    return tb_lt_approach_to(&problem, &target);
}

static void expect_approach(tb_case c, tb_copy a, tb_copy b, bool through_sums) {
    tb_lt_approach approach = approach_to(c, h100);
    ck_assert_msg(!approach.refusal, "%s", approach.refusal);
    ck_assert_int_eq(approach.repack.a, a);
    ck_assert_int_eq(approach.repack.b, b);
    ck_assert_int_eq(approach.writes_sums, through_sums);
}

START_TEST(only_what_cublaslt_cannot_read_is_copied) {
    tb_case c = tb_gemm_case(TILEBLAS_C128, 256, 256, 256);
    expect_approach(c, TB_NO_COPY, TB_NO_COPY, false);
    c.a = (tb_layout){.conjugate = true, .by_columns = true};
    c.b.conjugate = true;
    expect_approach(c, TB_NO_COPY, TB_COPY_ROW_MAJOR, false);
    c.a.reversed = TB_COLS;
    expect_approach(c, TB_COPY_COL_MAJOR, TB_COPY_ROW_MAJOR, false);
    expect_approach(tb_gemm_case(TILEBLAS_F8E4M3, 256, 256, 256), TB_NO_COPY, TB_COPY_COL_MAJOR, false);
    c = (tb_case){TB_TRMM, TILEBLAS_F64, .m = 256, .n = 256, .alpha = {1, 0}};
    expect_approach(c, TB_COPY_ROW_MAJOR, TB_NO_COPY, false);
    c.in_place = true;
    expect_approach(c, TB_COPY_ROW_MAJOR, TB_COPY_ROW_MAJOR, false);
}
END_TEST

START_TEST(what_cublaslt_cannot_write_goes_through_sums) {
    tb_case retyped = tb_gemm_case(TILEBLAS_F16, 256, 256, 256), fused = retyped, strided = retyped;
    retyped.c_dtype = TILEBLAS_BF16;
    fused.activation = TILEBLAS_GELU;
    strided.c.element_gap = 1;
    expect_approach(retyped, TB_NO_COPY, TB_NO_COPY, true);
    expect_approach(fused, TB_NO_COPY, TB_NO_COPY, true);
    expect_approach(strided, TB_NO_COPY, TB_NO_COPY, true);
    tb_lt_approach tight = approach_to(fused, (tb_target){h100.device, .workspace_limit = 150 << 10});
    ck_assert(!tight.refusal && tight.panels.count == 2 && tight.panels.bytes == 128 << 10);
    TB_EXPECT_IN(approach_to(fused, (tb_target){.device = h100.device}).refusal, "workspace limit");
}
END_TEST

START_TEST(misaligned_operands_are_copied_only_where_that_pays) {
    // Turned so that the odd k is not along their lines.
    expect_approach(tb_gemm_case(TILEBLAS_BF16, 4096, 4096, 4099), TB_COPY_COL_MAJOR, TB_NO_COPY, false);
    tb_case shifted = tb_gemm_case(TILEBLAS_BF16, 4096, 4096, 4096);
    shifted.b.offset = shifted.c.offset = 1;
    expect_approach(shifted, TB_NO_COPY, TB_COPY_ROW_MAJOR, true);
    expect_approach(tb_gemm_case(TILEBLAS_BF16, 4095, 4097, 4099), TB_NO_COPY, TB_NO_COPY, false);
    expect_approach(tb_gemm_case(TILEBLAS_BF16, 64, 64, 67), TB_NO_COPY, TB_NO_COPY, false);
}
END_TEST

START_TEST(sizes_on_the_device_cost_a_wait_and_rule_out_capture) {
    static const int32_t sizes[] = {100, 156};
    tb_case c = {TB_RAGGED_DOT, TILEBLAS_BF16, .m = 256,        .n = 256,
                 .k = 256,      .count = 2,    .alpha = {1, 0}, .group_sizes = sizes};
    tb_target capturing = h100;
    capturing.capturing = true;
    tb_lt_approach known = approach_to(c, capturing);
    ck_assert_ptr_null(known.refusal);
    c.sizes_on_device = true;
    TB_EXPECT_IN(approach_to(c, capturing).refusal, "capture");
    ck_assert_double_gt(approach_to(c, h100).seconds, known.seconds + 10e-6);
}
END_TEST

START_TEST(an_i8_product_of_odd_depth_is_refused) {
    ck_assert_ptr_null(approach_to(tb_gemm_case(TILEBLAS_I8, 95, 63, 180), h100).refusal);
    TB_EXPECT_IN(approach_to(tb_gemm_case(TILEBLAS_I8, 96, 64, 177), h100).refusal, "multiple of 4");
}
END_TEST

START_TEST(limits_of_32_and_16_bits_are_kept) {
    TB_EXPECT_IN(approach_to(tb_gemm_case(TILEBLAS_F16, 1, 1, (int64_t)1 << 31), h100).refusal, "32 bits");
    tb_case c = {TB_BMM, TILEBLAS_F16, .m = 8, .n = 8, .k = 64, .count = 65537, .alpha = {1, 0}};
    ck_assert_int_le(approach_to(c, h100).panels.first.count, 65535);
}
END_TEST

START_TEST(a_prediction_does_not_open_the_library) {
    const tb_kernel *row = tb_cublaslt_kernels.rows;
    tb_problem problem = tb_lowered(tb_gemm_case(TILEBLAS_F64, 256, 256, 256));
    tb_prediction prediction = row->predict(row, &problem, &h100);
    ck_assert(!prediction.refusal && prediction.seconds > 0);
    ck_assert_ptr_null(dlopen("libcublasLt.so.13", RTLD_LAZY | RTLD_NOLOAD));
}
END_TEST

START_TEST(a_close_call_is_won_by_the_handicap_and_not_by_the_time) {
    const tb_kernel *row = tb_cublaslt_kernels.rows;
    tb_problem problem = tb_lowered(tb_gemm_case(TILEBLAS_F64, 256, 256, 256));
    tb_prediction prediction = row->predict(row, &problem, &h100);
    ck_assert_double_eq(prediction.seconds, tb_lt_approach_to(&problem, &h100).seconds);
    double bid = tb_bid(&prediction);
    ck_assert_double_lt(bid, prediction.seconds);
    tb_add_pass(&prediction, 3e-6);
    ck_assert_double_eq_tol(tb_bid(&prediction), bid + 3e-6, 1e-15);
}
END_TEST

static double handicap_for(tileblas_dtype dtype, int64_t k) {
    const tb_kernel *row = tb_cublaslt_kernels.rows;
    tb_problem problem = tb_lowered(tb_gemm_case(dtype, 72, 72, k));
    return row->predict(row, &problem, &h100).handicap;
}

START_TEST(long_sums_in_double_precision_need_a_smaller_lead) {
    double usual = handicap_for(TILEBLAS_F64, 64);
    ck_assert_double_eq(handicap_for(TILEBLAS_F32, 16384), usual);
    ck_assert_double_gt(handicap_for(TILEBLAS_F64, 16384), usual / 2);
    ck_assert_double_gt(handicap_for(TILEBLAS_C128, 16384), usual / 2);
    ck_assert_double_lt(handicap_for(TILEBLAS_C128, 16384), 0);
}
END_TEST

START_TEST(short_sums_in_f32_need_a_larger_lead) {
    double usual = handicap_for(TILEBLAS_F64, 64);
    ck_assert_double_lt(handicap_for(TILEBLAS_F32, 64), usual);
    ck_assert_double_eq(handicap_for(TILEBLAS_F32, 96), usual);
    ck_assert_double_eq(handicap_for(TILEBLAS_BF16, 64), usual);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("cublaslt");
    TCase *tests = tb_add_case(suite, "approach");
    tcase_add_test(tests, only_what_cublaslt_cannot_read_is_copied);
    tcase_add_test(tests, what_cublaslt_cannot_write_goes_through_sums);
    tcase_add_test(tests, misaligned_operands_are_copied_only_where_that_pays);
    tcase_add_test(tests, sizes_on_the_device_cost_a_wait_and_rule_out_capture);
    tcase_add_test(tests, an_i8_product_of_odd_depth_is_refused);
    tcase_add_test(tests, limits_of_32_and_16_bits_are_kept);
    tcase_add_test(tests, a_prediction_does_not_open_the_library);
    tcase_add_test(tests, a_close_call_is_won_by_the_handicap_and_not_by_the_time);
    tcase_add_test(tests, long_sums_in_double_precision_need_a_smaller_lead);
    tcase_add_test(tests, short_sums_in_f32_need_a_larger_lead);
    return tb_run_tests(suite);
}
