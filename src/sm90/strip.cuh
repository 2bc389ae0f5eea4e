// A warp's part of a tile: 16 rows by the tile's width, in wgmma's register layout.
#pragma once

#include "cuda/element.cuh"
#include "sm90/config.cuh"

namespace tb::sm90 {

// Sum i of a thread lies in the upper (0) or lower (1) 8 rows of the strip, and this far right of its sum 0.
__device__ constexpr int half_of(int i) {
    return i / 2 % 2;
}

__device__ constexpr int col_of(int i) {
    return 8 * (i / 4) + i % 2;
}

struct Strip {
    int matrix, row, col;
    int rows, cols; // from there to the end of the group or matrix; either may be 0 or less

    __device__ int thread_row(int half) const { return row + lane_id() / 4 + 8 * half; }
    __device__ int thread_col() const { return col + 2 * (lane_id() % 4); }
    __device__ bool has_row(int half) const { return thread_row(half) < row + rows; }
    __device__ int thread_cols() const { return col + cols - thread_col(); }
};

// The values of a column of `view` for this thread's two rows.
template <typename Sum>
struct RowValues {
    Sum values[2];

    __device__ explicit RowValues(Sum both = 0) : values{both, both} {}

    __device__ void read(const tileblas_matrix &view, const Strip &strip) {
#pragma unroll
        for (int half = 0; half < 2; half++)
            if (strip.has_row(half))
                values[half] = load<Sum>(view, strip.matrix, strip.thread_row(half), 0);
    }

    __device__ Sum for_sum(int i) const { return values[half_of(i)]; }
};

// The values of a row of `view` for `Width` columns, spread over the warp so that they take few registers.
template <typename Sum, int Width>
struct ColumnValues {
    Sum values[Width / 32] = {};

    __device__ void read(const tileblas_matrix &view, const Strip &strip) {
#pragma unroll
        for (int i = 0; i < Width / 32; i++) {
            int col = 32 * i + lane_id();
            if (col < strip.cols)
                values[i] = load<Sum>(view, strip.matrix, 0, strip.col + col);
        }
    }

    // From the whole warp. Calls visit(i, value) for each of a thread's sums.
    template <typename Visit>
    __device__ void for_each_sum(Visit visit) const {
#pragma unroll
        for (int i = 0; i < Width / 2; i++) {
            if (half_of(i) == 1)
                continue;
            Sum value = __shfl_sync(whole_warp, values[col_of(i) / 32], col_of(i) % 32 + 2 * (lane_id() % 4));
            visit(i, value);
            visit(i + 2, value);
        }
    }
};

} // namespace tb::sm90
