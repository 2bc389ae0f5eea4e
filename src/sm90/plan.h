// How one variant of the wgmma kernel would go about a problem. Everything here is pure.
#pragma once

#include "cuda/repack.h"
#include "sm90/shapes.h"

// The config of a row of the table.
typedef struct tb_sm90_variant {
    tb_sm90_shape *shape;
    bool paired;   // blocks work in clusters of two, which load the factor that they share only once
    bool splits_k; // for problems with fewer tiles than the device has SMs
    int x_band, x_stages, x_static, x_axis, x_a, x_b, x_d, x_workers;
} tb_sm90_variant;

typedef struct tb_sm90_plan {
    bool shares_a, shares_b;
    int tile_m, tile_n; // of a worker: one block or a pair
    int block_k;
    int slices;
    int64_t slice_k;
    double tiles; // at most
    int workers;
} tb_sm90_plan;

tb_sm90_plan tb_sm90_make_plan(const tb_sm90_variant *variant, const tb_problem *problem,
                               const tb_target *target);

// The copies that make a problem's factors readable.
tb_repack tb_sm90_repack(const tb_problem *problem);

// Why the variant cannot tile the problem, whatever its types and layouts, or NULL.
const char *tb_sm90_tiling_refusal(const tb_sm90_variant *variant, const tb_problem *problem,
                                   const tb_target *target);

// The predicted time for readable factors, with `terms` products of planes for each block of k.
double tb_sm90_seconds(const tb_sm90_variant *variant, const tb_problem *problem, int terms,
                       const tb_target *target);
