// A call that LAPACK would reject must reach it, so that the program's own error handling runs.
#include "offload/lapack/arguments.h"

#include <assert.h>
#include <math.h>
#include <string.h>

// clang-format off
typedef enum argument {
    END, ITYPE, JOBZ, JOBU, JOBVT, RANGE, UPLO, TRANS, DIAG, M, N, K, NRHS, A, LDA, B, LDB, IPIV, TAU,
    VL, VU, IL, IU, ABSTOL, FOUND, W, Z, LDZ, ISUPPZ, IFAIL, S, U, LDU, VT, LDVT,
    WORK, LWORK, RWORK, LRWORK, IWORK, LIWORK, INFO
} argument;
// clang-format on
static_assert(INFO + 1 <= TB_ARGUMENT_KINDS, "a driver has a place for each");

typedef struct signature {
    tb_routine routine;
    const char *name;
    uint8_t arguments[26];
} signature;

#define KEEP(...) __VA_ARGS__
#define DROP(...)
#define REAL_SIGNATURE(tag, real_name, complex_name, ...) {TB_##tag, #real_name, {__VA_ARGS__}},
#define COMPLEX_SIGNATURE(tag, real_name, complex_name, ...) {TB_##tag, #complex_name, {__VA_ARGS__}},

static const signature signatures[2][TB_ROUTINE_COUNT - TB_GETRF] = {
    {TILEBLAS_LAPACK_DRIVERS(REAL_SIGNATURE, DROP)}, {TILEBLAS_LAPACK_DRIVERS(COMPLEX_SIGNATURE, KEEP)}};

// ---- Single arguments ----

static bool has(const tb_lapack_call *d, argument which) {
    return d->arguments[which];
}

static int64_t integer_at(const tb_lapack_call *d, argument which, int64_t index) {
    const void *array = d->arguments[which];
    return d->is_wide ? ((const int64_t *)array)[index] : ((const int32_t *)array)[index];
}

static int64_t integer(const tb_lapack_call *d, argument which, int64_t otherwise) {
    return has(d, which) ? integer_at(d, which, 0) : otherwise;
}

static void set_integer(const tb_lapack_call *d, argument which, int64_t index, int64_t value) {
    if (d->is_wide)
        ((int64_t *)d->arguments[which])[index] = value;
    else
        ((int32_t *)d->arguments[which])[index] = (int32_t)value;
}

static double real(const tb_lapack_call *d, argument which) {
    return tb_real_at(d->arguments[which], d->shape.dtype, 0);
}

// One of `letters`, or 0. An option that the driver lacks is the first of them.
static char option(const tb_lapack_call *d, argument which, const char *letters) {
    const char *given = has(d, which) ? d->arguments[which] : letters;
    const char *found = strchr(letters, *given & ~0x20);
    return (char)(found ? *found : 0);
}

static bool read_matrix(const tb_lapack_call *d, argument data, argument ld, int64_t rows, int64_t cols,
                        tileblas_matrix *view) {
    *view = tileblas_col_major(d->arguments[data], d->shape.dtype, rows, cols, integer(d, ld, 0));
    return integer(d, ld, 0) >= tb_max(rows, 1) && (view->data || tb_view_is_empty(view));
}

static bool read_values(tb_lapack_call *d, argument data, tileblas_dtype dtype, int64_t count) {
    d->values = tileblas_col_major(d->arguments[data], dtype, count, 1, count);
    return has(d, data);
}

// ---- The families ----

static bool read_linear(tb_lapack_call *d) {
    tb_lapack_shape *shape = &d->shape;
    int64_t m = shape->m, n = shape->n, k = shape->k = integer(d, NRHS, integer(d, K, 0));
    if (has(d, NRHS))
        return k >= 0 && read_matrix(d, B, LDB, n, k, &d->b);
    if (shape->routine == TB_ORGQR)
        return k >= 0 && k <= n && n <= m && read_values(d, TAU, shape->dtype, k);
    return shape->routine != TB_GEQRF || read_values(d, TAU, shape->dtype, tb_min(m, n));
}

