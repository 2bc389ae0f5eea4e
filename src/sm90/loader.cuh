// The warps that keep the stages full, one for each factor. A small tile uses up a stage in some 200 clocks,
// so the loop over k decides nothing that could be decided before it.
#pragma once

#include "cuda/factor.cuh"
#include "cuda/ptx/tma.cuh"
#include "sm90/config.cuh"

namespace tb::sm90 {

template <class C, tb_factor Which>
class Loader {
    static constexpr bool is_a = Which == TB_FACTOR_A;
    static constexpr int most_boxes = (is_a ? C::tile_m : C::tile_n) / 64;

    const tb_sm90_params &p;
    const CUtensorMap &map;
    const tb_factor_loads &factor;
    Ring stages;

    // Nothing may be read until the grid before has ended, but it may be fetched. The workers that need the
    // same rows of a, or columns of b, take turns at its blocks.
    __device__ void warm_l2(FactorReader reader, const tb_tile &tile, int blocks) const {
        const tb_schedule &s = p.source.schedule;
        int turns = is_a ? s.tiles_n : s.band;
        int turn = (is_a ? tile.col / s.tile_n : tile.row / s.tile_m) % turns;
        reader.advance(turn);
#pragma unroll 1
        for (int block = turn; block < tb_min32(blocks, p.warm_blocks); block += turns, reader.advance(turns))
            if (ptx::elect_one())
                reader.for_each_box<most_boxes>(
                    0, 0, [&](uint32_t /*to*/, tb_box_origin at) { ptx::tma_prefetch(map, at); });
    }

    template <bool Shared>
    __device__ void load(FactorReader reader, int blocks) {
        const int32_t *plane_offsets = is_a ? p.planes.a_offsets : p.planes.b_offsets;
        int planes = C::summation == TB_SUM_PROMOTED ? p.planes.count : 1;
#pragma unroll 1
        for (int count = blocks * planes, term = 0; count > 0; count--, stages.advance()) {
            ptx::Barrier full = stages.full(stages.slot);
            int plane_offset = C::summation == TB_SUM_PROMOTED ? plane_offsets[term] : 0;
            stages.wait_until_empty();
            if (ptx::elect_one()) {
                full.arrive_expecting(factor.bytes);
                reader.for_each_box<most_boxes>(C::stage(stages.slot) + (is_a ? 0 : C::a_bytes), plane_offset,
                                                [&](uint32_t to, tb_box_origin at) {
                                                    Shared ? ptx::tma_load_for_pair(to, map, at, full)
                                                           : ptx::tma_load(to, map, at, full);
                                                });
            }
            if (++term == planes) {
                term = 0;
                reader.advance();
            }
        }
    }

  public:
    __device__ explicit Loader(const tb_sm90_params &p)
        : p(p), map(is_a ? p.a_map : p.b_map), factor(is_a ? p.a : p.b), stages(C::stage_ring(p)) {}

    __device__ __forceinline__ void run() {
        TileQueue queue = C::tile_queue(p);
        bool is_first = true;
        for (tb_tile tile; queue.pop_as_warp(tile); is_first = false) {
            C::narrow_to_block(p, tile);
            FactorReader reader(factor, tile, is_a ? tile.row : tile.col);
            int blocks = blocks_of(p, tile.k_end - tile.k_begin);
            if (is_first) {
                if (p.warm_blocks)
                    warm_l2(reader, tile, blocks);
                await_prior_grids();
            }
            factor.shared ? load<true>(reader, blocks) : load<false>(reader, blocks);
        }
        if (is_a && p.source.blocks_per_worker == 2)
            stages.drain(stages.size);
    }
};

} // namespace tb::sm90
