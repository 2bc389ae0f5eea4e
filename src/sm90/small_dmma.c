#include "sm90/small_dmma.h"

#include "core/error.h"
#include "gpu/costs.h"
#include "sm90/small_plan.h"

TB_DECLARE_IMAGE(tb_sm90_small_dmma_image);

struct tb_small_dmma_shape {
    tileblas_dtype dtype;
    int warps_m, warps_n;
    tb_function function;
};

#define SHAPE(kernel, ...)                                                                                   \
    tb_small_dmma_shape kernel = {__VA_ARGS__, {.image = tb_sm90_small_dmma_image, .name = #kernel}};
TB_SMALL_DMMA_SHAPES(SHAPE)

enum {
    FEWEST_STAGES = 2,         // these always fit half an SM
    STEP_CLOCKS_AT_PEAK = 512, // of a tile at its full height
};

// ---- A launch ----

// Of a shape, in elements.
typedef struct sizes {
    int sum_bytes, line_bytes; // the second is of a slab
    int layers, rows, cols, depth;
} sizes;

static sizes sizes_of(const tb_small_dmma_shape *shape) {
    int side = tb_dtype_is_complex(shape->dtype) ? 8 : 16, layers = 4 / (shape->warps_m * shape->warps_n);
    return (sizes){TB_BLOCK_BYTES / side,
                   side * (int)tb_dtype_size(shape->dtype),
                   layers,
                   shape->warps_m * TB_SMALL_DMMA_WARP_ROWS,
                   shape->warps_n * 2 * side,
                   layers * side};
}

// Of a block's shared memory.
typedef struct layout {
    int32_t stages, share, inbox, addends, bytes;
} layout;

static layout lay_out(const sizes *x, const tb_small_product *p, tb_small_plan how, bool has_c) {
    int lines = p->d_col_major ? x->cols : how.height;
    int pitch = TB_SMALL_DMMA_PITCH(p->d_col_major ? x->rows : x->cols, x->sum_bytes, p->d_col_major);
    layout l;
    l.share = (tb_min32(lines, p->d_col_major ? p->n : p->m) + how.ranks - 1) / how.ranks;
    int inbox_bytes = how.ranks > 1 ? how.ranks * l.share * pitch : 0, c_bytes = has_c ? l.share * pitch : 0;
    int stage_bytes = x->layers * (x->cols + x->rows) * x->line_bytes;
    bool uses_l1 = x->line_bytes < TB_CACHE_LINE_BYTES || p->a.through_l1 || p->b.through_l1;
    int fitting = (tb_small_room(uses_l1) - inbox_bytes - c_bytes) / stage_bytes;
    l.stages = tb_min32((int)tb_min(tb_max(fitting, FEWEST_STAGES), TB_SMALL_MOST_STAGES),
                        (p->steps + how.ranks - 1) / how.ranks);
    l.inbox = TB_SM90_CONTROL_BYTES +
              (int32_t)tb_max((int64_t)l.stages * stage_bytes, (int64_t)x->layers * lines * pitch);
    l.addends = l.inbox + inbox_bytes;
    l.bytes = l.addends + c_bytes;
    return l;
}

// ---- Its time ----

// What all plans of a row have in common.
typedef struct setting {
    sizes x;
    const tb_problem *problem;
    const tb_device *device;
    const struct tb_small_dmma_costs *c;
    double latency_clocks, traffic_seconds, other_seconds;
} setting;

static setting setting_of(const tb_small_dmma_shape *shape, const tb_problem *p, const tb_device *device) {
    const struct tb_small_dmma_costs *c = &tb_costs_of(device)->small_dmma;
    double traffic = tb_traffic_seconds(tb_problem_bytes(p), 1, device);
    bool is_warmed = tb_is_warmed(p, device);
    double exposed = is_warmed ? c->exposed_traffic : c->cold_traffic;
    return (setting){sizes_of(shape),
                     p,
                     device,
                     c,
                     .latency_clocks = is_warmed ? c->latency_clocks : c->cold_latency_clocks,
                     .traffic_seconds = traffic / c->share_of_bandwidth,
                     .other_seconds = exposed * traffic + tb_write_seconds(&c->writes, p, device)};
}

// What a line of a factor costs beside one that is a cache line.
static double line_cost(const struct tb_small_dmma_costs *c, const tb_small_factor *factor, bool is_single) {
    intptr_t offset = (intptr_t)factor->data | factor->line_bytes;
    if (!factor->is_in_units)
        return is_single ? c->single_floats : c->single_doubles;
    if (is_single)
        return c->half_lines;
    if (offset % TB_BLOCK_BYTES == 0)
        return 1;
    return factor->through_l1 ? c->straddling_sectors : c->straddling_lines;
}

// What the plans with one height of tile have in common. Clocks are those of a block, and of a step.
typedef struct tiling {
    int tiles;
    double step_clocks, l2_clocks; // the second is when every SM loads
    double tile_clocks, sum_bytes; // the first leaves out what depends on the cluster
} tiling;

static tiling tiling_of(const setting *s, const tb_small_product *p, int height, int tiles_m, int tiles_n) {
    const struct tb_small_dmma_costs *c = s->c;
    const sizes *x = &s->x;
    bool is_single = x->line_bytes < TB_CACHE_LINE_BYTES;
    double at_peak = (double)STEP_CLOCKS_AT_PEAK * height / x->rows;
    double math = (at_peak * c->math + (x->sum_bytes == 16 ? c->complex_clocks : c->real_clocks)) *
                  (is_single ? c->widening : 1);
    double rows = (double)p->m / tiles_m, cols = (double)p->n / tiles_n;
    double lines = rows * line_cost(c, &p->a, is_single) + cols * line_cost(c, &p->b, is_single);
    double loading =
        x->layers * (lines * c->line_clocks + (x->rows + x->cols - rows - cols) * c->empty_line_clocks);
    int sums = p->d_col_major ? x->rows * tb_min32(x->cols, p->n) : tb_min32(height, p->m) * x->cols;
    int layer_bytes = x->layers * height * x->cols * x->sum_bytes;
    return (tiling){.tiles = tiles_m * tiles_n * (int)s->problem->count,
                    .step_clocks = tb_overlapped(math, loading),
                    .l2_clocks = x->layers * (rows + cols) * (is_single ? 0.5 : 1) * c->l2_line_clocks,
                    .tile_clocks = c->tile_clocks + c->layer_byte_clocks * layer_bytes +
                                   (s->problem->c.data ? c->c_clocks : 0),
                    .sum_bytes = sums * x->sum_bytes};
}

// INFINITY once it is clear that it will not be below `to_beat`.
static double seconds_of(const setting *s, const tb_small_product *p, const tiling *t, tb_small_plan how,
                         double to_beat) {
    const struct tb_small_dmma_costs *c = s->c;
    int steps = (p->steps + how.ranks - 1) / how.ranks, blocks = t->tiles * how.ranks;
    double output = t->tile_clocks + c->byte_clocks * t->sum_bytes / how.ranks;
    if (how.ranks > 1)
        output += c->join_clocks + c->join_byte_clocks * t->sum_bytes + c->join_block_clocks * how.ranks;
    int fewest = (blocks + s->device->sm_count - 1) / s->device->sm_count;
    if (fewest * steps * t->step_clocks + s->latency_clocks + output >
        (to_beat - s->other_seconds) * s->device->clock_hz)
        return INFINITY;

    double most = tb_blocks_on_busiest_sm(blocks, how.ranks, s->device);
    double load = blocks / most / s->device->sm_count;
    double per_sm = most + tb_uneven_blocks(blocks, how.ranks, most, s->device);
    if (most > 2 && (int)most % 2) // the last blocks may come in pairs too
        per_sm += c->odd_wave / (most - 2);

    // Blocks that share an SM fill each other's waits for a stage, and part of the time around their loops.
    int stages = lay_out(&s->x, p, how, s->problem->c.data).stages;
    double waiting = steps > stages ? (s->latency_clocks + c->refill * t->step_clocks) / stages : 0;
    double step = most > 1 ? tb_overlapped(t->step_clocks, c->shared_waits * waiting)
                           : tb_overlapped(t->step_clocks + c->step_clocks, waiting);
    step = tb_overlapped(step, load * t->l2_clocks);
    double clocks = per_sm * steps * step + s->latency_clocks + output +
                    (per_sm - 1) * (c->busy_output * output + c->exposed_waits * s->latency_clocks);
    double working = clocks / s->device->clock_hz * (1 + c->throttling * load);
    return fmax(working + s->other_seconds, s->traffic_seconds + c->exposed_work * working);
}

static void improve(tb_small_plan *best, const setting *s, bool transposed, int forced) {
    const sizes *x = &s->x;
    tb_small_product p = tb_small_product_of(s->problem, transposed, x->depth);
    int sms = s->device->sm_count, tiles_n = (p.n + x->cols - 1) / x->cols;
    // Lower tiles load more. They pay only where they waste less, or fill the GPU more evenly.
    for (int lost = 0, taller_tiles = 0; lost < 4 && taller_tiles <= 3 * sms; lost++) {
        int height = x->rows * (4 - lost) / 4, lower = height - x->rows / 4;
        int tiles_m = (p.m + height - 1) / height;
        if ((double)tiles_m * tiles_n * (double)s->problem->count > (double)TB_SMALL_MOST_TILES)
            return;
        if (tiles_m * lower >= p.m)
            continue;
        tiling t = tiling_of(s, &p, height, tiles_m, tiles_n);
        taller_tiles = t.tiles;
        int most_ranks = tb_min32(tb_min32(p.steps, TB_SMALL_LARGEST_CLUSTER), 3 * sms / t.tiles);
        for (int ranks = 1; ranks == 1 || (ranks <= most_ranks && tb_cluster_fits(ranks, s->device));
             ranks++) {
            tb_small_plan how = tb_make_small_plan(transposed, ranks, height, lost);
            how.seconds =
                tb_is_open(forced, how.number) ? seconds_of(s, &p, &t, how, best->seconds) : INFINITY;
            *best = how.seconds < best->seconds ? how : *best;
        }
    }
}

static tb_small_plan plan_for(const tb_small_dmma_shape *shape, const tb_problem *p,
                              const tb_target *target) {
    tb_small_plan best = {.seconds = INFINITY};
    if (!tb_small_can_count(p) || tb_needs_fp32_sums(p))
        return best;
    setting s = setting_of(shape, p, target->device);
    improve(&best, &s, false, target->forced.variant);
    improve(&best, &s, true, target->forced.variant);
    best.seconds += s.c->start_seconds;
    return best;
}

// ---- The row ----

tb_prediction tb_small_dmma_predict(const tb_kernel *kernel, const tb_problem *problem,
                                    const tb_target *target) {
    tb_small_plan how = plan_for(kernel->config, problem, target);
    return how.ranks ? tb_takes_with(how.number, how.seconds) : tb_refused(tb_wrong_kind);
}

tileblas_status tb_small_dmma_launch(const tb_kernel *kernel, const tb_problem *problem,
                                     const tb_target *target) {
    tb_small_dmma_shape *shape = (tb_small_dmma_shape *)kernel->config;
    tb_small_plan how = plan_for(shape, problem, target);
    if (how.ranks < 1 || how.height < 1)
        return tb_fail(TILEBLAS_UNSUPPORTED, "%s has no plan for this product", kernel->name);
    sizes x = sizes_of(shape);
    tb_small_product p = tb_small_product_of(problem, how.transposed, x.depth);
    layout l = lay_out(&x, &p, how, problem->c.data);
    tb_grid grid = {
        .threads = TB_SMALL_THREADS, .cluster = (unsigned)how.ranks, .shared_bytes = (size_t)l.bytes};
    tb_small_params params = tb_small_params_of(problem, &p, how, x.cols, &grid.blocks);
    params.stages = l.stages;
    params.share = tb_make_divisor(l.share);
    params.inbox = (uint32_t)l.inbox;
    params.addends = (uint32_t)l.addends;
    params.warming = tb_plan_warming(problem, grid.blocks, target->device);
    return tb_launch(&shape->function, grid, &params, target);
}
