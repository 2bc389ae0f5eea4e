// A warp's share of a product on the FP64 tensor cores. They have no wgmma, so factors go from a stage
// through registers to mma.sync. Those of f32 and c64 are widened on the way.
#pragma once

#include "gpu/ptx/math.cuh"
#include "gpu/ptx/threads.cuh"
#include "sm90/params.h"

namespace tb::sm90 {

// Some rows of a, or columns of b, as TMA or its like leaves them in a stage. They come in boxes of `side` by
// `side`.
template <typename T>
struct Slab {
    static constexpr int side = is_complex<T> ? 8 : 16, line_bytes = side * sizeof(T);

    bool mn_major;

    __device__ uint32_t offset(int i, int k) const {
        int line = mn_major ? k : i % side, place = mn_major ? i % side : k;
        return i / side * side * line_bytes + tb_swizzle(line * line_bytes + place * sizeof(T), line_bytes);
    }
};

template <typename T>
using DoubleOf = std::conditional_t<is_complex<T>, Complex<double>, double>;

// Where a lane finds its elements of one factor. It has a few k of every eighth row or column.
template <typename T>
class LaneReader {
    static constexpr int side = Slab<T>::side, ks = side / 4;

    uint32_t offsets[side / 8][ks]; // in its first box

    // Any order of k will do if both factors agree. With these, no load meets a bank conflict.
    static __device__ int k_of(int index) {
        int low = lane_id() % 2, high = lane_id() / 2 % 2;
        if constexpr (!std::is_same_v<T, DoubleOf<T>>)
            return (3 * low ^ 5 * high ^ index % 2) + index / 2 * 8;
        return is_complex<T> ? (5 * low + 2 * high) ^ index : (3 * low + 12 * high) ^ (2 * index);
    }

  public:
    // The shuffle keeps the compiler from working the offsets out again in the main loop.
    __device__ LaneReader(bool mn_major, int first) {
        Slab<T> slab{mn_major};
#pragma unroll
        for (int i = 0; i < side / 8; i++)
#pragma unroll
            for (int k = 0; k < ks; k++)
                offsets[i][k] = __shfl_sync(~0U, slab.offset(first + 8 * i, k_of(k)), lane_id());
    }

    __device__ DoubleOf<T> read(uint32_t stage, int eighth, int k) const {
        uint32_t address =
            stage + offsets[eighth % (side / 8)][k] + eighth / (side / 8) * side * Slab<T>::line_bytes;
        T x = read_whole(ptx::in_shared<const T>(address));
        if constexpr (is_complex<T>)
            return {x.re, x.im};
        else
            return x;
    }
};

// A warp multiplies up to `Height` rows of a, in tiles of eight, by two boxes' width of b. It computes the
// transpose, with b as the first operand, so that eight neighbouring lanes end up with eight neighbours in a
// row of d. When it loads its fragments is left to the classes that derive from this.
template <typename T, int Height>
class WarpSums {
    static constexpr int side = Slab<T>::side;

    const LaneReader<T> a_reader, b_reader;
    const int32_t a_sign, b_sign; // of the imaginary parts

    // This order gives four neighbouring lanes neighbouring rows, which fill a sector of a column-major d.
    static __device__ int row_to_load() { return lane_id() / 8 + (lane_id() & 4); }

    // In place, and volatile so that it stays by its load. Other spellings cost moves, or spill.
    static __device__ double with_sign(double x, int32_t sign) {
        asm volatile("xor.b64 %0, %0, %1;" : "+d"(x) : "l"(uint64_t(sign) << 32));
        return x;
    }

  protected:
    static constexpr int a_tiles = Height / 8, b_tiles = 2;

    double sums[b_tiles][a_tiles][4] = {};

    // These two load an operand of mma.sync for `Quarters` of a slab's depth, from quarter `first` on.
    template <int Quarters>
    __device__ __forceinline__ void load_a(double (&a)[Quarters], uint32_t stage, int tile,
                                           int first = 0) const {
#pragma unroll
        for (int k = 0; k < Quarters * side / 16; k++) {
            DoubleOf<T> x = a_reader.read(stage, tile, first * side / 16 + k);
            memcpy(a + k * sizeof x / sizeof(double), &x, sizeof x);
        }
    }

    // A complex number becomes the 2 x 2 real matrix that multiplies by it, which also conjugates for free.
    template <int Quarters>
    __device__ __forceinline__ void load_b(double (&b)[2 * Quarters], uint32_t stage, int tile,
                                           int first = 0) const {
#pragma unroll
        for (int k = 0; k < Quarters * side / 16; k++) {
            if constexpr (is_complex<T>) {
                DoubleOf<T> x = b_reader.read(stage, tile, first / 2 + k);
                b[4 * k] = x.re;
                b[4 * k + 1] = with_sign(x.im, b_sign);
                b[4 * k + 2] = with_sign(x.im, a_sign ^ b_sign ^ INT32_MIN);
                b[4 * k + 3] = with_sign(x.re, a_sign);
            } else {
                b[2 * k] = b_reader.read(stage, 2 * tile, first + k);
                b[2 * k + 1] = b_reader.read(stage, 2 * tile + 1, first + k);
            }
        }
    }

  public:
    // A lane's sums are every fourth row and every eighth column.
    static constexpr int rows = 2 * a_tiles, cols = b_tiles * side / 8, width = b_tiles * side;
    static __device__ int first_row() { return lane_id() % 4; }
    static __device__ int first_col() { return lane_id() / 4; }

    // The warp's rows of a, and columns of b, begin at these lines of a stage.
    __device__ WarpSums(const tb_problem &p, bool a_mn_major, bool b_mn_major, int a_line, int b_line)
        : a_reader(a_mn_major, a_line + row_to_load()), b_reader(b_mn_major, b_line + first_col()),
          a_sign(p.a.conjugate ? INT32_MIN : 0), b_sign(p.b.conjugate ? INT32_MIN : 0) {}

    __device__ __forceinline__ DoubleOf<T> sum(int row, int col) const {
        if constexpr (is_complex<T>)
            return {sums[col][row / 2][row % 2], sums[col][row / 2][row % 2 + 2]};
        else
            return sums[col / 2][row / 2][row % 2 + col % 2 * 2];
    }

    // Calls visit(index, sums) for each row, or else each column. The compiler may decline to unroll a loop,
    // and so put the sums in memory.
    template <bool OfRows, int Index = 0, typename Visit>
    __device__ __forceinline__ void for_each_line(Visit visit) const {
        constexpr int length = OfRows ? cols : rows;
        Run<DoubleOf<T>, length> line;
#pragma unroll
        for (int i = 0; i < length; i++)
            line.values[i] = OfRows ? sum(Index, i) : sum(i, Index);
        visit(Index, line);
        if constexpr (Index + 1 < rows * cols / length)
            for_each_line<OfRows, Index + 1>(visit);
    }
};

} // namespace tb::sm90
