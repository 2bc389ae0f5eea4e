// The life of a process: first use, shortages, fork and unloading. Each test has a fresh one.
#include "cases.h"

#include "shortage.h"
#include "support/meeting.h"

#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RACERS = 20 };

static pthread_barrier_t starting_line;

static void *race(void *argument) {
    const tb_trial *trial = argument;
    struct tileblas_context context = TB_NEW_CONTEXT;
    pthread_barrier_wait(&starting_line);
    tb_expect_submit(&context, &trial->spec, &trial->call);
    return NULL;
}

START_TEST(threads_race_for_the_first_use) {
    static const tileblas_dtype dtypes[] = {TILEBLAS_BF16, TILEBLAS_C64};
    tb_trial trials[RACERS];
    pthread_t threads[RACERS];
    pthread_barrier_init(&starting_line, NULL, RACERS);
    for (int i = 0; i < RACERS; i++) {
        tb_case c = tb_plain_case(i % 5, dtypes[i % 2]);
        c.a.offset = i % 4 / 2;
        TB_ASSERT_OK(tb_trial_open(&trials[i], &c));
    }
    for (int i = 0; i < RACERS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, race, &trials[i]), 0);
    for (int i = 0; i < RACERS; i++) {
        ck_assert_int_eq(pthread_join(threads[i], NULL), 0);
        tb_expect_right(NULL, &trials[i], "the first call");
        tb_trial_close(&trials[i]);
    }
}
END_TEST

// Lets one more allocation succeed each time, until the call does.
static void starve(const tb_trial *trial) {
    tileblas_status status = TILEBLAS_OUT_OF_MEMORY;
    for (int allowed = 0; allowed < 100 && status == TILEBLAS_OUT_OF_MEMORY; allowed++) {
        tb_allocations_left = allowed;
        status = tb_submit(NULL, &trial->call);
        tb_allocations_left = -1;
        if (status != TILEBLAS_OK) {
            tb_expect(strstr(tileblas_last_error(), "memory"), NULL, &trial->spec, tileblas_last_error());
            tb_expect_untouched(NULL, trial, "without memory");
        }
    }
    TB_ASSERT_OK(status);
    tb_expect_right(NULL, trial, "with little memory");
}

START_TEST(failed_allocations_write_nothing) {
    tb_case c = tb_plain_case(_i, TILEBLAS_F64);
    c.beta = tileblas_real(2);
    c.in_place = tb_routine_takes(_i, TB_TAKES_IN_PLACE);
    tb_trial trial;
    TB_ASSERT_OK(tb_trial_open(&trial, &c));
    starve(&trial);
    tb_trial_close(&trial);
}
END_TEST

START_TEST(no_memory_for_a_handle) {
    tileblas_handle handle;
    tb_allocations_left = 0;
    tileblas_status status = tileblas_create(&handle);
    tb_allocations_left = -1;
    ck_assert_int_eq(status, TILEBLAS_OUT_OF_MEMORY);
    ck_assert_ptr_null(handle);
    ck_assert_str_eq(tileblas_last_error(), "there is no memory for a handle");
}
END_TEST

static const tb_case worth_a_gpu = {TB_GEMM,  TILEBLAS_F64,  .m = 800,    .n = 800,
                                    .k = 800, .alpha.re = 1, .period = 13};

START_TEST(without_a_gpu_the_cpu_does_the_work) {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    omp_set_num_threads(1);
    tb_case c = worth_a_gpu;
    tb_expect_case(NULL, &c);
    ck_assert_ptr_nonnull(strstr(tileblas_last_route(), "cpu/"));
    for (c.backend = TILEBLAS_BACKEND_SM90; c.backend <= TILEBLAS_BACKEND_CUBLASLT; c.backend++) {
        tb_finding finding;
        ck_assert_int_eq(tb_run_case(&c, NULL, &finding), TB_TURNED_DOWN);
        ck_assert_msg(strstr(tileblas_last_error(), "is forced but"), "%s", tileblas_last_error());
    }
}
END_TEST

// The checks use OpenMP, which may hang in a child, so this one is plain: ones times ones.
static bool multiplies_ones(int64_t side) {
    const double one = 1;
    double *out = calloc((size_t)(side * side), sizeof *out);
    tileblas_matrix ones = tileblas_strided(&one, TILEBLAS_F64, side, side, 0, 0);
    bool right =
        out && tileblas_gemm(NULL, tileblas_real(1), ones, ones, tileblas_real(0),
                             tileblas_row_major(out, TILEBLAS_F64, side, side, side), NULL) == TILEBLAS_OK;
    for (int64_t i = 0; right && i < side * side; i++)
        right = out[i] == (double)side;
    free(out);
    return right;
}

static void expect_clean_exit(pid_t child) {
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

static pid_t fork_with_time_limit(void) {
    pid_t child = fork();
    if (child == 0) {
        (void)signal(SIGALRM, SIG_DFL); // Check has a handler
        alarm(60);
    }
    return child;
}

START_TEST(a_forked_child_keeps_working) {
    omp_set_num_threads(4);
    tb_case c = tb_plain_case(TB_GEMM, TILEBLAS_F64);
    tb_expect_case(NULL, &c);
    ck_assert(multiplies_ones(512));
    tb_await_workers(4);
    pid_t child = fork_with_time_limit();
    bool right = multiplies_ones(8) && multiplies_ones(1200);
    if (child == 0)
        _exit(!right || !strstr(tileblas_last_route(), "cpu/"));
    ck_assert(right);
    expect_clean_exit(child);
    tb_expect_case(NULL, &c);
}
END_TEST

typedef __typeof__(&tileblas_gemm) gemm_function;

static void *use_shared_library(void *argument) {
    const tb_trial *trial = argument;
    const tb_call *call = &trial->call;
    void *library = dlopen("libtileblas.so.1", RTLD_NOW | RTLD_LOCAL);
    ck_assert_msg(library, "%s", dlerror());
    gemm_function gemm = __extension__(gemm_function) dlsym(library, "tileblas_gemm");
    ck_assert_int_eq(gemm(NULL, call->alpha, call->a, call->b, call->beta, call->c, NULL), TILEBLAS_OK);
    ck_assert_int_eq(dlclose(library), 0);
    return NULL;
}

// The thread ends after the library is closed, and on a GPU the work may too.
START_TEST(the_library_can_be_closed_and_opened_again) {
    tb_case c = tb_plain_case(TB_GEMM, TILEBLAS_BF16);
    c.a.offset = 1;
    tb_trial trial;
    TB_ASSERT_OK(tb_trial_open(&trial, &c));
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        TB_ASSERT_OK(tb_trial_restore(&trial));
        ck_assert_int_eq(pthread_create(&thread, NULL, use_shared_library, &trial), 0);
        ck_assert_int_eq(pthread_join(thread, NULL), 0);
        tb_expect_right(NULL, &trial, "through dlopen");
    }
    tb_trial_close(&trial);
}
END_TEST

void tb_add_process_tests(Suite *suite) {
    TCase *tests = tb_add_patient_case(suite, "process");
    tcase_add_test(tests, threads_race_for_the_first_use);
    tcase_add_test(tests, without_a_gpu_the_cpu_does_the_work);
    tcase_add_test(tests, a_forked_child_keeps_working);
    tcase_add_test(tests, the_library_can_be_closed_and_opened_again);
    if (tb_test_storage == TB_IN_HOST) {
        tcase_add_loop_test(tests, failed_allocations_write_nothing, TB_GEMM, TB_LAST_PRODUCT + 1);
        tcase_add_test(tests, no_memory_for_a_handle);
    }
}
