// Every Blackwell row of the table, through the library's own host code and the model, against the oracle.
#include "sm100/model/model.h"
#include "support/codes.h"
#include "support/described.h"
#include "support/far_scales.h"
#include "support/runner.h"

#include "core/schedule.h"
#include "dispatch/handle.h"
#include "gpu/runtime/gpu.h"
#include "verify/draw.h"
#include "verify/trial.h"

#include <stdlib.h>
#include <string.h>

enum { CASES_PER_ROW = 45 };

static bool multiplies_planes(const tb_case *c) {
    return c->dtype == TILEBLAS_C64 || (c->dtype == TILEBLAS_F32 && c->precision != TILEBLAS_PRECISION_TF32);
}

// The model works out every sum of a tile, however few of them the product has.
static bool is_quick(const tb_case *c) {
    tb_problem p = tb_lowered(*c);
    int64_t depth = p.batching == TB_RAGGED_K ? p.k / p.count : p.k;
    double work = tb_tile_bound(&p, 128, 128) * (double)(depth + 128);
    return work < (multiplies_planes(c) ? 3000 : 12000) && tb_case_weight(c) < 1e6;
}

// Returns whether the tensor cores had a part in it, which they do not where planes give way to plain FP32.
static bool expect_right(const tb_case *c, const tb_kernel *kernel) {
    tb_finding finding;
    uint64_t earlier = tb_model_mmas;
    tb_model_seed(c->seed);
    ck_assert_msg(tb_run_case(c, kernel, &finding) == TB_PASSED, "%s: %s", kernel->name, finding.text);
    return tb_model_mmas > earlier;
}

static void find_gpu(void) {
    ck_assert_int_eq(tb_gpu_count(), 1);
}

START_TEST(row_is_right_on_the_cases_of_its_plan) {
    const tb_kernel *kernel = &tb_sm100_kernels.rows[_i];
    tb_plan plan = tb_make_plan(kernel, tb_gpu_device(0), 1 + (uint64_t)_i);
    int wanted = CASES_PER_ROW;
    for (int drawn = 0, multiplied = 0; multiplied < wanted; drawn++) {
        tb_case c;
        ck_assert(drawn < 20 * wanted && tb_plan_next(&plan, &c));
        multiplied += is_quick(&c) && expect_right(&c, kernel);
    }
}
END_TEST

#define ON_DEVICE .alpha.re = 1, .storage = TB_IN_DEVICE, .period = 19
#define ALIGNED .a.padded = true, .b.padded = true, .c.padded = true

static const int32_t gappy_groups[] = {130, 0, 0, 1, 0, 70, 0, 0, 3, 0};

#define K_MAJOR ALIGNED, .b.by_columns = true
#define MX .a_scaling = TB_MX_SCALES, .b_scaling = TB_MX_SCALES
#define NV .a_scaling = TB_NV_SCALES, .b_scaling = TB_NV_SCALES
#define TILED .a_scale.tiled = true, .b_scale.tiled = true

