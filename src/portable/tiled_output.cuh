// From a tile's sums in shared memory to d. Going through shared memory lets d have any strides, and lets
// the warps of a block and the blocks of a cluster split k without workspace.
#pragma once

#include "portable/panel.cuh"
#include "portable/tiled_shapes.h"

namespace tb {

template <typename T>
struct alignas(sizeof(T)) Whole {
    T value;
};

template <typename T>
__device__ __forceinline__ T read_whole(const T *address) {
    return reinterpret_cast<const Whole<T> *>(address)->value;
}

template <typename T>
__device__ __forceinline__ void write_whole(T *address, T value) {
    *reinterpret_cast<Whole<T> *>(address) = {value};
}

// Each block holds LAYERS partial tiles. Those of a cluster take turns at the passes over the tile.
template <typename T, int M, int N, int LAYERS, int THREADS>
class TileOutput {
  public:
    static constexpr int PITCH = N + 1, LAYER = M * PITCH;

    __device__ TileOutput(const tb_problem &p, const tb_tile &tile, T *sums)
        : p(p), share(p.d.row_stride, p.d.col_stride), ranks(int(__clusterSizeInBlocks())) {
        int rank = int(__clusterRelativeBlockRank());
        int passes = share.passes_within(min(tile.row_end - tile.row, M), min(int(p.n) - tile.col, N));
        count = ranks == 1 ? passes : (passes - rank + ranks - 1) / ranks;
        int i = share.i + rank * share.step_i, j = share.j + rank * share.step_j;
        matrix = tile.matrix + tile.slice * int(p.count);
        row = tile.row + i;
        col = tile.col + j;
        row_step = ranks * share.step_i;
        col_step = ranks * share.step_j;
        first = sums + i * PITCH + j;
    }

    // Adds up this block's share into its own first layer, in a fixed order, so the bits repeat.
    __device__ __forceinline__ void gather_cluster() const {
#pragma unroll 1
        for (int i = 0; i < count; i++) {
            T parts[TB_TILED_MAX_CLUSTER] = {};
#pragma unroll
            for (int rank = 0; rank < TB_TILED_MAX_CLUSTER; rank++)
                if (rank < ranks)
                    parts[rank] = add_layers(static_cast<T *>(__cluster_map_shared_rank(slot(i), rank)));
#pragma unroll
            for (int rank = 1; rank < TB_TILED_MAX_CLUSTER; rank++)
                parts[0] = parts[0] + parts[rank];
            write_whole(slot(i), parts[0]);
        }
    }

    __device__ __forceinline__ void write(bool aligned) const {
        int done = 0;
        if (!p.bias.data && !p.activation && aligned)
            done = write_batches();
#pragma unroll 1
        for (int i = done; i < count; i++)
            finish_element(p, matrix, row + i * row_step, col + i * col_step, sum(i));
    }

  private:
    using Share = Spread<M, N, THREADS>;
    static constexpr int BATCH = Share::PASSES < 8 ? Share::PASSES : 8;

    const tb_problem &p;
    Share share;
    int ranks;
    int count, matrix, row, col, row_step, col_step; // this thread's elements
    T *first;

    __device__ T *slot(int i) const { return first + i * (row_step * PITCH + col_step); }

    static __device__ T add_layers(const T *element) {
        T total = read_whole(element);
#pragma unroll
        for (int layer = 1; layer < LAYERS; layer++)
            total = total + read_whole(element + layer * LAYER);
        return total;
    }

    __device__ T sum(int i) const { return ranks > 1 ? read_whole(slot(i)) : add_layers(slot(i)); }

    // The common case, alpha a b + beta c, with several elements in flight.
    __device__ __forceinline__ int write_batches() const {
        const T *c = static_cast<const T *>(p.c.data) + tb_view_offset(&p.c, matrix, row, col);
        T *d = static_cast<T *>(p.d.data) + tb_view_offset(&p.d, matrix, row, col);
        int64_t c_step = tb_view_offset(&p.c, 0, row_step, col_step);
        int64_t d_step = tb_view_offset(&p.d, 0, row_step, col_step);
#pragma unroll 1
        for (int done = 0; done < count; done += BATCH) {
            T values[BATCH], olds[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                values[i] = Element<T>::scale(p.alpha, sum(min(done + i, count - 1)));
            if (p.c.data) {
#pragma unroll
                for (int i = 0; i < BATCH; i++, c += c_step)
                    olds[i] = done + i < count ? read_whole(c) : T{};
#pragma unroll
                for (int i = 0; i < BATCH; i++)
                    values[i] = values[i] + Element<T>::scale(p.beta, conjugated_if(p.c.conjugate, olds[i]));
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++, d += d_step)
                if (done + i < count)
                    write_whole(d, values[i]);
        }
        return count;
    }
};

} // namespace tb
