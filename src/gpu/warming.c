#include "gpu/warming.h"

#include "gpu/kernels/layout.h"

enum { MOST_PIECES = 1 << 16, MOST_PIECES_PER_RUN = 1 << 15 }; // that a tb_divisor takes

bool tb_is_warmed(const tb_problem *problem, const tb_device *device) {
    double bytes = tb_view_bytes(&problem->a) + tb_view_bytes(&problem->b) + tb_view_bytes(&problem->c);
    return bytes <= (double)device->l2_bytes / 8 && problem->batching != TB_POINTERS && !problem->gate;
}

// Empty for a view that is neither nearly dense nor one matrix of contiguous lines. Those are too rare for
// the cost models to care.
static tb_runs runs_of(const tileblas_matrix *view) {
    tileblas_matrix x = tb_along_dense_side(view);
    if (!x.data || !tb_rows_are_contiguous(&x) || x.row_stride < 0 || x.batch_stride < 0)
        return (tb_runs){0};
    int64_t size = tb_dtype_size(x.dtype);
    int64_t span = (tb_view_offset(&x, x.batch_count - 1, x.rows - 1, x.cols - 1) + 1) * size;
    if ((double)span <= 1.25 * tb_view_bytes(&x)) {
        intptr_t lead = (intptr_t)x.data % TB_CACHE_LINE_BYTES;
        int64_t pieces = tb_min(tb_ceil_div(lead + span, TB_CACHE_LINE_BYTES), MOST_PIECES);
        return (tb_runs){(const char *)x.data - lead, TB_CACHE_LINE_BYTES, 0, (uint32_t)pieces,
                         tb_make_divisor(1)};
    }
    int64_t pitch = x.row_stride * size, last_byte = x.cols * size - 1;
    bool straddles = ((intptr_t)x.data | pitch) % TB_CACHE_LINE_BYTES != 0;
    int64_t per_run = last_byte / TB_CACHE_LINE_BYTES + 1 + straddles;
    if (x.batch_stride || per_run > MOST_PIECES_PER_RUN)
        return (tb_runs){0};
    return (tb_runs){x.data, pitch, (uint32_t)last_byte, (uint32_t)tb_min(per_run * x.rows, MOST_PIECES),
                     tb_make_divisor(per_run)};
}

tb_warming tb_plan_warming(const tb_problem *problem, int64_t blocks, const tb_device *device) {
    if (!tb_is_warmed(problem, device))
        return (tb_warming){0};
    return (tb_warming){(uint32_t)tb_min(blocks, device->sm_count),
                        {runs_of(&problem->a), runs_of(&problem->b), runs_of(&problem->c)}};
}