// What the random cases might miss. Every row that takes one of these runs it.
static const tb_case strains[] = {
    // More blocks of k than any kernel has stages, and the last of them short.
    {TB_GEMM, TILEBLAS_BF16, .m = 130, .n = 136, .k = 11 * 64 + 8, ON_DEVICE},
    {TB_GEMM, TILEBLAS_F8E4M3, TILEBLAS_F8E5M2, .m = 100, .n = 100, .k = 11 * 128 + 16, ON_DEVICE,
     .a_scaling = TB_PER_LINE_AND_BLOCK, .b_scaling = TB_PER_LINE_AND_BLOCK},
    // More tiles for each worker than the queue holds.
    {TB_BMM, TILEBLAS_F16, .m = 9, .n = 40, .k = 16, .count = 40, ON_DEVICE},
    // Tiles without k between others, whose sums are still in tensor memory.
    {TB_RAGGED_DOT_TRANSPOSED, TILEBLAS_BF16, .m = 72, .n = 72, .k = 204, .count = TB_COUNT_OF(gappy_groups),
     ON_DEVICE, .group_sizes = gappy_groups},
    {TB_RAGGED_DOT_TRANSPOSED, TILEBLAS_F32, .m = 72, .n = 72, .k = 204, .count = TB_COUNT_OF(gappy_groups),
     ON_DEVICE, .group_sizes = gappy_groups, .precision = TILEBLAS_PRECISION_FAST},
    {TB_RAGGED_DOT_TRANSPOSED, TILEBLAS_F32, .m = 72, .n = 72, .k = 204, .count = TB_COUNT_OF(gappy_groups),
     ON_DEVICE, .group_sizes = gappy_groups, .precision = TILEBLAS_PRECISION_TF32},
    {TB_RAGGED_DOT, TILEBLAS_F16, .m = 600, .n = 72, .k = 40, .count = TB_COUNT_OF(gappy_groups), ON_DEVICE,
     .group_sizes = gappy_groups, .beta.re = 2},
    // Ends, of more groups than a warp reads at once.
    {TB_RAGGED_DOT, TILEBLAS_BF16, .m = 200, .n = 40, .k = 24, .count = 70, ON_DEVICE,
     .sizes_on_device = true, .grouping = TB_SPARSE_GROUPS, .flags = TILEBLAS_GROUP_ENDS},
    {TB_RAGGED_DOT_TRANSPOSED, TILEBLAS_F32, .m = 40, .n = 40, .k = 204, .count = TB_COUNT_OF(gappy_groups),
     ON_DEVICE, .group_sizes = gappy_groups, .flags = TILEBLAS_GROUP_ENDS,
     .precision = TILEBLAS_PRECISION_FAST},
    {TB_RAGGED_DOT, TILEBLAS_F32, .m = 210, .n = 40, .k = 72, .count = TB_COUNT_OF(gappy_groups), ON_DEVICE,
     .group_sizes = gappy_groups, .flags = TILEBLAS_GROUP_ENDS, .precision = TILEBLAS_PRECISION_FAST},
    // FP8 with m and n contiguous, over more than one box.
    {TB_RAGGED_DOT_TRANSPOSED, TILEBLAS_F8E5M2, TILEBLAS_F8E4M3, .m = 260, .n = 250, .k = 204, .count = 2,
     ON_DEVICE, ALIGNED},
    // Infinities and NaN, which stay in their group, and which planes leave to plain FP32.
    {TB_RAGGED_DOT_TRANSPOSED, TILEBLAS_F16, .m = 40, .n = 40, .k = 150, .count = 4, .alpha.re = 1,
     .storage = TB_IN_DEVICE, .non_finite = true},
    {TB_GEMM, TILEBLAS_F32, .m = 40, .n = 40, .k = 80, .alpha.re = 1, .beta.re = 1, .storage = TB_IN_DEVICE,
     .non_finite = true, .precision = TILEBLAS_PRECISION_FAST},
    // Triangles of several tiles, in place.
    {TB_TRMM, TILEBLAS_BF16, .c_dtype = TILEBLAS_BF16, .m = 330, .n = 40, ON_DEVICE, .lower = true,
     .in_place = true},
    {TB_TRMM, TILEBLAS_F32, .m = 40, .n = 330, ON_DEVICE, .right = true, .lower = true, .unit_diagonal = true,
     .in_place = true, .precision = TILEBLAS_PRECISION_FAST},
    // MX scales in tiles, in words and in bytes. Each k laps the stages and ends inside a word of scales.
    {TB_GEMM, TILEBLAS_F8E5M2, TILEBLAS_F8E4M3, .m = 130, .n = 140, .k = 6 * 128 + 48, ON_DEVICE, ALIGNED, MX,
     TILED},
    {TB_GEMM, TILEBLAS_F4E2M1X2, .m = 100, .n = 260, .k = 6 * 256 + 32, ON_DEVICE, K_MAJOR, NV, TILED,
     .a_scale.offset = 1},
    {TB_BMM, TILEBLAS_F4E2M1X2, .m = 140, .n = 40, .k = 256 + 64, .count = 3, ON_DEVICE, K_MAJOR, NV,
     .b_scale.by_columns = true},
    {TB_GEMM, TILEBLAS_F4E2M1X2, .m = 40, .n = 140, .k = 6 * 256 + 96, ON_DEVICE, K_MAJOR, MX,
     .fenced = true},
    // Groups that start anywhere in a band of scales, between tiles without k.
    {TB_RAGGED_DOT, TILEBLAS_F4E2M1X2, .m = 230, .n = 72, .k = 384, .count = TB_COUNT_OF(gappy_groups),
     ON_DEVICE, K_MAJOR, MX, .b_scale.tiled = true, .group_sizes = gappy_groups},
    // 2:4, with either layout of the other factor, and a last stage that has less than one part of it.
    {TB_GEMM, TILEBLAS_BF16, .m = 130, .n = 136, .k = 5 * 128 + 40, ON_DEVICE, ALIGNED, .a.sparse = true},
    {TB_BMM, TILEBLAS_F16, .m = 40, .n = 140, .k = 200, .count = 3, ON_DEVICE, ALIGNED, .b.sparse = true},
    {TB_GEMM, TILEBLAS_F8E4M3, .m = 100, .n = 136, .k = 5 * 256 + 48, ON_DEVICE, ALIGNED, .a.sparse = true,
     .a_scaling = TB_PER_LINE, .fenced = true},
    {TB_GEMM, TILEBLAS_I8, .m = 140, .n = 40, .k = 5 * 256 + 144, ON_DEVICE, K_MAJOR, .a.sparse = true},
    // Integers in both ragged forms.
    {TB_RAGGED_DOT, TILEBLAS_I8, .m = 230, .n = 144, .k = 144, .count = TB_COUNT_OF(gappy_groups), ON_DEVICE,
     .group_sizes = gappy_groups, .beta.re = INT32_MIN},
    {TB_RAGGED_DOT_TRANSPOSED, TILEBLAS_I8, .m = 144, .n = 80, .k = 204, .count = TB_COUNT_OF(gappy_groups),
     ON_DEVICE, .group_sizes = gappy_groups},
    // Scalars in memory, with NaN behind a zero, and matrices that methods gather and scatter.
    {TB_GEMM, TILEBLAS_F16, .m = 40, .n = 40, .k = 40, .beta.re = 2, .storage = TB_IN_DEVICE,
     .alpha_in_memory = true, .beta_in_memory = true},
    {TB_GEMM, TILEBLAS_F32, .m = 40, .n = 40, .k = 80, ON_DEVICE, .precision = TILEBLAS_PRECISION_FAST,
     .alpha_in_memory = true, .beta_in_memory = true},
    {TB_BMM, TILEBLAS_BF16, .m = 20, .n = 24, .k = 40, .count = 3, ON_DEVICE, .beta.re = 2,
     .by_pointers = true, .a.reversed = TB_MATRICES, .b.shared = true, .beta_in_memory = true},
    // Infinities in b, which the zeros of a triangle must not meet.
    {TB_TRMM, TILEBLAS_BF16, .c_dtype = TILEBLAS_BF16, .m = 140, .n = 270, .alpha.re = 1,
     .storage = TB_IN_DEVICE, .non_finite = true, .lower = true, .in_place = true},
    {TB_TRMM, TILEBLAS_F32, .m = 20, .n = 70, .alpha.re = 1, .storage = TB_IN_DEVICE, .non_finite = true,
     .right = true, .lower = true, .unit_diagonal = true, .precision = TILEBLAS_PRECISION_FAST},
};

