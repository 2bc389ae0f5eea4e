// Whether tileblas takes a translated call, or cuBLAS gets it.
#include "call.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// ---- Types ----

tileblas_dtype tb_dtype_of(int cuda_type) {
    static const uint8_t dtypes[] = {[0] = TILEBLAS_F32,    [1] = TILEBLAS_F64,   [2] = TILEBLAS_F16,
                                     [3] = TILEBLAS_I8,     [4] = TILEBLAS_C64,   [5] = TILEBLAS_C128,
                                     [10] = TILEBLAS_I32,   [14] = TILEBLAS_BF16, [28] = TILEBLAS_F8E4M3,
                                     [29] = TILEBLAS_F8E5M2};
    return (unsigned)cuda_type < sizeof dtypes ? dtypes[cuda_type] : 0;
}

static bool is_single(tileblas_dtype dtype) {
    return dtype == TILEBLAS_F32 || dtype == TILEBLAS_C64;
}

static bool is_double(tileblas_dtype dtype) {
    return dtype == TILEBLAS_F64 || dtype == TILEBLAS_C128;
}

static bool is_half(tileblas_dtype dtype) {
    return dtype == TILEBLAS_F16 || dtype == TILEBLAS_BF16;
}

static bool is_narrow_product(tileblas_dtype a, tileblas_dtype b, tileblas_dtype c) {
    if (tb_is_fp8(a) && tb_is_fp8(b))
        return (a == TILEBLAS_F8E4M3 || b == TILEBLAS_F8E4M3) && (is_half(c) || c == TILEBLAS_F32);
    return is_half(a) && a == b && (c == a || c == TILEBLAS_F32);
}

tileblas_dtype tb_scalar_type(const tb_product *x, int compute) {
    tileblas_dtype a = x->a.dtype, b = x->b.dtype, c = x->c.dtype;
    bool is_uniform = a == b && a == c;
    if (compute == TB_COMPUTE_32F && is_narrow_product(a, b, c))
        return TILEBLAS_F32;
    switch (compute) {
    case TB_COMPUTE_16F: return is_uniform && c == TILEBLAS_F16 ? c : 0;
    case TB_COMPUTE_32F:
    case TB_COMPUTE_32F_FAST_TF32:
    case TB_COMPUTE_32F_EMULATED: return is_uniform && is_single(c) ? c : 0;
    case TB_COMPUTE_64F: return is_uniform && is_double(c) ? c : 0;
    case TB_COMPUTE_32I: return a == TILEBLAS_I8 && b == a && c == TILEBLAS_I32 ? c : 0;
    default: return 0;
    }
}

bool tb_apply_operation(tileblas_matrix *view, int operation) {
    if (operation == TB_OP_T || operation == TB_OP_C) {
        tileblas_matrix stored = *view;
        view->rows = stored.cols;
        view->cols = stored.rows;
        view->row_stride = stored.col_stride;
        view->col_stride = stored.row_stride;
        view->conjugate = operation == TB_OP_C;
    }
    return operation >= TB_OP_N && operation <= TB_OP_C;
}

// ---- What cuBLAS would do ----

static bool is_in_whole_vectors(const tileblas_matrix *view, bool by_rows) {
    int64_t step = by_rows ? view->col_stride : view->row_stride,
            ld = by_rows ? view->row_stride : view->col_stride;
    return step == 1 && ((uintptr_t)view->data | ld | view->batch_stride | view->rows | view->cols) % 16 == 0;
}

// cuBLAS refuses many layouts of 8-bit factors, and which ones depends on its release.
static bool has_doubtful_layout(const tb_product *x) {
    return tb_element_size(x->a.dtype) == 1 &&
           !(is_in_whole_vectors(&x->a, true) && is_in_whole_vectors(&x->b, false) &&
             is_in_whole_vectors(&x->c, false));
}

enum { IS_READ = 1, FORBIDS_TF32 = 2, HASTENS_SINGLE = 4, HASTENS_DOUBLE = 8 };

static bool is_on(const char *variable) {
    const char *text = getenv(variable);
    return text && *text && strcmp(text, "0") != 0;
}

static unsigned overrides(void) {
    static atomic_uint found;
    if (!found)
        found =
            IS_READ | (getenv("NVIDIA_TF32_OVERRIDE") ? FORBIDS_TF32 : 0) |
            (is_on("NVIDIA_TF32_OVERRIDE") || is_on("CUBLAS_EMULATE_SINGLE_PRECISION") ? HASTENS_SINGLE : 0) |
            (is_on("CUBLAS_EMULATE_DOUBLE_PRECISION") ? HASTENS_DOUBLE : 0);
    return found;
}

// ---- Calls that do not gain ----

// Passing a call on must cost next to nothing where the GPU needs only microseconds for it. So a brief call
// that was declined is not offered again for a second, and the smallest are offered only if they are gemm.
static _Atomic uint64_t declined[4096];
static const char no_gain[] = "too little to gain over cuBLAS";

// Under about 40 microseconds on an H100.
static bool is_brief(const tb_product *x) {
    int64_t size = tb_element_size(x->a.dtype);
    return tb_has_at_most(x->c.rows, x->c.cols, x->a.cols, x->c.batch_count,
                          (INT64_C(1) << 36) / (size * size * size));
}

