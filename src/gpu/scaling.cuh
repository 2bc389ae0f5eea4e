// The order in which a sum of FP8 products meets its two F32 scales. Either may be extreme while the result
// is not, so no step may leave FP32's range before the result does.
#pragma once

#include "gpu/element.cuh"

namespace tb {

__device__ __forceinline__ float scale_or_one(const tileblas_matrix &scale, int64_t matrix, int64_t row,
                                              int64_t col) {
    return scale.data ? *element_at<float>(scale, matrix, row, col) : 1;
}

// Whether it can make a sum overflow. FP8 products are below 2^32, and a sum has fewer than 2^31.
__device__ __forceinline__ bool is_huge(float scale) {
    return fabsf(scale) > 0x1p64F;
}

__device__ __forceinline__ float times_scales(float sum, float a_scale, float b_scale) {
    return is_huge(a_scale) ? sum * b_scale * a_scale : sum * a_scale * b_scale;
}

// For many sums: calls visit(f), where f does what times_scales() does, and as cheaply as a's scales allow.
template <typename Visit>
__device__ __forceinline__ void with_scaling(bool a_has_huge_scale, Visit visit) {
    if (TB_UNLIKELY(a_has_huge_scale))
        visit([](float sum, float a_scale, float b_scale) { return times_scales(sum, a_scale, b_scale); });
    else
        visit([](float sum, float a_scale, float b_scale) { return sum * a_scale * b_scale; });
}

} // namespace tb
