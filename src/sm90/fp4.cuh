// How FP4 weights and their scales reach the consumers of sm90/widening.cuh, and what makes 16-bit numbers of
// them. Only wgmma's first factor can come from registers, so the kernel computes the transpose: in
// p.problem, a is the weights. The schedule keeps the activations as its rows, which may be in groups.
#pragma once

#include "core/coding.h"
#include "gpu/element.cuh"
#include "gpu/ptx/tma.cuh"
#include "sm90/config.cuh"

#include <cuda_fp8.h>

namespace tb::sm90 {

// A stage holds boxes of activations, each 64 of k deep, and then one of weights that is as deep as them all.
template <class C>
struct WideningStage {
    static constexpr int depth = TB_SM90_WIDENED_DEPTH(C::tile_n), box_depth = 64, boxes = depth / box_depth;
    static constexpr uint32_t box_bytes = C::tile_n * TB_BLOCK_BYTES, weights = boxes * box_bytes;
    static constexpr uint32_t lines = TB_SM90_WIDENED_LINES(C::tile_n),
                              line_bytes = depth / 2; // of the weights
};

// A line past the last gets the last one's.
__device__ __forceinline__ const uint8_t *scale_at(const tb_sm90_params &p, int matrix, int line, int block) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): without scales, the address is not read
    return static_cast<const uint8_t *>(p.problem.a_scale.data) +
           tb_scale_offset(&p.problem.a_scale, p.problem.a_scale_layout, matrix,
                           tb_min32(line, p.source.schedule.n - 1), block);
}

__device__ __forceinline__ bool has_mx_scales(const tb_sm90_params &p) {
    return p.problem.a_scale.dtype == TILEBLAS_F8E8M0;
}

__device__ __forceinline__ int scale_block_of(const tb_sm90_params &p, int k) {
    return k >> (has_mx_scales(p) ? 5 : 4);
}

template <class C, tb_factor Which>
class WideningLoader {
    using Stage = WideningStage<C>;
    static constexpr bool loads_weights = Which == TB_FACTOR_A;

    const tb_sm90_params &p;
    const tb_factor_loads &loads;
    const CUtensorMap &map;
    Ring stages;

    // The consumers read the scales themselves, since TMA could read few of their layouts. This draws them
    // into L2: the tiles for 256 of k, or 32 bytes of each line.
    __device__ void prefetch_scales(const tb_tile &tile, int k) const {
        if (p.problem.a_scale_layout == TB_SCALE_TILED) {
            if (k % 256 == 0)
                ptx::prefetch_l2(
                    scale_at(p, tile.matrix, (tile.col & -TB_BAND_LINES) + lane_id() % 8 * 4,
                             scale_block_of(p, tb_min32(k + lane_id() / 8 * 64, tile.k_end - 1))));
        } else if ((k - tile.k_begin) % 1024 == 0) {
#pragma unroll 1
            for (int line = lane_id(); line < int(Stage::lines); line += 32)
                ptx::prefetch_l2(scale_at(p, tile.matrix, tile.col + line, scale_block_of(p, k)));
        }
    }

    __device__ tb_box_origin origin(const tb_tile &tile, int k) const {
        int half = loads.shared ? int(ptx::cluster_rank()) * loads.box_rows : 0;
        return {loads_weights ? k / 2 : k, loads_weights ? tile.col : tile.row + half,
                loads.batched ? tile.matrix : 0, 0};
    }

    __device__ void load(const tb_tile &tile, int k) const {
        ptx::Barrier full = stages.full(stages.slot);
        uint32_t stage = C::stage(stages.slot);
        full.arrive_expecting(loads.bytes);
        if constexpr (loads_weights) {
            ptx::tma_load(stage + Stage::weights, map, origin(tile, k), full);
        } else if (loads.shared) {
            ptx::tma_load<true>(stage + ptx::cluster_rank() * loads.box_rows * TB_BLOCK_BYTES, map,
                                origin(tile, k), full);
        } else {
#pragma unroll
            for (int box = 0; box < Stage::boxes; box++)
                ptx::tma_load(stage + box * Stage::box_bytes, map, origin(tile, k + box * Stage::box_depth),
                              full);
        }
    }

    __device__ void warm_l2(const tb_tile &tile) const {
#pragma unroll 1
        for (int k = tile.k_begin; k < tb_min32(tile.k_end, tile.k_begin + p.warm_blocks * Stage::depth);
             k += Stage::depth)
            if (ptx::elect_one())
                ptx::tma_prefetch(map, origin(tile, k));
    }

  public:
    __device__ explicit WideningLoader(const tb_sm90_params &p)
        : p(p), loads((loads_weights ? p.a : p.b).loads[TB_SM90_WHOLE]),
          map((loads_weights ? p.a : p.b).maps[TB_SM90_WHOLE]), stages(C::stage_ring(p)) {}

    __device__ __forceinline__ void run() {
        TileQueue queue = C::tile_queue(p);
        bool is_first = true;
        C::await_barriers(p);
        for (tb_tile tile; queue.pop_as_warp(tile); is_first = false) {
            C::narrow_to_block(p, tile);
            if (is_first) {
                if (loads_weights)
                    warm_l2(tile);
                await_prior_grids();
            }
#pragma unroll 1
            for (int k = tile.k_begin; k < tile.k_end; k += Stage::depth, stages.advance()) {
                if (!loads_weights && p.problem.a_scale.data)
                    prefetch_scales(tile, k);
                stages.wait_until_empty();
                if (ptx::elect_one())
                    load(tile, k);
            }
        }
        if (loads_weights && p.source.blocks_per_worker == 2)
            stages.drain(stages.size);
    }
};

