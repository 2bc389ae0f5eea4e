// What the drivers use of cuSOLVER and cuBLAS, done by a private copy of the reference LAPACK. It keeps to
// cuSOLVER's limits, and takes the liberties that its manual leaves it.
#include "stand_in.h"

#include <complex.h>
#include <cusolverDn.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN(misc-unused-parameters,readability-inconsistent-declaration-parameter-name,
// readability-non-const-parameter,bugprone-macro-parentheses): given signatures
#pragma GCC diagnostic ignored "-Wunused-parameter"

// ---- Calling Fortran ----

typedef void fortran(const void *, ...);

static int place_of(cudaDataType type) {
    return (type == CUDA_R_64F || type == CUDA_C_64F) + 2 * (type == CUDA_C_32F || type == CUDA_C_64F);
}

static bool is_complex(cudaDataType type) {
    return place_of(type) >= 2;
}

static bool is_double(cudaDataType type) {
    return place_of(type) % 2;
}

#define DECLARE(real, complex_name)                                                                          \
    fortran s##real##_, d##real##_, c##complex_name##_, z##complex_name##_;                                  \
    static fortran *const real[] = {s##real##_, d##real##_, c##complex_name##_, z##complex_name##_};
DECLARE(getrf, getrf)
DECLARE(getrs, getrs)
DECLARE(potrf, potrf)
DECLARE(potrs, potrs)
DECLARE(potri, potri)
DECLARE(geqrf, geqrf)
DECLARE(orgqr, ungqr)
DECLARE(syev, heev)
DECLARE(sygv, hegv)
DECLARE(gesvd, gesvd)
DECLARE(trsm, trsm)

#define INT(value) (&(int){(int)(value)})
#define CALL(name, type, ...) name[place_of(type)](__VA_ARGS__, (size_t)1, (size_t)1, (size_t)1, (size_t)1)

// Only the complex types have an rwork before their info.
#define CALL_WITH_WORK(name, type, work, side, info, ...)                                                    \
    (is_complex(type) ? CALL(name, type, __VA_ARGS__, work, INT(5 * (side)),                                 \
                             (char *)(work) + (is_double(type) ? 80 : 40) * (side), info)                    \
                      : CALL(name, type, __VA_ARGS__, work, INT(5 * (side)), info))

static const char *fill(cublasFillMode_t uplo) {
    return uplo == CUBLAS_FILL_MODE_LOWER ? "L" : "U";
}

static const char *job(cusolverEigMode_t mode) {
    return mode == CUSOLVER_EIG_MODE_VECTOR ? "V" : "N";
}

static double complex get(cudaDataType type, const void *x, int64_t i) {
    if (is_complex(type))
        return is_double(type) ? ((const double complex *)x)[i] : ((const float complex *)x)[i];
    return is_double(type) ? ((const double *)x)[i] : ((const float *)x)[i];
}

static void put(cudaDataType type, void *x, int64_t i, double complex value) {
    switch (type) {
    case CUDA_R_32F: ((float *)x)[i] = (float)creal(value); break;
    case CUDA_R_64F: ((double *)x)[i] = creal(value); break;
    case CUDA_C_32F: ((float complex *)x)[i] = (float complex)value; break;
    default: ((double complex *)x)[i] = value;
    }
}

// Nothing promises that the other triangle is left alone.
static void scribble_above(cudaDataType type, void *a, int64_t n, int64_t lda) {
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < j; i++)
            put(type, a, i + j * lda, 7);
}

// Nor that an eigensolver rescales its matrix. This one takes small elements for zeros.
static void flush_small(cudaDataType type, void *a, int64_t n, int64_t lda) {
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = j; i < n; i++)
            if (cabs(get(type, a, i + j * lda)) < (is_double(type) ? DBL_EPSILON : FLT_EPSILON) / 100)
                put(type, a, i + j * lda, 0);
}

