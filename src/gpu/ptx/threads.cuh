// PTX for the threads of a warp, a block, a cluster and a grid.
#pragma once

#include <cstdint>

namespace tb {

constexpr uint32_t whole_warp = 0xffffffff;

__device__ __forceinline__ int lane_id() {
    return int(threadIdx.x % 32);
}

// Tells the compiler that all lanes hold the same value, so that it can use uniform registers.
__device__ __forceinline__ int uniform(int value) {
    return __shfl_sync(whole_warp, value, 0);
}

// Programmatic dependent launch: a grid starts while the one before it ends, which hides its set-up. This
// returns once earlier work in the stream is complete and visible, and lets the next grid begin its set-up.
__device__ __forceinline__ void await_prior_grids() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// The same, once the first addresses are worked out. Unless the wait depends on them, ptxas moves it ahead of
// the hundred instructions that it should hide.
__device__ __forceinline__ void await_prior_grids(const void *address, const void *other = nullptr) {
#if __CUDA_ARCH__ >= 900
    asm volatile("{ .reg .pred same; setp.eq.u64 same, %0, %1;\n"
                 "@same griddepcontrol.wait; @!same griddepcontrol.wait; }" ::"l"(address),
                 "l"(other)
                 : "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

namespace ptx {

// Read anew at each use, so that the compiler does not keep addresses derived from it in scarce registers.
__device__ __forceinline__ int fresh_lane_id() {
    int lane;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
    __builtin_assume(lane >= 0 && lane < 32);
    return lane;
}

// True in one lane of a converged warp, and always the same one.
__device__ __forceinline__ bool elect_one() {
    uint32_t elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}

// Barrier 0 is __syncthreads().
__device__ __forceinline__ void sync_threads_on(int barrier, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

// As __syncthreads(), but each warp may call it from a place of its own.
__device__ __forceinline__ void sync_roles() {
    asm volatile("barrier.sync 0;" ::: "memory");
}

__device__ __forceinline__ void arrive_on(int barrier, int threads) {
    asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

__device__ __forceinline__ uint32_t cluster_rank() {
    uint32_t rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

// Orders no memory accesses; see publish_barriers().
__device__ __forceinline__ void sync_cluster() {
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// With these two, a whole warpgroup changes its threads' share of the register file.
template <int Count>
__device__ __forceinline__ void shrink_registers_to() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
__device__ __forceinline__ void grow_registers_to() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

} // namespace ptx
} // namespace tb
