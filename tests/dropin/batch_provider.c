// Stands for a BLAS that has the batched names, which Debian's lack. It prints what it is asked.
#include "blas_names.h"

#include <stdio.h>

void cblas_dgemm_batch(int layout, const int *trans_a, const int *trans_b, const int *m, const int *n,
                       const int *k, const double *alpha, const double *const *a, const int *lda,
                       const double *const *b, const int *ldb, const double *beta, double *const *c,
                       const int *ldc, int group_count, const int *group_size) {
    printf("groups");
    for (int g = 0; g < group_count; g++) {
        printf(" %dx%d", group_size[g], m[g]);
        for (int i = 0; i < group_size[g]; i++)
            cblas_dgemm(layout, trans_a[g], trans_b[g], m[g], n[g], k[g], alpha[g], *a++, lda[g], *b++,
                        ldb[g], beta[g], *c++, ldc[g]);
    }
    printf("\n");
}

void cblas_dgemm_batch_strided(int layout, int trans_a, int trans_b, int m, int n, int k, double alpha,
                               const double *a, int lda, int stride_a, const double *b, int ldb, int stride_b,
                               double beta, double *c, int ldc, int stride_c, int count) {
    printf("strided %dx%d\n", count, m);
    for (int i = 0; i < count; i++, a += stride_a, b += stride_b, c += stride_c)
        cblas_dgemm(layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
