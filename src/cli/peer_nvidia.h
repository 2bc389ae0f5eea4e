// What the cuBLAS and cuBLASLt peers share.
#pragma once

#include "cli/peer.h"

#include <cublasLt.h>

enum { TB_PEER_WORKSPACE_BYTES = 32 << 20 };

typedef struct tb_symbol {
    const char *name;
    void *slot; // of a function pointer
} tb_symbol;

// `stem` is "cublas" or "cublasLt". `symbols` ends with a row that has no name.
tileblas_status tb_open_nvidia(const char *stem, const tb_symbol *symbols, void **workspace);

tileblas_status tb_nvidia_status(cublasStatus_t status, const char *function);

cudaDataType tb_nvidia_dtype(tileblas_dtype dtype);
cublasComputeType_t tb_nvidia_compute_type(const tb_problem *problem);

static inline cublasOperation_t tb_nvidia_op(tb_blas_matrix matrix) {
    return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

// Calls a member of a struct of function pointers, and returns from the caller if it fails.
#define TB_TRY_NVIDIA(library, function, ...)                                                                \
    TB_TRY(tb_nvidia_status((library).function(__VA_ARGS__), #function))
