// Teams of threads. These tests share one process that was not forked, as the library treats those apart.
#include "cpu/team.h"
#include "rows.h"
#include "support/runner.h"
#include "verify/submit.h"
#include "verify/trial.h"

#include <omp.h>
#include <pthread.h>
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

static void note_thread(void *threads, int member) {
    ((pthread_t *)threads)[member] = pthread_self();
}

// How many different threads work of this duration gets.
static int team_for(double seconds) {
    pthread_t threads[16];
    int size = tb_team_size(seconds), distinct = 1;
    tb_run_team(size, note_thread, threads);
    for (int member = 1; member < size; member++)
        distinct += !pthread_equal(threads[member], threads[member - 1]);
    return distinct;
}

START_TEST(a_team_follows_openmp_and_the_work) {
    omp_set_num_threads(3);
    ck_assert_int_eq(team_for(1), 3);
    ck_assert_int_eq(team_for(1e-6), 1);
    omp_set_num_threads(1);
    ck_assert_int_eq(team_for(1), 1);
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
        teams[i] = team_for(1);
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

START_TEST(fewer_threads_than_asked_for_still_do_all_the_work) {
    tb_trial trial;
    open_trial(&trial, shared_cases[0]);
    omp_set_max_active_levels(0);
    run_with(first_present_row(), 7, &trial);
    ck_assert_int_eq(team_for(1), 1);
    omp_set_max_active_levels(1);
    expect_right(&trial);
    tb_trial_close(&trial);
}

START_TEST(a_forked_child_keeps_its_threads) {
    tb_trial trial;
    open_trial(&trial, (tb_case){TB_GEMM, TILEBLAS_F64, .m = 300, .n = 300, .k = 300, .period = 7});
    run_with(first_present_row(), 2, &trial);
    ck_assert_int_eq(tb_trial_restore(&trial), TILEBLAS_OK);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        bool ran = tb_submit(NULL, &trial.call) == TILEBLAS_OK && team_for(1) == 2;
        omp_set_num_threads(1); // the oracle's own parallel loops would hang here
        tb_finding finding;
        _exit(ran && tb_trial_is_right(&trial, &finding) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    run_with(first_present_row(), 2, &trial);
    expect_right(&trial);
    tb_trial_close(&trial);
}

int main(void) {
    Suite *suite = suite_create("cpu threads");
    TCase *tests = tb_add_case(suite, "threads");
    ADD_TEST_FOR_EACH_ROW(tests, any_number_of_threads_gives_the_same_bits);
    tcase_add_test(tests, a_team_follows_openmp_and_the_work);
    tcase_add_test(tests, callers_in_a_parallel_region_get_no_more_threads);
    tcase_add_test(tests, fewer_threads_than_asked_for_still_do_all_the_work);
    tcase_add_test(tests, a_forked_child_keeps_its_threads);
    setenv("CK_FORK", "no", 1);
    return tb_run_tests(suite);
}
