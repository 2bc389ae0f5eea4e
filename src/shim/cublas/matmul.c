// cublasLtMatmul. Its descriptors may change between calls, so they are read every time.
#include "call.h"

#include <stdatomic.h>
#include <stdlib.h>

TB_REAL(cublasLt, cublasLtMatmulDescCreate);
TB_REAL(cublasLt, cublasLtMatmulDescDestroy);
TB_REAL(cublasLt, cublasLtMatmulDescGetAttribute);
TB_REAL(cublasLt, cublasLtMatrixLayoutCreate);
TB_REAL(cublasLt, cublasLtMatrixLayoutDestroy);
TB_REAL(cublasLt, cublasLtMatrixLayoutGetAttribute);
TB_REAL(cublasLt, cublasLtMatmulPreferenceGetAttribute);

// The attributes that we translate, of a layout and of an operation.
enum { TYPE, ORDER, ROWS, COLS, LD, BATCH_COUNT, BATCH_STRIDE };
enum {
    COMPUTE_TYPE = 0,
    SCALE_TYPE = 1,
    POINTER_MODE = 2,
    TRANS_A = 3,
    TRANS_B = 4,
    EPILOGUE = 7,
    BIAS = 8,
    BIAS_BATCH_STRIDE = 10,
    A_SCALE = 17,
    B_SCALE = 18,
    FAST_ACCUMULATION = 25, // only a permission
    BIAS_TYPE = 26,
    A_SCALE_MODE = 31,
    B_SCALE_MODE = 32
};

typedef int (*getter)(const void *descriptor, int attribute, void *value, size_t size, size_t *written);

typedef struct descriptor {
    getter get;
    const void *object;
} descriptor;

// 0 if this release has no such attribute, or the descriptor is bad.
static int64_t value_of(descriptor from, int attribute, size_t size) {
    int64_t value = 0;
    return from.get && from.object &&
                   from.get(from.object, attribute, &value, size, NULL) == TB_CUBLAS_SUCCESS
               ? value
               : 0;
}

static int int_of(descriptor from, int attribute) {
    return (int)value_of(from, attribute, sizeof(int));
}

static int64_t long_of(descriptor from, int attribute) {
    return value_of(from, attribute, sizeof(int64_t));
}

static void *pointer_of(descriptor from, int attribute) {
    return (void *)long_of(from, attribute); // NOLINT(performance-no-int-to-ptr): it was one
}

// ---- Attributes that we do not translate ----

// They must all be as in a new descriptor. The library is asked which there are, since every release adds
// some.
enum { MOST_ATTRIBUTES = 128 };

typedef struct defaults {
    int count;
    struct {
        int attribute;
        size_t size;
        int64_t value;
    } of[MOST_ATTRIBUTES];
} defaults;

typedef struct all_defaults {
    defaults operation, layout;
} all_defaults;

static bool list_defaults(defaults *list, descriptor fresh, uint64_t translated) {
    for (int attribute = 0; attribute < MOST_ATTRIBUTES; attribute++) {
        size_t size = 0;
        if ((attribute < 64 && translated >> attribute & 1) ||
            fresh.get(fresh.object, attribute, NULL, 0, &size) || !size)
            continue;
        if (size > sizeof(int64_t))
            return false;
        list->of[list->count].attribute = attribute;
        list->of[list->count].size = size;
        list->of[list->count++].value = value_of(fresh, attribute, size);
    }
    return true;
}

static bool read_defaults(all_defaults *all, tb_caller caller, getter get_operation, getter get_layout) {
    const uint64_t one = 1, of_layout = (one << (BATCH_STRIDE + 1)) - 1;
    const uint64_t of_operation = ((one << (TRANS_B + 1)) - 1) | one << EPILOGUE | one << BIAS |
                                  one << BIAS_BATCH_STRIDE | one << A_SCALE | one << B_SCALE |
                                  one << FAST_ACCUMULATION | one << BIAS_TYPE | one << A_SCALE_MODE |
                                  one << B_SCALE_MODE;
    void *operation = NULL, *layout = NULL;
    ((int (*)(void **, int, int))tb_real(real_cublasLtMatmulDescCreate, caller))(&operation, TB_COMPUTE_32F,
                                                                                 0);
    ((int (*)(void **, int, uint64_t, uint64_t, int64_t))tb_real(real_cublasLtMatrixLayoutCreate, caller))(
        &layout, 0, 1, 1, 1);
    bool is_read = operation && layout &&
                   list_defaults(&all->operation, (descriptor){get_operation, operation}, of_operation) &&
                   list_defaults(&all->layout, (descriptor){get_layout, layout}, of_layout);
    ((int (*)(void *))tb_real(real_cublasLtMatmulDescDestroy, caller))(operation);
    ((int (*)(void *))tb_real(real_cublasLtMatrixLayoutDestroy, caller))(layout);
    return is_read;
}

