// The time that a variant needs: rounds of tiles, each as slow as the slowest of the tensor cores, TMA and
// the stores.
#include "gpu/costs.h"
#include "sm90/variant.h"

typedef struct launch {
    const tb_sm90_variant *variant;
    const tb_problem *problem;
    const tb_device *device;
    const tb_costs *costs;
    tb_tiling tiling;
    double per_sm; // blocks that share the busiest SM
    double load;   // the share of the SMs at work
    double steps;  // blocks of k in a mean tile
} launch;

// Of each worker, in tiles of the mean depth.
static double count_rounds(const launch *l) {
    const struct tb_rounds_costs *c = &l->costs->rounds;
    const tb_problem *p = l->problem;
    const tb_tiling *tiling = &l->tiling;
    double rounds = tb_mean_tiles(tiling, p) / tiling->workers;
    if (p->structure == TB_TRIANGULAR)
        return tb_overlapped(rounds + c->triangle_tail * (ceil(rounds) - rounds) * (rounds > 2),
                             c->longest_triangle * (double)p->k / tb_mean_depth(tiling, p));
    if (p->batching == TB_RAGGED_K)
        return tb_overlapped(rounds, 1 + c->longest_group * log((double)p->count));
    if (p->batching != TB_RAGGED_M)
        return ceil(rounds) -
               fmin(c->thin_wave + c->late_wave * rounds / (rounds + 4), 1) * (ceil(rounds) - rounds);
    double full =
        (double)(p->m * tb_ceil_div(p->n, tiling->shape.tile_n)) / tiling->shape.tile_m / tiling->workers;
    return fmax(full + c->padding * (rounds - full) + c->ragged_tail, 1);
}

// ---- wgmma ----

// Rows of TB_BLOCK_BYTES that one block loads of a factor, which has k along its rows, for a stage.
typedef struct loads {
    double rows, clocks;
} loads;

static loads loads_of(const struct tb_wgmma_costs *c, tileblas_matrix factor, int lines, bool shared) {
    int64_t size = tb_dtype_size(factor.dtype);
    bool along_k = tb_rows_are_contiguous(&factor);
    int64_t line_bytes = (along_k ? factor.row_stride : factor.col_stride) * size;
    int64_t offset = (line_bytes | (intptr_t)factor.data) % TB_BLOCK_BYTES;
    double rows = (double)tb_min(lines, tb_round_up(factor.rows, along_k ? 16 : TB_BLOCK_BYTES / size));
    double straddling = offset % 32 == 0 ? c->line_row_clocks : c->sector_row_clocks;
    double per_row = offset == 0 ? c->row_clocks : straddling;
    per_row += !along_k && factor.rows * size < TB_BLOCK_BYTES ? c->short_row_clocks : 0;
    double multicast = offset ? c->straddled_multicast : c->multicast;
    return (loads){rows * (shared ? 0.5 : 1) * (offset ? c->straddling : 1),
                   rows * (shared ? multicast : 1) * per_row};
}

// Tiles that all run at once move through k together, and then the widest loses nothing by not being paired.
static bool runs_in_step(const launch *l) {
    return tb_is_dense(l->problem) && !l->problem->slice_k && l->tiling.tiles <= l->tiling.workers;
}

static double loading_clocks(const launch *l) {
    const struct tb_wgmma_costs *c = &l->costs->wgmma;
    const tb_sm90_shape *shape = l->variant->shape;
    const tb_problem *p = l->problem;
    loads a = loads_of(c, p->a, shape->tile_m, l->tiling.shape.tile_n > shape->tile_n);
    loads b = loads_of(c, tb_view_transposed(p->b), shape->tile_n, l->tiling.shape.tile_m > shape->tile_m);
    if (p->a_kept) {
        double share =
            (double)TB_SM90_A_BYTES(shape->tile_m, shape->traits) / (shape->tile_m * TB_BLOCK_BYTES);
        a = (loads){share * a.rows, share * a.clocks};
    }
    bool warm = tb_sm90_fetches_ahead(l->variant, p, l->device);
    double from_l2 = fmin(a.rows + b.rows, runs_in_step(l) ? 256 : INFINITY) * l->load *
                     (warm ? c->warm_l2_row_clocks : c->l2_row_clocks);
    double latency =
        (warm ? c->warm_latency_clocks : c->latency_clocks) / (tb_sm90_stages(l->variant, p) - 1);
    return tb_overlapped(l->per_sm * tb_overlapped(a.clocks + b.clocks, from_l2), latency);
}