// The real eigensolver's values can be out of order within a cluster. At one order, these are far out.
static void unsort(cudaDataType type, void *w, int64_t n) {
    for (int64_t i = 1; i < n; i += 2) {
        double low = creal(get(type, w, i - 1)), high = creal(get(type, w, i));
        if (n == 101 || high - low < 4 * (is_double(type) ? DBL_EPSILON : FLT_EPSILON) * fabs(high)) {
            put(type, w, i - 1, high);
            put(type, w, i, low);
        }
    }
}

#define MAY_FAIL(is_misused)                                                                                 \
    if (stand_in_fails() || (is_misused))                                                                    \
    return 1

// ---- Handles ----

#define HANDLE_FUNCTION(status, name, ...)                                                                   \
    status name(__VA_ARGS__) {                                                                               \
        return stand_in_fails();                                                                             \
    }
HANDLE_FUNCTION(cusolverStatus_t, cusolverDnCreate, cusolverDnHandle_t *handle)
HANDLE_FUNCTION(cusolverStatus_t, cusolverDnDestroy, cusolverDnHandle_t handle)
HANDLE_FUNCTION(cusolverStatus_t, cusolverDnSetStream, cusolverDnHandle_t handle, cudaStream_t stream)
HANDLE_FUNCTION(cusolverStatus_t, cusolverDnCreateParams, cusolverDnParams_t *params)
HANDLE_FUNCTION(cublasStatus_t, cublasCreate_v2, cublasHandle_t *handle)
HANDLE_FUNCTION(cublasStatus_t, cublasDestroy_v2, cublasHandle_t handle)
HANDLE_FUNCTION(cublasStatus_t, cublasSetStream_v2, cublasHandle_t handle, cudaStream_t stream)

// ---- The functions for any type ----

#define HANDLES cusolverDnHandle_t handle, cusolverDnParams_t params
#define MATRIX(qualifier, x) cudaDataType x##_type, qualifier void *x, int64_t ld##x
#define VECTOR(qualifier, x) cudaDataType x##_type, qualifier void *x
#define WORKSPACE cudaDataType type, void *work, size_t work_bytes, void *host, size_t host_bytes, int *info

// 160 bytes for each row and column are enough for all that follows.
#define SIZING(name, side, ...)                                                                              \
    cusolverStatus_t cusolverDnX##name##_bufferSize(HANDLES, __VA_ARGS__, cudaDataType type,                 \
                                                    size_t *work_bytes, size_t *host_bytes) {                \
        *work_bytes = *host_bytes = (size_t)(160 * (side));                                                  \
        return stand_in_fails();                                                                             \
    }
SIZING(getrf, m + n, int64_t m, int64_t n, MATRIX(const, a))
SIZING(potrf, 0, cublasFillMode_t uplo, int64_t n, MATRIX(const, a))
SIZING(geqrf, m + n, int64_t m, int64_t n, MATRIX(const, a), VECTOR(const, tau))
SIZING(syevd, n, cusolverEigMode_t mode, cublasFillMode_t uplo, int64_t n, MATRIX(const, a), VECTOR(const, w))
SIZING(gesvd, m, signed char left, signed char right, int64_t m, int64_t n, MATRIX(const, a),
       VECTOR(const, s), MATRIX(const, u), MATRIX(const, vt))
SIZING(gesvdp, m, cusolverEigMode_t mode, int is_thin, int64_t m, int64_t n, MATRIX(const, a),
       VECTOR(const, s), MATRIX(const, u), MATRIX(const, v))

cusolverStatus_t cusolverDnXgetrf(HANDLES, int64_t m, int64_t n, MATRIX(, a), int64_t *pivots, WORKSPACE) {
    MAY_FAIL(type != a_type);
    CALL(getrf, type, INT(m), INT(n), a, INT(lda), host, info);
    for (int64_t i = 0; i < m && i < n; i++)
        pivots[i] = ((int *)host)[i];
    return 0;
}

