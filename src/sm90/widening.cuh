// The consumers' main loops for 16-bit activations times FP4 weights, which they widen and scale in their
// registers (sm90/fp4.cuh).
#pragma once

#include "sm90/epilogue.cuh"
#include "sm90/fp4.cuh"
#include "sm90/main_loop.cuh"
#include "sm90/wgmma_from_registers.cuh"

namespace tb::sm90 {

// While the tensor cores multiply a unit, which is 32 of k, a warp widens the next. In each box, the four
// lanes that share two lines read the scales for one step of 16 each.
template <class C>
class WideningLoop {
    using Stage = WideningStage<C>;
    using Sums = float[C::sums_per_thread];
    using Steps = uint32_t[2][4];
    using Scales = ScaleReader<Stage::boxes, 2>;
    static constexpr int units = 2 * Stage::boxes;

    const tb_sm90_params &p;
    Stages stages;
    const uint32_t first_weights; // of this lane's upper line, in a stage

    struct Unit {
        uint4 lines[2];
        uint32_t scales[2]; // for each step
    };

    __device__ __forceinline__ Unit read(int unit, uint32_t scales) const {
        uint32_t address = C::stage(stages.slot) + Stage::weights + (first_weights ^ 16 * unit);
        return {{ptx::load_shared_128(address), ptx::load_shared_128(address + 8 * Stage::line_bytes)},
                {__shfl_sync(whole_warp, scales, 2 * (unit % 2), 4),
                 __shfl_sync(whole_warp, scales, 2 * (unit % 2) + 1, 4)}};
    }

    // Every word of a line has one byte for each of its four lanes.
    template <tileblas_dtype Type>
    static __device__ __forceinline__ void widen(Steps &steps, const Unit &unit) {
        using W = Widener<Type>;
#pragma unroll
        for (int step = 0; step < 2; step++) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const uint4 &line = unit.lines[i % 2];
                uint32_t word = step == 0 ? (i < 2 ? line.x : line.y) : (i < 2 ? line.z : line.w);
                steps[step][i] = W::times_half(W::times(W::spread_byte(word, lane_id() % 4), W::gain),
                                               unit.scales[step], i % 2);
                ptx::pin(steps[step][i]);
            }
        }
    }

    template <tileblas_dtype Type>
    __device__ __forceinline__ void issue(Sums &sums, const Steps &steps, int unit, bool accumulate) const {
        ptx::Descriptor box = ptx::Descriptor::of(C::stage(0) + unit / 2 * Stage::box_bytes, false)
                                  .moved<C::stage_bytes>(stages.slot);
        ptx::wgmma_fence();
#pragma unroll
        for (int step = 0; step < 2; step++)
            ptx::wgmma_from_registers<Type, C::tile_n>(sums, steps[step],
                                                       box.moved<32>(2 * (unit % 2) + step).bits(),
                                                       accumulate || unit + step > 0);
        ptx::wgmma_commit();
    }

    template <tileblas_dtype Type>
    __device__ __forceinline__ void multiply(Sums &sums, int blocks, Scales &reader) {
        int previous = -1;
#pragma unroll 1
        do {
            uint32_t scales[Stage::boxes][1];
            reader.template take<Type>(scales, has_mx_scales(p));
            stages.wait_until_full();
            Unit next = read(0, scales[0][0]);
            Steps steps[2];
#pragma unroll
            for (int unit = 0; unit < units; unit++) {
                Unit now = next;
                if (unit + 1 < units)
                    next = read(unit + 1, scales[(unit + 1) / 2][0]);
                widen<Type>(steps[unit % 2], now);
                issue<Type>(sums, steps[unit % 2], unit, previous >= 0);
                ptx::wgmma_wait<1>();
                if (unit == 0 && previous >= 0)
                    stages.release(previous);
            }
            previous = stages.slot;
            stages.advance();
        } while (--blocks > 0);
        ptx::wgmma_wait<0>();
        stages.release(previous);
#pragma unroll
        for (float &sum : sums)
            ptx::pin(sum);
    }

  public:
    __device__ WideningLoop(const tb_sm90_params &p, int warp)
        : p(p), stages(p, C::stage_ring(p)),
          first_weights(tb_swizzle((warp * TB_SM90_WARP_ROWS + lane_id() / 4) * Stage::line_bytes,
                                   Stage::line_bytes)) {}

    __device__ __forceinline__ bool sum_tile(Sums &sums, const tb_tile &tile, const Strip &strip) {
        int blocks = blocks_of(p, tile.k_end - tile.k_begin);
        if (blocks == 0)
            return false;
        Scales reader(p, tile, strip.thread_row(0), 16 * (lane_id() % 4), Stage::box_depth,
                      2 * Stage::box_depth);
        if (p.problem.b.dtype == TILEBLAS_F16)
            multiply<TILEBLAS_F16>(sums, blocks, reader);
        else
            multiply<TILEBLAS_BF16>(sums, blocks, reader);
        return true;
    }
};

