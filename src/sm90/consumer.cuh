// The warpgroups that multiply: what surrounds the main loop for each tile and each way of summing.
#pragma once

#include "sm90/epilogue.cuh"
#include "sm90/main_loop.cuh"
#include "sm90/overflow.cuh"
#include "sm90/residues.cuh"
#include "sm90/scales.cuh"
#include "sm90/swiglu.cuh"
#include "sm90/writer.cuh"

namespace tb::sm90 {

// Clears the other triangle of a's diagonal block in shared memory, where it may hold anything, NaN included.
// From a whole warpgroup, for its 64 x 64 slab of 16-bit elements.
__device__ __forceinline__ void mask_diagonal(const tb_sm90_params &p, uint32_t slab, int warpgroup) {
    uint32_t one = p.problem.a.dtype == TILEBLAS_F16 ? 0x3C00 : 0x3F80;
    // Seen along a line of the slab, the triangle lies either before the diagonal or after it.
    int outside = p.problem.lower != p.a.loads[TB_SM90_WHOLE].mn_major ? 1 : -1;
    auto masked = [&](uint32_t element, int past_diagonal) {
        if (past_diagonal == 0 && p.problem.unit_diagonal)
            return one;
        return past_diagonal * outside > 0 ? 0 : element;
    };
#pragma unroll 1
    for (int unit = int(threadIdx.x % 128); unit < 64 * 8; unit += 128) {
        uint32_t address = slab + tb_swizzle(16 * unit, TB_BLOCK_BYTES);
        int past_diagonal = 8 * (unit % 8) - unit / 8;
        auto masked_pair = [&](uint32_t word, int i) {
            return masked(word & 0xFFFF, past_diagonal + i) | masked(word >> 16, past_diagonal + i + 1) << 16;
        };
        uint4 v = ptx::load_shared_128(address);
        ptx::store_shared_128(address, make_uint4(masked_pair(v.x, 0), masked_pair(v.y, 2),
                                                  masked_pair(v.z, 4), masked_pair(v.w, 6)));
    }
    ptx::publish_to_async_proxy();
    ptx::sync_threads_on(1 + warpgroup, 128);
}

// with_mma() for 16-bit factors where k is contiguous in a.
template <typename Visit>
__device__ __forceinline__ void with_k_major_a(tb_sm90_mma mma, Visit visit) {
    if (mma < TB_MMA_BF16_K_K)
        with_mma<TB_MMA_F16_K_K, TB_MMA_F16_K_MN>(mma, visit);
    else
        with_mma<TB_MMA_BF16_K_K, TB_MMA_BF16_K_MN>(mma, visit);
}

template <typename Visit>
__device__ __forceinline__ void with_fp8(tb_sm90_mma mma, Visit visit) {
    with_mma<TB_MMA_E4M3_E4M3, TB_MMA_E5M2_E5M2>(mma, visit);
}

template <class C, class Loop>
class Consumer {
    using Sum = typename C::Sum;
    using Sums = Sum[C::sums_per_thread];

    static constexpr bool has_swiglu = C::has(TB_SM90_SWIGLU | TB_SM90_SWIGLU_GRADIENT),
                          reduces = C::has(TB_SM90_REDUCES);

    const tb_sm90_params &p;
    const int warp, warpgroup;
    Loop loop;
    std::conditional_t<has_swiglu, SwigluWriter<C>, std::conditional_t<reduces, ResidueWriter<C>, Writer<C>>>
        writer;

    static __device__ void clear(Sums &sums) {
        transform(sums, [](Sum /*old*/) { return Sum(0); });
    }

    // Between blocks of k. Meanwhile the other warpgroup keeps the tensor cores busy.
    __device__ __forceinline__ void write_some_of_last_tile() {
        if (C::overlaps_stores && writer.is_busy())
            writer.write_some();
    }

    template <typename Visit>
    __device__ __forceinline__ void with_direct_mma(Visit visit) const {
        if constexpr (C::summation == TB_SUM_INTEGER)
            with_mma<TB_MMA_I8, TB_MMA_I8>(p.mma, visit);
        else if constexpr (C::sparse || has_swiglu)
            with_k_major_a(p.mma, visit);
        else
            with_mma<C::has(TB_SM90_GATHERS) ? TB_MMA_F16_K_K : TB_MMA_TF32, TB_MMA_BF16_MN_MN>(p.mma, visit);
    }

