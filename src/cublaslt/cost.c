#include "cublaslt/cost.h"

#include "cublaslt/matmul.h"
#include "cuda/peak.h"

#include <math.h>

// Fitted to cuBLAS 13.1 on an H100 SXM.
typedef struct family {
    double share_of_peak;    // on a large product
    double misaligned_speed; // relative to that
    double tile;             // the side of the smallest tile that it runs well
    double extra_depth;      // a tile's set-up and stores, in steps of k
} family;

static const double launch_seconds = 2.7e-6;
static const double matrix_seconds = 0.42e-6; // of one SM, however small the matrix
static const double share_of_bandwidth = 0.88;

static family family_of(const tb_problem *problem) {
    bool tf32 = problem->precision == TILEBLAS_PRECISION_TF32;
    switch (problem->a.dtype) {
    case TILEBLAS_F64: return (family){0.91, 0.8, 32, 32};
    case TILEBLAS_C128: return (family){0.88, 1, 32, 16};
    case TILEBLAS_F32:
    case TILEBLAS_C64: return tf32 ? (family){0.72, 0.3, 64, 64} : (family){0.77, 0.95, 32, 16};
    case TILEBLAS_F16:
    case TILEBLAS_BF16: return (family){0.745, 0.17, 64, 130};
    default: return (family){0.68, 0.2, 64, 260};
    }
}

bool tb_lt_is_aligned(const tileblas_matrix *view) {
    tileblas_matrix transposed = tb_view_transposed(*view);
    int64_t ld = tb_lt_row_major_ld(view) ? tb_lt_row_major_ld(view) : tb_lt_row_major_ld(&transposed);
    return ld && ld * tb_dtype_size(view->dtype) % 16 == 0 && tb_lt_alignment(view) >= 16;
}

// The larger of two times that overlap, with a rounded corner.
static double overlapped(double x, double y) {
    return cbrt(x * x * x + y * y * y);
}

double tb_lt_seconds(const tb_problem *problem, tileblas_dtype output, bool aligned,
                     const tb_device *device) {
    double m = (double)problem->m, n = (double)problem->n, k = (double)problem->k;
    double matrices = (double)problem->count, calls = (double)tb_ceil_div(problem->count, TB_LT_MAX_BATCH);
    if (tb_is_ragged(problem)) {
        calls = matrices = fmax(1, fmin(matrices, problem->form == TB_RAGGED_M ? m : k));
        *(problem->form == TB_RAGGED_M ? &m : &k) /= matrices;
    }
    family f = family_of(problem);
    tileblas_dtype dtype = problem->a.dtype;
    double rate = tb_peak_flops(device, dtype, problem->precision == TILEBLAS_PRECISION_TF32) *
                  f.share_of_peak * (aligned ? 1 : f.misaligned_speed);
    double flops = (tb_dtype_is_complex(dtype) ? 8 : 2) * matrices * fmax(m, f.tile) * fmax(n, f.tile) *
                   (k + f.extra_depth);
    double arithmetic = fmax(flops / rate, matrices * matrix_seconds / device->sm_count);

    double written =
        tb_view_bytes(&problem->d) * (double)tb_dtype_size(output) / (double)tb_dtype_size(problem->d.dtype);
    double bytes =
        tb_view_bytes(&problem->a) + tb_view_bytes(&problem->b) + tb_view_bytes(&problem->c) + written;
    double traffic =
        bytes / (share_of_bandwidth * device->bytes_per_second * (aligned ? 1 : sqrt(f.misaligned_speed)));
    return calls * launch_seconds + overlapped(arithmetic, traffic);
}