cusolverStatus_t cusolverDnXgetrs(HANDLES, cublasOperation_t op, int64_t n, int64_t k, MATRIX(const, a),
                                  const int64_t *pivots, MATRIX(, b), int *info) {
    MAY_FAIL(a_type != b_type);
    int *narrow = malloc((size_t)n * sizeof *narrow);
    for (int64_t i = 0; i < n; i++)
        narrow[i] = (int)pivots[i];
    CALL(getrs, a_type, &"NTC"[op], INT(n), INT(k), a, INT(lda), narrow, b, INT(ldb), info);
    free(narrow);
    return 0;
}

cusolverStatus_t cusolverDnXpotrf(HANDLES, cublasFillMode_t uplo, int64_t n, MATRIX(, a), WORKSPACE) {
    if (getenv("TB_SLOW_POTRF"))
        sleep(1);
    MAY_FAIL(type != a_type);
    CALL(potrf, type, fill(uplo), INT(n), a, INT(lda), info);
    scribble_above(type, a, n, lda);
    return 0;
}

cusolverStatus_t cusolverDnXpotrs(HANDLES, cublasFillMode_t uplo, int64_t n, int64_t k, MATRIX(const, a),
                                  MATRIX(, b), int *info) {
    MAY_FAIL(a_type != b_type);
    CALL(potrs, a_type, fill(uplo), INT(n), INT(k), a, INT(lda), b, INT(ldb), info);
    return 0;
}

cusolverStatus_t cusolverDnXgeqrf(HANDLES, int64_t m, int64_t n, MATRIX(, a), VECTOR(, tau), WORKSPACE) {
    MAY_FAIL(type != a_type || type != tau_type);
    CALL(geqrf, type, INT(m), INT(n), a, INT(lda), tau, work, INT(n), info);
    return 0;
}

cusolverStatus_t cusolverDnXsyevd(HANDLES, cusolverEigMode_t mode, cublasFillMode_t uplo, int64_t n,
                                  MATRIX(, a), VECTOR(, w), WORKSPACE) {
    MAY_FAIL(type != a_type || place_of(w_type) != place_of(type) % 2);
    double last = cabs(get(type, a, (n - 1) * (lda + 1)));
    flush_small(type, a, n, lda);
    CALL_WITH_WORK(syev, type, work, n, info, job(mode), fill(uplo), INT(n), a, INT(lda), w);
    unsort(w_type, w, n);
    if (!is_double(type) && last > 0 && last * last < FLT_MIN) // like the real one's reflectors
        put(type, a, 0, get(type, a, 0) + 1e-2);
    return 0;
}

cusolverStatus_t cusolverDnXgesvd(HANDLES, signed char left, signed char right, int64_t m, int64_t n,
                                  MATRIX(, a), VECTOR(, s), MATRIX(, u), MATRIX(, vt), WORKSPACE) {
    MAY_FAIL(m < n || type != a_type || place_of(s_type) != place_of(type) % 2);
    CALL_WITH_WORK(gesvd, type, work, m, info, &left, &right, INT(m), INT(n), a, INT(lda), s, u, INT(ldu), vt,
                   INT(ldvt));
    return 0;
}

