#include "sm90/small.h"

#include "core/error.h"
#include "gpu/costs.h"
#include "gpu/kernels/layout.h"
#include "sm90/small_plan.h"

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
};

// ---- A launch ----

// Of a block's shared memory.
typedef struct layout {
    int32_t stages, stage_bytes, runs, share, inbox, bytes;
} layout;

static layout lay_out(const tb_small_product *p, int tile_n, tb_small_plan how) {
    layout l;
    l.runs = (p->d_col_major ? tb_min32(tile_n, p->n) * TB_SMALL_ROWS : tb_min32(how.height, p->m) * tile_n) /
             TB_SMALL_RUN;
    l.share = (l.runs + 2 * how.ranks - 1) / (2 * how.ranks) * 2; // whole sectors of an f32 d
    int inbox_bytes = how.ranks > 1 ? how.ranks * l.share * RUN_BYTES : 0;

    // Where n is contiguous, a line has room for 64 of it.
    l.stage_bytes = (TB_SMALL_ROWS + (p->b.mn_major && tile_n < 64 ? 64 : tile_n)) * TB_BLOCK_BYTES;
    int room = tb_small_room(false) - inbox_bytes;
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
    col_clocks += p->d.dtype == TILEBLAS_F32 ? c->wide_col_clocks : 0;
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
        lines += lines < 64 ? (tile < 64 ? c->short_lines : c->short_lines_past_l1) * (64 - lines) : 0;
        offset |= tiles > 1 ? 2 * tile : 0;
    }
    if (offset % TB_BLOCK_BYTES == 0)
        return lines;
    return lines * (offset % 32 == 0 ? c->straddling_lines : c->straddling_sectors);
}

static double seconds_of(const setting *s, const tb_small_product *p, tb_small_plan how, double tiles) {
    const struct tb_small_costs *c = s->c;
    int tile_n = s->shape->tile_n, steps = (p->steps + how.ranks - 1) / how.ranks;
    layout l = lay_out(p, tile_n, how);
    double blocks = tiles * how.ranks, per_sm = tb_blocks_on_busiest_sm(blocks, how.ranks, s->device);
    double load = blocks / per_sm / s->device->sm_count;
    double waves = ceil(
        per_sm / tb_min32(s->shape->blocks_per_sm, TB_SM_SHARED_BYTES / (l.bytes + TB_SYSTEM_SHARED_BYTES)));

    double output = s->output_clocks;
    if (how.ranks > 1) {
        output += c->join_col_clocks * tile_n + c->join_block_clocks * how.ranks;
        per_sm += c->uneven_clusters * load + tb_uneven_blocks(blocks, how.ranks, per_sm, s->device);
    }
    double lines = lines_of(c, &p->a, p->m, how.height) + lines_of(c, &p->b, p->n, tile_n);
    double busy = per_sm * (steps * lines * tb_overlapped(c->line_clocks, load * c->l2_line_clocks) + output);
    double step =
        steps > l.stages ? tb_overlapped(c->step_clocks, s->latency_clocks / (l.stages - 1)) : c->step_clocks;
    double working = tb_overlapped(busy, waves * (steps * step + output)) / s->device->clock_hz;
    working *= 1 + c->throttling * load;
    bool a_is_larger = p->m > p->n;
    double readers = a_is_larger ? ceil((double)p->n / tile_n) : ceil((double)p->m / how.height);
    double slowdown = 1 + c->rereading * fmin(readers - 1, 2) + c->idle_traffic * (1 - load);
    return fmax(working + s->other_seconds, s->traffic_seconds * slowdown + c->exposed_work * working);
}

// The lowest tile that still gives each block an SM of its own.
static int shortened_height(const tb_small_product *p, int64_t tile_columns, int ranks,
                            const tb_device *device) {
    int64_t tiles_down = tb_clusters_that_fit(ranks, 1, device) / tile_columns;
    int64_t height = tiles_down ? tb_round_up(tb_ceil_div(p->m, tiles_down), UNIT) : TB_SMALL_ROWS;
    return (int)tb_min(tb_max(height, LOWEST_TILE), TB_SMALL_ROWS);
}

