// The one problem that every entry point lowers to and every kernel solves:
//     d = activation(alpha (a_scale * a) (b_scale * b) + beta c + bias)
#pragma once

#include "core/view.h"

// How a problem's `count` products lie in its views.
typedef enum tb_batching {
    TB_STRIDED,  // independent products, a batch stride apart
    TB_RAGGED_M, // groups of rows of a and d, each with its own b
    TB_RAGGED_K, // groups of k, each with its own d
    TB_POINTERS, // independent products, with at least one of a, b, c and d by pointers (core/view.h)
} tb_batching;

// Which elements of the operands take part.
typedef enum tb_structure {
    TB_GENERAL,
    TB_TRIANGULAR,        // a is a triangle, beta is 0, and d may coincide with b
    TB_TRIANGULAR_OUTPUT, // m = n, and only one triangle of c is read and of d written
    TB_SYMMETRIC,         // a is square, and the triangle that is not read mirrors the other
    TB_TRIANGULAR_SOLVE,  // the operands of TB_TRIANGULAR, but d solves a d = alpha b
} tb_structure;

// Where the scale of a line lies, which is a row of a or a column of b. tb_scale_offset() in core/coding.h
// knows all three.
typedef enum tb_scale_layout {
    TB_SCALE_BY_LINE,   // as the view's strides say
    TB_SCALE_BY_SQUARE, // the view has one line for each 128 of the factor's; F32 only
    TB_SCALE_TILED,     // as TILEBLAS_A_SCALE_TILED says; never F32
} tb_scale_layout;

// Stands for a scalar that is yet to be read. It suits every type, and is neither of the two that allow short
// cuts.
#define TB_UNKNOWN_SCALAR tileblas_real(-1)

// What lowering guarantees:
// - m, n and the number of output matrices are positive. count is 0 only for TB_RAGGED_M.
// - Without a product (alpha = 0, k = 0 or no groups) k and alpha are 0, a and b keep their types but have no
//   data, and the structure is TB_GENERAL or TB_TRIANGULAR_OUTPUT.
// - Views are normalized, so tb_view_at() takes the index of a matrix or group whether or not the view is
//   batched. An absent view has no data; c is absent exactly when beta is 0.
// - Where tb_is_transposable(), d is not column-major and b is not sparse: such a call arrives transposed.
// - m, n and k are those of the product, but a view has the shape of what is stored. So FP4 and sparse
// factors
//   are half as long in k, a gathered a has any number of lines, and SwiGLU changes the width of d.
typedef struct tb_problem {
    tb_batching batching;
    tb_structure structure;
    int64_t m, n, k, count;
    tileblas_scalar alpha, beta;
    const void *alpha_at, *beta_at;  // on the device; the scalar above is then TB_UNKNOWN_SCALAR
    tileblas_matrix a;               // m x k
    tileblas_matrix b;               // k x n
    tileblas_matrix c;               // m x n; coincides with d or is disjoint from it
    tileblas_matrix d;               // m x n
    tileblas_matrix bias;            // m x n, with a stride of 0
    tileblas_matrix a_scale;         // m x (1 or blocks of k); one for all rows has row stride 0
    tileblas_matrix b_scale;         // (1 or blocks of k) x n; one for all columns has column stride 0
    const int32_t *group_sizes;      // where the kernel can read them
    const int32_t *host_group_sizes; // the same sizes, if the caller had them in host memory
    tileblas_activation activation;
    tileblas_precision precision;
    bool sizes_are_ends;
    bool lower;         // which triangle the structure means
    bool unit_diagonal; // of a triangular a
    // Only for complex types. A symmetric a mirrors with conjugation, and the imaginary parts of its diagonal
    // count as 0. A triangular output has a real beta, ignores those parts of c, and writes 0 to those of d.
    bool hermitian;
    bool adds_mirror; // a triangular output also gets the transpose of alpha a b, conjugated if hermitian

    uint8_t a_scale_layout, b_scale_layout; // each a tb_scale_layout
    bool gathers_k; // `gather` has k indices of columns of a, as for groups of k, rather than m of rows
    const int32_t *gather; // the line of the view a that each line of the factor is; zeros if there is none
    // At most one factor is 2:4. Its view has the two kept elements of each four, and these say which they
    // are (core/coding.h).
    const uint8_t *a_kept, *b_kept;

    // Of SwiGLU and its gradient, as in the options. The problem is then TB_RAGGED_M or one product, c is
    // absent, and d may have any layout.
    tileblas_matrix preactivation;
    const void *row_weights;
    void *weight_gradients;

    // Only the problems that methods make have the rest.
    bool is_filled;  // a triangle has its zeros and unit diagonal, or zeros fill groups of k to whole blocks
    uint8_t first_k; // in one group of k, this much of the first block of scales lies before it
    uint32_t gate_key;
    const uint32_t *gate; // on the device; nothing is written unless it holds gate_key by then
    int64_t slice_k;      // slice s of matrix h, this much of k, is summed into matrix s count + h of d
    int64_t first_row;    // a symmetric a shows only m of its rows, from this one on
    const struct tb_planes *planes; // a and b show the first of several planes (gpu/pipeline/planes.h)
    // On the host. The factors and d are I8, and matrix h of d gets, for each sum, some byte that is
    // congruent to it modulo moduli[h]. d is workspace, so a triangular output only says which elements are
    // needed.
    const uint16_t *moduli;
} tb_problem;

