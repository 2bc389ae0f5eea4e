// How a persistent kernel's workers divide a problem.
#pragma once

#include "core/kernel.h"
#include "gpu/pipeline/tile_queue.h"

// What a kernel gives one worker: a block, or a pair of them.
typedef struct tb_worker_shape {
    int tile_m, tile_n;
    int blocks;
    bool two_per_sm;
    bool has_launch_control;
} tb_worker_shape;

typedef struct tb_tiling {
    tb_worker_shape shape;
    int block_k;
    double tiles; // at most
    int workers;  // that run at one time
    // Two ways to give tiles to whichever worker is free (tile_queue.h).
    bool draws_tickets, cancels_workers;
} tb_tiling;

// Pure.
tb_tiling tb_make_tiling(tb_worker_shape shape, const tb_problem *problem, const tb_target *target);

// Pure. What to expect of tiles whose number or depth differs from group to group, or row to row.
double tb_mean_tiles(const tb_tiling *tiling, const tb_problem *problem);
double tb_mean_depth(const tb_tiling *tiling, const tb_problem *problem);

typedef tileblas_status tb_tile_launcher(const void *config, const tb_problem *problem,
                                         const tb_tiling *tiling, const tb_tile_source *source,
                                         const tb_target *target);

// Calls `launch` with a source of tiles, which lasts as long as the kernel.
tileblas_status tb_launch_tiles(const tb_tiling *tiling, tb_tile_launcher *launch, const void *config,
                                const tb_problem *problem, const tb_target *target);
