// f32 on the bf16 tensor cores, with no workspace: the factors are cut into three planes between the load and
// the wgmma. docs/precision.md has the arithmetic.
//
//     loaders --f32 a and b--> cutters --f32 a, planes of b--> consumers, which cut a in their registers
//
// A value that planes cannot carry becomes NaN, and a warp that finds a sum not finite starts over in plain
// FP32.
#pragma once

#include "methods/planes/bf16.cuh"
#include "sm90/epilogue.cuh"
#include "sm90/main_loop.cuh"
#include "sm90/plain_sum.cuh"
#include "sm90/wgmma_from_registers.cuh"

namespace tb::sm90 {

constexpr int plane_count = 3;

// The pieces of two neighbours along k, largest first. From 2^61 on a value overflows here, so no product can
// overflow in plain FP32 and yet go unnoticed in the tensor cores, whose products have a wider range.
__device__ __forceinline__ void cut_pair(float x, float y, uint32_t &high, uint32_t &middle, uint32_t &low) {
    constexpr float up = 0x1p67F, down = (1 << TB_BF16_GAIN_BITS) / up;
    x = __fmul_rn(__fmul_rn(x, up), down);
    y = __fmul_rn(__fmul_rn(y, up), down);
    high = planes::take_pieces(x, y);
    middle = planes::take_pieces(x, y);
    low = planes::take_pieces(x, y);
}

// The first k of the pair that lane 4 n + `lane` holds in quarter `quarter` of a block. Any order of k will
// do if both factors agree. With this one, a is read without bank conflicts in either layout.
__device__ constexpr int k_of_pair(int lane, int quarter) {
    return (2 * (lane % 2) + 20 * (lane / 2)) ^ (4 * quarter);
}

// Where a plane of b begins in a stage. A column's two larger planes take the place of its f32 values, and
// the smallest lies behind them all, in narrow lines.
constexpr uint32_t plane_line_bytes = TB_BLOCK_BYTES / 2;

template <class C>
__device__ constexpr uint32_t plane_offset(int plane) {
    return C::a_bytes + (plane < 2 ? plane * plane_line_bytes : C::tile_n * TB_BLOCK_BYTES);
}

// The warpgroup that turns b into planes with k contiguous. A thread takes a column, so a warp writes over
// only what it has read itself, in either layout. In a narrow tile, the warps take turns.
template <class C>
class Cutter {
    static constexpr int depth = TB_BLOCK_BYTES / sizeof(float), boxes = C::tile_n / 32, turns = 4 / boxes;

    const tb_sm90_params &p;
    const int box;
    int blocks_to_skip;
    Ring stages;

    __device__ __forceinline__ void read_column(uint32_t from, int lane, float (&x)[depth]) const {
        if (p.b.loads[TB_SM90_WHOLE].mn_major) {
#pragma unroll
            for (int k = 0; k < depth; k++)
                x[k] = __uint_as_float(
                    ptx::load_shared_32(((from + 4 * lane) ^ 16 * (k % 8)) + k * TB_BLOCK_BYTES));
            __syncwarp();
            return;
        }
        uint32_t first = from + tb_swizzle(lane * TB_BLOCK_BYTES, TB_BLOCK_BYTES);
#pragma unroll
        for (int k = 0; k < depth; k += 4) {
            uint4 four = ptx::load_shared_128(first ^ 4 * k);
            memcpy(&x[k], &four, sizeof four);
        }
    }

