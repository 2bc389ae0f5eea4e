// Running the command as a user does. The variables TILEBLAS, PLAIN_BLAS and CHART name the programs.
#pragma once

#include "scratch.h"

#include <jansson.h>

#define TILEBLAS "\"$TILEBLAS\" "
#define QUICKLY " --repeats 1 --burst 0 --pause 0 "

// Runs a shell command, requires its exit status and returns what it wrote to stdout and stderr, which is
// valid until the next tb_shell() or tb_read_text().
__attribute__((format(printf, 2, 3))) const char *tb_shell(int status, const char *format, ...);

void tb_add_bench_tests(Suite *suite);
void tb_add_gpu_bench_tests(Suite *suite);
void tb_add_chart_tests(Suite *suite);
void tb_add_tune_tests(Suite *suite);
void tb_add_gpu_tune_tests(Suite *suite);
