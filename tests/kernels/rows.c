// Random cases on every row of the table, and on the rows that dispatch chooses.
#include "cases.h"

// Not the seed that selftest starts from, so that the two add up.
enum { SEED = 2, ROW_CASES = 30, DISPATCH_CASES = 120 };

START_TEST(every_way_agrees_with_the_oracle) {
    for (tb_way way = {0}; tb_next_way(&way);) {
        tb_plan plan = tb_make_plan(way.kernel, tb_test_device(), SEED);
        tb_case c = {0};
        int ran = 0;
        for (int i = 0; i < (way.kernel ? ROW_CASES : DISPATCH_CASES) && tb_plan_next(&plan, &c); i++)
            ran += tb_expect_case(way.kernel, &c);
        tb_expect(ran > 0, way.kernel, &c, "it ran no case");
    }
}
END_TEST

START_TEST(any_call_runs_without_workspace) {
    tb_plan plan = tb_make_plan(NULL, tb_test_device(), SEED);
    tb_case c;
    for (int i = 0; i < 15 && tb_plan_next(&plan, &c); i++) {
        c.workspace_limit = 1;
        tb_expect_case(NULL, &c);
    }
}
END_TEST

void tb_add_row_tests(Suite *suite) {
    TCase *tests = tb_add_patient_case(suite, "rows");
    tcase_add_test(tests, every_way_agrees_with_the_oracle);
    tcase_add_test(tests, any_call_runs_without_workspace);
}
