// The warps that keep the stages full, one for each factor. A small tile uses up a stage in some 200 clocks,
// so the loop over k decides nothing that could be decided before it.
#pragma once

#include "cuda/ptx/tma.cuh"
#include "sm90/config.cuh"

namespace tb::sm90 {

enum class Factor { a, b };

template <class C, Factor Which, bool Shared>
__device__ __forceinline__ void load_tiles(const tb_sm90_params &p) {
    constexpr bool is_a = Which == Factor::a;
    constexpr int most_boxes = (is_a ? C::tile_m : C::tile_n) / 64;
    const CUtensorMap &map = is_a ? p.a_map : p.b_map;
    const tb_sm90_factor factor = is_a ? p.a : p.b;
    const int32_t *plane_offsets = is_a ? p.planes.a_offsets : p.planes.b_offsets;
    const int terms = C::summation == TB_SUM_PROMOTED ? p.planes.terms : 1;
    const int first_row = Shared ? int(ptx::cluster_rank()) * factor.box_rows : 0;
    const uint32_t offset = (is_a ? 0 : C::a_bytes) + first_row * TB_SM90_BLOCK_BYTES;
    const int outer_step = factor.mn_major << p.block_k_log2, inner_step = !factor.mn_major << p.block_k_log2;
    TileQueue queue = C::tile_queue(p);
    Ring stages = C::stage_ring(p);

    for (tb_tile tile; queue.pop_as_warp(tile);) {
        C::narrow_to_block(p, tile);
        int position = is_a ? tile.row : tile.col;
        int inner = factor.mn_major ? position : tile.k_begin;
        int outer = (factor.mn_major ? tile.k_begin : position) + first_row;
        tb_box_origin origin = p.source.schedule.form == TB_RAGGED_K
                                   ? tb_clipped_origin(inner, outer, tile.k_end)
                                   : tb_box_origin{inner, outer, factor.batched ? tile.matrix : 0, 0};
        int count = blocks_of(p, tile.k_end - tile.k_begin) * terms;
        await_prior_grids();
#pragma unroll 1
        for (int term = 0; count > 0; count--, stages.advance()) {
            ptx::Barrier full = stages.full(stages.slot);
            tb_box_origin at = origin;
            at.inner += C::summation == TB_SUM_PROMOTED ? plane_offsets[term] : 0;
            stages.wait_until_empty();
            if (ptx::elect_one()) {
                full.arrive_expecting(factor.bytes);
#pragma unroll
                for (int box = 0; box < most_boxes; box++, at.inner += 64) {
                    if (box > 0 && box >= factor.boxes)
                        break;
                    uint32_t to = C::stage(stages.slot) + offset + box * C::slab_bytes;
                    Shared ? ptx::tma_load_for_pair(to, map, at, full) : ptx::tma_load(to, map, at, full);
                }
            }
            if (++term == terms) {
                term = 0;
                origin.inner += inner_step;
                origin.outer += outer_step;
            }
        }
    }
}

template <class C, Factor Which>
__device__ __forceinline__ void load_factor(const tb_sm90_params &p) {
    if ((Which == Factor::a ? p.a : p.b).shared)
        load_tiles<C, Which, true>(p);
    else
        load_tiles<C, Which, false>(p);
}

} // namespace tb::sm90
