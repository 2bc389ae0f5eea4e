// A program that knows only BLAS. Run it as it is under tileblas, or link tileblas in:
//     cc blas.c -lblas -o blas && tileblas run -- ./blas
//     cc blas.c $(pkg-config --libs tileblas-blas) -o blas && ./blas
#include <stdio.h>

void dgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,
            const double *beta, double *c, const int *ldc);

enum { N = 1000 };

static double a[N][N], c[N][N];

int main(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            a[i][j] = 1;
    const int n = N;
    const double one = 1, zero = 0;
    dgemm_("N", "N", &n, &n, &n, &one, *a, &n, *a, &n, &zero, *c, &n);
    printf("%g\n", c[N - 1][N - 1]);
    return 0;
}
