// From the sums of the kernel for small products to d. They pass through shared memory, in lines that run as
// d's do, so that all threads write runs of neighbours and the blocks of a cluster can share the tile out.
#pragma once

#include "sm90/epilogue.cuh"
#include "sm90/small_tile.cuh"

namespace tb::sm90 {

template <int N>
class SmallOutput {
    static constexpr int run = TB_SMALL_RUN, most_passes = TB_SMALL_ROWS * N / run / TB_SMALL_THREADS;
    static constexpr int row_pitch = TB_SMALL_PITCH(N, false), col_pitch = TB_SMALL_PITCH(N, true);
    static constexpr uint32_t run_bytes = run * sizeof(float);
    using Sums = Run<float, run>;

    // Of lines that are rounded already. An odd number of 16 bytes suits stmatrix.
    static constexpr uint32_t rounded_row_bytes = 2 * N + 16, rounded_col_bytes = 2 * TB_SMALL_ROWS + 16;

    const tb_small_params &p;
    const SmallTile &tile;
    const uint32_t lines, inbox;
    const ptx::Barrier inbox_barrier;

    // This thread's runs lie at one place in evenly spaced lines.
    uint32_t staged, staged_step;
    int row, col, line_step, length, passes; // `length` is what is left of a line
    char *to;                                // in a 16-bit d
    int64_t to_step;

    float alpha = 1;
    bool drops_product = false;
    float addends[most_passes * run] = {}; // beta c + bias

    // Sums that need nothing else are rounded on their way in, which halves their time in shared memory.
    // Narrow tiles gain too little for the longer code.
    __device__ bool rounds_early() const { return N >= 64 && p.only_rounds && p.ranks == 1; }

    template <tileblas_dtype Type>
    __device__ __forceinline__ void round_and_put(const float (&sums)[N / 2]) const {
        uint32_t words[N / 4], top = threadIdx.x / 32 * TB_SM90_WARP_ROWS, lane = lane_id();
#pragma unroll
        for (int i = 0; i < N / 4; i++)
            words[i] = round_pair(Type, sums[2 * i], sums[2 * i + 1]);
        if (p.d_col_major) {
            uint32_t first = lines + (lane / 16 * 8 + lane % 8) * rounded_col_bytes + 2 * (top + (lane & 8));
#pragma unroll
            for (int i = 0; i < N / 16; i++)
                ptx::store_matrices_transposed(first + 16 * i * rounded_col_bytes, words + 4 * i);
        } else {
            uint32_t first = lines + (top + lane % 16) * rounded_row_bytes + lane / 16 * 16;
#pragma unroll
            for (int i = 0; i < N / 16; i++)
                ptx::store_matrices(first + 32 * i, words + 4 * i);
        }
    }

    __device__ __forceinline__ void write_rounded() const {
        uint64_t runs[most_passes];
#pragma unroll
        for (int pass = 0; pass < most_passes; pass++)
            runs[pass] = ptx::load_shared_64(staged + pass * staged_step);
#pragma unroll
        for (int pass = 0; pass < most_passes; pass++)
            if (pass < passes)
                *reinterpret_cast<uint64_t *>(to + pass * to_step) = runs[pass];
    }

    template <typename Stored>
    __device__ Line<Stored> run_in(const tileblas_matrix &view, int pass) const {
        int64_t along = p.d_col_major ? view.row_stride : view.col_stride;
        int64_t across = p.d_col_major ? view.col_stride : view.row_stride;
        return {element_at<Stored>(view, tile.matrix, row, col) + pass * line_step * across, along,
                pass < passes ? length : 0};
    }

    __device__ __forceinline__ void gather_addends(float factor, const tileblas_matrix &view) {
        with_stored_type<float>(view, [&](auto type) {
            Run<decltype(type), run> terms[most_passes];
#pragma unroll
            for (int pass = 0; pass < most_passes; pass++)
                terms[pass] = run_in<decltype(type)>(view, pass).template read<run>();
#pragma unroll
            for (int i = 0; i < most_passes * run; i++)
                addends[i] += factor * float(terms[i / run].values[i % run]);
        });
    }

    // Each block gets its share of everyone's sums, and adds them in the order of the ranks.
    __device__ __forceinline__ void add_blocks(float (&sums)[most_passes * run]) const {
        int share = int(p.share.value);
#pragma unroll
        for (int pass = 0; pass < most_passes; pass++) {
            int number = int(threadIdx.x) + pass * TB_SMALL_THREADS, owner = number / p.share;
            if (number < p.runs)
                ptx::send_to_block(owner, inbox + (number + (tile.rank - owner) * share) * run_bytes,
                                   ptx::load_shared_128(staged + pass * staged_step), inbox_barrier);
        }
        inbox_barrier.wait(0);
#pragma unroll 2
        for (int rank = 0; rank < p.ranks; rank++)
#pragma unroll
            for (int pass = 0; pass < (most_passes + 1) / 2; pass++) {
                int number = min(int(threadIdx.x) + pass * TB_SMALL_THREADS, share - 1);
                add_run(sums + pass * run, inbox + (rank * share + number) * run_bytes);
            }
    }

    static __device__ __forceinline__ void add_run(float *sums, uint32_t address) {
        asm volatile("{ .reg .f32 x, y, z, w; ld.shared.v4.f32 {x, y, z, w}, [%4];\n"
                     "add.f32 %0, %0, x; add.f32 %1, %1, y; add.f32 %2, %2, z; add.f32 %3, %3, w; }"
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                     : "r"(address)
                     : "memory");
    }

