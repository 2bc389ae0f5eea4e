#include "offload/lapack/cusolver.h"

#include "core/thread.h"
#include "gpu/runtime/driver.h"

#include <cusolverDn.h>
#include <dlfcn.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// ---- The libraries ----

#define WITH_SIZE(X, name) X(name) X(name##_bufferSize)
// clang-format off
#define FUNCTIONS(X)                                                                                         \
    X(cusolverDnCreate) X(cusolverDnDestroy) X(cusolverDnSetStream) X(cusolverDnCreateParams)                \
    X(cublasCreate_v2) X(cublasDestroy_v2) X(cublasSetStream_v2) X(cusolverDnXgetrs) X(cusolverDnXpotrs)     \
    WITH_SIZE(X, cusolverDnXgetrf) WITH_SIZE(X, cusolverDnXpotrf) WITH_SIZE(X, cusolverDnXgeqrf)             \
    WITH_SIZE(X, cusolverDnXsyevd) WITH_SIZE(X, cusolverDnXgesvd) WITH_SIZE(X, cusolverDnXgesvdp)
// clang-format on

// Those with one function for each type, which differ only in what their pointers point to.
#define TYPED_FUNCTIONS(X)                                                                                   \
    X(potri, cusolverDn, potri, potri)                                                                       \
    X(potri_size, cusolverDn, potri_bufferSize, potri_bufferSize)                                            \
    X(orgqr, cusolverDn, orgqr, ungqr)                                                                       \
    X(orgqr_size, cusolverDn, orgqr_bufferSize, ungqr_bufferSize)                                            \
    X(sygvd, cusolverDn, sygvd, hegvd)                                                                       \
    X(sygvd_size, cusolverDn, sygvd_bufferSize, hegvd_bufferSize)                                            \
    X(trsm, cublas, trsm_v2_64, trsm_v2_64)                                                                  \
    X(geam, cublas, geam_64, geam_64)                                                                        \
    X(dgmm, cublas, dgmm_64, dgmm_64)                                                                        \
    X(scal, cublas, scal_v2_64, scal_v2_64)                                                                  \
    X(dot, cublas, dot_v2_64, dotc_v2_64)

