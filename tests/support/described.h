// Calls and GPUs that are only described, for tests of what the host decides.
#pragma once

#include "dispatch/dispatch.h"
#include "verify/case.h"

tb_device tb_described_h100(void);
tb_device tb_described_b200(bool passed_selftest);

// Whether the table's row at `index` is one of our own that run on an H100.
bool tb_is_hopper_row(int index);

// The test's _i is that index.
#define TB_ADD_TEST_FOR_HOPPER_ROWS(tests, test)                                                             \
    for (int index = 0; index < (int)tb_kernel_count(); index++)                                             \
        if (tb_is_hopper_row(index))                                                                         \
    tcase_add_loop_test(tests, test, index, index + 1)

// Calls `check` with ten cases that the row at `index` takes on an H100.
void tb_check_cases_of_row(int index, uint64_t seed, void (*check)(const tb_kernel *row, tb_case c));

// For a case that changes its output. The views have no memory behind them.
tb_problem tb_lowered(tb_case c);

// What dispatch chooses for such a case.
tb_choice tb_choice_for(tb_case c, tb_device device, tileblas_backend backend);

// Fails the test unless the chosen path's name matches the shell pattern.
void tb_expect_row(tb_choice choice, const char *pattern);