    template <tileblas_dtype Type>
    __device__ __forceinline__ void round_and_write(const float *x) const {
#pragma unroll
        for (int pass = 0; pass < most_passes; pass++, x += run)
            if (pass < passes)
                *reinterpret_cast<uint64_t *>(to + pass * to_step) =
                    round_pair(Type, x[0], x[1]) | uint64_t{round_pair(Type, x[2], x[3])} << 32;
    }

    template <typename Stored>
    __device__ __forceinline__ void write_as(const float *x) const {
#pragma unroll
        for (int pass = 0; pass < most_passes; pass++, x += run) {
            Sums sums = {{x[0], x[1], x[2], x[3]}};
            Line<Stored> d = run_in<Stored>(p.problem.d, pass);
            if (!p.d_is_aligned)
                d.write(sums);
            else if (pass < passes)
                Vector<Stored>{d.first}.write(sums);
        }
    }

  public:
    static __device__ uint32_t inbox_bytes(const tb_small_params &p, const SmallTile &tile) {
        return max(min(int(p.share.value), p.runs - tile.rank * int(p.share.value)), 0) * p.ranks * run_bytes;
    }

    __device__ SmallOutput(const tb_small_params &p, const SmallTile &tile, uint32_t lines, uint32_t inbox,
                           ptx::Barrier inbox_barrier)
        : p(p), tile(tile), lines(lines), inbox(inbox), inbox_barrier(inbox_barrier) {
        bool turned = p.d_col_major;
        int line_runs_log2 = 31 - __clz((turned ? TB_SMALL_ROWS : N) / run), last = (1 << line_runs_log2) - 1;
        int pitch = (turned ? col_pitch : row_pitch) * sizeof(float);
        uint32_t staged_run_bytes = run_bytes;
        if (rounds_early()) {
            pitch = turned ? rounded_col_bytes : rounded_row_bytes;
            staged_run_bytes /= 2;
        }
        line_step = TB_SMALL_THREADS >> line_runs_log2;
        staged = lines + (threadIdx.x >> line_runs_log2) * pitch + (threadIdx.x & last) * staged_run_bytes;
        staged_step = line_step * pitch;

        int number = tile.rank * int(p.share.value) + int(threadIdx.x);
        int line = number >> line_runs_log2, place = (number & last) * run;
        int end =
            min((turned ? tile.cols : tile.rows) << line_runs_log2, (tile.rank + 1) * int(p.share.value));
        row = tile.row + (turned ? place : line);
        col = tile.col + (turned ? line : place);
        length = (turned ? tile.rows : tile.cols) - place;
        passes = length > 0 ? (end - number + TB_SMALL_THREADS - 1) / TB_SMALL_THREADS : 0;
        const tileblas_matrix &d = p.problem.d;
        to = reinterpret_cast<char *>(element_at<uint16_t>(d, tile.matrix, row, col));
        to_step = 2 * line_step * (turned ? d.col_stride : d.row_stride);
    }

    __device__ const void *first() const { return to + to_step; }

    // Once prior grids are complete.
    __device__ __forceinline__ void prepare() {
        transform(addends, [](float /*old*/) { return -0.0F; });
        if (TB_UNLIKELY(!p.only_rounds)) {
            auto scalars = Scalars<float>::read(p.problem);
            alpha = scalars.alpha;
            drops_product = scalars.drops_product;
            if (scalars.adds_c)
                gather_addends(scalars.beta, p.problem.c);
            if (p.problem.bias.data)
                gather_addends(1, p.problem.bias);
        }
        if (p.ranks > 1)
            __cluster_barrier_wait(); // every block has opened its inbox
    }

    // From the warpgroup that multiplies, once it has left the stages.
    __device__ __forceinline__ void put(const float (&sums)[N / 2]) const {
        if (rounds_early())
            return p.mma < TB_MMA_BF16_K_K ? round_and_put<TILEBLAS_F16>(sums)
                                           : round_and_put<TILEBLAS_BF16>(sums);
        int down = int(threadIdx.x / 32) * TB_SM90_WARP_ROWS + lane_id() / 4, right = 2 * (lane_id() % 4);
        if (p.d_col_major) {
            float *first = ptx::in_shared<float>(lines) + right * col_pitch + down;
#pragma unroll
            for (int i = 0; i < N / 2; i++)
                first[col_of(i) * col_pitch + 8 * half_of(i)] = sums[i];
        } else {
            float2 *first = ptx::in_shared<float2>(lines) + (down * row_pitch + right) / 2;
#pragma unroll
            for (int i = 0; i < N / 2; i += 2)
                first[(8 * half_of(i) * row_pitch + col_of(i)) / 2] = {sums[i], sums[i + 1]};
        }
    }

    // From the whole block, after a barrier.
    __device__ __forceinline__ void write() const {
        if (rounds_early())
            return write_rounded();
        float sums[most_passes * run] = {};
        transform(sums, [](float /*old*/) { return -0.0F; });
        if (p.ranks > 1) {
            add_blocks(sums);
        } else {
#pragma unroll
            for (int pass = 0; pass < most_passes; pass++)
                add_run(sums + pass * run, staged + pass * staged_step);
        }
        if (p.only_rounds)
            return p.mma < TB_MMA_BF16_K_K ? round_and_write<TILEBLAS_F16>(sums)
                                           : round_and_write<TILEBLAS_BF16>(sums);
#pragma unroll
        for (int i = 0; i < most_passes * run; i++)
            sums[i] = (drops_product ? 0 : alpha * sums[i]) + addends[i];
        activate(p.problem.activation, sums);
        with_stored_type<float>(p.problem.d, [&](auto type) { write_as<decltype(type)>(sums); });
    }
};

} // namespace tb::sm90
