// core/activation.h's functions without branches or divisions, for epilogues that apply them to a register
// tile. They are within a few units in the last place wherever the function itself is that well conditioned.
#pragma once

#include "core/activation.h"

namespace tb {

// The normal distribution's tail beyond |x| is t p(t) exp(-x^2 / 2) with t = 1 / (1 + 0.35 |x|). p is a
// least-squares fit over |x| <= 14.5, past which the tail underflows, with a relative error below 4e-8.
__device__ __forceinline__ float fast_gelu(float x) {
    constexpr float coefficients[] = {-0.0295296554F, 0.145783439F,   -0.259327978F,
                                      0.163135499F,   -0.0257086046F, 0.106547907F,
                                      0.119586177F,   0.139893457F,   0.139619738F};
    float t = __fdividef(1, 1 + 0.35F * fabsf(x)), p = 0;
#pragma unroll
    for (float coefficient : coefficients)
        p = p * t + coefficient;
    float tail = t * p * __expf(-0.5F * x * x);
    return x * (x < 0 ? tail : 1 - tail);
}

__device__ __forceinline__ float fast_silu(float x) {
    float decay = __expf(-fabsf(x));
    return x * __fdividef(x < 0 ? decay : 1, 1 + decay);
}

template <typename Sum, int Count, typename Function>
__device__ __forceinline__ void transform(Sum (&sums)[Count], Function function) {
#pragma unroll
    for (Sum &sum : sums)
        sum = function(sum);
}

template <int Count>
__device__ __forceinline__ void activate(tileblas_activation activation, float (&sums)[Count]) {
    if (activation == TILEBLAS_RELU)
        transform(sums, [](float x) { return tb_activate_f32(TILEBLAS_RELU, x); });
    else if (activation == TILEBLAS_GELU)
        transform(sums, [](float x) { return fast_gelu(x); });
    else if (activation == TILEBLAS_SILU)
        transform(sums, [](float x) { return fast_silu(x); });
}

} // namespace tb
