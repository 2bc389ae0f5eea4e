// The consumers for f64 and c128.
#pragma once

#include "gpu/epilogue.cuh"
#include "sm90/dmma_product.cuh"
#include "sm90/main_loop.cuh"
#include "sm90/tile_buffer.cuh"

namespace tb::sm90 {

constexpr int most_eighths = TB_SM90_WARPGROUP_ROWS / 8;

// It multiplies a slab's whole depth at once, and loads each tile of a `Lead` tiles before its use.
template <typename T, int Lead>
class WarpProduct : public WarpSums<T, TB_SM90_WARPGROUP_ROWS> {
    using Base = WarpSums<T, TB_SM90_WARPGROUP_ROWS>;
    using Base::a_tiles, Base::b_tiles, Base::sums;

    double a[a_tiles][4], b[b_tiles][8]; // only a few tiles of a are alive at a time

  public:
    using Base::Base;

    // Only the first `Eighths` times eight rows take part.
    template <int Eighths>
    static constexpr int lead = Eighths < Lead ? Eighths : Lead;

    template <int Eighths>
    __device__ __forceinline__ void load(uint32_t stage) {
#pragma unroll
        for (int j = 0; j < b_tiles; j++)
            this->template load_b<4>(b[j], stage, j);
#pragma unroll
        for (int i = 0; i < lead<Eighths>; i++)
            this->load_a(a[i], stage, i);
    }

    // Multiplies until all of the stage has been loaded.
    template <int Eighths>
    __device__ __forceinline__ void multiply_head(uint32_t stage) {
#pragma unroll
        for (int i = 0; i + lead<Eighths> < Eighths; i++) {
#pragma unroll
            for (int j = 0; j < b_tiles; j++)
                ptx::mma_of_four(sums[j][i], b[j], a[i]);
            this->load_a(a[i + lead<Eighths>], stage, i + lead<Eighths>);
        }
    }

    // Multiplies the rest, and replaces each fragment from the next stage right after its last use.
    template <int Eighths, bool Reloads = true>
    __device__ __forceinline__ void multiply_tail(uint32_t next_stage = 0) {
        constexpr int first = Eighths - lead<Eighths>;
#pragma unroll
        for (int i = first; i < Eighths; i++) {
#pragma unroll
            for (int j = 0; j < b_tiles; j++) {
                ptx::mma_of_four(sums[j][i], b[j], a[i]);
                if (Reloads && i == Eighths - 1)
                    this->template load_b<4>(b[j], next_stage, j);
            }
            if (Reloads)
                this->load_a(a[i - first], next_stage, i - first);
        }
    }
};

// A warpgroup's four warps lie side by side and meet only at trmm's diagonal, so while one warp of a tensor
// core changes stage or writes its tile, the other keeps it busy.
template <class C>
class DmmaConsumer {
    using T = std::conditional_t<C::summation == TB_SUM_C128, Complex<double>, double>;
    using Product = WarpProduct<T, C::consumers == 1 ? 1 : 2>; // half an SM has fewer registers
    static constexpr int block_k = Slab<T>::side;
    static constexpr bool trimmed = C::has(TB_SM90_TRIMMED);
    static_assert(C::tile_n == 4 * Product::width && C::box_lines == Slab<T>::side);

    const tb_sm90_params &p;
    const int warpgroup, warp_col;
    int warp_row;
    Stages stages;
    Ring buffer = C::tile_buffer_ring();

    // Clears the other triangle, which may hold anything, in the warpgroup's rows of a.
    __device__ void mask_diagonal(uint32_t stage, int block) const {
        Slab<T> slab{p.a.loads[TB_SM90_WHOLE].mn_major};
        // The ring already puts this after the stage's last reads, but racecheck cannot follow it.
        if (block == 0)
            ptx::sync_threads_on(1 + warpgroup, 128);
#pragma unroll 1
        for (int element = int(threadIdx.x % 128); element < TB_SM90_WARPGROUP_ROWS * block_k;
             element += 128) {
            int row = element / block_k, k = element % block_k;
            int above = block * block_k + k - row, outside = p.problem.lower ? above : -above;
            if (outside > (p.problem.unit_diagonal ? -1 : 0))
                write_whole(ptx::in_shared<T>(stage + slab.offset(warp_row + row, k)),
                            T{outside == 0 ? 1.0 : 0.0});
        }
        ptx::publish_to_async_proxy();
        ptx::sync_threads_on(1 + warpgroup, 128);
    }

