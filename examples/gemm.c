// The native API on host memory.
//     cc gemm.c $(pkg-config --cflags --libs tileblas) -o gemm && ./gemm
#include <stdio.h>
#include <tileblas.h>

int main(void) {
    const double a[2][3] = {{1, 2, 3}, {4, 5, 6}};
    double c[2][2] = {0};

    // c = a a^T. A transpose is only another view of the same memory.
    tileblas_matrix view = tileblas_row_major(a, TILEBLAS_F64, 2, 3, 3);
    if (tileblas_gemm(NULL, tileblas_real(1), view, tileblas_transposed(view), tileblas_real(0),
                      tileblas_row_major(c, TILEBLAS_F64, 2, 2, 2), NULL) != TILEBLAS_OK) {
        (void)fprintf(stderr, "%s\n", tileblas_last_error());
        return 1;
    }
    printf("%g %g\n%g %g\n", c[0][0], c[0][1], c[1][0], c[1][1]);
    printf("ran on %s\n", tileblas_last_route());
    return 0;
}
