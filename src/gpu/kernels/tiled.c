#include "gpu/kernels/tiled.h"

#include "gpu/costs.h"
#include "gpu/kernels/layout.h"
#include "gpu/kernels/tiled_shapes.h"

#include <math.h>

// ---- The time of a launch, and from that how many blocks share a tile ----

static double count_tiles(const tb_tiled_shape *shape, const tb_problem *p, bool transposed) {
    double tiles = transposed ? tb_tile_bound(p, shape->n, shape->m) : tb_tile_bound(p, shape->m, shape->n);
    // On average a group leaves half of its last row of tiles empty.
    if (p->batching == TB_RAGGED_M)
        tiles -= (double)(tb_min(p->count, p->m) * tb_ceil_div(p->n, shape->n)) / 2;
    return tiles;
}

static double mean_depth(const tb_tiled_shape *shape, const tb_problem *p) {
    if (p->structure == TB_TRIANGULAR)
        return (double)(p->k + tb_min(p->k, shape->m)) / 2;
    return (double)(p->slice_k ? p->slice_k : p->k) / (p->batching == TB_RAGGED_K ? (double)p->count : 1);
}

// Clocks that a block keeps its SM busy, and that it takes with the SM to itself.
typedef struct clocks {
    double busy, alone;
} clocks;

static const struct tb_tiled_family *family_of(const struct tb_tiled_costs *c, tileblas_dtype dtype) {
    switch (dtype) {
    case TILEBLAS_F64: return &c->f64;
    case TILEBLAS_F32: return &c->f32;
    case TILEBLAS_C128: return &c->c128;
    case TILEBLAS_C64: return &c->c64;
    case TILEBLAS_I8: return &c->i8;
    default: return tb_dtype_is_half(dtype) ? &c->half : &c->fp8;
    }
}

// The cache lines that a factor's panel touches, where `extent` of its rows exist. Most straddle two.
static double lines_of(const tileblas_matrix *factor, double extent, double depth, double slack) {
    double per_line = (double)TB_CACHE_LINE_BYTES / (double)tb_dtype_size(factor->dtype);
    bool along_k = tb_is_denser_along_rows(factor);
    double run = along_k ? depth : extent,
           stride = (double)(along_k ? factor->row_stride : factor->col_stride);
    return (along_k ? extent : depth) * fmin(run / per_line + slack, fmax(fabs(stride), 1) / per_line);
}

static clocks step_clocks(const tb_tiled_shape *shape, const tb_problem *p, bool transposed, double miss_rate,
                          const tb_device *device) {
    const struct tb_tiled_costs *c = &tb_costs_of(device)->tiled;
    const struct tb_tiled_family *f = family_of(c, shape->dtype);
    double flops = (tb_dtype_is_complex(shape->dtype) ? 8.0 : 2.0) * shape->m * shape->n * shape->k;
    double math =
        f->math * flops * device->sm_count * device->clock_hz / tb_peak_flops(device, shape->dtype, false);
    double copies = (shape->m + shape->n) * shape->k, depth = (double)tb_min(shape->k, p->k);
    tileblas_matrix b = tb_view_transposed(p->b);
    double lines =
        lines_of(&p->a, (double)tb_min(transposed ? shape->n : shape->m, p->m), depth, c->line_slack) +
        lines_of(&b, (double)tb_min(transposed ? shape->m : shape->n, p->n), depth, c->line_slack);
    double work = math + lines * c->line_clocks;
    return (clocks){work + f->copy_clocks * copies, c->lone_work * work +
                                                        f->step_clocks * (1 + c->miss_latency * miss_rate) +
                                                        f->chain_clocks * copies / tb_tiled_threads(shape)};
}

