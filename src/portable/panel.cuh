// One factor's way into shared memory. A panel is EXTENT rows of a, or columns of b, by DEPTH of k.
//
// These types do so much arithmetic per byte that there is time to copy them one element at a time. So any
// strides and alignment will do, and the copy transposes for free: in shared memory, a line is always one k.
#pragma once

#include "cuda/element.cuh"
#include "portable/copy.cuh"
#include "portable/spread.cuh"

namespace tb {

template <typename T>
constexpr bool is_complex = false;
template <typename Real>
constexpr bool is_complex<Complex<Real>> = true;

template <typename T>
__device__ __forceinline__ T conjugated_if(bool conjugate, T x) {
    if constexpr (is_complex<T>)
        x.im = conjugate ? -x.im : x.im;
    return x;
}

template <typename T, int EXTENT, int DEPTH, int PITCH, int THREADS>
class Panel {
    using Share = Spread<EXTENT, DEPTH, THREADS>;
    static constexpr int PASSES = Share::PASSES, SIZE = sizeof(T);

    Share share;
    const char *source;             // this thread's next element
    int64_t pass_bytes, turn_bytes; // to the one after it, and from a panel's last to the next panel's first
    uint32_t slot, slot_bytes;      // this thread's first place in a panel, and the step to its next
    int passes_in_extent;           // of each panel
    int passes_in_depth;            // of all panels still to come

    __device__ int passes_present() const { return min(passes_in_extent, passes_in_depth); }

  public:
    // `view` has k along its columns.
    __device__ Panel(const tileblas_matrix &view, int matrix, int begin, int end, int k_begin, int k_end)
        : share(view.row_stride, view.col_stride),
          source(static_cast<const char *>(view.data) +
                 tb_view_offset(&view, matrix, begin + share.i, k_begin + share.j) * SIZE),
          pass_bytes(tb_view_offset(&view, 0, share.step_i, share.step_j) * SIZE),
          turn_bytes(view.col_stride * DEPTH * SIZE - (PASSES - 1) * pass_bytes),
          slot((share.j * PITCH + share.i) * SIZE), slot_bytes((share.step_j * PITCH + share.step_i) * SIZE),
          passes_in_extent(share.passes_within(end - begin, DEPTH)),
          passes_in_depth(share.along_j ? (k_end - k_begin - share.j + DEPTH - 1) / DEPTH * PASSES
                                        : share.passes_within(EXTENT, k_end - k_begin)) {}

    // Starts one of `parts` shares of the copy of the next panel. What lies outside the matrix becomes zero.
    __device__ __forceinline__ void fetch(uint32_t panel, int part, int parts, bool aligned) {
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++) {
            if (pass * parts / PASSES != part)
                continue;
            copy_async<SIZE>(panel + slot + pass * slot_bytes, source, pass < passes_present(), aligned);
            source += pass + 1 < PASSES ? pass_bytes : turn_bytes;
            asm("" : "+l"(source)); // or the compiler spends registers on every multiple of the step
        }
        if (part == parts - 1)
            passes_in_depth -= PASSES;
    }

    // Makes the copies that fetch() has just left out, of complex numbers that are only aligned as their
    // parts.
    __device__ __forceinline__ void fetch_unaligned(uint32_t panel) const {
        const char *first = source - turn_bytes - (PASSES - 1) * pass_bytes;
#pragma unroll 1
        for (int pass = 0; pass < PASSES; pass++)
            for (int half = 0; half < SIZE; half += SIZE / 2)
                copy_async<SIZE / 2>(panel + slot + pass * slot_bytes + half,
                                     first + pass * pass_bytes + half,
                                     pass < min(passes_in_extent, passes_in_depth + PASSES));
    }

    // Calls change(element, index along the extent, k) for the elements that this thread fetched. So it needs
    // no barrier after the copies, and the barrier that publishes them publishes the changes too.
    template <typename Change>
    __device__ __forceinline__ void amend(char *panel, Change change) const {
#pragma unroll 4
        for (int pass = 0; pass < PASSES; pass++)
            change(*reinterpret_cast<T *>(panel + slot + pass * slot_bytes), share.i + pass * share.step_i,
                   share.j + pass * share.step_j);
    }
};

} // namespace tb
