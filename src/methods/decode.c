// The method `decode`: gathered rows, squares of scales, 2:4, FP4 and microscales are written out as plain
// matrices, and the table multiplies those. It comes after cuBLASLt in the table, so it serves any GPU.
#include "methods/decode.h"

#include "core/error.h"
#include "gpu/costs.h"
#include "gpu/runtime/launch.h"
#include "methods/panels.h"
#include "methods/split_k.h"

#include <math.h>

TB_DECLARE_IMAGE(tb_decode_image);

#define LINE_ALIGNMENT 128

// How much is written out. A row that reads the rest itself saves those copies.
typedef enum extent { GATHERED_ROWS, SQUARES_TOO, EVERYTHING, EXTENT_COUNT } extent;

typedef enum part { A, B, A_SCALE, B_SCALE, PART_COUNT } part;

typedef struct recipe {
    unsigned parts;       // a bit for each that is copied
    tileblas_dtype dtype; // that both factors get, with their scales applied; 0 if they keep theirs
} recipe;

static bool has_f32_scale(const tb_problem *p) {
    return p->a_scale.dtype == TILEBLAS_F32 || p->b_scale.dtype == TILEBLAS_F32;
}

// The narrowest type that holds each element times its scale.
static tileblas_dtype common_dtype(const tb_problem *p) {
    bool has_f16 = p->a.dtype == TILEBLAS_F16 || p->b.dtype == TILEBLAS_F16;
    bool has_e8m0 = p->a_scale.dtype == TILEBLAS_F8E8M0 || p->b_scale.dtype == TILEBLAS_F8E8M0;
    if (has_f32_scale(p) || (has_f16 && has_e8m0))
        return TILEBLAS_F32;
    return has_f16 ? TILEBLAS_F16 : TILEBLAS_BF16;
}

static recipe recipe_for(const tb_problem *p, extent e) {
    unsigned parts = (unsigned)(p->gather != NULL) << A;
    if (e == EVERYTHING) {
        parts |= (unsigned)(p->a_kept != NULL) << A | (unsigned)(p->b_kept != NULL) << B;
        if (tb_dtype_is_fp4(p->a.dtype) || tb_dtype_is_fp4(p->b.dtype) ||
            tb_needs(p) & (TB_CAN_MICROSCALE | TB_CAN_SCALE_GROUPS)) {
            tileblas_dtype dtype = common_dtype(p);
            return (recipe){
                parts | (unsigned)(p->a.dtype != dtype) << A | (unsigned)(p->b.dtype != dtype) << B, dtype};
        }
    }
    if (e >= SQUARES_TOO)
        parts |= (unsigned)(p->a_scale_layout == TB_SCALE_BY_SQUARE) << A_SCALE |
                 (unsigned)(p->b_scale_layout == TB_SCALE_BY_SQUARE) << B_SCALE;
    return (recipe){parts, 0};
}

// F32 factors can write nothing but F32, so a narrower output is made from their sums by a last pass.
static bool writes_sums(recipe r, const tb_problem *p) {
    return r.dtype == TILEBLAS_F32 && p->d.dtype != TILEBLAS_F32;
}

static tb_decode_params factor_job(recipe r, const tb_problem *p, bool is_a) {
    tileblas_matrix from = is_a ? p->a : tb_view_transposed(p->b);
    tb_decode_params job = {.from = from, .coding = is_a ? tb_coding_of_a(p) : tb_coding_of_b(p)};
    bool is_gathered = job.coding.gather;
    job.by_columns = p->batching == TB_RAGGED_K ||
                     (!tb_rows_are_contiguous(&from) && tb_cols_are_contiguous(&from) && !is_gathered);
    job.converts = r.dtype && r.dtype != from.dtype;
    if (job.converts) {
        job.scale = is_a ? p->a_scale : tb_view_transposed(p->b_scale);
        job.converts_runs =
            !job.by_columns && !is_gathered && !job.coding.kept && !tb_dtype_is_half(from.dtype);
    } else {
        tileblas_matrix lines = job.by_columns ? tb_view_transposed(from) : from;
        job.moves_vectors = is_gathered && tb_has_aligned_rows(&lines);
    }
    return job;
}

// With the type and sizes of `to`, but neither its memory nor its strides.
static tb_decode_params job_for(recipe r, const tb_problem *p, part which) {
    bool is_a = which == A || which == A_SCALE;
    tb_decode_params job = {
        .from = is_a ? p->a_scale : tb_view_transposed(p->b_scale), .by_columns = true, .line_shift = 7};
    if (which == A || which == B)
        job = factor_job(r, p, is_a);
    bool keeps_depth = job.line_shift || (tb_dtype_is_fp4(job.from.dtype) && !job.converts);
    job.to = (tileblas_matrix){.rows = is_a ? p->m : p->n,
                               .cols = keeps_depth ? job.from.cols : p->k,
                               .batch_count = job.from.batch_stride || job.scale.batch_stride ? p->count : 1,
                               .dtype = job.converts ? r.dtype : job.from.dtype,
                               .conjugate = job.from.conjugate};
    return job;
}

