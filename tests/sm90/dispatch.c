// Which kernels a described H100 gets.
#include "gpu/kernels/tiled.h"
#include "gpu/kernels/tiled_shapes.h"
#include "gpu/pipeline/tiling.h"
#include "support/described.h"
#include "support/runner.h"
#include "verify/draw.h"

#include <math.h>
#include <string.h>

#define SIZED(rows, cols, depth) .m = (rows), .n = (cols), .k = (depth), .alpha.re = 1
#define BF16 TILEBLAS_BF16, .c_dtype = TILEBLAS_BF16
#define IEEE .precision = TILEBLAS_PRECISION_IEEE
#define MXFP4 .b_dtype = TILEBLAS_F4E2M1X2, .b_scaling = TB_MX_SCALES, .b.by_columns = true
#define GROUPS(groups) .count = (groups), .sizes_on_device = true

typedef struct example {
    tb_case call;
    const char *kernel; // a pattern for its name
} example;

static const example unasked[] = {
    {{TB_GEMM, BF16, SIZED(8192, 8192, 4096)}, "wgmma_128x256_pair"},
    {{TB_GEMM, BF16, SIZED(4095, 4097, 4099)}, "repack+wgmma_128x*_pair"},
    {{TB_RAGGED_DOT, BF16, SIZED(16384, 2048, 2048), GROUPS(16)}, "wgmma_128x256_pair"},
    {{TB_RAGGED_DOT_TRANSPOSED, BF16, SIZED(2048, 2048, 16384), GROUPS(16)}, "wgmma_128x256_pair"},
    {{TB_TRMM, BF16, SIZED(8192, 8192, 0)}, "wgmma_128x256_pair"},
    {{TB_GEMM, BF16, SIZED(8, 4608, 3584), .b.by_columns = true}, "wgmma_small_64x16"},
    {{TB_GEMM, BF16, SIZED(208, 408, 32)}, "wgmma_small_*"},
    {{TB_GEMM, BF16, SIZED(256, 256, 4096)}, "wgmma_small_*"},
    // cuBLASLt would have to wait for the sizes.
    {{TB_RAGGED_DOT, TILEBLAS_F64, SIZED(16384, 4096, 4096), GROUPS(2)}, "dmma_f64_*"},
    {{TB_RAGGED_DOT, BF16, SIZED(32768, 768, 2048), GROUPS(128)}, "wgmma_128x256_pair"},
    {{TB_GEMM, TILEBLAS_F8E5M2, SIZED(4096, 4096, 4096), .b.by_columns = true}, "wgmma_promoted_*_pair"},
    {{TB_GEMM, TILEBLAS_F32, SIZED(8192, 8192, 8192)}, "bf16x6+wgmma_*"},
    {{TB_GEMM, TILEBLAS_F32, SIZED(8192, 8192, 8192), .precision = TILEBLAS_PRECISION_FAST}, "f16x3+wgmma_*"},
    {{TB_TRMM, TILEBLAS_F64, SIZED(4096, 4096, 0), .in_place = true}, "repack+dmma_f64_128x128_pair"},
    {{TB_GEMM, TILEBLAS_F64, SIZED(8192, 8192, 256), .beta = {1, 0}}, "dmma_f64_128x128_buffered"},
    {{TB_BMM, TILEBLAS_F64, SIZED(8, 8, 8), .count = 200000}, "tiny"},
    {{TB_BMM, TILEBLAS_F64, SIZED(8, 8, 8), .count = 200000, .by_pointers = true}, "tiny"},
    {{TB_BMM, TILEBLAS_F64, SIZED(100, 100, 100), .count = 1000, .by_pointers = true}, "[ft][6a]*"},
    {{TB_BMM, TILEBLAS_F64, SIZED(23, 23, 23), .count = 40000}, "tailored"},
    {{TB_BMM, TILEBLAS_F64, SIZED(10, 100, 10), .count = 30000}, "tailored"},
    {{TB_BMM, TILEBLAS_C64, SIZED(33, 33, 33), .count = 10000}, "tailored"},
    {{TB_GEMM, TILEBLAS_C128, SIZED(400, 60000, 800), IEEE}, "dmma_c128_Mx64"},
    {{TB_RAGGED_DOT_TRANSPOSED, TILEBLAS_F32, SIZED(2048, 2048, 16384), GROUPS(16),
      .precision = TILEBLAS_PRECISION_TF32},
     "repack+wgmma_128x256*"},
    {{TB_TRMM, BF16, SIZED(8192, 8192, 0), .alpha_in_memory = true}, "wgmma_128x256_pair"},
    {{TB_SYRK, TILEBLAS_F64, SIZED(8192, 0, 8192), IEEE}, "dmma_f64_128x128*"},
    {{TB_SYRK, TILEBLAS_F32, SIZED(256, 0, 200000)}, "*split_k+wgmma_*"},
    {{TB_SYR2K, TILEBLAS_F32, SIZED(768, 0, 100000)}, "two_terms+*split_k+wgmma_*"},
    {{TB_BMM, TILEBLAS_F32, SIZED(1024, 1024, 64), .count = 96}, "wgmma_f32_128x128*"},
    {{TB_BMM, TILEBLAS_F32, SIZED(197, 197, 64), .count = 512, .b.by_columns = true}, "wgmma_f32_*"},
    {{TB_BMM, TILEBLAS_F32, SIZED(1024, 64, 1024), .count = 96}, "wgmma_f32_128x64"},
    {{TB_GEMM, BF16, SIZED(1024, 8192, 8192), MXFP4}, "wgmma_fp4_256x128*"},
    {{TB_GEMM, BF16, SIZED(8192, 8192, 8192), MXFP4}, "wgmma_fp4_256x128*"},
    {{TB_GEMM, BF16, SIZED(65536, 4096, 4096), MXFP4}, "wgmma_fp4_256x128*"},
    {{TB_RAGGED_DOT, BF16, SIZED(128, 5760, 2880), MXFP4, GROUPS(32)}, "mma_fp4_16x64*"},
    {{TB_GEMM, BF16, SIZED(16, 8192, 8192), MXFP4}, "mma_fp4_16x64*"},
    {{TB_SYMM, TILEBLAS_F32, SIZED(8192, 8192, 0)}, "mirror+bf16x6+wgmma_*"},
    {{TB_TRSM, TILEBLAS_F64, SIZED(8192, 8192, 0)}, "solve"},
    {{TB_TRSM, TILEBLAS_C64, SIZED(256, 65536, 0), .workspace_limit = 1}, "solve"},
    {{TB_GEMM, TILEBLAS_C128, SIZED(4096, 4096, 4096), IEEE}, "dmma_c128_Mx64"},
    // Ours are the slower for these.
    {{TB_GEMM, TILEBLAS_C64, SIZED(4096, 4096, 4096), IEEE}, "cublaslt"},
    {{TB_GEMM, TILEBLAS_F32, SIZED(4096, 4096, 4096), IEEE}, "cublaslt"},
};

