#include "gpu/pipeline/tiling.h"

#include "core/error.h"
#include "gpu/pipeline/factor.h"
#include "gpu/runtime/upload.h"
#include "gpu/runtime/workspace.h"

#include <math.h>

// Workers that each take the same number of every group's tiles finish together, whatever the groups' sizes.
// That is worth leaving a few idle: with tickets, a long last group keeps most of them waiting.
static void share_groups_evenly(tb_tiling *tiling, const tb_problem *problem) {
    int64_t per_group = (int64_t)tiling->tiles / problem->count;
    for (int workers = tiling->workers; workers >= 0.93 * tiling->workers; workers--)
        if (per_group % workers == 0) {
            tiling->workers = workers;
            return;
        }
    tiling->draws_tickets = tiling->tiles > 2 * tiling->workers;
}

// A grid has to count the tiles, and only the device knows those of groups of rows. Groups of k keep even
// shares where they have them.
static bool gains_by_cancelling(const tb_tiling *tiling, const tb_problem *problem) {
    return tb_is_ragged(problem) ? tiling->draws_tickets : tiling->tiles > tiling->workers;
}

tb_tiling tb_make_tiling(tb_worker_shape shape, const tb_problem *problem, const tb_target *target) {
    tb_tiling tiling = {.shape = shape,
                        .block_k = TB_BLOCK_BYTES / (int)tb_dtype_size(problem->a.dtype),
                        .tiles = tb_tile_bound(problem, shape.tile_m, shape.tile_n),
                        .workers = target->device->sm_count * (shape.two_per_sm ? 2 : 1) / shape.blocks};
    if (tiling.tiles < tiling.workers)
        tiling.workers = (int)tiling.tiles;
    if (problem->batching == TB_RAGGED_K)
        share_groups_evenly(&tiling, problem);
    if (shape.has_launch_control && gains_by_cancelling(&tiling, problem)) {
        tiling.cancels_workers = true;
        tiling.draws_tickets = false;
        return tiling;
    }
    // As few workers as need no more waves: the others' share of the power budget raises the clock. Tiles
    // that an edge cuts differ in time, and are better spread over all.
    if (!tb_is_ragged(problem) && problem->m % shape.tile_m == 0 && problem->n % shape.tile_n == 0)
        tiling.workers = (int)ceil(tiling.tiles / ceil(tiling.tiles / tiling.workers));
    return tiling;
}

double tb_mean_depth(const tb_tiling *tiling, const tb_problem *problem) {
    double depth = (double)(problem->slice_k ? problem->slice_k : problem->k);
    if (problem->structure == TB_TRIANGULAR)
        return (depth + tiling->shape.tile_m) / 2;
    return problem->batching == TB_RAGGED_K ? depth / (double)problem->count + tiling->block_k / 2.0 : depth;
}

// The bound gives every group of rows one more row of tiles, which about half of them need.
double tb_mean_tiles(const tb_tiling *tiling, const tb_problem *problem) {
    if (problem->batching != TB_RAGGED_M)
        return tiling->tiles;
    int64_t extra = tb_min(problem->count, problem->m) * tb_ceil_div(problem->n, tiling->shape.tile_n);
    return tiling->tiles - (double)extra / 2;
}

static tileblas_status open_source(const tb_tiling *tiling, const tb_problem *problem,
                                   const tb_target *target, tb_tile_source *source) {
    tb_worker_shape shape = tiling->shape;
    // The tiles in work at one time should cover a square, which needs the least of a and b.
    double side = sqrt((double)tiling->workers * shape.tile_n / shape.tile_m);
    double tiles_m = (double)tb_ceil_div(problem->m, shape.tile_m);
    int band = (int)ceil(tiles_m / fmax(round(tiles_m / side), 1));
    *source = (tb_tile_source){.schedule = tb_make_schedule(problem, shape.tile_m, shape.tile_n, band),
                               .workers = tiling->workers,
                               .blocks_per_worker = shape.blocks,
                               .queue_depth = TB_MAX_QUEUE_DEPTH};
    if (tiling->cancels_workers) {
        source->cancels_workers = true;
        source->workers = (int32_t)tiling->tiles;
        source->queue_depth = 1; // or the first workers would hoard the tiles of a grid of few waves
    }
    // Without memory for a counter, the tiles are dealt out in turn.
    void *counter;
    if (!tiling->draws_tickets || target->workspace_limit < sizeof(uint32_t) ||
        tb_workspace_take(target, sizeof(uint32_t), &counter) != TILEBLAS_OK)
        return TILEBLAS_OK;
    source->ticket_counter = counter;
    source->queue_depth = 2; // a tile that is drawn early is a tile that an idle worker cannot have
    return tb_upload(counter, &(int32_t){0}, 1, target);
}

tileblas_status tb_launch_tiles(const tb_tiling *tiling, tb_tile_launcher *launch, const void *config,
                                const tb_problem *problem, const tb_target *target) {
    tb_tile_source source;
    tileblas_status status = open_source(tiling, problem, target, &source);
    if (status == TILEBLAS_OK)
        status = launch(config, problem, tiling, &source, target);
    tb_workspace_give_back(target, source.ticket_counter);
    return status;
}