// Like the real one, it is inaccurate on an ill-conditioned matrix and does not say so in its info. The order
// of the matrix picks which of the three results is wrong, or that the last value is just below zero.
// A full u loses its last column instead.
cusolverStatus_t cusolverDnXgesvdp(HANDLES, cusolverEigMode_t mode, int is_thin, int64_t m, int64_t n,
                                   MATRIX(, a), VECTOR(, s), MATRIX(, u), MATRIX(, v), WORKSPACE,
                                   double *perturbation) {
    cusolverStatus_t status =
        cusolverDnXgesvd(handle, params, is_thin ? 'S' : 'A', 'A', m, n, a_type, a, lda, s_type, s, u_type, u,
                         ldu, v_type, v, ldv, type, work, work_bytes, host, host_bytes, info);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i <= j; i++) {
            double complex above = get(type, v, i + j * ldv);
            put(type, v, i + j * ldv, conj(get(type, v, j + i * ldv)));
            put(type, v, j + i * ldv, conj(above));
        }
    double error = 1000 * (is_double(type) ? DBL_EPSILON : FLT_EPSILON), largest = creal(get(s_type, s, 0));
    if (status || creal(get(s_type, s, n - 1)) > error / 100 * largest)
        return status;
    if (!is_thin && m > n) {
        for (int64_t i = 0; i < m; i++)
            put(type, u, i + (m - 1) * ldu, 0);
        return 0;
    }
    switch (n % 4) {
    case 0: put(s_type, s, 0, (1 + error) * largest); break;
    case 1: put(type, u, (n - 1) * ldu, 2); break;
    case 2: put(type, v, (n - 1) * ldv, 2); break;
    default: put(s_type, s, n - 1, -error / 1000 * largest);
    }
    return 0;
}

// ---- The typed functions ----

static cublasStatus_t copy(cudaDataType type, cublasOperation_t op, int64_t m, int64_t n, const void *alpha,
                           const void *a, int64_t lda, const void *beta, void *c, int64_t ldc) {
    MAY_FAIL(get(type, alpha, 0) != 1 || get(type, beta, 0) != 0);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < m; i++) {
            double complex x = get(type, a, op == CUBLAS_OP_N ? i + j * lda : j + i * lda);
            put(type, c, i + j * ldc, op == CUBLAS_OP_C ? conj(x) : x);
        }
    return 0;
}

