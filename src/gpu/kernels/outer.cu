// A thread keeps a column of b in registers and goes down its column of d. Rows of a come from shared memory.
#include "gpu/epilogue.cuh"
#include "gpu/kernels/outer.h"
#include "gpu/ptx/threads.cuh"

namespace {

constexpr int DEPTH = TB_OUTER_DEPTH, BATCH = TB_OUTER_BATCH, ROWS = TB_OUTER_ROWS;

template <typename Factor>
__device__ __forceinline__ void run(const tb_outer_params &params) {
    using Sum = tb::SumOf<Factor>;
    constexpr int WARPS = TB_OUTER_COLS / ROWS;
    __shared__ tb::Run<Sum, BATCH> a[DEPTH][ROWS / BATCH];

    const tb_problem &p = params.problem;
    tb::warm_l2(params.warming, TB_OUTER_COLS);
    unsigned band = blockIdx.x / params.blocks_across;
    int matrix = int(band / params.blocks_down), row = int(band % params.blocks_down) * params.rows;
    int col = int(blockIdx.x % params.blocks_across * TB_OUTER_COLS + threadIdx.x);
    int rows = min(params.rows, int(p.m) - row), depth = int(p.k);
    int lane = int(threadIdx.x % ROWS), warp = int(threadIdx.x / ROWS);
    bool inside = col < int(p.n);
    const auto *a_source = tb::element_at<const Factor>(p.a, matrix, row + lane, warp);
    const auto *b_source = tb::element_at<const Factor>(p.b, matrix, 0, col);
    tb::await_prior_grids(a_source, b_source);

    auto of_a = tb::read_line<DEPTH / WARPS>(a_source, WARPS * p.a.col_stride,
                                             lane < rows ? (depth - warp + WARPS - 1) / WARPS : 0);
    auto of_b = tb::read_line<DEPTH>(b_source, p.b.row_stride, inside ? depth : 0);
    Sum b[DEPTH];
    for (int i = 0; i < DEPTH / WARPS; i++)
        a[warp + i * WARPS][lane / BATCH].values[lane % BATCH] = tb::widened(of_a.values[i], p.a);
    for (int k = 0; k < DEPTH; k++)
        b[k] = tb::widened(of_b.values[k], p.b);
    tb::Epilogue<Sum> epilogue(p);
    __syncthreads();

#pragma unroll 1
    for (int done = 0; done < rows && inside; done += BATCH) {
        tb::Run<Sum, BATCH> sums = {};
#pragma unroll
        for (int k = 0; k < DEPTH && k < depth; k++) {
            tb::Run<Sum, BATCH> column = a[k][unsigned(done) / BATCH];
            for (int i = 0; i < BATCH; i++)
                tb::multiply_add(sums.values[i], column.values[i], b[k]);
        }
        tb::with_output_type<Factor>(p, [&](auto type) {
            using Stored = decltype(type);
            auto line_of = [&](const tileblas_matrix &view) {
                return tb::Line<Stored>{tb::element_at<Stored>(view, matrix, row + done, col),
                                        view.row_stride, rows - done};
            };
            epilogue.finish(sums, line_of(p.c), line_of(p.d));
        });
    }
}

} // namespace

#define OUTER_KERNEL(name, Factor)                                                                           \
    extern "C" __global__ void __launch_bounds__(TB_OUTER_COLS, 1)                                           \
        name(const __grid_constant__ tb_outer_params params) {                                               \
        run<Factor>(params);                                                                                 \
    }

OUTER_KERNEL(tb_outer_f64, double)
OUTER_KERNEL(tb_outer_f32, float)
OUTER_KERNEL(tb_outer_c128, tb::Complex<double>)
OUTER_KERNEL(tb_outer_c64, tb::Complex<float>)
OUTER_KERNEL(tb_outer_f16, __half)
OUTER_KERNEL(tb_outer_bf16, __nv_bfloat16)
OUTER_KERNEL(tb_outer_fp8, tb::Fp8)
OUTER_KERNEL(tb_outer_i8, int8_t)
