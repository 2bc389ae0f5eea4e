// From the sums of small_dmma.cu to d. Each layer of warps leaves its own in
// shared memory, in lines that run as d's do. The blocks of a cluster share those lines out.
#pragma once

#include "gpu/epilogue.cuh"
#include "sm90/dmma_product.cuh"
#include "sm90/small_tile.cuh"

namespace tb::sm90 {

template <typename T, int M, int N, int Layers>
class SmallDmmaOutput {
    using Sum = DoubleOf<T>;
    static constexpr int threads = TB_SMALL_DMMA_LOADERS, size = sizeof(Sum), unit = 16, batch = 64 / size;
    static constexpr int row_pitch = TB_SMALL_DMMA_PITCH(N, size, false),
                         col_pitch = TB_SMALL_DMMA_PITCH(M, size, true);

    const tb_small_params &p;
    const SmallTile &tile;
    const uint32_t layers;

    static __device__ int thread() { return int(threadIdx.x % threads); }
    __device__ int lines() const { return p.d_col_major ? tile.cols : tile.rows; }
    __device__ int length() const { return p.d_col_major ? tile.rows : tile.cols; }
    __device__ int pitch() const { return p.d_col_major ? col_pitch : row_pitch; }
    __device__ int room_log2() const { return 31 - __clz(p.d_col_major ? M : N); } // of a line
    __device__ int layer_bytes() const { return p.d_col_major ? N * col_pitch : p.height * row_pitch; }

    // The lines that this block adds up and writes.
    __device__ int first_line() const { return tile.rank * int(p.share.value); }
    __device__ int own_lines() const { return max(min(int(p.share.value), lines() - first_line()), 0); }

    template <int RowStep, int ColStep, class Product>
    __device__ __forceinline__ void put_with_steps(const Product &product, uint32_t layer, int row, int col,
                                                   int rows) const {
        uint32_t first =
            layer + (row + Product::first_row()) * RowStep + (col + Product::first_col()) * ColStep;
#pragma unroll
        for (int i = 0; i < TB_SMALL_DMMA_WARP_ROWS / 4; i++)
#pragma unroll
            for (int j = 0; j < Product::cols; j++)
                if (i / 2 * 8 < rows)
                    write_whole(ptx::in_shared<Sum>(first + 4 * i * RowStep + 8 * j * ColStep),
                                product.sum(i, j));
    }

    // Adds up the layers, and sends each line to the block that writes it.
    __device__ __forceinline__ void send(uint32_t inbox, ptx::Barrier inbox_barrier) const {
        int units_log2 = room_log2() - (unit / size - 1), share = int(p.share.value);
        int byte = (thread() & ((1 << units_log2) - 1)) * unit;
        if (byte >= length() * size)
            return;
#pragma unroll 4
        for (int line = thread() >> units_log2; line < lines(); line += threads >> units_log2) {
            uint32_t place = line * pitch() + byte;
            double2 total = *ptx::in_shared<double2>(layers + place);
#pragma unroll
            for (int layer = 1; layer < Layers; layer++) {
                double2 part = *ptx::in_shared<double2>(layers + place + layer * layer_bytes());
                total = {total.x + part.x, total.y + part.y};
            }
            uint4 bits;
            memcpy(&bits, &total, sizeof bits);
            int owner = line / p.share;
            ptx::send_to_block(owner, inbox + place + (tile.rank - owner) * share * pitch(), bits,
                               inbox_barrier);
        }
    }

    // A thread's elements of c wait in shared memory, spaced as its sums are.
    static __device__ __forceinline__ void fetch(Line<T> c, uint32_t to, int step) {
#pragma unroll 4
        for (int i = 0; i < c.end; i++, c.first += c.step, to += step)
            ptx::copy_async<sizeof(T)>(to, c.first);
        ptx::commit_copies();
    }

