// FP8's scales. Those that differ between blocks of k apply to each block's sums, the others to the total.
#pragma once

#include "gpu/ptx/shared.cuh"
#include "sm90/epilogue.cuh"

namespace tb::sm90 {

// A stage's scales lie behind the stages: one for each row, and then one for each column, where a thread's
// four of every 16 are neighbours. The widest tile has room only for its rows'. It needs b's scale to be the
// same across each part, and keeps those two behind the barriers.
template <class C>
struct StagedScales {
    static constexpr bool by_parts = C::parts > 1;
    static constexpr int columns = by_parts ? C::parts : C::tile_n, column_step = C::tile_n / columns;

    uint32_t of_rows, of_columns;

    __device__ StagedScales(const tb_sm90_params &p, int slot)
        : of_rows(C::stage(p.stages) + slot * TB_SM90_SCALE_BYTES(C::tile_m, C::tile_n)),
          of_columns(by_parts ? ptx::shared_base() + TB_SM90_CONTROL_BYTES - (slot + 1) * 4 * columns
                              : of_rows + 4 * C::tile_m) {}

    // This thread's upper or lower one.
    __device__ float of_row(int half) const {
        uint32_t row = threadIdx.x / 32 * TB_SM90_WARP_ROWS + lane_id() / 4;
        return __uint_as_float(ptx::load_shared_32(of_rows + 4 * row + 4 * 8 * half));
    }
};

// For a factor whose scales have no blocks.
__device__ const float unit_scale = 1;

// Walks a lane's scales of a tile along k. The tile has `Count` of them, `Step` lines apart. Lines beyond the
// last repeat it. `scale` is a_scale, or the transpose of b_scale.
template <int Count, int Step>
class ScaleWalker {
    static constexpr int copies = (Count + 31) / 32;

    const float *next[copies] = {};
    const int64_t stride;

  public:
    __device__ ScaleWalker(const tileblas_matrix &scale, int layout, bool in_blocks, int matrix, int first,
                           int end, int block)
        : stride(in_blocks ? scale.col_stride : 0) {
#pragma unroll
        for (int i = 0; i < copies; i++) {
            int line = min(first + (32 * i + lane_id()) * Step, end - 1);
            next[i] = in_blocks ? element_at<const float>(
                                      scale, matrix,
                                      layout == TB_SCALE_BY_SQUARE ? line / TB_BAND_LINES : line, block)
                                : &unit_scale;
        }
    }

    __device__ void copy(uint32_t to) {
#pragma unroll
        for (int i = 0; i < copies; i++) {
            if (Count >= 32 || lane_id() < Count)
                ptx::copy_async<4>(to + 4 * 32 * i, next[i]);
            next[i] += stride;
        }
    }
};

// The life of the warp that adds the scales to each stage.
template <class C>
__device__ __forceinline__ void load_block_scales(const tb_sm90_params &p) {
    using Staged = StagedScales<C>;
    const tb_problem &problem = p.problem;
    TileQueue queue = C::tile_queue(p);
    Ring stages = C::stage_ring(p);
    int lane = lane_id(), place = Staged::by_parts ? lane : (lane & 0x11) + (lane & 6) * 2 + (lane & 8) / 4;
    await_prior_grids();
    for (tb_tile tile; queue.pop_as_warp(tile);) {
        C::narrow_to_block(p, tile);
        int first = tile.k_begin >> p.block_k_log2;
        ScaleWalker<C::tile_m, 1> a(problem.a_scale, problem.a_scale_layout, p.a_scale_in_blocks, tile.matrix,
                                    tile.row, tile.row_end, first);
        ScaleWalker<Staged::columns, Staged::column_step> b(
            tb_view_transposed(problem.b_scale), problem.b_scale_layout, p.b_scale_in_blocks, tile.matrix,
            tile.col, p.source.schedule.n, first);
#pragma unroll 1
        for (int count = blocks_of(p, tile.k_end) - first; count > 0; count--, stages.advance()) {
            Staged to(p, stages.slot);
            stages.wait_until_empty();
            a.copy(to.of_rows + 4 * lane);
            b.copy(to.of_columns + 4 * place);
            stages.full(stages.slot).arrive_after_copies();
        }
    }
}

// A thread's scales for one block of the widest tile, which are read before its stage is freed.
template <class C>
class SquareScales {
    float of_rows[2], of_parts[2];

  public:
    __device__ explicit SquareScales(StagedScales<C> from)
        : of_rows{from.of_row(0), from.of_row(1)},
          of_parts{__uint_as_float(ptx::load_shared_32(from.of_columns)),
                   __uint_as_float(ptx::load_shared_32(from.of_columns + 4))} {}

    template <int Count>
    __device__ void add_scaled(float (&total)[2 * Count], const float (&partial)[Count], int part) const {
#pragma unroll
        for (int i = 0; i < Count; i++)
            add_now(total[part * Count + i], of_rows[half_of(i)] * of_parts[part] * partial[i]);
    }
};

// The same for the other tiles. There are no registers for all the columns' scales, so each four are read
// shortly before their use. Multiplying two scales together is slower than a second multiplication of a sum.
template <class C>
class ColumnScales {
    static constexpr int groups = C::tile_n / 16;

    float of_rows[2];
    uint32_t first;

  public:
    __device__ explicit ColumnScales(StagedScales<C> from)
        : of_rows{from.of_row(0), from.of_row(1)}, first(from.of_columns + 16 * (lane_id() % 4)) {}

    __device__ void add_scaled(float (&total)[8 * groups], const float (&partial)[8 * groups]) const {
        uint4 next = ptx::load_shared_128(first);
#pragma unroll
        for (int group = 0; group < groups; group++) {
            float of_columns[4];
            memcpy(of_columns, &next, sizeof next);
#pragma unroll
            for (int i = 8 * group; i < 8 * group + 8; i++)
                add_now(total[i], of_rows[half_of(i)] * partial[i] * of_columns[i / 4 % 2 * 2 + i % 2]);
            if (group + 1 < groups)
                next = ptx::load_shared_128(first + 64 * (group + 1));
        }
    }
};

template <int Count>
__device__ __forceinline__ void scale_total(const tb_sm90_params &p, const Strip &strip,
                                            float (&total)[Count]) {
    const tb_problem &problem = p.problem;
    if (problem.a_scale.data && !p.a_scale_in_blocks) {
        RowValues<float> by_row;
        by_row.read(problem.a_scale, strip);
#pragma unroll
        for (int i = 0; i < Count; i++)
            total[i] *= by_row.for_sum(i);
    }
    if (problem.b_scale.data && !p.b_scale_in_blocks) {
        ColumnValues<float, 2 * Count> by_column;
        by_column.read(problem.b_scale, strip);
        by_column.for_each_sum([&](int i, float scale) { total[i] *= scale; });
    }
}

} // namespace tb::sm90
