// An ordinary user of the system's BLAS, for process.py and command.py to preload into.
// usage: client SCENARIO SIZE   It exits with 1 if a result is wrong.
#include "blas_names.h"

#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <limits.h>
#include <link.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition)                                                                                   \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            (void)fprintf(stderr, "client.c:%d: not %s\n", __LINE__, #condition);                            \
            _exit(1);                                                                                        \
        }                                                                                                    \
    } while (0)

enum { THREADS = 16, CALLS_PER_THREAD = 500 };

static int size;

static double *filled(double value) {
    double *matrix = malloc(sizeof(double) * size * size);
    REQUIRE(matrix);
    for (int i = 0; i < size * size; i++)
        matrix[i] = value;
    return matrix;
}

static void require_all(const double *matrix, double value) {
    for (int i = 0; i < size * size; i++)
        REQUIRE(matrix[i] == value);
}

static void multiply(double value, int calls) {
    double *a = filled(value), *b = filled(1), *c = filled(NAN);
    for (int call = 0; call < calls; call++) {
        *c = NAN;
        square_dgemm(size, a, b, c);
        require_all(c, size * value);
    }
    free(a), free(b), free(c);
}

static void once(void) {
    multiply(1, 1);
}

static void loaded(void) {
    once();
    puts(dlopen("libtileblas.so.1", RTLD_LAZY | RTLD_NOLOAD) ? "loaded" : "not loaded");
}

static void gemm_and_trmm(void) {
    double *a = filled(1), *b = filled(1), *c = filled(NAN), one = 1;
    cblas_dgemm(ROW_MAJOR, NO_TRANS, TRANS, size, size, size, 1, a, size, b, size, 0, c, size);
    require_all(c, size);
    dtrmm_("left", "upper", "no transpose", "non-unit", &size, &size, &one, a, &size, b, &size);
    for (int i = 0; i < size * size; i++)
        REQUIRE(b[i] == size - i % size);
    free(a), free(b), free(c);
}

static void *multiply_often(void *value) {
    multiply(*(double *)value, CALLS_PER_THREAD);
    return NULL;
}

