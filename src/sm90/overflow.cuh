// Block scales can make a total overflow where the result does not, and the main loops have no time to watch
// for that. A warp that finds it afterwards starts over in plain FP32.
#pragma once

#include "gpu/decode.cuh"
#include "sm90/plain_sum.cuh"

namespace tb::sm90 {

// Scales up to 2^12 keep any sum of FP8 products in range, even with the gain of SquareScales.
__device__ __forceinline__ bool has_large_scale(const tileblas_matrix &scale, tb_coding coding, int matrix,
                                                int line) {
    bool any = false;
#pragma unroll 1
    for (int64_t block = 0; scale.data && block < scale.cols; block++)
        any |= fabsf(tb_scale_of(&scale, &coding, matrix, line, block * TILEBLAS_SCALE_BLOCK)) > 0x1p12F;
    return any;
}

// Mostly the factors are to blame for a total that is not finite, and starting over would not help.
template <int Count>
__device__ __forceinline__ bool may_have_overflowed(const tb_problem &p, const Strip &strip,
                                                    const float (&total)[Count]) {
    float probes[4] = {};
#pragma unroll
    for (int i = 0; i < Count; i += 2)
        probes[i / 2 % 4] += total[i] * total[i + 1];
    if (__all_sync(whole_warp, isfinite((probes[0] + probes[1]) + (probes[2] + probes[3]))))
        return false;
    bool any = lane_id() < tb_min32(strip.rows, TB_SM90_WARP_ROWS) &&
               has_large_scale(p.a_scale, tb_coding_of_a(&p), strip.matrix, strip.row + lane_id());
#pragma unroll 1
    for (int col = lane_id(); col < tb_min32(strip.cols, 2 * Count); col += 32)
        any |=
            has_large_scale(tb_view_transposed(p.b_scale), tb_coding_of_b(&p), strip.matrix, strip.col + col);
    return __any_sync(whole_warp, any);
}

// Each element is scaled, as on the CPU.
template <int Count>
__device__ __forceinline__ void sum_scaled_elements(const tb_problem &p, const tb_tile &tile,
                                                    const Strip &strip, float (&total)[Count]) {
    sum_plainly<1>(total, tile.k_begin, tile.k_end, [&](int k, auto &of_a, auto &of_b) {
#pragma unroll
        for (int half = 0; half < 2; half++)
            if (strip.has_row(half))
                of_a.values[half] = decoded_a<float>(p, strip.matrix, strip.thread_row(half), k);
#pragma unroll
        for (int i = 0; i < 2 * Count / 32; i++)
            if (32 * i + lane_id() < strip.cols)
                of_b.values[i] = decoded_b<float>(p, strip.matrix, k, strip.col + 32 * i + lane_id());
    });
}

} // namespace tb::sm90
