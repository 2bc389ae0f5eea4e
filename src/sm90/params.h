// What the host tells the Hopper kernel.
#pragma once

#include "core/coding.h"
#include "gpu/pipeline/factor.h"
#include "gpu/pipeline/tile_queue.h"

enum {
    TB_SM90_WARPGROUP_ROWS = 64, // each consumer warpgroup computes this many rows of a tile
    TB_SM90_WARP_ROWS = 16,
    TB_SM90_MAX_STAGES = 16,

    // Shared memory holds the barriers and the tile queue, then the output buffers, then the stages.
    TB_SM90_CONTROL_BYTES = 1024,
    TB_SM90_CHUNK_BYTES = 2048, // one TMA store; a warp has room for two
    TB_SM90_BUFFER_BYTES_PER_WARPGROUP = 4 * 2 * TB_SM90_CHUNK_BYTES,
    TB_SM90_SHARED_BYTES = 227 * 1024,

    // After the stages may come a tile buffer of 128 rows (sm90/tile_buffer.cuh).
    TB_SM90_TILE_BUFFER_ROW_BYTES = 1024,
    TB_SM90_TILE_BUFFER_BYTES = 128 * TB_SM90_TILE_BUFFER_ROW_BYTES + 4 * 32,
};

typedef enum tb_sm90_summation {
    TB_SUM_DIRECT,   // the tensor cores sum all of k: f16, bf16 and tf32
    TB_SUM_PROMOTED, // they sum one block of k, and FP32 additions do the rest: FP8 and planes
    TB_SUM_INTEGER,
    TB_SUM_CUT,     // f32 is cut into planes on its way to them (sm90/cutting.cuh)
    TB_SUM_WIDENED, // a is FP4, and is widened on its way to them (sm90/widening.cuh)
    TB_SUM_F64,     // these two use mma.sync on the FP64 tensor cores, and have no output buffers
    TB_SUM_C128,
} tb_sm90_summation;

// What only some kernels are compiled with, because it would cost the others registers or time.
enum {
    // c and d pass through the tile buffer, which leaves room for fewer stages and serves neither pairs nor
    // slices of k.
    TB_SM90_BUFFERED = 1,
    TB_SM90_GATHERS = 2, // if the problem asks for it (sm90/gather.cuh)
    // Other ways to write a tile (sm90/swiglu.cuh, sm90/residues.cuh). Of the epilogue they keep only alpha.
    TB_SM90_SWIGLU = 4,
    TB_SM90_SWIGLU_GRADIENT = 8,
    TB_SM90_REDUCES = 16,
    TB_SM90_SPARSE = 32,  // a is 2:4
    TB_SM90_TRIMMED = 64, // the schedule's tiles may be lower, and cost only the rows that they have
};

// The compiled kernels, an image to a list, as X(name, summation, tile height, tile width, traits).
#define TB_SM90_DIRECT_SHAPES(X)                                                                             \
    X(tb_sm90_direct_128x256, TB_SUM_DIRECT, 128, 256, 0)                                                    \
    X(tb_sm90_direct_128x192, TB_SUM_DIRECT, 128, 192, 0)                                                    \
    X(tb_sm90_direct_128x128, TB_SUM_DIRECT, 128, 128, 0)                                                    \
    X(tb_sm90_direct_128x64, TB_SUM_DIRECT, 128, 64, 0)                                                      \
    X(tb_sm90_direct_64x128, TB_SUM_DIRECT, 64, 128, 0)                                                      \
    X(tb_sm90_direct_64x64, TB_SUM_DIRECT, 64, 64, 0)
#define TB_SM90_FUSED_SHAPES(X)                                                                              \
    X(tb_sm90_gather_128x256, TB_SUM_DIRECT, 128, 256, TB_SM90_GATHERS)                                      \
    X(tb_sm90_swiglu_128x256, TB_SUM_DIRECT, 128, 256, TB_SM90_GATHERS | TB_SM90_SWIGLU)                     \
    X(tb_sm90_swiglu_gradient_128x256, TB_SUM_DIRECT, 128, 256, TB_SM90_GATHERS | TB_SM90_SWIGLU_GRADIENT)   \
    X(tb_sm90_residues_128x256, TB_SUM_INTEGER, 128, 256, TB_SM90_REDUCES)
#define TB_SM90_SPARSE_SHAPES(X)                                                                             \
    X(tb_sm90_sparse_128x256, TB_SUM_DIRECT, 128, 256, TB_SM90_SPARSE)                                       \
    X(tb_sm90_sparse_128x64, TB_SUM_DIRECT, 128, 64, TB_SM90_SPARSE)                                         \
    X(tb_sm90_sparse_promoted_128x256, TB_SUM_PROMOTED, 128, 256, TB_SM90_SPARSE)                            \
    X(tb_sm90_sparse_integer_128x256, TB_SUM_INTEGER, 128, 256, TB_SM90_SPARSE)
