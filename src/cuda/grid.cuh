// Programmatic dependent launch: a grid starts while the one before it ends, which hides its set-up.
#pragma once

namespace tb {

// Returns once earlier work in the stream is complete and visible, and lets the next grid begin its set-up.
__device__ __forceinline__ void await_prior_grids() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

} // namespace tb
