// Two elements coincide when a sum of strides times bounded indices hits a given distance. A depth-first
// search from the largest stride down settles that in a step or two for any layout met in practice.
#include "core/overlap.h"

enum { MAX_TERMS = 7, MAX_STEPS = 1 << 22 };

typedef struct term {
    int64_t stride, last; // adds stride * i, for some i in [0, last]
} term;

// Terms by falling stride, all strides distinct and positive.
typedef struct sum {
    term terms[MAX_TERMS];
    int count;
} sum;

static void add_term(sum *s, int64_t stride, int64_t last) {
    if (stride == 0 || last == 0)
        return;
    int at = 0;
    while (at < s->count && s->terms[at].stride > stride)
        at++;
    if (at < s->count && s->terms[at].stride == stride) {
        s->terms[at].last += last;
        return;
    }
    for (int i = s->count++; i > at; i--)
        s->terms[i] = s->terms[i - 1];
    s->terms[at] = (term){stride, last};
}

static int64_t gcd(int64_t a, int64_t b) {
    while (b) {
        int64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

// NOLINTNEXTLINE(misc-no-recursion): at most MAX_TERMS deep
static bool can_reach(const term *terms, int count, int64_t target, int *steps) {
    if (count == 0)
        return target == 0;
    int64_t rest = 0, divisor = terms[0].stride;
    for (int i = 1; i < count; i++) {
        rest += terms[i].stride * terms[i].last;
        divisor = gcd(divisor, terms[i].stride);
    }
    if (target < 0 || target % divisor != 0)
        return false;
    int64_t last = tb_min(terms[0].last, target / terms[0].stride);
    for (int64_t i = tb_ceil_div(tb_max(target - rest, 0), terms[0].stride); i <= last; i++)
        if (++*steps > MAX_STEPS || can_reach(terms + 1, count - 1, target - i * terms[0].stride, steps))
            return true;
    return false;
}

static bool reaches(const sum *s, int64_t target) {
    int steps = 0;
    return can_reach(s->terms, s->count, target, &steps);
}

typedef struct extent {
    term axes[3];          // in bytes, pointing up
    uintptr_t first, last; // the lowest and the highest byte
} extent;

static extent extent_of(const tileblas_matrix *view) {
    int64_t size = tb_dtype_size(view->dtype);
    extent e = {{{view->batch_stride * size, view->batch_count - 1},
                 {view->row_stride * size, view->rows - 1},
                 {view->col_stride * size, view->cols - 1}},
                (uintptr_t)view->data,
                (uintptr_t)view->data + (uintptr_t)size - 1};
    for (int i = 0; i < 3; i++) {
        int64_t span = e.axes[i].stride * e.axes[i].last;
        *(span < 0 ? &e.first : &e.last) += (uintptr_t)span;
        e.axes[i].stride = tb_abs(e.axes[i].stride);
    }
    return e;
}

bool tb_views_overlap(const tileblas_matrix *x, const tileblas_matrix *y) {
    extent ex = extent_of(x), ey = extent_of(y);
    if (ex.last < ey.first || ey.last < ex.first)
        return false;
    // Count x's bytes up from its first and y's down from its last, so that every term adds.
    sum s = {0};
    for (int i = 0; i < 3; i++) {
        add_term(&s, ex.axes[i].stride, ex.axes[i].last);
        add_term(&s, ey.axes[i].stride, ey.axes[i].last);
    }
    add_term(&s, 1, tb_dtype_size(x->dtype) + tb_dtype_size(y->dtype) - 2);
    return reaches(&s, (int64_t)(ey.last - ex.first));
}

// Whether each axis steps over all that the shorter ones cover, as in every ordinary layout.
static bool axes_nest(const term axes[3]) {
    for (int i = 0; i < 3; i++) {
        int64_t covered = 0;
        for (int j = 0; j < 3; j++)
            if (j != i && axes[j].stride <= axes[i].stride)
                covered += axes[j].stride * axes[j].last;
        if (axes[i].last > 0 && axes[i].stride <= covered)
            return false;
    }
    return true;
}

bool tb_view_overlaps_itself(const tileblas_matrix *view) {
    extent e = extent_of(view);
    if (axes_nest(e.axes))
        return false;
    // Look for index differences that cancel: 1 to last on the first axis that differs, -last to last after.
    for (int first = 0; first < 3; first++) {
        if (e.axes[first].last == 0)
            continue;
        sum s = {0};
        add_term(&s, e.axes[first].stride, e.axes[first].last - 1);
        int64_t target = -e.axes[first].stride;
        for (int i = first + 1; i < 3; i++) {
            if (e.axes[i].stride == 0)
                continue;
            add_term(&s, e.axes[i].stride, 2 * e.axes[i].last);
            target += e.axes[i].stride * e.axes[i].last;
        }
        if (reaches(&s, target))
            return true;
    }
    return false;
}
