// Products in a forked child, and on a small stack.
#include "rows.h"
#include "support/meeting.h"
#include "support/runner.h"
#include "verify/draw.h"
#include "verify/trial.h"

#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SMALL = 4, THREADED = 120 };

// The oracle uses OpenMP, which would hang in a child, so this is ones times ones.
static bool multiplies_ones(int64_t side) {
    const double one = 1;
    double out[THREADED * THREADED] = {0};
    tileblas_matrix ones = tileblas_strided(&one, TILEBLAS_F64, side, side, 0, 0);
    bool right = tileblas_gemm(NULL, tileblas_real(1), ones, ones, tileblas_real(0),
                               tileblas_row_major(out, TILEBLAS_F64, side, side, side), NULL) == TILEBLAS_OK;
    for (int64_t i = 0; i < side * side; i++)
        right &= out[i] == (double)side;
    return right;
}

static void expect_in_child(bool (*succeeds)(void)) {
    pid_t child = fork();
    if (child == 0) {
        (void)signal(SIGALRM, SIG_DFL); // Check has a handler
        alarm(30);
        _exit(!succeeds());
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

static bool multiplies(void) {
    return multiplies_ones(SMALL) && multiplies_ones(THREADED);
}

static bool uses_openmp_too(void) {
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads++;
    return threads == 3 && multiplies();
}

START_TEST(a_child_can_use_openmp_after_a_threaded_product) {
    omp_set_num_threads(3);
    ck_assert(multiplies());
    tb_await_workers(3);
    expect_in_child(uses_openmp_too);
    ck_assert(multiplies());
}

static atomic_bool is_over;

static void *keep_multiplying(void *side) {
    omp_set_num_threads(2);
    while (!is_over)
        multiplies_ones(*(const int *)side);
    return NULL;
}

// The first forks also race with the first calls of the process.
START_TEST(a_child_can_multiply_whatever_other_threads_were_doing) {
    static int sides[] = {SMALL, THREADED};
    char directory[] = "/tmp/tileblas-XXXXXX", command[64];
    ck_assert_ptr_nonnull(mkdtemp(directory));
    if (_i) {
        ck_assert_ptr_nonnull(freopen("/dev/null", "w", stderr));
        setenv("TILEBLAS_LOG", "1", 1);
        setenv("TILEBLAS_REPORT", directory, 1);
    }
    omp_set_num_threads(2);
    pthread_t threads[TB_COUNT_OF(sides)];
    for (size_t i = 0; i < TB_COUNT_OF(sides); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, keep_multiplying, &sides[i]), 0);
    for (int round = 0; round < 150; round++)
        expect_in_child(multiplies);
    is_over = true;
    for (size_t i = 0; i < TB_COUNT_OF(sides); i++)
        pthread_join(threads[i], NULL);
    ck_assert_int_eq(tileblas_set_report(NULL), TILEBLAS_OK);
    (void)snprintf(command, sizeof command, "rm -r %s", directory);
    ck_assert_int_eq(system(command), 0); // NOLINT(cert-env33-c,bugprone-command-processor)
}

typedef struct errand {
    struct tileblas_context context;
    tb_trial trial;
    tileblas_status status;
} errand;

static void *run_errand(void *argument) {
    errand *e = argument;
    volatile char callers_frames[1 << 10] = {0};
    omp_set_num_threads(2);
    e->status = tb_submit(&e->context, &e->trial.call);
    (void)callers_frames[0];
    return NULL;
}

START_TEST(any_product_runs_on_a_small_stack) {
#if defined(__SANITIZE_ADDRESS__) || !defined(__OPTIMIZE__)
    enum { STACK = 1 << 20 }; // such frames are many times larger
#else
    enum { STACK = 32 << 10 };
#endif
    pthread_attr_t small;
    pthread_attr_init(&small);
    ck_assert_int_eq(pthread_attr_setstacksize(&small, (size_t)tb_max(STACK, PTHREAD_STACK_MIN)), 0);
    tb_random random = {13};
    for (int round = 0; round < 100; round++) {
        tb_case c = tb_draw_case(&random, round % 10 ? TB_SMALL : TB_EDGES, TB_IN_HOST);
        if (round < 2) // the deepest calls, as a scalar in memory sends them through placement twice
            c = (tb_case){
                round ? TB_SYMM : TB_SYR2K, TILEBLAS_F64, .m = 150, .n = 150, .k = 150, .alpha.re = 1,
                .alpha_in_memory = true};
        errand e = {.context = context_for(_i)};
        ck_assert_int_eq(tb_trial_open(&e.trial, &c), TILEBLAS_OK);
        pthread_t thread;
        ck_assert_int_eq(pthread_create(&thread, &small, run_errand, &e), 0);
        pthread_join(thread, NULL);
        ck_assert_int_eq(e.status, TILEBLAS_OK);
        tb_finding finding;
        ck_assert_msg(tb_trial_is_right(&e.trial, &finding), "%s", finding.text);
        tb_trial_close(&e.trial);
    }
}

int main(void) {
    Suite *suite = suite_create("cpu process");
    TCase *tests = tb_add_case(suite, "process");
    tcase_add_test(tests, a_child_can_use_openmp_after_a_threaded_product);
    if (TB_CAN_FORK_BESIDE_THREADS)
        tcase_add_loop_test(tests, a_child_can_multiply_whatever_other_threads_were_doing, 0, 2);
    ADD_TEST_FOR_EACH_ROW(tests, any_product_runs_on_a_small_stack);
    return tb_run_tests(suite);
}
