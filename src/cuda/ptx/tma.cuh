// PTX for the tensor memory accelerator, over the four-dimensional maps of cuda/tensor_map.h.
#pragma once

#include "cuda/ptx/barrier.cuh"
#include "cuda/tensor_map.h"

namespace tb::ptx {

__device__ __forceinline__ void prefetch_map(const CUtensorMap &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

__device__ __forceinline__ void tma_load(uint32_t destination, const CUtensorMap &map, tb_box_origin at,
                                         Barrier barrier, uint64_t policy) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
                 " [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(destination),
                 "l"(&map), "r"(at.inner), "r"(at.outer), "r"(at.matrix), "r"(at.clip), "r"(barrier.address),
                 "l"(policy)
                 : "memory");
}

// Fills `destination`, and counts on `barrier`, in both blocks of a pair.
__device__ __forceinline__ void tma_load_for_pair(uint32_t destination, const CUtensorMap &map,
                                                  tb_box_origin at, Barrier barrier, uint64_t policy) {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
        ".L2::cache_hint"
        " [%0], [%1, {%2, %3, %4, %5}], [%6], %7, %8;" ::"r"(destination),
        "l"(&map), "r"(at.inner), "r"(at.outer), "r"(at.matrix), "r"(at.clip), "r"(barrier.address),
        "h"(uint16_t{0b11}), "l"(policy)
        : "memory");
}

// Draws a box into L2. That changes no value that anyone reads, so it needs no ordering.
__device__ __forceinline__ void tma_prefetch(const CUtensorMap &map, tb_box_origin at) {
    asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];" ::"l"(&map),
                 "r"(at.inner), "r"(at.outer), "r"(at.matrix), "r"(at.clip));
}

// An L2 policy. Streamed data is the first to be evicted.
__device__ __forceinline__ uint64_t cache_policy(bool streamed) {
    uint64_t first, normal;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(first));
    asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(normal));
    return streamed ? first : normal;
}

__device__ __forceinline__ void tma_store(const CUtensorMap &map, tb_box_origin at, uint32_t source,
                                          uint64_t policy) {
    asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group.L2::cache_hint"
                 " [%0, {%1, %2, %3, %4}], [%5], %6;" ::"l"(&map),
                 "r"(at.inner), "r"(at.outer), "r"(at.matrix), "r"(at.clip), "r"(source), "l"(policy)
                 : "memory");
}

// Closes a group of this thread's stores, which may be empty.
__device__ __forceinline__ void tma_commit_stores() {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Waits until all but this thread's last `Pending` groups have read their shared memory.
template <int Pending>
__device__ __forceinline__ void tma_wait_for_stores() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

} // namespace tb::ptx
