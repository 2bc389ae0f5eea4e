// A warp's sums once more, in plain FP32 from global memory, where the tensor cores left the range.
#pragma once

#include "sm90/epilogue.cuh"

namespace tb::sm90 {

// read(k, of_a, of_b) loads the strip's part of a column of a and of a row of b. The loads of `Batch` values
// of k are in flight together.
template <int Batch, int Count, typename Read>
__device__ __forceinline__ void sum_plainly(float (&total)[Count], int k_begin, int k_end, Read read) {
    transform(total, [](float /*old*/) { return 0.0F; });
#pragma unroll 1
    for (int k = k_begin; k < k_end; k += Batch) {
        RowValues<float> of_a[Batch];
        ColumnValues<float, 2 * Count> of_b[Batch];
#pragma unroll
        for (int i = 0; i < Batch && k + i < k_end; i++)
            read(k + i, of_a[i], of_b[i]);
#pragma unroll
        for (int i = 0; i < Batch; i++)
            of_b[i].for_each_sum([&](int at, float x) { total[at] += of_a[i].for_sum(at) * x; });
    }
}

} // namespace tb::sm90