    // The next stage, once it is fit to be read. `past_diagonal` counts blocks from the first with a mask.
    __device__ __forceinline__ uint32_t receive(int past_diagonal) const {
        stages.wait_until_full();
        uint32_t stage = C::stage(stages.slot);
        if (!trimmed && TB_UNLIKELY(unsigned(past_diagonal) < TB_SM90_WARPGROUP_ROWS / block_k))
            mask_diagonal(stage, past_diagonal);
        return stage;
    }

    // Without the fence, the release can overtake loads that queue behind other warps' traffic to memory.
    __device__ __forceinline__ void release() {
        ptx::publish_to_async_proxy();
        __syncwarp();
        stages.release(stages.slot);
        stages.advance();
    }

    // The warpgroups share a trimmed tile's rows evenly, since each has a warp on every tensor core. This
    // ends the tile with this one's share, and returns how many rows that is.
    __device__ int take_share_of_rows(tb_tile &tile) {
        int rows = tb_min32(tile.row_end - tile.row, p.source.schedule.tile_m), half = (rows + 15) / 16 * 8;
        warp_row = warpgroup * half;
        tile.row_end = tile.row + tb_min32(warp_row + half, rows);
        return tile.row_end - tile.row - warp_row;
    }

    // A trimmed tile has a loop for each height.
    template <int Eighths = most_eighths>
    __device__ __forceinline__ void multiply(Product &product, Blocks blocks, int rows) {
        if constexpr (trimmed && Eighths > 1)
            if (rows <= 8 * (Eighths - 1))
                return multiply<Eighths - 1>(product, blocks, rows);
        uint32_t stage = receive(-blocks.diagonal);
        product.template load<Eighths>(stage);
#pragma unroll 1
        for (int block = 1; block < blocks.count; block++) {
            product.template multiply_head<Eighths>(stage);
            release();
            stage = receive(block - blocks.diagonal);
            product.template multiply_tail<Eighths>(stage);
        }
        product.template multiply_head<Eighths>(stage);
        release();
        product.template multiply_tail<Eighths, false>();
    }

    // Brings the warp's part of c to L2 while it multiplies.
    __device__ __forceinline__ void prefetch_c(const tb_tile &tile) const {
        constexpr int run = 64 / sizeof(T), runs = TB_SM90_WARPGROUP_ROWS * Product::width / run;
        const tileblas_matrix &c = p.problem.c;
        const T *first = static_cast<const T *>(c.data) + tile.matrix * c.batch_stride;
        bool along_rows = c.col_stride == 1;
#pragma unroll 1
        for (int i = lane_id(); i < runs; i += 32) {
            int row = tile.row + warp_row +
                      (along_rows ? i * run / Product::width : i * run % TB_SM90_WARPGROUP_ROWS);
            int col = tile.col + warp_col +
                      (along_rows ? i * run % Product::width : i * run / TB_SM90_WARPGROUP_ROWS);
            if (row < tile.row_end && col < p.source.schedule.n)
                asm volatile("prefetch.global.L2 [%0];" ::"l"(first + tb_view_offset(&c, 0, row, col)));
        }
    }

    // What lies outside the matrix is computed too, and left there by the store warp.
    __device__ __forceinline__ void put_in_buffer(const Product &product) {
        constexpr int step = TB_SM90_TILE_BUFFER_ROW_BYTES / sizeof(T);
        T *first = ptx::in_shared<T>(TileBuffer<C>::row(p, warp_row + Product::first_row())) + warp_col +
                   Product::first_col();
        buffer.wait_until_full();
        Epilogue<T> epilogue(p.problem, Scalars<T>::given(p.problem));
        product.template for_each_line<false>([&](int j, Run<T, Product::rows> sums) {
            Line<T> line{first + 8 * j, step, Product::rows};
            epilogue.finish(sums, line, line);
        });
        ptx::publish_to_async_proxy();
        __syncwarp();
        if (ptx::elect_one())
            buffer.empty(0).arrive();
        buffer.advance();
    }