START_TEST(slices_of_k_are_right) {
    static const tb_case deep[] = {
        {TB_BMM, TILEBLAS_BF16, .m = 70, .n = 40, .k = 5 * 64 + 8, .count = 2, ON_DEVICE, ALIGNED,
         .beta.re = 2},
        {TB_GEMM, TILEBLAS_F8E4M3, .m = 100, .n = 100, .k = 7 * 128 + 16, ON_DEVICE, ALIGNED,
         .b.by_columns = true, .a_scaling = TB_PER_LINE_AND_BLOCK, .b_scaling = TB_PER_LINE_AND_BLOCK},
        {TB_GEMM, TILEBLAS_F32, .m = 40, .n = 40, .k = 300, ON_DEVICE, .beta.re = 1},
    };
    const char *paths[] = {"split_k+tcgen05_128x128", "split_k+tcgen05_promoted_128x128"};
    struct tileblas_context context = TB_NEW_CONTEXT;
    ck_assert(tb_path_named(paths[_i > 0], &context.path));
    tb_trial trial;
    tb_finding finding;
    ck_assert_int_eq(tb_trial_open(&trial, &deep[_i]), TILEBLAS_OK);
    ck_assert_msg(tb_submit(&context, &trial.call) == TILEBLAS_OK, "%s", tileblas_last_error());
    ck_assert_msg(tb_trial_is_right(&trial, &finding), "%s", finding.text);
    tb_trial_close(&trial);
}
END_TEST

