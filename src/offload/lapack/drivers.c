// Each driver as steps on the GPU. Whatever is doubtful goes to the caller's LAPACK, which has the last word
// on singular, non-finite and badly scaled input.
#include "offload/lapack/drivers.h"

#include "core/scramble.h"
#include "offload/lapack/cusolver.h"
#include "offload/lapack/rule.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static bool is_double(tileblas_dtype dtype) {
    return tb_real_dtype(dtype) == TILEBLAS_F64;
}

static double epsilon_of(tileblas_dtype dtype) {
    return is_double(dtype) ? DBL_EPSILON : FLT_EPSILON;
}

static tileblas_matrix block_of(tileblas_matrix x, tb_range rows, tb_range cols) {
    void *corner = x.data ? tb_view_at(&x, 0, rows.begin, cols.begin) : NULL;
    return tileblas_col_major(corner, x.dtype, rows.size, cols.size, x.col_stride);
}

static tileblas_matrix corner_of(tileblas_matrix x, int64_t rows, int64_t cols) {
    return block_of(x, (tb_range){0, rows}, (tb_range){0, cols});
}

// ---- Operands ----

static tileblas_matrix upload(tb_attempt *at, tileblas_matrix host, tb_part part) {
    tileblas_matrix x = tb_zeros(at, host.dtype, host.rows, host.cols);
    tb_upload_part(at, host, part, x);
    return x;
}

// Squares that underflow add less than a rounding error to this.
static double least_safe_square(tileblas_dtype dtype) {
    return (is_double(dtype) ? DBL_MIN : FLT_MIN) / epsilon_of(dtype);
}

// cuSOLVER may swallow a NaN, and does not promise to rescale what LAPACK would: a norm whose square is near
// the end of the range.
static tileblas_matrix checked(tb_attempt *at, tileblas_matrix x) {
    double squares = tb_sum_of_squares(at, x), least = least_safe_square(x.dtype);
    if (!isgreaterequal(squares, least) || squares > 1 / least)
        tb_give_up(at, "the matrix is zero, not finite or badly scaled");
    return x;
}

// A power of two near the norm of an average column.
static double size_of(tb_attempt *at, tileblas_matrix x) {
    int exponent;
    (void)frexp(tb_sum_of_squares(at, x) / (double)x.cols, &exponent);
    return ldexp(1, exponent / 2);
}

// cuSOLVER does not promise that its iterations are indifferent to scale. Returns the factor that undoes
// this, which is exact.
static double scale_to(tb_attempt *at, tileblas_matrix x, double size) {
    double excess = size_of(at, x) / size;
    tb_scale(at, x, 1 / excess);
    return excess;
}

// The caller's triangle, and the lower one that cuSOLVER gets. They may be the same.
typedef struct triangle {
    tileblas_matrix given, lower;
} triangle;

static triangle as_lower(tb_attempt *at, tileblas_matrix x, tb_part part) {
    return (triangle){x, part == TB_UPPER ? tb_copy_of(at, 'C', x) : x};
}

static tileblas_matrix as_given(tb_attempt *at, triangle x) {
    if (x.lower.data != x.given.data)
        tb_copy_into(at, 'C', x.lower, x.given);
    return x.given;
}

static triangle upload_hermitian(tb_attempt *at, tileblas_matrix host, tb_part part) {
    tileblas_matrix x = upload(at, host, part);
    tb_drop_imaginary_diagonal(at, x);
    return as_lower(at, checked(at, x), part);
}

// The caller's own factors.
static tileblas_matrix upload_factors(tb_attempt *at, const tb_lapack_call *d) {
    for (int64_t i = 0; !d->unit_diagonal && i < d->shape.n; i++) {
        const void *x = tb_view_at(&d->a, 0, i, i);
        if (tb_real_at(x, d->a.dtype, 0) == 0 &&
            tb_real_at(x, d->a.dtype, tb_dtype_is_complex(d->a.dtype)) == 0)
            tb_give_up(at, "the matrix is singular");
    }
    return checked(at, upload(at, d->a, d->part));
}

typedef struct result {
    tileblas_matrix host; // empty if the call does not want it
    tb_part part;
    tileblas_matrix gpu;
} result;

// A driver's last step on the GPU. No result is written until all are known to be finite.
static bool deliver(tb_attempt *at, const result *results, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!tb_view_is_empty(&results[i].host) && !isfinite(tb_sum_of_squares(at, results[i].gpu)))
            tb_give_up(at, "the result is not finite or badly scaled");
    for (size_t i = 0; i < count; i++)
        tb_download_part(at, results[i].host, results[i].part, results[i].gpu);
    return tb_is_going(at);
}