static const all_defaults *defaults_for(tb_caller caller, getter get_operation, getter get_layout) {
    static _Atomic(all_defaults *) known[TB_RELEASE_COUNT];
    if (known[caller.release])
        return known[caller.release];
    all_defaults *all = calloc(1, sizeof *all);
    if (!all || !read_defaults(all, caller, get_operation, get_layout) ||
        !atomic_compare_exchange_strong(&known[caller.release], &(all_defaults *){NULL}, all))
        free(all);
    return known[caller.release];
}

static bool has_defaults(descriptor given, const defaults *list) {
    for (int i = 0; i < list->count; i++)
        if (value_of(given, list->of[i].attribute, list->of[i].size) != list->of[i].value)
            return false;
    return true;
}

static bool is_all_translated(tb_caller caller, descriptor operation, getter get_layout,
                              const tb_matmul_arguments *x) {
    const all_defaults *all = defaults_for(caller, operation.get, get_layout);
    const void *layouts[] = {x->a_layout, x->b_layout, x->c_layout, x->d_layout};
    for (int i = 0; all && i < 4; i++)
        if (!has_defaults((descriptor){get_layout, layouts[i]}, &all->layout))
            return false;
    return all && has_defaults(operation, &all->operation);
}

// ---- Algorithms ----

// Frameworks always pass an algorithm, but one that the heuristic has put first is the library's choice, not
// theirs. Any other is run as asked, so a tuner that tries them all races them against us.
enum { MOST_ALGORITHMS = 4096, PLACES_FOR_AN_ALGORITHM = 8 };
static _Atomic uint64_t recommended[MOST_ALGORITHMS + PLACES_FOR_AN_ALGORITHM];

static uint64_t fingerprint(const uint64_t algorithm[8]) {
    uint64_t hash = 1;
    for (int i = 0; i < 8; i++)
        hash = tb_mix(hash, algorithm[i]);
    return hash;
}

// Where it is, or else where it belongs.
static _Atomic uint64_t *place_of(uint64_t key) {
    _Atomic uint64_t *place = &recommended[key % MOST_ALGORITHMS],
                     *last = place + PLACES_FOR_AN_ALGORITHM - 1;
    while (place < last && *place && *place != key)
        place++;
    return place;
}

// A search by algorithm, by kind of arithmetic or for sums that are never split is a choice too.
void tb_note_heuristic(tb_caller caller, const void *preference, const void *algorithm) {
    enum { SEARCH_MODE = 0, REDUCTION_SCHEMES = 3, IMPLEMENTATIONS = 12 };
    descriptor wishes = {(getter)tb_real(real_cublasLtMatmulPreferenceGetAttribute, caller), preference};
    bool is_open = !int_of(wishes, SEARCH_MODE) && int_of(wishes, REDUCTION_SCHEMES) &&
                   long_of(wishes, IMPLEMENTATIONS) == -1;
    uint64_t key = fingerprint(algorithm);
    _Atomic uint64_t *place = place_of(key);
    if (is_open != (*place == key))
        *place = is_open ? key : ~key;
}

static bool is_chosen(const void *algorithm) {
    uint64_t key = algorithm ? fingerprint(algorithm) : 0;
    return algorithm && *place_of(key) != key;
}

// ---- Operands ----

static bool read_layout(tileblas_matrix *view, const void *data, descriptor layout) {
    enum { BY_COLUMNS, BY_ROWS };
    int order = int_of(layout, ORDER), count = int_of(layout, BATCH_COUNT);
    int64_t ld = long_of(layout, LD);
    *view = (tileblas_matrix){.data = (void *)data,
                              .rows = long_of(layout, ROWS),
                              .cols = long_of(layout, COLS),
                              .row_stride = order == BY_ROWS ? ld : 1,
                              .col_stride = order == BY_ROWS ? 1 : ld,
                              .batch_count = count,
                              .batch_stride = count > 1 ? long_of(layout, BATCH_STRIDE) : 0,
                              .dtype = tb_dtype_of(int_of(layout, TYPE))};
    return (order == BY_COLUMNS || order == BY_ROWS) && view->rows > 0 && view->cols > 0 && count > 0 &&
           view->rows <= INT32_MAX && view->cols <= INT32_MAX &&
           ld >= (order == BY_ROWS ? view->cols : view->rows) && view->batch_stride >= 0 && view->dtype;
}

