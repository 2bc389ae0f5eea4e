// The warpgroups that multiply: the one main loop, and what surrounds it for each tile.
#pragma once

#include "sm90/diagonal.cuh"
#include "sm90/epilogue.cuh"
#include "sm90/wgmma.cuh"
#include "sm90/writer.cuh"

namespace tb::sm90 {

template <tb_sm90_mma Mma>
using MmaTag = std::integral_constant<tb_sm90_mma, Mma>;

// Calls visit(MmaTag<mma>), for mma from First to Last.
template <int First, int Last, typename Visit>
__device__ __forceinline__ void with_mma(tb_sm90_mma mma, Visit visit) {
    constexpr int middle = (First + Last) / 2;
    if constexpr (First == Last)
        visit(MmaTag<tb_sm90_mma(First)>());
    else if (mma <= middle)
        with_mma<First, middle>(mma, visit);
    else
        with_mma<middle + 1, Last>(mma, visit);
}

template <class C>
class Consumer {
    using Sum = typename C::Sum;
    using Sums = Sum[C::sums_per_thread];
    using MmaSums = Sum[C::mma_n / 2];
    static constexpr int no_diagonal = -1, no_stage = -1;

    const tb_sm90_params &p;
    const int warp, warpgroup;
    Ring stages;
    Writer<C> writer;

    // Tells the loaders of the whole worker, since a stage may be filled by both.
    __device__ void release(int slot) const {
        if (lane_id() < p.source.blocks_per_worker)
            stages.empty(slot).arrive_in_block(lane_id());
    }

    __device__ void pass_over(int stage_count) {
#pragma unroll 1
        for (; stage_count > 0; stage_count--, stages.advance()) {
            stages.wait_until_full();
            release(stages.slot);
        }
    }

    template <tb_sm90_mma Mma>
    static __device__ void issue_block(MmaSums &sums, uint32_t a, uint32_t b, bool accumulate) {
        constexpr bool a_mn_major = Mma <= TB_MMA_BF16_MN_MN && Mma / 2 % 2;
        constexpr bool b_mn_major = Mma <= TB_MMA_BF16_MN_MN && Mma % 2;
        ptx::wgmma_fence();
#pragma unroll
        for (int step = 0; step < TB_SM90_BLOCK_BYTES / 32; step++) {
            // A step along k is 32 bytes of a line, or 16 lines.
            auto at = [&](uint32_t slab, bool mn_major) {
                return ptx::wgmma_descriptor(slab, mn_major) +
                       step * (mn_major ? 16 * TB_SM90_BLOCK_BYTES : 32) / 16;
            };
            ptx::wgmma<Mma, C::mma_n>(sums, at(a, a_mn_major), at(b, b_mn_major), accumulate || step > 0);
        }
        ptx::wgmma_commit();
    }

    template <typename Visit>
    __device__ void with_this_mma(Visit visit) const {
        if constexpr (C::summation == TB_SUM_INTEGER)
            visit(MmaTag<TB_MMA_I8>());
        else if constexpr (C::summation == TB_SUM_PROMOTED)
            with_mma<C::parts == 1 ? TB_MMA_F16_K_K : TB_MMA_E4M3_E4M3, TB_MMA_E5M2_E5M2>(p.mma, visit);
        else if (p.mma == TB_MMA_TF32)
            visit(MmaTag<TB_MMA_TF32>());
        else
            with_mma<TB_MMA_F16_K_K, TB_MMA_BF16_MN_MN>(p.mma, visit);
    }

    // The main loop, over the next `count` stages and one part of the tile's width. A block of wgmma is
    // always in flight while the warp frees the stage before it. The stages are used up by the last part.
    template <tb_sm90_mma Mma>
    __device__ void multiply_with(MmaSums &sums, int count, int part, bool accumulate) {
        bool frees = part == C::parts - 1;
        Ring ring = stages;
        int previous = no_stage;
#pragma unroll 1
        do {
            uint32_t a = C::stage(ring.slot) + warpgroup * C::slab_bytes;
            uint32_t b = C::stage(ring.slot) + C::a_bytes + part * C::mma_n * TB_SM90_BLOCK_BYTES;
            if (part == 0)
                ring.wait_until_full();
            issue_block<Mma>(sums, a, b, accumulate || previous != no_stage);
            if (previous != no_stage) {
                ptx::wgmma_wait<1>();
                if (frees)
                    release(previous);
            }
            previous = ring.slot;
            ring.advance();
        } while (--count > 0);
        ptx::wgmma_wait<0>();
#pragma unroll
        for (Sum &sum : sums)
            ptx::pin(sum);
        if (frees) {
            release(previous);
            stages = ring;
        }
    }

    __device__ void multiply(MmaSums &sums, int count, int part, bool accumulate) {
        with_this_mma([&](auto mma) { multiply_with<decltype(mma)::value>(sums, count, part, accumulate); });
    }

