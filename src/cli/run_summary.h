// What `tileblas run` says when the program has ended.
#pragma once

#include "cli/reports.h"

// Prints to stderr, which leaves the program's output as it is.
void tb_print_run_summary(const tb_reports *reports);