static bool read_product(tb_product *product, descriptor operation, getter get_layout,
                         const tb_matmul_arguments *x) {
    tileblas_matrix *a = &product->a, *b = &product->b, *d = &product->c;
    return x->handle && x->operation && x->alpha && x->beta &&
           read_layout(a, x->a, (descriptor){get_layout, x->a_layout}) &&
           read_layout(b, x->b, (descriptor){get_layout, x->b_layout}) &&
           read_layout(d, x->d, (descriptor){get_layout, x->d_layout}) &&
           tb_apply_operation(a, int_of(operation, TRANS_A)) &&
           tb_apply_operation(b, int_of(operation, TRANS_B)) && a->rows == d->rows && a->cols == b->rows &&
           b->cols == d->cols && a->batch_count == d->batch_count && b->batch_count == d->batch_count;
}

// ---- Terms ----

static bool read_old_output(const tileblas_matrix *d, const void *data, descriptor layout, tb_terms *terms) {
    tileblas_matrix c;
    if (!read_layout(&c, data, layout) || c.rows != d->rows || c.cols != d->cols || c.dtype != d->dtype ||
        c.batch_count != d->batch_count || (c.row_stride == 1) != (d->row_stride == 1))
        return false;
    if (data != d->data || c.row_stride != d->row_stride || c.col_stride != d->col_stride ||
        c.batch_stride != d->batch_stride)
        terms->options.c_in = c;
    return true;
}

static bool read_epilogue(const tb_cublas_call *call, descriptor operation, tileblas_options *options) {
    enum { NONE = 1, RELU = 2, WITH_BIAS = 4, GELU = 32, AS_OUTPUT = -1 };
    const tileblas_matrix *d = &call->product.c;
    int epilogue = int_of(operation, EPILOGUE), activation = epilogue & ~WITH_BIAS,
        bias_type = int_of(operation, BIAS_TYPE);
    if (!(epilogue & WITH_BIAS) && pointer_of(operation, BIAS)) // cuBLASLt finds that invalid
        return false;
    if (epilogue == NONE)
        return true;
    if (!epilogue || (activation && activation != RELU && activation != GELU) || d->row_stride != 1 ||
        d->dtype == TILEBLAS_C64 || d->dtype == TILEBLAS_C128 || d->dtype == TILEBLAS_I32)
        return false;
    if (activation)
        options->activation = activation == RELU ? TILEBLAS_RELU : TILEBLAS_GELU_TANH;
    if (!(epilogue & WITH_BIAS))
        return true;
    int64_t stride = long_of(operation, BIAS_BATCH_STRIDE);
    options->bias = (tileblas_matrix){pointer_of(operation, BIAS), d->rows, 1,        1, d->rows,
                                      stride ? d->batch_count : 1, stride,  d->dtype, 0};
    return options->bias.data && stride >= 0 &&
           (bias_type == AS_OUTPUT || tb_dtype_of(bias_type) == d->dtype) &&
           !(tb_is_fp8(call->product.a.dtype) && d->dtype == TILEBLAS_F32); // whose bias is bf16
}

enum { SCALAR = 0, OUTER_VECTORS = 3, BLOCKS_OF_K = 4, SQUARES = 5 };

static int64_t blocks_in(int64_t size) {
    return (size + TILEBLAS_SCALE_BLOCK - 1) / TILEBLAS_SCALE_BLOCK;
}

// Lines x blocks of k. Neighbours in memory are those of the next line, or for squares those along k, which
// is padded to a multiple of 4.
static tileblas_matrix scale_view(void *data, int mode, int64_t lines, int64_t k) {
    int64_t blocks = mode >= BLOCKS_OF_K ? blocks_in(k) : 1;
    if (mode == SQUARES)
        return (tileblas_matrix){data, blocks_in(lines), blocks, (blocks + 3) / 4 * 4, 1, 1,
                                 0,    TILEBLAS_F32,     0};
    lines = mode == SCALAR ? 1 : lines;
    return (tileblas_matrix){data, lines, blocks, 1, lines, 1, 0, TILEBLAS_F32, 0};
}