    // Leaves the main loop after each block for as long as the previous tile has chunks to write, and before
    // the diagonal. Meanwhile the other warpgroup keeps the tensor cores busy.
    __device__ void multiply_directly(Sums &sums, int blocks, int diagonal) {
#pragma unroll 1
        for (int done = 0, step; done < blocks; done += step) {
            step = writer.is_busy() ? 1 : (diagonal > done ? diagonal : blocks) - done;
            if (done == diagonal) {
                stages.wait_until_full();
                mask_diagonal(p, C::stage(stages.slot) + warpgroup * C::slab_bytes, warpgroup);
            }
            multiply(sums, step, 0, done > 0);
            if (writer.is_busy())
                writer.write_chunk();
        }
    }

    // Scales for single blocks of k apply to the block's sums, the others to the total.
    __device__ void multiply_promoting(Sums &total, const Strip &strip, int first_block, int blocks) {
        const tileblas_matrix &a_scale = p.problem.a_scale, &b_scale = p.problem.b_scale;
        MmaSums partial = {};
#pragma unroll 1
        for (int block = first_block; block < first_block + blocks; block++) {
#pragma unroll 1
            for (int run = 0; run < (C::parts == 1 ? p.planes.runs : 1); run++) {
                RowValues<float> weights(p.planes.run_weights[run]);
                if (a_scale.cols > 1)
                    weights.read(a_scale, strip, block);
#pragma unroll
                for (int part = 0; part < C::parts; part++) {
                    float *sums = &total[part * C::mma_n / 2];
                    ColumnValues<float, C::mma_n> by_column;
                    if (b_scale.rows > 1)
                        by_column.read(b_scale, strip, block, part * C::mma_n);
                    multiply(partial, C::parts == 1 ? p.planes.run_terms[run] : 1, part, false);
                    if (b_scale.rows > 1)
                        by_column.for_each_sum([&](int i, float scale) { partial[i] *= scale; });
#pragma unroll
                    for (int i = 0; i < C::mma_n / 2; i++)
                        sums[i] += weights.for_sum(i) * partial[i];
                }
            }
            if (C::overlaps_stores && writer.is_busy())
                writer.write_chunk();
        }
        if (a_scale.cols == 1) {
            RowValues<float> by_row;
            by_row.read(a_scale, strip, 0);
#pragma unroll
            for (int i = 0; i < C::sums_per_thread; i++)
                total[i] *= by_row.for_sum(i);
        }
        if (b_scale.rows == 1) {
            ColumnValues<float, C::tile_n> by_column;
            by_column.read(b_scale, strip, 0, 0);
            by_column.for_each_sum([&](int i, float scale) { total[i] *= scale; });
        }
    }

    // The blocks of a tile that this warpgroup needs: none if it lies outside, and in a triangle not those of
    // the other warpgroup's diagonal.
    struct Blocks {
        int first, count, diagonal;
    };

    __device__ Blocks needed_blocks(const tb_tile &tile, int all) const {
        int row = tile.row + warpgroup * TB_SM90_WARPGROUP_ROWS;
        if (row >= tile.row_end || tile.col >= p.source.schedule.n)
            return {0, 0, no_diagonal};
        if (p.source.schedule.form != TB_TRIANGULAR)
            return {0, all, no_diagonal};
        if (p.source.schedule.lower) {
            int count = tb_min32(all, blocks_of(p, row + TB_SM90_WARPGROUP_ROWS));
            return {0, count, p.masks_diagonal ? count - 1 : no_diagonal};
        }
        int first = (row - tile.k_begin) >> p.block_k_log2;
        return {first, all - first, p.masks_diagonal ? 0 : no_diagonal};
    }

    __device__ void sum_tile(Sums &sums, const tb_tile &tile, const Strip &strip) {
        constexpr bool promoted = C::summation == TB_SUM_PROMOTED;
        int all = blocks_of(p, tile.k_end - tile.k_begin), terms = promoted ? p.planes.terms : 1;
        Blocks blocks = needed_blocks(tile, all);
        pass_over(blocks.first * terms);
        if (promoted || blocks.count == 0)
            transform(sums, [](Sum /*old*/) { return Sum(0); });
        if (blocks.count > 0) {
            if constexpr (promoted)
                multiply_promoting(sums, strip, (tile.k_begin >> p.block_k_log2) + blocks.first,
                                   blocks.count);
            else
                multiply_directly(sums, blocks.count, blocks.diagonal);
        }
        pass_over((all - blocks.first - blocks.count) * terms);
    }

  public:
    __device__ Consumer(const tb_sm90_params &p, int warp)
        : p(p), warp(warp), warpgroup(warp / 4), stages(C::stage_ring(p)), writer(p, warp) {}

    __device__ void run() {
        TileQueue queue = C::tile_queue(p);
        Sums sums = {};
        await_prior_grids();
        for (tb_tile tile; queue.pop_as_warp(tile);) {
            C::narrow_to_block(p, tile);
            int row = tile.row + warp * TB_SM90_WARP_ROWS;
            Strip strip = {tile.matrix, row, tile.col, tile.row_end - row, p.source.schedule.n - tile.col};
            sum_tile(sums, tile, strip);
            if (C::overlaps_stores)
                writer.flush();
            apply_epilogue(p, strip, sums);
            strip.matrix += tile.slice * p.source.schedule.count;
            writer.take(sums, strip);
            if (!C::overlaps_stores)
                writer.flush();
        }
        writer.finish();
    }
};

} // namespace tb::sm90
