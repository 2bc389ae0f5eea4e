// PTX for arithmetic: the special function unit, and the tensor cores as one warp drives them.
#pragma once

#include "gpu/element.cuh"

namespace tb::ptx {

// These two lack the fix-ups for subnormal numbers that the intrinsics add.
__device__ __forceinline__ float reciprocal(float x) {
    float y;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

__device__ __forceinline__ float power_of_two(float x) {
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// Multiplies 16 x 8 by four words of k. A word is an f64, two 16-bit floats or four i8.
//
// Lane l holds word l % 4 of rows l / 4 and l / 4 + 8 of a, and of column l / 4 of b. Its sums are columns
// 2 (l % 4) and the next, of the first of those rows and then the second.
template <typename Factor>
__device__ __forceinline__ void mma(SumOf<Factor> (&c)[4], WordOf<Factor> a0, WordOf<Factor> a1,
                                    WordOf<Factor> b) {
#define TB_MMA(shape_and_types, sum, word)                                                                   \
    asm volatile("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"  \
                 : sum(c[0]), sum(c[1]), sum(c[2]), sum(c[3])                                                \
                 : word(a0), word(a1), word(b))
    if constexpr (std::is_same_v<Factor, double>)
        TB_MMA("m16n8k4.row.col.f64.f64.f64.f64", "+d", "d");
    else if constexpr (std::is_same_v<Factor, int8_t>)
        TB_MMA("m16n8k16.row.col.s32.s8.s8.s32", "+r", "r");
    else if constexpr (std::is_same_v<Factor, __nv_bfloat16>)
        TB_MMA("m16n8k8.row.col.f32.bf16.bf16.f32", "+f", "r");
    else
        TB_MMA("m16n8k8.row.col.f32.f16.f16.f32", "+f", "r");
#undef TB_MMA
}

// The sum of two such products of f64, with half the traffic to the registers of c.
__device__ __forceinline__ void mma_of_two(double (&c)[4], double a0, double a1, double b, double other_a0,
                                           double other_a1, double other_b) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
        " {%0, %1, %2, %3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a0), "d"(a1), "d"(other_a0), "d"(other_a1), "d"(b), "d"(other_b));
}

// The sum of four. It draws less power again.
__device__ __forceinline__ void mma_of_four(double (&c)[4], const double (&a)[8], const double (&b)[4]) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3},"
                 " {%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
                 : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
                 : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]), "d"(a[7]),
                   "d"(b[0]), "d"(b[1]), "d"(b[2]), "d"(b[3]));
}

// For 16-bit elements, one word to a lane.
__device__ __forceinline__ uint32_t transposed_8x8(uint32_t block) {
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(block));
    return block;
}

} // namespace tb::ptx
