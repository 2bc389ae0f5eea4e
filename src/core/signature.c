#include "core/signature.h"

#include "core/settings.h"
#include "core/text.h"

#include <assert.h>

static_assert(sizeof(tb_signature) == offsetof(tb_signature, traits) + TB_TRAIT_COUNT, "it has padding");

static const char *const layouts[] = {"row", "col", "strided", NULL};

const tb_spelling tb_spellings[] = {
    [TB_A_TYPE] = {"a_type", tb_dtype_names},
    [TB_B_TYPE] = {"b_type", tb_dtype_names},
    [TB_C_TYPE] = {"c_type", tb_dtype_names},
    [TB_A_LAYOUT] = {"a_layout", layouts},
    [TB_B_LAYOUT] = {"b_layout", layouts},
    [TB_C_LAYOUT] = {"c_layout", layouts},
    [TB_ALIGNMENT] = {"alignment", (const char *const[]){"unaligned", "aligned", NULL}},
    [TB_EPILOGUE] = {"epilogue", (const char *const[]){"plain", "fused", "scaled", "block-scaled",
                                                       "square-scaled", "microscaled", "sparse", "gathered",
                                                       "swiglu", "swiglu-gradient", NULL}},
    [TB_PRECISION] = {"precision", tb_precision_names + 1},
    [TB_BETA] = {"beta", (const char *const[]){"beta-zero", "beta-nonzero", NULL}},
    [TB_SIDE] = {"side", (const char *const[]){"left", "right", NULL}},
    [TB_UPLO] = {"uplo", (const char *const[]){"upper", "lower", NULL}},
};

bool tb_set_trait(tb_signature *signature, tb_trait trait, const char *word) {
    signature->traits[trait] = (uint8_t)(1 + tb_find_word(word, tb_spellings[trait].words));
    return signature->traits[trait];
}

// A single column counts as column-major if its strides say so.
static uint8_t stated_layout(const tileblas_matrix *view) {
    if (view->col_stride == 1 && (view->row_stride != 1 || view->cols == 1))
        return TB_ROW_LAYOUT;
    return view->row_stride == 1 ? TB_COL_LAYOUT : TB_STRIDED_LAYOUT;
}

tb_signature tb_call_signature(const tb_call *call) {
    tb_factors factors = tb_call_factors(call);
    return (tb_signature){
        factors.m,
        factors.n,
        factors.k,
        factors.count,
        (uint16_t)call->routine,
        .traits = {(uint8_t)call->a.dtype, (uint8_t)call->b.dtype, (uint8_t)call->c.dtype,
                   stated_layout(&call->a), stated_layout(&call->b), stated_layout(&call->c),
                   [TB_BETA] = call->beta.re != 0 || call->beta.im != 0 ? TB_BETA_NONZERO : TB_BETA_ZERO,
                   [TB_SIDE] = call->side ? 1 + (call->side == TILEBLAS_RIGHT) : 0,
                   [TB_UPLO] = call->uplo ? 1 + (call->uplo == TILEBLAS_LOWER) : 0}};
}

static uint8_t layout_of(const tileblas_matrix *view) {
    if (tb_rows_are_contiguous(view))
        return TB_ROW_LAYOUT;
    return tb_cols_are_contiguous(view) ? TB_COL_LAYOUT : TB_STRIDED_LAYOUT;
}

static bool is_aligned(const tileblas_matrix *view) {
    int64_t ld = tb_rows_are_contiguous(view) ? view->row_stride : view->col_stride;
    int64_t strides = (ld | view->batch_stride) * tb_dtype_size(view->dtype);
    return ((uintptr_t)view->data | (uintptr_t)strides) % 16 == 0;
}

static uint16_t routine_of(const tb_problem *p) {
    bool repeats_a = tb_has_one_factor(p) && !p->adds_mirror;
    for (tb_routine routine = 0; routine <= TB_LAST_PRODUCT; routine++)
        if (tb_routine_table[routine].batching == p->batching &&
            tb_routine_table[routine].structure == p->structure &&
            tb_routine_does(routine, TB_REPEATS_A) == repeats_a &&
            tb_routine_does(routine, TB_MIRRORS_SUM) == p->adds_mirror)
            return (uint16_t)routine;
    return TB_ROUTINE_COUNT;
}

// The last of the trait's words that fits.
static uint8_t epilogue_of(const tb_problem *p) {
    const bool fits[] = {true,
                         tb_is_fused(p),
                         tb_has_scales(p),
                         tb_has_block_scales(p),
                         tb_has_square_scales(p),
                         tb_is_microscale(&p->a_scale) || tb_is_microscale(&p->b_scale),
                         p->a_kept || p->b_kept,
                         p->gather,
                         p->activation == TILEBLAS_SWIGLU,
                         p->activation == TILEBLAS_SWIGLU_GRADIENT};
    uint8_t value = TB_COUNT_OF(fits);
    while (!fits[value - 1])
        value--;
    return value;
}

// Modes that a type does not tell apart count as AUTO.
static tileblas_precision precision_of(const tb_problem *p) {
    bool is_single = p->a.dtype == TILEBLAS_F32 || p->a.dtype == TILEBLAS_C64;
    bool is_double = p->a.dtype == TILEBLAS_F64 || p->a.dtype == TILEBLAS_C128;
    bool counts = is_single ? p->precision : is_double && p->precision == TILEBLAS_PRECISION_IEEE;
    return counts ? p->precision : TILEBLAS_PRECISION_AUTO;
}

tb_signature tb_problem_signature(const tb_problem *p) {
    return (tb_signature){
        p->m,
        p->n,
        p->k,
        p->count,
        routine_of(p),
        tb_is_in_place(p),
        .traits = {(uint8_t)p->a.dtype, (uint8_t)p->b.dtype, (uint8_t)p->d.dtype, layout_of(&p->a),
                   layout_of(&p->b), layout_of(&p->d),
                   [TB_ALIGNMENT] = is_aligned(&p->a) && is_aligned(&p->b) && is_aligned(&p->d) ? 2 : 1,
                   [TB_EPILOGUE] = epilogue_of(p), [TB_PRECISION] = (uint8_t)precision_of(p),
                   [TB_BETA] = p->c.data ? TB_BETA_NONZERO : TB_BETA_ZERO}};
}
