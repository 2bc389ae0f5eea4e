#include "cuda/element.cuh"
#include "cuda/finish.h"
#include "cuda/grid.cuh"

namespace {

template <typename Sum>
__device__ Sum scaled(const tb_problem & /*p*/, int64_t /*matrix*/, int64_t /*row*/, int64_t /*col*/,
                      Sum sum) {
    return sum;
}

template <>
__device__ float scaled(const tb_problem &p, int64_t matrix, int64_t row, int64_t col, float sum) {
    if (p.a_scale.data)
        sum *= tb::load<float>(p.a_scale, matrix, row, 0);
    return p.b_scale.data ? sum * tb::load<float>(p.b_scale, matrix, 0, col) : sum;
}

template <typename Sum>
__device__ void finish(const tb_finish_params &params) {
    const tb_problem &p = params.problem;
    int lanes = 1 << params.lanes_log2;
    uint32_t block_row = blockIdx.x / params.blocks_per_row;
    int64_t line =
        int64_t(block_row) * (TB_FINISH_THREADS >> params.lanes_log2) + (threadIdx.x >> params.lanes_log2);
    int64_t matrix = p.d.batch_count == 1 ? 0 : line / p.m, row = line - matrix * p.m;
    int64_t col = int64_t(blockIdx.x - block_row * params.blocks_per_row) * lanes * params.cols_per_thread +
                  (threadIdx.x & (lanes - 1));
    int64_t slice_stride = params.sums.batch_stride * p.d.batch_count;
    tb::await_prior_grids();
    if (line >= p.d.batch_count * p.m)
        return;

    for (int i = 0; i < params.cols_per_thread && col < p.n; i++, col += lanes) {
        const Sum *part =
            static_cast<const Sum *>(params.sums.data) + tb_view_offset(&params.sums, matrix, row, col);
        Sum sum = {};
        // All loads of a batch are in flight at once; the order of the additions stays fixed.
        constexpr int batch = 64 / sizeof(Sum);
        for (int first = 0; first < params.slices; first += batch) {
            Sum parts[batch];
#pragma unroll
            for (int s = 0; s < batch; s++)
                parts[s] = first + s < params.slices ? part[(first + s) * slice_stride] : Sum{};
#pragma unroll
            for (Sum next : parts)
                sum = sum + next;
        }
        tb::finish_element(p, matrix, row, col, scaled(p, matrix, row, col, sum));
    }
}

} // namespace

extern "C" __global__
__launch_bounds__(TB_FINISH_THREADS) void tb_finish_sums(const __grid_constant__ tb_finish_params params) {
    switch (params.sums.dtype) {
    case TILEBLAS_F64: finish<double>(params); break;
    case TILEBLAS_C128: finish<tb::Complex<double>>(params); break;
    case TILEBLAS_C64: finish<tb::Complex<float>>(params); break;
    case TILEBLAS_I32: finish<uint32_t>(params); break;
    default: finish<float>(params);
    }
}
