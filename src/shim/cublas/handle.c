// The products of cuBLAS proper, and the state of the handle that they run on.
#include "call.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>

// A program that asks for eager loading counts on no later call loading code, which waits for other streams.
// libtileblas gives CUDA its kernels as it is opened.
void tb_note_new_handle(void) {
    const char *mode = getenv("CUDA_MODULE_LOADING");
    if (mode && strcasecmp(mode, "EAGER") == 0)
        tb_load_library();
}

// ---- Workspaces ----

// A handle that finds no place here only borrows our own memory.
typedef struct handle_state {
    _Atomic(void *) handle, workspace;
    atomic_size_t workspace_bytes;
} handle_state;

enum { MOST_HANDLES = 1024, PLACES_FOR_A_HANDLE = 16 };
static handle_state states[MOST_HANDLES + PLACES_FOR_A_HANDLE];

// Looks among the handle's places for the first that `owner` has, and gives it to the handle.
static handle_state *state_of(void *handle, void *owner) {
    handle_state *first = &states[tb_mix(0, (uintptr_t)handle) % MOST_HANDLES];
    for (handle_state *state = first; state < first + PLACES_FOR_A_HANDLE; state++)
        if (state->handle == owner &&
            (owner || atomic_compare_exchange_strong(&state->handle, &(void *){NULL}, handle)))
            return state;
    return NULL;
}

void tb_note_workspace(void *handle, void *workspace, size_t bytes) {
    handle_state *state = state_of(handle, handle);
    if (!state && workspace)
        state = state_of(handle, NULL);
    if (state) {
        atomic_store_explicit(&state->workspace, workspace, memory_order_relaxed);
        atomic_store_explicit(&state->workspace_bytes, workspace ? bytes : 0, memory_order_relaxed);
    }
}

void tb_forget_handle(void *handle) {
    handle_state *state = handle ? state_of(handle, handle) : NULL;
    if (state)
        state->handle = NULL;
}

// The legacy names run on handles that cuBLAS hides, so we cannot tell which calls a stream was set for.
static atomic_bool has_legacy_stream;

void tb_note_legacy_stream(const void *stream) {
    if (stream)
        has_legacy_stream = true;
}

// ---- Operands ----

typedef struct operand {
    const void *data;
    int type, operation;
    int64_t ld, stride;
} operand;

// The view has its shape. False for what cuBLAS would refuse, and for an empty matrix.
static bool read_operand(tileblas_matrix *view, operand x, int64_t count) {
    int64_t rows = view->rows, cols = view->cols;
    *view = (tileblas_matrix){.data = (void *)x.data,
                              .rows = x.operation == TB_OP_N ? rows : cols,
                              .cols = x.operation == TB_OP_N ? cols : rows,
                              .row_stride = 1,
                              .col_stride = x.ld,
                              .batch_count = count,
                              .batch_stride = x.stride,
                              .dtype = tb_dtype_of(x.type)};
    return rows > 0 && cols > 0 && count > 0 && x.ld >= view->rows && x.stride >= 0 && view->dtype &&
           !tb_is_fp8(view->dtype) && tb_apply_operation(view, x.operation);
}

// gemmt is here only as syrkx, which has the parameters of syr2k and transposes b once more.
static bool read_operands(tb_product *product, const tb_arguments *x) {
    operand a = {x->a, x->type_a, x->trans_a, x->lda, x->stride_a};
    operand b = {x->b, x->type_b, x->trans_b, x->ldb, x->stride_b};
    operand c = {x->c, x->type_c, TB_OP_N, x->ldc, x->stride_c};
    if (x->routine == TB_GEMMT)
        b.operation = x->trans_a == TB_OP_N ? TB_OP_T : TB_OP_N;
    else if (tb_is_rank_update(x->routine))
        b.operation = x->trans_a;
    return read_operand(&product->a, a, x->count) &&
           read_operand(&product->b, tb_family_of(x->routine) == TB_SYRK ? a : b, x->count) &&
           read_operand(&product->c, x->is_in_place ? b : c, x->count) &&
           (x->trans_a == TB_OP_N || tb_allows_transposition(x->routine == TB_GEMMT ? TB_SYR2K : x->routine,
                                                             product->a.dtype, x->trans_a == TB_OP_C));
}

static bool read_product(tb_product *product, const tb_arguments *x) {
    enum { LEFT = 0, UPPER = 1, UNIT = 1 };
    int64_t m = x->m, k = x->k;
    product->routine = x->routine;
    product->by_pointers = x->routine == TB_GEMM_BATCH;
    product->side = x->side == LEFT ? TILEBLAS_LEFT : TILEBLAS_RIGHT;
    product->uplo = tb_uplo_of_view(x->routine, x->uplo == UPPER, x->trans_a != TB_OP_N);
    product->diag = x->diag == UNIT ? TILEBLAS_UNIT : TILEBLAS_NON_UNIT;
    tb_imply_sizes(x->routine, product->side, &m, x->n, &k);
    tb_shape_product(product, m, x->n, k);
    return (x->handle || x->is_legacy) && x->alpha && (x->beta || tb_has_triangular_factor(x->routine)) &&
           (unsigned)(x->side | x->uplo | x->diag) <= 1 && read_operands(product, x);
}