enum { TB_MOST_MODULI = 32 };

enum { TB_VIEW_COUNT = 7 };

// The addresses of the views that any problem may have, as an array's initializer.
#define TB_VIEWS_OF(problem)                                                                                 \
    {&(problem)->a,    &(problem)->b,       &(problem)->c,      &(problem)->d,                               \
     &(problem)->bias, &(problem)->a_scale, &(problem)->b_scale}

TB_INLINE bool tb_is_ragged(const tb_problem *problem) {
    return problem->batching == TB_RAGGED_M || problem->batching == TB_RAGGED_K;
}

TB_INLINE bool tb_is_dense(const tb_problem *problem) {
    return !tb_is_ragged(problem) && problem->structure == TB_GENERAL;
}

// Whether every row of d is made the same way, so that the problem can be cut in rows.
TB_INLINE bool tb_rows_are_alike(const tb_problem *problem) {
    return problem->batching != TB_RAGGED_M && problem->structure == TB_GENERAL;
}

// SwiGLU or its gradient. Each needs whole rows of the product, so the problem cannot be cut in columns.
TB_INLINE bool tb_has_swiglu(const tb_problem *problem) {
    return problem->activation >= TILEBLAS_SWIGLU;
}

TB_INLINE bool tb_is_transposable(const tb_problem *problem) {
    if (problem->gather || problem->a_kept || tb_has_swiglu(problem))
        return false;
    return tb_rows_are_alike(problem) || problem->structure == TB_TRIANGULAR_OUTPUT;
}

TB_INLINE bool tb_a_is_triangular(const tb_problem *problem) {
    return problem->structure == TB_TRIANGULAR || problem->structure == TB_TRIANGULAR_SOLVE;
}

TB_INLINE bool tb_is_in_place(const tb_problem *problem) {
    return tb_a_is_triangular(problem) && problem->b.data == problem->d.data;
}

// Whether an element of d is one that the problem writes.
TB_INLINE bool tb_is_written(const tb_problem *problem, int64_t row, int64_t col) {
    return problem->structure != TB_TRIANGULAR_OUTPUT || (problem->lower ? col <= row : col >= row);
}

// Whether b is a transposed, conjugation aside, so that one copy can serve for both.
TB_INLINE bool tb_factors_are_twins(const tb_problem *problem) {
    tileblas_matrix turned = tb_view_transposed(problem->b);
    return problem->a.data && tb_views_coincide(&problem->a, &turned);
}

// As in syrk, which need read, copy or cut its factor only once.
TB_INLINE bool tb_has_one_factor(const tb_problem *problem) {
    return problem->structure == TB_TRIANGULAR_OUTPUT && tb_factors_are_twins(problem);
}

TB_INLINE bool tb_has_scales(const tb_problem *problem) {
    return problem->a_scale.data || problem->b_scale.data;
}

TB_INLINE bool tb_has_block_scales(const tb_problem *problem) {
    return problem->a_scale.cols > 1 || problem->b_scale.rows > 1;
}

TB_INLINE bool tb_has_square_scales(const tb_problem *problem) {
    return problem->a_scale_layout == TB_SCALE_BY_SQUARE || problem->b_scale_layout == TB_SCALE_BY_SQUARE;
}

