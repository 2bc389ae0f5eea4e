// The compile-time side of a Hopper kernel: its tile, how it sums, and its shared memory. Types, layouts, the
// schedule and the epilogue are chosen at run time, by branches that cost nothing next to a block of wgmma.
#pragma once

#include "gpu/pipeline/pipeline.cuh"
#include "sm90/params.h"

#include <type_traits>

namespace tb::sm90 {

template <tb_sm90_summation How, int TileM, int TileN, unsigned Traits = 0>
struct Config {
    using Sum = std::conditional_t<How == TB_SUM_INTEGER, uint32_t, float>; // of wgmma
    static constexpr tb_sm90_summation summation = How;
    static constexpr int tile_m = TileM, tile_n = TileN;
    static __host__ __device__ constexpr bool has(unsigned traits) { return Traits & traits; }

    static constexpr bool cuts = How == TB_SUM_CUT, widens = How == TB_SUM_WIDENED;

    static constexpr int consumers = TileM / TB_SM90_WARPGROUP_ROWS; // warpgroups; one more feeds them
    static constexpr int consumer_warps = 4 * consumers;
    static constexpr int cutter_warps = cuts ? 4 : 0;
    // The warpgroups share an SM's 512 registers per lane, or half of them if there are only two.
    static constexpr int feeder_registers = 40, cutter_registers = 56;
    static constexpr int consumer_registers = cuts ? 208 : (consumers == 1 ? 216 : (TileN < 64 ? 96 : 232));
    static constexpr int sums_per_thread = (TileN < 64 ? 64 : TileN) / 2; // the epilogue knows no fewer

    // Promotion needs a second set of sums. The widest tile has room for half a set, and fills it twice.
    static constexpr int mma_n = How == TB_SUM_PROMOTED && TileN == 256 ? 128 : TileN;
    static constexpr int parts = TileN / mma_n;

    // Otherwise those registers hold a finished tile while the next one is multiplied.
    static constexpr bool overlaps_stores = How == TB_SUM_DIRECT || How == TB_SUM_INTEGER;

    // Not a choice at run time: with both ways out in one kernel, the f64 products are 2% slower.
    static constexpr bool buffered = Traits & TB_SM90_BUFFERED;

    // A tile of SwiGLU has the same columns of both halves of b, so that a thread holds g and v together.
    static constexpr int b_halves = Traits & TB_SM90_SWIGLU ? 2 : 1;

    // The fewest of m or n in a box, where they are contiguous.
    static constexpr int box_lines = How == TB_SUM_C128 ? 8 : (How == TB_SUM_F64 ? 16 : (cuts ? 32 : 64));

    static constexpr bool sparse = Traits & TB_SM90_SPARSE;
    static constexpr uint32_t slab_bytes = TB_SM90_WARPGROUP_ROWS * TB_BLOCK_BYTES >> sparse; // 64 of m
    static constexpr uint32_t a_bytes = TB_SM90_A_BYTES(TileM, Traits),
                              places_offset = consumers * slab_bytes;
    static constexpr uint32_t stage_bytes = TB_SM90_STAGE_BYTES(How, TileM, TileN, Traits);

    static_assert(TileM == 64 || TileM == 128, "a tile has one or two consumer warpgroups");
    static_assert(!buffered || (TB_SM90_IS_DMMA(How) && TileM == 128),
                  "a tile buffer holds 128 rows of f64 or c128");
    static_assert(!(Traits & TB_SM90_GATHERS) || TileM == 128, "the gatherer fills two slabs");
    static_assert(!sparse || TileM == TB_BAND_LINES, "a stage has one tile of places");
    static_assert((TileN % 64 == 0 || widens) && TileN <= 256, "boxes and output chunks are 64 columns wide");
    static_assert(TileQueue::bytes + 2 * TB_SM90_MAX_STAGES * Ring::bytes_per_slot <= TB_SM90_CONTROL_BYTES);

