// Clears the other triangle of a's diagonal block in shared memory, where it may hold anything, NaN included.
#pragma once

#include "sm90/config.cuh"

namespace tb::sm90 {

// From a whole warpgroup, for its 64 x 64 slab of 16-bit elements.
__device__ __forceinline__ void mask_diagonal(const tb_sm90_params &p, uint32_t slab, int warpgroup) {
    uint32_t one = p.problem.a.dtype == TILEBLAS_F16 ? 0x3C00 : 0x3F80;
    // Seen along a line of the slab, the triangle lies either before the diagonal or after it.
    int outside = p.problem.lower != p.a.loads[TB_SM90_WHOLE].mn_major ? 1 : -1;
    auto masked = [&](uint32_t element, int past_diagonal) {
        if (past_diagonal == 0 && p.problem.unit_diagonal)
            return one;
        return past_diagonal * outside > 0 ? 0 : element;
    };
#pragma unroll 1
    for (int unit = int(threadIdx.x % 128); unit < 64 * 8; unit += 128) {
        uint32_t address = slab + tb_swizzle(16 * unit, TB_BLOCK_BYTES);
        int past_diagonal = 8 * (unit % 8) - unit / 8;
        auto masked_pair = [&](uint32_t word, int i) {
            return masked(word & 0xFFFF, past_diagonal + i) | masked(word >> 16, past_diagonal + i + 1) << 16;
        };
        uint4 v = ptx::load_shared_128(address);
        ptx::store_shared_128(address, make_uint4(masked_pair(v.x, 0), masked_pair(v.y, 2),
                                                  masked_pair(v.z, 4), masked_pair(v.w, 6)));
    }
    ptx::publish_to_async_proxy();
    ptx::sync_threads_on(1 + warpgroup, 128);
}

} // namespace tb::sm90
