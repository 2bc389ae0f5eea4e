// The thread that keeps the stages full.
#pragma once

#include "cuda/ptx/tma.cuh"
#include "sm90/config.cuh"

namespace tb::sm90 {

// Walks one factor's share of a tile along k.
class FactorReader {
    const CUtensorMap &map;
    const tb_sm90_factor &factor;
    tb_box_origin origin;
    uint32_t half_offset; // where this block's half of a shared box goes

  public:
    // `position` is the tile's first row of a, or first column of b.
    __device__ FactorReader(const CUtensorMap &map, const tb_sm90_factor &factor, const tb_tile &tile,
                            int position, bool clipped)
        : map(map), factor(factor) {
        int first_row = factor.shared ? int(ptx::cluster_rank()) * factor.box_rows : 0;
        int inner = factor.mn_major ? position : tile.k_begin;
        int outer = (factor.mn_major ? tile.k_begin : position) + first_row;
        origin = clipped ? tb_clipped_origin(inner, outer, tile.k_end)
                         : tb_box_origin{inner, outer, factor.batched ? tile.matrix : 0, 0};
        half_offset = first_row * TB_SM90_BLOCK_BYTES;
    }

    __device__ void load(uint32_t destination, int plane_offset, ptx::Barrier full) const {
        tb_box_origin at = origin;
        at.inner += plane_offset;
        destination += half_offset;
#pragma unroll 1
        for (int box = 0; box < factor.boxes;
             box++, at.inner += 64, destination += 64 * TB_SM90_BLOCK_BYTES) {
            if (factor.shared)
                ptx::tma_load_for_pair(destination, map, at, full, factor.policy);
            else
                ptx::tma_load(destination, map, at, full, factor.policy);
        }
    }

    __device__ void advance(int block_k) {
        origin.outer += factor.mn_major ? block_k : 0;
        origin.inner += factor.mn_major ? 0 : block_k;
    }
};

template <class C>
__device__ __forceinline__ void load_tiles(const tb_sm90_params &p) {
    TileQueue queue = C::tile_queue(p);
    Ring stages = C::stage_ring(p);
    bool clipped = p.source.schedule.form == TB_RAGGED_K;
    int terms = C::summation == TB_SUM_PROMOTED ? p.planes.terms : 1;
    await_prior_grids();

    for (tb_tile tile; queue.pop(tile);) {
        C::narrow_to_block(p, tile);
        FactorReader a(p.a_map, p.a, tile, tile.row, clipped), b(p.b_map, p.b, tile, tile.col, clipped);
#pragma unroll 1
        for (int blocks = blocks_of(p, tile.k_end - tile.k_begin); blocks > 0; blocks--) {
#pragma unroll 1
            for (int term = 0; term < terms; term++, stages.advance()) {
                ptx::Barrier full = stages.full(stages.slot);
                stages.wait_until_empty();
                full.arrive_expecting(p.bytes_per_stage);
                a.load(C::stage(stages.slot), p.planes.a_offsets[term], full);
                b.load(C::stage(stages.slot) + C::a_bytes, p.planes.b_offsets[term], full);
            }
            a.advance(1 << p.block_k_log2);
            b.advance(1 << p.block_k_log2);
        }
    }
}

} // namespace tb::sm90