START_TEST(both_forms_are_right_under_strain) {
    const tb_case *c = &strains[_i];
    int runs[2] = {0};
    for (size_t i = 0; i < tb_sm100_kernels.count; i++) {
        const tb_kernel *kernel = &tb_sm100_kernels.rows[i];
        if (!tb_kernel_takes(kernel, tb_gpu_device(0), c))
            continue;
        ck_assert(expect_right(c, kernel) || (c->non_finite && multiplies_planes(c)));
        runs[strstr(kernel->name, "_pair") != NULL]++;
    }
    ck_assert(runs[0] > 0 && runs[1] > 0);
}
END_TEST

static const tb_case coded[] = {
    {TB_GEMM, TILEBLAS_F4E2M1X2, MX},
    {TB_GEMM, TILEBLAS_F4E2M1X2, NV},
    {TB_GEMM, TILEBLAS_F8E4M3, MX},
    {TB_GEMM, TILEBLAS_F8E4M3, TILEBLAS_F8E5M2, MX},
};

START_TEST(every_code_has_its_value) {
    tb_case c = coded[_i];
    c.m = 2, c.n = 256, c.k = 128, c.alpha.re = 1, c.values = TB_ONES, c.storage = TB_IN_DEVICE;
    c.b.by_columns = true;
    struct tileblas_context context = TB_NEW_CONTEXT;
    tb_trial trial;
    tb_finding finding;
    tb_open_trial_of_codes(&trial, &c);
    trial.call.options.backend = TILEBLAS_BACKEND_SM100;
    ck_assert_msg(tb_submit(&context, &trial.call) == TILEBLAS_OK, "%s", tileblas_last_error());
    ck_assert_msg(strstr(tileblas_last_route(), "/tcgen05_mx"), "%s", tileblas_last_route());
    ck_assert_msg(tb_trial_is_right(&trial, &finding), "%s", finding.text);
    tb_trial_close(&trial);
}
END_TEST

START_TEST(far_scales_are_right) {
    struct tileblas_context context = TB_NEW_CONTEXT;
    tb_trial trial;
    tb_finding finding;
    tb_open_trial_of_far_scales(&trial,
                                (tb_case){TB_GEMM, .m = 5, .n = 100, .k = 272, .storage = TB_IN_DEVICE}, _i);
    bool has_blocks = trial.call.options.a_scale.cols > 1 || trial.call.options.b_scale.rows > 1;
    ck_assert(tb_path_named(has_blocks ? "tcgen05_promoted_128x128" : "tcgen05_128x128", &context.path));
    ck_assert_msg(tb_submit(&context, &trial.call) == TILEBLAS_OK, "%s", tileblas_last_error());
    ck_assert_msg(tb_trial_is_right(&trial, &finding), "%s", finding.text);
    tb_trial_close(&trial);
}
END_TEST

