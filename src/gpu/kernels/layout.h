// Facts about views that decide how threads go over them.
#pragma once

#include "core/problem.h"

// Whether neighbours in a row are closer than neighbours in a column. A side of one element has the stride 0.
TB_INLINE bool tb_is_denser_along_rows(const tileblas_matrix *view) {
    return view->row_stride == 0 ||
           (view->col_stride != 0 && tb_abs(view->col_stride) <= tb_abs(view->row_stride));
}

// Whether an Epilogue has to finish each element by itself, rather than a line of them.
TB_INLINE bool tb_finishes_one_by_one(const tb_problem *p) {
    return tb_is_fused(p) || !tb_elements_are_whole(p);
}

// The view or its transpose, whichever is denser along its rows.
TB_INLINE tileblas_matrix tb_along_dense_side(const tileblas_matrix *view) {
    return tb_is_denser_along_rows(view) ? *view : tb_view_transposed(*view);
}
