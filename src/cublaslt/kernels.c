#include "cublaslt/kernels.h"

#include "core/error.h"
#include "cublaslt/approach.h"
#include "cublaslt/cost.h"
#include "cublaslt/library.h"
#include "cublaslt/matmul.h"
#include "gpu/costs.h"
#include "gpu/kernels/plain.h"
#include "gpu/runtime/gpu.h"
#include "gpu/runtime/workspace.h"
#include "methods/split_k.h"

#include <stdlib.h>

// A panel is walked twice: first to find every algorithm, and only then to write.
typedef struct walk {
    tb_lt_approach approach;
    tb_repacker repacker;
    void *sums;
    const tb_target *target;
    bool writing;
    size_t workspace_bytes; // the most that any of the algorithms needs
    void *workspace;
} walk;

// A piece is not ragged.
static tileblas_status visit_piece(walk *w, const tb_problem *piece) {
    tileblas_matrix sums = tb_sums_view(piece, 1);
    sums.data = w->sums;
    if (piece->k == 0)
        return w->writing ? tb_finish(piece, sums, 0, w->target) : TILEBLAS_OK;

    tb_problem product = w->sums ? tb_problem_into_sums(piece, sums) : *piece;
    // The copy of a triangle is filled, and the last pass keeps to a triangular output.
    product.structure = TB_GENERAL;
    if (w->approach.transposed)
        product = tb_problem_transposed(&product);
    if (!w->writing) {
        size_t bytes;
        TB_TRY(tb_lt_find(&product, w->target, &bytes));
        w->workspace_bytes = bytes > w->workspace_bytes ? bytes : w->workspace_bytes;
        return TILEBLAS_OK;
    }
    TB_TRY(tb_lt_multiply(&product, w->target, w->workspace));
    if (w->sums)
        return tb_finish(piece, sums, 1, w->target);
    tb_note_write(w->target);
    return TILEBLAS_OK;
}

static tileblas_status visit_panel(walk *w, const tb_problem *panel) {
    if (!tb_is_ragged(panel))
        return visit_piece(w, panel);
    bool in_m = panel->batching == TB_RAGGED_M;
    int64_t length = in_m ? panel->m : panel->k;
    tb_range range = {0, 0};
    for (int64_t group = 0; group < panel->count + in_m; group++) {
        range.begin += range.size;
        int64_t left = length - range.begin;
        range.size = group < panel->count
                         ? tb_group_size(panel->host_group_sizes, panel->sizes_are_ends, group, left)
                         : left;
        if (in_m && range.size == 0)
            continue;
        tb_problem dense = tb_problem_group(panel, group, range);
        TB_TRY(visit_piece(w, &dense));
    }
    return TILEBLAS_OK;
}

static tileblas_status prepare(walk *w, const tb_problem *panel) {
    w->workspace_bytes = 0;
    TB_TRY(visit_panel(w, panel));
    return tb_workspace_take(w->target, w->workspace_bytes, &w->workspace);
}

static tileblas_status run_panel(void *context, const tb_problem *given, void *memory,
                                 const tb_target *target) {
    walk *w = context;
    tb_problem panel = *given;
    tb_target rest = *target;
    w->target = &rest;
    w->writing = false;
    if (w->approach.writes_sums)
        w->sums = (char *)memory + (size_t)tb_repack_bytes(w->approach.repack, &w->approach.panels.first);
    TB_TRY(tb_repack_panel(&w->repacker, &panel, memory, target));
    tileblas_status status = prepare(w, &panel);
    if (status == TILEBLAS_OUT_OF_MEMORY) {
        rest.workspace_limit = 0;
        status = prepare(w, &panel);
    }
    TB_TRY(status);
    w->writing = true;
    status = visit_panel(w, &panel);
    if (status == TILEBLAS_OK && panel.structure == TB_TRIANGULAR)
        status = tb_repair_triangle(&panel, target); // before the next panel takes the copy of b
    tb_workspace_give_back(target, w->workspace);
    return status;
}

static tileblas_status run(const tb_problem *problem, const tb_target *target) {
    walk w = {.approach = tb_lt_approach_to(problem, target)};
    w.repacker = tb_make_repacker(w.approach.repack, &w.approach.panels.first);
    return tb_for_each_panel(problem, &w.approach.panels, target, run_panel, &w);
}

// What cuBLASLt has no call for goes to a method, whose products come back to this row.
static const tb_kernel *method_for(const tb_problem *problem) {
    if (problem->structure == TB_TRIANGULAR_SOLVE)
        return tb_solve_method.rows;
    return problem->adds_mirror ? tb_two_terms_method.rows : NULL;
}

