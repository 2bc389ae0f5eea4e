// What the host tells Hopper's kernels for small and thin products.
#pragma once

#include "gpu/warming.h"
#include "sm90/params.h"

// X(name, tile width, blocks that an SM has registers for)
#define TB_SMALL_SHAPES(X)                                                                                   \
    X(tb_sm90_small_64x16, 16, 4)                                                                            \
    X(tb_sm90_small_64x32, 32, 4)                                                                            \
    X(tb_sm90_small_64x64, 64, 3)                                                                            \
    X(tb_sm90_small_64x128, 128, 2)

// X(name, type, warps along m, along n)
#define TB_SMALL_DMMA_SHAPES(X)                                                                              \
    X(tb_sm90_small_f64_32x32, TILEBLAS_F64, 1, 1)                                                           \
    X(tb_sm90_small_f64_32x64, TILEBLAS_F64, 1, 2)                                                           \
    X(tb_sm90_small_f64_32x128, TILEBLAS_F64, 1, 4)                                                          \
    X(tb_sm90_small_f64_64x64, TILEBLAS_F64, 2, 2)                                                           \
    X(tb_sm90_small_c128_32x16, TILEBLAS_C128, 1, 1)                                                         \
    X(tb_sm90_small_c128_32x32, TILEBLAS_C128, 1, 2)                                                         \
    X(tb_sm90_small_c128_32x64, TILEBLAS_C128, 1, 4)                                                         \
    X(tb_sm90_small_c128_64x32, TILEBLAS_C128, 2, 2)                                                         \
    X(tb_sm90_small_f32_32x32, TILEBLAS_F32, 1, 1)                                                           \
    X(tb_sm90_small_f32_32x64, TILEBLAS_F32, 1, 2)                                                           \
    X(tb_sm90_small_f32_32x128, TILEBLAS_F32, 1, 4)                                                          \
    X(tb_sm90_small_f32_64x64, TILEBLAS_F32, 2, 2)                                                           \
    X(tb_sm90_small_c64_32x16, TILEBLAS_C64, 1, 1)                                                           \
    X(tb_sm90_small_c64_32x32, TILEBLAS_C64, 1, 2)                                                           \
    X(tb_sm90_small_c64_32x64, TILEBLAS_C64, 1, 4)                                                           \
    X(tb_sm90_small_c64_64x32, TILEBLAS_C64, 2, 2)

enum {
    TB_SMALL_THREADS = 256, // a warpgroup that multiplies, and one that loads
    TB_SMALL_ROWS = TB_SM90_WARPGROUP_ROWS,
    TB_SMALL_DEPTH = TB_BLOCK_BYTES / 2, // of a stage
    TB_SMALL_RUN = 4,                    // sums that a thread writes together
    TB_SMALL_MOST_STAGES = 16,
    TB_SMALL_LARGEST_CLUSTER = 8,
    TB_SMALL_MOST_TILES = 2048, // more are better left to a persistent kernel
    TB_SMALL_DMMA_LOADERS = 128,
    TB_SMALL_DMMA_WARP_ROWS = 32,
};

// Of a tile of sums in shared memory, in floats. These put the stores of a warp in different banks.
#define TB_SMALL_PITCH(tile_n, col_major) ((col_major) ? TB_SMALL_ROWS + 4 : (tile_n) + 8)

// The same for elements of `size` bytes, in bytes.
#define TB_SMALL_DMMA_PITCH(length, size, col_major) ((length) * (size) + ((col_major) ? 4 * (size) : 32))

// Lines are rows or columns, whichever are contiguous.
typedef struct tb_small_factor {
    const char *data;
    int64_t matrix_bytes;
    int32_t line_bytes;
    bool mn_major;
    bool is_in_units; // lines are whole, aligned units of 16 bytes
    bool through_l1;  // for dmma: past L1, lines that start inside a sector would take twice as long
} tb_small_factor;

// A launch starts with none of this in the constant cache, so what the first copies need lies together.
typedef struct tb_small_params {
    tb_small_factor a, b;
    tb_divisor tiles_m, tiles_n;
    int32_t m, n, k;
    int32_t height;              // of a tile, which may be less than the kernel has room for
    int32_t ranks;               // blocks in a cluster
    int32_t steps, long_ranks;   // a block multiplies this many stages, and the first few blocks one more
    int32_t stages, stage_bytes; // the second is compiled into the dmma kernels

    tb_divisor share; // what each block adds up and writes: runs of sums, or for dmma their lines
    uint32_t inbox;   // where the shares arrive, as an offset in shared memory
    bool d_col_major;

    union { // for wgmma, and for dmma
        struct {
            int32_t warm_steps; // that are drawn into L2 while the grid before ends
            tb_sm90_mma mma;
            int32_t runs; // of sums in a tile
            bool d_is_aligned;
            bool only_rounds; // the sums, to an aligned d of the factors' type
        };
        struct {
            uint32_t addends; // where c waits, as an offset in shared memory
            tb_warming warming;
        };
    };
    tb_problem problem;
} tb_small_params;