static void improve(tb_small_plan *best, const setting *s, bool transposed, int forced) {
    tb_small_product p = tb_small_product_of(s->problem, transposed, TB_SMALL_DEPTH);
    int64_t tile_columns = tb_ceil_div(p.n, s->shape->tile_n) * s->problem->count;
    int64_t tiles = tb_ceil_div(p.m, TB_SMALL_ROWS) * tile_columns;
    if (tiles > TB_SMALL_MOST_TILES)
        return;
    int64_t most_ranks = tb_min(tb_min(p.steps, TB_SMALL_LARGEST_CLUSTER), 2 * s->device->sm_count / tiles);
    for (int ranks = 1; ranks == 1 || (ranks <= most_ranks && tb_cluster_fits(ranks, s->device)); ranks++) {
        const int heights[] = {TB_SMALL_ROWS, shortened_height(&p, tile_columns, ranks, s->device)};
        for (int i = 0; i < (heights[1] < tb_min32(p.m, TB_SMALL_ROWS) ? 2 : 1); i++) {
            tb_small_plan how = tb_make_small_plan(transposed, ranks, heights[i], i);
            if (!tb_is_open(forced, how.number))
                continue;
            how.seconds = seconds_of(s, &p, how, (double)(tb_ceil_div(p.m, how.height) * tile_columns));
            *best = how.seconds < best->seconds ? how : *best;
        }
    }
}

static tb_small_plan plan_for(const tb_small_shape *shape, const tb_problem *p, const tb_target *target) {
    setting s = setting_of(shape, p, target->device);
    tb_small_plan best = {.seconds = INFINITY};
    improve(&best, &s, false, target->forced.variant);
    improve(&best, &s, true, target->forced.variant);
    best.seconds += s.c->start_seconds + s.c->miss_seconds * tb_miss_rate(p, target->device);
    return best;
}

// ---- The row ----

static bool is_in_units(tileblas_matrix view) {
    tileblas_matrix turned = tb_view_transposed(view);
    return tb_has_aligned_rows(&view) || tb_has_aligned_rows(&turned);
}

tb_prediction tb_small_predict(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    // The method `repack` has more to say of other factors.
    bool fits = tb_small_can_count(problem) && is_in_units(problem->a) && is_in_units(problem->b);
    tb_small_plan how = fits ? plan_for(kernel->config, problem, target) : (tb_small_plan){0};
    return how.ranks ? tb_takes_with(how.number, how.seconds) : tb_refused(tb_wrong_kind);
}

tileblas_status tb_small_launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    tb_small_shape *shape = (tb_small_shape *)kernel->config;
    tb_small_plan how = plan_for(shape, problem, target);
    if (how.ranks < 1 || how.height < 1)
        return tb_fail(TILEBLAS_UNSUPPORTED, "%s has no plan for this product", kernel->name);
    tb_small_product p = tb_small_product_of(problem, how.transposed, TB_SMALL_DEPTH);
    layout l = lay_out(&p, shape->tile_n, how);
    tileblas_matrix lines_of_d = tb_along_dense_side(&problem->d);
    tb_grid grid = {
        .threads = TB_SMALL_THREADS, .cluster = (unsigned)how.ranks, .shared_bytes = (size_t)l.bytes};
    tb_small_params params = tb_small_params_of(problem, &p, how, shape->tile_n, &grid.blocks);
    params.stages = l.stages;
    params.stage_bytes = l.stage_bytes;
    params.share = tb_make_divisor(l.share);
    params.inbox = (uint32_t)l.inbox;
    params.warm_steps = (int32_t)fmin(ceil(warm_share(problem, target->device) * p.steps / how.ranks), 32);
    params.mma = (problem->a.dtype == TILEBLAS_F16 ? TB_MMA_F16_K_K : TB_MMA_BF16_K_K) + 2 * p.a.mn_major +
                 p.b.mn_major;
    params.runs = l.runs;
    params.d_is_aligned = tb_has_aligned_rows(&lines_of_d);
    params.only_rounds = params.d_is_aligned && problem->d.dtype == problem->a.dtype &&
                         problem->alpha.re == 1 && !problem->c.data && !tb_is_fused(problem);
    return tb_launch(&shape->function, grid, &params, target);
}