    __device__ __forceinline__ void write(const Product &product, const tb_tile &tile) const {
        const tb_problem &problem = p.problem;
        int matrix = tile.matrix + tile.slice * p.source.schedule.count;
        int row = tile.row + warp_row + Product::first_row(),
            col = tile.col + warp_col + Product::first_col();
        T *c = element_at<T>(problem.c, matrix, row, col), *d = element_at<T>(problem.d, matrix, row, col);
        Epilogue<T> epilogue(problem, Scalars<T>::given(problem));
        // The two parts of a sector have to follow each other closely, or L2 first reads it from memory.
        if (!problem.c.data && problem.d.col_stride == 1 && problem.structure != TB_TRIANGULAR_OUTPUT)
            return product.template for_each_line<true>([&](int i, Run<T, Product::cols> sums) {
                int present = row + 4 * i < tile.row_end ? (p.source.schedule.n - col + 7) / 8 : 0;
                Line<T> line{d + 4 * i * problem.d.row_stride, 8, present};
                epilogue.finish(sums, line, line);
            });
        product.template for_each_line<false>([&](int j, Run<T, Product::rows> sums) {
            int present = col + 8 * j < p.source.schedule.n ? (tile.row_end - row + 3) / 4 : 0;
            auto [begin, end] = tb_unmasked(&p.source.schedule, row, col + 8 * j, false, 4, present);
            epilogue.finish(sums,
                            Line<T>{c + 8 * j * problem.c.col_stride, 4 * problem.c.row_stride, end, begin},
                            {d + 8 * j * problem.d.col_stride, 4 * problem.d.row_stride, end, begin});
        });
        if constexpr (is_complex<T>)
            if (TB_UNLIKELY(problem.structure == TB_TRIANGULAR_OUTPUT && problem.hermitian))
                make_diagonal_real(matrix, row, col);
    }

    // Of the elements that this lane has written from (row, col) on.
    __device__ __forceinline__ void make_diagonal_real(int matrix, int row, int col) const {
#pragma unroll 1
        for (int at = col; at < tb_min32(col + 8 * Product::cols, p.source.schedule.n); at += 8)
            if (at >= row && at < row + 4 * Product::rows && (at - row) % 4 == 0)
                element_at<T>(p.problem.d, matrix, at, at)->im = 0;
    }

  public:
    __device__ DmmaConsumer(const tb_sm90_params &p, int warp)
        : p(p), warpgroup(warp / 4), warp_col(warp % 4 * Product::width),
          warp_row(warpgroup * TB_SM90_WARPGROUP_ROWS), stages(p, C::stage_ring(p)) {}

    __device__ __forceinline__ void run() {
        TileQueue queue = C::tile_queue(p);
        await_prior_grids();
        for (tb_tile tile; queue.pop_as_warp(tile);) {
            C::narrow_to_block(p, tile);
            int all = blocks_of(p, tile.k_end - tile.k_begin);
            int rows = trimmed ? take_share_of_rows(tile) : TB_SM90_WARPGROUP_ROWS;
            Blocks blocks = trimmed ? Blocks{0, rows > 0 ? all : 0} : needed_blocks(p, tile, warpgroup, all);
            if (p.problem.c.data && !C::buffered)
                prefetch_c(tile);
            Product product(p.problem, p.a.loads[TB_SM90_WHOLE].mn_major, p.b.loads[TB_SM90_WHOLE].mn_major,
                            warp_row, C::tile_m + warp_col);
            stages.pass_over(blocks.first);
            if (blocks.count > 0)
                multiply(product, blocks, rows);
            stages.pass_over(all - blocks.first - blocks.count);
            if constexpr (C::buffered)
                put_in_buffer(product);
            else
                write(product, tile);
        }
    }
};

} // namespace tb::sm90
