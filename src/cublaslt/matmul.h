// One call of cublasLtMatmul. It is column-major, so it is asked for d^T = b^T a^T.
#pragma once

#include "core/kernel.h"

enum { TB_LT_MAX_BATCH = 65535 }; // some of its kernels put the batch on a grid's z axis

// The leading dimension with which cuBLASLt can take the view as row-major, or 0 if it cannot.
int64_t tb_lt_row_major_ld(const tileblas_matrix *view);

// The power of two, up to 256, that divides the address of every matrix of the view.
uint32_t tb_lt_alignment(const tileblas_matrix *view);

// Both functions take a dense alpha a b + beta c, with k > 0 and a row-major c and d, that approach.h allows.

// Looks for an algorithm within target->workspace_limit, and fails with TILEBLAS_UNSUPPORTED if there is
// none.
tileblas_status tb_lt_find(const tb_problem *product, const tb_target *target, size_t *workspace_bytes);

// `workspace` has the bytes that tb_lt_find() gave for the same arguments.
tileblas_status tb_lt_multiply(const tb_problem *product, const tb_target *target, void *workspace);
