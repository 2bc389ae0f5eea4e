// PTX for the warpgroup matrix instructions.
#pragma once

#include "sm90/params.h"

#include <type_traits>

namespace tb::ptx {

// A factor in 128-byte swizzled boxes: 1024 bytes from 8 rows to the next 8, and, if m or n is contiguous,
// 8192 bytes from one box of 64 to the next. Only the low word varies, and it counts in units of 16 bytes.
struct Descriptor {
    uint32_t low;
    bool is_narrow = false; // boxes of 64-byte rows, as for the kept half of a sparse factor

    // In a cluster an address also holds its block's rank, which has to go.
    static __host__ __device__ constexpr Descriptor of(uint32_t address, bool mn_major,
                                                       bool is_narrow = false) {
        return {(address & 0x3FFFF) / 16 | (mn_major ? 8192U / 16 : 1U) << 16, is_narrow};
    }

    template <uint32_t Bytes>
    __host__ __device__ constexpr Descriptor moved(int steps) const {
        return {low + steps * (Bytes / 16), is_narrow};
    }

    __host__ __device__ constexpr uint64_t bits() const {
        uint64_t stride_bytes = is_narrow ? 512 : 1024, swizzle = is_narrow ? 2 : 1;
        return low | stride_bytes / 16 << 32 | swizzle << 62;
    }
};

static_assert(Descriptor::of(0x400, false).bits() == 0x4000004000010040);
static_assert(Descriptor::of(0x1008400, true).moved<2048>(1).bits() == 0x40000040020008c0);

// clang-format off
#define TB_SUMS_8(c, i) c(d[i]), c(d[(i) + 1]), c(d[(i) + 2]), c(d[(i) + 3]), \
                        c(d[(i) + 4]), c(d[(i) + 5]), c(d[(i) + 6]), c(d[(i) + 7])
#define TB_SUMS_32(c, i) TB_SUMS_8(c, i), TB_SUMS_8(c, (i) + 8), TB_SUMS_8(c, (i) + 16), TB_SUMS_8(c, (i) + 24)

#define TB_LIST_8 "%0, %1, %2, %3, %4, %5, %6, %7"
#define TB_LIST_16 TB_LIST_8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define TB_LIST_32 TB_LIST_16 ", " \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define TB_LIST_64 TB_LIST_32 ", " \
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define TB_LIST_96 TB_LIST_64 ", " \
    "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
    "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define TB_LIST_128 TB_LIST_96 ", " \
    "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
    "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"

#define TB_WGMMA_ASM(instruction, list, inputs, flag, immediates, ...) \
    asm volatile("{ .reg .pred keep; setp.ne.b32 keep, " flag ", 0;\n" \
                 "wgmma.mma_async" instruction " {" list "}, " inputs ", keep" immediates "; }" \
                 : __VA_ARGS__ : "l"(a), "l"(b), "r"(uint32_t(accumulate)), "r"(places))

#define TB_WGMMA_OF(n, k, sparse_k, types, list, factors, flag, places, immediates, ...) do { \
    if constexpr (Sparse) \
        TB_WGMMA_ASM(".sp.sync.aligned.m64n" n "k" sparse_k types, list, factors ", " places ", 0", flag, \
                     immediates, __VA_ARGS__); \
    else \
        TB_WGMMA_ASM(".sync.aligned.m64n" n "k" k types, list, factors, flag, immediates, __VA_ARGS__); \
    } while (0)

#define TB_WGMMA(k, sparse_k, types, immediates, c) do { \
    if constexpr (N == 16) \
        TB_WGMMA_OF("16", #k, #sparse_k, types, TB_LIST_8, "%8, %9", "%10", "%11", immediates, \
                    TB_SUMS_8(c, 0)); \
    else if constexpr (N == 32) \
        TB_WGMMA_OF("32", #k, #sparse_k, types, TB_LIST_16, "%16, %17", "%18", "%19", immediates, \
                    TB_SUMS_8(c, 0), TB_SUMS_8(c, 8)); \
    else if constexpr (N == 64) \
        TB_WGMMA_OF("64", #k, #sparse_k, types, TB_LIST_32, "%32, %33", "%34", "%35", immediates, \
                    TB_SUMS_32(c, 0)); \
    else if constexpr (N == 128) \
        TB_WGMMA_OF("128", #k, #sparse_k, types, TB_LIST_64, "%64, %65", "%66", "%67", immediates, \
                    TB_SUMS_32(c, 0), TB_SUMS_32(c, 32)); \
    else if constexpr (N == 192) \
        TB_WGMMA_OF("192", #k, #sparse_k, types, TB_LIST_96, "%96, %97", "%98", "%99", immediates, \
                    TB_SUMS_32(c, 0), TB_SUMS_32(c, 32), TB_SUMS_32(c, 64)); \
    else \
        TB_WGMMA_OF("256", #k, #sparse_k, types, TB_LIST_128, "%128, %129", "%130", "%131", immediates, \
                    TB_SUMS_32(c, 0), TB_SUMS_32(c, 32), TB_SUMS_32(c, 64), TB_SUMS_32(c, 96)); \
    } while (0)
