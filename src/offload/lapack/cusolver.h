// The steps of an attempt that cuSOLVER takes, or the cuBLAS that comes with it. They are named after
// LAPACK's and work in place. Of a Hermitian matrix they use the lower triangle, for which cuSOLVER is
// fastest.
#pragma once

#include "offload/lapack/attempt.h"

// As tb_begin_attempt(). The libraries take a gigabyte of address space, so they are opened only now.
void tb_begin_with_cusolver(tb_attempt *at, const tb_lapack_site *site, size_t bytes, tb_route *route);

// These give up on a singular or indefinite matrix.
void tb_getrf(tb_attempt *at, tileblas_matrix a, int64_t *pivots);
void tb_potrf(tb_attempt *at, tileblas_matrix a);

void tb_getrs(tb_attempt *at, char trans, tileblas_matrix lu, const int64_t *pivots, tileblas_matrix b);
void tb_potrs(tb_attempt *at, tileblas_matrix factor, tileblas_matrix b);
void tb_potri(tb_attempt *at, tileblas_matrix factor);
void tb_trsm(tb_attempt *at, tb_part part, char trans, bool unit_diagonal, tileblas_matrix a,
             tileblas_matrix b);

void tb_geqrf(tb_attempt *at, tileblas_matrix a, tileblas_matrix tau);
void tb_orgqr(tb_attempt *at, tileblas_matrix a, tileblas_matrix tau);

// The vectors replace a.
void tb_syevd(tb_attempt *at, tileblas_matrix a, tileblas_matrix values);
void tb_sygvd(tb_attempt *at, int itype, tileblas_matrix a, tileblas_matrix b, tileblas_matrix values);

// For m >= n; u has m or n columns. Returns false if it did not converge, and even otherwise may be
// inaccurate.
bool tb_svd_by_polar(tb_attempt *at, tileblas_matrix a, tileblas_matrix values, tileblas_matrix u,
                     tileblas_matrix v);

// The same shapes.
void tb_svd_by_qr(tb_attempt *at, tileblas_matrix a, tileblas_matrix values, tileblas_matrix u,
                  tileblas_matrix vt);

// x, its transpose or its adjoint, for N, T or C: in another matrix, or in a new one.
void tb_copy_into(tb_attempt *at, char trans, tileblas_matrix x, tileblas_matrix copy);
tileblas_matrix tb_copy_of(tb_attempt *at, char trans, tileblas_matrix x);

// As a row.
static inline tileblas_matrix tb_diagonal_of(tileblas_matrix x) {
    return tileblas_col_major(x.data, x.dtype, 1, tb_min(x.rows, x.cols), x.col_stride + 1);
}

// A new matrix with ones on its diagonal.
tileblas_matrix tb_identity(tb_attempt *at, tileblas_dtype dtype, int64_t rows, int64_t cols);

void tb_drop_imaginary_diagonal(tb_attempt *at, tileblas_matrix x);

void tb_scale(tb_attempt *at, tileblas_matrix x, double factor);

// Multiplies each column by its real factor.
void tb_scale_columns(tb_attempt *at, tileblas_matrix x, tileblas_matrix factors);

// The sum of the squares of x's elements and of what lies between its columns. It is not finite if any is
// not.
double tb_sum_of_squares(tb_attempt *at, tileblas_matrix x);
