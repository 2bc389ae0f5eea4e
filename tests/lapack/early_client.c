// A library that factorises while it is being opened, and so under the loader's lock.
#include <stdio.h>

void dpotrf_(const char *uplo, const int *n, double *a, const int *lda, int *info);

__attribute__((constructor)) static void factorise(void) {
    double a = 9;
    int n = 1, info;
    dpotrf_("L", &n, &a, &n, &info);
    printf("%g %d\n", a, info);
}
