// How the threads of a block share out the elements of a tile.
#pragma once

#include "core/base.h"

namespace tb {

// Whether memory is denser along the second of two strides. A side of one element has the stride 0.
__device__ __forceinline__ bool denser_along_second(int64_t first, int64_t second) {
    return first == 0 || (second != 0 && tb_abs(second) <= tb_abs(first));
}

// In each pass a thread has one element of a tile, with neighbouring threads along i or along j. Which it is
// can be left to run time, so one kernel reads and writes every layout in whole cache lines.
template <int SIZE_I, int SIZE_J, int THREADS>
struct Spread {
    static_assert(THREADS % SIZE_I == 0 && THREADS % SIZE_J == 0 && SIZE_I * SIZE_J % THREADS == 0);
    static constexpr int PASSES = SIZE_I * SIZE_J / THREADS;

    bool along_j;
    int i, j;           // of this thread's first element
    int step_i, step_j; // from one pass to the next

    __device__ Spread(int64_t stride_i, int64_t stride_j)
        : along_j(denser_along_second(stride_i, stride_j)),
          i(int(along_j ? threadIdx.x / SIZE_J : threadIdx.x % SIZE_I)),
          j(int(along_j ? threadIdx.x % SIZE_J : threadIdx.x / SIZE_I)),
          step_i(along_j ? THREADS / SIZE_J : 0), step_j(along_j ? 0 : THREADS / SIZE_I) {}

    // The passes below this number fall within the first size_i x size_j elements.
    __device__ int passes_within(int size_i, int size_j) const {
        if (i >= size_i || j >= size_j)
            return 0;
        return 1 + int(along_j ? unsigned(size_i - i - 1) / (THREADS / SIZE_J)
                               : unsigned(size_j - j - 1) / (THREADS / SIZE_I));
    }
};

} // namespace tb