// Those of MXFP8, MXFP4 and NVFP4.
TB_INLINE bool tb_is_microscale(const tileblas_matrix *scale) {
    return scale->data && scale->dtype != TILEBLAS_F32;
}

// Whether the problem asks for more than alpha a b + beta c.
TB_INLINE bool tb_is_fused(const tb_problem *problem) {
    return problem->bias.data || problem->activation || tb_has_scales(problem);
}

// False only for complex numbers that may be aligned as their parts are, but not as a whole.
TB_INLINE bool tb_elements_are_whole(const tb_problem *p) {
    uintptr_t addresses =
        (uintptr_t)p->a.data | (uintptr_t)p->b.data | (uintptr_t)p->c.data | (uintptr_t)p->d.data;
    return !tb_dtype_is_complex(p->a.dtype) ||
           (p->batching != TB_POINTERS && (addresses & (uintptr_t)(tb_dtype_size(p->a.dtype) - 1)) == 0);
}

// Whether its factors are f32 or c64 and may not be summed in FP64.
TB_INLINE bool tb_needs_fp32_sums(const tb_problem *p) {
    return p->precision == TILEBLAS_PRECISION_IEEE &&
           (p->a.dtype == TILEBLAS_F32 || p->a.dtype == TILEBLAS_C64);
}

TB_INLINE int64_t tb_slice_count(const tb_problem *problem) {
    return problem->slice_k ? tb_ceil_div(problem->k, problem->slice_k) : 1;
}

// For a kernel, once prior grids are complete.
TB_INLINE bool tb_is_shut_out(const tb_problem *problem) {
    return problem->gate && *problem->gate != problem->gate_key;
}

// How many of the `remaining` rows a group gets.
TB_INLINE int64_t tb_group_size(const int32_t *sizes, bool are_ends, int64_t group, int64_t remaining) {
    int32_t before = are_ends && group > 0 ? sizes[group - 1] : 0, stated = sizes[group];
    int32_t begin = before > 0 ? before : 0;
    return tb_min(stated > begin ? stated - begin : 0, remaining);
}

typedef struct tb_range {
    int64_t begin, size;
} tb_range;

// The part of a problem that makes the given matrices, rows and columns of d. A ragged problem cannot be cut
// in `matrices`, and one by pointers in nothing else. Rows can be cut where they are alike, or a is
// symmetric. A block of a triangular output either has equal `rows` and `cols`, or lies inside the triangle
// and off its diagonal. Then it is TB_GENERAL, and the problem must not add a mirror. A factor that is
// sparse, or whose scales are not TB_SCALE_BY_LINE, is cut only at multiples of 128 lines.
tb_problem tb_problem_block(const tb_problem *problem, tb_range matrices, tb_range rows, tb_range cols);

// A problem that adds a mirror is its terms 0 and 1, run in that order. Any other is its term 0.
tb_problem tb_problem_term(const tb_problem *problem, int term);

// One group of a ragged problem, which covers `range` of the ragged dimension, as a dense problem. For
// TB_RAGGED_M, group `count` stands for the rows after the last group, and the range must not be empty.
tb_problem tb_problem_group(const tb_problem *problem, int64_t group, tb_range range);

// One product of a batch by pointers, whose arrays the CPU can read.
tb_problem tb_problem_pointed_to(const tb_problem *problem, int64_t matrix);

// After views have been replaced: a problem with no pointers left is TB_STRIDED.
void tb_problem_settle_batching(tb_problem *problem);

// d^T = b^T a^T, where tb_is_transposable().
tb_problem tb_problem_transposed(const tb_problem *problem);

// The problem, transposed if it can be and d is column-major or b is sparse.
tb_problem tb_problem_by_rows(const tb_problem *problem);

// Put the value at alpha_at or beta_at, which the CPU can read, in its place.
void tb_problem_read_alpha(tb_problem *problem);
void tb_problem_read_beta(tb_problem *problem);

// Leaves d = activation(beta c + bias), in the elements that the problem writes.
void tb_problem_drop_product(tb_problem *problem);

// Real floating-point operations, taking the groups to cover every row.
double tb_problem_flops(const tb_problem *problem);

// Bytes of the distinct elements of a view.
double tb_view_bytes(const tileblas_matrix *view);

// Bytes of d, and of one slice if there are several: the pass that adds them up is charged for them all.
double tb_output_bytes(const tb_problem *problem);

// Bytes that must be read and written at least once.
double tb_problem_bytes(const tb_problem *problem);
