#include "gpu/epilogue.cuh"
#include "gpu/ptx/threads.cuh"
#include "methods/split_k.h"

namespace {

// Neighbours in a row of the sums, whose padding makes every such load safe.
template <typename Sum>
constexpr int length = 16 / sizeof(Sum);
template <typename Sum>
using Run = tb::Run<Sum, length<Sum>>;

// A batch of loads is in flight at once, but the order of the additions is fixed.
template <typename Sum, int Batch>
__device__ __forceinline__ Run<Sum> add_slices(const Run<Sum> *next, int64_t stride, int slices) {
    Run<Sum> total = {};
#pragma unroll 1
    for (; slices > 0; slices -= Batch) {
        Run<Sum> parts[Batch];
#pragma unroll
        for (int s = 0; s < Batch; s++, next += stride)
            parts[s] = s < slices ? *next : Run<Sum>{};
#pragma unroll
        for (const Run<Sum> &part : parts)
#pragma unroll
            for (int i = 0; i < length<Sum>; i++)
                total.values[i] = total.values[i] + part.values[i];
    }
    return total;
}

template <typename Sum, int Batch>
__device__ __forceinline__ void finish(const tb_finish_params &params) {
    const tb_problem &p = params.problem;
    uint32_t block_row = blockIdx.x / params.blocks_per_row;
    int64_t line =
        int64_t(block_row) * (TB_FINISH_THREADS >> params.lanes_log2) + (threadIdx.x >> params.lanes_log2);
    int64_t matrix = p.d.batch_count == 1 ? 0 : line / p.m, row = line - matrix * p.m;
    int64_t col =
        length<Sum> * ((int64_t(blockIdx.x - block_row * params.blocks_per_row) << params.lanes_log2) +
                       (threadIdx.x & ((1 << params.lanes_log2) - 1)));
    const auto *next = static_cast<const Run<Sum> *>(params.sums.data) +
                       tb_view_offset(&params.sums, matrix, row, col) / length<Sum>;
    int64_t stride = params.sums.batch_stride * p.d.batch_count / length<Sum>;
    tb::await_prior_grids(next);
    if (line >= p.d.batch_count * p.m || col >= p.n || tb_is_shut_out(&p) ||
        !tb_is_written(&p, row, p.lower ? col : col + length<Sum> - 1))
        return;

    Run<Sum> total = add_slices<Sum, Batch>(next, stride, params.slices);
    tb::Epilogue<Sum> epilogue(p);
    if (params.output != TB_FINISH_ONE_BY_ONE)
        return tb::with_stored_type<Sum>(p.d, [&](auto type) {
            using Stored = decltype(type);
            auto *c = tb::element_at<Stored>(p.c, matrix, row, col),
                 *d = tb::element_at<Stored>(p.d, matrix, row, col);
            int count = int(tb_min(p.n - col, length<Sum>));
            if (params.output == TB_FINISH_AS_VECTOR && count == length<Sum>)
                epilogue.finish(total, tb::Vector<Stored>{c}, {d});
            else
                epilogue.finish(total, tb::Line<Stored>{c, p.c.col_stride, count},
                                {d, p.d.col_stride, count});
        });
#pragma unroll
    for (int i = 0; i < length<Sum>; i++)
        if (col + i < p.n)
            epilogue.template finish<true>(epilogue.scaled(total.values[i], matrix, row, col + i), matrix,
                                           row, col + i);
}

template <int Batch>
__device__ __forceinline__ void finish_any(const tb_finish_params &params) {
    switch (params.sums.dtype) {
    case TILEBLAS_F64: finish<double, Batch>(params); break;
    case TILEBLAS_C128: finish<tb::Complex<double>, Batch>(params); break;
    case TILEBLAS_C64: finish<tb::Complex<float>, Batch>(params); break;
    case TILEBLAS_I32: finish<uint32_t, Batch>(params); break;
    default: finish<float, Batch>(params);
    }
}

} // namespace

#if __CUDA_ARCH__ >= 900
#define BLOCKS_PER_SM(wanted) wanted
#else // the code for other cards, whose SMs may hold fewer threads
#define BLOCKS_PER_SM(wanted) 1
#endif

// Many slices go with a small output, whose few threads need the registers for many loads each.
#define FINISH_KERNEL(name, batch, blocks_per_sm)                                                            \
    extern "C" __global__ __launch_bounds__(TB_FINISH_THREADS, BLOCKS_PER_SM(blocks_per_sm)) void name(      \
        const __grid_constant__ tb_finish_params params) {                                                   \
        finish_any<batch>(params);                                                                           \
    }

FINISH_KERNEL(tb_finish_few_slices, TB_FINISH_FEW_SLICES, 8)
FINISH_KERNEL(tb_finish_many_slices, TB_FINISH_MANY_SLICES, 4)
