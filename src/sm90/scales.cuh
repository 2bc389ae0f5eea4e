// FP8's scales. Those that differ between blocks of k apply to each block's sums, the others to the total.
#pragma once

#include "sm90/strip.cuh"

namespace tb::sm90 {

// The scales of one block after another, each loaded while the block before is multiplied.
template <class C>
class BlockScales {
    const tb_problem &problem;
    const Strip &strip;
    const float *next_a, *next_b; // at this thread's first row and this lane's first column

  public:
    RowValues<float> by_row{1};
    ColumnValues<float, C::mma_n> by_column[C::parts];

    __device__ BlockScales(const tb_problem &problem, const Strip &strip, int block)
        : problem(problem), strip(strip),
          next_a(static_cast<const float *>(problem.a_scale.data) +
                 tb_view_offset(&problem.a_scale, strip.matrix, strip.thread_row(0), block)),
          next_b(static_cast<const float *>(problem.b_scale.data) +
                 tb_view_offset(&problem.b_scale, strip.matrix, block, strip.col + lane_id())) {}

    __device__ void load_rows() {
#pragma unroll
        for (int half = 0; half < 2; half++)
            if (problem.a_scale.cols > 1 && strip.has_row(half))
                by_row.values[half] = next_a[8 * half * problem.a_scale.row_stride];
        next_a += problem.a_scale.col_stride;
    }

    __device__ void load_columns(int part) {
        const float *next = next_b + part * C::mma_n * problem.b_scale.col_stride;
#pragma unroll
        for (int i = 0; i < C::mma_n / 32; i++, next += 32 * problem.b_scale.col_stride) {
            bool exists = problem.b_scale.rows > 1 && part * C::mma_n + 32 * i + lane_id() < strip.cols;
            by_column[part].values[i] = exists ? *next : 1;
        }
        if (part == C::parts - 1)
            next_b += problem.b_scale.row_stride;
    }
};

template <int Count>
__device__ __forceinline__ void scale_total(const tb_problem &problem, const Strip &strip,
                                            float (&total)[Count]) {
    if (problem.a_scale.cols == 1) {
        RowValues<float> by_row;
        by_row.read(problem.a_scale, strip);
#pragma unroll
        for (int i = 0; i < Count; i++)
            total[i] *= by_row.for_sum(i);
    }
    if (problem.b_scale.rows == 1) {
        ColumnValues<float, 2 * Count> by_column;
        by_column.read(problem.b_scale, strip);
        by_column.for_each_sum([&](int i, float scale) { total[i] *= scale; });
    }
}

} // namespace tb::sm90
