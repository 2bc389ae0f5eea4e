// Small helpers for headers that the C compiler and nvcc both read.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define TB_INLINE static __host__ __device__ __forceinline__
#else
#define TB_INLINE static inline
#endif

#define TB_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define TB_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

TB_INLINE int64_t tb_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

TB_INLINE int64_t tb_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

TB_INLINE int64_t tb_abs(int64_t value) {
    return value < 0 ? -value : value;
}

// For count >= 0 and size > 0.
TB_INLINE int64_t tb_ceil_div(int64_t count, int64_t size) {
    return count / size + (count % size != 0);
}

TB_INLINE int64_t tb_round_up(int64_t count, int64_t size) {
    return tb_ceil_div(count, size) * size;
}
