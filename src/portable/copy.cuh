// Asynchronous copies from global to shared memory.
#pragma once

#include <stdint.h>

namespace tb {

__device__ __forceinline__ uint32_t shared_address(const void *pointer) {
    return uint32_t(__cvta_generic_to_shared(pointer));
}

// Unless `present`, it writes zeros and reads nothing. Unless `wanted`, it does nothing, and without the
// branch that would keep it from being scheduled among other work. Only 16-byte copies may go past L1.
template <int BYTES>
__device__ __forceinline__ void copy_async(uint32_t to, const void *from, bool present = true,
                                           bool wanted = true) {
    if constexpr (BYTES == 16)
        asm volatile("{ .reg .pred absent, wanted; setp.eq.u32 absent, %2, 0; setp.ne.u32 wanted, %3, 0;\n"
                     "@wanted cp.async.cg.shared.global.L2::128B [%0], [%1], 16, absent; }" ::"r"(to),
                     "l"(from), "r"(int(present)), "r"(int(wanted))
                     : "memory");
    else
        asm volatile("{ .reg .pred absent, wanted; setp.eq.u32 absent, %2, 0; setp.ne.u32 wanted, %3, 0;\n"
                     "@wanted cp.async.ca.shared.global.L2::128B [%0], [%1], %4, absent; }" ::"r"(to),
                     "l"(from), "r"(int(present)), "r"(int(wanted)), "n"(BYTES)
                     : "memory");
}

__device__ __forceinline__ void commit_copies() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits for all of this thread's committed groups but the newest PENDING.
template <int PENDING>
__device__ __forceinline__ void await_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

} // namespace tb
