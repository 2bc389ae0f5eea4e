#include "cublaslt/cost.h"

#include "cublaslt/matmul.h"
#include "gpu/costs.h"

#include <math.h>

static const struct tb_cublas_family *family_of(const struct tb_cublas_costs *c, const tb_problem *problem) {
    bool is_tf32 = problem->precision == TILEBLAS_PRECISION_TF32;
    switch (problem->a.dtype) {
    case TILEBLAS_F64: return &c->f64;
    case TILEBLAS_C128: return &c->c128;
    case TILEBLAS_F32: return is_tf32 ? &c->tf32 : &c->f32;
    case TILEBLAS_C64: return is_tf32 ? &c->tf32 : &c->c64;
    default: return tb_dtype_is_half(problem->a.dtype) ? &c->half : &c->eight_bit;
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
        double *length = problem->batching == TB_RAGGED_M ? &w.m : &w.k;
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
    const struct tb_cublas_costs *c = &tb_costs_of(device)->cublas;
    const struct tb_cublas_family *f = family_of(c, problem);
    tileblas_dtype dtype = problem->a.dtype;
    work w = work_of(problem);
    double rate =
        f->share_of_peak * tb_peak_flops(device, dtype, problem->precision == TILEBLAS_PRECISION_TF32);
    double area = hypot(w.m, f->tile) * hypot(w.n, f->tile);
    double depth = w.k + f->extra_depth + (problem->c.data && dtype == TILEBLAS_F64 ? c->f64_c_depth : 0);
    double math = (tb_dtype_is_complex(dtype) ? 8 : 2) * area * depth / rate;
    double traffic = tb_traffic_seconds(bytes_of(problem, output) / w.calls, c->share_of_bandwidth, device);
    // It walks along k, until it pays to split that and add the parts up.
    double split = f->split_seconds + f->root_k_seconds * sqrt(w.k * area / (area + f->split_area));
    double latency = 1 / tb_overlapped(1 / (f->step_seconds * w.k), 1 / split);
    bool is_vector = w.m == 1 || w.n == 1;
    if (is_vector) {
        math = 0;
        latency *= c->vector_latency;
    } else if (alignment < TB_LT_BEST_ALIGNMENT) {
        double best = TB_LT_BEST_ALIGNMENT;
        double degree = log2(best / (double)alignment) / log2(fmax(best / (double)tb_dtype_size(dtype), 2));
        math *= pow(f->odd_math, pow(degree, c->odd_math_curve));
        traffic *= pow(f->odd_traffic, degree);
        latency *= pow(f->odd_latency, degree);
    }
    double straddling = (tb_straddling(&problem->a) + tb_straddling(&problem->b)) / 2;
    if (alignment == TB_LT_BEST_ALIGNMENT) {
        math *= 1 + f->straddled_math * straddling;
        traffic *= 1 + f->straddled_traffic * tb_straddling(w.m > w.n ? &problem->a : &problem->b);
    }
    if (straddling > 0)
        latency *= c->straddling;
    // A small matrix of a wide type takes a block for each 32 x 32, and only larger ones get larger tiles.
    double blocks = tb_dtype_size(dtype) < 4 ? 1 : fmin(ceil(w.m / 32) * ceil(w.n / 32), 4);
    if (w.matrices > w.calls)
        math *= pow(ceil(w.m / 64) * 64 * ceil(w.n / 64) * 64 / area, blocks < 4 ? 0 : c->batch_padding);
    double busy = tb_overlapped(
        w.matrices / w.calls * tb_overlapped(math, blocks * c->matrix_seconds / device->sm_count), traffic);
    double tail = f->tail_seconds + f->tail_k_seconds * fmin(w.k, 8192); // cannot outlast the work
    double start = (is_vector ? c->vector_start_seconds : c->start_seconds) +
                   c->miss_seconds * tb_miss_rate(problem, device);
    busy *= tb_has_scales(problem) ? c->scaling : 1;
    busy += c->idle_seconds * sqrt(math * w.matrices / w.calls / 1e-6);
    return tb_write_seconds(&c->writes, problem, device) +
           w.calls * (start + hypot(busy + busy * tail / (busy + tail), latency));
}

// From the time of the dense product. Only large single calls of syrk and trsm have been timed, so the others
// are taken to be fast.
static double with_structure(const tb_problem *p, double dense, const tb_device *device) {
    const struct tb_cublas_costs *c = &tb_costs_of(device)->cublas;
    bool is_timed = p->count == 1 && p->m > 128;
    double step = tb_dtype_is_complex(p->a.dtype) ? c->complex_syrk_step_seconds : c->syrk_step_seconds;
    double leaves = c->solve_row_seconds * (double)p->m + c->solve_byte_seconds * tb_view_bytes(&p->b);
    switch (p->structure) {
    case TB_TRIANGULAR: return c->trmm * dense;
    case TB_TRIANGULAR_OUTPUT:
        return (p->adds_mirror ? 2 : 1) * fmax(dense / 2, is_timed ? step * (double)p->k : 0);
    case TB_TRIANGULAR_SOLVE: return dense / 2 + (is_timed ? leaves : 0);
    default: return dense;
    }
}

double tb_cublas_seconds(const tb_problem *problem, const tb_device *device) {
    const tileblas_matrix *views[] = {&problem->a, &problem->b, &problem->d};
    int64_t bytes = TB_LT_BEST_ALIGNMENT;
    for (size_t i = 0; i < TB_COUNT_OF(views); i++) {
        tileblas_matrix lines = tb_rows_are_contiguous(views[i]) ? *views[i] : tb_view_transposed(*views[i]);
        // Where the pointers lead is not known, so cuBLAS is given the benefit of the doubt.
        if (tb_is_by_pointers(&lines)) {
            lines.data = NULL;
            lines.batch_stride = 0;
        }
        bytes |= (lines.row_stride | lines.cols) * tb_dtype_size(lines.dtype) | tb_lt_alignment(&lines);
    }
    return with_structure(problem, tb_lt_seconds(problem, problem->d.dtype, bytes & -bytes, device), device);
}