    __device__ __forceinline__ void cut_box(uint32_t stage) const {
        int lane = ptx::fresh_lane_id();
        float x[depth];
        read_column(stage + C::a_bytes + box * 32 * TB_BLOCK_BYTES, lane, x);
        int column = 32 * box + lane;
        uint32_t larger = stage + plane_offset<C>(0) + tb_swizzle(column * TB_BLOCK_BYTES, TB_BLOCK_BYTES);
        uint32_t smallest =
            stage + plane_offset<C>(2) + tb_swizzle(column * plane_line_bytes, plane_line_bytes);
#pragma unroll
        for (int quarter = 0; quarter < 4; quarter++) {
            uint32_t words[plane_count][4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                cut_pair(x[k_of_pair(i, quarter)], x[k_of_pair(i, quarter) + 1], words[0][i], words[1][i],
                         words[2][i]);
#pragma unroll
            for (int plane = 0; plane < plane_count; plane++)
                ptx::store_shared_128((plane < 2 ? larger : smallest) ^ 16 * (4 * (plane % 2) + quarter),
                                      {words[plane][0], words[plane][1], words[plane][2], words[plane][3]});
        }
        ptx::publish_to_async_proxy();
        __syncwarp();
    }

  public:
    __device__ Cutter(const tb_sm90_params &p, int warp)
        : p(p), box(warp % boxes), blocks_to_skip(warp / boxes), stages(C::stage_ring(p)) {}

    __device__ __forceinline__ void run() {
        TileQueue queue = C::tile_queue(p);
        for (tb_tile tile; queue.pop_as_warp(tile);) {
            C::narrow_to_block(p, tile);
            bool is_inside = tile.col + 32 * box < p.source.schedule.n;
#pragma unroll 1
            for (int blocks = blocks_of(p, tile.k_end - tile.k_begin); blocks > 0;
                 blocks--, stages.advance()) {
                stages.wait_until_full();
                if (is_inside && blocks_to_skip == 0)
                    cut_box(C::stage(stages.slot));
                blocks_to_skip = (blocks_to_skip + turns - 1) & (turns - 1);
                if (ptx::elect_one())
                    C::landing_ring(p).full(stages.slot).arrive();
            }
        }
    }
};

// The consumers' main loop. For two blocks at a time, the tensor cores sum the five smaller products and then
// the largest, and rounded additions take each run into the total. Other instructions issue at half their
// rate beside wgmma, so their number sets the pace.
template <class C>
class CuttingLoop {
    static constexpr int steps = 2;
    using Sums = float[C::sums_per_thread];
    using Pieces = uint32_t[steps][plane_count][4]; // of a, for one block

    const tb_sm90_params &p;
    Stages stages;
    const int warpgroup;
    const uint32_t first_of_a; // this lane's, in a stage

    static __device__ uint32_t offset_in_a(bool mn_major, int row, int k) {
        int line = mn_major ? row / 32 * 32 + k : row, place = mn_major ? row % 32 : k;
        return tb_swizzle(line * TB_BLOCK_BYTES + 4 * place, TB_BLOCK_BYTES);
    }

    __device__ void await_planes() const { C::landing_ring(p).full(stages.slot).wait(stages.lap); }

    // The steps from a lane's first element flip address bits, so they commute with the swizzle.
    __device__ __forceinline__ void read_a(float2 (&pairs)[4 * steps]) const {
        uint32_t stage = C::stage(stages.slot);
        if (p.a.loads[TB_SM90_WHOLE].mn_major) {
#pragma unroll
            for (int i = 0; i < 4 * steps; i++) {
                auto read = [&](int k) {
                    return __uint_as_float(
                        ptx::load_shared_32(stage + (first_of_a ^ offset_in_a(true, 8 * (i % 2), k % 8)) +
                                            k / 8 * 8 * TB_BLOCK_BYTES));
                };
                pairs[i] = {read(k_of_pair(0, i / 2)), read(k_of_pair(0, i / 2) + 1)};
            }
            return;
        }
#pragma unroll
        for (int i = 0; i < 4 * steps; i++)
            pairs[i] = *ptx::in_shared<const float2>(stage + (first_of_a ^ 4 * k_of_pair(0, i / 2)) +
                                                     8 * (i % 2) * TB_BLOCK_BYTES);
    }

    __device__ __forceinline__ void cut_next_block(Pieces &a) const {
        float2 pairs[4 * steps];
        stages.wait_until_full();
        read_a(pairs);
#pragma unroll
        for (int i = 0; i < 4 * steps; i++) {
            uint32_t (&words)[plane_count][4] = a[i / 4];
            cut_pair(pairs[i].x, pairs[i].y, words[0][i % 4], words[1][i % 4], words[2][i % 4]);
            for (auto &plane : words)
                ptx::pin(plane[i % 4]);
        }
    }

    template <bool Largest>
    static __device__ __forceinline__ void issue(Sums &run, const Pieces &a, int slot, bool accumulate) {
        ptx::wgmma_fence();
#pragma unroll
        for (int step = 0; step < steps; step++) {
            auto multiply = [&](int of_a, int of_b, bool keeps) {
                ptx::Descriptor b =
                    ptx::Descriptor::of(C::stage(0), false, of_b == 2).template moved<C::stage_bytes>(slot);
                ptx::wgmma_from_registers<TILEBLAS_BF16, C::tile_n>(
                    run, a[step][of_a], b.moved<16>(plane_offset<C>(of_b) / 16 + 2 * step).bits(), keeps);
            };
            multiply(Largest ? 0 : 1, Largest ? 0 : 1, accumulate || step > 0);
            if constexpr (!Largest) {
                multiply(2, 0, true);
                multiply(0, 2, true);
                multiply(1, 0, true);
                multiply(0, 1, true);
            }
        }
        ptx::wgmma_commit();
    }