// Setting a tile up, adding the sums of its warps and blocks, and writing it.
static clocks tile_clocks(const struct tb_tiled_costs *c, const tb_tiled_shape *shape, const tb_problem *p,
                          int cluster) {
    double sums = shape->m * shape->n, threads = tb_tiled_threads(shape);
    double in_use = fmin(1, (double)p->m * (double)p->n / sums);
    double work =
        family_of(c, shape->dtype)->sum_clocks * sums *
        (c->warp_sums * shape->warps_k + in_use * (cluster > 1 ? c->cluster_sums + 1.0 / cluster : 1));
    bool is_double = shape->dtype == TILEBLAS_F64 || shape->dtype == TILEBLAS_C128;
    if (p->c.data)
        work += (is_double ? c->f64_c_clocks : c->c_clocks) * sums * in_use / cluster;
    double joining = cluster > 1 ? c->join_clocks + c->join_block_clocks * cluster : 0;
    double lone_elements = tb_finishes_one_by_one(p) ? sums * in_use / cluster : 0;
    double slowest_elements =
        p->structure == TB_TRIANGULAR_OUTPUT ? sums * in_use / cluster : lone_elements; // on the diagonal
    int loads = (p->c.data != NULL) + (p->bias.data != NULL) + tb_has_scales(p);
    return (clocks){work + c->thread_clocks * threads + c->busy_join * joining +
                        lone_elements * c->element_clocks,
                    slowest_elements / threads * (c->pass_clocks + loads * c->pass_load_clocks) +
                        work * (c->lone_output + c->lone_output_threads / threads) + c->tile_latency_clocks +
                        (p->c.data ? c->c_latency_clocks : 0) + joining};
}

// Over the mean one, as far as it shows in the time.
static double longest_tile(const struct tb_tiled_costs *c, const tb_problem *p) {
    if (p->structure == TB_TRIANGULAR)
        return c->longest_triangle;
    return p->batching == TB_RAGGED_K ? c->longest_group + c->many_groups * log((double)p->count) : 1;
}

static double seconds_of(const tb_tiled_shape *shape, const tb_problem *p, tb_tiled_plan plan,
                         const tb_device *device) {
    const tb_costs *costs = tb_costs_of(device);
    const struct tb_tiled_costs *c = &costs->tiled;
    double splits = plan.cluster, blocks = count_tiles(shape, p, plan.transposed) * splits;
    double steps = ceil(mean_depth(shape, p) / splits / shape->k);
    double mean = blocks / device->sm_count, most = tb_blocks_on_busiest_sm(blocks, plan.cluster, device);
    double per_sm =
        tb_is_dense(p) ? most + tb_uneven_blocks(blocks, plan.cluster, most, device) : mean + c->uneven_tail;
    double waves = ceil(most / shape->blocks_per_sm);

    double miss_rate = tb_warmed_miss_rate(p, device);
    clocks step = step_clocks(shape, p, plan.transposed, miss_rate, device),
           tile = tile_clocks(c, shape, p, plan.cluster);
    double busy = per_sm * (steps * step.busy + tile.busy), alone = steps * step.alone + tile.alone;
    double groups = tb_is_ragged(p) ? c->group_clocks * (double)p->count : 0;
    double working =
        (tb_overlapped(busy, fmax(waves, longest_tile(c, p)) * alone) + groups) / device->clock_hz;
    double traffic = tb_traffic_seconds(tb_problem_bytes(p), costs->share_of_bandwidth, device);
    return c->start_seconds + c->miss_seconds * miss_rate +
           tb_overlapped(tb_throttled(working, c->throttling, device), traffic) +
           c->exposed_traffic * traffic + tb_write_seconds(&c->writes, p, device) +
           tb_repair_seconds(p, device);
}

tb_tiled_plan tb_plan_tiled(const tb_tiled_shape *shape, const tb_problem *p, const tb_target *target) {
    bool transposed = tb_rows_are_alike(p) && count_tiles(shape, p, true) < count_tiles(shape, p, false);
    double room = 4.0 * target->device->sm_count * shape->blocks_per_sm / count_tiles(shape, p, transposed);
    double largest = fmax(fmin(fmin(mean_depth(shape, p) / shape->k, room), TB_TILED_MAX_CLUSTER), 1);
    tb_tiled_plan best = {transposed, 1, INFINITY};
    for (tb_tiled_plan plan = best; plan.cluster <= largest && tb_cluster_fits(plan.cluster, target->device);
         plan.cluster *= 2) {
        plan.seconds = tb_is_open(target->forced.variant, plan.cluster)
                           ? seconds_of(shape, p, plan, target->device)
                           : INFINITY;
        if (plan.seconds < best.seconds)
            best = plan;
    }
    return best;
}

