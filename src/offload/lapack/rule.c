// Like the rule for products, this one has no memory, so that a call always gives the same bits. It cannot
// tell the first call, which starts CUDA, from a later one, and asks each to save about that start.
#include "offload/lapack/rule.h"

#include "gpu/costs.h"

#include <math.h>

const double tb_lapack_start_seconds = 0.45;

static bool is_qr(tb_routine routine) {
    return routine == TB_GEQRF || routine == TB_ORGQR;
}

// The CPU's rates below are those of a fast host, so others save more than is predicted. Cholesky and QR are
// asked for less. Otherwise they would stay on the CPU at 8192 and 4096, where two or three calls repay the
// start.
static double least_saving_seconds(tb_routine routine) {
    if (routine == TB_POTRF)
        return 0.22;
    return is_qr(routine) ? 0.32 : 0.4;
}

// The matrices of a call, in elements.
typedef struct sizes {
    double a, other; // b, or the vectors
    double largest;
} sizes;

static sizes sizes_of(const tb_lapack_shape *shape) {
    double m = (double)shape->m, n = (double)shape->n, k = (double)shape->k;
    double other = shape->routine == TB_ORGQR ? 0 : (tb_is_svd(shape->routine) ? fmax(m, n) : n) * k;
    return (sizes){m * n, other, fmax(m * n, other)};
}

double tb_lapack_bytes(const tb_lapack_shape *shape) {
    double copies = tb_is_svd(shape->routine) ? 12 : 2;
    if (tb_is_eigensolver(shape->routine))
        copies = tb_is_generalized(shape->routine) ? 8 : 6;
    sizes x = sizes_of(shape);
    return (copies * x.a + (tb_is_svd(shape->routine) ? 2 : 1) * x.other) *
           (double)tb_dtype_size(shape->dtype);
}

const char *tb_lapack_refusal(const tb_lapack_shape *shape, const tb_device *device, tb_host host) {
    // Before CUDA 13.4.1, getrf's offsets overflow at 2^31. sygvd counts its workspace in an int, and the SVD
    // has been silently wrong at 19000. The first bound leaves room for padded columns.
    int64_t order = tb_min(shape->m, shape->n);
    bool is_fragile = tb_is_svd(shape->routine) || tb_is_generalized(shape->routine);
    if (sizes_of(shape).largest > 2e9 || (is_fragile && order > 16384))
        return "cuSOLVER is not known to be right at this size";
    bool fits = tb_lapack_bytes(shape) <= (double)tb_host_share(host, device);
    return fits ? NULL : "it does not fit in TILEBLAS_STAGING_LIMIT";
}

// Rates are in double precision, and somewhat above those of OpenBLAS on a server with 16 cores. Memory
// limits the streamed work, and the SVD's reads twice the bytes for each operation.
double tb_lapack_cpu_seconds(const tb_lapack_shape *shape, tb_host host) {
    tb_lapack_flops flops = tb_count_lapack_flops(shape);
    double threads = (double)tb_max(host.cores, host.blas_threads);
    double blocked_rate = threads * 40e9, streamed_rate = 4e9 * fmin(threads, 2.2 * sqrt(threads));
    if (is_qr(shape->routine)) // its panels take one core
        blocked_rate /= 1 + threads / 10;
    if (tb_is_svd(shape->routine))
        streamed_rate /= 2;
    double seconds = flops.blocked / blocked_rate + flops.streamed / streamed_rate + flops.rotations / 10e9;
    return tb_real_dtype(shape->dtype) == TILEBLAS_F64 ? seconds : seconds / 2;
}

// cuSOLVER takes a fixed time for each column, besides its arithmetic.
static double gpu_seconds(const tb_lapack_shape *shape, const tb_device *device, tb_host host) {
    tb_lapack_flops flops = tb_count_lapack_flops(shape);
    double order = (double)tb_min(shape->m, shape->n), per_column = is_qr(shape->routine) ? 5e-6 : 2.5e-6;
    if (tb_is_eigensolver(shape->routine))
        per_column = 16e-6;
    if (tb_is_svd(shape->routine)) { // the polar method
        per_column = 25e-6;
        flops.blocked += (tb_dtype_is_complex(shape->dtype) ? 200 : 50) * order * order * order;
        flops.streamed = 0;
    }
    double work = flops.blocked / (0.3 * tb_peak_flops(device, shape->dtype, false)) +
                  flops.streamed / (0.3 * device->bytes_per_second) + order * per_column;
    sizes x = sizes_of(shape);
    bool is_triangle = shape->routine >= TB_POTRF && shape->routine <= TB_TRTRS;
    double moved = 2 * (x.a / (is_triangle ? 2 : 1) + x.other) * (double)tb_dtype_size(shape->dtype);
    return work * (double)tb_max(host.ranks_per_gpu, 1) + moved / tb_copy_rate(host);
}

tb_offload tb_lapack_rule(const tb_lapack_shape *shape, const tb_device *device, tb_host host) {
    const char *refusal = tb_lapack_refusal(shape, device, host);
    if (refusal)
        return (tb_offload){.reason = refusal};
    return tb_weigh_offload(tb_lapack_cpu_seconds(shape, host), gpu_seconds(shape, device, host),
                            least_saving_seconds(shape->routine));
}
