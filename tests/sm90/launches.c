// What dispatch enqueues on a described H100, with stand-ins that refuse what CUDA would.
#include "core/error.h"
#include "gpu/pipeline/tensor_map.h"
#include "gpu/runtime/driver.h"
#include "gpu/runtime/launch.h"
#include "gpu/runtime/upload.h"
#include "gpu/runtime/workspace.h"
#include "support/described.h"
#include "support/runner.h"
#include "verify/draw.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>

static int questions, launches;
static tb_grid first_grid;

static tileblas_status check_grid(tb_grid grid) {
    enum { MOST_THREADS = 1024, LARGEST_PORTABLE_CLUSTER = 8 };
    if (grid.blocks < 1 || grid.blocks > INT32_MAX || grid.threads < 1 || grid.threads > MOST_THREADS)
        return tb_fail(TILEBLAS_DEVICE_ERROR, "%u blocks of %u threads", grid.blocks, grid.threads);
    if (grid.cluster > LARGEST_PORTABLE_CLUSTER || (grid.cluster && grid.blocks % grid.cluster))
        return tb_fail(TILEBLAS_DEVICE_ERROR, "%u blocks in clusters of %u", grid.blocks, grid.cluster);
    if (grid.shared_bytes > TB_SM_SHARED_BYTES - TB_SYSTEM_SHARED_BYTES)
        return tb_fail(TILEBLAS_DEVICE_ERROR, "%zu bytes of shared memory", grid.shared_bytes);
    return TILEBLAS_OK;
}

static unsigned bytes_of(CUtensorMapDataType type) {
    switch (type) {
    case CU_TENSOR_MAP_DATA_TYPE_UINT8: return 1;
    case CU_TENSOR_MAP_DATA_TYPE_UINT16: return 2;
    case CU_TENSOR_MAP_DATA_TYPE_UINT64: return 8;
    default: return 4;
    }
}

// By the rules in cuda.h.
static CUresult check_map(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                          const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                          const cuuint32_t *steps, CUtensorMapInterleave interleave,
                          CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                          CUtensorMapFloatOOBfill fill) {
    (void)steps, (void)interleave, (void)promotion, (void)fill;
    unsigned row_bytes = box[0] * bytes_of(type);
    bool is_valid = (uintptr_t)map % 64 == 0 && (uintptr_t)address % 16 == 0 && row_bytes % 16 == 0 &&
                    (swizzle == CU_TENSOR_MAP_SWIZZLE_NONE || row_bytes <= 16U << swizzle);
    for (cuuint32_t i = 0; i < rank; i++)
        is_valid &= sizes[i] >= 1 && sizes[i] <= UINT64_C(1) << 32 && box[i] >= 1 && box[i] <= 256 &&
                    (i == 0 || (strides[i - 1] % 16 == 0 && strides[i - 1] >> 40 == 0));
    return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,misc-use-internal-linkage): the
// linker's names
typedef tb_prediction asker(const tb_kernel *kernel, const tb_problem *problem, unsigned needs,
                            const tb_target *target);
asker __real_tb_ask, __wrap_tb_ask;
tileblas_status __wrap_tb_launch(tb_function *function, tb_grid grid, void *params, const tb_target *target);
tileblas_status __wrap_tb_upload(int32_t *destination, const int32_t *words, int64_t count,
                                 const tb_target *target);

tb_prediction __wrap_tb_ask(const tb_kernel *kernel, const tb_problem *problem, unsigned needs,
                            const tb_target *target) {
    questions++;
    return __real_tb_ask(kernel, problem, needs, target);
}

tileblas_status __wrap_tb_launch(tb_function *function, tb_grid grid, void *params, const tb_target *target) {
    (void)function, (void)params, (void)target;
    if (launches++ == 0)
        first_grid = grid;
    return check_grid(grid);
}

// NOLINTNEXTLINE(readability-non-const-parameter): it has the real one's type
tileblas_status __wrap_tb_upload(int32_t *destination, const int32_t *words, int64_t count,
                                 const tb_target *target) {
    (void)destination, (void)words, (void)count, (void)target;
    return TILEBLAS_OK;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,misc-use-internal-linkage)

static const tb_case for_methods[] = {
    {TB_GEMM, TILEBLAS_BF16, .m = 256, .n = 256, .k = 65536, .alpha.re = 1},
    {TB_GEMM, TILEBLAS_BF16, .m = 301, .n = 303, .k = 32767, .alpha.re = 1},
    {TB_GEMM, TILEBLAS_C64, .m = 2048, .n = 2048, .k = 2048, .alpha.re = 1},
    {TB_TRMM, TILEBLAS_F64, .m = 2048, .n = 2048, .alpha.re = 1, .in_place = true},
};

