// Stands for a Python extension: it is loaded with RTLD_LOCAL and brings its own BLAS, whose width is
// INTEGER.
#include "blas_names.h"

#include <stdbool.h>

bool multiplies(void); // NOLINT(misc-use-internal-linkage): it is found by name

// Each integer is followed by a nonzero one, so that reading 64 bits of a narrow one goes wrong.
bool multiplies(void) {
    static const INTEGER sizes[] = {2, 2};
    const double a[] = {1, 2, 3, 4}, one = 1, zero = 0;
    double c[4] = {0}, d[4] = {0};
    dgemm_("N", "N", sizes, sizes, sizes, &one, a, sizes, a, sizes, &zero, c, sizes);

    // The largest leading dimension that fits. With one column, it is never stepped over.
    const INTEGER far = sizeof far == 8 ? (INTEGER)(1LL << 32) : 0x7fffffff;
    cblas_dgemm(COL_MAJOR, NO_TRANS, NO_TRANS, 2, 1, 2, 1, a, 2, a, far, 0, d, far);
    return c[0] == 7 && c[3] == 22 && d[0] == 7 && d[1] == 10;
}
