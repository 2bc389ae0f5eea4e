// Leaves an invalid dpotrf of the given order by longjmp, and then makes valid calls from that depth, from
// above and from below.
#include <alloca.h>
#include <setjmp.h>
#include <stddef.h>
#include <stdlib.h>

void dpotrf_(const char *uplo, const int *n, double *a, const int *lda, int *info, size_t length);
void dgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,
            const double *beta, double *c, const int *ldc, size_t a_length, size_t b_length);
void xerbla_(const char *routine, const int *position, size_t length); // NOLINT(misc-use-internal-linkage)

static jmp_buf top;

void xerbla_(const char *routine, const int *position, size_t length) {
    (void)routine, (void)position, (void)length;
    longjmp(top, 1);
}

// `depth` is in bytes of the stack.
__attribute__((noinline)) static void work(int order, size_t depth) {
    volatile char *frames = alloca(depth);
    for (size_t i = 0; i < depth; i++)
        frames[i] = 0;
    double a = 4, c;
    int one = 1, info = (int)frames[0];
    dpotrf_("L", &order, &a, &one, &info, 1);
    dgemm_("N", "N", &one, &one, &one, &a, &a, &one, &a, &one, &(double){0}, &c, &one, 1, 1);
    if (info || c != 8)
        abort();
}

int main(int argc, char **argv) {
    enum { USUAL_DEPTH = 1 << 18 };
    static const size_t depths[] = {USUAL_DEPTH, 1, (size_t)2 * USUAL_DEPTH};
    for (volatile size_t i = 0; i < sizeof depths / sizeof *depths; i++) {
        if (!setjmp(top))
            work((int)strtol(argv[argc - 1], NULL, 10), USUAL_DEPTH);
        work(1, depths[i]);
    }
    return 0;
}
