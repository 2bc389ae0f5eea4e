// FP8's scales, for each block's sums and for the total. variant.h says which go where.
#pragma once

#include "gpu/ptx/shared.cuh"
#include "gpu/scaling.cuh"
#include "sm90/epilogue.cuh"

namespace tb::sm90 {

// A stage's scales lie behind the stages, one for each row. If b's scale is the same across each part of the
// tile, those few lie behind the barriers. Else one for each column follows, where a thread's four of every
// 16 are neighbours. These are still read after the stage is freed, so odd laps have places of their own.
template <class C, bool ByColumn>
struct StagedScales {
    static constexpr int columns = ByColumn ? C::tile_n : C::parts, column_step = C::tile_n / columns;

    uint32_t of_rows, of_columns;

    __device__ StagedScales(const tb_sm90_params &p, const Ring &at)
        : of_rows(C::stage(p.stages) + at.slot * TB_SM90_SCALE_BYTES(C::tile_m, C::tile_n, ByColumn) +
                  (ByColumn ? at.lap * 4 * (C::tile_m + C::tile_n) : 0)),
          of_columns(ByColumn ? of_rows + 4 * C::tile_m
                              : ptx::shared_base() + TB_SM90_CONTROL_BYTES - (at.slot + 1) * 4 * columns) {}

    // This thread's upper or lower one.
    __device__ float of_row(int half) const {
        uint32_t row = threadIdx.x / 32 * TB_SM90_WARP_ROWS + lane_id() / 4;
        return __uint_as_float(ptx::load_shared_32(of_rows + 4 * row + 4 * 8 * half));
    }
};

// For a factor without scales in blocks.
__device__ const float unit_scale = 1;

// Walks a lane's scales of a tile along k, `Width` neighbours at a time. The tile has `Count` of them, `Step`
// lines apart. Lines beyond the last repeat it. `scale` is a_scale, or the transpose of b_scale.
template <int Count, int Step, int Width>
class ScaleWalker {
    static constexpr int lanes = Count / Width, copies = (lanes + 31) / 32;

    const float *next[copies] = {};
    const int64_t stride;

  public:
    __device__ ScaleWalker(const tileblas_matrix &scale, int layout, int matrix, int first, int end,
                           int block)
        : stride(scale.data ? scale.col_stride : 0) {
#pragma unroll
        for (int i = 0; i < copies; i++) {
            int line = min(first + (32 * i + lane_id()) * Step * Width, end - Width);
            next[i] = scale.data ? element_at<const float>(
                                       scale, matrix,
                                       layout == TB_SCALE_BY_SQUARE ? line / TB_BAND_LINES : line, block)
                                 : &unit_scale;
        }
    }

    __device__ void copy(uint32_t to) {
#pragma unroll
        for (int i = 0; i < copies; i++) {
            if (lanes >= 32 || lane_id() < lanes) {
                if constexpr (Width == 4)
                    ptx::copy_past_l1(to + 16 * 32 * i, next[i], 16);
                else
                    ptx::copy_async<4 * Width>(to + 4 * Width * 32 * i, next[i]);
            }
            next[i] += stride;
        }
    }
};

template <class C, bool ByColumn, bool InVectors = false>
__device__ __forceinline__ void stage_scales(const tb_sm90_params &p) {
    using Staged = StagedScales<C, ByColumn>;
    // Only pairs of columns stay together.
    constexpr int a_width = InVectors ? 4 : 1, b_width = InVectors ? 2 : 1;
    const tb_problem &problem = p.problem;
    const tileblas_matrix b_scale = p.scales_total ? tileblas_matrix{} : tb_view_transposed(problem.b_scale);
    TileQueue queue = C::tile_queue(p);
    Ring stages = C::stage_ring(p);
    int row = a_width * lane_id(), col = b_width * lane_id();
    int place = ByColumn ? (col & ~14) + (col & 6) * 2 + (col & 8) / 4 : col;
    await_prior_grids();
    for (tb_tile tile; queue.pop_as_warp(tile);) {
        C::narrow_to_block(p, tile);
        int first = tile.k_begin >> p.block_k_log2;
        ScaleWalker<C::tile_m, 1, a_width> a(problem.a_scale, problem.a_scale_layout, tile.matrix, tile.row,
                                             tile.row_end, first);
        ScaleWalker<Staged::columns, Staged::column_step, b_width> b(
            b_scale, problem.b_scale_layout, tile.matrix, tile.col, p.source.schedule.n, first);
#pragma unroll 1
        for (int count = blocks_of(p, tile.k_end) - first; count > 0; count--, stages.advance()) {
            Staged to(p, stages);
            stages.wait_until_empty();
            a.copy(to.of_rows + 4 * row);
            b.copy(to.of_columns + 4 * place);
            stages.full(stages.slot).arrive_after_copies();
        }
    }
}

// The life of the warp that adds the scales to each stage.
template <class C>
__device__ __forceinline__ void load_block_scales(const tb_sm90_params &p) {
    if constexpr (TB_SM90_SCALES_COLUMNS(C::tile_n))
        if (p.b_scale_by_column)
            return p.scales_in_vectors ? stage_scales<C, true, true>(p) : stage_scales<C, true>(p);
    stage_scales<C, false>(p);
}

// A thread's scales for one block, where b has one for each part. They are read before the stage is freed.
template <class C>
class SquareScales {
    float of_rows[2], of_parts[C::parts];

  public:
    // The total is this much too large until its end. The product of two scales could otherwise underflow
    // where a block's sum, of up to 2^39, times both does not.
    static constexpr float gain = 0x1p40F;

    __device__ explicit SquareScales(StagedScales<C, false> from) : of_rows{from.of_row(0), from.of_row(1)} {
#pragma unroll
        for (int part = 0; part < C::parts; part++)
            of_parts[part] = gain * __uint_as_float(ptx::load_shared_32(from.of_columns + 4 * part));
    }

    template <int Count>
    __device__ void add_scaled(float (&total)[C::parts * Count], const float (&partial)[Count],
                               int part) const {
#pragma unroll
        for (int i = 0; i < Count; i++)
            add_now(total[part * Count + i], of_rows[half_of(i)] * of_parts[part] * partial[i]);
    }
};

// The same where b has one for each column. There are no registers for all the columns' scales, so each four
// are read shortly before their use. Multiplying two scales together is slower than a second multiplication
// of a sum.
template <class C>
class ColumnScales {
    static constexpr int groups = C::tile_n / 16;

    float of_rows[2];
    uint32_t first;

  public:
    __device__ explicit ColumnScales(StagedScales<C, true> from)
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
    RowValues<float> by_row = {{1, 1}};
    if (problem.a_scale.data && !p.scales_in_blocks)
        by_row.read(problem.a_scale, strip);
    if (!problem.b_scale.data) {
#pragma unroll
        for (int i = 0; i < Count; i++)
            total[i] *= by_row.for_sum(i);
        return;
    }
    ColumnValues<float, 2 * Count> by_column;
    by_column.read(problem.b_scale, strip);
    bool has_huge = __any_sync(whole_warp, is_huge(by_row.values[0]) || is_huge(by_row.values[1]));
    with_scaling(has_huge, [&](auto scaled) {
        by_column.for_each_sum(
            [&](int i, float scale) { total[i] = scaled(total[i], by_row.for_sum(i), scale); });
    });
}

} // namespace tb::sm90
