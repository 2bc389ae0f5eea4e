#include "dispatch/place.h"

#include "core/call.h"
#include "core/error.h"
#include "core/overlap.h"
#include "cublaslt/kernels.h"
#include "dispatch/dispatch.h"
#include "gpu/runtime/launch.h"
#include "gpu/runtime/upload.h"
#include "gpu/runtime/workspace.h"
#include "offload/rule.h"

// ---- Finding the operands ----

static tileblas_status note_operand(tb_job *j, const void *data, tb_location location) {
    tb_location *all = &j->operands;
    if (location.ordinal >= 0 && all->ordinal >= 0 && all->ordinal != location.ordinal)
        return tb_fail(TILEBLAS_INVALID_ARGUMENT, "one operand is on GPU %d but another is on GPU %d",
                       all->ordinal, location.ordinal);
    if (location.owner && (location.ordinal >= 0 || !all->owner))
        all->owner = location.owner;
    if (location.ordinal >= 0)
        all->ordinal = location.ordinal;
    all->is_pinned |= location.is_pinned;
    if (location.memory == TB_UNBACKED_MEMORY)
        j->unbacked = data;
    return TILEBLAS_OK;
}

static tileblas_status find_scalar(tb_job *j, const void *at, tb_location *location) {
    if (!at)
        return TILEBLAS_OK;
    *location = tb_locate(at);
    j->on_device |= location->memory == TB_DEVICE_MEMORY;
    j->managed |= location->memory == TB_MANAGED_MEMORY;
    return note_operand(j, at, *location);
}

// Without a product the factors are not read. The call still runs where they are, if it can, so that it keeps
// its place among that GPU's work.
static void follow_unread_factor(tb_job *j, tb_location output) {
    tb_location factor = tb_locate(j->request->first_factor);
    if (factor.ordinal >= 0 && factor.ordinal != output.ordinal &&
        tb_check_peer_access(factor, j->request->stream, j->problem->d.data) == TILEBLAS_OK)
        j->operands = factor;
}

// Whether a view is the output, on another GPU than the factors, which have been noted by now. An array of
// pointers says nothing of where its matrices are.
static bool is_output_on_peer(tb_job *j, const tileblas_matrix *view, tb_location location) {
    const tb_problem *p = j->problem;
    bool is_output = view == &p->d || (view == &p->c && view->data == p->d.data);
    if (!is_output || location.ordinal < 0 || p->batching == TB_POINTERS)
        return false;
    if (p->k == 0 && j->operands.ordinal < 0 && tb_gpu_count() > 1)
        follow_unread_factor(j, location);
    return j->operands.ordinal >= 0 && j->operands.ordinal != location.ordinal;
}

static void note_memory(tb_job *j, int bit, tb_location location) {
    j->on_host |= (unsigned)(location.memory == TB_HOST_MEMORY) << bit;
    j->on_device |= location.memory == TB_DEVICE_MEMORY;
    j->managed |= location.memory == TB_MANAGED_MEMORY;
}

static tileblas_status find_others(tb_job *j, const tileblas_matrix *views, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!views[i].data || tb_view_is_empty(&views[i]))
            continue;
        tb_location location = tb_locate(views[i].data);
        note_memory(j, TB_VIEW_COUNT, location);
        TB_TRY(note_operand(j, views[i].data, location));
    }
    return TILEBLAS_OK;
}

// The operands of a gather and of SwiGLU, as views.
typedef struct other_views {
    tileblas_matrix all[4];
} other_views;

static tileblas_matrix array_of(const void *data, tileblas_dtype dtype, int64_t count) {
    return tb_view_normalized(tileblas_strided(data, dtype, 1, count, 0, 1));
}

static other_views other_views_of(const tb_problem *p) {
    tileblas_dtype sums = tb_sum_dtype(p->a.dtype);
    return (other_views){{array_of(p->gather, TILEBLAS_I32, p->gathers_k ? p->k : p->m), p->preactivation,
                          array_of(p->row_weights, sums, p->m), array_of(p->weight_gradients, sums, p->m)}};
}