static double wgmma_step_clocks(const launch *l) {
    const struct tb_wgmma_costs *c = &l->costs->wgmma;
    const tb_sm90_shape *shape = l->variant->shape;
    const tb_planes *planes = l->problem->planes;
    double rows = l->problem->m <= TB_SM90_WARPGROUP_ROWS ? TB_SM90_WARPGROUP_ROWS : shape->tile_m;
    double math = (planes ? planes->terms : 1) * l->per_sm * rows * shape->tile_n / 32;
    if (l->problem->a_kept)
        math *= c->sparsity;
    math *= 1 + c->throttling * l->load;
    if (shape->summation == TB_SUM_PROMOTED)
        math += (c->promotion_clocks + c->promotion_col_clocks * shape->tile_n) *
                (planes ? c->plane_promotion : 1) * (rows < 128 ? c->lone_promotion : 1);
    else
        math += rows < 128 ? c->lone_step_clocks : c->step_clocks;
    if (tb_has_block_scales(l->problem))
        math *= tb_sm90_scales_by_column(l->problem) ? c->block_scaling : c->square_scaling;
    if (l->problem->gather)
        math *= c->gathering;
    return tb_overlapped(math, (planes ? planes->count : 1) * loading_clocks(l));
}

// Those of an SM that have rows.
static double consumer_warps(const launch *l) {
    return (double)tb_min(l->variant->shape->tile_m, tb_round_up(l->problem->m, 16)) / 16 * l->per_sm;
}

static double wgmma_store_clocks(const launch *l) {
    const struct tb_wgmma_costs *c = &l->costs->wgmma;
    const tb_sm90_shape *shape = l->variant->shape;
    const tb_problem *p = l->problem;
    tileblas_matrix turned = tb_view_transposed(p->d);
    double width = (double)tb_min(shape->tile_n, tb_round_up(p->n, 64));
    double warps = consumer_warps(l);
    if (tb_tma_can_map(&p->d) || tb_tma_can_map(&turned) ||
        (shape->summation == TB_SUM_CUT && p->d.col_stride == 1))
        return width * (double)tb_dtype_size(p->d.dtype) * (c->store_clocks + c->warp_store_clocks * warps);
    return width * (c->scatter_clocks + c->warp_scatter_clocks * warps);
}

// The tensor cores stand still meanwhile.
static double epilogue_clocks(const launch *l) {
    const struct tb_wgmma_costs *c = &l->costs->wgmma;
    const tb_problem *p = l->problem;
    double columns = (double)tb_min(l->variant->shape->tile_n, tb_round_up(p->n, 64)) * consumer_warps(l);
    bool has_curve = p->activation > TILEBLAS_RELU && !tb_has_swiglu(p);
    return (p->c.data || p->bias.data ? c->addend_clocks : 0) +
           (tb_has_scales(p) ? c->scale_clocks + columns * c->scale_col_clocks : 0) +
           columns * ((p->c.data ? c->c_clocks : 0) + (has_curve ? c->activation_clocks : 0));
}

// Of shared memory and of L2, for the same arithmetic, beyond those of the largest pair of tiles.
static double extra_loads(const launch *l) {
    const tb_sm90_shape *block = l->variant->shape;
    const tb_worker_shape *worker = &l->tiling.shape;
    double of_l2 = runs_in_step(l) ? 1 : 128.0 / worker->tile_m + 128.0 / worker->tile_n;
    return 128.0 / block->tile_m + 128.0 / block->tile_n + of_l2 - 2.5;
}

// What memory delivers beyond the larger factor itself. L2 has two halves, which each fetch their own.
static double extra_traffic(const launch *l) {
    const struct tb_wgmma_costs *c = &l->costs->wgmma;
    const tb_problem *p = l->problem;
    bool of_a = tb_view_bytes(&p->a) > tb_view_bytes(&p->b);
    const tileblas_matrix *factor = of_a ? &p->a : &p->b;
    double readers =
        of_a ? ceil((double)p->n / l->tiling.shape.tile_n) : ceil((double)p->m / l->tiling.shape.tile_m);
    return tb_view_bytes(factor) *
           (c->dense_rereading * fmin(readers - 1, 2) + c->straddled_traffic * tb_straddling(factor));
}

