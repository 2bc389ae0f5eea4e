// The constants are a fit to cuBLAS 13.1 on an H100 SXM, over 3000 products of random shapes, layouts and
// types. Four in five aligned products of every type but the complex ones and F32 come within 25%.
#include "cublaslt/cost.h"

#include "cublaslt/matmul.h"
#include "cuda/peak.h"

#include <math.h>

// Each of the three things that can bound a product, as a time or as a factor on it.
typedef struct bounds {
    double arithmetic, traffic, latency;
} bounds;

typedef struct family {
    double share_of_peak;
    double tile;                       // a thinner product takes as long
    double extra_depth;                // a tile's set-up and stores, in steps of k
    double latency_us;                 // times the root of k, which it splits more as k grows
    double tail_us, tail_us_per_depth; // the last wave, which does not fill the GPU
    bounds misaligned;                 // the slowdown when only single elements are aligned
} family;

static const double matrix_seconds = 0.41e-6; // of one SM, however small the matrix
static const double share_of_bandwidth = 0.92;

static family family_of(const tb_problem *problem) {
    const family f64 = {0.988, 20.3, 35, 0.0833, 1.51, 0.000723, {1.85, 1.35, 1.46}},
                 c128 = {0.977, 5.71, 59.3, 0.174, 6.32, 0.00038, {1, 1, 1}},
                 f32 = {0.734, 39.5, 9.96, 0.167, 8.22, 0.000682, {1.04, 0.977, 1.15}},
                 c64 = {0.829, 26.4, 5.09, 0.232, 8.24, 0.00265, {1.02, 0.933, 1.26}},
                 tf32 = {0.479, 55.4, 10.6, 0.0537, 5.98, 0.00126, {3.04, 1.21, 1.5}},
                 half = {0.769, 55.4, 50.6, 0.0344, 0.48, 0.000145, {9.38, 1.95, 5.93}},
                 eight_bit = {0.772, 54.1, 482, 0.0367, 0.811, 0.000414, {41.8, 1.51, 6.18}};
    bool cut = problem->precision == TILEBLAS_PRECISION_TF32;
    switch (problem->a.dtype) {
    case TILEBLAS_F64: return f64;
    case TILEBLAS_C128: return c128;
    case TILEBLAS_F32: return cut ? tf32 : f32;
    case TILEBLAS_C64: return cut ? tf32 : c64;
    case TILEBLAS_F16:
    case TILEBLAS_BF16: return half;
    default: return eight_bit;
    }
}

// `calls` equal calls make `matrices` products of this size between them.
typedef struct work {
    double m, n, k, matrices, calls;
} work;

static work work_of(const tb_problem *problem) {
    work w = {(double)problem->m, (double)problem->n, (double)problem->k, (double)problem->count,
              (double)tb_ceil_div(problem->count, TB_LT_MAX_BATCH)};
    if (tb_is_ragged(problem)) {
        double *length = problem->form == TB_RAGGED_M ? &w.m : &w.k;
        w.calls = w.matrices = fmax(1, fmin(w.matrices, *length));
        *length /= w.matrices;
    }
    return w;
}

static double bytes_of(const tb_problem *problem, tileblas_dtype output) {
    double widening = (double)tb_dtype_size(output) / (double)tb_dtype_size(problem->d.dtype);
    return tb_view_bytes(&problem->a) + tb_view_bytes(&problem->b) + tb_view_bytes(&problem->c) +
           widening * tb_view_bytes(&problem->d);
}

double tb_lt_seconds(const tb_problem *problem, tileblas_dtype output, int64_t alignment,
                     const tb_device *device) {
    family f = family_of(problem);
    tileblas_dtype dtype = problem->a.dtype;
    work w = work_of(problem);
    double rate =
        f.share_of_peak * tb_peak_flops(device, dtype, problem->precision == TILEBLAS_PRECISION_TF32);
    double area = sqrt((w.m * w.m + f.tile * f.tile) * (w.n * w.n + f.tile * f.tile));
    bounds t = {(tb_dtype_is_complex(dtype) ? 8 : 2) * area * (w.k + f.extra_depth) / rate,
                bytes_of(problem, output) / w.calls / (share_of_bandwidth * device->bytes_per_second),
                1e-6 * f.latency_us * sqrt(w.k)};
    if (w.m == 1 || w.n == 1) { // it has kernels of their own for vectors
        t.arithmetic = 0;
        t.latency *= 0.167;
    } else if (alignment < TB_LT_BEST_ALIGNMENT) {
        double best = TB_LT_BEST_ALIGNMENT;
        double degree = log2(best / (double)alignment) / log2(fmax(best / (double)tb_dtype_size(dtype), 2));
        t.arithmetic *= pow(f.misaligned.arithmetic, degree);
        t.traffic *= pow(f.misaligned.traffic, degree);
        t.latency *= pow(f.misaligned.latency, degree);
    }
    t.arithmetic = w.matrices / w.calls * fmax(t.arithmetic, matrix_seconds / device->sm_count);

    // The bounds overlap, so these are maxima with rounded corners. The tail cannot outlast the work.
    double busy = tb_overlapped(t.arithmetic, t.traffic);
    double tail = 1e-6 * (f.tail_us + f.tail_us_per_depth * fmin(w.k, 8192));
    double launch = (w.m == 1 || w.n == 1 ? 1.81e-6 : 1.45e-6) + 0.736e-6 * tb_miss_rate(problem);
    return w.calls * (launch + hypot(busy + busy * tail / (busy + tail), t.latency));
}