static const example forced[] = {
    {{TB_GEMM, TILEBLAS_F32, SIZED(4096, 4096, 1)}, "outer"},
    {{TB_GEMM, TILEBLAS_F32, SIZED(100, 1, 500)}, "dots"},
    {{TB_BMM, TILEBLAS_F64, SIZED(4, 4, 4), .count = 500000}, "tiny"},
    {{TB_BMM, BF16, SIZED(16, 16, 16), .count = 100000}, "tiny-mma"},
    {{TB_GEMM, BF16, SIZED(1024, 1024, 1024)}, "wgmma_small_64x128"},
    {{TB_GEMM, BF16, SIZED(256, 256, 65536)}, "split_k+wgmma_*"},
    {{TB_BMM, BF16, SIZED(2048, 2048, 2048), .count = 8, .by_pointers = true}, "repack+split_k+wgmma_*"},
    {{TB_BMM, BF16, SIZED(1024, 1024, 1024), .count = 64}, "wgmma_128x256_pair"},
    {{TB_BMM, BF16, SIZED(64, 64, 64), .count = 4096}, "wgmma_64x*_light"},
    {{TB_GEMM, BF16, SIZED(33, 35, 301)}, "[bd][fo]*"}, // too small to repay a copy for TMA
    {{TB_GEMM, TILEBLAS_I8, SIZED(4096, 4096, 4096), .b.by_columns = true}, "wgmma_i8_128x256_pair"},
    {{TB_GEMM, BF16, SIZED(2304, 1792, 2048)}, "wgmma_128x256"}, // one round gains nothing from pairs
    {{TB_GEMM, TILEBLAS_F64, SIZED(8192, 8192, 8192), IEEE}, "dmma_f64_Mx128"},
    {{TB_GEMM, TILEBLAS_F64, SIZED(256, 256, 256)}, "dmma_small_f64_32x32"},
    {{TB_GEMM, TILEBLAS_F64, SIZED(5618, 576, 316), .beta = {1, 0}}, "dmma_small_f64_64x64"},
};