static double wgmma_seconds(const launch *l) {
    const struct tb_wgmma_costs *c = &l->costs->wgmma;
    const tb_problem *p = l->problem;
    double stores = wgmma_store_clocks(l), rounds = count_rounds(l), written = tb_output_bytes(p);
    double between =
        ((p->batching == TB_RAGGED_K ? c->group_tile_clocks : c->tile_clocks) + c->exposed_stores * stores) *
        (l->per_sm > 1 ? c->sharing : 1);
    if (tb_has_swiglu(p))
        between += p->activation == TILEBLAS_SWIGLU ? c->swiglu_clocks : c->swiglu_gradient_clocks;
    double clocks = rounds * (l->steps * wgmma_step_clocks(l) + epilogue_clocks(l)) + (rounds - 1) * between +
                    c->last_stores * stores;
    double working = clocks / l->device->clock_hz +
                     c->last_writes * written / fmax(rounds, 1) / l->device->bytes_per_second;

    double factors = tb_view_bytes(&p->a) + tb_view_bytes(&p->b);
    // Several rows of tiles may read a group's b, and not all of them find it in L2.
    if (p->batching == TB_RAGGED_M)
        factors += (l->variant->paired ? c->rereading : c->lone_rereading) * tb_view_bytes(&p->b) *
                   fmin((double)p->m / (double)p->count / l->tiling.shape.tile_m, 2);
    else
        factors += extra_traffic(l);
    double bytes = factors * (p->planes ? p->planes->count : 1) + tb_view_bytes(&p->c) +
                   tb_view_bytes(&p->preactivation) + written;

    double share = tb_sm90_streams_factors(p, &l->tiling, l->device) ? c->streamed_share_of_bandwidth
                                                                     : c->share_of_bandwidth;
    share /= 1 + c->idle_traffic * (1 - l->load);
    double start = l->variant->paired ? c->pair_start_seconds : c->start_seconds;
    if (l->variant->light)
        start = l->per_sm > 1 ? c->crowded_start_seconds : c->light_start_seconds;
    start += tb_is_ragged(p) ? c->group_start_seconds : 0;
    working = tb_throttled(working, c->load_throttling * extra_loads(l), l->device);
    return start + c->miss_seconds * tb_miss_rate(p, l->device) + tb_write_seconds(&c->writes, p, l->device) +
           tb_overlapped(working, tb_traffic_seconds(bytes, share, l->device));
}

// ---- wgmma on factors that the kernel converts ----

// A group's tile takes as long with one row as with all.
static double converting_rounds(const launch *l) {
    const tb_problem *p = l->problem;
    if (p->batching != TB_RAGGED_M)
        return count_rounds(l);
    double least = (double)(tb_min(p->count, p->m) * tb_ceil_div(p->n, l->tiling.shape.tile_n));
    return fmax(fmax(least, tb_mean_tiles(&l->tiling, p)) / l->tiling.workers + l->costs->rounds.ragged_tail,
                1);
}

static double converting_seconds(const launch *l, const struct tb_converting_costs *c, int depth,
                                 int products) {
    const tb_sm90_shape *shape = l->variant->shape;
    const tb_problem *p = l->problem;
    double rows = shape->summation == TB_SUM_CUT && p->m <= TB_SM90_WARPGROUP_ROWS ? TB_SM90_WARPGROUP_ROWS
                                                                                   : shape->tile_m;
    double per_k = (c->math * products * rows * shape->tile_n / 2048 + c->converting_clocks) *
                   (l->per_sm > 1 ? c->sharing : 1) * (1 + c->throttling * l->load) *
                   (l->variant->paired ? c->pairing : 1) * (shape->tile_n < 64 ? c->thin : 1);
    double k = ceil(tb_mean_depth(&l->tiling, p) / depth) * depth;
    double clocks = converting_rounds(l) * (k * per_k + c->tile_clocks +
                                            c->exposed_stores * wgmma_store_clocks(l) + epilogue_clocks(l));
    double light_start = p->slice_k ? c->sliced_light_start_seconds : c->light_start_seconds;
    return (l->variant->light ? light_start : c->start_seconds) + (l->variant->paired ? c->pair_seconds : 0) +
           tb_write_seconds(&c->writes, p, l->device) +
           tb_overlapped(clocks / l->device->clock_hz,
                         tb_traffic_seconds(tb_problem_bytes(p), c->share_of_bandwidth, l->device));
}

// ---- The FP64 tensor cores ----

static double dmma_rounds(const launch *l) {
    const struct tb_dmma_costs *c = &l->costs->dmma;
    const tb_tiling *tiling = &l->tiling;
    if (l->problem->structure == TB_TRIANGULAR)
        return count_rounds(l) + (l->variant->paired ? c->pair_triangle_tail : 1);
    if (tb_is_ragged(l->problem))
        return count_rounds(l) * (l->problem->batching == TB_RAGGED_K ? c->uneven_groups : 1);
    // The mean of the blocks on the busiest SM.
    double first = ceil(tiling->tiles / tiling->workers);
    double second = ceil((tiling->tiles - l->device->sm_count) / tiling->workers);
    return tiling->workers > l->device->sm_count ? (first + second) / 2 : first;
}