// Arithmetic on words that hold two numbers of the activations' type. With its bits at the low end of the
// exponent, an FP4 number is itself divided by `gain`, and its subnormal stays one.
template <tileblas_dtype Type>
struct Widener {
    static constexpr bool is_f16 = Type == TILEBLAS_F16;
    static constexpr int shift = is_f16 ? 9 : 6;
    static constexpr uint32_t gain = is_f16 ? 0x74007400 : 0x7E807E80; // 2^14, 2^126
    static constexpr uint32_t magnitudes = 0x70007 << shift, signs = 0x80008000, two = 0x40004000;
    using Pair = std::conditional_t<is_f16, __half2, __nv_bfloat162>;

    static __device__ Pair pair_of(uint32_t word) {
        Pair pair;
        memcpy(static_cast<void *>(&pair), &word, sizeof word);
        return pair;
    }

    static __device__ uint32_t word_of(Pair pair) {
        uint32_t word;
        memcpy(&word, &pair, sizeof word);
        return word;
    }

    static __device__ uint32_t times(uint32_t x, uint32_t y) {
        return word_of(__hmul2_rn(pair_of(x), pair_of(y)));
    }

    static __device__ uint32_t times_half(uint32_t x, uint32_t y, int half) {
        auto factor = half ? pair_of(y).y : pair_of(y).x;
        return word_of(__hmul2_rn(pair_of(x), {factor, factor}));
    }

    // Only bf16 has the range. Code 0 is a subnormal there, and 255 turns from Inf to NaN.
    static __device__ uint32_t of_e8m0(uint32_t low, uint32_t high) {
        Pair powers = pair_of(__vmaxu2(low << 7 | high << 23, 0x00400040));
        return word_of(__hfma2(powers, pair_of(0), powers));
    }

    // A scale has no sign.
    static __device__ uint32_t of_e4m3(uint32_t low, uint32_t high) {
        __half2 halves = __nv_cvt_fp8x2_to_halfraw2(uint16_t((low | high << 8) & 0x7F7F), __NV_E4M3);
        if constexpr (is_f16)
            return word_of(halves);
        else
            return word_of(__float22bfloat162_rn(__half22float2(halves)));
    }

    // The numbers in one byte of a word. Each multiplication moves both nibbles.
    static __device__ uint32_t spread_byte(uint32_t word, int index) {
        uint32_t byte = __byte_perm(word, 0, 0x4440 + index);
        return (byte * (0x1001 << shift) & magnitudes) | (byte * (0x1001 << 12) & signs);
    }

    // The same in fewer instructions, where all four bytes are wanted. Each nibble is copied to the sign's
    // place and the magnitude's, which in f16 are too near for that.
    static __device__ uint32_t spread_in_turn(uint32_t word, int index) {
        if constexpr (is_f16)
            return spread_byte(word, index);
        uint32_t nibbles; // the selector 8 makes a byte of copies of a top bit, which is 0
        asm("prmt.b32 %0, %1, %2, %3;"
            : "=r"(nibbles)
            : "r"(word & 0x0F0F0F0F), "r"(word >> 4 & 0x0F0F0F0F), "r"(0x8480 + 0x101 * index));
        return nibbles * (1 << shift | 1 << 12) & (magnitudes | signs);
    }
};

// Reads a lane's scales a turn ahead of their use: `Count` for each of `Lines` lines, which lie 8 apart.
template <int Count, int Lines>
class ScaleReader {
    const uint8_t *next[Lines];
    struct Step {
        int64_t bytes;
        int k;
    } step, other_step; // they alternate
    int k_left;
    uint32_t codes[Count][Lines];

    // Where there is no scale, it is one that is finite in both formats and 1 in NVFP4's.
    __device__ __forceinline__ void read() {
#pragma unroll
        for (int i = 0; i < Count; i++) {
#pragma unroll
            for (int line = 0; line < Lines; line++) {
                codes[i][line] = k_left > 0 ? *next[line] : 0x38;
                next[line] += step.bytes;
            }
            k_left -= step.k;
            Step taken = step;
            step = other_step;
            other_step = taken;
        }
    }

  public:
    // The first three are those at k, k + first_step and k + both_steps, counted from the tile's first.
    __device__ ScaleReader(const tb_sm90_params &p, const tb_tile &tile, int first_line, int k,
                           int first_step, int both_steps)
        : k_left(p.problem.a_scale.data ? tile.k_end - tile.k_begin - k : -abs(first_step)) {
        for (int line = 0; line < Lines; line++)
            next[line] = scale_at(p, tile.matrix, first_line + 8 * line, scale_block_of(p, tile.k_begin + k));
        auto at = [&](int further) {
            return tb_scale_offset(&p.problem.a_scale, p.problem.a_scale_layout, 0, 0,
                                   scale_block_of(p, k + further));
        };
        step = {at(first_step) - at(0), first_step};
        other_step = {at(both_steps) - at(first_step), both_steps - first_step};
        read();
    }

    // A word has the scales of two lines.
    template <tileblas_dtype Type>
    __device__ __forceinline__ void take(uint32_t (&scales)[Count][Lines / 2], bool are_mx) {
        auto decode = [&](auto of_codes) {
#pragma unroll
            for (int i = 0; i < Count * Lines / 2; i++)
                scales[i % Count][i / Count] =
                    of_codes(codes[i % Count][i / Count * 2], codes[i % Count][i / Count * 2 + 1]);
        };
        Type == TILEBLAS_BF16 &&are_mx ? decode(Widener<Type>::of_e8m0) : decode(Widener<Type>::of_e4m3);
        read();
    }
};

} // namespace tb::sm90