// For 16 rows of activations, where widening sets the pace. With mma.sync a lane may take any k, so it widens
// whole words, which have one scale. The warpgroups take the stages in turn, and a warp half of a stage's
// lines and half of its k.
template <class C>
class ThinWideningLoop {
    using Stage = WideningStage<C>;
    using WarpSums = float[2][2][4]; // for 16 lines of the weights and 8 rows of the activations
    static_assert(C::tile_n == 16 && Stage::lines == 64 && Stage::depth == 256 && C::consumer_warps == 8);

    const tb_sm90_params &p;
    const int warp;
    Stages stages;
    uint32_t weights, activations; // this lane's first, in a stage

    // A lane has lines 8 apart, and two steps of 16 that are neighbours. In this order of lines and steps, no
    // load meets a bank conflict.
    static __device__ int line_of_lane() { return int(__brev(lane_id() / 4) >> 29); }
    __device__ int first_line() const { return warp % 2 * 32 + line_of_lane(); }
    __device__ int first_k() const { return warp / 2 % 2 * 128 + lane_id() % 4 * 32 + (lane_id() & 2) * 8; }

    template <typename T>
    __device__ T read(uint32_t offset) const {
        return *ptx::in_shared<const T>(C::stage(stages.slot) + offset);
    }

    // A word of each line, and the same 8 of k of two rows of the activations.
    template <tileblas_dtype Type, bool HaveGain>
    static __device__ __forceinline__ void multiply_words(float (&sums)[2][4], uint32_t upper, uint32_t lower,
                                                          uint32_t scales, const uint4 (&rows)[2]) {
        using W = Widener<Type>;
#pragma unroll
        for (int pair = 0; pair < 2; pair++) {
            uint32_t a[4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                uint32_t tiny = W::spread_in_turn(i % 2 ? lower : upper, 2 * pair + i / 2);
                a[i] = W::times_half(HaveGain ? tiny : W::times(tiny, W::gain), scales, i % 2);
            }
#pragma unroll
            for (int i = 0; i < 2; i++)
                ptx::mma_16_deep<Type>(sums[i], a, pair ? rows[i].z : rows[i].x,
                                       pair ? rows[i].w : rows[i].y);
        }
    }

