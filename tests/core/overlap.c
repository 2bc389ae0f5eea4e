// The overlap tests against marking every byte.
#include "cases.h"

#include "core/overlap.h"
#include "verify/random.h"

#include <string.h>

enum { ARENA_SIZE = 1 << 14, ROUNDS = 40000 };

static char arena[ARENA_SIZE];

static tileblas_matrix draw_view(tb_random *random) {
    static const tileblas_dtype dtypes[] = {TILEBLAS_I8, TILEBLAS_F16, TILEBLAS_F32, TILEBLAS_C64};
    tileblas_matrix view = {.dtype = dtypes[tb_random_below(random, TB_COUNT_OF(dtypes))]};
    int64_t *sizes[] = {&view.rows, &view.cols, &view.batch_count};
    int64_t *strides[] = {&view.row_stride, &view.col_stride, &view.batch_stride};
    for (int axis = 0; axis < 3; axis++) {
        int reach = 3 << tb_random_below(random, 5);
        *sizes[axis] = 1 + tb_random_below(random, 5);
        *strides[axis] = tb_random_below(random, 2 * reach + 1) - reach;
    }
    view.data = arena + ARENA_SIZE / 2 + tb_random_below(random, 64) * tb_dtype_alignment(view.dtype);
    return tb_view_normalized(view);
}

// Sets the view's bytes to `to`, and returns whether any was `wanted` when it came to it.
static bool mark(const tileblas_matrix *view, char wanted, char to) {
    bool found = false;
    size_t size = (size_t)tb_dtype_size(view->dtype);
    for (int64_t matrix = 0; matrix < view->batch_count; matrix++) {
        for (int64_t i = 0; i < view->rows * view->cols; i++) {
            char *element = tb_view_at(view, matrix, i / view->cols, i % view->cols);
            found |= memchr(element, wanted, size) != NULL;
            memset(element, to, size);
        }
    }
    return found;
}

START_TEST(answers_are_exact) {
    tb_random random = {1};
    int pairs = 0, selves = 0;
    for (int round = 0; round < ROUNDS; round++) {
        tileblas_matrix x = draw_view(&random), y = draw_view(&random);
        memset(arena, 0, sizeof arena);
        bool itself = mark(&x, 'x', 'x'), each_other = mark(&y, 'x', 'y');
        if (tb_view_overlaps_itself(&x) != itself || tb_views_overlap(&x, &y) != each_other ||
            tb_views_overlap(&y, &x) != each_other)
            ck_abort_msg("round %d: the answers should be %d and %d", round, itself, each_other);
        selves += itself;
        pairs += each_other;
    }
    ck_assert(selves > ROUNDS / 10 && selves < ROUNDS * 9 / 10);
    ck_assert(pairs > ROUNDS / 10 && pairs < ROUNDS * 9 / 10);
}
END_TEST

static tileblas_matrix block(int64_t row, int64_t col, int64_t rows, int64_t cols) {
    enum { LEADING = 1000003 };
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an array too large to allocate, which is never read
    void *corner = (void *)(uintptr_t)(4096 + (row + col * LEADING) * 8);
    return tb_view_normalized(tileblas_col_major(corner, TILEBLAS_F64, rows, cols, LEADING));
}

START_TEST(blocks_of_a_huge_array) {
    tileblas_matrix trailing = block(64, 64, 999936, 999936), top = block(0, 64, 64, 999936);
    tileblas_matrix panel = block(64, 0, 999936, 64), one_row_more = block(0, 64, 65, 999936);
    ck_assert(!tb_views_overlap(&trailing, &top));
    ck_assert(!tb_views_overlap(&trailing, &panel));
    ck_assert(!tb_view_overlaps_itself(&trailing));
    ck_assert(tb_views_overlap(&trailing, &one_row_more));
}
END_TEST

void tb_add_overlap_tests(Suite *suite) {
    TCase *tests = tb_add_case(suite, "overlap");
    tcase_add_test(tests, answers_are_exact);
    tcase_add_test(tests, blocks_of_a_huge_array);
}
