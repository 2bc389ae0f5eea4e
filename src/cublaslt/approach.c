#include "cublaslt/approach.h"

#include "cublaslt/cost.h"
#include "cublaslt/matmul.h"
#include "gpu/costs.h"
#include "gpu/runtime/gpu.h"
#include "methods/split_k.h"

enum {
    LARGEST_SIDE = INT32_MAX - 256, // leaves room to pad a leading dimension
    FIRST_CAPABILITY_WITH_FP8 = 89,
    FIRST_DEPTH_TO_OVERFLOW_I32 = 1 << 17,
};

static const double fetch_seconds = 30e-6; // the wait for group sizes, and the idle GPU after it

static bool is_8_bit(const tb_problem *problem) {
    return tb_dtype_size(problem->a.dtype) == 1;
}

static bool depths_are_multiples(const tb_problem *problem, int64_t unit) {
    if (problem->batching != TB_RAGGED_K)
        return problem->k % unit == 0;
    if (!problem->host_group_sizes)
        return false;
    for (int64_t group = 0, left = problem->k; group < problem->count; group++) {
        int64_t size = tb_group_size(problem->host_group_sizes, problem->sizes_are_ends, group, left);
        if (size % unit)
            return false;
        left -= size;
    }
    return true;
}

static const char *refusal_of_8_bit(const tb_problem *problem, const tb_device *device) {
    if (problem->a.dtype == TILEBLAS_I8) {
        if (problem->k >= FIRST_DEPTH_TO_OVERFLOW_I32)
            return "cuBLASLt may saturate i32 sums that should wrap";
        // For other depths it mostly has no algorithm, and sometimes one that sums the padding too.
        return depths_are_multiples(problem, 4)
                   ? NULL
                   : "cuBLASLt needs an i8 product's k to be a known multiple of 4";
    }
    if (device->capability < FIRST_CAPABILITY_WITH_FP8)
        return "cuBLASLt has no FP8 products on this GPU";
    if (problem->a.dtype == TILEBLAS_F8E5M2 && problem->b.dtype == TILEBLAS_F8E5M2)
        return "cuBLASLt has no product of e5m2 with e5m2";
    if (tb_has_block_scales(problem))
        return "the cuBLASLt fallback takes no block scales";
    return depths_are_multiples(problem, 16) && problem->n % 4 == 0
               ? NULL
               : "cuBLASLt needs an FP8 product's n and k to be known multiples of 4 and 16";
}

static const char *refusal_of(const tb_problem *problem, const tb_target *target) {
    if (tb_lacks_host_sizes(problem) && target->capturing)
        return "cuBLASLt needs the group sizes on the host, and cannot wait for them during capture";
    if (problem->m > LARGEST_SIDE || problem->n > LARGEST_SIDE || problem->k > LARGEST_SIDE)
        return "cuBLASLt needs sizes that fit in 32 bits";
    return is_8_bit(problem) && problem->k > 0 ? refusal_of_8_bit(problem, target->device) : NULL;
}

static bool has_order(const tileblas_matrix *view, tb_copy order) {
    tileblas_matrix lines = order == TB_COPY_ROW_MAJOR ? *view : tb_view_transposed(*view);
    return !tb_is_by_pointers(view) && tb_lt_row_major_ld(&lines);
}

// The power of two, up to the best alignment, that divides every number ORed into `bytes`.
static int64_t alignment_of(int64_t bytes) {
    bytes |= TB_LT_BEST_ALIGNMENT;
    return bytes & -bytes;
}

// Of a copy, which has nothing but the length of its lines to spoil it.
static int64_t copy_alignment(const tileblas_matrix *view, tb_copy order) {
    return alignment_of((order == TB_COPY_ROW_MAJOR ? view->cols : view->rows) * tb_dtype_size(view->dtype));
}

// For a view that has an order.
static int64_t view_alignment(const tileblas_matrix *view) {
    tileblas_matrix lines = has_order(view, TB_COPY_ROW_MAJOR) ? *view : tb_view_transposed(*view);
    return alignment_of((tb_lt_row_major_ld(&lines) | lines.cols) * tb_dtype_size(view->dtype) |
                        tb_lt_alignment(view));
}

static bool is_aligned(const tileblas_matrix *view) {
    return view_alignment(view) == TB_LT_BEST_ALIGNMENT;
}

// Whether cuBLASLt's own epilogue gives the result that the contract asks for.
static bool has_epilogue(const tb_problem *problem) {
    tileblas_dtype factor = problem->a.dtype, output = problem->d.dtype;
    if (tb_is_fused(problem) || problem->c.conjugate || problem->alpha_at || problem->beta_at ||
        problem->structure == TB_TRIANGULAR_OUTPUT)
        return false;
    if (output == TILEBLAS_I32)
        return problem->alpha.re == 1 && !problem->c.data;
    // Some of its kernels round the product to 16 bits before they add c.
    return !tb_dtype_is_half(output) || (!problem->c.data && (factor == output || tb_dtype_is_fp8(factor)));
}

static bool can_write(const tb_problem *problem, tb_copy order, bool align) {
    const tileblas_matrix *c = problem->c.data ? &problem->c : &problem->d, *d = &problem->d;
    if (!has_epilogue(problem) || (is_8_bit(problem) && order != TB_COPY_ROW_MAJOR))
        return false;
    return has_order(d, order) && has_order(c, order) && !c->batch_stride == !d->batch_stride &&
           (!align || (is_aligned(c) && is_aligned(d)));
}