static double bytes_of(const tb_decode_params *job) {
    tileblas_matrix lines = job->by_columns ? tb_view_transposed(job->to) : job->to;
    double line = ceil((double)lines.cols * (double)tb_dtype_size(lines.dtype) / LINE_ALIGNMENT);
    return line * LINE_ALIGNMENT * (double)lines.rows * (double)lines.batch_count;
}

static void lay_out(tb_decode_params *job, void *memory) {
    tileblas_matrix lines = job->by_columns ? tb_view_transposed(job->to) : job->to;
    int64_t size = tb_dtype_size(lines.dtype);
    lines.data = memory;
    lines.col_stride = 1;
    lines.row_stride = tb_round_up(lines.cols, LINE_ALIGNMENT / size);
    lines.batch_stride = lines.rows * lines.row_stride;
    job->to = tb_view_normalized(job->by_columns ? tb_view_transposed(lines) : lines);
    job->vectors_per_line = tb_ceil_div(lines.cols * size, 16);
    job->vectors = lines.batch_count * lines.rows * job->vectors_per_line;
}

static double panel_bytes(const void *context, const tb_problem *panel) {
    recipe r = *(const recipe *)context;
    double bytes = writes_sums(r, panel) ? (double)tb_sums_bytes(panel, 1) : 0;
    for (part which = 0; which < PART_COUNT; which++) {
        tb_decode_params job = job_for(r, panel, which);
        bytes += r.parts >> which & 1 ? bytes_of(&job) : 0;
    }
    return bytes;
}

// A panel's copies, and what is left to do with them.
typedef struct steps {
    tb_decode_params jobs[PART_COUNT]; // an unused one has no vectors
    tb_problem plain, product;         // the same, unless the product only writes sums
} steps;

static void point_at(tb_problem *p, part which, tileblas_matrix copy) {
    switch (which) {
    case A:
        p->a = copy;
        p->gather = NULL;
        p->gathers_k = false;
        p->a_kept = NULL;
        break;
    case B:
        p->b = tb_view_transposed(copy);
        p->b_kept = NULL;
        break;
    case A_SCALE:
        p->a_scale = copy;
        p->a_scale_layout = TB_SCALE_BY_LINE;
        break;
    default: p->b_scale = tb_view_transposed(copy); p->b_scale_layout = TB_SCALE_BY_LINE;
    }
}

// A prediction's memory is tb_nowhere, which stands for every address.
static void find_steps(recipe r, const tb_problem *panel, char *memory, steps *s) {
    *s = (steps){.plain = *panel};
    for (part which = 0; which < PART_COUNT; which++) {
        if (!(r.parts >> which & 1))
            continue;
        tb_decode_params *job = &s->jobs[which];
        *job = job_for(r, panel, which);
        lay_out(job, memory);
        point_at(&s->plain, which, job->to);
        memory += memory == tb_nowhere ? 0 : (size_t)bytes_of(job);
    }
    if (r.dtype) {
        point_at(&s->plain, A_SCALE, (tileblas_matrix){0});
        point_at(&s->plain, B_SCALE, (tileblas_matrix){0});
        // TF32 has the bits of f16, and the range of e8m0.
        s->plain.precision = has_f32_scale(panel) ? TILEBLAS_PRECISION_AUTO : TILEBLAS_PRECISION_TF32;
    }
    s->product = tb_problem_by_rows(&s->plain);
    if (writes_sums(r, panel)) {
        tileblas_matrix sums = tb_sums_view(panel, 1);
        sums.data = memory;
        s->product = tb_problem_into_sums(&s->plain, sums);
    }
}

// Neither the kernel nor the last pass knows the groups.
static bool can_follow(recipe r, const tb_problem *p) {
    if (writes_sums(r, p) && (tb_has_swiglu(p) || (p->batching == TB_RAGGED_M && p->bias.data)))
        return false;
    return !r.dtype || !((tb_is_ragged(p) && p->a_scale.batch_stride) ||
                         (p->batching == TB_RAGGED_K && p->b_scale.batch_stride));
}

