// Times dgemm_ on malloc memory through the preload, in turns with a peer. A benchmark, not a test.
// usage: LD_PRELOAD=libtileblas_blas.so race_dgemm BLAS PEER MxNxK...
// BLAS is the library that the program would have. PEER may be the same, and is called directly.
#include "blas_names.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef __typeof__(&dgemm_) dgemm_function; // NOLINT(readability-redundant-parentheses): typeof needs them

enum { FEWEST_TURNS = 3, MOST_TURNS = 301 };
static const double turn_seconds = 2e-3, race_seconds = 2;

typedef struct product {
    int m, n, k;
    double *a, *b, *c;
} product;

static _Noreturn void fail(const char *cause) {
    (void)fprintf(stderr, "race_dgemm: %s\n", cause);
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static dgemm_function find(void *library) {
    void *function = library ? dlsym(library, "dgemm_") : NULL;
    if (!function)
        fail(dlerror());
    return __extension__(dgemm_function) function;
}

// Whole numbers below 2^15, so that any order of summation is exact.
static double *random_matrix(int64_t rows, int64_t cols, uint64_t seed) {
    double *matrix = malloc(sizeof(double) * rows * cols);
    if (!matrix)
        fail("out of memory");
#pragma omp parallel for if (rows * cols > 1 << 20)
    for (int64_t i = 0; i < rows * cols; i++) {
        uint64_t mixed = (i + seed) * 0x9e3779b97f4a7c15;
        matrix[i] = (double)((int64_t)((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9) >> 48);
    }
    return matrix;
}

static double seconds_per_call(dgemm_function multiply, const product *p, int64_t calls) {
    const double one = 1, zero = 0;
    double start = now();
    for (int64_t call = 0; call < calls; call++)
        multiply("N", "N", &p->m, &p->n, &p->k, &one, p->a, &p->m, p->b, &p->k, &zero, p->c, &p->m);
    return (now() - start) / (double)calls;
}

static void spot_check(const product *p) {
    for (int64_t sample = 1; sample <= 256; sample++) {
        int64_t i = (sample * 7919 - 1) % p->m, j = (sample * 104729 - 1) % p->n;
        double sum = 0;
        for (int64_t l = 0; l < p->k; l++)
            sum += p->a[i + l * p->m] * p->b[l + j * p->k];
        if (p->c[i + j * p->m] != sum)
            fail("a result is wrong");
    }
}

static int ascending(const void *x, const void *y) {
    return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

static double median(double *values, int count) {
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

static void race(dgemm_function ours, dgemm_function peer, const product *p) {
    double first = seconds_per_call(ours, p, 1);
    spot_check(p);
    seconds_per_call(peer, p, 1);
    int64_t calls = 1;
    while (first < 0.1 && seconds_per_call(peer, p, calls) * (double)calls < turn_seconds)
        calls *= 2;
    double times[2][MOST_TURNS], start = now();
    int turns = 0;
    for (; turns < MOST_TURNS && (turns < FEWEST_TURNS || now() - start < race_seconds); turns++)
        for (int i = 0; i < 2; i++) {
            bool is_peer = (turns + i) % 2;
            times[is_peer][turns] = seconds_per_call(is_peer ? peer : ours, p, calls);
        }
    double our_time = median(times[0], turns), peer_time = median(times[1], turns);
    double teraflops = 2e-12 * p->m * p->n * p->k;
    printf("%dx%dx%d: %.4g us (%.3g TFLOP/s), peer %.4g us (%.3g), ratio %.3f, %d turns, first call %.3g s\n",
           p->m, p->n, p->k, 1e6 * our_time, teraflops / our_time, 1e6 * peer_time, teraflops / peer_time,
           peer_time / our_time, turns, first);
    (void)fflush(stdout);
}

static int read_size(char **text) {
    long size = strtol(*text, text, 10);
    if (size < 1 || size > 1 << 20)
        fail("a shape is MxNxK, with sizes from 1 to 2^20");
    *text += **text == 'x';
    return (int)size;
}

int main(int argc, char **argv) {
    if (argc < 4)
        fail("usage: race_dgemm BLAS PEER MxNxK...");
    dgemm_function blas = find(dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL));
    dgemm_function ours = find(dlopen(NULL, RTLD_NOW)), peer = find(dlopen(argv[2], RTLD_NOW));
    if (ours == blas)
        fail("LD_PRELOAD does not name libtileblas_blas.so");
    for (int i = 3; i < argc; i++) {
        product p;
        p.m = read_size(&argv[i]);
        p.n = read_size(&argv[i]);
        p.k = read_size(&argv[i]);
        p.a = random_matrix(p.m, p.k, 1);
        p.b = random_matrix(p.k, p.n, UINT64_C(1) << 40);
        p.c = random_matrix(p.m, p.n, 0);
        race(ours, peer, &p);
        free(p.a), free(p.b), free(p.c);
    }
    return 0;
}