    // Of the next batch of `parts` lines, which lie `spacing` apart.
    static __device__ __forceinline__ Run<T, batch> total_of(Line<Sum> part, int parts, int spacing) {
        Run<Sum, batch> sums = read_line<batch>(part.first, int(part.step), part.end);
#pragma unroll 1
        for (; parts > 1; parts--) {
            part.first += spacing;
            Run<Sum, batch> more = read_line<batch>(part.first, int(part.step), part.end);
#pragma unroll
            for (int i = 0; i < batch; i++)
                sums.values[i] = sums.values[i] + more.values[i];
        }
        Run<T, batch> rounded;
#pragma unroll
        for (int i = 0; i < batch; i++)
            if constexpr (is_complex<T>)
                rounded.values[i] = {WordOf<T>(sums.values[i].re), WordOf<T>(sums.values[i].im)};
            else
                rounded.values[i] = T(sums.values[i]);
        return rounded;
    }

  public:
    __device__ SmallDmmaOutput(const tb_small_params &p, const SmallTile &tile, uint32_t layers)
        : p(p), tile(tile), layers(layers) {}

    __device__ uint32_t inbox_bytes() const {
        return p.ranks * own_lines() * ((length() * size + unit - 1) / unit * unit);
    }

    // From each warp that multiplies, once all of them have left the stages.
    template <class Product>
    __device__ __forceinline__ void put(const Product &product, int layer, int row, int col, int rows) const {
        if (p.d_col_major)
            put_with_steps<size, col_pitch>(product, layers + layer * layer_bytes(), row, col, rows);
        else
            put_with_steps<row_pitch, size>(product, layers + layer * layer_bytes(), row, col, rows);
    }

    // From the loaders, which work out their addresses before they await_sums(). A thread has one place in
    // evenly spaced lines. It adds the layers, or else what the ranks have sent, in their order.
    template <typename Await>
    __device__ __forceinline__ void write(uint32_t inbox, uint32_t addends, ptx::Barrier inbox_barrier,
                                          Await await_sums) const {
        int line = thread() >> room_log2(), place = thread() & ((1 << room_log2()) - 1);
        int line_step = threads >> room_log2();
        int passes = place < length() ? ((own_lines() - line + line_step - 1) << room_log2()) / threads : 0;
        int row = tile.row + (p.d_col_major ? place : first_line() + line);
        int col = tile.col + (p.d_col_major ? first_line() + line : place);
        auto line_in = [&](const tileblas_matrix &view) {
            return Line<T>{element_at<T>(view, tile.matrix, row, col),
                           line_step * (p.d_col_major ? view.col_stride : view.row_stride), passes};
        };
        int staged = line * pitch() + place * size, staged_step = line_step * pitch();

        auto scalars = Scalars<T>::read(p.problem);
        if (scalars.adds_c)
            fetch(line_in(p.problem.c), addends + staged, staged_step);

        bool is_alone = p.ranks == 1;
        int parts = is_alone ? Layers : p.ranks;
        int part_bytes = is_alone ? layer_bytes() : int(p.share.value) * pitch();
        Line<T> d = line_in(p.problem.d);
        asm("" : "+l"(d.first), "+l"(d.step), "+r"(d.end), "+r"(staged)); // or they follow the wait

        if (!is_alone)
            __cluster_barrier_wait(); // every block has opened its inbox
        await_sums();
        if (!is_alone) {
            send(inbox, inbox_barrier);
            inbox_barrier.wait(0);
        }
        ptx::await_copies<0>();
        Epilogue<T> epilogue(p.problem, scalars);
#pragma unroll 1
        for (; d.end > 0; d.end -= batch, d.first += batch * d.step, staged += batch * staged_step) {
            Line<Sum> first_part = {ptx::in_shared<Sum>((is_alone ? layers : inbox) + staged),
                                    staged_step / size, d.end};
            Line<T> c = {ptx::in_shared<T>(addends + staged), staged_step / int{sizeof(T)}, d.end};
            epilogue.finish(total_of(first_part, parts, part_bytes / size), c, d);
        }
    }
};

} // namespace tb::sm90
