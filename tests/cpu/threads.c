// Teams of threads, and how they leave the rest of the process alone.
#include "cpu/team.h"
#include "rows.h"
#include "support/meeting.h"
#include "support/runner.h"
#include "verify/trial.h"

#include <errno.h>
#include <fenv.h>
#include <float.h>
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// Each is enough work for several threads.
static const tb_case shared_cases[] = {
    {TB_GEMM, TILEBLAS_F64, .m = 131, .n = 157, .k = 420, .beta.re = 0.7},
    {TB_GEMM, TILEBLAS_C64, .m = 75, .n = 101, .k = 90, .beta = {0.7, 0.2}, .b.by_columns = true},
    {TB_GEMM, TILEBLAS_F32, .m = 777, .n = 1, .k = 555, .beta.re = 0.7},
    {TB_GEMM, TILEBLAS_F32, .m = 3, .n = 999, .k = 333, .beta.re = 0.7},
    {TB_GEMM, TILEBLAS_F16, .m = 99, .n = 203, .k = 111, .bias_dtype = TILEBLAS_F32,
     .activation = TILEBLAS_GELU},
    {TB_BMM, TILEBLAS_F64, .m = 7, .n = 9, .k = 8, .count = 1001, .beta.re = 0.7},
    {TB_BMM, TILEBLAS_F32, .m = 90, .n = 110, .k = 70, .count = 5},
    {TB_RAGGED_DOT, TILEBLAS_F32, .m = 500, .n = 70, .k = 90, .count = 9, .grouping = TB_SHORT_GROUPS},
    {TB_RAGGED_DOT_TRANSPOSED, TILEBLAS_F64, .m = 60, .n = 70, .k = 900, .count = 9, .beta.re = 0.7},
    {TB_RAGGED_DOT, TILEBLAS_I8, .m = 900, .n = 40, .k = 50, .count = 300, .grouping = TB_SPARSE_GROUPS},
    {TB_TRMM, TILEBLAS_F64, .m = 410, .n = 90, .lower = true},
    {TB_TRMM, TILEBLAS_F32, .m = 90, .n = 410, .right = true, .in_place = true},
    {TB_SYRK, TILEBLAS_F64, .m = 211, .k = 90, .beta.re = 0.7, .lower = true},
    {TB_HER2K, TILEBLAS_C64, .m = 101, .k = 40, .count = 2, .beta.re = 0.7},
    {TB_SYRK, TILEBLAS_F32, .m = 55, .k = 8200, .period = 7},
    {TB_GEMMT, TILEBLAS_F32, .m = 20, .k = 30, .count = 301, .period = 7},
    {TB_SYMM, TILEBLAS_F64, .m = 131, .n = 157, .right = true, .period = 7},
    {TB_TRSM, TILEBLAS_F64, .m = 410, .n = 90, .in_place = true, .period = 7},
    {TB_TRSM, TILEBLAS_F32, .m = 20, .n = 30, .count = 301, .right = true, .period = 7},
};

static void open_trial(tb_trial *trial, tb_case c) {
    c.alpha.re = 3;
    c.values = TB_FRACTIONS;
    ck_assert_int_eq(tb_trial_open(trial, &c), TILEBLAS_OK);
}

static void expect_right(const tb_trial *trial) {
    tb_finding finding;
    ck_assert_msg(tb_trial_is_right(trial, &finding), "%s", finding.text);
}

static const tb_block *run_with(int row, int threads, const tb_trial *trial) {
    struct tileblas_context context = context_for(row);
    omp_set_num_threads(threads);
    ck_assert_int_eq(tb_trial_restore(trial), TILEBLAS_OK);
    ck_assert_int_eq(tb_submit(&context, &trial->call), TILEBLAS_OK);
    return &trial->live[TB_C];
}

START_TEST(any_number_of_threads_gives_the_same_bits) {
    const int counts[] = {2, 3, 7, 16};
    for (size_t i = 0; i < TB_COUNT_OF(shared_cases); i++) {
        tb_trial trial;
        open_trial(&trial, shared_cases[i]);
        const tb_block *output = run_with(_i, 1, &trial);
        expect_right(&trial);
        char *alone = malloc(output->size);
        ck_assert_int_eq(tb_block_read(output, alone), TILEBLAS_OK);
        for (size_t j = 0; j < TB_COUNT_OF(counts); j++)
            ck_assert_msg(memcmp(run_with(_i, counts[j], &trial)->bytes, alone, output->size) == 0,
                          "case %zu differs with %d threads", i, counts[j]);
        free(alone);
        tb_trial_close(&trial);
    }
}

