// A warp's M x N sums by plain FP32 multiply-adds. The lanes form a grid, and each multiplies a column of a
// by a row of b for one k at a time. It loads them 16 bytes at once, so panels are padded by that much.
#pragma once

#include "cuda/element.cuh"

namespace tb {

__device__ __forceinline__ void multiply_add(float &sum, float x, float y) {
    sum = fmaf(x, y, sum);
}

__device__ __forceinline__ void multiply_add(Complex<float> &sum, Complex<float> x, Complex<float> y) {
    sum.re = fmaf(-x.im, y.im, fmaf(x.re, y.re, sum.re));
    sum.im = fmaf(x.im, y.re, fmaf(x.re, y.im, sum.im));
}

// One lane's share of a line of a panel. LANES lanes, which are SPACING apart, take turns at 16 bytes.
template <typename T, int EXTENT, int LANES, int SPACING>
struct FmaFragment {
    static constexpr int SIZE = EXTENT / LANES, RUN = 16 / sizeof(T);
    struct alignas(16) Run {
        T values[RUN];
    };

    Run runs[SIZE / RUN];

    static __device__ int first_place() { return int(threadIdx.x) / SPACING % LANES * RUN; }
    static __device__ constexpr int place(int i) { return i / RUN * RUN * LANES + i % RUN; }

    __device__ T operator[](int i) const { return runs[i / RUN].values[i % RUN]; }

    template <int PITCH>
    __device__ __forceinline__ void load(const T *panel, int k) {
#pragma unroll
        for (int i = 0; i < SIZE / RUN; i++)
            runs[i] = *reinterpret_cast<const Run *>(panel + first_place() + k * PITCH + place(i * RUN));
    }
};

template <typename T, int M, int N>
struct Fma {
    static constexpr int LANES_N = N * sizeof(T) / 16 < 4 ? 2 : (M > N ? 4 : 8);

    using Value = T;
    using FragmentA = FmaFragment<T, M, 32 / LANES_N, LANES_N>;
    using FragmentB = FmaFragment<T, N, LANES_N, 1>;
    static constexpr int DEPTH = 1;

    T sums[FragmentA::SIZE][FragmentB::SIZE] = {};

    // Going to and fro along the rows keeps one operand of every instruction in the reuse cache.
    __device__ __forceinline__ void multiply(const FragmentA &a, const FragmentB &b) {
#pragma unroll
        for (int i = 0; i < FragmentA::SIZE; i++)
#pragma unroll
            for (int step = 0; step < FragmentB::SIZE; step++) {
                int j = i % 2 ? FragmentB::SIZE - 1 - step : step;
                multiply_add(sums[i][j], a[i], b[j]);
            }
    }

    template <int PITCH>
    __device__ __forceinline__ void store(T *tile) const {
        T *first = tile + FragmentA::first_place() * PITCH + FragmentB::first_place();
#pragma unroll
        for (int i = 0; i < FragmentA::SIZE; i++)
#pragma unroll
            for (int j = 0; j < FragmentB::SIZE; j++)
                first[FragmentA::place(i) * PITCH + FragmentB::place(j)] = sums[i][j];
    }
};

template <int M, int N>
using RealFma = Fma<float, M, N>;

template <int M, int N>
using ComplexFma = Fma<Complex<float>, M, N>;

} // namespace tb
