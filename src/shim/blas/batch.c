// cblas_?gemm_batch.
#include "host.h"

// A batch from one of its groups, and one of that group's matrices, onward.
typedef struct cursor {
    const tb_symbol *symbol;
    const tb_provider *provider;
    tb_batch rest;
} cursor;

static const void *after(const void *array, int64_t bytes) {
    return (const char *)array + bytes;
}

static int64_t group_size(const cursor *at) {
    return tb_integer_at(at->provider, at->rest.group_size, 0);
}

static void skip_matrices(cursor *at, int64_t count) {
    at->rest.a += count;
    at->rest.b += count;
    at->rest.c += count;
}

static void skip_group(cursor *at) {
    tb_batch *rest = &at->rest;
    skip_matrices(at, group_size(at));
    const void **integers[] = {&rest->m,   &rest->n,   &rest->k,         &rest->lda,
                               &rest->ldb, &rest->ldc, &rest->group_size};
    for (size_t i = 0; i < sizeof integers / sizeof *integers; i++)
        *integers[i] = after(*integers[i], at->provider->is_wide ? 8 : 4);
    rest->alpha = after(rest->alpha, tb_element_size(at->symbol->dtype));
    rest->beta = after(rest->beta, tb_element_size(at->symbol->dtype));
    rest->trans_a++;
    rest->trans_b++;
    rest->group_count--;
}

// The group's shape, without its matrices.
static tb_blas_call group_call(const cursor *at) {
    const tb_batch *rest = &at->rest;
    return (tb_blas_call){.symbol = at->symbol,
                          .provider = at->provider,
                          .layout = rest->layout,
                          .trans_a = *rest->trans_a,
                          .trans_b = *rest->trans_b,
                          .m = tb_integer_at(at->provider, rest->m, 0),
                          .n = tb_integer_at(at->provider, rest->n, 0),
                          .k = tb_integer_at(at->provider, rest->k, 0),
                          .lda = tb_integer_at(at->provider, rest->lda, 0),
                          .ldb = tb_integer_at(at->provider, rest->ldb, 0),
                          .ldc = tb_integer_at(at->provider, rest->ldc, 0),
                          .count = group_size(at),
                          .alpha = rest->alpha,
                          .beta = rest->beta};
}

// The stride in elements if the matrices are one array, or all one input, else -1.
static int64_t common_stride(const void *const *pointers, int64_t count, const tileblas_matrix *view,
                             bool is_output) {
    uintptr_t step = (uintptr_t)pointers[1] - (uintptr_t)pointers[0];
    for (int64_t i = 2; i < count; i++)
        if ((uintptr_t)pointers[i] - (uintptr_t)pointers[i - 1] != step)
            return -1;
    int64_t size = tb_element_size(view->dtype), stride = (int64_t)step / size;
    double span = (double)(view->rows - 1) * (double)view->row_stride +
                  (double)(view->cols - 1) * (double)view->col_stride + 1;
    bool is_array = (double)stride >= span && (double)stride <= 2 * span && stride > 0;
    return (int64_t)step % size == 0 && (is_array || (stride == 0 && !is_output)) ? stride : -1;
}

static tb_blas_call one_matrix(const cursor *at) {
    tb_blas_call call = group_call(at);
    call.count = 1;
    call.a = *at->rest.a;
    call.b = *at->rest.b;
    call.c = *at->rest.c;
    return call;
}

// A group that is not empty as one strided call, or failing that its first matrix.
static tb_blas_call as_many_as_possible(const cursor *at) {
    tb_blas_call first = one_matrix(at), all = first;
    all.count = group_size(at);
    if (all.count == 1)
        return first;
    tb_product x = tb_product_of(&first);
    all.stride_a = common_stride(at->rest.a, all.count, &x.a, false);
    all.stride_b = common_stride(at->rest.b, all.count, &x.b, false);
    all.stride_c = common_stride(at->rest.c, all.count, &x.c, true);
    return all.stride_a < 0 || all.stride_b < 0 || all.stride_c < 0 ? first : all;
}

static void forward(const tb_provider *provider, const tb_batch *x) {
    ((void (*)(TB_BATCH_PARAMETERS))provider->function)(x->layout, x->trans_a, x->trans_b, x->m, x->n, x->k,
                                                        x->alpha, x->a, x->lda, x->b, x->ldb, x->beta, x->c,
                                                        x->ldc, x->group_count, x->group_size);
}

// `call` stands for the matrices at the cursor.
static void run(const cursor *at, const tb_blas_call *call) {
    tb_forwarding forwarding = {0};
    if (tb_take(call, &forwarding))
        return;
    tb_batch part = at->rest;
    part.group_count = 1;
    part.group_size = &call->count;
    forward(at->provider, &part);
    tb_finish(call, &forwarding);
}