static double seconds_of(const tb_decode_params *job, const tb_device *device) {
    if (!job->vectors)
        return 0;
    const struct tb_decode_costs *c = &tb_costs_of(device)->decode;
    double bytes = 16 * (double)job->vectors, elements = bytes / (double)tb_dtype_size(job->to.dtype);
    double clocks = job->converts_runs ? c->run_element_clocks : c->lone_element_clocks;
    double working = job->moves_vectors ? 0 : elements * clocks / (device->sm_count * device->clock_hz);
    double read = elements * (double)tb_dtype_size(job->from.dtype);
    return c->start_seconds + fmax(tb_traffic_seconds(read + bytes, c->share_of_bandwidth, device), working);
}

// Weights are kept in FP4 to save memory, so a copy that Hopper could do without has to gain a good deal.
static double handicap_of(recipe r, const tb_problem *p, const tb_device *device) {
    bool could_widen = (tb_dtype_is_fp4(p->a.dtype) && p->b.dtype == r.dtype) ||
                       (tb_dtype_is_fp4(p->b.dtype) && p->a.dtype == r.dtype);
    return could_widen && tb_native_backend(device) == TILEBLAS_BACKEND_SM90 ? 0.5 : 0;
}

static tb_prediction predict_with(recipe r, const tb_problem *problem, const tb_target *target) {
    if (!can_follow(r, problem))
        return tb_refused(tb_wrong_kind);
    tb_panels panels = tb_plan_panels(problem, target, panel_bytes, &r);
    if (!panels.fit)
        return tb_refused("the plain copy that it needs of a factor exceeds the workspace limit or 16 GiB");
    steps s;
    find_steps(r, &panels.first, tb_nowhere, &s);
    tb_prediction prediction = target->table->predict(&s.product, &panels.rest);
    for (part which = 0; which < PART_COUNT; which++)
        tb_add_pass(&prediction, seconds_of(&s.jobs[which], target->device));
    if (writes_sums(r, problem))
        tb_add_pass(&prediction, tb_finish_seconds(&s.plain, 1, target->device));
    prediction.seconds *= panels.shares;
    prediction.handicap += handicap_of(r, problem, target->device);
    return prediction;
}

static tb_prediction plan(const tb_problem *problem, const tb_target *target, recipe *best_recipe) {
    tb_prediction best = tb_refused(tb_wrong_kind);
    recipe last = {0};
    for (extent e = 0; e < EXTENT_COUNT; e++) {
        recipe r = recipe_for(problem, e);
        if (r.parts == last.parts && r.dtype == last.dtype)
            continue;
        last = r;
        tb_prediction prediction = predict_with(r, problem, target);
        if (tb_is_better(&prediction, &best)) {
            best = prediction;
            *best_recipe = r;
        }
    }
    return best;
}

static tb_prediction predict(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    return plan(problem, target, &(recipe){0});
}

static tileblas_status run_panel(void *context, const tb_problem *panel, void *workspace,
                                 const tb_target *rest) {
    static tb_function decode = {.image = tb_decode_image, .name = "tb_decode", .only_prepares = true};
    recipe r = *(const recipe *)context;
    steps s;
    find_steps(r, panel, workspace, &s);
    for (part which = 0; which < PART_COUNT; which++) {
        tb_grid grid = {.blocks = (unsigned)tb_ceil_div(s.jobs[which].vectors, TB_DECODE_THREADS),
                        .threads = TB_DECODE_THREADS};
        if (grid.blocks)
            TB_TRY(tb_launch(&decode, grid, &s.jobs[which], rest));
    }
    if (!writes_sums(r, panel))
        return rest->table->run(&s.product, rest);
    tb_target inner = *rest;
    inner.has_written = NULL;
    inner.output_is_on_peer = false;
    TB_TRY(rest->table->run(&s.product, &inner));
    return tb_finish(&s.plain, s.product.d, 1, rest);
}

static tileblas_status launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    recipe r = {0};
    (void)plan(problem, target, &r);
    tb_panels panels = tb_plan_panels(problem, target, panel_bytes, &r);
    return tb_for_each_panel(problem, &panels, target, run_panel, &r);
}

static const tb_kernel row = {"decode",
                              TB_ON_ANY_GPU,
                              TB_FACTOR_TYPES,
                              TB_CAN_DECODE | TB_CAN_ANY_SWIGLU | TB_CAN_FUSE | TB_CAN_SCALE |
                                  TB_CAN_SCALE_BLOCKS | TB_CAN_MISALIGN_COMPLEX | TB_CAN_READ_SCALARS |
                                  TB_CAN_RAGGED_M | TB_CAN_RAGGED_K | TB_CALLS_TABLE,
                              NULL,
                              predict,
                              launch};

const tb_kernel_list tb_decode_method = {&row, 1};
