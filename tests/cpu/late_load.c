// A parent uses OpenMP for its own work, and only its child loads the library, as the BLAS names do.
#include "tileblas.h"

#include <check.h>
#include <dlfcn.h>
#include <omp.h>
#include <stdlib.h>

enum { SIDE = 300 };

static const char *library_path;

START_TEST(a_child_that_loads_the_library_can_multiply) {
    void *library = dlopen(library_path, RTLD_NOW);
    ck_assert_msg(library, "%s", dlerror());
    __typeof__(&tileblas_gemm) gemm;
    *(void **)&gemm = dlsym(library, "tileblas_gemm");
    static double one = 1, out[SIDE * SIDE];
    tileblas_matrix ones = {&one, SIDE, SIDE, .batch_count = 1, .dtype = TILEBLAS_F64};
    tileblas_matrix c = {out, SIDE, SIDE, SIDE, 1, .batch_count = 1, .dtype = TILEBLAS_F64};
    ck_assert_int_eq(gemm(NULL, (tileblas_scalar){1, 0}, ones, ones, (tileblas_scalar){0, 0}, c, NULL),
                     TILEBLAS_OK);
    int right = 0;
    for (int i = 0; i < SIDE * SIDE; i++)
        right += out[i] == (double)SIDE;
    ck_assert_int_eq(right, SIDE * SIDE);
}

// The shared runner would link the library into the parent.
int main(int argc, char **argv) {
    library_path = argv[argc - 1];
    int pooled = 0;
    omp_set_num_threads(2);
#pragma omp parallel reduction(+ : pooled)
    pooled++;

    Suite *suite = suite_create("cpu late load");
    TCase *tests = tcase_create("late load");
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, a_child_that_loads_the_library_can_multiply);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return pooled == 2 && !failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