// ---- The launch ----

// Rows of tiles that are walked together. Where L2 holds the factors in any order, tiles follow d in memory.
static int32_t band_for(const tb_tiled_shape *shape, const tb_problem *p, const tb_device *device) {
    enum { BAND_ROWS = 1024 };
    if (!tb_is_dense(p) || tb_view_bytes(&p->a) + tb_view_bytes(&p->b) > (double)device->l2_bytes / 4)
        return BAND_ROWS / shape->m;
    return tb_is_denser_along_rows(&p->d) ? 1 : INT32_MAX;
}

// A bulk copy takes longer than a store. It gains where the output has to wait for memory, and other blocks
// can use the SM meanwhile.
static tb_tiled_output output_for(const tb_tiled_shape *shape, const tb_problem *p, const tb_device *device) {
    if (tb_finishes_one_by_one(p))
        return TB_OUTPUT_ONE_BY_ONE;
    tileblas_matrix d = tb_along_dense_side(&p->d);
    bool is_sums = p->alpha.re == 1 && p->alpha.im == 0 && !p->c.data && d.dtype == tb_sum_dtype(p->a.dtype);
    // A group of rows may begin anywhere in a column.
    bool is_aligned = tb_has_aligned_rows(&d) && p->batching != TB_RAGGED_M;
    bool gains = shape->blocks_per_sm > 2 && tb_view_bytes(&d) > (double)device->l2_bytes / 2;
    return is_sums && is_aligned && gains ? TB_OUTPUT_IN_BULK : TB_OUTPUT_IN_BATCHES;
}

// The ring of panels, which later holds the tile's sums.
static size_t shared_bytes(const tb_tiled_shape *s) {
    int64_t element = tb_dtype_is_fp8(s->dtype) ? 2 : tb_dtype_size(s->dtype); // FP8 is held as f16
    int64_t skews = tb_dtype_is_complex(s->dtype) ? 4 * TB_TILED_PLANE_SKEW : 0;
    int64_t ring = s->stages * (s->k * (s->m + s->n + 2 * TB_TILED_PADDING(s->dtype)) * element + skews);
    int64_t sums = s->warps_k * TB_TILED_LAYER_BYTES(s->m, s->n, tb_dtype_size(tb_sum_dtype(s->dtype)));
    return (size_t)tb_max(ring, sums);
}

// A grid starts in the room that the one before leaves, so one that does not fill the GPU piles up on the SMs
// that come free first. Asking for more shared memory holds each SM to its share. With room for two grids
// there is no need.
static void leave_no_spare_room(tb_grid *grid, const tb_tiled_shape *shape, const tb_device *device) {
    int64_t share = (int64_t)tb_blocks_on_busiest_sm(grid->blocks, (int)grid->cluster, device);
    if (share < shape->blocks_per_sm && 2 * share > shape->blocks_per_sm)
        grid->shared_bytes = (size_t)tb_max((int64_t)grid->shared_bytes, TB_SM_SHARED_BYTES / (share + 1));
}

tileblas_status tb_run_tiled(const tb_tiled_shape *shape, tb_tiled_plan plan, const tb_problem *problem,
                             const tb_target *target) {
    const tb_problem oriented = plan.transposed ? tb_problem_transposed(problem) : *problem, *p = &oriented;
    int32_t band = band_for(shape, p, target->device);
    tb_tiled_params params = {.schedule = tb_make_schedule(p, shape->m, shape->n, band),
                              .output = output_for(shape, p, target->device),
                              .problem = *p};

    // A block for each tile lets the hardware balance the load. But every block has to look at the gate, and
    // to go through the groups or a triangular output from the start, so those grids stay small.
    int64_t workers = (int64_t)tb_tile_bound(p, shape->m, shape->n);
    if (p->gate || tb_is_ragged(p) || p->structure == TB_TRIANGULAR_OUTPUT)
        workers = tb_min(workers, target->device->sm_count * shape->blocks_per_sm / plan.cluster);
    tb_grid grid = {.blocks = (unsigned)(workers * plan.cluster),
                    .threads = (unsigned)tb_tiled_threads(shape),
                    .cluster = (unsigned)plan.cluster,
                    .shared_bytes = shared_bytes(shape)};
    params.warming = tb_plan_warming(p, grid.blocks, target->device);
    if (!p->gate)
        leave_no_spare_room(&grid, shape, target->device);
    return tb_launch(shape->function, grid, &params, target);
}

