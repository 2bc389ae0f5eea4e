#include "verify/case.h"

tileblas_matrix *tb_call_view(tb_call *call, tb_role role) {
    tileblas_options *options = &call->options;
    tileblas_matrix *views[] = {&call->a,       &call->b,          &call->c,         &options->c_in,
                                &options->bias, &options->a_scale, &options->b_scale};
    return views[role];
}

const tb_layout *tb_case_layout(const tb_case *c, tb_role role) {
    const tb_layout *layouts[] = {
        &c->a, c->in_place ? &c->c : &c->b, &c->c, &c->c_in, &c->bias, &c->a_scale, &c->b_scale};
    return layouts[role];
}

const char *tb_role_name(tb_role role) {
    static const char *const names[] = {"a", "b", "c", "c_in", "bias", "a_scale", "b_scale"};
    return names[role];
}

tb_extent tb_extent_of(const tileblas_matrix *view, const tb_layout *layout) {
    const int64_t spans[] = {(view->rows - 1) * view->row_stride, (view->cols - 1) * view->col_stride,
                             (view->batch_count - 1) * view->batch_stride};
    int64_t origin = layout->offset, end = layout->offset;
    if (!tb_view_is_empty(view)) {
        for (size_t i = 0; i < TB_COUNT_OF(spans); i++) {
            origin -= tb_min(spans[i], 0);
            end += tb_abs(spans[i]);
        }
        end++;
    }
    int64_t size = tb_dtype_size(view->dtype);
    return (tb_extent){(size_t)(origin * size), (size_t)(end * size)};
}

static int64_t directed(int64_t stride, const tb_layout *layout, unsigned dimension) {
    if (layout->broadcast & dimension)
        return 0;
    return layout->reversed & dimension ? -stride : stride;
}

static void lay_out(tileblas_matrix *view, const tb_layout *layout) {
    view->batch_count = layout->shared ? 1 : view->batch_count;
    view->conjugate = layout->conjugate;
    int64_t length = layout->by_columns ? view->rows : view->cols;
    int64_t lines = layout->by_columns ? view->cols : view->rows;
    int64_t unit = layout->padded ? 16 / tb_dtype_size(view->dtype) : 1;
    int64_t step = 1 + layout->element_gap;
    int64_t line = tb_round_up(length * step + layout->line_gap, unit);
    int64_t matrix = tb_round_up((layout->interleaved ? 1 : lines) * line + layout->matrix_gap, unit);
    if (layout->interleaved)
        line = view->batch_count * matrix;
    view->row_stride = directed(layout->by_columns ? step : line, layout, TB_ROWS);
    view->col_stride = directed(layout->by_columns ? line : step, layout, TB_COLS);
    view->batch_stride = directed(matrix, layout, TB_MATRICES);
}

static tileblas_matrix shaped(tileblas_dtype dtype, int64_t count, int64_t rows, int64_t cols) {
    return (tileblas_matrix){.dtype = dtype, .batch_count = count, .rows = rows, .cols = cols};
}

static tileblas_matrix scale_shape(tb_scaling scaling, int64_t count, int64_t lines, int64_t k) {
    bool per_line = scaling == TB_PER_LINE || scaling == TB_PER_LINE_AND_BLOCK;
    bool per_block = scaling == TB_PER_BLOCK || scaling == TB_PER_LINE_AND_BLOCK;
    if (scaling == TB_UNSCALED)
        return (tileblas_matrix){0};
    return shaped(TILEBLAS_F32, count, per_line ? lines : 1,
                  per_block ? tb_ceil_div(k, TILEBLAS_SCALE_BLOCK) : 1);
}

static void shape_views(const tb_case *c, tb_call *call) {
    int64_t count = c->routine == TB_GEMM || c->routine == TB_TRMM ? 1 : c->count;
    call->a = shaped(c->dtype, count, c->m, c->k);
    call->b = shaped(c->b_dtype ? c->b_dtype : c->dtype, count, c->k, c->n);
    call->c = shaped(c->c_dtype ? c->c_dtype : tb_sum_dtype(c->dtype), count, c->m, c->n);
    if (c->routine == TB_RAGGED_DOT) {
        call->a.batch_count = call->c.batch_count = 1;
    } else if (c->routine == TB_RAGGED_DOT_TRANSPOSED) {
        call->a = shaped(c->dtype, 1, c->k, c->m);
        call->b.batch_count = 1;
    } else if (c->routine == TB_TRMM) {
        call->a.rows = call->a.cols = c->right ? c->n : c->m;
        call->b.rows = c->m;
    }
    if (c->has_c_in)
        call->options.c_in = call->c;
    if (c->bias_dtype)
        call->options.bias =
            shaped(c->bias_dtype, count, c->bias_per_row ? c->m : 1, c->bias_per_row ? 1 : c->n);
    call->options.a_scale = scale_shape(c->a_scaling, count, c->m, c->k);
    call->options.b_scale = tb_view_transposed(scale_shape(c->b_scaling, count, c->n, c->k));
}

static void *made_up_address(int index, size_t offset) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is only looked at, never followed
    return (void *)(((uintptr_t)(index + 1) << 40) + offset);
}

tb_call tb_case_call(const tb_case *c) {
    tb_call call = {c->routine, c->alpha, c->beta, .options = tileblas_default_options()};
    call.options.flags = c->flags;
    call.options.backend = c->backend ? c->backend : TILEBLAS_BACKEND_AUTO;
    call.options.precision = c->precision ? c->precision : TILEBLAS_PRECISION_AUTO;
    call.options.activation = c->activation;
    shape_views(c, &call);
    for (tb_role role = 0; role < TB_ROLE_COUNT; role++) {
        tileblas_matrix *view = tb_call_view(&call, role);
        if (!view->dtype)
            continue;
        lay_out(view, tb_case_layout(c, role));
        view->data = made_up_address(role, tb_extent_of(view, tb_case_layout(c, role)).origin);
    }
    if (tb_case_is_ragged(c))
        call.group_sizes = made_up_address(TB_ROLE_COUNT, 0);
    if (c->routine == TB_TRMM) {
        call.beta = tileblas_real(0);
        call.side = c->right ? TILEBLAS_RIGHT : TILEBLAS_LEFT;
        call.uplo = c->lower ? TILEBLAS_LOWER : TILEBLAS_UPPER;
        call.diag = c->unit_diagonal ? TILEBLAS_UNIT : TILEBLAS_NON_UNIT;
        call.b = c->in_place ? call.c : call.b;
    }
    return call;
}
