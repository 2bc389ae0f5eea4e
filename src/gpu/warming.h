// A kernel may read nothing until the grid before it has ended, but it may have L2 fetch its inputs. A short
// product then never waits for memory. The first blocks of a grid share that work, whatever their tiles.
#pragma once

#include "core/kernel.h"
#include "gpu/divisor.h"

enum { TB_CACHE_LINE_BYTES = 128 };

// Evenly spaced runs of bytes. A piece is a cache line of a run.
typedef struct tb_runs {
    const char *data;
    int64_t pitch;
    uint32_t last_byte, pieces;
    tb_divisor pieces_per_run;
} tb_runs;

typedef struct tb_warming {
    uint32_t blocks; // 0 if nothing is fetched
    tb_runs inputs[3];
} tb_warming;

// Pure. Larger inputs would only compete with the launch before, and with the kernel's own first loads.
bool tb_is_warmed(const tb_problem *problem, const tb_device *device);

// Pure. For a grid of `blocks`.
tb_warming tb_plan_warming(const tb_problem *problem, int64_t blocks, const tb_device *device);

#ifdef __CUDACC__
#include "gpu/ptx/shared.cuh"

namespace tb {

// From the first `threads` of each block, in whole warps.
__device__ __forceinline__ void warm_l2(const tb_warming &warming, uint32_t threads) {
    if (blockIdx.x >= warming.blocks)
        return;
    uint32_t first = (threadIdx.x / 32 * warming.blocks + blockIdx.x) * 32 + threadIdx.x % 32;
#pragma unroll
    for (const tb_runs &runs : warming.inputs)
#pragma unroll 1
        for (uint32_t piece = first; piece < runs.pieces; piece += warming.blocks * threads) {
            uint32_t run = divided(piece, runs.pieces_per_run);
            uint32_t byte = (piece - run * runs.pieces_per_run.value) * TB_CACHE_LINE_BYTES;
            ptx::prefetch_l2(runs.data + run * runs.pitch + min(byte, runs.last_byte));
        }
}

} // namespace tb
#endif
