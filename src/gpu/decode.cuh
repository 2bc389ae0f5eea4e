// One element of any factor, for the kernels that take every problem.
#pragma once

#include "core/decode.h"
#include "gpu/element.cuh"

namespace tb {

// With its scale. Both views are lines x k.
template <typename Sum>
__device__ __forceinline__ Sum load_decoded(const tileblas_matrix &view, const tileblas_matrix &scale,
                                            const tb_coding &coding, int64_t matrix, int64_t line,
                                            int64_t at) {
    int64_t row = line, col = at;
    bool is_stored = tb_find_stored(&view, &coding, matrix, &row, &col);
    if constexpr (std::is_same_v<Sum, float>) {
        float x = 0;
        if (is_stored)
            x = tb_dtype_is_fp4(view.dtype)
                    ? tb_e2m1_value(*element_at<uint8_t>(view, matrix, row, col >> 1), col)
                    : load<float>(view, matrix, row, col);
        return scale.data ? x * tb_scale_of(&scale, &coding, matrix, line, at) : x;
    } else {
        return is_stored ? load<Sum>(view, matrix, row, col) : Sum{};
    }
}

template <typename Sum>
__device__ __forceinline__ Sum decoded_a(const tb_problem &p, int64_t matrix, int64_t row, int64_t k) {
    return load_decoded<Sum>(p.a, p.a_scale, tb_coding_of_a(&p), matrix, row, k);
}

template <typename Sum>
__device__ __forceinline__ Sum decoded_b(const tb_problem &p, int64_t matrix, int64_t k, int64_t col) {
    return load_decoded<Sum>(tb_view_transposed(p.b), tb_view_transposed(p.b_scale), tb_coding_of_b(&p),
                             matrix, col, k);
}

} // namespace tb