static bool has_device_operand(cursor at) {
    for (int64_t left = tb_may_have_device_memory() ? group_size(&at) : 0; left;
         left--, skip_matrices(&at, 1)) {
        tb_blas_call call = one_matrix(&at);
        if (tb_has_device_operand(&call))
            return true;
    }
    return false;
}

// Scattered matrices that the CPU will multiply go in one call, so that its threads can share them. A GPU
// would take them one by one anyway, and so must a caller that sums into one output.
static bool goes_by_pointers(const cursor *at, const tb_blas_call *first) {
    const tb_library *library = tb_loaded_library;
    tileblas_backend backend = library ? library->tileblas_get_backend(NULL) : TILEBLAS_BACKEND_AUTO;
    for (int64_t i = 1; i < group_size(at); i++)
        if (at->rest.c[i] == at->rest.c[i - 1])
            return false;
    return first->count < group_size(at) && !has_device_operand(*at) &&
           (backend == TILEBLAS_BACKEND_CPU ||
            (backend == TILEBLAS_BACKEND_AUTO && tb_is_small(first->m, first->n, first->k, 1)));
}

static tb_blas_call by_pointers(const cursor *at) {
    tb_blas_call call = group_call(at);
    call.has_pointers = true;
    call.a = (const void *)at->rest.a;
    call.b = (const void *)at->rest.b;
    call.c = (const void *)at->rest.c;
    return call;
}

static void run_group(cursor at) {
    int64_t size = group_size(&at);
    for (int64_t done = 0; done < size;) {
        tb_blas_call call = done ? one_matrix(&at) : as_many_as_possible(&at);
        if (!done && goes_by_pointers(&at, &call))
            call = by_pointers(&at);
        run(&at, &call);
        skip_matrices(&at, call.count);
        done += call.count;
    }
}

static tb_argument bad_argument(cursor at) {
    if (at.rest.group_count < 0)
        return TB_FIELD(group_count);
    for (; at.rest.group_count; skip_group(&at)) {
        tb_blas_call call = group_call(&at);
        tb_argument bad = tb_bad_argument(&call);
        if (bad)
            return bad;
    }
    return 0;
}

// Why no group is offered to libtileblas, or NULL.
static const char *reason_to_pass(cursor at) {
    const char *reason = NULL;
    for (; at.rest.group_count; skip_group(&at)) {
        if (!group_size(&at))
            continue;
        tb_blas_call call = as_many_as_possible(&at);
        reason = tb_reason_to_pass(&call);
        if (!reason || has_device_operand(at))
            return NULL;
    }
    return reason;
}

static double work_of(const tb_blas_call *call) {
    return (double)call->m * (double)call->n * (double)call->k * (double)call->count;
}

typedef struct entry {
    const cursor *start;
    const char *reason;
    int64_t nanoseconds;
} entry;

// Each group is recorded with its share of the work.
static tileblas_status record_groups(const tb_library *library, void *context) {
    (void)library;
    const entry *e = context;
    double total = 1;
    for (cursor at = *e->start; at.rest.group_count; skip_group(&at)) {
        tb_blas_call call = group_call(&at);
        total += work_of(&call);
    }
    for (cursor at = *e->start; at.rest.group_count; skip_group(&at)) {
        tb_blas_call call = group_call(&at);
        if (call.count)
            tb_record(&call, e->reason, (int64_t)((double)e->nanoseconds * work_of(&call) / total));
    }
    return TILEBLAS_OK;
}

// In one piece, so that the provider can spread small groups over its threads.
static void forward_all(const cursor *start, const char *reason) {
    tb_forwarding forwarding;
    tb_begin_forwarding(&forwarding, TB_GEMM_BATCH, reason);
    forward(start->provider, &start->rest);
    int64_t nanoseconds = tb_end_forwarding(&forwarding);
    if (nanoseconds >= 0)
        tb_record_as_guest(record_groups, &(entry){start, reason, nanoseconds});
}

void tb_gemm_batch(tb_symbol *symbol, const void *caller, tb_batch batch) {
    tb_provider spare;
    cursor at = {symbol, tb_provider_for(symbol, caller, &spare), batch};
    at.rest.group_count = tb_integer(at.provider, batch.group_count);
    tb_argument bad = bad_argument(at);
    const char *reason = bad ? NULL : reason_to_pass(at);
    if (bad && at.provider->function)
        forward(at.provider, &batch);
    else if (bad)
        tb_reject(&(tb_blas_call){.symbol = symbol}, bad);
    else if (reason)
        forward_all(&at, reason);
    else
        for (; at.rest.group_count; skip_group(&at))
            run_group(at);
}