    // Returns the slot of the block.
    __device__ __forceinline__ int begin_next_block(Sums &run, const Pieces &a, bool accumulate) {
        int slot = stages.slot;
        await_planes();
        issue<false>(run, a, slot, accumulate);
        stages.advance();
        return slot;
    }

    __device__ __forceinline__ void end_run(Sums &total, Sums &run, bool frees = false, int slot = 0) const {
        constexpr float weight = 1.0F / (INT64_C(1) << 2 * TB_BF16_GAIN_BITS);
        ptx::wgmma_wait<0>();
        if (frees)
            stages.release(slot);
#pragma unroll
        for (int i = 0; i < C::sums_per_thread; i++) {
            ptx::pin(run[i]);
            add_now(total[i], weight * run[i]);
        }
    }

    // The warpgroups take turns at the first run of a tile, so that one multiplies while the other writes.
    __device__ void await_turn() const { ptx::sync_threads_on(1 + warpgroup, 256); }
    __device__ void pass_turn_on() const {
        asm volatile("bar.arrive %0, 256;" ::"r"(2 - warpgroup) : "memory");
    }

    // The truncation within 64 large products is more than plain FP32's error in a short sum, which therefore
    // gets a run for each 32.
    __device__ __forceinline__ void multiply(Sums &total, int blocks, bool takes_turn) {
        const bool is_short = blocks < blocks_of(p, TB_SHORTEST_AUTO_SUM);
        Sums run = {};
        Pieces first, second;
        cut_next_block(first);
        if (takes_turn)
            await_turn();
#pragma unroll 1
        while (blocks > 1) {
            int first_slot = begin_next_block(run, first, false);
            cut_next_block(second);
            int second_slot = begin_next_block(run, second, true);
            end_run(total, run);
            if (takes_turn)
                pass_turn_on();
            takes_turn = false;
            issue<true>(run, first, first_slot, false);
            if (is_short)
                end_run(total, run);
            issue<true>(run, second, second_slot, !is_short);
            ptx::wgmma_wait<1>();
            stages.release(first_slot);
            blocks -= 2;
            if (blocks > 0)
                cut_next_block(first);
            end_run(total, run, true, second_slot);
        }
        if (blocks > 0) {
            int slot = begin_next_block(run, first, false);
            end_run(total, run);
            issue<true>(run, first, slot, false);
            end_run(total, run, true, slot);
        }
    }

    __device__ void pass_over(int count) {
#pragma unroll 1
        for (; count > 0; count--, stages.advance()) {
            await_planes();
            stages.release(stages.slot);
        }
    }

    // Lines outside the matrix may hold anything.
    static __device__ __forceinline__ bool are_finite(const Sums &total, const Strip &strip) {
        float probes[2] = {};
#pragma unroll
        for (int i = 0; i < C::sums_per_thread; i++)
            if (col_of(i) < strip.thread_cols())
                probes[half_of(i)] += total[i];
        return __all_sync(whole_warp,
                          isfinite((strip.has_row(0) ? probes[0] : 0) + (strip.has_row(1) ? probes[1] : 0)));
    }

    __device__ __forceinline__ void start_over(Sums &total, const Strip &strip, const tb_tile &tile) const {
        tileblas_matrix a = p.problem.a, b = p.problem.b;
        a.dtype = b.dtype = TILEBLAS_F32;
        sum_plainly<4>(total, tile.k_begin, tile.k_end, [&](int k, auto &of_a, auto &of_b) {
            a.data = element_at<float>(p.problem.a, 0, 0, k);
            b.data = element_at<float>(p.problem.b, 0, k, 0);
            of_a.read(a, strip);
            of_b.read(b, strip);
        });
    }

  public:
    __device__ CuttingLoop(const tb_sm90_params &p, int warp)
        : p(p), stages(p, C::stage_ring(p)), warpgroup(warp / 4),
          first_of_a(offset_in_a(p.a.loads[TB_SM90_WHOLE].mn_major, warp * TB_SM90_WARP_ROWS + lane_id() / 4,
                                 k_of_pair(lane_id() % 4, 0))) {
        if (warpgroup == 1)
            pass_turn_on();
    }

    __device__ __forceinline__ bool sum_tile(Sums &total, const tb_tile &tile, const Strip &strip) {
        int all = blocks_of(p, tile.k_end - tile.k_begin),
            blocks = needed_blocks(p, tile, warpgroup, all).count;
        transform(total, [](float /*old*/) { return 0.0F; });
        if (blocks == 0) {
            pass_over(all);
            return false;
        }
        multiply(total, blocks, blocks > 1 && tile.row + TB_SM90_WARPGROUP_ROWS < tile.row_end);
        if (TB_UNLIKELY(!are_finite(total, strip)))
            start_over(total, strip, tile);
        return true;
    }
};

} // namespace tb::sm90