static bool read_subset(tb_lapack_call *d) {
    int64_t n = d->shape.n;
    char range = option(d, RANGE, "AVI");
    d->subset = (tb_subset){-INFINITY, INFINITY, {0, n}};
    if (range == 'V') {
        d->subset = (tb_subset){real(d, VL), real(d, VU), {0, n}};
        return isless(d->subset.above, d->subset.up_to);
    }
    if (range == 'I') {
        int64_t first = integer(d, IL, 0), last = integer(d, IU, 0);
        if (first < 1 || first > last || last > n)
            return false;
        d->subset.places = (tb_range){first - 1, last - first + 1};
    }
    return range;
}

static bool read_eigen(tb_lapack_call *d) {
    int64_t n = d->shape.n, itype = integer(d, ITYPE, 1);
    char job = option(d, JOBZ, "NV");
    d->itype = (int)itype;
    if (!job || itype < 1 || itype > 3 || !read_subset(d) ||
        !read_values(d, W, tb_real_dtype(d->shape.dtype), n))
        return false;
    if (has(d, ITYPE) && !read_matrix(d, B, LDB, n, n, &d->b))
        return false;
    if (job == 'N')
        return integer(d, LDZ, 1) >= 1;
    d->shape.k = option(d, RANGE, "AVI") == 'V' ? 1 : d->subset.places.size; // an interval may hold few
    return has(d, LDZ) ? read_matrix(d, Z, LDZ, n, n, &d->vectors)
                       : read_matrix(d, A, LDA, n, n, &d->vectors);
}

static bool read_svd(tb_lapack_call *d) {
    int64_t m = d->shape.m, n = d->shape.n, width = tb_min(m, n);
    char left = option(d, has(d, JOBZ) ? JOBZ : JOBU, "ASON"), right = option(d, JOBVT, "ASON");
    if (has(d, JOBZ))
        right = left;
    if (has(d, JOBZ) && left == 'O') // only the longer vectors overwrite a
        *(m >= n ? &right : &left) = 'S';
    if (!left || !right || (left == 'O' && right == 'O') || integer(d, LDU, 0) < 1 || integer(d, LDVT, 0) < 1)
        return false;
    if (left != 'N' && !read_matrix(d, left == 'O' ? A : U, left == 'O' ? LDA : LDU, m,
                                    left == 'A' ? m : width, &d->vectors))
        return false;
    if (right != 'N' && !read_matrix(d, right == 'O' ? A : VT, right == 'O' ? LDA : LDVT,
                                     right == 'A' ? n : width, n, &d->vt))
        return false;
    d->shape.k = tb_max(d->vectors.cols, d->vt.rows);
    return read_values(d, S, tb_real_dtype(d->shape.dtype), width);
}

// ---- The least workspace that LAPACK accepts. We use none of it. ----

typedef struct workspace {
    int64_t work, rwork, iwork;
} workspace;

// gesdd's manual asks for more than its code, and than its answer to a query, so this follows the code.
static int64_t least_for_gesdd(const tb_lapack_call *d, int64_t length, int64_t width, bool is_complex) {
    char job = option(d, JOBZ, "ASON");
    int64_t square = width * width, overwriting = job == 'O' ? square : 0;
    int64_t inner = is_complex ? 0 : 7 * width;
    if (!is_complex && job != 'N')
        inner = 3 * square + 4 * width;
    if (length < (is_complex ? width * 17 / 9 : width * 11 / 6))
        return is_complex ? 2 * width + length + overwriting
                          : 3 * width + tb_max(length, inner + overwriting);
    if (job == 'N')
        return (is_complex ? 3 : 8) * width;
    return square + tb_max(3 * width + inner + overwriting, job == 'A' ? width + length : 0);
}

static int64_t least_for_gesvd(const tb_lapack_call *d, int64_t length, int64_t width, bool is_complex) {
    bool has_long_vectors = (d->shape.m >= d->shape.n ? d->vectors : d->vt).data;
    int64_t longest = !has_long_vectors && length >= width * 8 / 5 ? width : length;
    return is_complex ? 2 * width + longest : tb_max(3 * width + longest, 5 * width);
}

