#include "cli/peer.h"

static tb_blas_matrix as_blas_matrix(tileblas_matrix view, size_t offset) {
    bool transposed = view.col_stride == 1 || view.row_stride > 1;
    int64_t ld = transposed ? tb_max(view.row_stride, view.cols) : tb_max(view.col_stride, view.rows);
    return (tb_blas_matrix){view.data ? (char *)view.data + offset : NULL, view.dtype, transposed,
                            (int)tb_max(ld, 1), view.batch_stride};
}

static tb_blas_scalar as_blas_scalar(tileblas_scalar value, tileblas_dtype factor) {
    if (factor == TILEBLAS_I8)
        return (tb_blas_scalar){.i32 = (int32_t)value.re};
    if (factor == TILEBLAS_F64 || factor == TILEBLAS_C128)
        return (tb_blas_scalar){.f64 = {value.re, value.im}};
    return (tb_blas_scalar){.f32 = {(float)value.re, (float)value.im}};
}

tb_blas_call tb_as_blas_call(const tb_problem *p, size_t offset) {
    bool swapped = p->d.col_stride == 1 || p->d.row_stride > 1;
    tb_blas_call call = {
        .m = (int)(swapped ? p->n : p->m),
        .n = (int)(swapped ? p->m : p->n),
        .k = (int)p->k,
        .count = (int)p->count,
        .a = as_blas_matrix(swapped ? tb_view_transposed(p->b) : p->a, offset),
        .b = as_blas_matrix(swapped ? tb_view_transposed(p->a) : p->b, offset),
        .c = as_blas_matrix(swapped ? tb_view_transposed(p->d) : p->d, offset),
        .alpha = as_blas_scalar(p->alpha, p->a.dtype),
        .beta = as_blas_scalar(p->beta, p->a.dtype),
        .swapped = swapped,
    };
    call.lower = swapped ? p->lower == call.b.transposed : p->lower != call.a.transposed;
    return call;
}

bool tb_blas_has_trmm(const tb_problem *problem) {
    tb_blas_call call = tb_as_blas_call(problem, 0);
    return problem->a.dtype <= TILEBLAS_C64 && !(call.swapped ? call.a : call.b).transposed;
}