static tb_target with_own_row(const tb_target *target, tb_table *table) {
    *table = *target->table;
    table->end++;
    table->backend = TILEBLAS_BACKEND_CUBLASLT;
    tb_target inner = *target;
    inner.table = table;
    return inner;
}

static tileblas_status launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    cublasLtHandle_t handle;
    TB_TRY(tb_lt_open(&handle)); // before anything is copied or written in vain
    const tb_kernel *method = method_for(problem);
    if (method) {
        tb_table table;
        tb_target inner = with_own_row(target, &table);
        return method->launch(method, problem, &inner);
    }
    tb_problem known = *problem;
    int32_t *fetched = NULL;
    if (tb_lacks_host_sizes(problem)) {
        TB_TRY(tb_fetch_group_sizes(problem->group_sizes, problem->count, target->stream, &fetched));
        known.host_group_sizes = fetched;
    }
    tileblas_status status = run(&known, target);
    free(fetched);
    return status;
}

// The time at the card's limits. Many rows of a 16-bit product, or lines that straddle, keep our kernels from
// the memory's by amounts that the models miss, so that limit says nothing of them.
static double telling_limit(const tb_problem *p, const tb_device *device) {
    enum { FEW_ROWS = 48 };
    double peak = tb_peak_flops(device, p->a.dtype, p->precision == TILEBLAS_PRECISION_TF32);
    bool streams_evenly = !tb_dtype_is_half(p->a.dtype) || p->count > 1 ||
                          (tb_min(p->m, p->n) <= FEW_ROWS && tb_straddling(p->m > p->n ? &p->a : &p->b) == 0);
    return fmax(tb_problem_flops(p) / peak,
                streams_evenly
                    ? tb_traffic_seconds(tb_problem_bytes(p), tb_costs_of(device)->share_of_bandwidth, device)
                    : 0);
}

// Its passes are ours, and with misaligned 16-bit lines it often misses the kernel that cuBLAS would take.
static bool is_like_cublas(const tb_lt_approach *approach, const tb_problem *problem) {
    enum { SHORT_K = 128 };
    return !approach->writes_sums && !approach->repack.a && !approach->repack.b &&
           (!tb_dtype_is_half(problem->a.dtype) || approach->alignment == TB_LT_BEST_ALIGNMENT ||
            problem->k <= SHORT_K);
}

// From 0 to 1. Predictions err less near the card's limits, from half of one to three quarters, and for long
// sums in double precision. But in runs that are longer than the fit's bursts, the card's power decides.
static double trust_in(double seconds, const tb_problem *problem, const tb_device *device) {
    enum { LONG_K = 512 };
    const double long_seconds = 40e-3;
    double least = tb_real_dtype(problem->a.dtype) == TILEBLAS_F64 && problem->k >= LONG_K ? 0.5 : 0;
    double nearness = 4 * telling_limit(problem, device) / seconds - 2;
    return fmin(fmax(nearness, least), 1) * long_seconds / (long_seconds + seconds);
}

// A kernel of ours should not lose to a plain call of cuBLASLt, and predictions err by a tenth or so, so it
// has to lead by more. On short sums in f32, cuBLASLt beats its prediction by up to a fifth. Where they can
// be trusted, a tie is ours and cuBLASLt stays unopened.
static double handicap_of(const tb_lt_approach *approach, const tb_problem *problem,
                          const tb_device *device) {
    enum { SHORT_K = 96 };
    bool is_short_f32 = problem->a.dtype == TILEBLAS_F32 && problem->k < SHORT_K;
    const double in_doubt = is_short_f32 ? -0.2 : -0.15, on_trust = 0.01, unlike_cublas = 0.05;
    if (!is_like_cublas(approach, problem))
        return unlike_cublas;
    return in_doubt + trust_in(approach->seconds, problem, device) * (on_trust - in_doubt);
}

static tb_prediction predict(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    if (problem->structure == TB_TRIANGULAR_SOLVE && target->output_is_on_peer)
        return tb_refused("a solve multiplies by its output, which cuBLASLt may not read on another GPU");
    const tb_kernel *method = method_for(problem);
    if (method) {
        tb_table table;
        tb_target inner = with_own_row(target, &table);
        tb_prediction prediction = method->predict(method, problem, &inner);
        prediction.path = (tb_path){0};
        return prediction;
    }
    tb_lt_approach approach = tb_lt_approach_to(problem, target);
    if (approach.refusal)
        return tb_refused(approach.refusal);
    return (tb_prediction){.seconds = approach.seconds,
                           .handicap = handicap_of(&approach, problem, target->device)};
}

static const tb_kernel row = {"cublaslt", TB_ON_CUBLASLT, TB_ALL_TYPES, TB_CAN_USUAL_CALL,
                              NULL,       predict,        launch};

const tb_kernel_list tb_cublaslt_kernels = {&row, 1};
