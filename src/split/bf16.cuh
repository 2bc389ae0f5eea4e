// BF16x6: x = x0 + x1 + x2 exactly, where each piece is the bf16 nearest to what the earlier ones left.
#pragma once

#include "split/patch.cuh"

namespace tb::split {

// Range r holds the magnitudes from 2^(8 r - 127) up to 2^(8 r - 119). A set of them is a bit mask.
__device__ __forceinline__ uint32_t range_of(float x) {
    return x == 0 ? 0 : 1U << (__float_as_uint(x) >> 26 & 31);
}

__device__ __forceinline__ bool planes_can_carry(uint32_t a_ranges, uint32_t b_ranges, int k) {
    // From 2^-103 on no piece is subnormal. The last range holds Inf, NaN and all that rounds to Inf.
    constexpr uint32_t splittable = 0x7FFFFFF8;
    if ((a_ranges | b_ranges) & ~splittable)
        return false;
    if (a_ranges == 0 || b_ranges == 0)
        return true;
    int smallest_product = 8 * (__ffs(int(a_ranges)) - 1 + __ffs(int(b_ranges)) - 1) - 2 * 127;
    int largest_product = 8 * (31 - __clz(int(a_ranges)) + 31 - __clz(int(b_ranges))) - 2 * 119;
    int sum_growth = 33 - __clz(k); // of 2 k terms, as in a complex product
    // A product has 46 bits after its first, and none may fall below 2^-149. No sum may come near overflow,
    // where the order of the terms would matter.
    return smallest_product - 46 >= -149 && largest_product + sum_growth <= 127;
}

// Whichever block adds the last range sees all the others, so the verdict does not depend on their order.
__device__ __forceinline__ void report_ranges(const tb_split_params &p, bool of_b, uint32_t ranges) {
    __shared__ uint32_t by_warp[TB_SPLIT_THREADS / 32];
    by_warp[threadIdx.x / 32] = __reduce_or_sync(whole_warp, ranges);
    __syncthreads();
    if (threadIdx.x > 0)
        return;
    for (uint32_t more : by_warp)
        ranges |= more;
    auto *known = reinterpret_cast<unsigned long long *>(&p.guard->ranges);
    unsigned long long found = static_cast<unsigned long long>(ranges) << (of_b ? 32 : 0);
    if ((found & ~__ldcg(known)) == 0)
        return;
    found |= atomicOr(known, found);
    if (!planes_can_carry(uint32_t(found), uint32_t(found >> 32), int(p.problem.k)))
        p.guard->veto = 1;
}

// Subtracts the nearest bf16 from each, and returns those as a pair.
__device__ __forceinline__ uint32_t take_pieces(float &x, float &y) {
    uint32_t pair = 0;
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(x), "f"(y));
    x -= __uint_as_float(pair << 16);
    y -= __uint_as_float(pair & 0xFFFF0000);
    return pair;
}

template <int Parts>
__device__ __forceinline__ void split_to_bf16(const tb_split_params &p) {
    Patch patch(p);
    if (!patch.is_needed())
        return;
    Patch::Values values[Parts];
    patch.read(values);
    uint32_t ranges = 0;
#pragma unroll
    for (int part = 0; part < Parts; part++)
#pragma unroll
        for (int i = 0; i < Patch::height; i++) {
            float (&x)[Patch::width] = values[part][i];
            ranges |= range_of(x[0]) | range_of(x[1]) | range_of(x[2]) | range_of(x[3]);
            uint2 planes[3];
#pragma unroll
            for (uint2 &plane : planes)
                plane = {take_pieces(x[0], x[1]), take_pieces(x[2], x[3])};
            patch.write(i, part, planes);
        }
    report_ranges(p, patch.of_b, ranges);
}

} // namespace tb::split