enum { MOST = 8 };

START_TEST(a_team_follows_openmp_and_the_work) {
    omp_set_num_threads(3);
    ck_assert_int_eq(tb_team_size(1), 3);
    ck_assert_int_eq(tb_team_size(1e-6), 1);
    omp_set_num_threads(1);
    ck_assert_int_eq(tb_team_size(1), 1);
    omp_set_num_threads(3);
    omp_set_max_active_levels(0);
    ck_assert_int_eq(tb_team_size(1), 1);
}

START_TEST(callers_in_a_parallel_region_get_no_more_threads) {
    enum { CALLERS = 4 };
    tb_trial trials[CALLERS];
    int teams[CALLERS], statuses[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        open_trial(&trials[i], shared_cases[i]);
    omp_set_max_active_levels(2);
    omp_set_num_threads(CALLERS);
#pragma omp parallel for
    for (int i = 0; i < CALLERS; i++) {
        teams[i] = tb_team_size(1);
        statuses[i] = tb_submit(NULL, &trials[i].call);
    }
    omp_set_max_active_levels(1);
    for (int i = 0; i < CALLERS; i++) {
        ck_assert_int_eq(teams[i], 1);
        ck_assert_int_eq(statuses[i], TILEBLAS_OK);
        expect_right(&trials[i]);
        tb_trial_close(&trials[i]);
    }
}

static int inner_sizes[MOST], inner_runs[MOST];

static void count_run(void *runs, int member) {
    *(int *)runs += member + 1;
}

static void start_inner_team(int member) {
    inner_sizes[member] = tb_team_size(1);
    tb_run_team(3, count_run, &inner_runs[member]);
}

START_TEST(a_team_inside_a_team_runs_on_the_thread_that_starts_it) {
    omp_set_num_threads(MOST);
    tb_on_threads(MOST, start_inner_team);
    for (int member = 0; member < MOST; member++) {
        ck_assert_int_eq(inner_sizes[member], 1);
        ck_assert_int_eq(inner_runs[member], 1 + 2 + 3);
    }
    ck_assert_int_eq(tb_team_size(1), MOST);
}

static atomic_int threads_left = INT32_MAX;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,misc-use-internal-linkage): for --wrap
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*start)(void *),
                          void *argument);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*start)(void *),
                          void *argument);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*start)(void *),
                          void *argument) {
    return threads_left-- > 0 ? __real_pthread_create(thread, how, start, argument) : EAGAIN;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,misc-use-internal-linkage)

START_TEST(threads_that_cannot_start_are_done_without_until_they_can) {
    threads_left = _i;
    for (size_t i = 0; i < TB_COUNT_OF(shared_cases); i += 3) {
        tb_trial trial;
        open_trial(&trial, shared_cases[i]);
        run_with(first_present_row(), MOST, &trial);
        expect_right(&trial);
        tb_trial_close(&trial);
    }
    ck_assert_int_lt(threads_left, 0);
    threads_left = MOST;
    tb_await_workers(MOST);
}

static volatile double sums[MOST], largest = DBL_MAX, tiny = 0x1p-530;

static void add_a_little(int member) {
    sums[member] = 1 + tiny;
}

static void underflow(int member) {
    sums[member] = tiny * tiny;
}

static void expect_sums(double wanted) {
    for (int member = 0; member < MOST; member++)
        ck_assert_msg(sums[member] == wanted, "member %d got %a", member, sums[member]);
}

START_TEST(workers_take_the_mode_of_each_call) {
    const int modes[] = {FE_UPWARD, FE_TONEAREST, FE_UPWARD, FE_DOWNWARD};
    for (size_t i = 0; i < TB_COUNT_OF(modes); i++) {
        fesetround(modes[i]);
        tb_on_threads(MOST, add_a_little);
        expect_sums(modes[i] == FE_UPWARD ? 1 + DBL_EPSILON : 1);
    }
    bool flushes = flush_to_zero();
    tb_on_threads(MOST, underflow);
    fesetenv(FE_DFL_ENV);
    expect_sums(flushes ? 0 : 0x1p-1060);
    tb_on_threads(MOST, underflow);
    expect_sums(0x1p-1060);
}