static workspace least_workspace(const tb_lapack_call *d) {
    int64_t n = d->shape.n, length = tb_max(d->shape.m, n), width = tb_min(d->shape.m, n);
    bool is_complex = tb_dtype_is_complex(d->shape.dtype);
    switch (d->shape.routine) {
    case TB_SYEV:
    case TB_SYGV: return (workspace){.work = (is_complex ? 2 : 3) * n - 1};
    case TB_SYEVX:
    case TB_SYGVX: return (workspace){.work = (is_complex ? 2 : 8) * n};
    case TB_SYEVR: return (workspace){(is_complex ? 2 : 26) * n, 24 * n, 10 * n};
    case TB_SYEVD:
    case TB_SYGVD:
        if (d->shape.k == 0)
            return (workspace){(is_complex ? 1 : 2) * n + 1, n, 1};
        return (workspace){is_complex ? n * (n + 2) : 2 * n * (n + 3) + 1, n * (2 * n + 5) + 1, 5 * n + 3};
    case TB_GESVD: return (workspace){.work = least_for_gesvd(d, length, width, is_complex)};
    case TB_GESDD: return (workspace){.work = least_for_gesdd(d, length, width, is_complex)};
    default: return (workspace){.work = n};
    }
}

// A query, which gives -1 for a size, has too little.
static bool has_workspace(const tb_lapack_call *d) {
    workspace least = least_workspace(d);
    return integer(d, LWORK, INT64_MAX) >= least.work && integer(d, LRWORK, INT64_MAX) >= least.rwork &&
           integer(d, LIWORK, INT64_MAX) >= least.iwork;
}

// ---- A whole call ----

static bool name_arguments(const char *name, void *const *arguments, tb_lapack_call *d) {
    static const char letters[] = "dszc";
    const char *letter = *name ? strchr(letters, *name) : NULL;
    if (!letter)
        return false;
    tileblas_dtype dtype = TILEBLAS_F64 + (int)(letter - letters);
    for (size_t i = 0; i < TB_COUNT_OF(*signatures); i++) {
        const signature *known = &signatures[tb_dtype_is_complex(dtype)][i];
        if (strcmp(name + 1, known->name) != 0)
            continue;
        d->shape = (tb_lapack_shape){.routine = known->routine, .dtype = dtype};
        for (int j = 0; known->arguments[j] != END; j++)
            d->arguments[known->arguments[j]] = arguments[j];
        return true;
    }
    return false;
}

static bool read_call(tb_lapack_call *d) {
    enum { LONGEST_SIDE = 1 << 30 }; // so that no size of a workspace overflows
    int64_t n = d->shape.n = integer(d, N, -1), m = d->shape.m = integer(d, M, n);
    char uplo = option(d, UPLO, "LU"), diag = option(d, DIAG, "NU");
    if (has(d, UPLO))
        d->part = uplo == 'L' ? TB_LOWER : TB_UPPER;
    d->trans = option(d, TRANS, "NTC");
    d->unit_diagonal = diag == 'U';
    if (!uplo || !diag || !d->trans || tb_min(m, n) < 0 || tb_max(m, n) > LONGEST_SIDE ||
        !read_matrix(d, A, LDA, m, n, &d->a))
        return false;
    if (tb_is_eigensolver(d->shape.routine))
        return read_eigen(d);
    return tb_is_svd(d->shape.routine) ? read_svd(d) : read_linear(d);
}

const char *tb_read_lapack_call(const char *name, void *const *arguments, bool is_wide,
                                tb_lapack_call *driver) {
    *driver = (tb_lapack_call){.is_wide = is_wide};
    if (!name_arguments(name, arguments, driver))
        return "this release has no such driver";
    if (!read_call(driver) || !has_workspace(driver))
        return "a workspace query or an invalid call";
    bool is_empty = tb_view_is_empty(&driver->a) || integer(driver, NRHS, integer(driver, K, 1)) == 0;
    return is_empty ? "an empty call" : NULL;
}

