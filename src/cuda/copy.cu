// A tile is read along the source's shorter stride, turned in shared memory and written in 16-byte vectors.
#include "cuda/copy.h"
#include "cuda/grid.cuh"

namespace {

// An element as raw bits: one part, or two for a complex number.
template <typename Part, int Parts>
struct Bits {
    Part parts[Parts];
};

__device__ uint64_t bits_of_one(tileblas_dtype dtype) {
    switch (dtype) {
    case TILEBLAS_F64:
    case TILEBLAS_C128: return 0x3FF0000000000000;
    case TILEBLAS_F32:
    case TILEBLAS_C64: return 0x3F800000;
    case TILEBLAS_F16: return 0x3C00;
    case TILEBLAS_BF16: return 0x3F80;
    case TILEBLAS_F8E4M3: return 0x38;
    case TILEBLAS_F8E5M2: return 0x3C;
    default: return 1;
    }
}

template <typename Part, int Parts>
struct TileCopy {
    using Element = Bits<Part, Parts>;
    static constexpr int side = TB_COPY_TILE_SIDE(sizeof(Element));
    static constexpr int lines_per_pass = TB_COPY_THREADS / side;
    static constexpr int passes = side / lines_per_pass;
    static constexpr int per_vector = 16 / sizeof(Element);
    static constexpr int pitch =
        side + (sizeof(Element) < 4 ? 4 / sizeof(Element) : 1); // against bank conflicts

    const tb_copy_job &job;
    int64_t matrix, row0, col0;

    __device__ Element masked(Element x, int64_t row, int64_t col) const {
        if (row == col && job.unit_diagonal)
            return {{Part(bits_of_one(job.from.dtype))}};
        bool outside = job.lower ? col > row : col < row;
        return outside ? Element{} : x;
    }

    __device__ void read(Element *tile) const {
        const tileblas_matrix &from = job.from;
        bool along_rows =
            from.rows == 1 || (from.cols > 1 && tb_abs(from.col_stride) <= tb_abs(from.row_stride));
        int along = int(threadIdx.x) % side, across = int(threadIdx.x) / side;
        int row = along_rows ? across : along, col = along_rows ? along : across;
        int row_step = along_rows ? lines_per_pass : 0, col_step = lines_per_pass - row_step;
        int rows = int(tb_min(from.rows - row0, side)), cols = int(tb_min(from.cols - col0, side));
        const auto *source =
            static_cast<const Element *>(from.data) + tb_view_offset(&from, matrix, row0 + row, col0 + col);
        int64_t step = row_step * from.row_stride + col_step * from.col_stride;

        Element values[passes];
#pragma unroll
        for (int i = 0; i < passes; i++)
            values[i] = row + i * row_step < rows && col + i * col_step < cols ? source[i * step] : Element{};
#pragma unroll
        for (int i = 0; i < passes; i++, row += row_step, col += col_step) {
            if (Parts == 2 && from.conjugate)
                values[i].parts[Parts - 1] ^= Part(1) << (8 * sizeof(Part) - 1);
            tile[row * pitch + col] = job.triangular ? masked(values[i], row0 + row, col0 + col) : values[i];
        }
    }

    __device__ void write(const Element *tile) const {
        constexpr int vectors_per_row = side / per_vector;
#pragma unroll
        for (int first = 0; first < side * vectors_per_row; first += TB_COPY_THREADS) {
            int index = first + int(threadIdx.x);
            int row = index / vectors_per_row, col = index % vectors_per_row * per_vector;
            const auto *words = reinterpret_cast<const uint32_t *>(&tile[row * pitch + col]);
            if (row0 + row < job.to.rows && col0 + col < job.to.cols)
                *reinterpret_cast<uint4 *>(tb_view_at(&job.to, matrix, row0 + row, col0 + col)) =
                    make_uint4(words[0], words[1], words[2], words[3]);
        }
    }
};

template <typename Part, int Parts>
__device__ void copy_tile(const tb_copy_job &job, int64_t number, void *shared) {
    using Copy = TileCopy<Part, Parts>;
    int64_t across = tb_ceil_div(job.from.cols, Copy::side), down = tb_ceil_div(job.from.rows, Copy::side);
    int64_t line = number / across, matrix = line / down;
    const Copy copy{job, matrix, (line - matrix * down) * Copy::side, (number - line * across) * Copy::side};
    auto *tile = static_cast<typename Copy::Element *>(shared);
    copy.read(tile);
    __syncthreads();
    copy.write(tile);
}

} // namespace

extern "C" __global__
__launch_bounds__(TB_COPY_THREADS) void tb_copy_views(const __grid_constant__ tb_copy_params params) {
    using Largest = TileCopy<uint64_t, 2>;
    __shared__ uint4 shared[Largest::side * Largest::pitch];
    tb::await_prior_grids();

    bool second = blockIdx.x >= params.jobs[0].tiles;
    const tb_copy_job &job = params.jobs[second];
    int64_t number = blockIdx.x - (second ? params.jobs[0].tiles : 0);
    switch (job.from.dtype) {
    case TILEBLAS_C128: copy_tile<uint64_t, 2>(job, number, shared); break;
    case TILEBLAS_C64: copy_tile<uint32_t, 2>(job, number, shared); break;
    case TILEBLAS_F64: copy_tile<uint64_t, 1>(job, number, shared); break;
    case TILEBLAS_F32: copy_tile<uint32_t, 1>(job, number, shared); break;
    case TILEBLAS_F16:
    case TILEBLAS_BF16: copy_tile<uint16_t, 1>(job, number, shared); break;
    default: copy_tile<uint8_t, 1>(job, number, shared);
    }
}