    template <tileblas_dtype Type, bool HaveGain, int Count>
    __device__ __forceinline__ void multiply_stage(WarpSums &sums, const uint32_t (&scales)[Count][2]) const {
#pragma unroll
        for (int step = 0; step < 2; step++) {
            uint2 lines[4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                lines[i] = read<uint2>(Stage::weights + (weights ^ 8 * step) + 8 * i * Stage::line_bytes);
#pragma unroll
            for (int word = 0; word < 2; word++) {
                uint32_t first = activations ^ 16 * (2 * step + word);
                uint4 rows[] = {read<uint4>(first), read<uint4>(first + 8 * TB_BLOCK_BYTES)};
#pragma unroll
                for (int i = 0; i < 2; i++)
                    multiply_words<Type, HaveGain>(sums[i], word ? lines[2 * i].y : lines[2 * i].x,
                                                   word ? lines[2 * i + 1].y : lines[2 * i + 1].x,
                                                   scales[step % Count][i], rows);
            }
        }
    }

    // MX scales are mostly small enough to take in the gain, which saves a multiplication.
    template <tileblas_dtype Type, bool AreMx>
    __device__ __forceinline__ void multiply(WarpSums &sums, const tb_tile &tile, int blocks) {
        using W = Widener<Type>;
        constexpr int count = AreMx ? 1 : 2, turn = 2 * Stage::depth;
        int k = warp / 4 * Stage::depth + (AreMx ? first_k() & -32 : first_k());
        ScaleReader<count, 4> reader(p, tile, tile.col + first_line(), k, AreMx ? turn : (k ^ 16) - k,
                                     AreMx ? 2 * turn : turn);
#pragma unroll 1
        for (int block = 0; block < blocks; block++, stages.advance()) {
            stages.wait_until_full();
            if (block % 2 == warp / 4) {
                uint32_t scales[count][2];
                reader.template take<Type>(scales, AreMx);
                if (AreMx && __all_sync(whole_warp,
                                        __vmaxu2(__vmaxu2(scales[0][0], scales[0][1]), W::two) == W::two)) {
                    for (uint32_t &pair : scales[0])
                        pair = W::times(pair, W::gain);
                    multiply_stage<Type, true>(sums, scales);
                } else {
                    multiply_stage<Type, false>(sums, scales);
                }
            }
            __syncwarp();
            stages.release(stages.slot);
        }
    }

    // The first four warps get the sums of their strips, by way of all the warps' output buffers.
    __device__ __forceinline__ void add_up(float (&total)[C::sums_per_thread], const WarpSums &sums) const {
        auto place = [](int owner, int lines, int rows, int lane) {
            return ptx::in_shared<float4>(C::output_buffers(owner)) + 32 * (2 * lines + rows) + lane;
        };
        if (ptx::elect_one())
            ptx::tma_wait_for_stores<0>();
        __syncwarp();
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const float (&four)[4] = sums[i / 2][i % 2];
            *place(warp, i / 2, i % 2, 4 * line_of_lane() + lane_id() % 4) = {four[0], four[1], four[2],
                                                                              four[3]};
        }
        ptx::sync_threads_on(1, 32 * C::consumer_warps);
        transform(total, [](float /*old*/) { return 0.0F; });
#pragma unroll
        for (int i = 0; i < 8 && warp < 4; i++) {
            float4 four = *place(i / 2 * 2 + warp / 2, warp % 2, i % 2, lane_id());
            float *to = total + 4 * (i % 2);
            to[0] += four.x, to[1] += four.y, to[2] += four.z, to[3] += four.w;
        }
        ptx::sync_threads_on(1, 32 * C::consumer_warps);
    }

  public:
    __device__ ThinWideningLoop(const tb_sm90_params &p, int warp)
        : p(p), warp(warp), stages(p, C::stage_ring(p)) {
        int box = first_k() / Stage::box_depth, place = first_k() % Stage::box_depth;
        weights = tb_swizzle(first_line() * Stage::line_bytes + first_k() / 2, Stage::line_bytes);
        activations =
            box * Stage::box_bytes + tb_swizzle(lane_id() / 4 * TB_BLOCK_BYTES + 2 * place, TB_BLOCK_BYTES);
        // This keeps the compiler from working them out again in the main loop.
        weights = __shfl_sync(whole_warp, weights, lane_id());
        activations = __shfl_sync(whole_warp, activations, lane_id());
    }

    __device__ __forceinline__ bool sum_tile(float (&total)[C::sums_per_thread], const tb_tile &tile,
                                             const Strip & /*strip*/) {
        int blocks = blocks_of(p, tile.k_end - tile.k_begin);
        WarpSums sums = {};
        if (p.problem.b.dtype == TILEBLAS_F16)
            multiply<TILEBLAS_F16, false>(sums, tile, blocks);
        else if (has_mx_scales(p))
            multiply<TILEBLAS_BF16, true>(sums, tile, blocks);
        else
            multiply<TILEBLAS_BF16, false>(sums, tile, blocks);
        add_up(total, sums);
        return blocks > 0;
    }
};

} // namespace tb::sm90
