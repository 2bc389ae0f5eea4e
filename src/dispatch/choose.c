#include "cublaslt/cost.h"
#include "dispatch/dispatch.h"
#include "gpu/runtime/gpu.h"
#include "tuning/tuning.h"

#include <string.h>

static bool is_tuned(const tb_kernel *kernel) {
    return kernel->backends & TB_ON_OUR_GPUS;
}

static bool is_allowed(const tb_kernel *kernel, const tb_problem *problem, const tb_device *device,
                       const tb_request *request) {
    if (!tb_kernel_runs_on(kernel, device))
        return false;
    if (request->backend == TILEBLAS_BACKEND_AUTO)
        return !(kernel->backends & TB_ON_SM100 && tb_awaits_selftest(device)) &&
               !(kernel->backends == TB_ON_CUBLASLT && device->is_prepared);
    // No back end needs a kernel of its own to scale c, or to stand in behind a gate. Nor may a solve be left
    // half done because cuBLASLt turns one of its products down.
    bool stands_in =
        problem->k == 0 || problem->gate || (request->end && request->backend == TILEBLAS_BACKEND_CUBLASLT);
    return kernel->backends & TB_BACKEND_BIT(request->backend) ||
           (kernel->backends == TB_ON_ANY_GPU && (stands_in || tb_is_method(kernel)));
}

// One pass over the table.
typedef struct search {
    const tb_problem *problem;
    const tb_target *target;
    const tb_request *request;
    const tb_choice *failed;
    unsigned needs;
    tb_choice best;
    const char *objection; // the first refusal that is about more than types, else the one about types
    bool tuned_accepted;   // one of our tuned kernels could have run
} search;

static double bid_of(const tb_choice *choice) {
    return tb_bid(&(tb_prediction){.seconds = choice->seconds, .handicap = choice->handicap});
}

static bool was_tried(const search *s, size_t index, double bid) {
    const tb_choice *last = s->failed;
    return last && !last->is_measured &&
           (bid < bid_of(last) || (bid == bid_of(last) && index <= last->index));
}

// A call only enqueues work, but cuBLASLt has to wait for group sizes. Its solve is ours with other products,
// and so says nothing of what cuBLAS would take. Our rows come before it in the table.
static bool is_needless(const search *s, const tb_kernel *kernel) {
    return kernel->backends == TB_ON_CUBLASLT && s->tuned_accepted &&
           (tb_lacks_host_sizes(s->problem) || s->problem->structure == TB_TRIANGULAR_SOLVE);
}

// Returns whether the row takes the problem. If it is a method, its own problems have to go to `wanted`.
static bool consider(search *s, const tb_kernel *kernel, size_t index, tb_path wanted) {
    tb_table table = tb_table_before(kernel, index, wanted, s->request);
    tb_target target = *s->target;
    target.table = &table;
    tb_prediction prediction = tb_ask(kernel, s->problem, s->needs, &target);
    if (prediction.refusal) {
        if ((is_tuned(kernel) || tb_is_method(kernel) || tb_is_forced(s->request)) &&
            (!s->objection || s->objection == tb_wrong_kind))
            s->objection = prediction.refusal;
        return false;
    }
    double bid = tb_bid(&prediction);
    if (was_tried(s, index, bid) || is_needless(s, kernel))
        return true;
    tb_path path = tb_path_through(kernel, prediction.path);
    s->tuned_accepted |= is_tuned(kernel) || is_tuned(tb_path_end(&path));
    if (!s->best.path.rows[0] || bid < bid_of(&s->best))
        s->best = (tb_choice){.path = path,
                              .index = index,
                              .seconds = prediction.seconds,
                              .handicap = prediction.handicap,
                              .variant = prediction.variant};
    return true;
}

static void find_cheapest(search *s, tb_path wanted, bool is_forced) {
    const tb_device *device = s->target->device;
    size_t end = s->request->end ? s->request->end : tb_kernel_count();
    for (size_t i = tb_first_kernel_for(device); i < end; i++) {
        const tb_kernel *kernel = tb_kernel_at(i);
        if (wanted.rows[0] && kernel != wanted.rows[0] && !tb_is_method(kernel))
            continue;
        if (is_forced ? !tb_kernel_runs_on(kernel, device)
                      : !is_allowed(kernel, s->problem, device, s->request))
            continue;
        if (kernel != wanted.rows[0])
            consider(s, kernel, i, wanted);
        else if (consider(s, kernel, i, tb_path_after_first(wanted)))
            return;
    }
}

// Why the device is not one for the forced back end, or NULL.
static const char *mismatch(const tb_device *device, tileblas_backend backend) {
    if (backend == TILEBLAS_BACKEND_SM90 && (!device || tb_native_backend(device) != backend))
        return "it needs a GPU of compute capability 9.0";
    if (backend == TILEBLAS_BACKEND_SM100 && (!device || tb_native_backend(device) != backend))
        return "it needs a GPU of compute capability 10.0 or 10.3";
    return NULL;
}

