// The subcommands. Each gets its own name as argv[0] and returns the exit status.
#pragma once

enum { TB_EXIT_USAGE = 2 }; // beside EXIT_SUCCESS and EXIT_FAILURE

int tb_bench_command(int argc, char **argv);
int tb_info_command(int argc, char **argv);
int tb_selftest_command(int argc, char **argv);
int tb_run_command(int argc, char **argv);
int tb_tune_command(int argc, char **argv);
