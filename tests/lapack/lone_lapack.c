// A LAPACK with 64-bit integers under the plain names, and no BLAS that could be asked for their width.
#include <stdint.h>

// NOLINTNEXTLINE(misc-use-internal-linkage): programs call it
void dgetrf_(const int64_t *m, const int64_t *n, double *a, const int64_t *lda, int64_t *pivots,
             int64_t *info);

// For one row, which is its own factor.
// NOLINTNEXTLINE(readability-non-const-parameter): LAPACK's signature
void dgetrf_(const int64_t *m, const int64_t *n, double *a, const int64_t *lda, int64_t *pivots,
             int64_t *info) {
    (void)m, (void)n, (void)lda;
    *pivots = 1;
    *info = *a == 0;
}
