#include "cases.h"

int main(void) {
    Suite *suite = suite_create("gpu");
    tb_add_cublaslt_tests(suite);
    tb_add_host_memory_tests(suite);
    return tb_run_gpu_tests(suite);
}