#define DELIVER(at, ...) deliver(at, (result[]){__VA_ARGS__}, TB_COUNT_OF(((result[]){__VA_ARGS__})))

// ---- LU, Cholesky and QR ----

// getrf, and gesv if there is a b. `scratch` has a word for each column.
static void factor_lu(tb_attempt *at, const tb_lapack_call *d, int64_t *scratch) {
    size_t pivot_bytes = (size_t)tb_min(d->shape.m, d->shape.n) * sizeof *scratch;
    tileblas_matrix a = checked(at, upload(at, d->a, TB_WHOLE)), b = {0};
    int64_t *pivots = tb_allocate(at, pivot_bytes);
    tb_getrf(at, a, pivots);
    if (d->b.data) {
        b = upload(at, d->b, TB_WHOLE);
        tb_getrs(at, 'N', a, pivots, b);
    }
    tb_copy_bytes(at, scratch, pivots, pivot_bytes);
    if (DELIVER(at, {d->a, TB_WHOLE, a}, {d->b, TB_WHOLE, b}))
        tb_write_pivots(d, scratch);
}

// getrs, and getri if there is no b. That promises a small x a - 1, not a x - 1, so it solves for x's rows.
static void apply_lu(tb_attempt *at, const tb_lapack_call *d, int64_t *scratch) {
    int64_t n = d->shape.n;
    if (!tb_read_pivots(d, scratch))
        tb_give_up(at, "a pivot is out of range");
    int64_t *pivots = tb_allocate(at, (size_t)n * sizeof *pivots);
    tb_copy_bytes(at, pivots, scratch, (size_t)n * sizeof *pivots);
    tileblas_matrix lu = upload_factors(at, d);
    if (d->b.data) {
        tileblas_matrix b = upload(at, d->b, TB_WHOLE);
        tb_getrs(at, d->trans, lu, pivots, b);
        DELIVER(at, {d->b, TB_WHOLE, b});
    } else {
        tileblas_matrix rows = tb_identity(at, lu.dtype, n, n);
        tb_getrs(at, 'T', lu, pivots, rows);
        tb_copy_into(at, 'T', rows, lu);
        DELIVER(at, {d->a, TB_WHOLE, lu});
    }
}

// potrf, and posv if there is a b.
static void factor_cholesky(tb_attempt *at, const tb_lapack_call *d) {
    triangle a = upload_hermitian(at, d->a, d->part);
    tileblas_matrix b = {0};
    tb_potrf(at, a.lower);
    if (d->b.data) {
        b = upload(at, d->b, TB_WHOLE);
        tb_potrs(at, a.lower, b);
    }
    DELIVER(at, {d->a, d->part, as_given(at, a)}, {d->b, TB_WHOLE, b});
}

// potrs, and potri if there is no b.
static void apply_cholesky(tb_attempt *at, const tb_lapack_call *d) {
    triangle factor = as_lower(at, upload_factors(at, d), d->part);
    if (d->b.data) {
        tileblas_matrix b = upload(at, d->b, TB_WHOLE);
        tb_potrs(at, factor.lower, b);
        DELIVER(at, {d->b, TB_WHOLE, b});
    } else {
        tb_potri(at, factor.lower);
        tb_drop_imaginary_diagonal(at, factor.lower);
        DELIVER(at, {d->a, d->part, as_given(at, factor)});
    }
}

static void solve_triangular(tb_attempt *at, const tb_lapack_call *d) {
    tileblas_matrix a = upload_factors(at, d), b = upload(at, d->b, TB_WHOLE);
    tb_trsm(at, d->part, d->trans, d->unit_diagonal, a, b);
    DELIVER(at, {d->b, TB_WHOLE, b});
}

// A reflector that is made from squares that underflow is not orthogonal. r's diagonal, which is real, has
// the lengths of what each was made from.
static void expect_long_columns(tb_attempt *at, tileblas_matrix r, void *scratch) {
    int64_t count = tb_min(r.rows, r.cols), parts = tb_dtype_is_complex(r.dtype) ? 2 : 1;
    tileblas_matrix diagonal = tb_copy_of(at, 'T', tb_diagonal_of(r));
    tb_copy_bytes(at, scratch, diagonal.data, (size_t)(count * tb_dtype_size(r.dtype)));
    double least = sqrt((double)r.rows * least_safe_square(r.dtype));
    for (int64_t i = 0; tb_is_going(at) && i < count; i++)
        if (isless(fabs(tb_real_at(scratch, r.dtype, parts * i)), least))
            tb_give_up(at, "what is left of a column is zero or nearly underflows");
}

