// A peer for bench: dgemm and dtrmm by their definitions. With SPOIL set, dgemm gets its last element wrong.
#include <stdbool.h>
#include <stdlib.h>

// NOLINTBEGIN(misc-use-internal-linkage): bench finds them with dlsym
void dgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,
            const double *beta, double *c, const int *ldc);
void dtrmm_(const char *side, const char *uplo, const char *trans, const char *diag, const int *m,
            const int *n, const double *alpha, const double *a, const int *lda, double *b, const int *ldb);
// NOLINTEND(misc-use-internal-linkage)

static double at(const double *matrix, int ld, const char *trans, int row, int col) {
    return *trans == 'N' ? matrix[row + col * ld] : matrix[col + row * ld];
}

void dgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,
            const double *beta, double *c, const int *ldc) {
    if (*lda < (*transa == 'N' ? *m : *k) || *ldb < (*transb == 'N' ? *k : *n) || *ldc < *m)
        abort();
    for (int i = 0; i < *m; i++)
        for (int j = 0; j < *n; j++) {
            double sum = 0;
            for (int p = 0; p < *k; p++)
                sum += at(a, *lda, transa, i, p) * at(b, *ldb, transb, p, j);
            c[i + j * *ldc] = *alpha * sum + *beta * c[i + j * *ldc];
        }
    if (getenv("SPOIL"))
        c[*m - 1 + (*n - 1) * *ldc] += 1e-9;
}

void dtrmm_(const char *side, const char *uplo, const char *trans, const char *diag, const int *m,
            const int *n, const double *alpha, const double *a, const int *lda, double *b, const int *ldb) {
    enum { LARGEST = 64 };
    static double triangle[LARGEST * LARGEST], other[LARGEST * LARGEST];
    const double zero = 0;
    const int ld = LARGEST, order = *side == 'L' ? *m : *n;
    if (*m > LARGEST || *n > LARGEST || *diag != 'N')
        abort();
    for (int i = 0; i < LARGEST * LARGEST; i++) {
        int row = i % ld, col = i / ld;
        bool is_stored = row < order && col < order && (*uplo == 'L' ? row >= col : row <= col);
        triangle[i] = is_stored ? a[row + col * *lda] : 0;
        other[i] = row < *m && col < *n ? b[row + col * *ldb] : 0;
    }
    if (*side == 'L')
        dgemm_(trans, "N", m, n, m, alpha, triangle, &ld, other, &ld, &zero, b, ldb);
    else
        dgemm_("N", trans, m, n, n, alpha, other, &ld, triangle, &ld, &zero, b, ldb);
}
