#include "support/far_scales.h"

#include "verify/numbers.h"

#include <assert.h>
#include <check.h>
#include <math.h>

static const tb_scaling formats[TB_FAR_SCALE_FORMATS][2] = {
    {TB_PER_TENSOR, TB_PER_TENSOR},         {TB_PER_LINE, TB_PER_LINE},
    {TB_PER_LINE_AND_BLOCK, TB_PER_SQUARE}, {TB_PER_LINE_AND_BLOCK, TB_PER_LINE_AND_BLOCK},
    {TB_PER_LINE_AND_BLOCK, TB_PER_LINE},   {TB_PER_LINE, TB_PER_LINE_AND_BLOCK},
    {TB_PER_BLOCK, TB_PER_TENSOR},
};

// Powers of two, and the step that would leave the range.
static const struct {
    int elements, a_scale, b_scale;
} shifts[] = {
    {0, -122, 122},  // a sum times b's scale, with the elements as they are
    {12, -106, 106}, // the same, by far
    {12, 106, -106}, // a sum times a's
    {-12, 66, 66},   // the product of the scales
    {-14, 80, 58},   // the same, where only one is huge
    {13, -76, -76},  // the same, by underflow
};

static_assert(TB_FAR_SCALE_CASES == TB_COUNT_OF(formats) * TB_COUNT_OF(shifts), "each format has each shift");

static void shift_exponents(const tileblas_matrix *view, int by) {
    for (int64_t matrix = 0; matrix < view->batch_count; matrix++)
        for (int64_t row = 0; row < view->rows; row++)
            for (int64_t col = 0; col < view->cols; col++) {
                void *element = tb_view_at(view, matrix, row, col);
                tb_write_number(view->dtype, element,
                                tileblas_real(ldexp(tb_read_number(view->dtype, element).re, by)));
            }
}

void tb_open_trial_of_far_scales(tb_trial *trial, tb_case c, int which) {
    int format = which % TB_FAR_SCALE_FORMATS, shift = which / TB_FAR_SCALE_FORMATS;
    c.dtype = TILEBLAS_F8E5M2, c.c_dtype = TILEBLAS_F32, c.values = TB_WHOLE_NUMBERS, c.alpha.re = 1;
    c.a_scaling = formats[format][0], c.b_scaling = formats[format][1];
    c.a.padded = c.b.padded = c.b.by_columns = true;
    ck_assert_int_eq(tb_trial_open(trial, &c), TILEBLAS_OK);
    const tb_call *call = &trial->before;
    shift_exponents(&call->a, shifts[shift].elements);
    shift_exponents(&call->b, shifts[shift].elements);
    shift_exponents(&call->options.a_scale, shifts[shift].a_scale);
    shift_exponents(&call->options.b_scale, shifts[shift].b_scale);
    // The upper half of the rows get milder scales, so that one tile has both kinds.
    tileblas_matrix upper = call->options.a_scale;
    upper.rows /= 2;
    shift_exponents(&upper, -shifts[shift].b_scale / 2 - shifts[shift].a_scale);
    ck_assert_int_eq(tb_trial_restore(trial), TILEBLAS_OK);
}
