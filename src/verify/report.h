// One line that says what a case is and what went wrong with it.
#pragma once

#include "verify/case.h"

typedef struct tb_report {
    char text[1536];
} tb_report;

// Appends as much as fits.
__attribute__((format(printf, 2, 3))) void tb_report_add(tb_report *report, const char *format, ...);

// Appends everything about a case. Views are given as count x rows x cols / their three strides + offset.
void tb_report_case(tb_report *report, const tb_case *c);
