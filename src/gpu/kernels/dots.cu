#include "gpu/epilogue.cuh"
#include "gpu/kernels/dots.h"
#include "gpu/ptx/threads.cuh"

namespace {

template <typename Sum>
__device__ Sum from_lane_xor(Sum x, int mask) {
    if constexpr (tb::is_complex<Sum>)
        return {from_lane_xor(x.re, mask), from_lane_xor(x.im, mask)};
    else
        return __shfl_xor_sync(~0U, x, mask);
}

// Adds up the threads whose indices differ only in bits `low` to `high`. The first of them gets the total.
template <typename Sum>
__device__ __forceinline__ Sum add_threads(Sum sum, int low, int high, bool is_first) {
    __shared__ Sum parts[TB_DOTS_MAX_THREADS];
    for (; low < min(high, 5); low++)
        sum = sum + from_lane_xor(sum, 1 << low);
    if (low == high)
        return sum;
    parts[threadIdx.x] = sum;
    __syncthreads();
    if (is_first)
#pragma unroll
        for (int i = 1; i < TB_DOTS_MAX_THREADS / 32; i++)
            if (i < 1 << (high - low))
                sum = sum + parts[threadIdx.x + (i << low)];
    return sum;
}

template <typename Factor>
__device__ __forceinline__ void run(const tb_dots_params &params) {
    using Sum = tb::SumOf<Factor>;
    constexpr int UNROLL = TB_DOTS_UNROLL(sizeof(Factor));
    const tb_problem &p = params.problem;
    tb::warm_l2(params.warming, blockDim.x);
    // Blocks that share rows of a run together, so that all but one find them in L2.
    unsigned band = blockIdx.x / unsigned(p.n), col = blockIdx.x - band * unsigned(p.n);
    unsigned matrix = band / params.blocks_down;
    unsigned row = ((band - matrix * params.blocks_down) << params.row_bits) +
                   (threadIdx.x >> params.row_shift & ((1U << params.row_bits) - 1));
    int lanes = 1 << params.k_bits, lane = int(threadIdx.x >> params.k_shift) & (lanes - 1);
    int terms = row < unsigned(p.m) ? (int(p.k) - lane + lanes - 1) >> params.k_bits : 0;
    const auto *a = tb::element_at<const Factor>(p.a, matrix, row, lane);
    const auto *b = tb::element_at<const Factor>(p.b, matrix, lane, col);
    int64_t a_step = p.a.col_stride << params.k_bits, b_step = p.b.row_stride << params.k_bits;
    tb::await_prior_grids(a, b);

    Sum sum = {};
#pragma unroll 1
    for (; terms > 0; terms -= UNROLL, a += UNROLL * a_step, b += UNROLL * b_step) {
        auto x = tb::read_line<UNROLL>(a, a_step, terms), y = tb::read_line<UNROLL>(b, b_step, terms);
#pragma unroll
        for (int i = 0; i < UNROLL; i++)
            tb::multiply_add(sum, tb::widened(x.values[i], p.a), tb::widened(y.values[i], p.b));
    }
    sum = add_threads(sum, params.k_shift, params.k_shift + params.k_bits, lane == 0);
    if (lane == 0 && row < unsigned(p.m))
        tb::Epilogue<Sum>(p).finish(sum, matrix, row, col);
}

} // namespace

#define DOTS_KERNEL(name, Factor)                                                                            \
    extern "C" __global__ void __launch_bounds__(TB_DOTS_MAX_THREADS, 2)                                     \
        name(const __grid_constant__ tb_dots_params params) {                                                \
        run<Factor>(params);                                                                                 \
    }

DOTS_KERNEL(tb_dots_f64, double)
DOTS_KERNEL(tb_dots_f32, float)
DOTS_KERNEL(tb_dots_c128, tb::Complex<double>)
DOTS_KERNEL(tb_dots_c64, tb::Complex<float>)
DOTS_KERNEL(tb_dots_f16, __half)
DOTS_KERNEL(tb_dots_bf16, __nv_bfloat16)
DOTS_KERNEL(tb_dots_fp8, tb::Fp8)
DOTS_KERNEL(tb_dots_i8, int8_t)
