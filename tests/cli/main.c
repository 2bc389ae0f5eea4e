// usage: test_command host|gpu
#include "shell.h"

#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    Suite *suite = suite_create("command");
    unsetenv("TILEBLAS_TUNING");
    if (argc > 1 && strcmp(argv[1], "gpu") == 0) {
        tb_add_gpu_bench_tests(suite);
        tb_add_gpu_tune_tests(suite);
        return tb_run_gpu_tests(suite);
    }
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    tb_add_bench_tests(suite);
    tb_add_chart_tests(suite);
    tb_add_tune_tests(suite);
    return tb_run_tests(suite);
}