    // The second warpgroup saves its last blocks until the first has issued all its own, so that each changes
    // tiles while the other multiplies. With more blocks than stages, the first cannot signal twice in a row.
    __device__ bool staggers(const tb_tile &tile, int blocks) const {
        return C::consumers == 2 && p.source.schedule.structure != TB_TRIANGULAR && blocks > p.stages &&
               tile.row + TB_SM90_WARPGROUP_ROWS < tile.row_end;
    }

    // The main loop runs undisturbed once the last tile is written, but for one stop: at the diagonal, or to
    // stagger. SwiGLU's writes are too long for the other warpgroup to cover, and so are any beside the short
    // blocks of a sparse product. They run beside this one's wgmma too.
    __device__ __forceinline__ void sum_directly(Sums &sums, const tb_tile &tile, Blocks blocks) {
        constexpr bool writes_in_loop = has_swiglu || C::sparse;
        constexpr bool masks = !C::has(TB_SM90_GATHERS | TB_SM90_REDUCES | TB_SM90_SPARSE);
        constexpr int saved_blocks = 2, stagger_barrier = 3; // 1 and 2 are the warpgroups' own
        bool staggered = staggers(tile, blocks.count);
        int pause = blocks.count - saved_blocks + (C::sparse ? blocks.count & 1 : 0);
        int stop = staggered && warpgroup == 1 ? pause : blocks.diagonal;
#pragma unroll 1
        for (int done = 0, step; done < blocks.count; done += step) {
            step = !writes_in_loop && writer.is_busy() ? 1 : (stop > done ? stop : blocks.count) - done;
            if (done == stop && staggered)
                ptx::sync_threads_on(stagger_barrier, 256);
            else if (masks && TB_UNLIKELY(done == stop))
                mask_diagonal(p, loop.next_slab(), warpgroup);
            auto write = [&] {
                if (writes_in_loop)
                    write_some_of_last_tile();
            };
            auto signal = [&] {
                if (staggered && warpgroup == 0 && done + step == blocks.count)
                    ptx::arrive_on(stagger_barrier, 256);
            };
            with_direct_mma(
                [&](auto mma) { loop.template multiply<mma.value>(sums, step, done > 0, write, signal); });
            if (!writes_in_loop)
                write_some_of_last_tile();
        }
    }

    template <tb_sm90_mma Mma>
    __device__ __forceinline__ void sum_planes(Sums &total, int blocks) {
        Sums partial = {};
#pragma unroll 1
        for (int runs = blocks * p.planes.runs, run = 0; runs > 0; runs--, run ^= p.planes.runs - 1) {
            float weight = p.planes.run_weights[run];
            loop.template multiply_run<Mma>(partial, p.planes, run);
#pragma unroll
            for (int i = 0; i < C::sums_per_thread; i++)
                total[i] += weight * partial[i];
        }
    }

    // FP8 wgmma keeps only about 14 bits of a sum, so it gets one block at a time.
    template <tb_sm90_mma Mma>
    __device__ __forceinline__ void sum_fp8(Sums &total, int blocks) {
        float partial[C::mma_n / 2] = {};
#pragma unroll 1
        for (; blocks > 0; blocks--) {
            loop.await_stage();
#pragma unroll
            for (int part = 0; part < C::parts; part++) {
                loop.template multiply_part<Mma>(partial, part);
#pragma unroll
                for (int i = 0; i < C::mma_n / 2; i++)
                    add_now(total[part * C::mma_n / 2 + i], partial[i]);
            }
        }
    }

    template <tb_sm90_mma Mma>
    __device__ __forceinline__ void sum_fp8_by_squares(Sums &total, int blocks) {
        float partial[C::mma_n / 2] = {};
#pragma unroll 1
        for (; blocks > 0; blocks--) {
            SquareScales<C> scales({p, loop.await_stage()});
#pragma unroll
            for (int part = 0; part < C::parts; part++) {
                loop.template multiply_part<Mma>(partial, part);
                scales.add_scaled(total, partial, part);
            }
        }
        transform(total, [](float x) { return x * (1 / SquareScales<C>::gain); });
    }

    // Two operations for each sum take longer than the other warpgroup's block, so they run beside this one's
    // too, for as many blocks at a time as ptxas can schedule without a spill.
    template <tb_sm90_mma Mma>
    __device__ __forceinline__ void sum_fp8_by_columns(Sums &total, int blocks, bool has_rows) {
        constexpr int together = 4;
        Sums partial[2] = {};
        auto scales_of = [&](const Ring &at) { return ColumnScales<C>({p, at}); };
#pragma unroll 1
        for (; blocks >= together; blocks -= together)
            loop.template add_each<Mma, together>(total, partial, scales_of, has_rows);
#pragma unroll 1
        for (; blocks > 0; blocks--)
            loop.template add_each<Mma, 1>(total, partial, scales_of, has_rows);
    }

