#include "sm90/small.h"

#include "core/error.h"
#include "gpu/costs.h"
#include "gpu/kernels/layout.h"
#include "gpu/runtime/launch.h"
#include "sm90/small_params.h"

TB_DECLARE_IMAGE(tb_sm90_small_image);

struct tb_small_shape {
    int tile_n, blocks_per_sm;
    tb_function function;
};

#define SHAPE(kernel, ...)                                                                                   \
    tb_small_shape kernel = {__VA_ARGS__, {.image = tb_sm90_small_image, .name = #kernel}};
TB_SMALL_SHAPES(SHAPE)

enum {
    RUN_BYTES = TB_SMALL_RUN * sizeof(float),
    UNIT = 8, // elements in a copy
    LOWEST_TILE = 16,
    DEEPEST_K = 1 << 27, // the kernel counts it eightfold
};

// ---- A launch ----

// A factor with k along its rows.
static bool can_copy(tileblas_matrix view) {
    tileblas_matrix lines = tb_has_aligned_rows(&view) ? view : tb_view_transposed(view);
    return tb_has_aligned_rows(&lines) && tb_abs(lines.row_stride) <= INT32_MAX / 2;
}

static tb_small_factor factor_of(tileblas_matrix view) {
    bool mn_major = !tb_has_aligned_rows(&view);
    return (tb_small_factor){view.data, 2 * view.batch_stride,
                             (int32_t)(2 * (mn_major ? view.col_stride : view.row_stride)), mn_major};
}

// The product as the kernel sees it: d, or d^T = b^T a^T.
typedef struct product {
    tb_small_factor a, b;
    int32_t m, n, steps;
    bool d_col_major;
} product;

static product product_of(const tb_problem *p, bool transposed) {
    tb_small_factor a = factor_of(p->a), b = factor_of(tb_view_transposed(p->b));
    int32_t steps = (int32_t)tb_ceil_div(p->k, TB_SMALL_DEPTH);
    tileblas_matrix d = transposed ? tb_view_transposed(p->d) : p->d;
    bool d_col_major = !tb_is_denser_along_rows(&d);
    return transposed ? (product){b, a, (int32_t)p->n, (int32_t)p->m, steps, d_col_major}
                      : (product){a, b, (int32_t)p->m, (int32_t)p->n, steps, d_col_major};
}

typedef struct plan {
    bool transposed;
    int ranks, height;
    double seconds;
} plan;

// Of a block's shared memory.
typedef struct layout {
    int32_t stages, stage_bytes, runs, share, inbox, bytes;
} layout;

// It takes at most half an SM, so that a launch sets itself up, and prefetches, beside the one before.
static layout lay_out(const product *p, int tile_n, plan how) {
    layout l;
    l.runs = (p->d_col_major ? tb_min32(tile_n, p->n) * TB_SMALL_ROWS : tb_min32(how.height, p->m) * tile_n) /
             TB_SMALL_RUN;
    l.share = (l.runs + 2 * how.ranks - 1) / (2 * how.ranks) * 2; // whole sectors of an f32 d
    int inbox_bytes = how.ranks > 1 ? how.ranks * l.share * RUN_BYTES : 0;

    // Where n is contiguous, a line has room for 64 of it.
    l.stage_bytes = (TB_SMALL_ROWS + (p->b.mn_major && tile_n < 64 ? 64 : tile_n)) * TB_BLOCK_BYTES;
    int room = TB_SM_SHARED_BYTES / 2 - TB_SYSTEM_SHARED_BYTES - TB_SM90_CONTROL_BYTES - inbox_bytes;
    l.stages = tb_min32(tb_min32(room / l.stage_bytes, TB_SMALL_MOST_STAGES),
                        (p->steps + how.ranks - 1) / how.ranks);
    int sums_bytes = (p->d_col_major ? tile_n : TB_SMALL_ROWS) * TB_SMALL_PITCH(tile_n, p->d_col_major) *
                     (int)sizeof(float);
    l.inbox = TB_SM90_CONTROL_BYTES + (int32_t)tb_max((int64_t)l.stages * l.stage_bytes, sums_bytes);
    l.bytes = l.inbox + inbox_bytes;
    return l;
}

// The part of the factors that is prefetched. More would only compete with the launch before, and so would
// any of a stream that is too long for its start to matter.
static double warm_share(const tb_problem *p, const tb_device *device) {
    double bytes = tb_view_bytes(&p->a) + tb_view_bytes(&p->b), l2 = (double)device->l2_bytes;
    return bytes > l2 ? 0 : fmin(l2 / 8 / bytes, 1);
}

// ---- Its time ----

// What all plans of a row have in common.
typedef struct setting {
    const tb_small_shape *shape;
    const tb_problem *problem;
    const tb_device *device;
    const struct tb_small_costs *c;
    double latency_clocks, output_clocks, traffic_seconds, other_seconds;
} setting;

static setting setting_of(const tb_small_shape *shape, const tb_problem *p, const tb_device *device) {
    const struct tb_small_costs *c = &tb_costs_of(device)->small;
    int addends = (p->c.data != NULL) + (p->bias.data != NULL);
    double col_clocks = c->col_clocks + addends * c->addend_col_clocks +
                        (p->activation > TILEBLAS_RELU ? c->activation_col_clocks : 0);
    tileblas_matrix lines_of_d = tb_along_dense_side(&p->d);
    col_clocks += tb_has_aligned_rows(&lines_of_d) ? 0 : c->odd_col_clocks;
    double traffic = tb_traffic_seconds(tb_problem_bytes(p), 1, device);
    return (setting){
        shape,
        p,
        device,
        c,
        .latency_clocks = c->latency_clocks + (1 - warm_share(p, device)) * c->cold_latency_clocks,
        .output_clocks = c->tile_clocks + addends * c->addend_clocks + col_clocks * shape->tile_n,
        .traffic_seconds = traffic / c->share_of_bandwidth,
        .other_seconds = c->exposed_traffic * traffic + tb_write_seconds(&c->writes, p, device)};
}

// What a mean tile copies of a factor in a step, in aligned lines of 128 bytes that would take as long.
static double lines_of(const struct tb_small_costs *c, const tb_small_factor *factor, int extent, int tile) {
    int tiles = (extent + tile - 1) / tile;
    double lines = (double)extent / tiles;
    intptr_t offset = (intptr_t)factor->data | factor->line_bytes;
    if (factor->mn_major) {
        lines += lines < 64 ? c->short_lines * (64 - lines) : 0;
        offset |= tiles > 1 ? 2 * tile : 0;
    }
    if (offset % TB_BLOCK_BYTES == 0)
        return lines;
    return lines * (offset % 32 == 0 ? c->straddling_lines : c->straddling_sectors);
}

static double seconds_of(const setting *s, const product *p, plan how, double tiles) {
    const struct tb_small_costs *c = s->c;
    int tile_n = s->shape->tile_n, steps = (p->steps + how.ranks - 1) / how.ranks;
    layout l = lay_out(p, tile_n, how);
    double blocks = tiles * how.ranks, per_sm = ceil(blocks / tb_sms_for_clusters(how.ranks, s->device));
    double load = blocks / per_sm / s->device->sm_count;
    double waves = ceil(
        per_sm / tb_min32(s->shape->blocks_per_sm, TB_SM_SHARED_BYTES / (l.bytes + TB_SYSTEM_SHARED_BYTES)));

    double output = s->output_clocks;
    if (how.ranks > 1) {
        output += c->join_col_clocks * tile_n + c->join_block_clocks * how.ranks;
        per_sm += c->uneven_clusters * load;
    }
    double lines = lines_of(c, &p->a, p->m, how.height) + lines_of(c, &p->b, p->n, tile_n);
    double busy = per_sm * (steps * lines * tb_overlapped(c->line_clocks, load * c->l2_line_clocks) + output);
    double step =
        steps > l.stages ? tb_overlapped(c->step_clocks, s->latency_clocks / (l.stages - 1)) : c->step_clocks;
    double working = tb_overlapped(busy, waves * (steps * step + output)) / s->device->clock_hz;
    working *= 1 + c->throttling * load;
    return fmax(working + s->other_seconds, s->traffic_seconds + c->exposed_work * working);
}

// The lowest tile that still gives each block an SM of its own.
static int shortened_height(const product *p, int64_t tile_columns, int ranks, const tb_device *device) {
    int64_t tiles_down = tb_sms_for_clusters(ranks, device) / (tile_columns * ranks);
    int64_t height = tiles_down ? tb_round_up(tb_ceil_div(p->m, tiles_down), UNIT) : TB_SMALL_ROWS;
    return (int)tb_min(tb_max(height, LOWEST_TILE), TB_SMALL_ROWS);
}

static void improve(plan *best, const setting *s, bool transposed, int forced) {
    product p = product_of(s->problem, transposed);
    int64_t tile_columns = tb_ceil_div(p.n, s->shape->tile_n) * s->problem->count;
    int64_t tiles = tb_ceil_div(p.m, TB_SMALL_ROWS) * tile_columns;
    if (tiles > TB_SMALL_MOST_TILES)
        return;
    int64_t most_ranks = tb_min(tb_min(p.steps, TB_SMALL_LARGEST_CLUSTER), 2 * s->device->sm_count / tiles);
    for (int ranks = 1; ranks == 1 || (ranks <= most_ranks && tb_cluster_fits(ranks, s->device)); ranks++) {
        const int heights[] = {TB_SMALL_ROWS, shortened_height(&p, tile_columns, ranks, s->device)};
        for (int i = 0; i < (heights[1] < tb_min32(p.m, TB_SMALL_ROWS) ? 2 : 1); i++) {
            if (!tb_is_open(forced, ranks + transposed * TB_SMALL_TRANSPOSED + i * TB_SMALL_SHORTENED))
                continue;
            plan how = {transposed, ranks, heights[i], 0};
            how.seconds = seconds_of(s, &p, how, (double)(tb_ceil_div(p.m, how.height) * tile_columns));
            *best = how.seconds < best->seconds ? how : *best;
        }
    }
}

// It has no ranks if there is none.
static plan plan_for(const tb_small_shape *shape, const tb_problem *p, const tb_target *target) {
    setting s = setting_of(shape, p, target->device);
    plan best = {.seconds = INFINITY};
    improve(&best, &s, false, target->forced.variant);
    improve(&best, &s, true, target->forced.variant);
    best.seconds += s.c->start_seconds + s.c->miss_seconds * tb_miss_rate(p, target->device);
    return best;
}

// ---- The row ----

tb_prediction tb_small_predict(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    if (!can_copy(problem->a) || !can_copy(tb_view_transposed(problem->b)))
        return tb_refused(tb_wrong_kind); // the method `repack` has more to say
    bool fits = problem->k < DEEPEST_K && tb_schedule_fits(problem, TB_SMALL_ROWS, TB_SMALL_ROWS);
    plan how = fits ? plan_for(kernel->config, problem, target) : (plan){0};
    return how.ranks ? tb_takes(how.seconds) : tb_refused(tb_wrong_kind);
}

tileblas_status tb_small_launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    tb_small_shape *shape = (tb_small_shape *)kernel->config;
    plan how = plan_for(shape, problem, target);
    if (how.ranks < 1 || how.height < 1)
        return tb_fail(TILEBLAS_UNSUPPORTED, "%s has no plan for this product", kernel->name);
    product p = product_of(problem, how.transposed);
    layout l = lay_out(&p, shape->tile_n, how);
    tileblas_matrix lines_of_d = tb_along_dense_side(&problem->d);
    bool d_is_aligned = tb_has_aligned_rows(&lines_of_d);
    tb_small_params params = {
        .a = p.a,
        .b = p.b,
        .tiles_m = tb_make_divisor(tb_ceil_div(p.m, how.height)),
        .tiles_n = tb_make_divisor(tb_ceil_div(p.n, shape->tile_n)),
        .m = p.m,
        .n = p.n,
        .k = (int32_t)problem->k,
        .height = how.height,
        .ranks = how.ranks,
        .steps = p.steps / how.ranks,
        .long_ranks = p.steps % how.ranks,
        .stages = l.stages,
        .stage_bytes = l.stage_bytes,
        .warm_steps = (int32_t)fmin(ceil(warm_share(problem, target->device) * p.steps / how.ranks), 32),
        .mma = (problem->a.dtype == TILEBLAS_F16 ? TB_MMA_F16_K_K : TB_MMA_BF16_K_K) + 2 * p.a.mn_major +
               p.b.mn_major,
        .runs = l.runs,
        .share = tb_make_divisor(l.share),
        .inbox = (uint32_t)l.inbox,
        .d_col_major = p.d_col_major,
        .d_is_aligned = d_is_aligned,
        .only_rounds = d_is_aligned && problem->d.dtype == problem->a.dtype && problem->alpha.re == 1 &&
                       !problem->c.data && !tb_is_fused(problem),
        .problem = how.transposed ? tb_problem_transposed(problem) : *problem,
    };
    tb_grid grid = {.blocks =
                        (unsigned)(problem->count * params.tiles_m.value * params.tiles_n.value * how.ranks),
                    .threads = TB_SMALL_THREADS,
                    .cluster = (unsigned)how.ranks,
                    .shared_bytes = (size_t)l.bytes};
    return tb_launch(&shape->function, grid, &params, target);
}
