// scripts/chart.py.
#include "shell.h"

#define CHART "python3 \"$CHART\" "
#define RESULT(row, ratio, right)                                                                            \
    "{\"row\": \"" row                                                                                       \
    "\", \"case\": \"gemm\", \"memory\": \"device\", \"device\": \"A & B\", \"seconds\": 1e-3,"              \
    "\"flops\": 5e11, \"bytes\": 1e8, \"peer\": \"cuBLAS\", \"own_kernel\": true, \"ratio\": " ratio         \
    ", \"right\": " right "}"

START_TEST(a_loss_is_as_long_as_the_same_win) {
    tb_write_text("old.json", "[" RESULT("win", "9", "true") "]");
    tb_write_text("new.json", "[" RESULT("win", "2", "true") "," RESULT("<a|b>", "0.5", "true") "," RESULT(
                                  "bad", "3", "false") "]");
    EXPECT_TEXT(tb_shell(0, CHART "old.json new.json --svg chart.svg"),
                "*-- |\n"
                "| win | gemm | 500.0 TFLOP/s | cuBLAS | 2.00 | yes |\n"
                "| \\<a\\|b> | gemm | 500.0 TFLOP/s | cuBLAS | 0.50 (slower) | yes |\n"
                "| bad | gemm | wrong |  |  |  |\n");
    EXPECT_TEXT(
        tb_read_text("chart.svg"),
        "<svg*A &amp; B*win vs cuBLAS*width=\"240.0\"*&lt;a|b&gt; vs cuBLAS*width=\"240.0\"*has failures*");
}
END_TEST

START_TEST(it_reads_what_bench_writes) {
    EXPECT_TEXT(tb_shell(0, TILEBLAS "bench" QUICKLY
                                     "--dtype f64 --blas \"$PLAIN_BLAS\" --shape 8 --name mine --json "
                                     ">results.json && " CHART "results.json --svg chart.svg"),
                "*| mine | gemm f64 8x8x8 rrr | * | libplain\\_blas.so | * | yes |\n");
    EXPECT_TEXT(tb_read_text("chart.svg"), "*mine vs libplain_blas.so*<circle*");
}
END_TEST

START_TEST(other_files_are_refused_by_name) {
    tb_write_text("cut.json", "[" RESULT("win", "2", "true"));
    tb_write_text("other.json", "[{\"row\": 1}]");
    EXPECT_TEXT(tb_shell(1, CHART "cut.json"), "chart.py: cut.json is not from*line 1*");
    EXPECT_TEXT(tb_shell(1, CHART "other.json"), "chart.py: other.json is not from*no 'case'\n");
    EXPECT_TEXT(tb_shell(1, CHART "missing.json"), "chart.py: cannot read missing.json: *");
}
END_TEST

void tb_add_chart_tests(Suite *suite) {
    TCase *tests = tb_add_scratch_case(suite, "chart");
    tcase_add_test(tests, a_loss_is_as_long_as_the_same_win);
    tcase_add_test(tests, it_reads_what_bench_writes);
    tcase_add_test(tests, other_files_are_refused_by_name);
}
