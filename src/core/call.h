// A call as the user made it, and the way from there to a problem.
#pragma once

#include "core/problem.h"

typedef enum tb_routine { TB_GEMM, TB_BMM, TB_RAGGED_DOT, TB_RAGGED_DOT_TRANSPOSED, TB_TRMM } tb_routine;

typedef struct tb_call {
    tb_routine routine;
    tileblas_scalar alpha, beta;
    tileblas_matrix a, b, c; // lhs, rhs and out for the ragged routines
    const int32_t *group_sizes;
    tileblas_side side;
    tileblas_uplo uplo;
    tileblas_diag diag;
    tileblas_options options;
} tb_call;

// The product that a call asks for: `left` (m x k) times `right` (k x n), in `count` matrices or groups.
typedef struct tb_factors {
    tileblas_matrix left, right;
    int64_t count;
} tb_factors;

// "gemm", "ragged_dot" and so on.
const char *tb_routine_name(tb_routine routine);

// Copies the options of a program built against any release, or the defaults for NULL.
tileblas_status tb_read_options(const tileblas_options *given, tileblas_options *options);

tb_factors tb_call_factors(const tb_call *call);

// Whether a valid call reads its factors.
bool tb_call_multiplies(const tb_call *call);

// Checks all but the group sizes' values, which may be on a device.
tileblas_status tb_validate(const tb_call *call);
tileblas_status tb_validate_group_sizes(const int32_t *host_sizes, int64_t count);

// Lowers a valid call. Returns false if it leaves the output as it is.
bool tb_lower(const tb_call *call, tb_problem *problem);