static void explain(const search *s, tb_route *route) {
    const tb_device *device = s->target->device;
    const tb_kernel *kernel = tb_path_end(&s->best.path);
    route->backend = tb_kernel_backend_name(kernel, device);
    tb_name_path(&s->best.path, route->kernel);
    if (tb_is_forced(s->request)) {
        route->reason = "forced";
    } else if (tb_awaits_selftest(device)) {
        route->reason = "our kernels are off until `tileblas selftest` has passed on this GPU";
    } else if (s->best.is_measured) {
        route->reason = "fastest in the tuning file";
    } else if (s->failed) {
        route->reason = "a faster kernel could not start";
    } else if (!device || s->tuned_accepted) {
        route->reason = "lowest predicted time";
    } else if (tb_native_backend(device) == TILEBLAS_BACKEND_DEFAULT) {
        route->reason = "no tuned kernel runs on this GPU";
    } else {
        route->reason = "no tuned kernel takes this call";
        route->detail = s->objection;
    }
}

// Why the best choice may be no faster than the caller's own call of cuBLAS, or NULL.
static const char *doubt_of_a_win(const search *s) {
    const tb_choice *best = &s->best;
    if (tb_path_end(&best->path)->backends == TB_ON_CUBLASLT)
        return s->tuned_accepted ? "cuBLAS is predicted to be faster" : best->route.reason;
    if (tb_is_forced(s->request) || best->is_measured)
        return NULL;
    if (!is_tuned(tb_path_end(&best->path)))
        return best->route.reason;
#if TB_HAVE_CUDA
    // The margin covers the error of two predictions. A program of small products waits for the host, which
    // takes less time over one launch of ours than over cuBLAS's call, but more over a method's launches.
    // Of small products, only cuBLAS's gemm has been timed.
    const double margin = 1.12;
    double least_saving = s->problem->structure == TB_GENERAL ? 0 : 3e-6;
    if (best->path.rows[1])
        least_saving = 15e-6;
    if (margin * bid_of(best) + least_saving < tb_cublas_seconds(s->problem, s->target->device))
        return NULL;
#endif
    return "too little to gain over cuBLAS";
}

static tb_choice no_choice(const char *objection) {
    return (tb_choice){.route = {.reason = "no kernel takes this call", .detail = objection}};
}

tb_choice tb_choose(const tb_problem *problem, const tb_target *target, const tb_request *request,
                    const tb_choice *failed) {
    const char *wrong_device = mismatch(target->device, request->backend);
    if (wrong_device)
        return no_choice(wrong_device);
    search s = {problem, target, request, failed, .needs = tb_needs(problem)};
    bool is_forced = request->path.rows[0];
    tb_path measured =
        is_forced || request->end || failed ? (tb_path){0} : tb_measured_best(problem, target->device);
    if (measured.rows[0])
        find_cheapest(&s, measured, false);
    s.best.is_measured = s.best.path.rows[0];
    if (!s.best.is_measured)
        find_cheapest(&s, request->path, is_forced);
    if (!s.best.path.rows[0])
        return no_choice(s.objection ? s.objection : "it does not run where the operands are");
    if (!request->end)
        explain(&s, &s.best.route);
    const char *doubt = request->flags & TILEBLAS_WINS_ONLY ? doubt_of_a_win(&s) : NULL;
    return doubt ? (tb_choice){.route = {.reason = doubt, .detail = s.best.route.detail}} : s.best;
}

void tb_for_each_path(const tb_problem *problem, const tb_target *target, const tb_request *request,
                      void (*visit)(void *context, const tb_choice *choice), void *context) {
    for (size_t i = 0; i < tb_kernel_count(); i++) {
        const tb_kernel *kernel = tb_kernel_at(i);
        if (tb_is_method(kernel) || !(request->backend == TILEBLAS_BACKEND_AUTO ||
                                      kernel->backends & TB_BACKEND_BIT(request->backend)))
            continue;
        tb_request forced = {.backend = request->backend, .path = {{kernel}}};
        tb_choice direct = tb_choose(problem, target, &forced, NULL);
        if (direct.path.rows[0])
            visit(context, &direct);
        for (size_t j = i + 1; j < tb_kernel_count(); j++) {
            forced.path = (tb_path){{tb_kernel_at(j), kernel}};
            tb_choice choice =
                tb_is_method(forced.path.rows[0]) ? tb_choose(problem, target, &forced, NULL) : direct;
            if (choice.path.rows[0] && strcmp(choice.route.kernel, direct.route.kernel) != 0)
                visit(context, &choice);
        }
    }
}