static void threads(void) {
    pthread_t ids[THREADS];
    double values[THREADS];
    for (int i = 0; i < THREADS; i++) {
        values[i] = i + 1;
        REQUIRE(pthread_create(&ids[i], NULL, multiply_often, &values[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(ids[i], NULL);
}

#ifdef _OPENMP
static void openmp(void) {
#pragma omp parallel for num_threads(4)
    for (int i = 0; i < 16; i++)
        multiply(i + 1, 1);
}
#endif

// The child makes two calls, and the parent one.
static void fork_and_multiply(void) {
    int status;
    if (fork() == 0) {
        alarm(60);
        multiply(2, 2);
        exit(0);
    }
    once();
    REQUIRE(wait(&status) > 0 && status == 0);
}

static void fork_after_call(void) {
    once();
    fork_and_multiply();
}

#ifdef _OPENMP
static void fork_after_team(void) {
    int members = 0;
#pragma omp parallel num_threads(2) reduction(+ : members)
    members++;
    REQUIRE(members == 2);
    fork_and_multiply();
}
#endif

typedef int (*object_visitor)(struct dl_phdr_info *, size_t, void *);
static _Thread_local sem_t *is_in_loader;

static int linger(struct dl_phdr_info *info, size_t length, void *unused) {
    (void)info, (void)length, (void)unused;
    sem_post(is_in_loader);
    usleep(100000);
    return 1;
}

// Stands in front of libc's, to keep one thread under the loader's lock for long enough to fork there.
int dl_iterate_phdr(object_visitor callback, void *data) {
    static int (*_Atomic iterate)(object_visitor, void *);
    if (!iterate) // only once, as dlsym clears the error that pending_error() looks for
        iterate = __extension__(int (*)(object_visitor, void *)) dlsym(RTLD_NEXT, "dl_iterate_phdr");
    if (is_in_loader)
        iterate(linger, NULL);
    is_in_loader = NULL;
    return iterate(callback, data);
}

static void *multiply_slowly(void *signal) {
    is_in_loader = signal;
    once();
    return NULL;
}

static void fork_beside_call(void) {
    pthread_t other;
    sem_t signal;
    REQUIRE(sem_init(&signal, 0, 0) == 0 && pthread_create(&other, NULL, multiply_slowly, &signal) == 0);
    REQUIRE(sem_wait(&signal) == 0);
    fork_and_multiply();
    REQUIRE(pthread_join(other, NULL) == 0);
}

static void *gemm_and_trmm_in_thread(void *unused) {
    gemm_and_trmm();
    return unused;
}

static void tiny_stack(void) {
    pthread_t other;
    pthread_attr_t attributes;
    REQUIRE(pthread_attr_init(&attributes) == 0 &&
            pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    REQUIRE(pthread_create(&other, &attributes, gemm_and_trmm_in_thread, NULL) == 0 &&
            pthread_join(other, NULL) == 0);
}

static void sudden_exit(void) {
    multiply(1, 5);
    _exit(0);
}

static void *require_undisturbed(void *unused) {
    cpu_set_t before, after;
    double *a = filled(1), *c = filled(0);
    REQUIRE(sched_getaffinity(0, sizeof before, &before) == 0);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    int traps = fegetexcept();
    errno = EDOM;
    square_dgemm(size, a, a, c);
    REQUIRE(errno == EDOM && !dlerror());
    REQUIRE(!fetestexcept(FE_ALL_EXCEPT) && fegetexcept() == traps);
    REQUIRE(sched_getaffinity(0, sizeof after, &after) == 0 && CPU_EQUAL(&before, &after));
    require_all(c, size);
    free(a), free(c);
    return unused;
}

static void undisturbed(void) {
    pthread_t other;
    require_undisturbed(NULL);
    REQUIRE(pthread_create(&other, NULL, require_undisturbed, NULL) == 0 && pthread_join(other, NULL) == 0);
}

static void pending_error(void) {
    once();
    REQUIRE(!dlopen("no such library", RTLD_NOW));
    once();
    REQUIRE(dlerror());
}

void *__libc_malloc(size_t bytes); // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
static volatile int memory_is_out;

void *malloc(size_t bytes) { // NOLINT(readability-inconsistent-declaration-parameter-name)
    return memory_is_out ? NULL : __libc_malloc(bytes);
}

static void no_memory(void) {
    double *a = filled(1), *c = filled(0);
    memory_is_out = 1;
    square_dgemm(size, a, a, c);
    memory_is_out = 0;
    require_all(c, size);
    free(a), free(c);
    once();
}

// Against the rules, but it works in the reference BLAS.
static void overlap(void) {
    double *a = filled(1), *b = filled(0), one = 1;
    dgemm_("N", "N", &size, &size, &size, &one, a, &size, b, &size, &one, a, &size);
    require_all(a, 1);
    free(a), free(b);
}

// NOLINTNEXTLINE(misc-use-internal-linkage): the BLAS finds it by name
void xerbla_(const char *routine, const int *position, size_t length) {
    printf("%.*s %d\n", (int)length, routine, *position);
}

static void bad_side(void) {
    double *a = filled(1), *b = filled(5), one = 1;
    dtrmm_("X", "U", "N", "N", &size, &size, &one, a, &size, b, &size);
    require_all(b, 5);
    free(a), free(b);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"once", once},
        {"loaded", loaded},
        {"gemm-and-trmm", gemm_and_trmm},
        {"threads", threads},
        {"fork-after-call", fork_after_call},
        {"fork-beside-call", fork_beside_call},
        {"tiny-stack", tiny_stack},
        {"sudden-exit", sudden_exit},
        {"undisturbed", undisturbed},
        {"pending-error", pending_error},
        {"no-memory", no_memory},
        {"overlap", overlap},
        {"bad-side", bad_side},
#ifdef _OPENMP
        {"openmp", openmp},
        {"fork-after-team", fork_after_team},
#endif
    };
    REQUIRE(argc == 3);
    size = (int)strtol(argv[2], NULL, 10);
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    return 2;
}