    static __device__ bool gathers(const tb_sm90_params &p) {
        return has(TB_SM90_GATHERS) && p.problem.gather;
    }

    static __device__ bool loads_scales(const tb_sm90_params &p) {
        return How == TB_SUM_PROMOTED && TB_SM90_SCALES_BLOCKS(TileN) && p.scales_in_blocks;
    }

    // Those that arrive on a stage's barrier: each loader, and each lane that copies without TMA.
    static __device__ int fillers(const tb_sm90_params &p) {
        return gathers(p) ? 1 + 2 * 32 : 2 + (loads_scales(p) ? 32 : 0);
    }

    // Every warp, once, before it uses an mbarrier.
    static __device__ void await_barriers(const tb_sm90_params &p) {
        ptx::sync_roles();
        if (p.source.blocks_per_worker > 1)
            ptx::sync_cluster();
    }

    static __device__ TileQueue tile_queue(const tb_sm90_params &p) { return {ptx::shared_base(), p.source}; }
    static __device__ Ring stage_ring(const tb_sm90_params &p) {
        return {ptx::shared_base() + TileQueue::bytes, p.stages};
    }
    static __device__ Ring tile_buffer_ring() {
        return {ptx::shared_base() + TileQueue::bytes + TB_SM90_MAX_STAGES * Ring::bytes_per_slot, 1};
    }
    // Where other warps stand between the loads and the consumers.
    static __device__ Ring landing_ring(const tb_sm90_params &p) {
        return {tile_buffer_ring().barriers, p.stages};
    }
    static __device__ uint32_t output_buffers(int warp) {
        return ptx::shared_base() + TB_SM90_CONTROL_BYTES + warp * TB_SM90_WARP_BUFFER_BYTES(How, TileN);
    }
    static __device__ uint32_t stage(int slot) {
        return ptx::shared_base() + TB_SM90_FIXED_BYTES(How, TileM, TileN) + slot * stage_bytes;
    }

    // A pair's tile is two of ours. They lie one above the other if they share b, else side by side.
    static __device__ void narrow_to_block(const tb_sm90_params &p, tb_tile &tile) {
        int rank = int(ptx::cluster_rank());
        (widens ? tile.col : tile.row) += p.b.loads[TB_SM90_WHOLE].shared ? rank * TileM : 0;
        tile.col += p.a.loads[TB_SM90_WHOLE].shared ? rank * TileN : 0;
    }
};

// The blocks of k that cover `depth`.
__device__ __forceinline__ int blocks_of(const tb_sm90_params &p, int depth) {
    return (depth + (1 << p.block_k_log2) - 1) >> p.block_k_log2;
}

constexpr int no_diagonal = -TB_SCHEDULE_LIMIT;

// Which of a tile's blocks of k a consumer warpgroup multiplies.
struct Blocks {
    int first, count;
    int diagonal; // where masking begins, counted from `first`
};

// None if the warpgroup lies outside, and in a triangle not those of the other warpgroup's diagonal.
__device__ __forceinline__ Blocks needed_blocks(const tb_sm90_params &p, const tb_tile &tile, int warpgroup,
                                                int all) {
    int row = tile.row + warpgroup * TB_SM90_WARPGROUP_ROWS;
    bool inside = row < tile.row_end && tile.col < p.source.schedule.n;
    if (p.source.schedule.structure != TB_TRIANGULAR || !inside)
        return {0, inside ? all : 0, no_diagonal};
    int diagonal = (row - tile.k_begin) >> p.block_k_log2;
    if (p.source.schedule.lower)
        return {0, tb_min32(all, blocks_of(p, row + TB_SM90_WARPGROUP_ROWS)),
                p.masks_diagonal ? diagonal : no_diagonal};
    return {diagonal, all - diagonal, p.masks_diagonal ? 0 : no_diagonal};
}

} // namespace tb::sm90
