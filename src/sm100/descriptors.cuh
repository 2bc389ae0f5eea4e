// The operands of tcgen05.mma that are plain bits, and the rules that the assembler does not check for them.
#pragma once

#include "core/dtype.h"

namespace tb::sm100 {

// A factor in boxes with the 128-byte swizzle, whose groups of 8 rows lie 1024 bytes apart. Where m or n is
// contiguous, the boxes lie `box_bytes` apart; where k is, pass 0. Adding bytes / 16 moves the start.
__host__ __device__ constexpr uint64_t matrix_descriptor(uint32_t address, uint32_t box_bytes) {
    uint64_t start = address & 0x3FFFF; // higher bits hold the block's rank
    uint64_t leading_bytes = box_bytes ? box_bytes : 16, stride_bytes = 1024, version = 1, swizzle_128 = 2;
    return start >> 4 | leading_bytes >> 4 << 16 | stride_bytes >> 4 << 32 | version << 46 |
           swizzle_128 << 61;
}

enum class Kind { none, f16, tf32, f8f6f4 };

__host__ __device__ constexpr Kind kind_of(tileblas_dtype dtype) {
    switch (dtype) {
    case TILEBLAS_F16:
    case TILEBLAS_BF16: return Kind::f16;
    case TILEBLAS_F32: return Kind::tf32;
    case TILEBLAS_F8E4M3:
    case TILEBLAS_F8E5M2: return Kind::f8f6f4;
    default: return Kind::none;
    }
}

// Within its kind.
__host__ __device__ constexpr uint32_t format_of(tileblas_dtype dtype) {
    if (dtype == TILEBLAS_F32)
        return 2;
    return dtype == TILEBLAS_BF16 || dtype == TILEBLAS_F8E5M2 ? 1 : 0;
}

// M x N sums in f32 over 32 bytes of k, by `Blocks` blocks together, for factors that have k contiguous.
template <tileblas_dtype A, tileblas_dtype B, int Blocks, int M, int N>
__host__ __device__ constexpr uint32_t instruction_descriptor() {
    static_assert(kind_of(A) != Kind::none && kind_of(B) != Kind::none,
                  "sm_100f multiplies only f16, bf16, tf32 and FP8 factors");
    static_assert(A == B || (kind_of(A) == Kind::f8f6f4 && kind_of(B) == Kind::f8f6f4),
                  "only the two FP8 types may be mixed");
    static_assert(M == 64 * Blocks || M == 128 * Blocks, "an MMA has 64 or 128 rows in each block");
    static_assert(N > 0 && N <= 256 && N % (8 * Blocks) == 0,
                  "an MMA has up to 256 columns, in steps of 8 for one block and of 16 for a pair");
    constexpr uint32_t f32_sums = 1;
    return f32_sums << 4 | format_of(A) << 7 | format_of(B) << 10 | N >> 3 << 17 | M >> 4 << 24;
}

// To add to an instruction descriptor for factors that have m or n contiguous instead.
__host__ __device__ constexpr uint32_t layout_bits(bool a_mn_major, bool b_mn_major) {
    return uint32_t(a_mn_major) << 15 | uint32_t(b_mn_major) << 16;
}

} // namespace tb::sm100
