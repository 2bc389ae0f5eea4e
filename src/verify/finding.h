// One line that says what a case is and what went wrong with it.
#pragma once

#include "verify/case.h"

typedef struct tb_finding {
    char text[1536];
} tb_finding;

// Appends as much as fits.
__attribute__((format(printf, 2, 3))) void tb_finding_add(tb_finding *finding, const char *format, ...);

// Appends everything about a case. Views are given as count x rows x cols / their three strides + offset.
void tb_finding_add_case(tb_finding *finding, const tb_case *c);