// NOLINTBEGIN(bugprone-macro-parentheses): they declare and name members
#define DECLARE(name) __typeof__(name) *name;
#define DECLARE_TYPED(member, prefix, real_name, complex_name)                                               \
    __typeof__(prefix##D##real_name) *member[TILEBLAS_C64 + 1];
#define ENTRY(name) {#name, (void *)&solver->name},
#define TYPED_ENTRIES(member, prefix, real_name, complex_name)                                               \
    {#prefix "D" #real_name, (void *)&solver->member[TILEBLAS_F64]},                                         \
        {#prefix "S" #real_name, (void *)&solver->member[TILEBLAS_F32]},                                     \
        {#prefix "Z" #complex_name, (void *)&solver->member[TILEBLAS_C128]},                                 \
        {#prefix "C" #complex_name, (void *)&solver->member[TILEBLAS_C64]},
// NOLINTEND(bugprone-macro-parentheses)

// It is kept with the buffers whose stream it uses, so one call at a time has it.
typedef struct tb_solver {
    cusolverDnHandle_t handle;
    cusolverDnParams_t params;
    cublasHandle_t blas;
    FUNCTIONS(DECLARE)
    TYPED_FUNCTIONS(DECLARE_TYPED)
} tb_solver;

static void *open_library(void *unused) {
    (void)unused;
    char soname[32];
    (void)snprintf(soname, sizeof soname, "libcusolver.so.%d", CUSOLVER_VER_MAJOR);
    return dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
}

static bool import(tb_solver *solver) {
    const struct {
        const char *name;
        void *slot;
    } entries[] = {FUNCTIONS(ENTRY) TYPED_FUNCTIONS(TYPED_ENTRIES)};
    void *library = open_library(NULL), *found = library;
    for (size_t i = 0; found && i < TB_COUNT_OF(entries); i++) {
        found = dlsym(library, entries[i].name);
        memcpy(entries[i].slot, (const void *)&found, sizeof found);
    }
    return found;
}

static bool create_handles(tb_solver *solver, cudaStream_t stream) {
    if (solver->cusolverDnCreate(&solver->handle))
        return false;
    if (!solver->cublasCreate_v2(&solver->blas)) {
        if (!solver->cusolverDnSetStream(solver->handle, stream) &&
            !solver->cublasSetStream_v2(solver->blas, stream) &&
            !solver->cusolverDnCreateParams(&solver->params))
            return true;
        solver->cublasDestroy_v2(solver->blas);
    }
    solver->cusolverDnDestroy(solver->handle);
    return false;
}

static void start_solver(tb_attempt *at) {
    if (!tb_is_going(at) || at->buffers->solver)
        return;
    tb_solver *solver = calloc(1, sizeof *solver);
    if (!solver || !import(solver))
        tb_give_up(at, "cuSOLVER cannot be opened");
    else if (!create_handles(solver, at->target.stream))
        tb_give_up(at, "cuSOLVER cannot start");
    if (tb_is_going(at))
        at->buffers->solver = solver;
    else
        free(solver);
}

// Opening the library takes about as long as making a context, so the first call does both at once. The
// thread is not joined: under a library's constructor, it cannot get the loader's lock until we return.
void tb_begin_with_cusolver(tb_attempt *at, const tb_lapack_site *site, size_t bytes, tb_route *route) {
    static atomic_flag has_begun = ATOMIC_FLAG_INIT;
    pthread_t opener;
    bool has_opener = !atomic_flag_test_and_set(&has_begun) && tb_start_thread(&opener, open_library, NULL);
    tb_begin_attempt(at, site, bytes, route);
    if (has_opener) {
        pthread_detach(opener);
        (void)open_library(NULL); // so that no loading outlasts the call, even one that has given up
    }
    start_solver(at);
}

// ---- One call of cuSOLVER ----

typedef struct workspace {
    size_t device_bytes, host_bytes;
    void *device, *host;
    int *info; // on the device
    int earlier_blocks;
} workspace;

// Both libraries have 0 for success. Returns tb_is_going().
static bool expect_success(tb_attempt *at, unsigned status) {
    if (status)
        tb_give_up(at, "cuSOLVER failed");
    return tb_is_going(at);
}

// All is cleared, as some routines write info only if they fail, and results have depended on what an earlier
// call left in the workspace.
static bool take_workspace(tb_attempt *at, workspace *w) {
    int64_t words = tb_ceil_div((int64_t)w->device_bytes, sizeof *w->info);
    w->earlier_blocks = at->block_count;
    w->device = tb_zeros(at, TILEBLAS_I32, words + 1, 1).data;
    w->info = w->device ? (int *)w->device + words : NULL;
    w->host = calloc(w->host_bytes + 1, 1);
    if (!w->host)
        tb_give_up(at, "there is no memory for cuSOLVER on the host");
    return tb_is_going(at);
}

// Waits for the call, and returns its info.
static int return_workspace(tb_attempt *at, const workspace *w) {
    int info = 0;
    tb_copy_bytes(at, &info, w->info, sizeof info);
    if (!tb_is_going(at))
        (void)cudaStreamSynchronize(at->target.stream); // it may still use the host's workspace
    free(w->host);
    tb_release_to(at, w->earlier_blocks);
    expect_success(at, info < 0);
    return info;
}

// `sizing` fills in the sizes of a workspace `w`, and `call` uses it. A positive info gives up with `reason`.
#define RUN(at, reason, sizing, call)                                                                        \
    do {                                                                                                     \
        workspace w = {0};                                                                                   \
        if (!tb_is_going(at) || !expect_success(at, sizing))                                                 \
            break;                                                                                           \
        if (take_workspace(at, &w))                                                                          \
            expect_success(at, call);                                                                        \
        if (return_workspace(at, &w) > 0)                                                                    \
            tb_give_up(at, reason);                                                                          \
    } while (0)

#define SOLVER (at->buffers->solver)
#define ON_GPU(x) cuda_type((x).dtype), (x).data, (x).col_stride

// The functions for any type ask for bytes.
#define SIZE_OF(name, ...)                                                                                   \
    SOLVER->cusolverDnX##name##_bufferSize(SOLVER->handle, SOLVER->params, __VA_ARGS__, &w.device_bytes,     \
                                           &w.host_bytes)
#define WORKSPACE w.device, w.device_bytes, w.host, w.host_bytes, w.info
#define RUN_GENERIC(at, reason, name, ...)                                                                   \
    RUN(at, reason, SIZE_OF(name, __VA_ARGS__),                                                              \
        SOLVER->cusolverDnX##name(SOLVER->handle, SOLVER->params, __VA_ARGS__, WORKSPACE))

// The typed ones count elements in an int.
static unsigned count_bytes(unsigned status, const int *elements, tileblas_dtype dtype, workspace *w) {
    w->device_bytes = (size_t)(*elements * tb_dtype_size(dtype));
    return status || *elements < 0;
}

#define RUN_TYPED(at, reason, name, dtype, ...)                                                              \
    do {                                                                                                     \
        int elements = 0;                                                                                    \
        RUN(at, reason,                                                                                      \
            count_bytes(SOLVER->name##_size[dtype](SOLVER->handle, __VA_ARGS__, &elements), &elements,       \
                        dtype, &w),                                                                          \
            SOLVER->name[dtype](SOLVER->handle, __VA_ARGS__, w.device, elements, w.info));                   \
    } while (0)

static cudaDataType cuda_type(tileblas_dtype dtype) {
    if (tb_dtype_is_complex(dtype))
        return dtype == TILEBLAS_C128 ? CUDA_C_64F : CUDA_C_32F;
    return dtype == TILEBLAS_F64 ? CUDA_R_64F : CUDA_R_32F;
}

static cublasOperation_t operation(char trans, tileblas_dtype dtype) {
    if (trans == 'N')
        return CUBLAS_OP_N;
    return trans == 'C' && tb_dtype_is_complex(dtype) ? CUBLAS_OP_C : CUBLAS_OP_T;
}

static const void *one(tileblas_dtype dtype) {
    static const double doubles[2] = {1, 0};
    static const float floats[2] = {1, 0};
    return tb_real_dtype(dtype) == TILEBLAS_F64 ? (const void *)doubles : (const void *)floats;
}

// ---- The steps ----

static const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
static const char singular[] = "the matrix is singular", indefinite[] = "the matrix is not positive definite",
                  diverged[] = "cuSOLVER did not converge", failed[] = "cuSOLVER failed";

void tb_getrf(tb_attempt *at, tileblas_matrix a, int64_t *pivots) {
    RUN(at, singular, SIZE_OF(getrf, a.rows, a.cols, ON_GPU(a), cuda_type(a.dtype)),
        SOLVER->cusolverDnXgetrf(SOLVER->handle, SOLVER->params, a.rows, a.cols, ON_GPU(a), pivots,
                                 cuda_type(a.dtype), WORKSPACE));
}

void tb_getrs(tb_attempt *at, char trans, tileblas_matrix lu, const int64_t *pivots, tileblas_matrix b) {
    RUN(at, failed, 0,
        SOLVER->cusolverDnXgetrs(SOLVER->handle, SOLVER->params, operation(trans, b.dtype), b.rows, b.cols,
                                 ON_GPU(lu), pivots, ON_GPU(b), w.info));
}

void tb_potrf(tb_attempt *at, tileblas_matrix a) {
    RUN_GENERIC(at, indefinite, potrf, lower, a.rows, ON_GPU(a), cuda_type(a.dtype));
}

void tb_potrs(tb_attempt *at, tileblas_matrix factor, tileblas_matrix b) {
    RUN(at, failed, 0,
        SOLVER->cusolverDnXpotrs(SOLVER->handle, SOLVER->params, lower, b.rows, b.cols, ON_GPU(factor),
                                 ON_GPU(b), w.info));
}

void tb_potri(tb_attempt *at, tileblas_matrix factor) {
    RUN_TYPED(at, singular, potri, factor.dtype, lower, (int)factor.rows, factor.data,
              (int)factor.col_stride);
}

void tb_geqrf(tb_attempt *at, tileblas_matrix a, tileblas_matrix tau) {
    cudaDataType type = cuda_type(a.dtype);
    RUN_GENERIC(at, failed, geqrf, a.rows, a.cols, ON_GPU(a), type, tau.data, type);
}

void tb_orgqr(tb_attempt *at, tileblas_matrix a, tileblas_matrix tau) {
    RUN_TYPED(at, failed, orgqr, a.dtype, (int)a.rows, (int)a.cols, (int)tau.rows, a.data, (int)a.col_stride,
              tau.data);
}

void tb_syevd(tb_attempt *at, tileblas_matrix a, tileblas_matrix values) {
    RUN_GENERIC(at, diverged, syevd, CUSOLVER_EIG_MODE_VECTOR, lower, a.rows, ON_GPU(a),
                cuda_type(values.dtype), values.data, cuda_type(a.dtype));
}

void tb_sygvd(tb_attempt *at, int itype, tileblas_matrix a, tileblas_matrix b, tileblas_matrix values) {
    RUN_TYPED(at, "b is not positive definite, or cuSOLVER did not converge", sygvd, a.dtype,
              (cusolverEigType_t)itype, CUSOLVER_EIG_MODE_VECTOR, lower, (int)a.rows, a.data,
              (int)a.col_stride, b.data, (int)b.col_stride, values.data);
}

bool tb_svd_by_polar(tb_attempt *at, tileblas_matrix a, tileblas_matrix values, tileblas_matrix u,
                     tileblas_matrix v) {
#define POLAR_ARGUMENTS                                                                                      \
    CUSOLVER_EIG_MODE_VECTOR, u.cols == a.cols, a.rows, a.cols, ON_GPU(a), cuda_type(values.dtype),          \
        values.data, ON_GPU(u), ON_GPU(v), cuda_type(a.dtype)
    workspace w = {0};
    double perturbation;
    if (!tb_is_going(at) || SIZE_OF(gesvdp, POLAR_ARGUMENTS))
        return false;
    bool has_run =
        take_workspace(at, &w) &&
        !SOLVER->cusolverDnXgesvdp(SOLVER->handle, SOLVER->params, POLAR_ARGUMENTS, WORKSPACE, &perturbation);
    return return_workspace(at, &w) == 0 && has_run;
}

void tb_svd_by_qr(tb_attempt *at, tileblas_matrix a, tileblas_matrix values, tileblas_matrix u,
                  tileblas_matrix vt) {
    signed char left = u.cols == a.rows ? 'A' : 'S';
    RUN_GENERIC(at, diverged, gesvd, left, 'A', a.rows, a.cols, ON_GPU(a), cuda_type(values.dtype),
                values.data, ON_GPU(u), ON_GPU(vt), cuda_type(a.dtype));
}

void tb_trsm(tb_attempt *at, tb_part part, char trans, bool unit_diagonal, tileblas_matrix a,
             tileblas_matrix b) {
    if (tb_is_going(at))
        expect_success(at,
                       SOLVER->trsm[a.dtype](
                           SOLVER->blas, CUBLAS_SIDE_LEFT, part == TB_LOWER ? lower : CUBLAS_FILL_MODE_UPPER,
                           operation(trans, a.dtype), unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT,
                           b.rows, b.cols, one(a.dtype), a.data, a.col_stride, b.data, b.col_stride));
}

void tb_copy_into(tb_attempt *at, char trans, tileblas_matrix x, tileblas_matrix copy) {
    static const double zero[2];
    if (tb_is_going(at))
        expect_success(at,
                       SOLVER->geam[x.dtype](SOLVER->blas, operation(trans, x.dtype), CUBLAS_OP_N, copy.rows,
                                             copy.cols, one(x.dtype), x.data, x.col_stride, zero, copy.data,
                                             copy.col_stride, copy.data, copy.col_stride));
}

tileblas_matrix tb_copy_of(tb_attempt *at, char trans, tileblas_matrix x) {
    tileblas_matrix copy =
        trans == 'N' ? tb_zeros(at, x.dtype, x.rows, x.cols) : tb_zeros(at, x.dtype, x.cols, x.rows);
    tb_copy_into(at, trans, x, copy);
    return copy;
}

void tb_drop_imaginary_diagonal(tb_attempt *at, tileblas_matrix x) {
    size_t size = (size_t)tb_dtype_size(x.dtype);
    if (tb_is_going(at) && tb_dtype_is_complex(x.dtype))
        tb_expect(
            at, tb_cuda_status(cudaMemset2DAsync((char *)x.data + size / 2, (size_t)(x.col_stride + 1) * size,
                                                 0, size / 2, (size_t)x.rows, at->target.stream),
                               "clearing a diagonal"));
}

tileblas_matrix tb_identity(tb_attempt *at, tileblas_dtype dtype, int64_t rows, int64_t cols) {
    tileblas_matrix x = tb_zeros(at, dtype, rows, cols);
    tileblas_matrix diagonal = tb_diagonal_of(x);
    tb_upload_part(at, tileblas_strided(one(dtype), dtype, 1, diagonal.cols, 1, 0), TB_WHOLE, diagonal);
    return x;
}

// To what follows, a complex matrix is a real one with twice the rows.
static tileblas_matrix as_real(tileblas_matrix x) {
    int64_t parts = tb_dtype_is_complex(x.dtype) ? 2 : 1;
    return tileblas_col_major(x.data, tb_real_dtype(x.dtype), parts * x.rows, x.cols, parts * x.col_stride);
}

static int64_t span_of(tileblas_matrix x) {
    return (x.cols - 1) * x.col_stride + x.rows;
}

typedef union real {
    double f64;
    float f32;
} real;

void tb_scale(tb_attempt *at, tileblas_matrix x, double factor) {
    x = as_real(x);
    real alpha = x.dtype == TILEBLAS_F64 ? (real){.f64 = factor} : (real){.f32 = (float)factor};
    if (tb_is_going(at))
        expect_success(at, SOLVER->scal[x.dtype](SOLVER->blas, span_of(x), &alpha.f64, x.data, 1));
}

void tb_scale_columns(tb_attempt *at, tileblas_matrix x, tileblas_matrix factors) {
    x = as_real(x);
    if (tb_is_going(at))
        expect_success(at, SOLVER->dgmm[x.dtype](SOLVER->blas, CUBLAS_SIDE_RIGHT, x.rows, x.cols, x.data,
                                                 x.col_stride, factors.data, 1, x.data, x.col_stride));
}

double tb_sum_of_squares(tb_attempt *at, tileblas_matrix x) {
    real sum = {0};
    x = as_real(x);
    if (tb_is_going(at) && !tb_view_is_empty(&x))
        expect_success(at, SOLVER->dot[x.dtype](SOLVER->blas, span_of(x), x.data, 1, x.data, 1, &sum.f64));
    return x.dtype == TILEBLAS_F64 ? sum.f64 : sum.f32;
}
