// The method `repack`: factors are copied into layouts that TMA can read, and the table multiplies the
// copies. The method `mirror` copies a symmetric a whole.
#include "methods/repack.h"

#include "core/error.h"
#include "gpu/costs.h"
#include "gpu/pipeline/factor.h"
#include "gpu/runtime/launch.h"
#include "gpu/runtime/workspace.h"
#include "methods/panels.h"

#include <math.h>

TB_DECLARE_IMAGE(tb_repack_image);

#define LINE_ALIGNMENT 128

static double copy_bytes(tb_copy copy, const tileblas_matrix *view) {
    if (copy == TB_NO_COPY)
        return 0;
    tileblas_matrix lines = copy == TB_COPY_ROW_MAJOR ? *view : tb_view_transposed(*view);
    double line = ceil((double)lines.cols * (double)tb_dtype_size(view->dtype) / LINE_ALIGNMENT);
    return line * LINE_ALIGNMENT * (double)lines.rows * (view->batch_stride ? (double)view->batch_count : 1);
}

// As in syrk, where the copy of b would be that of a.
static bool copies_once(tb_repack repack, const tb_problem *p) {
    return tb_has_one_factor(p) && p->a.conjugate == p->b.conjugate && repack.a && repack.b &&
           repack.a != repack.b;
}

enum { GROUP_TILE = TB_COPY_TILE_SIDE(sizeof(float)) };

// The problem with as much k as its copies can have.
static tb_problem as_copied(tb_repack repack, const tb_problem *problem) {
    tb_problem p = *problem;
    if (repack.fills_groups)
        p.k = p.a.cols = p.b.rows = (p.k + (GROUP_TILE - 1) * tb_min(p.count, p.k)) / GROUP_TILE * GROUP_TILE;
    return p;
}

// Workspace holds the ends of any filled groups, then the copy of a, and then that of b.
static int64_t ends_bytes(tb_repack repack, const tb_problem *p) {
    return repack.fills_groups ? tb_round_up(p->count * (int64_t)sizeof(int32_t), LINE_ALIGNMENT) : 0;
}

static double bytes_before_b(tb_repack repack, const tb_problem *problem) {
    tb_problem p = as_copied(repack, problem);
    return (double)ends_bytes(repack, &p) + copy_bytes(repack.a, &p.a);
}

double tb_repack_bytes(tb_repack repack, const tb_problem *problem) {
    tb_problem p = as_copied(repack, problem);
    return bytes_before_b(repack, problem) + (copies_once(repack, &p) ? 0 : copy_bytes(repack.b, &p.b));
}

double tb_repack_seconds(tb_repack repack, const tb_problem *problem, const tb_device *device) {
    // Narrow types are bound by the number of elements, which are read one by one.
    const struct tb_repack_costs *c = &tb_costs_of(device)->repack;
    double bytes = tb_repack_bytes(repack, problem),
           elements = bytes / (double)tb_dtype_size(problem->a.dtype);
    return bytes == 0 ? 0
                      : c->start_seconds + tb_traffic_seconds(2 * bytes, c->share_of_bandwidth, device) +
                            elements * c->element_clocks / (device->sm_count * device->clock_hz);
}

// Points `view` at its copy in `memory`, and returns the job that makes the copy.
static tb_copy_job redirect(tb_copy copy, tileblas_matrix *view, void *memory) {
    if (copy == TB_NO_COPY)
        return (tb_copy_job){0};
    tileblas_matrix from = copy == TB_COPY_ROW_MAJOR ? *view : tb_view_transposed(*view);
    from.batch_count = from.batch_stride ? from.batch_count : 1;
    int64_t size = tb_dtype_size(from.dtype), side = TB_COPY_TILE_SIDE(size);
    int64_t ld = tb_round_up(from.cols, LINE_ALIGNMENT / size);
    tileblas_matrix to = tileblas_row_major(memory, from.dtype, from.rows, from.cols, ld);
    to = tb_view_normalized(tileblas_batched(to, from.batch_count, from.rows * ld));
    *view = copy == TB_COPY_ROW_MAJOR ? to : tb_view_transposed(to);
    tb_copy_job job = {.from = from,
                       .to = to,
                       .tiles_across = (uint32_t)tb_ceil_div(from.cols, side),
                       .tiles_down = (uint32_t)tb_ceil_div(from.rows, side),
                       .reads_along_rows = from.rows == 1 || (from.cols > 1 && tb_abs(from.col_stride) <=
                                                                                   tb_abs(from.row_stride))};
    job.tiles = job.tiles_across * job.tiles_down * (uint32_t)from.batch_count;
    return job;
}

tb_repacker tb_make_repacker(tb_repack repack, const tb_problem *largest_panel) {
    return (tb_repacker){.repack = repack, .a_bytes = (size_t)bytes_before_b(repack, largest_panel)};
}

