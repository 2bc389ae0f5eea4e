// The four warps that drain the accumulators. Each thread has one row of its block's part of the tile.
#pragma once

#include "gpu/epilogue.cuh"
#include "gpu/fast_activation.cuh"
#include "sm100/config.cuh"

namespace tb::sm100 {

constexpr int segment_cols = 32;
template <typename Sum>
using Sums = Sum[segment_cols];

// What one thread has of an accumulator at a time: 32 neighbours in a row. Where a view's rows are contiguous
// and aligned, a segment moves in vectors that fill whole sectors. Where its columns are contiguous, the
// warp's 32 rows fill them.
struct Segment {
    int matrix, row, col;
    int cols;        // from there to the end of the row; at least 1
    int skipped = 0; // before the diagonal of an upper triangle

    __device__ Segment in_row(int other) const { return {matrix, other, col, cols}; }
};

// A segment of a view whose elements are of type Stored.
template <typename Stored>
class StoredSegment {
    static constexpr int per_vector = 16 / sizeof(Stored);
    struct alignas(16) Vector {
        Stored elements[per_vector];
    };

    Stored *first;
    int64_t stride;
    int cols, skipped;

    __device__ bool is_in_vectors() const {
        return stride == 1 && cols >= segment_cols && skipped == 0 &&
               reinterpret_cast<uintptr_t>(first) % sizeof(Vector) == 0;
    }

  public:
    __device__ StoredSegment(const tileblas_matrix &view, Segment at)
        : first(element_at<Stored>(view, at.matrix, at.row, at.col)), stride(view.col_stride), cols(at.cols),
          skipped(at.skipped) {}

    template <typename Sum>
    __device__ void read(Sums<Sum> &values) const {
        if (is_in_vectors()) {
#pragma unroll
            for (int i = 0; i < segment_cols; i += per_vector) {
                Vector vector = *reinterpret_cast<const Vector *>(first + i);
#pragma unroll
                for (int j = 0; j < per_vector; j++)
                    values[i + j] = Sum(vector.elements[j]);
            }
        } else {
            const Stored *next = first;
#pragma unroll
            for (int i = 0; i < segment_cols; i++, next += stride)
                values[i] = i >= skipped && i < cols ? Sum(*next) : 0;
        }
    }

    template <typename Sum>
    __device__ void write(const Sums<Sum> &values) const {
        if (is_in_vectors()) {
#pragma unroll
            for (int i = 0; i < segment_cols; i += per_vector) {
                Vector vector;
#pragma unroll
                for (int j = 0; j < per_vector; j++)
                    vector.elements[j] = Stored(values[i + j]);
                *reinterpret_cast<Vector *>(first + i) = vector;
            }
        } else {
            Stored *next = first;
#pragma unroll
            for (int i = 0; i < segment_cols; i++, next += stride)
                if (i >= skipped && i < cols)
                    *next = Stored(values[i]);
        }
    }
};

// Calls use(StoredSegment), for a view that goes with such sums.
template <typename Sum, typename Use>
__device__ __forceinline__ void with_segment(const tileblas_matrix &view, Segment at, Use use) {
    with_stored_type<Sum>(view, [&](auto type) { use(StoredSegment<decltype(type)>(view, at)); });
}

// sums += factor * view
template <typename Sum>
__device__ __forceinline__ void add_segment(Sums<Sum> &sums, Sum factor, const tileblas_matrix &view,
                                            Segment at) {
    Sums<Sum> values;
    with_segment<Sum>(view, at, [&](auto stored) { stored.read(values); });
#pragma unroll
    for (int i = 0; i < segment_cols; i++)
        sums[i] += factor * values[i];
}

// Calls use(i, sum i with both its scales), which are those of one block of k.
template <typename Use>
__device__ __forceinline__ void for_each_scaled(const tb_problem &problem, const Sums<float> &sums,
                                                Segment at, int block, Use use) {
    float a_scale = scale_or_one(problem.a_scale, at.matrix, at.row, block);
    Sums<float> b_scales = {};
    if (problem.b_scale.data)
        StoredSegment<float>(problem.b_scale, at.in_row(block)).read(b_scales);
    else
        transform(b_scales, [](float /*old*/) { return 1.0F; });
    with_scaling(is_huge(a_scale), [&](auto scaled) {
#pragma unroll
        for (int i = 0; i < segment_cols; i++)
            use(i, scaled(sums[i], a_scale, b_scales[i]));
    });
}

template <class C>
class Epilogue {
    using Sum = typename C::Sum;
    using Values = Sums<Sum>;
    static constexpr int segments = C::tile_n / segment_cols;

    const tb_sm100_params &p;
    const uint32_t lanes; // this warp's 32, at the first column of the first accumulator
    const Scalars<Sum> scalars = Scalars<Sum>::read(p.problem);
    Ring accumulators = C::accumulator_ring();