// 8-bit factors must be contiguous along k, which is the order `along_k`. cuBLASLt conjugates only what it
// also transposes, which is a factor in the order `turned`.
static tb_copy copy_for(const tileblas_matrix *view, tb_copy along_k, tb_copy turned, bool align) {
    if (tb_dtype_size(view->dtype) == 1)
        return has_order(view, along_k) && is_aligned(view) ? TB_NO_COPY : along_k;
    tb_copy order = tb_copy_like(view),
            other = order == TB_COPY_ROW_MAJOR ? TB_COPY_COL_MAJOR : TB_COPY_ROW_MAJOR;
    if (align && copy_alignment(view, other) > copy_alignment(view, order))
        order = other;
    bool readable = view->conjugate ? has_order(view, turned)
                                    : has_order(view, order) || (!align && has_order(view, other));
    return readable && !(align && view_alignment(view) < copy_alignment(view, order)) ? TB_NO_COPY : order;
}

static tb_repack repack_for(const tb_problem *problem, bool transposed, bool align) {
    tb_copy turned = transposed ? TB_COPY_ROW_MAJOR : TB_COPY_COL_MAJOR;
    tb_repack repack = {.a = copy_for(&problem->a, TB_COPY_ROW_MAJOR, turned, align),
                        .b = copy_for(&problem->b, TB_COPY_COL_MAJOR, turned, align)};
    if (problem->structure == TB_TRIANGULAR && !repack.a)
        repack.a = is_8_bit(problem) ? TB_COPY_ROW_MAJOR : tb_copy_like(&problem->a);
    if (problem->structure == TB_SYMMETRIC)
        repack.a = TB_COPY_ROW_MAJOR;
    if (tb_is_in_place(problem) && !repack.b)
        repack.b = is_8_bit(problem) ? TB_COPY_COL_MAJOR : tb_copy_like(&problem->b);
    return repack;
}

// The copies come first, then the sums of one call.
static double panel_bytes(const void *context, const tb_problem *panel) {
    const tb_lt_approach *approach = context;
    if (!tb_is_ragged(panel) && panel->count > TB_LT_MAX_BATCH)
        return 0x1p64 * (double)panel->count; // beyond any limit, and less for fewer
    double sums = approach->writes_sums ? (double)tb_sums_bytes(panel, 1) : 0;
    return tb_repack_bytes(approach->repack, panel) +
           (panel->batching == TB_RAGGED_K ? sums / (double)panel->count : sums);
}

static int64_t final_alignment(const tb_problem *problem, const tb_lt_approach *approach) {
    const tileblas_matrix *a = &problem->a, *b = &problem->b, *d = &problem->d;
    int64_t bytes = (approach->repack.a ? copy_alignment(a, approach->repack.a) : view_alignment(a)) |
                    (approach->repack.b ? copy_alignment(b, approach->repack.b) : view_alignment(b));
    if (!approach->writes_sums)
        bytes |= view_alignment(d) | view_alignment(problem->c.data ? &problem->c : d);
    // The output's lines count in the factors' elements, even where its own are wider.
    int64_t size = is_8_bit(problem) ? 4 : tb_dtype_size(a->dtype);
    return alignment_of(bytes | (approach->transposed ? problem->m : problem->n) * size);
}

static double seconds_of(const tb_problem *problem, const tb_lt_approach *approach, const tb_device *device) {
    const tb_problem *panel = &approach->panels.first;
    tileblas_dtype output = approach->writes_sums ? tb_sum_dtype(problem->a.dtype) : problem->d.dtype;
    double seconds = tb_repack_seconds(approach->repack, panel, device) + tb_repair_seconds(panel, device) +
                     tb_lt_seconds(panel, output, approach->alignment, device);
    if (approach->writes_sums && tb_is_ragged(problem))
        seconds += (double)problem->count * tb_costs_of(device)->finish.group_seconds; // a launch each
    return approach->panels.shares *
           (seconds + (approach->writes_sums ? tb_finish_seconds(panel, 1, device) : 0));
}

// With `align`, a matrix that cuBLASLt could take only with its slow kernels goes through workspace too.
static tb_lt_approach approach_with(const tb_problem *problem, const tb_target *target, bool align) {
    tb_lt_approach approach = {0};
    if (problem->k > 0) {
        bool is_local = !target->output_is_on_peer; // cuBLASLt promises nothing of another GPU's memory
        bool direct = is_local && can_write(problem, TB_COPY_ROW_MAJOR, align);
        approach.transposed = is_local && !direct && can_write(problem, TB_COPY_COL_MAJOR, align);
        approach.writes_sums = !direct && !approach.transposed;
        approach.repack = repack_for(problem, approach.transposed, align);
        approach.alignment = final_alignment(problem, &approach);
    }
    approach.panels = tb_plan_panels(problem, target, panel_bytes, &approach);
    if (!approach.panels.fit)
        approach.refusal = "the copies and sums that cuBLASLt needs exceed the workspace limit";
    else
        approach.seconds = problem->k ? seconds_of(problem, &approach, target->device)
                                      : tb_finish_seconds(problem, 0, target->device);
    return approach;
}

tb_lt_approach tb_lt_approach_to(const tb_problem *problem, const tb_target *target) {
    const char *refusal = refusal_of(problem, target);
    if (refusal)
        return (tb_lt_approach){.refusal = refusal};
    tb_lt_approach best = approach_with(problem, target, is_8_bit(problem));
    if (!best.refusal && problem->k > 0 && !is_8_bit(problem) && best.alignment < TB_LT_BEST_ALIGNMENT) {
        tb_lt_approach aligned = approach_with(problem, target, true);
        int forced = target->forced.variant; // 1 for the operands as they are, 2 for aligned copies
        if (!aligned.refusal && (forced ? forced == 2 : aligned.seconds < best.seconds))
            best = aligned;
    }
    best.seconds += tb_lacks_host_sizes(problem) ? fetch_seconds : 0;
    return best;
}
