// The cost models as a module for scripts/fit. It needs no GPU: operands have addresses, but no memory.
#include "cli/benchmark.h"
#include "cublaslt/cost.h"
#include "dispatch/dispatch.h"
#include "gpu/costs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

// A case on one path, with one plan.
typedef struct timing {
    tb_problem problem;
    tb_target target;
    tb_path path; // empty for cuBLAS itself
    size_t index; // of its first row
} timing;

// NOLINTBEGIN(misc-use-internal-linkage): Python calls these
// These give NULL for a case or path that does not exist. What they return lasts as long as the process.
EXPORT const timing *fit_case(const char *flags);
EXPORT const timing *fit_timing(const timing *c, const char *path, int slices, int variant);

EXPORT void fit_set_device(int capability, int sm_count, double l2_bytes, double clock_hz,
                           double bytes_per_second);
// The constants that predictions use, which start as the table's and may be changed.
EXPORT tb_costs *fit_costs(size_t *count);
// NaN for a path that does not take its case.
EXPORT void fit_predict(const timing *const *timings, size_t count, double *seconds);
// What dispatch does with a case: the path's name, which is "" if it declines, and its predicted time.
EXPORT const char *fit_choose(const timing *c, bool ours_only, bool wins_only, double *seconds);
// NOLINTEND(misc-use-internal-linkage)

static tb_costs costs;
static tb_device device = {.costs = &costs};

static const timing *kept(timing t) {
    timing *on_heap = malloc(sizeof t);
    return on_heap ? memcpy(on_heap, &t, sizeof t) : NULL;
}

const timing *fit_case(const char *flags) {
    tb_benchmarks cases = {0};
    const timing *c = NULL;
    if (tb_add_case_line(&cases, flags, &(tb_flags){1, {{"memory", "device"}}}) == TILEBLAS_OK &&
        cases.count) {
        tb_settings settings = {.workspace_limit = TB_INHERITED_LIMIT};
        tb_call call = tb_case_call(&cases.items->spec);
        timing t = {.target = {&device, .capturing = true}};
        if (tb_resolve_settings(&settings) == TILEBLAS_OK && tb_lower(&call, &t.problem)) {
            t.target.workspace_limit = settings.workspace_limit;
            c = kept(t);
        }
    }
    tb_free_cases(&cases);
    return c;
}

const timing *fit_timing(const timing *c, const char *path, int slices, int variant) {
    timing t = *c;
    t.target.forced = (tb_forced_plan){slices, variant};
    if (strcmp(path, "cublas") == 0)
        return kept(t);
    if (!tb_path_named(path, &t.path))
        return NULL;
    while (tb_kernel_at(t.index) != t.path.rows[0])
        t.index++;
    return kept(t);
}

void fit_set_device(int capability, int sm_count, double l2_bytes, double clock_hz, double bytes_per_second) {
    costs = tb_hopper_costs;
    device = (tb_device){.capability = capability,
                         .sm_count = sm_count,
                         .l2_bytes = (size_t)l2_bytes,
                         .clock_hz = clock_hz,
                         .bytes_per_second = bytes_per_second,
                         .passed_selftest = true,
                         .costs = &costs};
}

tb_costs *fit_costs(size_t *count) {
    *count = sizeof costs / sizeof(double);
    return &costs;
}

static double predict(const timing *t) {
    if (!t->path.rows[0])
        return tb_cublas_seconds(&t->problem, &device);
    tb_table table = tb_table_before(t->path.rows[0], t->index, tb_path_after_first(t->path),
                                     &(tb_request){.backend = TILEBLAS_BACKEND_AUTO});
    tb_target target = t->target;
    target.table = &table;
    tb_prediction prediction = tb_ask(t->path.rows[0], &t->problem, tb_needs(&t->problem), &target);
    return prediction.refusal ? NAN : prediction.seconds;
}

void fit_predict(const timing *const *timings, size_t count, double *seconds) {
    for (size_t i = 0; i < count; i++)
        seconds[i] = predict(timings[i]);
}

const char *fit_choose(const timing *c, bool ours_only, bool wins_only, double *seconds) {
    static tb_choice choice;
    tb_request request = {.backend = ours_only ? tb_native_backend(&device) : TILEBLAS_BACKEND_AUTO,
                          .flags = wins_only ? TILEBLAS_WINS_ONLY : 0};
    choice = tb_choose(&c->problem, &c->target, &request, NULL);
    *seconds = choice.seconds;
    return choice.route.kernel;
}
