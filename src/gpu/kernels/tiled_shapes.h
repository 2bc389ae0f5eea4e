// The tiled kernels, listed once for the code that builds them and the code that launches them.
#pragma once

#include "core/schedule.h"
#include "gpu/warming.h"

// X(function, row, type, tile m, n, k, warps along m, n, k, stages, blocks to an SM)
#define TB_TILED_F64_SHAPES(X)                                                                               \
    X(tb_f64_128x128, "f64-128x128", TILEBLAS_F64, 128, 128, 16, 2, 4, 1, 4, 1)                              \
    X(tb_f64_128x64, "f64-128x64", TILEBLAS_F64, 128, 64, 16, 2, 2, 1, 3, 2)                                 \
    X(tb_f64_64x64, "f64-64x64", TILEBLAS_F64, 64, 64, 16, 2, 2, 1, 3, 3)                                    \
    X(tb_f64_64x32, "f64-64x32", TILEBLAS_F64, 64, 32, 16, 2, 2, 1, 3, 4)                                    \
    X(tb_f64_32x32, "f64-32x32", TILEBLAS_F64, 32, 32, 32, 2, 2, 2, 4, 2)                                    \
    X(tb_f64_64x16, "f64-64x16", TILEBLAS_F64, 64, 16, 32, 4, 1, 2, 4, 2)                                    \
    X(tb_f64_16x16, "f64-16x16", TILEBLAS_F64, 16, 16, 64, 1, 1, 8, 4, 2)

#define TB_TILED_C128_SHAPES(X)                                                                              \
    X(tb_c128_64x64, "c128-64x64", TILEBLAS_C128, 64, 64, 16, 2, 2, 1, 3, 2)                                 \
    X(tb_c128_64x32, "c128-64x32", TILEBLAS_C128, 64, 32, 16, 2, 2, 1, 3, 3)                                 \
    X(tb_c128_32x32, "c128-32x32", TILEBLAS_C128, 32, 32, 16, 2, 2, 1, 3, 4)                                 \
    X(tb_c128_32x8, "c128-32x8", TILEBLAS_C128, 32, 8, 32, 2, 1, 4, 3, 2)                                    \
    X(tb_c128_16x16, "c128-16x16", TILEBLAS_C128, 16, 16, 32, 1, 2, 4, 4, 2)

#define TB_TILED_F32_SHAPES(X)                                                                               \
    X(tb_f32_128x128, "f32-128x128", TILEBLAS_F32, 128, 128, 16, 2, 4, 1, 3, 2)                              \
    X(tb_f32_64x64, "f32-64x64", TILEBLAS_F32, 64, 64, 32, 1, 2, 4, 3, 2)                                    \
    X(tb_f32_32x32, "f32-32x32", TILEBLAS_F32, 32, 32, 32, 1, 1, 4, 4, 4)                                    \
    X(tb_f32_64x8, "f32-64x8", TILEBLAS_F32, 64, 8, 32, 1, 1, 8, 4, 2)                                       \
    X(tb_f32_16x16, "f32-16x16", TILEBLAS_F32, 16, 16, 64, 1, 1, 8, 4, 2)

#define TB_TILED_C64_SHAPES(X)                                                                               \
    X(tb_c64_128x64, "c64-128x64", TILEBLAS_C64, 128, 64, 8, 4, 2, 1, 4, 2)                                  \
    X(tb_c64_32x32, "c64-32x32", TILEBLAS_C64, 32, 32, 32, 1, 1, 8, 3, 2)                                    \
    X(tb_c64_32x8, "c64-32x8", TILEBLAS_C64, 32, 8, 32, 1, 1, 8, 4, 2)                                       \
    X(tb_c64_16x16, "c64-16x16", TILEBLAS_C64, 16, 16, 32, 1, 1, 8, 4, 2)

#define TB_TILED_F16_SHAPES(X)                                                                               \
    X(tb_f16_64x64, "f16-64x64", TILEBLAS_F16, 64, 64, 64, 2, 4, 1, 2, 2)                                    \
    X(tb_f16_64x8, "f16-64x8", TILEBLAS_F16, 64, 8, 64, 4, 1, 2, 2, 2)                                       \
    X(tb_f16_16x16, "f16-16x16", TILEBLAS_F16, 16, 16, 128, 1, 1, 8, 2, 2)

#define TB_TILED_BF16_SHAPES(X)                                                                              \
    X(tb_bf16_64x64, "bf16-64x64", TILEBLAS_BF16, 64, 64, 64, 2, 4, 1, 2, 2)                                 \
    X(tb_bf16_64x8, "bf16-64x8", TILEBLAS_BF16, 64, 8, 64, 4, 1, 2, 2, 2)                                    \
    X(tb_bf16_16x16, "bf16-16x16", TILEBLAS_BF16, 16, 16, 128, 1, 1, 8, 2, 2)

#define TB_TILED_FP8_SHAPES(X)                                                                               \
    X(tb_fp8_64x64, "fp8-64x64", TILEBLAS_F8E4M3, 64, 64, 64, 2, 4, 1, 2, 2)                                 \
    X(tb_fp8_32x32, "fp8-32x32", TILEBLAS_F8E4M3, 32, 32, 64, 2, 2, 2, 2, 2)                                 \
    X(tb_fp8_64x8, "fp8-64x8", TILEBLAS_F8E4M3, 64, 8, 64, 4, 1, 2, 2, 2)                                    \
    X(tb_fp8_16x16, "fp8-16x16", TILEBLAS_F8E4M3, 16, 16, 128, 1, 1, 8, 2, 2)

#define TB_TILED_I8_SHAPES(X)                                                                                \
    X(tb_i8_64x64, "i8-64x64", TILEBLAS_I8, 64, 64, 128, 2, 4, 1, 2, 1)                                      \
    X(tb_i8_32x32, "i8-32x32", TILEBLAS_I8, 32, 32, 128, 2, 2, 2, 2, 2)                                      \
    X(tb_i8_64x8, "i8-64x8", TILEBLAS_I8, 64, 8, 128, 4, 1, 2, 2, 2)                                         \
    X(tb_i8_16x16, "i8-16x16", TILEBLAS_I8, 16, 16, 256, 1, 1, 8, 2, 2)

// Words of padding after each line of a panel in shared memory. gpu/kernels/warp_math.cuh says why.
#define TB_TILED_PADDING(dtype) ((dtype) == TILEBLAS_F32 || (dtype) == TILEBLAS_C64 ? 4 : 1)

// Bytes after each plane of a complex panel, which put the two planes in different banks.
#define TB_TILED_PLANE_SKEW 64

// A tile of sums with 16 bytes after each line, whichever way its lines run. m is not below n.
#define TB_TILED_LAYER_BYTES(m, n, sum_bytes) ((m) * ((n) * (sum_bytes) + 16))

enum { TB_TILED_MAX_CLUSTER = 8 };

typedef enum tb_tiled_output {
    TB_OUTPUT_ONE_BY_ONE,
    TB_OUTPUT_IN_BATCHES, // nothing is fused, and complex elements are aligned as a whole
    TB_OUTPUT_IN_BULK,    // d is the sums themselves, in lines of whole, aligned units of 16 bytes
} tb_tiled_output;

typedef struct tb_tiled_params {
    tb_schedule schedule;
    tb_tiled_output output;
    tb_warming warming;
    tb_problem problem;
} tb_tiled_params;