// clang-format on

// d = a b, plus d if `accumulate`, for 64 rows, N columns and 32 bytes of k. In warp w and lane l, d[i] is
// row 16 w + l / 4 + 8 (i / 2 % 2) and column 8 (i / 4) + 2 (l % 4) + i % 2. A sparse one takes twice as
// much of b, and a word of places from each thread (core/coding.h).
template <tb_sm90_mma Mma, int N, bool Sparse = false, typename Sum>
// NOLINTNEXTLINE(readability-function-size): one line for each instruction
__device__ __forceinline__ void wgmma(Sum (&d)[N / 2], uint64_t a, uint64_t b, bool accumulate,
                                      uint32_t places = 0) {
    static_assert(N == 16 || N == 32 || N == 64 || N == 128 || N == 192 || N == 256);
    if constexpr (Mma == TB_MMA_F16_K_K)
        TB_WGMMA(16, 32, ".f32.f16.f16", ", 1, 1, 0, 0", "+f");
    else if constexpr (Mma == TB_MMA_F16_K_MN)
        TB_WGMMA(16, 32, ".f32.f16.f16", ", 1, 1, 0, 1", "+f");
    else if constexpr (Mma == TB_MMA_F16_MN_K)
        TB_WGMMA(16, 32, ".f32.f16.f16", ", 1, 1, 1, 0", "+f");
    else if constexpr (Mma == TB_MMA_F16_MN_MN)
        TB_WGMMA(16, 32, ".f32.f16.f16", ", 1, 1, 1, 1", "+f");
    else if constexpr (Mma == TB_MMA_BF16_K_K)
        TB_WGMMA(16, 32, ".f32.bf16.bf16", ", 1, 1, 0, 0", "+f");
    else if constexpr (Mma == TB_MMA_BF16_K_MN)
        TB_WGMMA(16, 32, ".f32.bf16.bf16", ", 1, 1, 0, 1", "+f");
    else if constexpr (Mma == TB_MMA_BF16_MN_K)
        TB_WGMMA(16, 32, ".f32.bf16.bf16", ", 1, 1, 1, 0", "+f");
    else if constexpr (Mma == TB_MMA_BF16_MN_MN)
        TB_WGMMA(16, 32, ".f32.bf16.bf16", ", 1, 1, 1, 1", "+f");
    else if constexpr (Mma == TB_MMA_E4M3_E4M3)
        TB_WGMMA(32, 64, ".f32.e4m3.e4m3", ", 1, 1", "+f");
    else if constexpr (Mma == TB_MMA_E4M3_E5M2)
        TB_WGMMA(32, 64, ".f32.e4m3.e5m2", ", 1, 1", "+f");
    else if constexpr (Mma == TB_MMA_E5M2_E4M3)
        TB_WGMMA(32, 64, ".f32.e5m2.e4m3", ", 1, 1", "+f");
    else if constexpr (Mma == TB_MMA_E5M2_E5M2)
        TB_WGMMA(32, 64, ".f32.e5m2.e5m2", ", 1, 1", "+f");
    else if constexpr (Mma == TB_MMA_TF32)
        TB_WGMMA(8, 16, ".f32.tf32.tf32", ", 1, 1", "+f");
    else
        TB_WGMMA(32, 64, ".s32.s8.s8", "", "+r");
}

// Before the first wgmma, and after any other access to its registers.
__device__ __forceinline__ void wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Pending>
__device__ __forceinline__ void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving uses of a sum above the wait that makes it valid.
__device__ __forceinline__ void pin(float &sum) {
    asm volatile("" : "+f"(sum)::"memory");
}

__device__ __forceinline__ void pin(uint32_t &sum) {
    asm volatile("" : "+r"(sum)::"memory");
}

} // namespace tb::ptx

namespace tb::sm90 {

// Calls visit() with `mma`, which lies from First to Last, as a compile-time constant.
template <int First, int Last, typename Visit>
__device__ __forceinline__ void with_mma(tb_sm90_mma mma, Visit visit) {
    constexpr int middle = (First + Last) / 2;
    if constexpr (First == Last)
        visit(std::integral_constant<tb_sm90_mma, tb_sm90_mma(First)>());
    else if (mma <= middle)
        with_mma<First, middle>(mma, visit);
    else
        with_mma<middle + 1, Last>(mma, visit);
}

} // namespace tb::sm90
