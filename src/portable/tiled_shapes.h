// The tiled kernels, listed once for the code that builds them and the code that launches them.
#pragma once

#include "core/schedule.h"

// X(function, row, type, tile m, n, k, warps along m, n, k, stages, blocks to an SM)
#define TB_TILED_F64_SHAPES(X)                                                                               \
    X(tb_f64_128x128, "f64-128x128", TILEBLAS_F64, 128, 128, 16, 2, 4, 1, 4, 1)                              \
    X(tb_f64_128x128b, "f64-128x128b", TILEBLAS_F64, 128, 128, 32, 2, 4, 1, 3, 1)                            \
    X(tb_f64_128x128c, "f64-128x128c", TILEBLAS_F64, 128, 128, 16, 4, 2, 1, 5, 1)                            \
    X(tb_f64_128x64, "f64-128x64", TILEBLAS_F64, 128, 64, 16, 2, 2, 1, 3, 2)                                 \
    X(tb_f64_64x64, "f64-64x64", TILEBLAS_F64, 64, 64, 16, 2, 2, 1, 3, 3)                                    \
    X(tb_f64_32x32, "f64-32x32", TILEBLAS_F64, 32, 32, 32, 2, 1, 2, 3, 4)                                    \
    X(tb_f64_64x16, "f64-64x16", TILEBLAS_F64, 64, 16, 16, 4, 1, 1, 4, 4)                                    \
    X(tb_f64_16x16, "f64-16x16", TILEBLAS_F64, 16, 16, 64, 1, 1, 4, 3, 4)

#define TB_TILED_C128_SHAPES(X)                                                                              \
    X(tb_c128_128x64, "c128-128x64", TILEBLAS_C128, 128, 64, 16, 4, 2, 1, 4, 1)                              \
    X(tb_c128_64x64, "c128-64x64", TILEBLAS_C128, 64, 64, 16, 2, 2, 1, 3, 2)                                 \
    X(tb_c128_32x32, "c128-32x32", TILEBLAS_C128, 32, 32, 16, 2, 2, 1, 3, 4)                                 \
    X(tb_c128_32x8, "c128-32x8", TILEBLAS_C128, 32, 8, 16, 2, 1, 2, 4, 4)                                    \
    X(tb_c128_16x16, "c128-16x16", TILEBLAS_C128, 16, 16, 32, 1, 1, 4, 3, 4)

#define TB_TILED_F32_SHAPES(X)                                                                               \
    X(tb_f32_256x128, "f32-256x128", TILEBLAS_F32, 256, 128, 8, 4, 2, 1, 4, 1)                               \
    X(tb_f32_128x128, "f32-128x128", TILEBLAS_F32, 128, 128, 8, 2, 2, 1, 4, 2)                               \
    X(tb_f32_128x128b, "f32-128x128b", TILEBLAS_F32, 128, 128, 16, 2, 2, 1, 3, 2)                            \
    X(tb_f32_64x64, "f32-64x64", TILEBLAS_F32, 64, 64, 16, 2, 1, 2, 4, 3)                                    \
    X(tb_f32_32x32, "f32-32x32", TILEBLAS_F32, 32, 32, 32, 1, 1, 4, 4, 4)                                    \
    X(tb_f32_64x8, "f32-64x8", TILEBLAS_F32, 64, 8, 32, 1, 1, 4, 4, 4)

#define TB_TILED_C64_SHAPES(X)                                                                               \
    X(tb_c64_128x64, "c64-128x64", TILEBLAS_C64, 128, 64, 8, 2, 2, 1, 4, 2)                                  \
    X(tb_c64_64x32, "c64-64x32", TILEBLAS_C64, 64, 32, 16, 1, 2, 2, 3, 3)                                    \
    X(tb_c64_32x8, "c64-32x8", TILEBLAS_C64, 32, 8, 32, 1, 1, 4, 3, 4)                                       \
    X(tb_c64_16x16, "c64-16x16", TILEBLAS_C64, 16, 16, 32, 1, 1, 4, 4, 4)

// Elements of padding after each line of a panel in shared memory. The arithmetic's header says why.
#define TB_TILED_PADDING(dtype) ((dtype) == TILEBLAS_F32 ? 4 : (dtype) == TILEBLAS_C64 ? 2 : 1)

enum { TB_TILED_MAX_CLUSTER = 8 };

typedef struct tb_tiled_params {
    tb_schedule schedule;
    const uint32_t *gate; // if given and 0, the grid does nothing
    bool aligned;         // complex elements are aligned as a whole, and not just their parts
    tb_problem problem;
} tb_tiled_params;