static tileblas_status find_operands(tb_job *j, tb_location sizes) {
    TB_TRY(find_scalar(j, j->problem->alpha_at, &j->alpha));
    TB_TRY(find_scalar(j, j->problem->beta_at, &j->beta));
    const tileblas_matrix *views[] = TB_VIEWS_OF(j->problem);
    for (int i = 0; i < TB_VIEW_COUNT; i++) {
        if (!views[i]->data || tb_view_is_empty(views[i]))
            continue;
        tb_location location = tb_locate(views[i]->data);
        if (is_output_on_peer(j, views[i], location))
            j->output_is_on_peer = true;
        else
            TB_TRY(note_operand(j, views[i]->data, location));
        note_memory(j, i, location);
    }
    if (j->problem->gather || tb_has_swiglu(j->problem)) {
        other_views others = other_views_of(j->problem);
        TB_TRY(find_others(j, others.all, TB_COUNT_OF(others.all)));
    }
    j->has_pinned_sizes = sizes.is_pinned && j->problem->host_group_sizes;
    return note_operand(j, j->problem->group_sizes, sizes);
}

tileblas_status tb_refuse_unbacked(const tb_job *j) {
    return tb_fail(TILEBLAS_INVALID_ARGUMENT,
                   "an operand is at %p, where this process has no memory; a forked child has none of its "
                   "parent's GPU memory, and a graph's allocations exist only for the graph",
                   j->unbacked);
}

// Pinned sizes may have been in the making when the rest of the call was checked.
tileblas_status tb_check_sizes(const tb_job *j) {
    const tb_problem *problem = j->problem;
    return j->has_pinned_sizes
               ? tb_validate_group_sizes(problem->host_group_sizes, problem->sizes_are_ends, problem->count)
               : TILEBLAS_OK;
}

#if TB_HAVE_CUDA

int tb_job_gpu(const tb_job *j) {
    int ordinal = tb_gpu_for(j->operands, j->request->stream);
    return ordinal >= 0 ? ordinal : tb_local_ranks().index % tb_gpu_count();
}

tileblas_status tb_enter_job_gpu(const tb_job *j, tb_visit *visit) {
    return tb_enter_gpu(tb_job_gpu(j), j->request->stream, j->operands.owner, visit);
}

static bool has_own_kernels(const tb_device *device) {
    return tb_native_backend(device) != TILEBLAS_BACKEND_DEFAULT && !tb_awaits_selftest(device);
}

// cuBLASLt loads each of its kernels at its first use, unless CUDA loads everything eagerly. So dispatch then
// does without it, where we have kernels of our own.
tileblas_status tb_prepare_gpu(void *stream) {
    tb_visit visit;
    TB_TRY(tb_enter_job_gpu(&(tb_job){.request = &(tb_request){.stream = stream}, .operands = TB_PAGEABLE},
                            &visit));
    tileblas_status status = tb_load_images(visit.context);
    if (status == TILEBLAS_OK && has_own_kernels(visit.context->device) && !tb_loading_is_eager())
        visit.context->device = &visit.context->as_prepared;
    else if (status == TILEBLAS_OK && !tb_cublaslt_absence())
        status = tb_start_cublaslt();
    tb_leave_gpu(&visit);
    return status;
}

// ---- On the GPU that holds the matrices ----

static bool overlaps(const tileblas_matrix *view, const tileblas_matrix *bytes) {
    return view->data && !tb_view_is_empty(view) && !tb_is_by_pointers(view) && tb_views_overlap(view, bytes);
}

