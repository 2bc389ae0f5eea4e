// What one block of a kernel for small products multiplies.
#pragma once

#include "gpu/ptx/barrier.cuh"
#include "gpu/ptx/threads.cuh"
#include "sm90/small_params.h"

namespace tb::sm90 {

__device__ __forceinline__ int operator/(int x, tb_divisor divisor) {
    return int(divided(x, divisor));
}

struct SmallTile {
    int matrix, down, across; // counted in tiles
    int row, rows, col, cols;
    int rank, k_begin, steps;

    __device__ SmallTile(const tb_small_params &p, int width, int depth) : rank(int(ptx::cluster_rank())) {
        int number = int(__clusterIdx().x), column = number / p.tiles_m;
        matrix = column / p.tiles_n;
        down = number - column * int(p.tiles_m.value);
        across = column - matrix * int(p.tiles_n.value);
        row = down * p.height;
        col = across * width;
        rows = min(p.m - row, p.height);
        cols = min(p.n - col, width);
        k_begin = (rank * p.steps + min(rank, p.long_ranks)) * depth;
        steps = p.steps + (rank < p.long_ranks);
    }
};

// Readies the barrier that counts what the cluster sends this block. Call from the block's first warp at
// least, before it arrives at the cluster's barrier.
__device__ __forceinline__ void open_inbox(ptx::Barrier barrier, uint32_t bytes) {
    if (threadIdx.x == 0) {
        barrier.init(1);
        barrier.arrive_expecting(bytes);
        ptx::publish_barriers();
    }
    __syncwarp();
}

} // namespace tb::sm90