const char *tb_screen(tb_cublas_call *call) {
    tb_product *x = &call->product;
    const tb_library *library = x->routine ? tb_load_library() : NULL;
    if (!library || library->tileblas_is_busy()) { // as when cuSOLVER runs one of our LAPACK drivers
        x->routine = TB_NO_ROUTINE;
        return "";
    }
    if (tb_family_of(x->routine) != TB_GEMM && tb_has_at_most(x->c.rows, x->c.cols, x->a.cols, 1, 1 << 24) &&
        !tb_is_forced(library))
        return no_gain;
    return tb_is_selected("cublas", x->routine, x->a.dtype) ? NULL : "not in TILEBLAS_ROUTINES";
}

// Of an address, only the alignment counts, and the large page, which stands for the kind of memory.
static uint64_t mix_view(uint64_t hash, const tileblas_matrix *view) {
    hash = tb_mix(hash, view->rows << 32 ^ view->cols);
    hash = tb_mix(hash, view->row_stride << 32 ^ view->col_stride);
    hash = tb_mix(hash, view->batch_count << 32 ^ view->batch_stride);
    uintptr_t address = (uintptr_t)view->data;
    return tb_mix(hash, address >> 21 << 21 | address % 16 << 16 | view->dtype << 8 | view->conjugate);
}

static uint64_t fingerprint(const tb_product *x, const tileblas_options *options) {
    const tileblas_matrix *views[] = {
        &x->a, &x->b, &x->c, &options->c_in, &options->bias, &options->a_scale, &options->b_scale};
    const uint64_t words[] = {x->routine,
                              x->side,
                              x->uplo,
                              options->precision,
                              options->activation,
                              options->workspace_bytes,
                              x->alpha.re == 0 && x->alpha.im == 0,
                              x->beta.re == 0 && x->beta.im == 0,
                              options->alpha_at != NULL};
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    uint64_t hash = tb_mix(0, now.tv_sec);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        hash = tb_mix(hash, words[i]);
    for (size_t i = 0; i < sizeof views / sizeof *views; i++)
        hash = views[i]->dtype ? mix_view(hash, views[i]) : tb_mix(hash, i);
    return hash;
}

// ---- Offering ----

static const char *obstacle_to(const tb_product *x, const tb_terms *terms, tileblas_dtype scalar_type) {
    if (!scalar_type)
        return "its compute type is pedantic, or is cuBLAS's own";
    if (has_doubtful_layout(x))
        return "cuBLAS may refuse this layout of 8-bit factors";
    if (terms->has_device_scalars && scalar_type == TILEBLAS_F16)
        return "alpha and beta are halves in device memory";
    if (terms->has_device_scalars && tb_has_real_beta(x->routine))
        return "its real scalars are in device memory";
    if ((is_single(x->a.dtype) && overrides() & HASTENS_SINGLE) ||
        (is_double(x->a.dtype) && overrides() & HASTENS_DOUBLE))
        return "a variable turns on TF32 or emulation in cuBLAS";
    return NULL;
}

int tb_offer(tb_cublas_call *call, tb_terms *terms) {
    tb_product *x = &call->product;
    tileblas_dtype scalar_type = tb_scalar_type(x, terms->compute);
    const char *obstacle = obstacle_to(x, terms, scalar_type);
    if (obstacle)
        return tb_pass_on(call, obstacle);
    tileblas_options *options = &terms->options;
    options->size = sizeof *options;
    options->flags = TILEBLAS_WINS_ONLY;
    if (terms->compute == TB_COMPUTE_32F_FAST_TF32 && !(overrides() & FORBIDS_TF32))
        options->precision = TILEBLAS_PRECISION_TF32;
    if (terms->has_device_scalars) {
        options->alpha_at = terms->alpha;
        options->beta_at = terms->beta;
        tb_read_scalars(x, NULL, NULL, scalar_type);
    } else {
        tb_read_scalars(x, terms->alpha, terms->beta, scalar_type);
    }

    uint64_t key = is_brief(x) && !tb_is_forced(tb_loaded_library) ? fingerprint(x, options) : 0;
    _Atomic uint64_t *memory = &declined[key % (sizeof declined / sizeof *declined)];
    if (key && *memory == key)
        return tb_pass_on(call, no_gain);
    tileblas_status status = tb_submit(tb_loaded_library, x, options);
    if (status == TILEBLAS_OK || status == TILEBLAS_DEVICE_ERROR) // after which c may be half written
        return status ? TB_CUBLAS_EXECUTION_FAILED : TB_CUBLAS_SUCCESS;
    if (!key || status != TILEBLAS_DECLINED)
        return tb_pass_on(call, tb_reason_for(status));
    *memory = key;
    return tb_pass_on(call, no_gain);
}

// Also marks the thread, for cuBLAS may hand the call to cublasLtMatmul.
int tb_pass_on(tb_cublas_call *call, const char *reason) {
    tb_begin_forwarding(&call->forwarding, TB_GEMM, reason);
    return TB_PASS_ON;
}

void tb_finish_cublas(tb_cublas_call *call, const tb_provider *provider, int status) {
    int64_t nanoseconds = tb_end_forwarding(&call->forwarding);
    if (nanoseconds < 0 || !call->product.routine || status != TB_CUBLAS_SUCCESS)
        return;
    call->product.alpha = (tileblas_scalar){1, 0}; // the real ones may be unread, or on the device
    call->product.beta = (tileblas_scalar){0, 0};
    tb_record_product(&call->product, provider->name, call->forwarding.reason, nanoseconds);
}