// It counts as one more operand.
static tileblas_status check_workspace(tb_job *j) {
    const tb_request *request = j->request;
    if (!request->workspace_bytes)
        return TILEBLAS_OK;
    tb_location location = tb_locate(request->workspace);
    if (location.memory == TB_HOST_MEMORY)
        return tb_fail(TILEBLAS_INVALID_ARGUMENT, "options.workspace is in host memory");
    tileblas_matrix bytes = array_of(request->workspace, TILEBLAS_I8, (int64_t)request->workspace_bytes);
    tileblas_matrix sizes = array_of(j->problem->group_sizes, TILEBLAS_I32, j->problem->count);
    const tileblas_matrix *views[] = TB_VIEWS_OF(j->problem);
    bool clashes = overlaps(&sizes, &bytes);
    for (int i = 0; i < TB_VIEW_COUNT; i++)
        clashes |= overlaps(views[i], &bytes);
    other_views others = other_views_of(j->problem);
    for (size_t i = 0; i < TB_COUNT_OF(others.all); i++)
        clashes |= overlaps(&others.all[i], &bytes);
    if (clashes)
        return tb_fail(TILEBLAS_INVALID_ARGUMENT, "options.workspace overlaps an operand");
    return note_operand(j, request->workspace, location);
}

static tileblas_status run_with_sizes(const tb_job *j, const tb_target *target) {
    const tb_problem *problem = j->problem;
    if (!problem->host_group_sizes)
        return tb_dispatch(problem, target, j->request, j->route);
    void *sizes;
    size_t bytes = (size_t)problem->count * sizeof(int32_t);
    tileblas_status status = tb_workspace_take(target, bytes, &sizes);
    if (status != TILEBLAS_OK) {
        // Only cuBLASLt does without sizes on the device.
        tb_request fallback = {.backend = TILEBLAS_BACKEND_CUBLASLT, .flags = j->request->flags};
        bool may_fall_back = !tb_is_forced(j->request) || j->request->backend == fallback.backend;
        return may_fall_back && tb_recall_choice(problem, target, &fallback).path.rows[0]
                   ? tb_dispatch(problem, target, &fallback, j->route)
                   : status;
    }
    tb_target rest = target->arena->is_all ? tb_target_after_taking(target, bytes) : *target;
    tb_problem uploaded = *problem;
    uploaded.group_sizes = sizes;
    status = tb_upload(sizes, problem->host_group_sizes, problem->count, target);
    if (status == TILEBLAS_OK)
        status = tb_dispatch(&uploaded, &rest, j->request, j->route);
    tb_workspace_give_back(target, sizes);
    return status;
}

static tileblas_status run_in_context(const tb_job *j, tb_context *context) {
    const tb_request *request = j->request;
    tb_arena arena = tb_make_arena(request->workspace, request->workspace_bytes,
                                   request->flags & TILEBLAS_GIVEN_WORKSPACE_ONLY);
    arena.is_optional = request->flags & TILEBLAS_WINS_ONLY;
    size_t room = arena.is_all ? (size_t)(arena.end - arena.start) : SIZE_MAX;
    tb_target target = {.device = context->device,
                        .stream = request->stream,
                        .output_is_on_peer = j->output_is_on_peer,
                        .workspace_limit = room < request->workspace_limit ? room : request->workspace_limit,
                        .arena = &arena};
    TB_TRY(tb_stream_is_capturing(target.stream, &target.capturing));
    if (j->unbacked && !target.capturing)
        return tb_refuse_unbacked(j);
    bool wait = request->flags & TILEBLAS_SYNCHRONOUS;
    if (wait && target.capturing)
        return tb_fail(TILEBLAS_INVALID_ARGUMENT,
                       "options.flags has TILEBLAS_SYNCHRONOUS but the stream is being captured");
    if (j->has_pinned_sizes && !target.capturing)
        TB_TRY(tb_stream_wait(target.stream));
    TB_TRY(tb_check_sizes(j));
    if (has_own_kernels(context->device) || !(request->flags & TILEBLAS_WINS_ONLY))
        (void)tb_load_images(context);
    TB_TRY(j->pass ? j->pass(j->pass_job, &target) : run_with_sizes(j, &target));
    return wait ? tb_stream_wait(target.stream) : TILEBLAS_OK;
}

