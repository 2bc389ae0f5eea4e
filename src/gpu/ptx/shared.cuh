// PTX for shared memory. Addresses are 32-bit, in the shared window.
#pragma once

#include <cstdint>

namespace tb::ptx {

// The start of dynamic shared memory, aligned for any swizzle.
__device__ __forceinline__ uint32_t shared_base() {
    extern __shared__ __align__(1024) uint8_t dynamic_shared[];
    return uint32_t(__cvta_generic_to_shared(dynamic_shared));
}

__device__ __forceinline__ uint32_t shared_address(const void *pointer) {
    return uint32_t(__cvta_generic_to_shared(pointer));
}

template <typename T>
__device__ __forceinline__ T *in_shared(uint32_t address) {
    return static_cast<T *>(__cvta_shared_to_generic(address));
}

__device__ __forceinline__ uint4 load_shared_128(uint32_t address) {
    uint4 v;
    asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "r"(address)
                 : "memory");
    return v;
}

__device__ __forceinline__ uint64_t load_shared_64(uint32_t address) {
    uint64_t value;
    asm volatile("ld.shared.b64 %0, [%1];" : "=l"(value) : "r"(address) : "memory");
    return value;
}

__device__ __forceinline__ uint32_t load_shared_32(uint32_t address) {
    uint32_t value;
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(value) : "r"(address) : "memory");
    return value;
}

__device__ __forceinline__ uint16_t load_shared_16(uint32_t address) {
    uint16_t value;
    asm volatile("ld.shared.b16 %0, [%1];" : "=h"(value) : "r"(address) : "memory");
    return value;
}

__device__ __forceinline__ void store_shared_128(uint32_t address, uint4 v) {
    asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(v.x), "r"(v.y), "r"(v.z),
                 "r"(v.w)
                 : "memory");
}

__device__ __forceinline__ void store_shared_64(uint32_t address, uint32_t low, uint32_t high) {
    asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(address), "r"(low), "r"(high) : "memory");
}

__device__ __forceinline__ void store_shared_32(uint32_t address, uint32_t value) {
    asm volatile("st.shared.b32 [%0], %1;" ::"r"(address), "r"(value) : "memory");
}

// Four 8 x 8 matrices of 16-bit elements. Lane l gives the address of line l % 8 of matrix l / 8.
__device__ __forceinline__ void store_matrices(uint32_t address, const uint32_t *words) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
                 "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
}

__device__ __forceinline__ void store_matrices_transposed(uint32_t address, const uint32_t *words) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
                 "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
}

// Unless `present`, it writes zeros and reads nothing. It goes through L1, since a copy that goes past is
// several times slower unless it keeps whole cache lines together.
template <int BYTES>
__device__ __forceinline__ void copy_async(uint32_t to, const void *from, bool present = true) {
    asm volatile("{ .reg .pred absent; setp.eq.u32 absent, %2, 0;\n"
                 "cp.async.ca.shared.global.L2::128B [%0], [%1], %3, absent; }" ::"r"(to),
                 "l"(from), "r"(int(present)), "n"(BYTES)
                 : "memory");
}

// For such lines. It reads the first `bytes` of 16, and writes zeros for the rest.
__device__ __forceinline__ void copy_past_l1(uint32_t to, const void *from, int bytes) {
    asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes)
                 : "memory");
}

// As copy_async(), through L1 or past it, or nothing unless `wanted`. Behind a branch instead, the compiler
// would work out each copy's addresses from the start. Even a constant `wanted` changes the code around it,
// so copy_async() is not built on this.
template <int BYTES, bool THROUGH_L1>
__device__ __forceinline__ void copy_async_if(bool wanted, uint32_t to, const void *from, bool present) {
#define TB_COPY(cache)                                                                                       \
    asm volatile("{ .reg .pred wanted, absent; setp.ne.u32 wanted, %2, 0; setp.eq.u32 absent, %3, 0;\n"      \
                 "@wanted cp.async." cache ".shared.global.L2::128B [%0], [%1], %4, absent; }" ::"r"(to),    \
                 "l"(from), "r"(int(wanted)), "r"(int(present)), "n"(BYTES)                                  \
                 : "memory")
    if constexpr (THROUGH_L1) // NOLINT(bugprone-branch-clone): it does not compare assembly
        TB_COPY("ca");
    else
        TB_COPY("cg");
#undef TB_COPY
}

__device__ __forceinline__ void prefetch_l2(const void *line) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
}

__device__ __forceinline__ void commit_copies() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits for all of this thread's committed groups but the newest PENDING.
template <int PENDING>
__device__ __forceinline__ void await_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// Makes this thread's writes visible to TMA and the tensor cores. A barrier must follow.
__device__ __forceinline__ void publish_to_async_proxy() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// The same location in another block of the cluster.
__device__ __forceinline__ uint32_t in_block(uint32_t address, uint32_t rank) {
    uint32_t remote;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(rank));
    return remote;
}

} // namespace tb::ptx
