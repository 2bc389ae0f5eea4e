// The method `residues`: f64 and c128 products on the integer tensor cores, by the second Ozaki scheme. The
// factors are rounded to fixed point, multiplied exactly modulo many small numbers, and the sums rebuilt from
// their residues. A guard in front proves that accurate, or raises the veto, and then an FP64 product that is
// enqueued behind does the work instead. docs/precision.md has the arithmetic.
//
//     survey -> judge -+-> for each panel: cut -> the planes' products -> rebuild
//                veto  `-> FP64
//
// All this runs for each piece, which is one matrix of a batch and one range of k.
#include "core/error.h"
#include "gpu/costs.h"
#include "gpu/runtime/launch.h"
#include "gpu/runtime/workspace.h"
#include "methods/panels.h"
#include "methods/residues/params.h"

TB_DECLARE_IMAGE(tb_residues_image);

#define KERNEL(function, prepares)                                                                           \
    {.image = tb_residues_image, .name = #function, .only_prepares = (prepares)}

static tb_function judge = KERNEL(tb_judge_lines, true),
                   survey[] = {KERNEL(tb_survey_f64, true), KERNEL(tb_survey_c128, true)},
                   cut[] = {KERNEL(tb_cut_f64, true), KERNEL(tb_cut_c128, true)},
                   rebuild[] = {KERNEL(tb_rebuild_f64, false), KERNEL(tb_rebuild_c128, false)};

enum {
    SHORTEST_SUM = 16,     // the guard would seldom accept a shorter one
    LONGEST_PIECE = 32768, // so that integer sums stay within 2^29
    SHORT_PIECE = 4096,    // a shorter one has too few products for each sum that it rebuilds
};

static int parts_of(const tb_problem *problem) {
    return tb_dtype_is_complex(problem->a.dtype) ? 2 : 1;
}

// ---- Pieces, and what they keep in workspace ----

static tb_problem piece_of(const tb_problem *problem, int64_t matrix, int64_t first_k, int64_t piece_k) {
    tb_problem p = tb_problem_block(problem, (tb_range){matrix, 1}, (tb_range){0, problem->m},
                                    (tb_range){0, problem->n});
    p.k = p.a.cols = p.b.rows = tb_min(piece_k, problem->k - first_k);
    p.a.data = tb_view_at(&p.a, 0, 0, first_k);
    p.b.data = tb_view_at(&p.b, 0, first_k, 0);
    p.a = tb_view_normalized(p.a);
    p.b = tb_view_normalized(p.b);
    if (first_k > 0) {
        p.beta = tileblas_real(1);
        p.beta_at = NULL;
        p.c = p.d;
    }
    return p;
}

static tb_problem behind_veto(tb_problem piece, const uint32_t *veto) {
    piece.gate = veto;
    piece.gate_key = 1;
    return piece;
}

// A path names the rows of the integer product, and not those of FP64.
static tb_target free_of_path(const tb_target *target, tb_table *table) {
    tb_target any_row = *target;
    *table = *target->table;
    table->wanted = (tb_path){0};
    any_row.table = table;
    return any_row;
}

static int64_t line_blocks(int64_t lines) {
    return tb_ceil_div(lines, TB_RESIDUE_LINES);
}

// The veto, then each factor's steps and grades.
static size_t survey_bytes(const tb_problem *p) {
    int64_t block_bytes = TB_RESIDUE_LINES * sizeof(double) + sizeof(tb_grade);
    return (size_t)tb_round_up((1 + line_blocks(p->m) + line_blocks(p->n)) * block_bytes,
                               TB_WORKSPACE_ALIGNMENT);
}

static tb_survey_params lay_out_survey(const tb_problem *piece, void *memory) {
    tb_survey_params params = {.terms = (double)(parts_of(piece) * piece->k), .veto = memory};
    double *next = (double *)memory + TB_RESIDUE_LINES;
    for (int i = 0; i < 2; i++) {
        tileblas_matrix lines = i == 0 ? piece->a : tb_view_transposed(piece->b);
        int64_t blocks = line_blocks(lines.rows);
        tb_grade *grades = (tb_grade *)(next + blocks * TB_RESIDUE_LINES);
        params.jobs[i] = (struct tb_survey_job){lines, next, grades, (uint32_t)blocks};
        next = (double *)(grades + blocks);
    }
    if (tb_has_one_factor(piece))
        params.jobs[1] = params.jobs[0];
    return params;
}

// ---- Panels, and their planes ----

// Of a problem as a whole: those of its panels that lie on the diagonal need no planes of b.
static bool shares_planes(const tb_problem *problem) {
    return tb_has_one_factor(problem) && problem->a.conjugate == problem->b.conjugate;
}

typedef struct plane_bytes {
    double a, b, sums;
} plane_bytes;

static plane_bytes bytes_of(const tb_problem *panel, bool shares) {
    double planes = TB_RESIDUE_PLANES(parts_of(panel));
    double line = planes * (double)tb_round_up(panel->k, TB_RESIDUE_DEPTH);
    // Two lines make a whole number of aligned units.
    return (plane_bytes){
        line * (double)tb_round_up(panel->m, 2),
        shares && panel->structure == TB_TRIANGULAR_OUTPUT ? 0 : line * (double)tb_round_up(panel->n, 2),
        planes * (double)panel->m * (double)tb_round_up(panel->n, TB_RESIDUE_COLS)};
}

static double panel_bytes(const void *shares, const tb_problem *panel) {
    plane_bytes bytes = bytes_of(panel, *(const bool *)shares);
    return bytes.a + bytes.b + bytes.sums;
}

static tileblas_matrix planes_at(void *memory, int planes, int64_t rows, int64_t cols, int64_t grain) {
    int64_t ld = tb_round_up(cols, grain);
    return tb_view_normalized(
        tileblas_batched(tileblas_row_major(memory, TILEBLAS_I8, rows, cols, ld), planes, rows * ld));
}

static tb_problem product_of_planes(const tb_problem *panel, void *a, void *b, void *sums,
                                    const uint32_t *veto) {
    int parts = parts_of(panel), planes = TB_RESIDUE_PLANES(parts);
    int64_t depth = tb_round_up(panel->k, TB_RESIDUE_DEPTH);
    return (tb_problem){.structure = panel->structure,
                        .m = panel->m,
                        .n = panel->n,
                        .k = depth,
                        .count = planes,
                        .alpha = tileblas_real(1),
                        .a = planes_at(a, planes, panel->m, depth, 1),
                        .b = tb_view_transposed(planes_at(b, planes, panel->n, depth, 1)),
                        .d = planes_at(sums, planes, panel->m, panel->n, TB_RESIDUE_COLS),
                        .precision = panel->precision,
                        .lower = panel->lower,
                        .gate = veto,
                        .moduli = tb_plane_moduli(parts)};
}

// ---- The plan ----

typedef struct plan {
    tb_prediction prediction;
    tb_panels panels; // of the first piece
} plan;

// What a piece takes either way: the survey, in which one block reads the whole of a line, and all the
// launches. These constants are not fitted, since timings of whole products cannot tell them from the others.
static double guard_seconds(const tb_problem *piece, const tb_panels *panels, const tb_device *device) {
    const double share_of_bandwidth = 0.9, line_byte_seconds = 1e-9, launch_seconds = 2e-6;
    double line = (double)(piece->k * tb_dtype_size(piece->a.dtype));
    double lines = (double)(piece->m + (tb_has_one_factor(piece) ? 0 : piece->n));
    return tb_overlapped(tb_traffic_seconds(lines * line, share_of_bandwidth, device),
                         line * line_byte_seconds) +
           (3 + 3 * ceil(panels->shares)) * launch_seconds;
}

// An accepted piece, given the time of the product for its first panel.
static double piece_seconds(const tb_problem *piece, const tb_panels *panels, bool shares, double product,
                            const tb_device *device) {
    const struct tb_residues_costs *c = &tb_costs_of(device)->residues;
    double size = (double)tb_dtype_size(piece->a.dtype), planes = TB_RESIDUE_PLANES(parts_of(piece));
    double m = (double)piece->m, n = (double)piece->n, k = (double)piece->k;
    // Each row of panels cuts b again, unless it is one panel.
    double cuts_of_b = panels->first.n < piece->n ? panels->shares * (double)panels->first.n / n : !shares;
    double outputs = m * n / (piece->structure == TB_TRIANGULAR_OUTPUT ? 2 : 1);
    double moved =
        (m + n * cuts_of_b) * k * (size + planes) + outputs * (planes + (piece->c.data ? 2 : 1) * size);
    return tb_throttled(guard_seconds(piece, panels, device) +
                            tb_traffic_seconds(moved, c->share_of_bandwidth, device) +
                            panels->shares * product,
                        c->throttling, device);
}

static plan plan_with(int64_t pieces, const tb_problem *problem, const tb_target *target) {
    int64_t piece_k = tb_round_up(tb_ceil_div(problem->k, pieces), TB_RESIDUE_DEPTH);
    tb_problem piece = piece_of(problem, 0, 0, piece_k);
    tb_target rest = tb_target_after_taking(target, survey_bytes(problem));
    bool shares = shares_planes(problem);
    plan result = {.panels = tb_plan_panels(&piece, &rest, panel_bytes, &shares)};
    if (!result.panels.fit)
        return (plan){.prediction = tb_refused("the residues of the factors exceed the workspace limit")};
    tb_problem product = product_of_planes(&result.panels.first, tb_nowhere, tb_nowhere, tb_nowhere,
                                           (const uint32_t *)tb_nowhere);
    result.prediction = target->table->predict(&product, &result.panels.rest);
    result.prediction.seconds =
        (double)problem->count * (double)problem->k / (double)piece.k *
        piece_seconds(&piece, &result.panels, shares, result.prediction.seconds, target->device);
    return result;
}

// Shorter pieces leave room for wider panels, which cut b less often, but each rebuilds the whole output.
static plan make_plan(const tb_problem *problem, const tb_target *target) {
    int64_t pieces = tb_ceil_div(problem->k, LONGEST_PIECE);
    plan best = plan_with(pieces, problem, target);
    for (pieces *= 2; best.panels.count != 1 && problem->k / pieces >= SHORT_PIECE; pieces *= 2) {
        plan other = plan_with(pieces, problem, target);
        if (tb_is_better(&other.prediction, &best.prediction) || (!best.panels.fit && other.panels.fit))
            best = other;
    }
    return best;
}

// What the piece takes in `ieee`, where the whole table is open to it. Behind a gate, cuBLASLt is not.
static double ieee_seconds(tb_problem piece, const tb_target *target) {
    tb_table table;
    tb_target any_row = free_of_path(target, &table);
    table.end = 0;
    table.backend = TILEBLAS_BACKEND_AUTO;
    piece.precision = TILEBLAS_PRECISION_IEEE;
    return table.predict(&piece, &any_row).seconds;
}

// Where a veto would be dear, a piece is priced too high to be chosen. The guard may take a small share of
// FP64's time, and a vetoed piece a tenth more than in `ieee`.
static double with_risk_of_veto(double seconds, const tb_problem *piece, const tb_panels *panels,
                                const tb_target *target) {
    double guard = guard_seconds(piece, panels, target->device), least_fp64 = 15 * guard;
    double at_peak = tb_problem_flops(piece) / tb_peak_flops(target->device, piece->a.dtype, false);
    if (seconds > 2 * at_peak) // small products are spared the question
        return fmax(seconds, least_fp64);
    tb_table table;
    tb_target any_row = free_of_path(target, &table);
    tb_problem gated = behind_veto(*piece, (const uint32_t *)tb_nowhere);
    double fp64 = table.predict(&gated, &any_row).seconds;
    bool is_dear = fp64 < least_fp64 || guard + fp64 > 1.1 * ieee_seconds(*piece, target);
    return is_dear ? fmax(seconds, guard + fp64) : seconds;
}

static tb_prediction predict(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    if (problem->precision == TILEBLAS_PRECISION_IEEE)
        return tb_refused(tb_wrong_kind);
    if (problem->k < SHORTEST_SUM)
        return tb_refused("residues are seldom accurate enough for sums of fewer than 16 terms");
    if (tb_max(problem->m, problem->n) >= INT32_MAX / 2)
        return tb_refused("the product is too large to cut into residues");
    plan best = make_plan(problem, target);
    if (best.prediction.refusal)
        return best.prediction;
    tb_problem piece = piece_of(problem, 0, 0, best.panels.first.k);
    double pieces = (double)problem->count * (double)problem->k / (double)piece.k;
    double seconds = best.prediction.seconds / pieces;
    best.prediction.handicap = with_risk_of_veto(seconds, &piece, &best.panels, target) / seconds - 1;
    return best.prediction;
}

// ---- Running it ----

typedef struct run {
    tb_residue_system system;
    tb_panels panels;
    bool shares;
    uint32_t *veto;
    const void *held[2]; // the steps of the lines whose planes are in workspace
} run;

static tileblas_status cut_factors(run *r, const tb_problem *panel, const tb_problem *product,
                                   const tb_target *target) {
    tb_cut_params params = {
        .jobs = {{panel->a, product->a, panel->a_scale.data, 0},
                 {tb_view_transposed(panel->b), tb_view_transposed(product->b), panel->b_scale.data, 0}},
        .veto = r->veto};
    memcpy(params.folders, r->system.folders, sizeof params.folders);
    for (int i = 0; i < (product->a.data == product->b.data ? 1 : 2); i++) {
        struct tb_cut_job *job = &params.jobs[i];
        if (r->held[i] != job->steps)
            job->blocks = (uint32_t)(line_blocks(job->lines.rows) * product->k / TB_RESIDUE_DEPTH);
        r->held[i] = job->steps;
    }
    tb_grid grid = {.blocks = params.jobs[0].blocks + params.jobs[1].blocks, .threads = TB_RESIDUE_THREADS};
    return grid.blocks ? tb_launch(&cut[parts_of(panel) - 1], grid, &params, target) : TILEBLAS_OK;
}

static tileblas_status run_panel(void *context, const tb_problem *panel, void *workspace,
                                 const tb_target *rest) {
    run *r = context;
    plane_bytes largest = bytes_of(&r->panels.first, r->shares);
    char *a = workspace, *b = a + (size_t)largest.a, *sums = b + (size_t)largest.b;
    tb_problem product = product_of_planes(panel, a, bytes_of(panel, r->shares).b > 0 ? b : a, sums, r->veto);
    TB_TRY(cut_factors(r, panel, &product, rest));

    tb_target into_workspace = *rest;
    into_workspace.has_written = NULL;
    TB_TRY(rest->table->run(&product, &into_workspace));

    int parts = parts_of(panel);
    int64_t tiles = tb_ceil_div(panel->m, TB_RESIDUE_ROWS(parts)) * tb_ceil_div(panel->n, TB_RESIDUE_COLS);
    return tb_launch(&rebuild[parts - 1], (tb_grid){.blocks = (unsigned)tiles, .threads = TB_RESIDUE_THREADS},
                     &(tb_rebuild_params){*panel, product.d, r->veto, r->system.rebuilder}, rest);
}

static tileblas_matrix steps_of(const struct tb_survey_job *job) {
    return tb_view_normalized(tileblas_row_major(job->steps, TILEBLAS_F64, job->lines.rows, 1, 1));
}

static tileblas_status run_piece(run *r, tb_problem piece, const tb_target *target) {
    tb_survey_params params = lay_out_survey(&piece, r->veto);
    params.largest_norm = r->system.largest_norm;
    unsigned blocks = params.jobs[0].blocks + (tb_has_one_factor(&piece) ? 0 : params.jobs[1].blocks);
    TB_TRY(tb_launch(&survey[parts_of(&piece) - 1], (tb_grid){.blocks = blocks, .threads = TB_SURVEY_THREADS},
                     &params, target));
    TB_TRY(tb_launch(&judge, (tb_grid){.blocks = 1, .threads = 64}, &params, target));

    // As scales, the steps are cut into panels with their lines.
    tb_problem scaled = piece;
    scaled.a_scale = steps_of(&params.jobs[0]);
    scaled.b_scale = tb_view_transposed(steps_of(&params.jobs[1]));
    r->held[0] = r->held[1] = NULL;
    TB_TRY(tb_for_each_panel(&scaled, &r->panels, target, run_panel, r));

    tb_table table;
    tb_target any_row = free_of_path(target, &table);
    piece = behind_veto(piece, r->veto);
    return table.run(&piece, &any_row);
}

static tileblas_status launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    run r = {.system = tb_make_residue_system(parts_of(problem)),
             .panels = make_plan(problem, target).panels,
             .shares = shares_planes(problem)};
    void *workspace;
    TB_TRY(tb_workspace_take(target, survey_bytes(problem) + r.panels.bytes, &workspace));
    r.veto = workspace;
    // The planes and the FP64 product's own workspace take turns in the rest, so no piece can run short.
    tb_arena arena = tb_make_arena((char *)workspace + survey_bytes(problem), r.panels.bytes, true);
    tb_target inner = *target;
    inner.arena = &arena;
    inner.workspace_limit = r.panels.bytes;

    tileblas_status status = TILEBLAS_OK;
    for (int64_t matrix = 0; matrix < problem->count && status == TILEBLAS_OK; matrix++)
        for (int64_t first_k = 0; first_k < problem->k && status == TILEBLAS_OK; first_k += r.panels.first.k)
            status = run_piece(&r, piece_of(problem, matrix, first_k, r.panels.first.k), &inner);
    tb_workspace_give_back(target, workspace);
    return status;
}

static const tb_kernel row = {"residues",
                              TB_ON_SM90,
                              TB_TYPE(F64) | TB_TYPE(C128),
                              TB_CAN_WRITE_TRIANGLE | TB_CAN_READ_SCALARS | TB_CALLS_TABLE,
                              NULL,
                              predict,
                              launch};

const tb_kernel_list tb_residues_method = {&row, 1};