static void overflow_in_last(int member) {
    sums[member] = member == MOST - 1 ? largest : 0;
    sums[member] *= 2;
}

START_TEST(flags_of_workers_reach_the_caller_once) {
    feclearexcept(FE_ALL_EXCEPT);
    tb_on_threads(MOST, overflow_in_last);
    ck_assert_int_eq(fetestexcept(FE_OVERFLOW | FE_INVALID), FE_OVERFLOW);
    feclearexcept(FE_ALL_EXCEPT);
    tb_await_workers(MOST);
    ck_assert_int_eq(fetestexcept(FE_OVERFLOW), 0);
}

static _Thread_local volatile sig_atomic_t is_caller;

static void leave(int signal) {
    (void)signal;
    _exit(is_caller ? SIGFPE : EXIT_FAILURE);
}

START_TEST(a_trap_springs_in_the_caller) {
    is_caller = true;
    (void)signal(SIGFPE, leave);
    if (feenableexcept(FE_OVERFLOW) < 0) // most aarch64 and all riscv64 cores have no traps
        leave(SIGFPE);
    tb_on_threads(MOST, overflow_in_last);
}

static sigset_t masks[MOST];

static void note_mask(int member) {
    pthread_sigmask(SIG_BLOCK, NULL, &masks[member]);
}

START_TEST(workers_leave_signals_to_the_program) {
    tb_on_threads(MOST, note_mask);
    for (int member = 0; member < MOST; member++) {
        ck_assert_int_eq(sigismember(&masks[member], SIGINT), member > 0);
        ck_assert_int_eq(sigismember(&masks[member], SIGRTMIN), member > 0);
        ck_assert_int_eq(sigismember(&masks[member], SIGSEGV), 0);
    }
}

static pthread_key_t parting;
static atomic_int parted;

static void part(void *unused) {
    (void)unused;
    parted++;
}

static void arrange_to_part(int member) {
    pthread_setspecific(parting, &masks[member]);
}

static void *lead_a_team(void *unused) {
    tb_on_threads(MOST, arrange_to_part);
    return unused;
}

START_TEST(workers_end_with_their_caller) {
    pthread_t thread;
    ck_assert_int_eq(pthread_key_create(&parting, part), 0);
    ck_assert_int_eq(pthread_create(&thread, NULL, lead_a_team, NULL), 0);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    ck_assert_int_eq(parted, MOST);
}

static cpu_set_t allowed[2];

static void note_cpus(int member) {
    sched_getaffinity(0, sizeof *allowed, &allowed[member]);
}

// OpenMP reads its variables as the program starts, so this is a program of its own.
static int check_places(void) {
    tb_on_threads(2, note_cpus);
    bool apart = !CPU_EQUAL(&allowed[0], &allowed[1]);
    return CPU_COUNT(&allowed[1]) == 1 && apart == (omp_get_num_places() > 1) ? EXIT_SUCCESS : EXIT_FAILURE;
}

START_TEST(bound_workers_have_places_of_their_own) {
    setenv("OMP_PLACES", "threads", 1);
    setenv("OMP_PROC_BIND", _i ? "spread" : "true", 1);
    pid_t child;
    int status;
    char name[] = "threads", argument[] = "places";
    ck_assert_int_eq(
        posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char *[]){name, argument, NULL}, environ), 0);
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "places") == 0)
        return check_places();
    Suite *suite = suite_create("cpu threads");
    TCase *tests = tb_add_case(suite, "threads");
    ADD_TEST_FOR_EACH_ROW(tests, any_number_of_threads_gives_the_same_bits);
    tcase_add_test(tests, a_team_follows_openmp_and_the_work);
    tcase_add_test(tests, callers_in_a_parallel_region_get_no_more_threads);
    tcase_add_test(tests, a_team_inside_a_team_runs_on_the_thread_that_starts_it);
    tcase_add_loop_test(tests, threads_that_cannot_start_are_done_without_until_they_can, 0, 3);
    tcase_add_test(tests, workers_take_the_mode_of_each_call);
    tcase_add_test(tests, flags_of_workers_reach_the_caller_once);
    tcase_add_exit_test(tests, a_trap_springs_in_the_caller, SIGFPE);
    tcase_add_test(tests, workers_leave_signals_to_the_program);
    tcase_add_test(tests, workers_end_with_their_caller);
    tcase_add_loop_test(tests, bound_workers_have_places_of_their_own, 0, 2);
    return tb_run_tests(suite);
}
