// PTX by which a whole warpgroup changes its threads' share of the register file.
#pragma once

namespace tb::ptx {

template <int Count>
__device__ __forceinline__ void shrink_registers_to() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
__device__ __forceinline__ void grow_registers_to() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

} // namespace tb::ptx
