// A product in the terms of the native API, which is what the shims for BLAS and cuBLAS translate to.
#pragma once

#include "library.h"
#include "route.h"

typedef struct tb_product {
    tb_routine routine;
    bool by_pointers;   // the data of a, b and c are arrays of them
    tileblas_side side; // these three count only where the routine takes them
    tileblas_uplo uplo;
    tileblas_diag diag;
    tileblas_scalar alpha, beta;
    tileblas_matrix a, b, c; // syrk has a for b too
} tb_product;

// ---- What the parameters of a routine leave unsaid ----

// a is a triangle, there is no beta, and BLAS writes the result over b.
static inline bool tb_has_triangular_factor(tb_routine routine) {
    return routine == TB_TRMM || routine == TB_TRSM;
}

// a is square, and b has the shape of c.
static inline bool tb_takes_side(tb_routine routine) {
    return tb_has_triangular_factor(routine) || tb_family_of(routine) == TB_SYMM;
}

// c is square, and b has the shape and the transposition of a.
static inline bool tb_is_rank_update(tb_routine routine) {
    return tb_family_of(routine) == TB_SYRK || tb_family_of(routine) == TB_SYR2K;
}

static inline bool tb_is_hermitian(tb_routine routine) {
    return routine == TB_HEMM || routine == TB_HERK || routine == TB_HER2K;
}

// Works out whichever of m and k the routine has no parameter for.
static inline void tb_imply_sizes(tb_routine routine, tileblas_side side, int64_t *m, int64_t n, int64_t *k) {
    if (tb_takes_side(routine))
        *k = side == TILEBLAS_LEFT ? *m : n;
    else if (tb_family_of(routine) != TB_GEMM)
        *m = n;
}

// Gives the views of a product, whose routine is set, their rows and columns.
static inline void tb_shape_product(tb_product *x, int64_t m, int64_t n, int64_t k) {
    x->a.rows = x->c.rows = m;
    x->b.cols = x->c.cols = n;
    x->a.cols = x->b.rows = k;
    if (tb_takes_side(x->routine)) {
        x->a.rows = k;
        x->b.rows = m;
    } else if (tb_is_rank_update(x->routine)) {
        x->b.rows = n;
        x->b.cols = k;
    }
}

// A complex update of c takes only the transposition that keeps its symmetry.
static inline bool tb_allows_transposition(tb_routine routine, tileblas_dtype dtype, bool conjugates) {
    bool is_complex = dtype == TILEBLAS_C128 || dtype == TILEBLAS_C64;
    return !is_complex || !tb_is_rank_update(routine) || conjugates == tb_is_hermitian(routine);
}

// The native uplo describes the view of a triangular factor, and BLAS's the array behind it.
static inline tileblas_uplo tb_uplo_of_view(tb_routine routine, bool is_upper, bool is_transposed) {
    return is_upper != (is_transposed && tb_has_triangular_factor(routine)) ? TILEBLAS_UPPER : TILEBLAS_LOWER;
}

// herk's two scalars and her2k's beta are real, whatever the type of the matrices.
static inline bool tb_has_real_beta(tb_routine routine) {
    return routine == TB_HERK || routine == TB_HER2K;
}

// NULL reads as zero.
tileblas_scalar tb_scalar_at(const void *scalar, tileblas_dtype dtype);

// `dtype` is that of a scalar that need not be real.
void tb_read_scalars(tb_product *x, const void *alpha, const void *beta, tileblas_dtype dtype);

// ---- Running and recording ----

// Makes the native call, as a guest.
tileblas_status tb_submit(const tb_library *library, const tb_product *x, const tileblas_options *options);

// Puts a product that `provider` has run in the log and the report.
void tb_record_product(const tb_product *x, const char *provider, const char *reason, int64_t nanoseconds);