static tb_copy_params redirect_groups(tb_repack repack, tb_problem *p, void *a_memory, void *b_memory) {
    tb_copy_params params = {.groups = tb_make_schedule(p, GROUP_TILE, (int32_t)p->n, 1),
                             .filled_ends = a_memory};
    params.groups.batching = TB_RAGGED_M;
    params.groups.m = params.groups.k;
    *p = as_copied(repack, p);
    params.jobs[0] = redirect(repack.a, &p->a, (char *)a_memory + ends_bytes(repack, p));
    params.jobs[1] = redirect(repack.b, &p->b, b_memory);
    p->group_sizes = params.filled_ends;
    p->host_group_sizes = NULL;
    p->sizes_are_ends = p->is_filled = true;
    return params;
}

static tb_copy_params redirect_factors(tb_repack repack, tb_problem *p, void *a_memory, void *b_memory) {
    if (repack.fills_groups)
        return redirect_groups(repack, p, a_memory, b_memory);
    bool once = copies_once(repack, p);
    tb_copy_params params = {.jobs = {redirect(repack.a, &p->a, a_memory),
                                      redirect(once ? TB_NO_COPY : repack.b, &p->b, b_memory)},
                             .gate = p->gate,
                             .gate_key = p->gate_key};
    if (once)
        p->b = tb_view_transposed(p->a);
    tb_copy_job *a = &params.jobs[0];
    a->triangular = p->structure == TB_TRIANGULAR;
    a->lower = p->lower == (repack.a == TB_COPY_ROW_MAJOR);
    a->unit_diagonal = p->unit_diagonal;
    a->hermitian = p->hermitian;
    a->first_row = p->first_row;
    p->is_filled |= a->triangular && repack.a;
    if (p->structure == TB_SYMMETRIC) {
        p->structure = TB_GENERAL;
        p->hermitian = false;
    }
    tb_problem_settle_batching(p);
    return params;
}

static tileblas_status run_jobs(tb_function *function, tb_copy_params params, const tb_target *target) {
    tb_grid grid = {.blocks = params.jobs[0].tiles + params.jobs[1].tiles + (params.filled_ends != NULL),
                    .threads = TB_COPY_THREADS};
    return grid.blocks ? tb_launch(function, grid, &params, target) : TILEBLAS_OK;
}

tileblas_status tb_repack_panel(tb_repacker *r, tb_problem *panel, void *workspace, const tb_target *target) {
    static tb_function copy = {.image = tb_repack_image, .name = "tb_copy_views", .only_prepares = true},
                       mirror = {.image = tb_repack_image,
                                 .name = "tb_copy_symmetric",
                                 .only_prepares = true},
                       fill = {.image = tb_repack_image, .name = "tb_copy_groups", .only_prepares = true};
    if (!r->repack.a && !r->repack.b)
        return TILEBLAS_OK;
    bool has_a = tb_views_coincide(&r->held_a, &panel->a) && r->held_row == panel->first_row;
    bool has_b = tb_views_coincide(&r->held_b, &panel->b), is_symmetric = panel->structure == TB_SYMMETRIC;
    r->held_a = panel->a;
    r->held_row = panel->first_row;
    if (!copies_once(r->repack, panel))
        r->held_b = panel->b;
    tb_copy_params params = redirect_factors(r->repack, panel, workspace, (char *)workspace + r->a_bytes);
    tb_copy_job *a = &params.jobs[0], *b = &params.jobs[1];
    a->tiles = has_a ? 0 : a->tiles;
    b->tiles = has_b ? 0 : b->tiles;
    if (is_symmetric) {
        TB_TRY(run_jobs(&mirror, (tb_copy_params){.jobs = {*a}}, target));
        a->tiles = 0;
    }
    return run_jobs(r->repack.fills_groups ? &fill : &copy, params, target);
}

// ---- The rows ----

// How particular a kernel may be, from least to most. Each needs the copies of those before it too.
typedef enum demand { OUT_OF_PLACE, FOR_TMA, FILLED, K_MAJOR, DEMAND_COUNT } demand;

static tb_copy copy_for(const tb_problem *p, tb_factor which, demand d) {
    bool is_a = which == TB_FACTOR_A;
    if (is_a ? p->a_kept : p->b_kept) // it was packed for TMA
        return TB_NO_COPY;
    bool must_copy = tb_is_by_pointers(is_a ? &p->a : &p->b) ||
                     (is_a ? d >= FILLED && p->structure == TB_TRIANGULAR : tb_is_in_place(p));
    if (!must_copy && (d == OUT_OF_PLACE || tb_tma_can_read(p, which, d != K_MAJOR)))
        return TB_NO_COPY;
    tileblas_matrix lines = is_a ? p->a : tb_view_transposed(p->b);
    bool k_major = d == K_MAJOR || (is_a && p->batching == TB_RAGGED_M) || lines.rows == 1 ||
                   tb_rows_are_contiguous(&lines);
    return (k_major && p->batching != TB_RAGGED_K) == is_a ? TB_COPY_ROW_MAJOR : TB_COPY_COL_MAJOR;
}

