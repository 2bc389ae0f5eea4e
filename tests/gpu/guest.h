// Tests of the library inside a program that has its own use for CUDA. Each has a fresh process. They care
// where and when a product runs, so it is a plain one, in memory that belongs to the current context.
#pragma once

#include "cases.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#define TB_EXPECT_CUDA(call) ck_assert_str_eq(cudaGetErrorName((cudaError_t)(call)), "cudaSuccess")

// The driver's function of that name, as cuda.h declares it.
#define TB_DRIVER(name)                                                                                      \
    (__extension__(__typeof__(&name)) tb_driver_entry(#name)) // NOLINT(bugprone-macro-parentheses)
void *tb_driver_entry(const char *name);

// Ones times ones, into f32 or f64. c starts as NaN.
typedef struct tb_ones {
    tileblas_matrix a, b, c;
    tileblas_options options;
    tb_path forced; // or empty
} tb_ones;

tb_ones tb_make_ones(tileblas_dtype dtype, int64_t m, int64_t n, int64_t k, tileblas_backend backend);

// In f32, 4096 x 4096 x k and forced on to planes, for their workspace. Dispatch might choose a kernel that
// takes none.
tb_ones tb_make_ones_on_planes(int64_t k);

size_t tb_bytes_of(tileblas_matrix view);
tileblas_status tb_multiply_ones(const tb_ones *ones, cudaStream_t stream);

// Waits for the device, expects k everywhere, and makes c NaN again.
void tb_expect_ones(const tb_ones *ones);

// A copy of the view in pageable memory.
tileblas_matrix tb_on_host(tileblas_matrix view);

cudaStream_t tb_new_stream(void);

void tb_add_context_tests(Suite *suite);
void tb_add_composition_tests(Suite *suite);
void tb_add_resource_tests(Suite *suite);