#define TB_SM90_PROMOTED_SHAPES(X)                                                                           \
    X(tb_sm90_promoted_128x256, TB_SUM_PROMOTED, 128, 256, 0)                                                \
    X(tb_sm90_promoted_128x192, TB_SUM_PROMOTED, 128, 192, 0)                                                \
    X(tb_sm90_promoted_128x128, TB_SUM_PROMOTED, 128, 128, 0)                                                \
    X(tb_sm90_promoted_64x64, TB_SUM_PROMOTED, 64, 64, 0)
#define TB_SM90_INTEGER_SHAPES(X)                                                                            \
    X(tb_sm90_integer_128x256, TB_SUM_INTEGER, 128, 256, 0)                                                  \
    X(tb_sm90_integer_128x128, TB_SUM_INTEGER, 128, 128, 0)                                                  \
    X(tb_sm90_integer_64x64, TB_SUM_INTEGER, 64, 64, 0)
#define TB_SM90_CUT_SHAPES(X)                                                                                \
    X(tb_sm90_f32_128x128, TB_SUM_CUT, 128, 128, 0)                                                          \
    X(tb_sm90_f32_128x64, TB_SUM_CUT, 128, 64, 0)
#define TB_SM90_WIDENED_SHAPES(X)                                                                            \
    X(tb_sm90_fp4_128x256, TB_SUM_WIDENED, 128, 256, 0)                                                      \
    X(tb_sm90_fp4_128x128, TB_SUM_WIDENED, 128, 128, 0)                                                      \
    X(tb_sm90_fp4_128x64, TB_SUM_WIDENED, 128, 64, 0)                                                        \
    X(tb_sm90_thin_fp4, TB_SUM_WIDENED, 128, 16, 0)
#define TB_SM90_DMMA_SHAPES(X)                                                                               \
    X(tb_sm90_f64_128x128, TB_SUM_F64, 128, 128, 0)                                                          \
    X(tb_sm90_f64_128x128_buffered, TB_SUM_F64, 128, 128, TB_SM90_BUFFERED)                                  \
    X(tb_sm90_f64_128x128_trimmed, TB_SUM_F64, 128, 128, TB_SM90_TRIMMED)                                    \
    X(tb_sm90_f64_64x128, TB_SUM_F64, 64, 128, 0)                                                            \
    X(tb_sm90_c128_128x64, TB_SUM_C128, 128, 64, 0)                                                          \
    X(tb_sm90_c128_128x64_buffered, TB_SUM_C128, 128, 64, TB_SM90_BUFFERED)                                  \
    X(tb_sm90_c128_128x64_trimmed, TB_SUM_C128, 128, 64, TB_SM90_TRIMMED)                                    \
    X(tb_sm90_c128_64x64, TB_SUM_C128, 64, 64, 0)

#define TB_SM90_IS_DMMA(summation) ((summation) == TB_SUM_F64 || (summation) == TB_SUM_C128)

// A tile takes scales for blocks of k if it lies within a square of them, or is multiplied a square at a
// time.
#define TB_SM90_SCALES_BLOCKS(tile_n) ((tile_n) != 192)
#define TB_SM90_SCALES_COLUMNS(tile_n) ((tile_n) <= 128) // only these can take one for each column
#define TB_SM90_SCALE_BYTES(tile_m, tile_n, by_column)                                                       \
    ((by_column) ? 8 * ((tile_m) + (tile_n)) : 4 * (tile_m)) // for each stage

// Tiles of f32 are often so shallow that a warp must not wait for its stores, so it has room for all its
// sums.
#define TB_SM90_WARP_BUFFER_BYTES(summation, tile_n)                                                         \
    ((summation) == TB_SUM_CUT ? TB_SM90_WARP_ROWS * 4 * (tile_n)                                            \
                               : ((tile_n) < 64 ? 1 : 2) * TB_SM90_CHUNK_BYTES)

// The shared memory in front of the stages. Only wgmma's sums leave through buffers.
#define TB_SM90_FIXED_BYTES(summation, tile_m, tile_n)                                                       \
    (TB_SM90_CONTROL_BYTES +                                                                                 \
     (TB_SM90_IS_DMMA(summation)                                                                             \
          ? 0                                                                                                \
          : (tile_m) / TB_SM90_WARP_ROWS * TB_SM90_WARP_BUFFER_BYTES(summation, tile_n)))

