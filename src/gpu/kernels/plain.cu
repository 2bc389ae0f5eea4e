// Square tiles through shared memory, one element at a time. It counts in 64 bits, so unlike the tuned
// kernels it does not use core/schedule.h.
#include "gpu/decode.cuh"
#include "gpu/epilogue.cuh"
#include "gpu/kernels/plain.h"
#include "gpu/ptx/threads.cuh"
#include "gpu/silu.cuh"

namespace {

constexpr int SIDE = TB_PLAIN_TILE;
constexpr int WARPS = TB_PLAIN_THREADS / SIDE;
constexpr int ROWS_PER_THREAD = SIDE / WARPS;

// Rows of one matrix of d, and the range of k that they sum over.
struct Part {
    int64_t matrix, row, row_end, k_begin, k_end;
};

__device__ bool is_outside_triangle(const tb_problem &p, int64_t row, int64_t k) {
    return p.structure == TB_TRIANGULAR && (p.lower ? k > row : k < row);
}

// Of a symmetric a, only one triangle is read.
template <typename Sum>
__device__ Sum load_a(const tb_problem &p, int64_t matrix, int64_t row, int64_t k) {
    bool is_symmetric = p.structure == TB_SYMMETRIC, turns = is_symmetric && (p.lower ? k > row : k < row);
    Sum x = tb::decoded_a<Sum>(p, matrix, turns ? k : row, turns ? row : k);
    if constexpr (tb::is_complex<Sum>)
        x.im = is_symmetric && p.hermitian && k == row ? 0 : x.im;
    return tb::conjugated_if(turns && p.hermitian, x);
}

template <typename Sum>
__device__ Sum element_of_a(const tb_problem &p, const Part &part, int64_t row, int64_t k) {
    if (row >= part.row_end || k >= part.k_end || is_outside_triangle(p, row, k))
        return Sum{};
    if (p.structure == TB_TRIANGULAR && p.unit_diagonal && k == row)
        return tb::as_sum<Sum>({1, 0});
    return load_a<Sum>(p, part.matrix, row, k);
}

template <typename Sum>
__device__ Sum element_of_b(const tb_problem &p, const Part &part, int64_t k, int64_t col) {
    if (col >= p.n || k >= part.k_end)
        return Sum{};
    return tb::decoded_b<Sum>(p, part.matrix, k, col);
}

// Sets tile[i][j] = element(i, j), with the lanes of a warp along the view's contiguous side.
template <typename Sum, typename Source>
__device__ void fill(Sum (&tile)[SIDE][SIDE + 1], const tileblas_matrix &view, Source element) {
    int lane = int(threadIdx.x) % SIDE;
    bool along_rows = tb_rows_are_contiguous(&view);
#pragma unroll 1
    for (int line = int(threadIdx.x) / SIDE; line < SIDE; line += WARPS) {
        int i = along_rows ? line : lane, j = along_rows ? lane : line;
        tile[i][j] = element(i, j);
    }
}

// A thread has one column of a tile, and a few neighbouring rows.
__device__ int own_col() {
    return int(threadIdx.x) % SIDE;
}

__device__ int first_own_row() {
    return int(threadIdx.x) / SIDE * ROWS_PER_THREAD;
}

// SwiGLU's tile has gates in its left half, and their values in its right. Every other tile has SIDE columns
// of d.
__device__ int tile_width(const tb_problem &p) {
    return tb_has_swiglu(&p) ? SIDE / 2 : SIDE;
}

// The column of the product that place j of the tile holds, or n for none.
__device__ int64_t column_at(const tb_problem &p, int64_t col, int j) {
    int64_t own = col + j % tile_width(p);
    return own < p.d.cols ? own + (j < tile_width(p) ? 0 : p.d.cols) : p.n;
}

// For a whole warp.
template <typename Sum>
__device__ void finish_swiglu(const tb_problem &p, Sum x, int64_t matrix, int64_t row, int64_t col) {
    x = tb::Scalars<Sum>::read(p).times_alpha(x);
    if (col < p.n && p.bias.data && matrix < p.count)
        x += tb::load<Sum>(p.bias, matrix, row, col);
    tb::with_stored_type<Sum>(p.d, [&](auto type) { x = Sum(decltype(type)(x)); });
    if (col < p.n && p.preactivation.data)
        tb::Single<Sum>{p.preactivation, 0, row, col}.write({{x}});
    Sum value = __shfl_xor_sync(tb::whole_warp, x, SIDE / 2);
    if (col >= p.d.cols)
        return;
    Sum weight = p.row_weights ? static_cast<const Sum *>(p.row_weights)[row] : 1;
    tb::Single<Sum>{p.d, 0, row, col}.write({{weight * tb::silu(x) * value}});
}

template <typename Sum>
__device__ __forceinline__ void finish_tile(const tb_problem &p, const Part &part, int64_t col,
                                            const Sum (&sums)[ROWS_PER_THREAD], unsigned wanted) {
    int lane = own_col(), first = first_own_row();
    if constexpr (std::is_floating_point_v<Sum>) {
        if (tb_has_swiglu(&p)) {
            for (int i = 0; i < ROWS_PER_THREAD; i++)
                if (part.row + first + i < part.row_end)
                    finish_swiglu(p, sums[i], part.matrix, part.row + first + i, column_at(p, col, lane));
            return;
        }
    }
    for (int i = 0; i < ROWS_PER_THREAD; i++)
        if (wanted >> i & 1 && part.row + first + i < part.row_end && col + lane < p.n)
            tb::Epilogue<Sum>(p).template finish<true>(sums[i], part.matrix, part.row + first + i,
                                                       col + lane);
}

// The tile whose first row is part.row. All its reads come before its first write. `wanted` has a bit for
// each of this thread's elements that is to be written.
template <typename Sum>
__device__ void multiply_tile(const tb_problem &p, const Part &part, int64_t col, unsigned wanted = ~0U) {
    __shared__ Sum a[SIDE][SIDE + 1], b[SIDE][SIDE + 1];
    if (!tb_is_written(&p, part.row, col))
        return;
    int lane = own_col(), first = first_own_row();
    Sum sums[ROWS_PER_THREAD] = {};
    for (int64_t k = part.k_begin; k < part.k_end; k += SIDE) {
        fill(a, p.a, [&](int i, int j) { return element_of_a<Sum>(p, part, part.row + i, k + j); });
        fill(b, p.b, [&](int i, int j) { return element_of_b<Sum>(p, part, k + i, column_at(p, col, j)); });
        __syncthreads();
        // Even a zero must not meet the rows of b that lie beyond the diagonal, which may be infinite.
        bool on_diagonal = k == part.row;
#pragma unroll 4
        for (int step = 0; step < SIDE; step++)
            for (int i = 0; i < ROWS_PER_THREAD; i++)
                if (!on_diagonal || !is_outside_triangle(p, first + i, step))
                    sums[i] = sums[i] + a[first + i][step] * b[step][lane];
        __syncthreads();
    }
    finish_tile(p, part, col, sums, wanted);
}

// The group that starts at `begin` of the ragged dimension, which it moves on. Other forms are one group.
__device__ Part next_group(const tb_problem &p, int64_t group, int64_t &begin) {
    if (!tb_is_ragged(&p))
        return {0, 0, p.m, 0, p.k};
    if (group == p.count)
        return {group, begin, p.m, 0, 0};
    int64_t first = begin;
    begin += tb_group_size(p.group_sizes, p.sizes_are_ends, group,
                           (p.batching == TB_RAGGED_M ? p.m : p.k) - first);
    return p.batching == TB_RAGGED_M ? Part{group, first, begin, 0, p.k} : Part{group, 0, p.m, first, begin};
}

// A triangle goes from its longest rows to its shortest, so none reads the rows of b that came before it.
__device__ Part row_of_tiles(const tb_problem &p, Part group, int64_t tiles_m, int64_t index) {
    Part part = group;
    part.matrix += index / tiles_m; // NOLINT(clang-analyzer-core.DivideZero): a group with an index has rows
    part.row += index % tiles_m * SIDE;
    if (p.structure == TB_TRIANGULAR && p.lower) {
        part.row = (tiles_m - 1) * SIDE - part.row;
        part.k_end = tb_min(part.row + SIDE, p.k);
    } else if (p.structure == TB_TRIANGULAR) {
        part.k_begin = part.row;
    }
    return part;
}

template <typename Sum>
__device__ void multiply(const tb_problem &p) {
    int64_t groups = tb_is_ragged(&p) ? p.count + (p.batching == TB_RAGGED_M) : 1;
    int64_t matrices = tb_is_ragged(&p) ? 1 : p.count;
    // In place, rows are padded to whole rounds of the grid, which keeps each column with one block.
    int64_t tiles_n = tb_round_up(tb_ceil_div(p.d.cols, tile_width(p)), tb_is_in_place(&p) ? gridDim.x : 1);
    int64_t number = blockIdx.x; // of this block's next tile, counted from the group's first
    for (int64_t index = 0, begin = 0; index < groups; index++) {
        Part group = next_group(p, index, begin);
        int64_t tiles_m = tb_ceil_div(group.row_end - group.row, SIDE);
        int64_t tiles = matrices * tiles_m * tiles_n;
        for (; number < tiles; number += gridDim.x)
            multiply_tile<Sum>(p, row_of_tiles(p, group, tiles_m, number / tiles_n),
                               number % tiles_n * tile_width(p));
        number -= tiles;
    }
}

template <typename Sum>
__device__ bool is_nan(Sum x) {
    if constexpr (tb::is_complex<Sum>)
        return isnan(x.re) || isnan(x.im);
    else
        return isnan(double(x));
}

// One row of a triangle has no zeros, so it is right, and is finite only where b's whole column is. `shares`
// blocks look at a band of it. Where it is not finite, they share out the tiles and work out each NaN again.
template <typename Sum>
__device__ void repair(const tb_problem &p, unsigned shares) {
    constexpr int BAND = TB_PLAIN_THREADS, ACROSS = BAND / SIDE;
    int64_t full_row = p.lower ? p.m - 1 : 0, tiles_m = tb_ceil_div(p.m, SIDE);
    auto is_suspect = [&](int64_t col) {
        return col < p.n && is_nan(Sum{} * tb::load<Sum>(p.d, 0, full_row, col));
    };
    for (int64_t band = blockIdx.x / shares; band * BAND < p.n; band += gridDim.x / shares) {
        if (!__syncthreads_or(is_suspect(band * BAND + threadIdx.x)))
            continue;
        for (int64_t number = blockIdx.x % shares; number < ACROSS * tiles_m; number += shares) {
            Part part = row_of_tiles(p, {0, 0, p.m, 0, p.k}, tiles_m, number % tiles_m);
            int64_t row = part.row + first_own_row(), col = band * BAND + number / tiles_m * SIDE;
            unsigned spoilt = 0;
            if (is_suspect(col + own_col()))
                for (int i = 0; i < ROWS_PER_THREAD; i++, row++)
                    if (row < p.m && row != full_row && is_nan(tb::load<Sum>(p.d, 0, row, col + own_col())))
                        spoilt |= 1U << i;
            if (__syncthreads_or(spoilt != 0))
                multiply_tile<Sum>(p, part, col, spoilt);
        }
    }
}

template <typename Sum>
__device__ void run(const tb_plain_params &params) {
    tb::await_prior_grids();
    if (tb_is_shut_out(&params.problem))
        return;
    if (params.repair_shares)
        repair<Sum>(params.problem, params.repair_shares);
    else
        multiply<Sum>(params.problem);
}

} // namespace

#define PLAIN_KERNEL(name, Sum)                                                                              \
    extern "C" __global__ void __launch_bounds__(TB_PLAIN_THREADS, 2)                                        \
        name(const __grid_constant__ tb_plain_params params) {                                               \
        run<Sum>(params);                                                                                    \
    }

PLAIN_KERNEL(tb_plain_f64, double)
PLAIN_KERNEL(tb_plain_f32, float)
PLAIN_KERNEL(tb_plain_c128, tb::Complex<double>)
PLAIN_KERNEL(tb_plain_c64, tb::Complex<float>)
PLAIN_KERNEL(tb_plain_i32, uint32_t)
