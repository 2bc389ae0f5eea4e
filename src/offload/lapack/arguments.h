// LAPACK's side of a driver: what its arguments mean, which are valid, and what it leaves in its integers.
#pragma once

#include "core/lapack.h"

// The elements of a matrix that a driver may read and write. A triangle includes the diagonal.
typedef enum tb_part { TB_WHOLE, TB_LOWER, TB_UPPER } tb_part;

// The eigenvalues asked for: those in (above, up_to], of those at the given places in ascending order.
typedef struct tb_subset {
    double above, up_to;
    tb_range places;
} tb_subset;

enum { TB_ARGUMENT_KINDS = 48 };

// Views are in the caller's memory, by columns. Those that the call does not use are empty.
typedef struct tb_lapack_call {
    tb_lapack_shape shape;
    tileblas_matrix a;
    tileblas_matrix b;       // right-hand sides, or the definite matrix of a generalized eigenproblem
    tileblas_matrix values;  // a column of eigenvalues, singular values or the scalars of reflectors
    tileblas_matrix vectors; // eigenvectors or left singular vectors, which may overwrite a
    tileblas_matrix vt;      // right singular vectors, likewise
    tb_part part;
    char trans; // N, T or C
    bool unit_diagonal;
    int itype;
    tb_subset subset;

    bool is_wide;
    void *arguments[TB_ARGUMENT_KINDS];
} tb_lapack_call;

// In an array on the host. A complex element counts as two reals.
static inline double tb_real_at(const void *array, tileblas_dtype dtype, int64_t index) {
    if (tb_real_dtype(dtype) == TILEBLAS_F64)
        return ((const double *)array)[index];
    return ((const float *)array)[index];
}

static inline void tb_set_real(void *array, tileblas_dtype dtype, int64_t index, double value) {
    if (tb_real_dtype(dtype) == TILEBLAS_F64)
        ((double *)array)[index] = value;
    else
        ((float *)array)[index] = (float)value;
}

// NULL if the call is one for us to consider, else why not, as a phrase in static storage. Reads no array.
const char *tb_read_lapack_call(const char *name, void *const *arguments, bool is_wide,
                                tb_lapack_call *driver);

// False if any pivot is no row of a.
bool tb_read_pivots(const tb_lapack_call *driver, int64_t *pivots);
void tb_write_pivots(const tb_lapack_call *driver, const int64_t *pivots);

// Says how many eigenvalues were found, and that their vectors are sound.
void tb_write_found(const tb_lapack_call *driver, int64_t count);

// Sets INFO, and the first element of each workspace. False if the call has no INFO.
bool tb_write_info(const tb_lapack_call *driver, int info);

// Few programs look at INFO, so a failure fills the results with NaN. Pivots and counts stay safe to use.
void tb_spoil_results(const tb_lapack_call *driver);