static void factor_qr(tb_attempt *at, const tb_lapack_call *d, void *scratch) {
    tileblas_matrix a = checked(at, upload(at, d->a, TB_WHOLE)),
                    tau = tb_zeros(at, a.dtype, d->values.rows, 1);
    tb_geqrf(at, a, tau);
    expect_long_columns(at, a, scratch);
    DELIVER(at, {d->a, TB_WHOLE, a}, {d->values, TB_WHOLE, tau});
}

// The rest of a may hold anything. A reflector that is not finite spoils the result, and is caught there.
static void form_q(tb_attempt *at, const tb_lapack_call *d) {
    tileblas_matrix q = tb_zeros(at, d->a.dtype, d->a.rows, d->a.cols);
    tb_upload_part(at, corner_of(d->a, d->a.rows, d->shape.k), TB_LOWER, q);
    tb_orgqr(at, q, upload(at, d->values, TB_WHOLE));
    DELIVER(at, {d->a, TB_WHOLE, q});
}

// ---- Checking a decomposition ----

static tileblas_matrix adjoint(tileblas_matrix x) {
    return tileblas_conjugated(tileblas_transposed(x));
}

static void multiply(tb_attempt *at, tb_call call) {
    tb_problem problem;
    call.options.precision = TILEBLAS_PRECISION_AUTO;
    if (tb_is_going(at) && tb_lower(&call, &problem))
        tb_expect(at, at->site->multiply(&problem, &at->target));
}

// Whether c - a b is at most `tolerance` times c, in the Frobenius norm. It overwrites c.
static bool is_product(tb_attempt *at, tileblas_matrix c, tileblas_matrix a, tileblas_matrix b,
                       double tolerance) {
    double squares = tb_sum_of_squares(at, c);
    multiply(at, (tb_call){TB_GEMM, {-1, 0}, {1, 0}, a, b, c, .group_sizes = NULL});
    return islessequal(tb_sum_of_squares(at, c), tolerance * tolerance * squares);
}

// A small multiple of the errors that LAPACK itself leaves.
static double tolerance_for(tileblas_matrix a) {
    return (16 + 2 * sqrt((double)a.cols)) * epsilon_of(a.dtype);
}

// ---- Eigenproblems ----

// cuSOLVER's reflectors are not orthogonal where the squares of a column underflow. With the `factor` of b,
// this looks at the vectors of the standard problem, which takes more rounding to get back.
static void expect_orthonormal(tb_attempt *at, tileblas_matrix z, tileblas_matrix factor, int itype) {
    int earlier_blocks = at->block_count;
    if (factor.data)
        z = tb_copy_of(at, 'N', z);
    if (factor.data && itype == 3)
        tb_trsm(at, TB_LOWER, 'N', false, factor, z);
    else if (factor.data)
        multiply(at, (tb_call){TB_TRMM,
                               {1, 0},
                               .a = adjoint(factor),
                               .b = z,
                               .c = z,
                               .side = TILEBLAS_LEFT,
                               .uplo = TILEBLAS_UPPER,
                               .diag = TILEBLAS_NON_UNIT});
    if (!is_product(at, tb_identity(at, z.dtype, z.cols, z.cols), adjoint(z), z,
                    (factor.data ? 16 : 1) * tolerance_for(z)))
        tb_give_up(at, "cuSOLVER's vectors are not orthogonal");
    tb_release_to(at, earlier_blocks);
}

// In a cluster, cuSOLVER can leave a value just below the one before it. Raising that changes no more than
// rounding has. The values are left in `scratch` too.
static void make_ascending(tb_attempt *at, tileblas_matrix values, double tolerance, void *scratch) {
    size_t bytes = (size_t)(values.rows * tb_dtype_size(values.dtype));
    tb_copy_bytes(at, scratch, values.data, bytes);
    if (!tb_is_going(at))
        return;
    double highest = tb_real_at(scratch, values.dtype, 0);
    double norm = fmax(fabs(highest), fabs(tb_real_at(scratch, values.dtype, values.rows - 1)));
    for (int64_t i = 1; i < values.rows; i++) {
        double value = tb_real_at(scratch, values.dtype, i);
        if (!isless(value, highest))
            highest = value;
        else if (highest - value <= tolerance * norm)
            tb_set_real(scratch, values.dtype, i, highest);
        else
            tb_give_up(at, "cuSOLVER's values are out of order");
    }
    tb_copy_bytes(at, values.data, scratch, bytes);
}