    template <tb_sm90_mma Mma>
    __device__ __forceinline__ void sum_fp8_scaling_blocks(Sums &total, const Strip &strip, int blocks) {
        if constexpr (TB_SM90_SCALES_COLUMNS(C::tile_n))
            if (p.b_scale_by_column)
                return sum_fp8_by_columns<Mma>(total, blocks, strip.rows > 0);
        sum_fp8_by_squares<Mma>(total, blocks);
    }

    __device__ __forceinline__ void sum_promoting(Sums &total, const tb_tile &tile, const Strip &strip,
                                                  int blocks) {
        clear(total);
        if (C::parts == 1 && p.mma < TB_MMA_E4M3_E4M3) {
            if constexpr (C::parts == 1)
                with_mma<TB_MMA_F16_K_K, TB_MMA_BF16_MN_MN>(
                    p.mma, [&](auto mma) { sum_planes<mma.value>(total, blocks); });
        } else if (C::loads_scales(p)) {
            if constexpr (TB_SM90_SCALES_BLOCKS(C::tile_n))
                with_fp8(p.mma, [&](auto mma) { sum_fp8_scaling_blocks<mma.value>(total, strip, blocks); });
        } else {
            with_fp8(p.mma, [&](auto mma) { sum_fp8<mma.value>(total, blocks); });
        }
        if (TB_UNLIKELY(p.scales_total))
            scale_total(p, strip, total);
        if (TB_UNLIKELY(C::loads_scales(p) && may_have_overflowed(p.problem, strip, total)))
            sum_scaled_elements(p.problem, tile, strip, total);
    }

    // Returns false, and leaves the sums as they are, for a zero product.
    __device__ __forceinline__ bool sum_tile(Sums &sums, const tb_tile &tile, const Strip &strip) {
        constexpr bool promoted = C::summation == TB_SUM_PROMOTED;
        int all = blocks_of(p, tile.k_end - tile.k_begin), planes = promoted ? p.planes.count : 1;
        Blocks blocks = needed_blocks(p, tile, warpgroup, all);
        loop.pass_over(blocks.first * planes);
        if constexpr (!promoted)
            sum_directly(sums, tile, blocks);
        else if (blocks.count > 0)
            sum_promoting(sums, tile, strip, blocks.count);
        loop.pass_over((all - blocks.first - blocks.count) * planes);
        return blocks.count > 0;
    }

    __device__ __forceinline__ Strip strip_of(const tb_tile &tile) const {
        int first = warp * TB_SM90_WARP_ROWS, rows = tile.row_end - tile.row,
            cols = p.source.schedule.n - tile.col;
        if constexpr (C::widens) // the transpose
            return {tile.matrix, tile.col + first, tile.row,
                    tb_min32(cols, TB_SM90_WIDENED_LINES(C::tile_n)) - first, tb_min32(rows, C::tile_n)};
        else
            return {tile.matrix, tile.row + first, tile.col, rows - first, cols};
    }

  public:
    __device__ Consumer(const tb_sm90_params &p, int warp)
        : p(p), warp(warp), warpgroup(warp / 4), loop(p, warp), writer(p, warp) {}

    __device__ __forceinline__ void run() {
        TileQueue queue = C::tile_queue(p);
        Sums sums = {};
        await_prior_grids();
        for (tb_tile tile; queue.pop_as_warp(tile);) {
            C::narrow_to_block(p, tile);
            Strip strip = strip_of(tile);
            bool has_product;
            if constexpr (C::cuts || C::widens)
                has_product = loop.sum_tile(sums, tile, strip);
            else
                has_product = sum_tile(sums, tile, strip);
            if (C::overlaps_stores && TB_UNLIKELY(writer.is_busy()))
                writer.flush();
            if (TB_UNLIKELY(strip.rows > 0 && (p.has_epilogue || !has_product))) {
                auto scalars = Scalars<Sum>::read(p.problem);
                if (!has_product || scalars.drops_product)
                    clear(sums);
                apply_epilogue<has_swiglu || reduces>(p, scalars, strip, sums);
            }
            strip.matrix += tile.slice * p.source.schedule.count;
            writer.take(sums, strip);
            if (!C::overlaps_stores)
                writer.flush();
        }
        writer.finish();
    }
};

} // namespace tb::sm90
