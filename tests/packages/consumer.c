// A user's program: it sees nothing of tileblas but the header and the library.
#include <stdio.h>
#include <tileblas.h>

int main(void) {
    const double a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8}, expected[] = {19, 22, 43, 50};
    double c[4] = {0};
    if (tileblas_gemm(NULL, tileblas_real(1), tileblas_row_major(a, TILEBLAS_F64, 2, 2, 2),
                      tileblas_row_major(b, TILEBLAS_F64, 2, 2, 2), tileblas_real(0),
                      tileblas_row_major(c, TILEBLAS_F64, 2, 2, 2), NULL) != TILEBLAS_OK) {
        fprintf(stderr, "%s\n", tileblas_last_error());
        return 1;
    }
    for (int i = 0; i < 4; i++) {
        if (c[i] != expected[i]) {
            fprintf(stderr, "element %d is %g, not %g\n", i, c[i], expected[i]);
            return 1;
        }
    }
    return 0;
}