static tb_range places_in(const tb_subset *subset, const void *values, tileblas_dtype dtype) {
    int64_t begin = subset->places.begin, end = begin + subset->places.size;
    while (begin < end && tb_real_at(values, dtype, begin) <= subset->above)
        begin++;
    while (begin < end && tb_real_at(values, dtype, end - 1) > subset->up_to)
        end--;
    return (tb_range){begin, end - begin};
}

// The reduction to a tridiagonal matrix takes most of the time, so a subset is cut from the whole spectrum,
// and the vectors are always made, as they are what shows a bad reduction.
static void solve_eigenproblem(tb_attempt *at, const tb_lapack_call *d, void *scratch) {
    int64_t n = d->shape.n;
    tileblas_matrix a = upload_hermitian(at, d->a, d->part).lower, factor = {0};
    tileblas_matrix values = tb_zeros(at, d->values.dtype, n, 1);
    if (d->b.data) {
        triangle b = upload_hermitian(at, d->b, d->part);
        double size = size_of(at, b.lower), excess = scale_to(at, a, d->itype == 1 ? size : 1 / size);
        tb_sygvd(at, d->itype, a, b.lower, values);
        expect_orthonormal(at, a, b.lower, d->itype);
        tb_scale(at, values, excess);
        factor = as_given(at, b);
    } else {
        double excess = scale_to(at, a, 1);
        tb_syevd(at, a, values);
        expect_orthonormal(at, a, factor, 0);
        tb_scale(at, values, excess);
    }
    make_ascending(at, values, tolerance_for(a), scratch);
    if (!tb_is_going(at))
        return;
    tb_range found = places_in(&d->subset, scratch, values.dtype);
    if (DELIVER(at,
                {corner_of(d->values, found.size, 1), TB_WHOLE, block_of(values, found, (tb_range){0, 1})},
                {corner_of(d->vectors, d->vectors.rows, found.size), TB_WHOLE,
                 block_of(a, (tb_range){0, n}, found)},
                {d->b, d->part, factor}))
        tb_write_found(d, found.size);
}

// ---- The SVD ----

// A column of signs, the same in every call, to which no matrix of a program's is likely to be related.
static tileblas_matrix scrambled_signs(tb_attempt *at, tileblas_dtype dtype, int64_t rows) {
    size_t size = (size_t)tb_dtype_size(dtype);
    tileblas_matrix signs = tb_zeros(at, dtype, rows, 1);
    char *on_host = calloc((size_t)rows, size);
    if (!on_host)
        tb_give_up(at, "there is no memory on the host");
    for (int64_t i = 0; on_host && i < rows; i++)
        tb_set_real(on_host + (size_t)i * size, dtype, 0, tb_scramble((uint64_t)i) % 2 ? -1 : 1);
    tb_copy_bytes(at, signs.data, on_host, (size_t)rows * size);
    free(on_host);
    return signs;
}

// Whether u u^H x is x. For all of a tall matrix's vectors, u^H u would take longer than the SVD.
static bool keeps_a_vector(tb_attempt *at, tileblas_matrix u, double tolerance) {
    tileblas_matrix x = scrambled_signs(at, u.dtype, u.rows), y = tb_zeros(at, u.dtype, u.cols, 1);
    multiply(at, (tb_call){TB_GEMM, {1, 0}, {0, 0}, adjoint(u), x, y, .group_sizes = NULL});
    return is_product(at, x, u, y, tolerance);
}

// Its products take a few hundredths of the decomposition's time.
static bool is_svd(tb_attempt *at, tileblas_matrix a, tileblas_matrix values, tileblas_matrix u,
                   tileblas_matrix v, double slack) {
    int64_t n = a.cols;
    double tolerance = slack * tolerance_for(a);
    int earlier_blocks = at->block_count;
    tileblas_matrix thin = corner_of(u, a.rows, n), scaled = tb_copy_of(at, 'N', v);
    tb_scale_columns(at, scaled, values);
    bool is_sound = is_product(at, tb_copy_of(at, 'N', a), thin, adjoint(scaled), tolerance);
    tb_release_to(at, earlier_blocks);
    is_sound = is_sound && is_product(at, tb_identity(at, a.dtype, u.cols, n), adjoint(u), thin, tolerance) &&
               is_product(at, tb_identity(at, a.dtype, n, n), adjoint(v), v, tolerance);
    tb_release_to(at, earlier_blocks);
    is_sound = is_sound && (u.cols == n || keeps_a_vector(at, u, slack * tolerance_for(u)));
    tb_release_to(at, earlier_blocks);
    return is_sound;
}