static tb_repack repack_for(const tb_problem *p, demand d) {
    if (d == K_MAJOR && p->batching == TB_RAGGED_K && p->a.dtype == TILEBLAS_F32 &&
        p->precision == TILEBLAS_PRECISION_TF32 && tb_schedule_fits(p, p->m, p->n))
        return (tb_repack){TB_COPY_ROW_MAJOR, TB_COPY_COL_MAJOR, .fills_groups = true};
    return (tb_repack){.a = copy_for(p, TB_FACTOR_A, d), .b = copy_for(p, TB_FACTOR_B, d)};
}

static double panel_bytes(const void *repack, const tb_problem *panel) {
    return tb_repack_bytes(*(const tb_repack *)repack, panel);
}

// A mirror leaves half of the limit to the methods after it, if it can.
static tb_panels plan_panels(tb_repack repack, const tb_problem *problem, const tb_target *target) {
    tb_target half = *target;
    half.workspace_limit /= 2;
    tb_panels panels = problem->structure == TB_SYMMETRIC
                           ? tb_plan_panels(problem, &half, panel_bytes, &repack)
                           : (tb_panels){.fit = false};
    if (!panels.fit)
        return tb_plan_panels(problem, target, panel_bytes, &repack);
    panels.rest = tb_target_after_taking(target, panels.bytes);
    return panels;
}

static tb_prediction predict_with(tb_repack repack, const tb_problem *problem, const tb_target *target) {
    tb_panels panels = plan_panels(repack, problem, target);
    if (!panels.fit)
        return tb_refused("the copy that it needs of a factor exceeds the workspace limit or 16 GiB");
    double copying = tb_repack_seconds(repack, &panels.first, target->device);
    (void)redirect_factors(repack, &panels.first, tb_nowhere, tb_nowhere);
    tb_problem product = tb_problem_by_rows(&panels.first);
    tb_prediction prediction = target->table->predict(&product, &panels.rest);
    tb_add_pass(&prediction, copying);
    prediction.seconds *= panels.shares;
    return prediction;
}

// Tries the copies for each demand, and keeps those with which the table is fastest.
static tb_prediction plan(const tb_problem *problem, const tb_target *target, tb_repack *best_repack) {
    if (problem->structure == TB_SYMMETRIC) {
        *best_repack = (tb_repack){.a = TB_COPY_ROW_MAJOR};
        return predict_with(*best_repack, problem, target);
    }
    tb_prediction best = tb_refused(tb_wrong_kind);
    tb_repack last = {0};
    for (demand d = 0; d < DEMAND_COUNT; d++) {
        tb_repack repack = repack_for(problem, d);
        if (repack.a == last.a && repack.b == last.b)
            continue;
        last = repack;
        tb_prediction prediction = predict_with(repack, problem, target);
        if (tb_is_better(&prediction, &best)) {
            best = prediction;
            *best_repack = repack;
        }
    }
    return best;
}

static tb_prediction predict(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    if (kernel->abilities & TB_CAN_SYMMETRIC && problem->structure != TB_SYMMETRIC)
        return tb_refused(tb_wrong_kind);
    return plan(problem, target, &(tb_repack){0});
}

static tileblas_status run_panel(void *repacker, const tb_problem *panel, void *workspace,
                                 const tb_target *rest) {
    tb_problem readable = *panel;
    TB_TRY(tb_repack_panel(repacker, &readable, workspace, rest));
    readable = tb_problem_by_rows(&readable);
    return rest->table->run(&readable, rest);
}

static tileblas_status launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    tb_repack repack = {0};
    (void)plan(problem, target, &repack);
    tb_panels panels = plan_panels(repack, problem, target);
    tb_repacker repacker = tb_make_repacker(repack, &panels.first);
    return tb_for_each_panel(problem, &panels, target, run_panel, &repacker);
}

enum {
    MIRROR = TB_CAN_SYMMETRIC | TB_CAN_MISALIGN_COMPLEX | TB_CAN_READ_SCALARS,
    REPACK = TB_CAN_ANY_CALL & ~(TB_CAN_SKIP_PRODUCT | TB_CAN_SYMMETRIC | TB_CAN_SOLVE | TB_CAN_ADD_MIRROR),
};

// They are two so that planes can come between them in the table.
static const tb_kernel rows[] = {
    {"repack", TB_ON_OUR_GPUS, TB_FACTOR_TYPES, REPACK | TB_CAN_GATE | TB_CALLS_TABLE, NULL, predict, launch},
    {"mirror", TB_ON_OUR_GPUS, TB_BLAS_TYPES, MIRROR | TB_CALLS_TABLE, NULL, predict, launch},
};

const tb_kernel_list tb_repack_method = {&rows[0], 1}, tb_mirror_method = {&rows[1], 1};