START_TEST(dispatch_takes_the_fastest_kernel) {
    tb_choice choice = tb_choice_for(unasked[_i].call, tb_described_h100(), TILEBLAS_BACKEND_AUTO);
    tb_expect_row(choice, unasked[_i].kernel);
    ck_assert_str_eq(choice.route.reason, "lowest predicted time");
}
END_TEST

START_TEST(forcing_takes_the_fastest_of_ours) {
    tb_choice choice = tb_choice_for(forced[_i].call, tb_described_h100(), TILEBLAS_BACKEND_SM90);
    tb_expect_row(choice, forced[_i].kernel);
    ck_assert_str_eq(choice.route.backend, "sm90");
}
END_TEST

START_TEST(hopper_kernels_go_to_no_other_card) {
    tb_choice choice = tb_choice_for(unasked[0].call, tb_described_b200(true), TILEBLAS_BACKEND_SM90);
    ck_assert_ptr_null(choice.path.rows[0]);
    ck_assert_str_eq(choice.route.detail, "it needs a GPU of compute capability 9.0");
}
END_TEST

static tb_tiling tiling_of_groups(int64_t m, int64_t n) {
    tb_device h100 = tb_described_h100();
    tb_call call = tb_case_call(&(tb_case){TB_RAGGED_DOT_TRANSPOSED, BF16, SIZED(m, n, 5000), GROUPS(20)});
    tb_problem problem;
    ck_assert(tb_lower(&call, &problem));
    return tb_make_tiling((tb_worker_shape){.tile_m = 256, .tile_n = 256, .blocks = 2}, &problem,
                          &(tb_target){.device = &h100});
}

START_TEST(groups_are_shared_evenly_or_by_tickets) {
    tb_tiling even = tiling_of_groups(1280, 3328), uneven = tiling_of_groups(1280, 1280);
    ck_assert(even.workers == 65 && !even.draws_tickets);
    ck_assert(uneven.workers == 66 && uneven.draws_tickets);
}
END_TEST

static tb_choice choice_with_plan(const tb_kernel *row, tb_case c, int variant) {
    tb_device h100 = tb_described_h100();
    tb_problem problem = tb_lowered(c);
    tb_target target = {
        .device = &h100, .workspace_limit = tb_case_workspace_limit(&c), .forced.variant = variant};
    return tb_choose(&problem, &target, &(tb_request){.backend = TILEBLAS_BACKEND_AUTO, .path = {{row}}},
                     NULL);
}