// A stage's share of a: its rows, or their kept halves and then a tile of places.
#define TB_SM90_A_BYTES(tile_m, traits)                                                                      \
    ((traits) & TB_SM90_SPARSE ? (tile_m) * TB_BLOCK_BYTES / 2 + TB_KEPT_TILE_BYTES                          \
                               : (tile_m) * TB_BLOCK_BYTES)

// The lines of FP4 in a tile. The warps of a thin one share out k as well.
#define TB_SM90_WIDENED_LINES(tile_n) ((tile_n) < 64 ? 64 : 128)

// The k of a stage with FP4: a whole line of it, unless the other factor would take too much room.
#define TB_SM90_WIDENED_DEPTH(tile_n) ((tile_n) <= 64 ? 2 * TB_BLOCK_BYTES : 16384 / (tile_n))

// Other stages have a line for each row of a and each column of b, and room for the planes that outgrow
// those.
#define TB_SM90_STAGE_BYTES(summation, tile_m, tile_n, traits)                                               \
    ((summation) == TB_SUM_WIDENED                                                                           \
         ? (TB_SM90_WIDENED_LINES(tile_n) / 2 + 2 * (tile_n)) * TB_SM90_WIDENED_DEPTH(tile_n)                \
         : TB_SM90_A_BYTES(tile_m, traits) +                                                                 \
               ((tile_n) + ((summation) == TB_SUM_CUT ? (tile_n) / 2 : 0)) * TB_BLOCK_BYTES)

// The consumer warpgroups, one that feeds them, and any that cuts.
#define TB_SM90_THREADS(summation, tile_m)                                                                   \
    (128 * ((tile_m) / TB_SM90_WARPGROUP_ROWS + 1 + ((summation) == TB_SUM_CUT)))

// So that a light variant can take half an SM.
#define TB_SM90_BLOCKS_PER_SM(tile_m, tile_n) ((tile_m) == 64 || (tile_n) < 64 ? 2 : 1)

// The wgmma to issue. Only 16-bit factors may be stored with m or n contiguous (MN) instead of k (K); the
// letters give a's layout, then b's. The host computes these values, so their order matters.
typedef enum tb_sm90_mma {
    TB_MMA_TF32,
    TB_MMA_F16_K_K,
    TB_MMA_F16_K_MN,
    TB_MMA_F16_MN_K,
    TB_MMA_F16_MN_MN,
    TB_MMA_BF16_K_K,
    TB_MMA_BF16_K_MN,
    TB_MMA_BF16_MN_K,
    TB_MMA_BF16_MN_MN,
    TB_MMA_E4M3_E4M3,
    TB_MMA_E4M3_E5M2,
    TB_MMA_E5M2_E4M3,
    TB_MMA_E5M2_E5M2,
    TB_MMA_I8,
} tb_sm90_mma;

typedef struct tb_sm90_output {
    int32_t chunk_cols; // 64 of a 16-bit type, 32 of a wider one
    bool by_tma;
    bool col_major;
    bool streamed; // too large to be of any use in L2
} tb_sm90_output;

// TMA is slow to fill the part of a box that lies outside a matrix, so tiles at an edge get shorter boxes.
enum { TB_SM90_WHOLE, TB_SM90_EDGE, TB_SM90_BOX_KINDS };

typedef struct tb_sm90_factor {
    CUtensorMap maps[TB_SM90_BOX_KINDS];
    tb_factor_loads loads[TB_SM90_BOX_KINDS]; // with no edge, that kind has no bytes
} tb_sm90_factor;

typedef struct tb_sm90_params {
    tb_sm90_factor a, b;
    union {
        CUtensorMap d_map;
        uint16_t moduli[TB_MOST_MODULI];
        struct {
            float *data; // a line for each column of tiles, with its share of the weights' gradients
            int64_t stride;
        } row_sums;
    };
    struct {
        uint32_t lines, line_bytes; // of the view a
    } gathered;
    tb_tile_source source;
    tb_sm90_output d;
    tb_sm90_mma mma;
    int32_t stages;
    int32_t block_k_log2;
    int32_t warm_blocks;  // of the first tile, which are drawn into L2 while the grid before ends
    bool streams_factors; // they are the first to be evicted from L2
    bool masks_diagonal;
    bool has_epilogue;      // alpha, c, a bias or an activation
    bool scales_total;      // b's scale applies to the total, and so does a's unless it is in blocks
    bool scales_in_blocks;  // the others apply to each block of k
    bool b_scale_by_column; // and b's differs between the columns of a square
    bool scales_in_vectors; // then several of each factor can be copied at once
    bool c_in_pairs;        // neighbours in a row of c can be loaded together
    tb_planes planes;
    tb_problem problem;
} tb_sm90_params;
