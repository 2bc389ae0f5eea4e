// The public header needs nothing before it, in strict C99 or in C++, and links from either.
#include <tileblas.h>

int main(void) {
    const float two = 2;
    float product = 0;
    tileblas_options options = tileblas_default_options();
    tileblas_matrix factor = tileblas_row_major(&two, TILEBLAS_F32, 1, 1, 1);
    tileblas_status status = tileblas_gemm(NULL, tileblas_real(1), factor, factor, tileblas_real(0),
                                           tileblas_row_major(&product, TILEBLAS_F32, 1, 1, 1), &options);
    return status != TILEBLAS_OK || product != 4;
}