static void expect_no_more_than_the_memory_gives(const tb_kernel *row, tb_case c) {
    tb_problem problem = tb_lowered(c);
    tb_choice choice = choice_with_plan(row, c, 0);
    ck_assert_msg(choice.path.rows[0], "%s: %s", row->name, choice.route.detail);
    if (!isfinite(choice.seconds) ||
        choice.seconds < tb_problem_bytes(&problem) / tb_described_h100().bytes_per_second) {
        tb_finding finding = {0};
        tb_finding_add_case(&finding, &c);
        ck_abort_msg("%s predicts %g s: %s", choice.route.kernel, choice.seconds, finding.text);
    }
}

START_TEST(no_row_predicts_more_than_the_memory_gives) {
    tb_check_cases_of_row(_i, 11, expect_no_more_than_the_memory_gives);
}
END_TEST

// A launch is forced to the plan that was named, so without a name no plan may make a difference.
static void expect_best_plan_named(const tb_kernel *row, tb_case c) {
    enum { NO_SUCH_PLAN = 255 };
    tb_choice open = choice_with_plan(row, c, 0);
    if (open.path.rows[1] || row->abilities & (TB_CAN_SOLVE | TB_CAN_OVERWRITE_B)) {
        ck_assert_int_eq(open.variant, 0); // the plans of its steps are theirs
        return;
    }
    tb_choice named = choice_with_plan(row, c, open.variant ? open.variant : NO_SUCH_PLAN);
    ck_assert_msg(named.seconds == open.seconds && named.variant == open.variant,
                  "%s takes %g s, but %g s with plan %d", row->name, open.seconds, named.seconds,
                  open.variant);
}

START_TEST(a_kernel_with_several_plans_names_its_best) {
    tb_check_cases_of_row(_i, 13, expect_best_plan_named);
}
END_TEST

static const struct {
    const char *wanted;
    example example;
} reached[] = {
    {"wgmma_64x64", {{TB_GEMM, BF16, SIZED(64, 64, 65536)}, "wgmma_64x64"}},
    {"wgmma_64x64", {{TB_GEMM, BF16, SIZED(63, 63, 65535)}, "repack+wgmma_64x64"}},
    {"split_k+wgmma_64x64", {{TB_GEMM, BF16, SIZED(63, 63, 65535)}, "repack+split_k+wgmma_64x64"}},
    {"wgmma_promoted_64x64", {{TB_GEMM, TILEBLAS_F32, SIZED(512, 512, 512)}, "bf16x6+wgmma_promoted_64x64"}},
    {"f16x3",
     {{TB_GEMM, TILEBLAS_F32, SIZED(64, 64, 65536), .precision = TILEBLAS_PRECISION_FAST},
      "f16x3+split_k+wgmma_*"}},
};

START_TEST(methods_lead_to_a_forced_row_only_if_it_needs_them) {
    tb_device h100 = tb_described_h100();
    tb_problem problem = tb_lowered(reached[_i].example.call);
    tb_request request = {.backend = TILEBLAS_BACKEND_AUTO};
    ck_assert(tb_path_named(reached[_i].wanted, &request.path));
    tb_expect_row(
        tb_choose(&problem, &(tb_target){.device = &h100, .workspace_limit = 1 << 30}, &request, NULL),
        reached[_i].example.kernel);
}
END_TEST

START_TEST(a_row_refuses_what_it_has_not_declared) {
    tb_device h100 = tb_described_h100();
    tb_problem problem = tb_lowered((tb_case){TB_GEMM, TILEBLAS_F32, SIZED(512, 512, 512)});
    if (_i)
        problem.structure = (tb_structure)(TB_TRIANGULAR_SOLVE + 1);
    else
        problem.moduli = (const uint16_t[]){251};
    tb_request request = {.backend = TILEBLAS_BACKEND_AUTO};
    ck_assert_ptr_null(tb_choose(&problem, &(tb_target){.device = &h100}, &request, NULL).path.rows[0]);
    ck_assert_ptr_null(tb_choose(&problem, &(tb_target){0}, &request, NULL).path.rows[0]);
}
END_TEST

