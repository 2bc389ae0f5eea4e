#pragma once

#include "support/described.h"
#include "support/runner.h"
#include "verify/draw.h"
#include "verify/trial.h"

void tb_add_offload_tests(Suite *suite);
void tb_add_pipeline_tests(Suite *suite);
void tb_add_plan_tests(Suite *suite);

void tb_add_cublaslt_tests(Suite *suite);
void tb_add_host_memory_tests(Suite *suite);

static inline tb_case tb_gemm_case(tileblas_dtype dtype, int64_t m, int64_t n, int64_t k) {
    return (tb_case){TB_GEMM, dtype, .m = m, .n = n, .k = k, .alpha = {1, 0}, .period = 13};
}

// A random case that is quick to check.
static inline tb_case tb_draw_light_case(tb_random *random, tb_storage storage, double heaviest) {
    tb_family family = tb_random_below(random, TB_TALL);
    for (;; family = tb_random_one_in(random, 20) ? TB_EDGES : family) {
        tb_case c = tb_draw_case(random, family, storage);
        if (tb_case_weight(&c) <= heaviest)
            return c;
    }
}

static inline void tb_open(tb_trial *trial, tb_case c) {
    ck_assert_msg(tb_trial_open(trial, &c) == TILEBLAS_OK, "%s", tileblas_last_error());
}

static inline void tb_expect_right(const tb_trial *trial) {
    tb_finding finding;
    ck_assert_msg(tb_trial_is_right(trial, &finding), "%s (%s)", finding.text, tileblas_last_route());
}

static inline void tb_expect_untouched(const tb_trial *trial) {
    tb_finding finding;
    ck_assert_msg(tb_trial_is_untouched(trial, &finding), "%s", finding.text);
}

#define TB_EXPECT_OK(call) ck_assert_msg((call) == TILEBLAS_OK, "%s", tileblas_last_error())
#define TB_EXPECT_IN(text, part) ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)