// The polar method takes them from an eigenproblem, whose rounding can put a tiny one below zero. No residual
// shows that.
static bool descends_to_zero(tb_attempt *at, tileblas_matrix values, void *scratch) {
    tb_copy_bytes(at, scratch, values.data, (size_t)(values.rows * tb_dtype_size(values.dtype)));
    double next = 0;
    for (int64_t i = values.rows - 1; tb_is_going(at) && i >= 0; i--) {
        double value = tb_real_at(scratch, values.dtype, i);
        if (!isgreaterequal(value, next))
            return false;
        next = value;
    }
    return true;
}

// cuSOLVER wants a tall matrix, so for a wide one it gets the adjoint, and the two sets of vectors swap.
static void decompose(tb_attempt *at, const tb_lapack_call *d, void *scratch) {
    bool is_wide = d->shape.m < d->shape.n;
    tileblas_matrix a = checked(at, upload(at, d->a, TB_WHOLE));
    if (is_wide)
        a = tb_copy_of(at, 'C', a);
    double excess = scale_to(at, a, 1);
    int64_t n = a.cols, long_count = is_wide ? d->vt.rows : d->vectors.cols;
    tileblas_matrix values = tb_zeros(at, d->values.dtype, n, 1), v = tb_zeros(at, a.dtype, n, n);
    tileblas_matrix u = tb_zeros(at, a.dtype, a.rows, tb_max(long_count, n));

    int earlier_blocks = at->block_count;
    // Programs take n eps for a zero value. Below this order, our tolerance is well above that.
    bool tries_polar = n >= 32;
    bool has_converged = tries_polar && tb_svd_by_polar(at, tb_copy_of(at, 'N', a), values, u, v);
    tb_release_to(at, earlier_blocks);
    if (!has_converged || !descends_to_zero(at, values, scratch) || !is_svd(at, a, values, u, v, 1)) {
        at->route->detail =
            tries_polar ? "by QR iteration, as the polar method was not accurate enough" : NULL;
        tb_svd_by_qr(at, tb_copy_of(at, 'N', a), values, u, v);
        tb_release_to(at, earlier_blocks);
        v = tb_copy_of(at, 'C', v);
        if (!is_svd(at, a, values, u, v, 4)) // its many rotations round more
            tb_give_up(at, "neither of cuSOLVER's methods was accurate enough");
    }
    tb_scale(at, values, excess);
    tileblas_matrix left = is_wide ? v : u, right = is_wide ? u : v;
    DELIVER(at, {d->values, TB_WHOLE, values}, {d->vectors, TB_WHOLE, left},
            {d->vt, TB_WHOLE, d->vt.data ? tb_copy_of(at, 'C', right) : right});
}

static void run(tb_attempt *at, const tb_lapack_call *d, void *scratch) {
    switch (d->shape.routine) {
    case TB_GETRF:
    case TB_GESV: factor_lu(at, d, scratch); break;
    case TB_GETRS:
    case TB_GETRI: apply_lu(at, d, scratch); break;
    case TB_POTRF:
    case TB_POSV: factor_cholesky(at, d); break;
    case TB_POTRS:
    case TB_POTRI: apply_cholesky(at, d); break;
    case TB_TRTRS: solve_triangular(at, d); break;
    case TB_GEQRF: factor_qr(at, d, scratch); break;
    case TB_ORGQR: form_q(at, d); break;
    case TB_GESVD:
    case TB_GESDD: decompose(at, d, scratch); break;
    default: solve_eigenproblem(at, d, scratch);
    }
}

tileblas_status tb_run_lapack(const tb_lapack_call *driver, const tb_lapack_site *site, tb_route *route) {
    tb_attempt at;
    void *scratch = malloc((size_t)tb_min(driver->shape.m, driver->shape.n) * 2 * sizeof(double));
    tb_begin_with_cusolver(&at, site, (size_t)tb_lapack_bytes(&driver->shape), route);
    if (!scratch)
        tb_give_up(&at, "there is no memory on the host");
    if (tb_is_going(&at))
        run(&at, driver, scratch);
    if (tb_is_going(&at))
        tb_write_info(driver, 0);
    free(scratch);
    return tb_end_attempt(&at);
}
