#include "sm90/small_plan.h"

#include "gpu/kernels/layout.h"

// A factor with k along its rows.
static bool is_mn_major(const tileblas_matrix *view) {
    tileblas_matrix turned = tb_view_transposed(*view);
    return !tb_has_aligned_rows(view) && (tb_has_aligned_rows(&turned) || view->col_stride != 1);
}

static tileblas_matrix lines_of(tileblas_matrix view) {
    return is_mn_major(&view) ? tb_view_transposed(view) : view;
}

static bool has_lines(tileblas_matrix view) {
    tileblas_matrix lines = lines_of(view);
    return lines.col_stride == 1 && tb_abs(lines.row_stride) <= INT32_MAX / tb_dtype_size(view.dtype);
}

bool tb_small_can_count(const tb_problem *problem) {
    enum { DEEPEST_K = 1 << 27 }; // it is counted eightfold
    return has_lines(problem->a) && has_lines(tb_view_transposed(problem->b)) && problem->k < DEEPEST_K &&
           tb_schedule_fits(problem, TB_SMALL_ROWS, TB_SMALL_ROWS);
}

static tb_small_factor factor_of(tileblas_matrix view) {
    tileblas_matrix lines = lines_of(view);
    int64_t size = tb_dtype_size(view.dtype);
    intptr_t offset = (intptr_t)view.data | size * (lines.row_stride | view.batch_stride);
    return (tb_small_factor){view.data,
                             size * view.batch_stride,
                             (int32_t)(size * lines.row_stride),
                             is_mn_major(&view),
                             tb_has_aligned_rows(&lines),
                             .through_l1 = offset % 32 != 0 || !tb_has_aligned_rows(&lines)};
}

tb_small_product tb_small_product_of(const tb_problem *p, bool transposed, int depth) {
    tb_small_factor a = factor_of(p->a), b = factor_of(tb_view_transposed(p->b));
    int32_t steps = (int32_t)tb_ceil_div(p->k, depth);
    tileblas_matrix d = transposed ? tb_view_transposed(p->d) : p->d;
    bool d_col_major = !tb_is_denser_along_rows(&d);
    return transposed ? (tb_small_product){b, a, (int32_t)p->n, (int32_t)p->m, steps, d_col_major}
                      : (tb_small_product){a, b, (int32_t)p->m, (int32_t)p->n, steps, d_col_major};
}

tb_small_params tb_small_params_of(const tb_problem *problem, const tb_small_product *p, tb_small_plan plan,
                                   int width, unsigned *blocks) {
    int64_t tiles_m = tb_ceil_div(p->m, plan.height), tiles_n = tb_ceil_div(p->n, width);
    *blocks = (unsigned)(problem->count * tiles_m * tiles_n * plan.ranks);
    return (tb_small_params){.a = p->a,
                             .b = p->b,
                             .tiles_m = tb_make_divisor(tiles_m),
                             .tiles_n = tb_make_divisor(tiles_n),
                             .m = p->m,
                             .n = p->n,
                             .k = (int32_t)problem->k,
                             .height = plan.height,
                             .ranks = plan.ranks,
                             .steps = p->steps / plan.ranks,
                             .long_ranks = p->steps % plan.ranks,
                             .d_col_major = p->d_col_major,
                             .problem = plan.transposed ? tb_problem_transposed(problem) : *problem};
}