static tileblas_status launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    return tb_run_tiled(kernel->config, tb_plan_tiled(kernel->config, problem, target), problem, target);
}

static tb_prediction predict(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    const tb_tiled_shape *shape = kernel->config;
    if (!tb_schedule_fits(problem, shape->m, shape->n))
        return tb_refused(TB_TOO_LARGE_TO_SCHEDULE);
    tb_tiled_plan plan = tb_plan_tiled(shape, problem, target);
    return tb_takes_with(plan.cluster, plan.seconds);
}

// The narrow types come through registers, where nothing masks a triangle.
enum {
    NARROW = TB_CAN_SKIP_PRODUCT | TB_CAN_FUSE | TB_CAN_SCALE | TB_CAN_RAGGED_M | TB_CAN_RAGGED_K |
             TB_CAN_SLICE_K | TB_CAN_READ_SCALARS | TB_CAN_FOLLOW_POINTERS | TB_CAN_WRITE_TRIANGLE,
    WIDE = NARROW | TB_CAN_TRIANGLE | TB_CAN_MASK | TB_CAN_MISALIGN_COMPLEX | TB_CAN_GATE,
};

TB_DECLARE_IMAGE(tb_tiled_f64_image);
TB_DECLARE_IMAGE(tb_tiled_c128_image);
TB_DECLARE_IMAGE(tb_tiled_f32_image);
TB_DECLARE_IMAGE(tb_tiled_c64_image);
TB_DECLARE_IMAGE(tb_tiled_f16_image);
TB_DECLARE_IMAGE(tb_tiled_bf16_image);
TB_DECLARE_IMAGE(tb_tiled_fp8_image);
TB_DECLARE_IMAGE(tb_tiled_i8_image);

#define TILED(code, types, abilities, function, row, ...)                                                    \
    {row,                                                                                                    \
     TB_ON_OUR_GPUS,                                                                                         \
     types,                                                                                                  \
     abilities,                                                                                              \
     &(const tb_tiled_shape){&(tb_function){.image = (code), .name = #function}, __VA_ARGS__},               \
     predict,                                                                                                \
     launch},
#define TILED_F64(...) TILED(tb_tiled_f64_image, TB_TYPE(F64), WIDE, __VA_ARGS__)
#define TILED_C128(...) TILED(tb_tiled_c128_image, TB_TYPE(C128), WIDE, __VA_ARGS__)
#define TILED_F32(...) TILED(tb_tiled_f32_image, TB_TYPE(F32), WIDE, __VA_ARGS__)
#define TILED_C64(...) TILED(tb_tiled_c64_image, TB_TYPE(C64), WIDE, __VA_ARGS__)
#define TILED_F16(...) TILED(tb_tiled_f16_image, TB_TYPE(F16), NARROW, __VA_ARGS__)
#define TILED_BF16(...) TILED(tb_tiled_bf16_image, TB_TYPE(BF16), NARROW, __VA_ARGS__)
#define TILED_FP8(...) TILED(tb_tiled_fp8_image, TB_FP8_TYPES, NARROW, __VA_ARGS__)
#define TILED_I8(...) TILED(tb_tiled_i8_image, TB_TYPE(I8), NARROW, __VA_ARGS__)

// clang-format off
static const tb_kernel rows[] = {
    TB_TILED_F64_SHAPES(TILED_F64)
    TB_TILED_C128_SHAPES(TILED_C128)
    TB_TILED_F32_SHAPES(TILED_F32)
    TB_TILED_C64_SHAPES(TILED_C64)
    TB_TILED_F16_SHAPES(TILED_F16)
    TB_TILED_BF16_SHAPES(TILED_BF16)
    TB_TILED_FP8_SHAPES(TILED_FP8)
    TB_TILED_I8_SHAPES(TILED_I8)
};
// clang-format on

const tb_kernel_list tb_tiled_kernels = {rows, TB_COUNT_OF(rows)};