static bool modes_go_together(int a, int b) {
    if (a == b)
        return a == SCALAR || a == OUTER_VECTORS || a == BLOCKS_OF_K;
    return (a == BLOCKS_OF_K && b == SQUARES) || (a == SQUARES && b == BLOCKS_OF_K);
}

static bool read_scales(const tb_cublas_call *call, descriptor operation, tileblas_options *options) {
    const tb_product *p = &call->product;
    void *a = pointer_of(operation, A_SCALE), *b = pointer_of(operation, B_SCALE);
    int a_mode = int_of(operation, A_SCALE_MODE), b_mode = int_of(operation, B_SCALE_MODE);
    if (!modes_go_together(a_mode, b_mode) || ((a || b) && !tb_is_fp8(p->a.dtype)))
        return false;
    if (a)
        options->a_scale = scale_view(a, a_mode, p->c.rows, p->a.cols);
    tileblas_matrix v = scale_view(b, b_mode, p->c.cols, p->a.cols);
    if (b)
        options->b_scale =
            (tileblas_matrix){b, v.cols, v.rows, v.col_stride, v.row_stride, 1, 0, TILEBLAS_F32, 0};
    return a_mode == SCALAR || (a && b && p->c.batch_count == 1 && ((uintptr_t)a | (uintptr_t)b) % 16 == 0);
}

static const char *read_terms(const tb_cublas_call *call, descriptor operation, getter get_layout,
                              const tb_matmul_arguments *x, tb_terms *terms) {
    unsigned pointer_mode = int_of(operation, POINTER_MODE);
    *terms =
        (tb_terms){int_of(operation, COMPUTE_TYPE), x->alpha, x->beta, pointer_mode, {.stream = x->stream}};
    if (x->workspace && x->workspace_bytes) {
        terms->options.workspace = x->workspace;
        terms->options.workspace_bytes = x->workspace_bytes;
    }
    tileblas_dtype scalar_type = tb_scalar_type(&call->product, terms->compute);
    if (is_chosen(x->algorithm))
        return "the caller chose the algorithm";
    if (!read_epilogue(call, operation, &terms->options))
        return "its epilogue is cuBLAS's own";
    if (!read_scales(call, operation, &terms->options) || pointer_mode > 1 ||
        (scalar_type && scalar_type != tb_dtype_of(int_of(operation, SCALE_TYPE))))
        return "its scaling is cuBLAS's own";
    if (!read_old_output(&call->product.c, x->c, (descriptor){get_layout, x->c_layout}, terms))
        return "C is unlike D";
    tileblas_scalar beta =
        pointer_mode || !scalar_type ? (tileblas_scalar){1, 0} : tb_scalar_at(x->beta, scalar_type);
    if (!x->c && (beta.re != 0 || beta.im != 0))
        return "C is missing";
    if ((uintptr_t)terms->options.workspace % 16 || (!x->workspace && x->workspace_bytes))
        return "cuBLAS may refuse its workspace";
    return is_all_translated(call->caller, operation, get_layout, x)
               ? NULL
               : "it sets an attribute that is cuBLAS's own";
}

int tb_take_matmul(tb_cublas_call *call, const tb_matmul_arguments *x) {
    descriptor operation = {(getter)tb_real(real_cublasLtMatmulDescGetAttribute, call->caller), x->operation};
    getter get_layout = (getter)tb_real(real_cublasLtMatrixLayoutGetAttribute, call->caller);
    tb_product *product = &call->product;
    product->routine = TB_NO_ROUTINE;
    product->by_pointers = false;
    product->side = 0, product->uplo = 0, product->diag = 0;
    if (!tb_is_reentry(TB_GEMM, &call->forwarding) && read_product(product, operation, get_layout, x))
        product->routine = product->c.batch_count == 1 ? TB_GEMM : TB_GEMM_BATCH_STRIDED;
    tb_terms terms;
    const char *reason = tb_screen(call);
    reason = reason ? reason : read_terms(call, operation, get_layout, x, &terms);
    return reason ? tb_pass_on(call, reason) : tb_offer(call, &terms);
}