static const struct {
    tb_case call;
    const char *reason; // for declining
} contests[] = {
    {{TB_GEMM, TILEBLAS_F32, SIZED(8192, 3072, 768)}, NULL},
    {{TB_BMM, TILEBLAS_F64, SIZED(8, 8, 8), .count = 200000}, NULL},
    {{TB_GEMM, BF16, SIZED(4095, 4097, 4099)}, NULL},
    {{TB_BMM, TILEBLAS_F64, SIZED(4, 4, 4), .count = 500000, .by_pointers = true}, NULL},
    {{TB_HERK, TILEBLAS_C128, SIZED(256, 0, 200000)}, NULL},
    {{TB_GEMM, TILEBLAS_F64, SIZED(8192, 8192, 8192)}, NULL},
    {{TB_TRSM, TILEBLAS_F64, SIZED(8192, 64, 0)}, NULL},
    {{TB_TRSM, TILEBLAS_F64, SIZED(16, 16, 0), .count = 10000}, "cuBLAS"},
    {{TB_BMM, BF16, SIZED(2048, 2048, 2048), .count = 8, .by_pointers = true}, "cuBLAS"},
    {{TB_GEMM, BF16, SIZED(8192, 8192, 8192)}, "cuBLAS"},
    {{TB_GEMM, TILEBLAS_F32, SIZED(64, 64, 64)}, NULL},
    {{TB_SYRK, TILEBLAS_F32, SIZED(64, 0, 64)}, "cuBLAS"},
    {{TB_GEMM, TILEBLAS_F64, SIZED(4096, 4096, 4096), IEEE}, "cuBLAS"},
    {{TB_GEMM, TILEBLAS_F32, SIZED(8192, 8192, 8192), .workspace_limit = 1}, NULL},
    {{TB_GEMM, TILEBLAS_C64, SIZED(4096, 4096, 4096), .workspace_limit = 1}, "cuBLAS"},
};

START_TEST(only_clear_wins_are_taken_from_cublas) {
    tb_device h100 = tb_described_h100();
    tb_problem problem = tb_lowered(contests[_i].call);
    tb_target target = {.device = &h100, .workspace_limit = tb_case_workspace_limit(&contests[_i].call)};
    tb_request request = {.backend = TILEBLAS_BACKEND_AUTO, .flags = TILEBLAS_WINS_ONLY};
    if (!contests[_i].reason) {
        ck_assert_str_eq(tb_choose(&problem, &target, &request, NULL).route.backend, "sm90");
        return;
    }
    tb_route route;
    ck_assert_int_eq(tb_dispatch(&problem, &target, &request, &route), TILEBLAS_DECLINED);
    ck_assert_ptr_nonnull(strstr(route.reason, contests[_i].reason));
    request.backend = TILEBLAS_BACKEND_SM90;
    ck_assert_str_eq(tb_choose(&problem, &target, &request, NULL).route.reason, "forced");
}
END_TEST

static const char *const renamed[][2] = {
    {"wgmma_128x256_pair", "wgmma_128x256_pair"},
    {"wgmma_128x64_split_k", "split_k+wgmma_128x64"},
    {"wgmma_fp8_64x64_split_k", "split_k+wgmma_promoted_64x64"},
    {"wgmma_bf16x6_128x128_split_k", "bf16x6+split_k+wgmma_promoted_128x128"},
    {"wgmma_f16x3_64x64_light", "f16x3+wgmma_promoted_64x64_light"},
    {"dmma_c128_128x64_tray", "dmma_c128_128x64_buffered"},
    {"tcgen05_scaled_128x128_split_k", "split_k+tcgen05_promoted_128x128"},
    {"tcgen05_fp16x3_256x128_pair", "f16x3+tcgen05_promoted_256x128_pair"},
};

