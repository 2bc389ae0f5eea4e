// A warp's M x N sums on the FP64 tensor cores.
//
// In an mma, lane l holds row (or column) l / 4 of a factor at one of four k, chosen by l % 4. Any order of k
// will do if both factors agree, so each lane takes a run of consecutive k. With an odd pitch, the lanes that
// load together then use every bank once, and so do the copies that fill a panel in either direction.
#pragma once

#include "cuda/element.cuh"

namespace tb {

__device__ __forceinline__ void mma_16x8x4(double (&c)[4], double a0, double a1, double b) {
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
                 "{%0, %1, %2, %3};"
                 : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
                 : "d"(a0), "d"(a1), "d"(b));
}

// Flips the sign bit with an integer instruction, which leaves the FP64 unit to the products.
__device__ __forceinline__ double negated(double x) {
    return __hiloint2double(__double2hiint(x) ^ INT32_MIN, __double2loint(x));
}

// One lane's share of four k of a panel. T is double, or double2 for a complex number.
template <typename T, int EXTENT>
struct MmaFragment {
    static constexpr int RUN = 32 / sizeof(T);

    T values[EXTENT / 8];

    template <int PITCH>
    __device__ __forceinline__ void load(const void *panel, int index) {
        int lane = int(threadIdx.x) % 32;
        const T *first = static_cast<const T *>(panel) + lane % 4 * RUN * PITCH + lane / 4;
        int k = index / RUN * 4 * RUN + index % RUN;
#pragma unroll
        for (int i = 0; i < EXTENT / 8; i++)
            values[i] = first[k * PITCH + 8 * i];
    }
};

template <int M, int N>
struct RealMma {
    using Value = double;
    using FragmentA = MmaFragment<double, M>;
    using FragmentB = MmaFragment<double, N>;
    static constexpr int DEPTH = 4;

    double sums[M / 16][N / 8][4] = {};

    __device__ __forceinline__ void multiply(const FragmentA &a, const FragmentB &b) {
#pragma unroll
        for (int i = 0; i < M / 16; i++)
#pragma unroll
            for (int j = 0; j < N / 8; j++)
                mma_16x8x4(sums[i][j], a.values[2 * i], a.values[2 * i + 1], b.values[j]);
    }

    template <int PITCH>
    __device__ __forceinline__ void store(Value *tile) const {
        int lane = int(threadIdx.x) % 32;
        Value *first = tile + lane / 4 * PITCH + lane % 4 * 2;
#pragma unroll
        for (int i = 0; i < M / 8; i++)
#pragma unroll
            for (int j = 0; j < N / 4; j++)
                first[8 * i * PITCH + j / 2 * 8 + j % 2] = sums[i / 2][j / 2][i % 2 * 2 + j % 2];
    }
};

// Two real 16 x 8 x 4 products make a complex 8 x 8 x 4 one, from all four products of the parts:
//     | re c |    | re a |          | -im a |
//     | im c | += | im a | re b  +  |  re a | im b
template <int M, int N>
struct ComplexMma {
    using Value = Complex<double>;
    using FragmentA = MmaFragment<double2, M>;
    using FragmentB = MmaFragment<double2, N>;
    static constexpr int DEPTH = 4;

    double sums[M / 8][N / 8][4] = {};

    __device__ __forceinline__ void multiply(const FragmentA &a, const FragmentB &b) {
#pragma unroll
        for (int i = 0; i < M / 8; i++) {
            double re = a.values[i].x, im = a.values[i].y;
#pragma unroll
            for (int j = 0; j < N / 8; j++)
                mma_16x8x4(sums[i][j], re, im, b.values[j].x);
#pragma unroll
            for (int j = 0; j < N / 8; j++)
                mma_16x8x4(sums[i][j], negated(im), re, b.values[j].y);
        }
    }

    template <int PITCH>
    __device__ __forceinline__ void store(Value *tile) const {
        int lane = int(threadIdx.x) % 32;
        Value *first = tile + lane / 4 * PITCH + lane % 4 * 2;
#pragma unroll
        for (int i = 0; i < M / 8; i++)
#pragma unroll
            for (int j = 0; j < N / 4; j++)
                first[8 * i * PITCH + j / 2 * 8 + j % 2] = {sums[i][j / 2][j % 2], sums[i][j / 2][2 + j % 2]};
    }
};

} // namespace tb
