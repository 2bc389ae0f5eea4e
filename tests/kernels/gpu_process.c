// Tests that need a process in which the library has not yet used the GPU.
#include "capture.h"
#include "cases.h"
#include "shortage.h"

#include "cublaslt/kernels.h"

#include <stdlib.h>
#include <string.h>

static const tileblas_dtype dtypes[] = {TILEBLAS_BF16, TILEBLAS_F32, TILEBLAS_C128, TILEBLAS_I8};

enum { ROUTINES = TB_TRMM + 1, VARIED_CASES = ROUTINES * TB_COUNT_OF(dtypes) };

// Every operation in several types. Half of them are misaligned, and so may want workspace.
static tb_case varied_case(int index) {
    tb_case c = tb_plain_case(index % ROUTINES, dtypes[index / ROUTINES]);
    c.a.offset = index % 2 == 0;
    c.sizes_on_device = index % 3;
    c.beta = tileblas_real(2);
    return c;
}

static tb_trial trials[VARIED_CASES];

static void open_trials(void) {
    for (int i = 0; i < VARIED_CASES; i++) {
        tb_case c = varied_case(i);
        TB_ASSERT_OK(tb_trial_open(&trials[i], &c));
    }
}

static void check_and_close_trials(const char *what) {
    for (int i = 0; i < VARIED_CASES; i++) {
        tb_expect_right(NULL, &trials[i], what);
        tb_trial_close(&trials[i]);
    }
}

START_TEST(the_first_calls_are_captured) {
    open_trials();
    if (!tb_cublaslt_absence())
        trials[ROUTINES].call.options.backend = TILEBLAS_BACKEND_CUBLASLT;
    struct tileblas_context context = tb_context_for(NULL, &trials[0].spec, tb_begin_capture());
    for (int i = 0; i < VARIED_CASES; i++)
        tb_expect_submit(&context, &trials[i].spec, &trials[i].call);
    cudaGraphExec_t graph = tb_end_capture(context.stream);
    TB_ASSERT_CUDA(cudaGraphLaunch(graph, NULL));
    check_and_close_trials("replay");
    TB_ASSERT_CUDA(cudaGraphExecDestroy(graph));
}
END_TEST

START_TEST(every_call_runs_without_cublaslt) {
    tb_cublaslt_is_missing = true;
    for (int i = 0; i < VARIED_CASES; i++) {
        tb_case c = varied_case(i);
        tb_expect_case(NULL, &c);
    }
    tb_case c = varied_case(0);
    c.backend = TILEBLAS_BACKEND_CUBLASLT;
    tb_finding finding;
    ck_assert_int_eq(tb_run_case(&c, NULL, &finding), TB_TURNED_DOWN);
    ck_assert_msg(strstr(tileblas_last_error(), "libcublasLt"), "%s", tileblas_last_error());
}
END_TEST

enum { MAX_HOARDED = 256 };

static int hoard_device_memory(void **blocks) {
    int count = 0;
    for (size_t size = (size_t)1 << 38; size >= 1 << 16; size /= 2)
        while (count < MAX_HOARDED && cudaMalloc(&blocks[count], size) == cudaSuccess)
            count++;
    ck_assert_int_eq(cudaGetLastError(), cudaErrorMemoryAllocation);
    return count;
}

// A call may find a way that needs no memory. If not, it has to say so, write nothing and work later.
START_TEST(a_full_gpu_loses_nothing) {
    void *blocks[MAX_HOARDED];
    tileblas_status statuses[VARIED_CASES];
    open_trials();
    int hoarded = hoard_device_memory(blocks);
    for (int i = 0; i < VARIED_CASES; i++) {
        statuses[i] = tb_submit(NULL, &trials[i].call);
        tb_expect(statuses[i] == TILEBLAS_OK || statuses[i] == TILEBLAS_OUT_OF_MEMORY, NULL, &trials[i].spec,
                  tileblas_last_error());
    }
    while (hoarded)
        TB_ASSERT_CUDA(cudaFree(blocks[--hoarded]));
    for (int i = 0; i < VARIED_CASES; i++) {
        if (statuses[i] != TILEBLAS_OK) {
            tb_expect_untouched(NULL, &trials[i], "on a full GPU");
            TB_ASSERT_OK(tb_submit(NULL, &trials[i].call));
        }
    }
    check_and_close_trials("after the GPU was full");
}
END_TEST

START_TEST(the_program_exits_with_work_queued) {
    open_trials();
    for (int i = 0; i < 50 * VARIED_CASES; i++)
        if (tb_submit(NULL, &trials[i % VARIED_CASES].call) != TILEBLAS_OK)
            ck_abort_msg("%s", tileblas_last_error());
    exit(42);
}
END_TEST

int main(void) {
    tb_test_storage = TB_IN_DEVICE;
    Suite *suite = suite_create("gpu_process");
    TCase *tests = tb_add_patient_case(suite, "gpu_process");
    tcase_add_test(tests, the_first_calls_are_captured);
    tcase_add_test(tests, every_call_runs_without_cublaslt);
    tcase_add_exit_test(tests, the_program_exits_with_work_queued, 42);
    tcase_add_test(tb_add_patient_case(suite, "full_gpu"), a_full_gpu_loses_nothing);
    tb_add_process_tests(suite);
    return tb_run_gpu_tests_apart(suite);
}
