// The named rows that `tileblas bench` runs.
#pragma once

#include "cli/bench_case.h"

// Appends the cases of every row that matches `glob`, with `overrides` after their own flags.
tileblas_status tb_add_rows(tb_bench_cases *cases, const char *glob, const tb_flags *overrides);