    // This thread's part of the current tile.
    tb_tile tile = {};
    int row = 0;

    __device__ Segment segment(int index) const {
        int col = tile.col + index * segment_cols;
        return {tile.matrix, row, col, p.source.schedule.n - col};
    }

    __device__ bool is_inside(Segment at) const { return at.row < tile.row_end && at.cols > 0; }

    __device__ void acquire() const {
        accumulators.wait_until_full();
        ptx::fence_after_sync();
    }

    // From the whole warp, converged.
    __device__ void fetch(int index, Values &sums) const {
        Sums<float> cells;
        __syncwarp();
        ptx::load_tensor_memory(lanes + accumulators.slot * C::tile_n + index * segment_cols, cells);
        ptx::wait_for_tensor_loads();
        memcpy(sums, cells, sizeof sums);
    }

    __device__ void release() {
        ptx::fence_before_sync();
        __syncwarp();
        if (ptx::elect_one())
            accumulators.empty(accumulators.slot).arrive_in_block(0);
        accumulators.advance();
    }

    __device__ void finish(Values &sums, Segment at) const {
        const tb_problem &problem = p.problem;
        tb_span span = tb_unmasked(&p.source.schedule, at.row, at.col, true, 1, at.cols);
        at.skipped = span.begin;
        at.cols = span.end;
        if (!is_inside(at))
            return;
        if constexpr (!C::is_integer && !C::is_microscaled)
            if (tile.k_end > tile.k_begin && tb_has_scales(&problem) && !tb_has_block_scales(&problem))
                for_each_scaled(problem, sums, at, 0, [&](int i, float x) { sums[i] = x; });
        transform(sums, [&](Sum x) { return scalars.times_alpha(x); });
        if (scalars.adds_c)
            add_segment(sums, scalars.beta, problem.c, at);
        if (problem.bias.data && at.matrix < p.source.schedule.count)
            add_segment(sums, Sum{1}, problem.bias, at);
        if constexpr (!C::is_integer)
            activate(problem.activation, sums);
        at.matrix += tile.slice * p.source.schedule.count;
        with_segment<Sum>(problem.d, at, [&](auto stored) { stored.write(sums); });
    }

    // A tile without k gets no accumulator, whose contents would be stale.
    __device__ void drain_directly() {
        bool has_sums = tile.k_end > tile.k_begin;
        int count = tb_min32(segments, (segment(0).cols + segment_cols - 1) / segment_cols);
        if (has_sums)
            acquire();
#pragma unroll 1
        for (int index = 0; index < count; index++) {
            Values sums = {};
            if (has_sums)
                fetch(index, sums);
            if (has_sums && index == count - 1)
                release();
            finish(sums, segment(index));
        }
    }

    // Adds the next accumulator, which holds one run of a block of k.
    __device__ void promote(Values (&totals)[segments], int block, float weight) {
        acquire();
#pragma unroll
        for (int index = 0; index < segments; index++) {
            Values sums;
            fetch(index, sums);
            if (index == segments - 1)
                release();
            if (!tb_has_block_scales(&p.problem)) {
#pragma unroll
                for (int i = 0; i < segment_cols; i++)
                    totals[index][i] += weight * sums[i];
            } else if (is_inside(segment(index))) {
                for_each_scaled(p.problem, sums, segment(index), block,
                                [&](int i, float x) { totals[index][i] += x; });
            }
        }
    }

    __device__ void drain_promoting() {
        Values totals[segments] = {};
        int first = tile.k_begin >> p.block_k_log2;
#pragma unroll 1
        for (int block = first; block < first + blocks_of_k(p, tile); block++)
#pragma unroll 1
            for (int run = 0; run < p.planes.runs; run++)
                promote(totals, block, p.planes.run_weights[run]);
#pragma unroll 1
        for (int index = 0; index < segments; index++) {
            finish(totals[0], segment(index));
            // Registers cannot be indexed, so the totals move up instead.
#pragma unroll
            for (int i = segment_cols; i < C::tile_n; i++)
                totals[i / segment_cols - 1][i % segment_cols] = totals[i / segment_cols][i % segment_cols];
        }
    }

  public:
    __device__ Epilogue(const tb_sm100_params &p, uint32_t tensor_memory, int warp)
        : p(p), lanes(tensor_memory + (32 * warp << 16)) {}

    __device__ void run() {
        for (TileQueue queue = C::tile_queue(p); queue.pop_as_warp(tile);) {
            row = tile.row + C::rank() * TB_SM100_BLOCK_ROWS + int(threadIdx.x);
            if constexpr (C::promotes)
                drain_promoting();
            else
                drain_directly();
        }
    }
};

} // namespace tb::sm100
