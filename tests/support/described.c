#include "support/described.h"

#include "offload/rule.h"
#include "verify/draw.h"

#include <check.h>
#include <fnmatch.h>

tb_device tb_described_h100(void) {
    return tb_reference_gpu;
}

tb_device tb_described_b200(bool passed_selftest) {
    return (tb_device){.name = "NVIDIA B200",
                       .capability = 100,
                       .sm_count = 148,
                       .memory_bytes = (size_t)180 << 30,
                       .l2_bytes = (size_t)126 << 20,
                       .clock_hz = 1.965e9,
                       .bytes_per_second = 8e12,
                       .passed_selftest = passed_selftest};
}

bool tb_is_hopper_row(int index) {
    const tb_kernel *row = tb_kernel_at((size_t)index);
    return tb_kernel_runs_on(row, &tb_reference_gpu) && row->backends != TB_ON_CUBLASLT;
}

void tb_check_cases_of_row(int index, uint64_t seed, void (*check)(const tb_kernel *row, tb_case c)) {
    const tb_kernel *row = tb_kernel_at((size_t)index);
    tb_plan plan = tb_make_plan(row, &tb_reference_gpu, seed);
    for (int turn = 0; turn < 10; turn++) {
        tb_case c;
        ck_assert_msg(tb_plan_next(&plan, &c), "%s takes no case", row->name);
        check(row, c);
    }
}

tb_problem tb_lowered(tb_case c) {
    tb_call call = tb_case_call(&c);
    tb_problem problem;
    ck_assert(tb_lower(&call, &problem));
    problem.host_group_sizes = c.sizes_on_device ? NULL : c.group_sizes;
    return problem;
}

tb_choice tb_choice_for(tb_case c, tb_device device, tileblas_backend backend) {
    tb_problem problem = tb_lowered(c);
    tb_target target = {.device = &device, .workspace_limit = tb_case_workspace_limit(&c)};
    return tb_choose(&problem, &target, &(tb_request){.backend = backend}, NULL);
}

void tb_expect_row(tb_choice choice, const char *pattern) {
    ck_assert_msg(choice.path.rows[0], "no row is chosen instead of %s: %s", pattern, choice.route.detail);
    ck_assert_msg(fnmatch(pattern, choice.route.kernel, 0) == 0, "%s is chosen instead of %s",
                  choice.route.kernel, pattern);
}