// ---- Terms ----

// C programs written for cuBLAS 10 give a cudaDataType for a compute type.
static int compute_type(int given) {
    switch (tb_dtype_of(given)) {
    case TILEBLAS_F16: return TB_COMPUTE_16F;
    case TILEBLAS_F32:
    case TILEBLAS_C64: return TB_COMPUTE_32F;
    case TILEBLAS_F64:
    case TILEBLAS_C128: return TB_COMPUTE_64F;
    case TILEBLAS_I32: return TB_COMPUTE_32I;
    default: return given;
    }
}

// Where a mode may let cuBLAS be faster than we predict, the call stays its own. Whether TF32 reaches more
// than gemm, or overrides a compute type, is for cuBLAS to say.
static const char *read_math_mode(const tb_cublas_call *call, const tb_arguments *x, unsigned mode,
                                  tb_terms *terms) {
    enum {
        SIXTEEN_BITS = 1,
        PEDANTIC = 2,
        TF32 = 3,
        EMULATED_SINGLE = 4,
        EMULATED_DOUBLE = 8,
        WIDE_REDUCTIONS = 16
    };
    unsigned single = mode & ~(unsigned)(EMULATED_DOUBLE | WIDE_REDUCTIONS);
    tileblas_dtype dtype = call->product.a.dtype;
    bool is_plain_single =
        terms->compute == TB_COMPUTE_32F && (dtype == TILEBLAS_F32 || dtype == TILEBLAS_C64);
    if (single == PEDANTIC)
        return "the math mode is pedantic";
    if (single > EMULATED_SINGLE || (mode & EMULATED_DOUBLE && terms->compute == TB_COMPUTE_64F) ||
        (is_plain_single && (single == SIXTEEN_BITS ||
                             (single == TF32 && (tb_family_of(x->routine) != TB_GEMM || x->has_algorithm)))))
        return "its math mode is cuBLAS's own";
    if (is_plain_single && single == TF32)
        terms->compute = TB_COMPUTE_32F_FAST_TF32;
    return NULL;
}

TB_REAL(cublas, cublasGetStream_v2);
TB_REAL(cublas, cublasGetPointerMode_v2);
TB_REAL(cublas, cublasGetMathMode);
TB_REAL(cublas, cublasGetSmCountTarget);

static bool ask(const tb_cublas_call *call, tb_symbol *getter, void *handle, void *answer) {
    int (*get)(void *, void *) = (int (*)(void *, void *))tb_real(getter, call->caller);
    return get && get(handle, answer) == TB_CUBLAS_SUCCESS;
}

static const char *read_handle(const tb_cublas_call *call, const tb_arguments *x, tb_terms *terms) {
    unsigned pointer_mode, math_mode, sm_count;
    if (!ask(call, real_cublasGetStream_v2, x->handle, (void *)&terms->options.stream) ||
        !ask(call, real_cublasGetPointerMode_v2, x->handle, &pointer_mode) ||
        !ask(call, real_cublasGetMathMode, x->handle, &math_mode) ||
        !ask(call, real_cublasGetSmCountTarget, x->handle, &sm_count) || pointer_mode > 1)
        return "its handle cannot be read";
    if (sm_count)
        return "it is to leave some SMs free";
    terms->has_device_scalars = pointer_mode;
    const handle_state *state = state_of(x->handle, x->handle);
    if (state) {
        terms->options.workspace = state->workspace;
        terms->options.workspace_bytes = state->workspace_bytes;
    }
    return read_math_mode(call, x, math_mode, terms);
}

static const char *read_terms(const tb_cublas_call *call, const tb_arguments *x, tb_terms *terms) {
    enum { DEFAULT = -1, DEFAULT_TENSOR_OP = 99 };
    *terms = (tb_terms){.compute = compute_type(x->compute), .alpha = x->alpha, .beta = x->beta};
    if (x->is_legacy)
        return has_legacy_stream ? "cublasSetKernelStream has set a stream" : NULL;
    if (x->has_algorithm && x->algorithm != DEFAULT && x->algorithm != DEFAULT_TENSOR_OP)
        return "the caller chose the algorithm";
    if (x->is_real && call->product.c.dtype == TILEBLAS_C64)
        return "its scalars are real";
    return read_handle(call, x, terms);
}

int tb_take_with_handle(tb_cublas_call *call, const tb_arguments *x) {
    if (tb_is_reentry(x->routine, &call->forwarding) || !read_product(&call->product, x))
        call->product.routine = TB_NO_ROUTINE;
    tb_terms terms;
    const char *reason = tb_screen(call);
    reason = reason ? reason : read_terms(call, x, &terms);
    return reason ? tb_pass_on(call, reason) : tb_offer(call, &terms);
}