START_TEST(names_in_old_tuning_files_resolve) {
    tb_path path;
    char name[TB_PATH_NAME_SIZE];
    for (int spelling = 0; spelling < 2; spelling++) {
        ck_assert(tb_path_named(renamed[_i][spelling], &path));
        tb_name_path(&path, name);
        ck_assert_str_eq(name, renamed[_i][1]);
    }
}
END_TEST

static double seconds_of_trmm_in_place(size_t workspace_limit) {
    tb_device h100 = tb_described_h100();
    tb_problem problem = tb_lowered((tb_case){TB_TRMM, TILEBLAS_F64, SIZED(4096, 4096, 0), .in_place = true});
    tb_target target = {.device = &h100, .workspace_limit = workspace_limit};
    tb_choice choice = tb_choose(&problem, &target, &(tb_request){.backend = TILEBLAS_BACKEND_SM90}, NULL);
    return choice.seconds;
}

START_TEST(what_no_other_row_takes_is_left_to_the_plain_kernel) {
    tb_case deep = {TB_GEMM, TILEBLAS_F64, SIZED(2, 2, INT64_C(1) << 31), IEEE};
    tb_expect_row(tb_choice_for(deep, tb_described_h100(), TILEBLAS_BACKEND_AUTO), "plain");
    tb_case c = {TB_TRMM, TILEBLAS_F64, SIZED(512, 512, 0), .in_place = true, .workspace_limit = 1};
    tb_expect_row(tb_choice_for(c, tb_described_h100(), TILEBLAS_BACKEND_AUTO), "plain");
}
END_TEST

START_TEST(a_deep_product_splits_k_even_without_workspace) {
    tb_device h100 = tb_described_h100();
    tb_case c = {TB_GEMM, TILEBLAS_F32, SIZED(32, 32, 1000000), IEEE};
    tb_expect_row(tb_choice_for(c, h100, TILEBLAS_BACKEND_SM90), "split_k+f32-*");
    tb_problem problem = tb_lowered(c);
    ck_assert_int_eq(
        tb_plan_tiled(tb_kernel_named("f32-16x16")->config, &problem, &(tb_target){.device = &h100}).cluster,
        TB_TILED_MAX_CLUSTER);
}
END_TEST

START_TEST(narrow_panels_are_predicted_to_be_slower) {
    ck_assert_double_gt(seconds_of_trmm_in_place(4 << 20), 1.2 * seconds_of_trmm_in_place(1 << 30));
}
END_TEST

int main(void) {
    Suite *suite = suite_create("sm90");
    TCase *tests = tb_add_case(suite, "dispatch");
    tcase_add_loop_test(tests, dispatch_takes_the_fastest_kernel, 0, TB_COUNT_OF(unasked));
    tcase_add_loop_test(tests, forcing_takes_the_fastest_of_ours, 0, TB_COUNT_OF(forced));
    tcase_add_test(tests, hopper_kernels_go_to_no_other_card);
    tcase_add_test(tests, groups_are_shared_evenly_or_by_tickets);
    TB_ADD_TEST_FOR_HOPPER_ROWS(tests, no_row_predicts_more_than_the_memory_gives);
    TB_ADD_TEST_FOR_HOPPER_ROWS(tests, a_kernel_with_several_plans_names_its_best);
    tcase_add_loop_test(tests, methods_lead_to_a_forced_row_only_if_it_needs_them, 0, TB_COUNT_OF(reached));
    tcase_add_loop_test(tests, a_row_refuses_what_it_has_not_declared, 0, 2);
    tcase_add_loop_test(tests, names_in_old_tuning_files_resolve, 0, TB_COUNT_OF(renamed));
    tcase_add_test(tests, narrow_panels_are_predicted_to_be_slower);
    tcase_add_test(tests, what_no_other_row_takes_is_left_to_the_plain_kernel);
    tcase_add_test(tests, a_deep_product_splits_k_even_without_workspace);
    tcase_add_loop_test(tests, only_clear_wins_are_taken_from_cublas, 0, TB_COUNT_OF(contests));
    return tb_run_tests(suite);
}