static double dmma_seconds(const launch *l) {
    const struct tb_dmma_costs *c = &l->costs->dmma;
    const tb_sm90_variant *variant = l->variant;
    const tb_sm90_shape *shape = variant->shape;
    const tb_problem *p = l->problem;
    int64_t size = tb_dtype_size(p->a.dtype);
    bool buffered = shape->traits & TB_SM90_BUFFERED;

    // A warp that has a tensor core to itself cannot keep it busy.
    double warpgroups = l->per_sm * (p->m > TB_SM90_WARPGROUP_ROWS && shape->tile_m == 128 ? 2 : 1);
    double slowdown = variant->light ? c->light_slowdown : c->slowdown;
    if (warpgroups == 1)
        slowdown = c->lone_slowdown;
    double product = l->steps * warpgroups * (double)(shape->tile_n * size) * slowdown;
    int rows = (int)tb_min(tb_min(shape->tile_m, l->tiling.shape.tile_m), p->m);
    if (shape->traits & TB_SM90_TRIMMED)
        product = l->steps * ((double)(tb_round_up(rows, 8) * shape->tile_n * size) /
                                  (double)TB_SM90_WARPGROUP_ROWS * c->trimmed_slowdown +
                              c->trimmed_step_clocks);

    double loading = rows * (c->row_clocks + c->straddled_row_clocks * tb_straddling(&p->a)) +
                     (double)tb_min(shape->tile_n, p->n) *
                         (c->row_clocks + c->straddled_row_clocks * tb_straddling(&p->b));
    product = tb_overlapped(product, l->per_sm * l->steps * loading);

    // A warp writes short runs, which may straddle sectors. Only a tile buffer hides the reads of c.
    int64_t line = tb_rows_are_contiguous(&p->d) ? p->d.row_stride : p->d.col_stride;
    bool straddles = line * size % 32 && !buffered;
    double tile_bytes = (double)(size * rows * tb_min(shape->tile_n, p->n));
    double stores = tile_bytes * (p->c.data && !buffered ? c->update_clocks : c->store_clocks) *
                    (l->per_sm > 1 ? c->sharing : 1) * (variant->turned ? c->turned_stores : 1);
    stores = fmax(stores, c->least_tile_clocks);
    if (straddles && variant->turned && shape->summation == TB_SUM_F64)
        stores += c->straddled_turned_clocks * tile_bytes;

    bool loads_most = !variant->paired && shape->summation == TB_SUM_F64;
    double working = tb_throttled(dmma_rounds(l) * (product + stores) / l->device->clock_hz,
                                  loads_most ? c->unpaired_f64_throttling : c->throttling, l->device);
    double share = buffered ? c->buffered_share_of_bandwidth : c->share_of_bandwidth;
    double start = shape->traits & TB_SM90_TRIMMED ? c->trimmed_start_seconds : c->start_seconds;
    if (p->slice_k)
        start = shape->traits & TB_SM90_TRIMMED ? c->trimmed_slice_start_seconds : c->slice_start_seconds;
    start += (variant->paired ? c->pair_seconds : 0) + (buffered ? c->buffer_seconds : 0);
    // Memory has to read the sectors that are straddled, unless c has brought them.
    double rereads = straddles && !p->c.data ? c->straddling * tb_output_bytes(p) : 0;
    return start + tb_write_seconds(&c->writes, p, l->device) +
           tb_overlapped(working, tb_traffic_seconds(tb_problem_bytes(p) + rereads, share, l->device));
}

double tb_sm90_seconds(const tb_sm90_variant *variant, const tb_problem *problem, const tb_target *target) {
    const tb_device *device = target->device;
    launch l = {variant, problem, device, tb_costs_of(device),
                .tiling = tb_sm90_tiling(variant, problem, target)};
    double blocks_per_sm = (double)l.tiling.workers * l.tiling.shape.blocks / device->sm_count;
    l.per_sm = ceil(blocks_per_sm);
    l.load = blocks_per_sm / l.per_sm;
    l.steps = ceil(tb_mean_depth(&l.tiling, problem) / l.tiling.block_k);
    if (variant->shape->summation == TB_SUM_CUT)
        return converting_seconds(&l, &l.costs->cutting, l.tiling.block_k, 6);
    if (variant->shape->summation == TB_SUM_WIDENED)
        return converting_seconds(&l, &l.costs->widening, TB_SM90_WIDENED_DEPTH(variant->shape->tile_n), 1);
    return (TB_SM90_IS_DMMA(variant->shape->summation) ? dmma_seconds(&l) : wgmma_seconds(&l)) +
           tb_repair_seconds(problem, device);
}
