// cuBLASLt's entry points. The library takes 150 MB and up to a second to open, so that waits for a first
// use.
#pragma once

#include "core/kernel.h"

#include <cublasLt.h>

// NOLINTBEGIN(readability-redundant-parentheses): __typeof__ needs them
typedef struct tb_lt_library {
    __typeof__(cublasLtCreate) *create;
    __typeof__(cublasLtGetStatusString) *status_string;
    __typeof__(cublasLtMatrixLayoutInit_internal) *init_layout;
    __typeof__(cublasLtMatrixLayoutSetAttribute) *set_layout;
    __typeof__(cublasLtMatmulDescInit_internal) *init_operation;
    __typeof__(cublasLtMatmulDescSetAttribute) *set_operation;
    __typeof__(cublasLtMatmulPreferenceInit_internal) *init_preference;
    __typeof__(cublasLtMatmulPreferenceSetAttribute) *set_preference;
    __typeof__(cublasLtMatmulAlgoGetHeuristic) *heuristic;
    __typeof__(cublasLtMatmulAlgoConfigGetAttribute) *get_algorithm;
    __typeof__(cublasLtMatmul) *matmul;
} tb_lt_library;
// NOLINTEND(readability-redundant-parentheses)

// Filled in once tb_lt_open() has succeeded.
extern tb_lt_library tb_lt;

// The handle that all threads share for the current device, which is `ordinal`. Any failure is
// TILEBLAS_UNSUPPORTED.
tileblas_status tb_lt_open(int ordinal, cublasLtHandle_t *handle);
