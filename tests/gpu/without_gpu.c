#include "cases.h"

int main(void) {
    Suite *suite = suite_create("staging");
    tb_add_plan_tests(suite);
    tb_add_pipeline_tests(suite);
    tb_add_offload_tests(suite);
    return tb_run_tests(suite);
}