static tileblas_status check_scalar(const char *name, const void *at, tb_location location) {
    if (!at || location.memory != TB_HOST_MEMORY || location.is_pinned)
        return TILEBLAS_OK;
    return tb_fail(TILEBLAS_INVALID_ARGUMENT,
                   "options.%s_at is in host memory but the matrices are on a GPU; pass it as %s", name,
                   name);
}

// For cuBLAS, the default stream is that of the current GPU, wherever the operands are.
static bool is_on_another_gpu_than_caller(const tb_job *j) {
    if (tb_gpu_count() == 1 || j->operands.ordinal < 0)
        return false;
    int callers = tb_gpu_for(TB_PAGEABLE, j->request->stream);
    return callers >= 0 && callers != j->operands.ordinal;
}

// Not inlined, so that a product on the CPU does not have these frames on its stack.
__attribute__((noinline)) static tileblas_status run_on_gpu(tb_job *j) {
    tb_visit visit;
    TB_TRY(check_scalar("alpha", j->problem->alpha_at, j->alpha));
    TB_TRY(check_scalar("beta", j->problem->beta_at, j->beta));
    TB_TRY(check_workspace(j));
    if (j->unbacked &&
        !(tb_cuda_is_running() && !tb_gpu_absence() && tb_gpu_for(j->operands, j->request->stream) >= 0))
        return tb_refuse_unbacked(j);
    const char *absence = tb_gpu_absence();
    if (absence && j->request->flags & TILEBLAS_WINS_ONLY) // an older cuBLAS may still work
        return tb_decline(j->route, absence, NULL);
    if (absence)
        return tb_fail(TILEBLAS_DEVICE_ERROR, "the operands are on a GPU, but %s", absence);
    if (j->output_is_on_peer && j->request->flags & TILEBLAS_WINS_ONLY) // our costs know nothing of the link
        return tb_decline(j->route, "the output is on another GPU", NULL);
    if (j->request->flags & TILEBLAS_WINS_ONLY && is_on_another_gpu_than_caller(j))
        return tb_decline(j->route, "the operands are on another GPU than the stream", NULL);
    if (j->output_is_on_peer)
        TB_TRY(tb_check_peer_access(j->operands, j->request->stream, j->problem->d.data));
    TB_TRY(tb_enter_job_gpu(j, &visit));
    tileblas_status status = run_in_context(j, visit.context);
    tb_leave_gpu(&visit);
    return status;
}

#else // All memory is the host's.
#define run_on_gpu(j) TILEBLAS_UNSUPPORTED
#endif

tileblas_status tb_place_pass(tb_pass *pass, const void *job, const tileblas_matrix *views, size_t count,
                              const tb_request *request) {
    tb_job j = {&(tb_problem){0}, request, .operands = TB_PAGEABLE, .pass = pass, .pass_job = job};
    TB_TRY(find_others(&j, views, count));
    if (!j.on_host)
        return run_on_gpu(&j);
    if (j.unbacked)
        return tb_refuse_unbacked(&j);
    if (j.on_device)
        return tb_fail(TILEBLAS_INVALID_ARGUMENT, "one operand is in host memory but another is on a GPU");
    TB_TRY(tb_await_all(j));
    return pass(job, &(tb_target){0});
}

tileblas_status tb_place_and_run(const tb_problem *problem, tb_location sizes, const tb_request *request,
                                 tb_route *route) {
    tb_job j = {problem, request, route, .operands = TB_PAGEABLE};
    TB_TRY(find_operands(&j, sizes));
    if (!j.on_host && !tb_forces_cpu(request))
        return run_on_gpu(&j);
    if (j.on_host && j.output_is_on_peer)
        return tb_fail(TILEBLAS_INVALID_ARGUMENT,
                       "the output is on another GPU than a factor, so no matrix may be in host memory");
    if (request->flags & TILEBLAS_WINS_ONLY)
        return tb_decline(route, j.on_host ? "a matrix is in host memory" : "the CPU is forced", NULL);
    return tb_run_from_host(j, sizes);
}
