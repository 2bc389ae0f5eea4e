// How a problem is fitted to what cuBLASLt can read and write. Everything here is pure.
#pragma once

#include "methods/panels.h"
#include "methods/repack.h"

typedef struct tb_lt_approach {
    const char *refusal; // NULL, or why there is no approach
    tb_repack repack;
    bool transposed;  // d is column-major, so each call computes d^T
    bool writes_sums; // to workspace, and our own pass finishes
    tb_panels panels;
    int64_t alignment; // the worst among the matrices that cuBLASLt gets
    double seconds;
} tb_lt_approach;

tb_lt_approach tb_lt_approach_to(const tb_problem *problem, const tb_target *target);