// Schedules that have launch control, with more tiles than workers.
static const struct {
    const char *path;
    tb_case call;
} contested[] = {
    {"tcgen05_128x64", {TB_GEMM, TILEBLAS_BF16, .m = 300, .n = 200, .k = 72, ALIGNED, .beta.re = 1}},
    {"tcgen05_256x128_pair", {TB_BMM, TILEBLAS_F16, .m = 140, .n = 136, .k = 40, .count = 3, ALIGNED}},
    {"tcgen05_128x64", {TB_GEMMT, TILEBLAS_F16, .m = 400, .k = 24, .count = 2, ALIGNED}},
    {"repack+tcgen05_128x64", {TB_TRMM, TILEBLAS_BF16, .m = 270, .n = 136, ALIGNED, .lower = true}},
    {"tcgen05_128x64",
     {TB_RAGGED_DOT_TRANSPOSED, TILEBLAS_BF16, .m = 72, .n = 72, .k = 204, .count = TB_COUNT_OF(gappy_groups),
      .group_sizes = gappy_groups, ALIGNED}},
};

// At first every worker starts, however late. After that, chance decides which are cancelled, and by whom.
START_TEST(the_bits_do_not_depend_on_who_takes_a_tile) {
    struct tileblas_context context = TB_NEW_CONTEXT;
    ck_assert(tb_path_named(contested[_i].path, &context.path));
    tb_case c = contested[_i].call;
    c.alpha.re = 1;
    c.storage = TB_IN_DEVICE;
    c.values = TB_FRACTIONS;
    tb_trial trial;
    tb_finding finding;
    ck_assert_int_eq(tb_trial_open(&trial, &c), TILEBLAS_OK);
    const tb_block *output = &trial.live[TB_C];
    char *first = malloc(output->size);
    for (int seed = 0; seed < 4; seed++) {
        tb_model_seed((uint64_t)seed);
        tb_model_cancellations_each = seed ? -1 : 0;
        ck_assert_int_eq(tb_trial_restore(&trial), TILEBLAS_OK);
        ck_assert_msg(tb_submit(&context, &trial.call) == TILEBLAS_OK, "%s", tileblas_last_error());
        if (seed == 0)
            memcpy(first, output->bytes, output->size);
        ck_assert(memcmp(first, output->bytes, output->size) == 0);
        ck_assert_msg(tb_trial_is_right(&trial, &finding), "%s", finding.text);
    }
    ck_assert_uint_gt(tb_model_cancellations, 0);
    free(first);
    tb_trial_close(&trial);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("sm100 products");
    TCase *plans = tb_add_case(suite, "plans"), *strained = tb_add_case(suite, "strains");
    TCase *contests = tb_add_case(suite, "launch control");
    tcase_add_checked_fixture(contests, find_gpu, NULL);
    tcase_add_checked_fixture(plans, find_gpu, NULL);
    tcase_add_checked_fixture(strained, find_gpu, NULL);
    tcase_add_loop_test(plans, row_is_right_on_the_cases_of_its_plan, 0, (int)tb_sm100_kernels.count);
    tcase_add_loop_test(strained, both_forms_are_right_under_strain, 0, TB_COUNT_OF(strains));
    tcase_add_loop_test(strained, slices_of_k_are_right, 0, 3);
    tcase_add_loop_test(strained, every_code_has_its_value, 0, TB_COUNT_OF(coded));
    tcase_add_loop_test(strained, far_scales_are_right, 0, TB_FAR_SCALE_CASES);
    tcase_add_loop_test(contests, the_bits_do_not_depend_on_who_takes_a_tile, 0, TB_COUNT_OF(contested));
    return tb_run_tests(suite);
}