bool tb_read_pivots(const tb_lapack_call *driver, int64_t *pivots) {
    for (int64_t i = 0; i < driver->shape.n; i++) {
        pivots[i] = integer_at(driver, IPIV, i);
        if (pivots[i] < 1 || pivots[i] > driver->shape.n)
            return false;
    }
    return true;
}

void tb_write_pivots(const tb_lapack_call *driver, const int64_t *pivots) {
    for (int64_t i = 0; i < tb_min(driver->shape.m, driver->shape.n); i++)
        set_integer(driver, IPIV, i, pivots[i]);
}

void tb_write_found(const tb_lapack_call *driver, int64_t count) {
    int64_t n = driver->shape.n;
    if (has(driver, FOUND))
        set_integer(driver, FOUND, 0, count);
    for (int64_t i = 0; has(driver, IFAIL) && driver->vectors.data && i < count; i++)
        set_integer(driver, IFAIL, i, 0);
    // Supports exist only when all vectors are asked for by index, and scipy has no room for them otherwise.
    bool has_supports = has(driver, ISUPPZ) && driver->shape.k == n && option(driver, RANGE, "AI");
    for (int64_t i = 0; has_supports && i < 2 * n; i++)
        set_integer(driver, ISUPPZ, i, i % 2 ? n : 1);
}

// What the caller gave was enough. A float is rounded up, so that it is enough again.
static void write_size(const tb_lapack_call *d, argument array, argument size, tileblas_dtype dtype) {
    if (!has(d, size) || !has(d, array))
        return;
    double elements = (double)tb_max(integer(d, size, 0), 1);
    if (tb_real_dtype(dtype) == TILEBLAS_F32 && (float)elements < elements)
        elements = nextafterf((float)elements, INFINITY);
    tb_set_real(d->arguments[array], dtype, 0, elements);
    if (tb_dtype_is_complex(dtype))
        tb_set_real(d->arguments[array], dtype, 1, 0);
}

bool tb_write_info(const tb_lapack_call *driver, int info) {
    if (!has(driver, INFO))
        return false;
    write_size(driver, WORK, LWORK, driver->shape.dtype);
    write_size(driver, RWORK, LRWORK, tb_real_dtype(driver->shape.dtype));
    if (has(driver, LIWORK) && has(driver, IWORK))
        set_integer(driver, IWORK, 0, tb_max(integer(driver, LIWORK, 0), 1));
    set_integer(driver, INFO, 0, info);
    return true;
}

static void fill_with_nan(tileblas_matrix x, tb_part part) {
    int64_t reals = tb_dtype_is_complex(x.dtype) ? 2 : 1;
    for (int64_t j = 0; j < x.cols; j++) {
        int64_t begin = part == TB_LOWER ? j : 0, end = part == TB_UPPER ? j + 1 : x.rows;
        for (int64_t i = reals * begin; i < reals * end; i++)
            tb_set_real(x.data, x.dtype, reals * j * x.col_stride + i, NAN);
    }
}

void tb_spoil_results(const tb_lapack_call *driver) {
    tb_routine routine = driver->shape.routine;
    bool keeps_a = routine == TB_GETRS || routine == TB_POTRS || routine == TB_TRTRS;
    if (!keeps_a)
        fill_with_nan(driver->a, driver->part);
    fill_with_nan(driver->b, has(driver, ITYPE) ? driver->part : TB_WHOLE);
    fill_with_nan(driver->vt, TB_WHOLE);
    if (routine != TB_ORGQR)
        fill_with_nan(driver->values, TB_WHOLE);

    tileblas_matrix vectors = driver->vectors;
    if (tb_is_eigensolver(routine)) { // only the caller knows for how many vectors of an interval z has room
        int64_t found = option(driver, RANGE, "AI") ? driver->subset.places.size : 0;
        vectors.cols = tb_min(vectors.cols, found);
        tb_write_found(driver, found);
    }
    fill_with_nan(vectors, TB_WHOLE);
    bool has_pivots = routine == TB_GETRF || routine == TB_GESV;
    for (int64_t i = 0; has_pivots && i < tb_min(driver->shape.m, driver->shape.n); i++)
        set_integer(driver, IPIV, i, i + 1);
}
