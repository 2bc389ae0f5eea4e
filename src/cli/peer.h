// Other libraries to race against. They are opened here and called directly, apart from our own fallback.
#pragma once

#include "cli/race.h"

// Each makes a runner, or fails if the library is missing or has no such product.
tileblas_status tb_cublas_runner(const tb_workload *workload, tb_runner *runner);
tileblas_status tb_cublaslt_runner(const tb_workload *workload, tb_runner *runner); // one at a time

// A BLAS for host memory, with the Fortran names and 32-bit integers.
typedef struct tb_blas {
    const char *name;
    void *gemm[4], *trmm[4]; // for F64, F32, C128 and C64
} tb_blas;

tileblas_status tb_open_blas(const char *path, tb_blas *blas);
tileblas_status tb_blas_runner(const tb_workload *workload, const tb_blas *blas, tb_runner *runner);

// tileblas where it offloads the call, else `blas`, as under the drop-in library.
tileblas_status tb_drop_in_runner(const tb_workload *workload, const tb_blas *blas, tb_runner *runner);

// ---- A problem in the terms of BLAS, whose output is column-major ----

typedef struct tb_blas_matrix {
    char *data;
    tileblas_dtype dtype;
    bool transposed;
    int ld;
    int64_t batch_stride;
} tb_blas_matrix;

typedef union tb_blas_scalar {
    double f64[2];
    float f32[2];
    int32_t i32;
} tb_blas_scalar;

typedef struct tb_blas_call {
    int m, n, k, count;
    tb_blas_matrix a, b, c;
    tb_blas_scalar alpha, beta;
    bool swapped; // this is the transposed problem, so a triangle is b
    bool lower;   // of the triangle as it is stored
} tb_blas_call;

// For a workload's problem, or a group of it, on the set at `offset`.
tb_blas_call tb_as_blas_call(const tb_problem *problem, size_t offset);

// Whether BLAS has a trmm for a triangular problem's types and layout.
bool tb_blas_has_trmm(const tb_problem *problem);