// Through `row`, unless that is NULL.
static tb_route dispatch_to(const tb_kernel *row, tb_case c) {
    static tb_device device;
    device = tb_described_h100();
    size_t limit = tb_case_workspace_limit(&c);
    void *untouched = mmap(NULL, limit, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(untouched, MAP_FAILED);
    tb_arena arena = tb_make_arena(untouched, limit, true);
    tb_target target = {.device = &device, .workspace_limit = limit, .arena = &arena};
    tb_problem problem = tb_lowered(c);
    tb_route route = {0};
    questions = launches = 0;
    if (tb_dispatch(&problem, &target, &(tb_request){.backend = TILEBLAS_BACKEND_SM90, .path = {{row}}},
                    &route) != TILEBLAS_OK) {
        tb_finding finding = {0};
        tb_finding_add_case(&finding, &c);
        ck_abort_msg("%s: %s: %s", route.kernel, tileblas_last_error(), finding.text);
    }
    ck_assert_int_gt(launches, 0);
    ck_assert_ptr_eq(arena.top, arena.start);
    munmap(untouched, limit);
    return route;
}

static tb_route dispatch(tb_case c) {
    c.workspace_limit = 64 << 20;
    return dispatch_to(NULL, c);
}

START_TEST(a_repeated_call_of_a_method_asks_no_row) {
    tb_route route = dispatch(for_methods[_i]);
    ck_assert_ptr_nonnull(strchr(route.kernel, '+'));
    ck_assert_int_gt(questions, 0);
    dispatch(for_methods[_i]);
    ck_assert_int_eq(questions, 0);
}
END_TEST

START_TEST(the_slices_of_a_deep_product_fill_the_gpu) {
    dispatch((tb_case){TB_GEMM, TILEBLAS_BF16, .c_dtype = TILEBLAS_BF16, .m = 256, .n = 256, .k = 65536,
                       .alpha.re = 1});
    ck_assert_uint_ge(first_grid.blocks, 128);
}
END_TEST

START_TEST(a_repeated_solve_asks_no_row) {
    tb_case c = {TB_TRSM, TILEBLAS_F64, .m = 8192, .n = 64, .alpha.re = 1};
    dispatch(c);
    dispatch(c);
    ck_assert_int_eq(questions, 0);
    ck_assert_int_ge(launches, 2 * 64 - 1);
    ck_assert_int_lt(launches, 3 * 64); // a deep product adds up its slices in another
}
END_TEST

static void expect_launches_to_fit(const tb_kernel *row, tb_case c) {
    dispatch_to(row, c);
}

START_TEST(the_launches_of_a_row_fit_the_card) {
    tb_check_cases_of_row(_i, 12, expect_launches_to_fit);
}
END_TEST

static int64_t any_side(tb_random *random, int64_t unit) {
    return tb_round_up(lround(pow(1 << 15, tb_random_fraction(random))), unit);
}

// These are far larger than an oracle could check.
START_TEST(the_first_choice_for_any_sides_starts) {
    tb_random random = {(uint64_t)_i};
    for (int turn = 0; turn < 500; turn++) {
        tb_case c = {TB_GEMM, (tileblas_dtype)_i, .alpha.re = 1, .beta.re = tb_random_below(&random, 2)};
        int64_t unit = turn % 2 ? 1 : TB_TMA_ALIGNMENT / tb_dtype_size(c.dtype);
        c.m = any_side(&random, unit);
        c.n = any_side(&random, unit);
        c.k = any_side(&random, unit);
        c.a.by_columns = tb_random_below(&random, 2);
        c.b.by_columns = tb_random_below(&random, 2);
        c.c.by_columns = tb_random_below(&random, 2);
        tb_choice first = tb_choice_for(c, tb_described_h100(), TILEBLAS_BACKEND_SM90);
        tb_route taken = dispatch_to(NULL, c);
        ck_assert_str_eq(taken.kernel, first.route.kernel);
    }
}
END_TEST

int main(void) {
    tb_driver.cuTensorMapEncodeTiled = check_map;
    Suite *suite = suite_create("sm90_launches");
    TCase *tests = tb_add_case(suite, "launches");
    tcase_add_loop_test(tests, a_repeated_call_of_a_method_asks_no_row, 0, TB_COUNT_OF(for_methods));
    tcase_add_test(tests, a_repeated_solve_asks_no_row);
    tcase_add_test(tests, the_slices_of_a_deep_product_fill_the_gpu);
    TB_ADD_TEST_FOR_HOPPER_ROWS(tests, the_launches_of_a_row_fit_the_card);
    tcase_add_loop_test(tests, the_first_choice_for_any_sides_starts, TILEBLAS_F64, TILEBLAS_I8 + 1);
    return tb_run_tests(suite);
}