#define TYPED(letter, type, T, Real, orgqr_name, sygvd_name, dot_name)                                       \
    cusolverStatus_t cusolverDn##letter##potri_bufferSize(cusolverDnHandle_t handle, cublasFillMode_t uplo,  \
                                                          int n, T *a, int lda, int *size) {                 \
        *size = 1;                                                                                           \
        return stand_in_fails();                                                                             \
    }                                                                                                        \
    cusolverStatus_t cusolverDn##letter##potri(cusolverDnHandle_t handle, cublasFillMode_t uplo, int n,      \
                                               T *a, int lda, T *work, int size, int *info) {                \
        MAY_FAIL(size < 1);                                                                                  \
        CALL(potri, type, fill(uplo), &n, a, &lda, info);                                                    \
        scribble_above(type, a, n, lda);                                                                     \
        return 0;                                                                                            \
    }                                                                                                        \
    cusolverStatus_t cusolverDn##letter##orgqr_name##_bufferSize(                                            \
        cusolverDnHandle_t handle, int m, int n, int k, const T *a, int lda, const T *tau, int *size) {      \
        *size = n;                                                                                           \
        return stand_in_fails();                                                                             \
    }                                                                                                        \
    cusolverStatus_t cusolverDn##letter##orgqr_name(cusolverDnHandle_t handle, int m, int n, int k, T *a,    \
                                                    int lda, const T *tau, T *work, int size, int *info) {   \
        MAY_FAIL(size < n);                                                                                  \
        CALL(orgqr, type, &m, &n, &k, a, &lda, tau, work, &size, info);                                      \
        return 0;                                                                                            \
    }                                                                                                        \
    cusolverStatus_t cusolverDn##letter##sygvd_name##_bufferSize(                                            \
        cusolverDnHandle_t handle, cusolverEigType_t itype, cusolverEigMode_t mode, cublasFillMode_t uplo,   \
        int n, const T *a, int lda, const T *b, int ldb, const Real *w, int *size) {                         \
        *size = 20 * n;                                                                                      \
        return stand_in_fails();                                                                             \
    }                                                                                                        \
    cusolverStatus_t cusolverDn##letter##sygvd_name(                                                         \
        cusolverDnHandle_t handle, cusolverEigType_t itype, cusolverEigMode_t mode, cublasFillMode_t uplo,   \
        int n, T *a, int lda, T *b, int ldb, Real *w, T *work, int size, int *info) {                        \
        MAY_FAIL(size < 20 * n);                                                                             \
        CALL_WITH_WORK(sygv, type, work, n, info, INT(itype), job(mode), fill(uplo), &n, a, &lda, b, &ldb,   \
                       w);                                                                                   \
        scribble_above(type, b, n, ldb);                                                                     \
        return 0;                                                                                            \
    }                                                                                                        \
    cublasStatus_t cublas##letter##trsm_v2_64(cublasHandle_t handle, cublasSideMode_t side,                  \
                                              cublasFillMode_t uplo, cublasOperation_t op,                   \
                                              cublasDiagType_t diag, int64_t m, int64_t n, const T *alpha,   \
                                              const T *a, int64_t lda, T *b, int64_t ldb) {                  \
        MAY_FAIL(false);                                                                                     \
        CALL(trsm, type, &"LR"[side], fill(uplo), &"NTC"[op], &"NU"[diag], INT(m), INT(n), alpha, a,         \
             INT(lda), b, INT(ldb));                                                                         \
        return 0;                                                                                            \
    }                                                                                                        \
    cublasStatus_t cublas##letter##geam_64(cublasHandle_t handle, cublasOperation_t op,                      \
                                           cublasOperation_t b_op, int64_t m, int64_t n, const T *alpha,     \
                                           const T *a, int64_t lda, const T *beta, const T *b, int64_t ldb,  \
                                           T *c, int64_t ldc) {                                              \
        return copy(type, op, m, n, alpha, a, lda, beta, c, ldc);                                            \
    }                                                                                                        \
    cublasStatus_t cublas##letter##dgmm_64(cublasHandle_t handle, cublasSideMode_t side, int64_t m,          \
                                           int64_t n, const T *a, int64_t lda, const T *x, int64_t step,     \
                                           T *c, int64_t ldc) {                                              \
        MAY_FAIL(side != CUBLAS_SIDE_RIGHT);                                                                 \
        for (int64_t j = 0; j < n; j++)                                                                      \
            for (int64_t i = 0; i < m; i++)                                                                  \
                put(type, c, i + j * ldc, get(type, a, i + j * lda) * get(type, x, j * step));               \
        return 0;                                                                                            \
    }                                                                                                        \
    cublasStatus_t cublas##letter##scal_v2_64(cublasHandle_t handle, int64_t n, const T *alpha, T *x,        \
                                              int64_t step) {                                                \
        MAY_FAIL(false);                                                                                     \
        for (int64_t i = 0; i < n; i++)                                                                      \
            put(type, x, i * step, get(type, alpha, 0) * get(type, x, i * step));                            \
        return 0;                                                                                            \
    }                                                                                                        \
    cublasStatus_t cublas##letter##dot_name##_v2_64(cublasHandle_t handle, int64_t n, const T *x,            \
                                                    int64_t x_step, const T *y, int64_t y_step, T *result) { \
        MAY_FAIL(false);                                                                                     \
        double complex sum = 0;                                                                              \
        for (int64_t i = 0; i < n; i++)                                                                      \
            sum += conj(get(type, x, i * x_step)) * get(type, y, i * y_step);                                \
        put(type, result, 0, sum);                                                                           \
        return 0;                                                                                            \
    }

TYPED(S, CUDA_R_32F, float, float, orgqr, sygvd, dot)
TYPED(D, CUDA_R_64F, double, double, orgqr, sygvd, dot)
TYPED(C, CUDA_C_32F, cuComplex, float, ungqr, hegvd, dotc)
TYPED(Z, CUDA_C_64F, cuDoubleComplex, double, ungqr, hegvd, dotc)

// NOLINTEND(misc-unused-parameters,readability-inconsistent-declaration-parameter-name,
// readability-non-const-parameter,bugprone-macro-parentheses)
