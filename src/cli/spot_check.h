// Checking a sample of a workload's output against the oracle.
#pragma once

#include "cli/workload.h"
#include "verify/oracle.h"

enum { TB_MOST_SPOTS = 192 };

typedef struct tb_spots {
    int count;
    struct tb_spot {
        int64_t matrix, row, col;
        tb_expected want;
    } at[TB_MOST_SPOTS];
} tb_spots;

typedef struct tb_spot_verdict {
    double error; // of the sample, relative to it, in the 2-norm
    int wrong;    // elements outside their error bound
    int first_wrong;
    tileblas_scalar first_wrong_value;
} tb_spot_verdict;

// The corners of the output, and elements at random.
tileblas_status tb_pick_spots(const tb_workload *workload, tb_spots *spots);

// For the first set, after one call on its first values.
tileblas_status tb_check_spots(const tb_workload *workload, const tb_spots *spots, tb_spot_verdict *verdict);
