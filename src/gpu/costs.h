// The constants of the cost models, and what else the models share. Clocks are those of one SM, and a name
// without a unit is a ratio. They are fitted to rank paths rightly, so none is a measurement of the hardware.
#pragma once

#include "gpu/warming.h"

#include <math.h>

// How much of the output's time at the memory's peak shows beside the rest of a kernel: always, and on top of
// that where its lines are misaligned, and where c is read.
typedef struct tb_write_costs {
    double exposed, misaligned, updated;
} tb_write_costs;

typedef struct tb_costs {
    double share_of_bandwidth; // of the memory's peak, where a kernel has no figure of its own
    double cached_bytes;       // operands of this size are as likely as not to be in L2
    double warmed_misses;      // what is left of their misses where a kernel prefetches
    double heating_seconds;    // a run of this length has lowered the clock half as far as it will go
    double repair_seconds;     // the launch behind a triangle that looks for infinities

    // What gpu/epilogue.cuh adds to a kernel: the wait for c or a bias, and work on each element.
    struct tb_epilogue_costs {
        double addend_seconds, addend_clocks, bias_clocks, activation_clocks;
    } epilogue;

    struct tb_cluster_costs {
        double odd, crowded; // for a size that is no power of two, and for each block where SMs are shared
        double last_places;  // where two blocks to an SM only just fit
    } clusters;

    struct tb_wgmma_costs {
        double start_seconds, pair_start_seconds, light_start_seconds, crowded_start_seconds;
        double miss_seconds, share_of_bandwidth, streamed_share_of_bandwidth;
        double throttling;                    // of the clock, with tensor cores busy on every SM
        double step_clocks, lone_step_clocks; // beside a block of k's wgmmas; "lone" is with one warpgroup
        double promotion_clocks, promotion_col_clocks; // in their place, where sums are promoted
        double plane_promotion, lone_promotion, block_scaling, square_scaling;
        double gathering, sparsity;
        double swiglu_clocks, swiglu_gradient_clocks;          // for each tile
        double row_clocks, line_row_clocks, sector_row_clocks; // TMA's: aligned, across lines, across sectors
        double short_row_clocks;    // on top, where it fills the rest of each row with zeros
        double multicast;           // a block's share of those, for a factor that its pair shares
        double straddled_multicast; // the same where its lines straddle
        double l2_row_clocks, warm_l2_row_clocks, straddling;  // L2's, when every SM loads
        double latency_clocks, warm_latency_clocks;            // of a load
        double store_clocks, warp_store_clocks;                // for a byte of a tile's width
        double scatter_clocks, warp_scatter_clocks;            // for a column, without TMA
        double tile_clocks, group_tile_clocks, exposed_stores; // between two tiles
        double addend_clocks, c_clocks, activation_clocks;     // for a tile, and for a warp's column of it
        double sharing;                  // what is left of that if another block goes on meanwhile
        double last_stores, last_writes; // how much of the last round's shows
        double rereading;                // of a group's b, for each row of tiles
        double lone_rereading;           // the same without a pair
        double dense_rereading;          // of a large factor, where a few tiles need each part
        double straddled_traffic;        // and what its tb_straddling() adds
        double idle_traffic;             // what traffic takes longer, for the share of SMs that are idle
        double group_start_seconds;
        double load_throttling;                // of a long run, for the power that small tiles spend on loads
        double scale_clocks, scale_col_clocks; // as addend_clocks and c_clocks
        tb_write_costs writes;
    } wgmma;

    // The Hopper kernel where it cuts f32 into planes, or widens FP4.
    struct tb_converting_costs {
        double start_seconds, light_start_seconds, pair_seconds, share_of_bandwidth, throttling;
        double math;                       // over the time at the peak rate
        double converting_clocks;          // for each element of k
        double pairing, sharing;           // of both, in a pair and with two blocks on an SM
        double thin;                       // of both, in a tile for 16 rows
        double sliced_light_start_seconds; // behind the pass that adds slices, it gets no head start
        double tile_clocks, exposed_stores;
        tb_write_costs writes;
    } cutting, widening;

    struct tb_small_costs {
        double start_seconds, miss_seconds, share_of_bandwidth;
        double exposed_traffic, exposed_work; // where something else takes longer
        double line_clocks, l2_line_clocks;   // for 128 bytes, at the SM and when every SM loads
        double straddling_lines, straddling_sectors, short_lines; // what other lines cost beside those
        double step_clocks, latency_clocks, cold_latency_clocks;  // the last is added without a prefetch
        double tile_clocks, col_clocks;                           // writing a tile, and each of its columns
        double addend_clocks, addend_col_clocks, activation_col_clocks; // what c or a bias adds to those
        double odd_col_clocks;                                          // and what a misaligned d does
        double wide_col_clocks;                                         // and one of f32
        double short_lines_past_l1; // in place of short_lines, in a wide band
        double rereading;           // of the larger factor, where a few tiles need each part
        double idle_traffic;        // as wgmma's
        double join_col_clocks, join_block_clocks, uneven_clusters;
        double throttling; // of the clock, with every SM at work
        tb_write_costs writes;
    } small;

    struct tb_small_dmma_costs {
        double start_seconds, odd_wave; // the second is in blocks on the busiest SM
        double share_of_bandwidth, exposed_traffic, throttling;
        double math, widening;              // over the time at the peak rate, and that again for f32 and c64
        double real_clocks, complex_clocks; // what a step takes beside that
        double line_clocks;                 // for a cache line
        double l2_line_clocks;              // the same at L2, when every SM loads
        double cold_traffic;                // in place of exposed_traffic, without a prefetch
        double straddling_lines, straddling_sectors, half_lines; // what other lines cost beside those
        double single_doubles, single_floats;                    // and those that go element by element
        double empty_line_clocks;                                // for one of zeros
        double step_clocks;                                      // of a block that has its SM to itself
        double latency_clocks, cold_latency_clocks;              // with and without a prefetch
        double tile_clocks, layer_byte_clocks, byte_clocks;      // writing a tile
        double c_clocks;                                         // what c adds to that
        double join_clocks, join_byte_clocks, join_block_clocks;
        double refill;                     // steps for which a stage is taken
        double shared_waits;               // what is left of the waits for stages on a shared SM
        double exposed_work;               // where memory takes longer
        double exposed_waits, busy_output; // how much of a further block's first wait, and output, shows
        tb_write_costs writes;
    } small_dmma;

    // Hopper's rounds of tiles that differ in time.
    struct tb_rounds_costs {
        double thin_wave; // how much of its idle workers' time the last wave saves
        double late_wave; // and after many waves, when their share of the power raises the clock
        double longest_triangle, longest_group;
        double triangle_tail; // how much of its idle time shows, in the last of several rounds
        double padding;       // the time of rows after a group's end, over that of real ones
        double ragged_tail;
    } rounds;

    struct tb_dmma_costs {
        double start_seconds, slice_start_seconds, trimmed_start_seconds, trimmed_slice_start_seconds;
        double pair_seconds, buffer_seconds;
        double share_of_bandwidth, buffered_share_of_bandwidth;
        double slowdown, light_slowdown, lone_slowdown; // over the time at the peak rate
        double throttling, unpaired_f64_throttling;
        double store_clocks, update_clocks; // for a byte of d, without and with waiting for c
        double straddling, sharing;
        double pair_triangle_tail, uneven_groups;
        double trimmed_slowdown, trimmed_step_clocks, turned_stores;
        double straddled_turned_clocks;          // for a byte of f64, where turned stores straddle sectors
        double least_tile_clocks;                // between two tiles, however little of them is stored
        double row_clocks, straddled_row_clocks; // TMA's for a row of a stage, and what straddling adds
        tb_write_costs writes;
    } dmma;

    struct tb_tiled_costs {
        double start_seconds, miss_seconds, throttling, exposed_traffic;
        double line_clocks;                // for a cache line
        double line_slack;                 // the lines that a run touches beyond its length
        double lone_work, miss_latency;    // in a step of a block that has its SM to itself
        double warp_sums, cluster_sums;    // adding up, in passes over a tile
        double f64_c_clocks;               // for an element of c
        double c_clocks, c_latency_clocks; // the same in other types, and the wait for it
        double thread_clocks, tile_latency_clocks, lone_output, lone_output_threads;
        double join_clocks, join_block_clocks, busy_join; // of a cluster
        double uneven_tail, longest_triangle, longest_group, group_clocks;
        double many_groups; // what the logarithm of their number adds to longest_group
        double pass_clocks, pass_load_clocks, element_clocks; // where elements are written one by one
        tb_write_costs writes;
        struct tb_tiled_family {
            double math;                      // over the time at the peak rate
            double copy_clocks;               // for each element of a panel
            double step_clocks, chain_clocks; // a step's latency, and what each of a thread's copies adds
            double sum_clocks;
        } f64, f32, c128, c64, half, fp8, i8;
    } tiled;

    struct tb_dots_costs {
        double start_seconds, exposed_traffic;
        double block_clocks, warp_clocks, trip_clocks, fp8_trip_clocks, line_clocks, byte_clocks;
        double trip_seconds, miss_seconds, miss_per_line, resident_warps;
        double level_seconds, wide_level; // of the tree that adds the threads' sums
    } dots;

    struct tb_outer_costs {
        double start_seconds, miss_seconds, share_of_bandwidth;
        double block_clocks, row_clocks, term_clocks, complex_term, byte_clocks;
        double gather_clocks, gather_bytes;             // a row of a column-major b, if columns are this long
        double row_seconds, term_seconds, byte_seconds; // of latency
        tb_write_costs writes;
    } outer;

    // A slot is the issue of one warp's instruction.
    struct tb_tiny_costs {
        double start_seconds, step_seconds, share_of_bandwidth;
        double matrix_slots, term_slots, complex_term_slots, move_slots, half_move_slots;
        double mma_start_seconds, mma_step_seconds;
        double mma_slots, mma_step_slots, odd_mma_slots, odd_mma_step_slots; // "odd" rows are not in fours
    } tiny;

    struct tb_tailored_costs {
        double start_seconds, share_of_bandwidth, exposed_traffic;
        double math, widened_math;                      // over the time at the peak rate
        double step_clocks, stage_clocks, patch_clocks; // of a patch
        double walk_clocks, byte_clocks;                // for an element that is walked over, and any byte
        double factor_walk_clocks;                      // in place of the first, for a and b
        double life_clocks, wait_clocks, lone_work;     // of a block that has its SM to itself
        double lone_walk_clocks;                        // the same, for each element that a thread walks over
        double miss_seconds;
        tb_write_costs writes;
    } tailored;

    struct tb_plain_costs {
        double start_seconds, group_seconds, tile_seconds, step_seconds, complex_step_seconds;
    } plain;

    struct tb_substitute_costs {
        double start_seconds, tile_seconds; // the second is the wait for a tile of the triangle
        double step_clocks, move_clocks;    // a row's latency, and a warp's load or shuffle
        double math;                        // over the time at the peak rate
    } substitute;

    // The pass that adds slices of k, or applies an epilogue behind cuBLASLt.
    struct tb_finish_costs {
        double start_seconds, slice_seconds, group_seconds, share_of_bandwidth;
        double line_seconds, element_seconds; // where d is not written in vectors
    } finish;

    struct tb_repack_costs {
        double start_seconds, share_of_bandwidth, element_clocks;
    } repack;

    struct tb_decode_costs {
        double start_seconds, share_of_bandwidth;
        double run_element_clocks, lone_element_clocks; // of one SM
    } decode;

    struct tb_swiglu_pass_costs {
        double start_seconds, share_of_bandwidth, gradient_share_of_bandwidth;
    } swiglu_pass;

    struct tb_planes_costs {
        double launch_seconds, share_of_bandwidth, f16_traffic; // the last, over the factors' bytes
    } planes;

    struct tb_residues_costs {
        double share_of_bandwidth, throttling;
    } residues;

    struct tb_cublas_costs {
        double start_seconds, miss_seconds, share_of_bandwidth;
        double vector_start_seconds, vector_latency; // it has kernels of their own for vectors
        double matrix_seconds;                       // of one SM, however small the matrix
        double batch_padding;  // how far a batch's matrices cost their whole tiles of 64 x 64, from 0 to 1
        double straddling;     // on its latency, where lines do not start at multiples of 128 bytes
        double f64_c_depth;    // what reading c adds to extra_depth
        double trmm;           // over the dense product
        double scaling;        // of FP8
        double idle_seconds;   // what SMs that idle in uneven waves cost a product of a microsecond; it grows
                               // by the root
        double odd_math_curve; // below 1, as the first step down in alignment costs it its best kernels
        tb_write_costs writes;
        double solve_row_seconds, solve_byte_seconds; // its trsm's, beyond the products; a byte is one of b
        double syrk_step_seconds, complex_syrk_step_seconds; // for each step of k, which it does not split
        struct tb_cublas_family {
            double share_of_peak;
            double tile;                               // a thinner product takes as long
            double extra_depth;                        // a tile's set-up and stores, in steps of k
            double step_seconds;                       // latency, for each of k
            double split_seconds, root_k_seconds;      // in its place, once it splits k, and more as k grows
            double split_area;                         // a smaller output lets it split k further
            double tail_seconds, tail_k_seconds;       // the last wave, which does not fill the GPU
            double odd_math, odd_traffic, odd_latency; // slowdowns when only single elements are aligned
            double straddled_math, straddled_traffic;  // what lines that start inside a sector add
        } f64, f32, tf32, c128, c64, half, eight_bit;
    } cublas;
} tb_costs;

// Blackwell's own kernel. For the others, every GPU borrows Hopper's constants.
typedef struct tb_tcgen05_costs {
    double start_seconds, share_of_clock, share_of_bandwidth;
    double loaded_bytes_per_clock, stored_bytes_per_clock;
    double scattered_per_clock; // elements that are stored one by one
} tb_tcgen05_costs;

extern const tb_costs tb_hopper_costs;
extern const tb_tcgen05_costs tb_blackwell_costs;

static inline const tb_costs *tb_costs_of(const tb_device *device) {
    return device->costs ? device->costs : &tb_hopper_costs;
}

// How many clusters of `size` run at once, with `per_sm` blocks to an SM. Each has to lie within one group of
// SMs. Those of an H100 are two of 18, five of 16 and one of 8, and its other 8 SMs take only pairs.
static inline int tb_clusters_that_fit(int size, int per_sm, const tb_device *device) {
    if (size <= 2)
        return device->sm_count * per_sm / size;
    int on_h100 = 2 * (18 * per_sm / size) + 5 * (16 * per_sm / size) + 8 * per_sm / size;
    return on_h100 * device->sm_count / 132;
}

static inline double tb_blocks_on_busiest_sm(double blocks, int cluster, const tb_device *device) {
    double per_sm = ceil(blocks / device->sm_count);
    while (cluster > 2 && per_sm < 8 && tb_clusters_that_fit(cluster, (int)per_sm, device) * cluster < blocks)
        per_sm++;
    return per_sm;
}

// What that grows by on average, as a grid of clusters starts in the room that the one before leaves.
static inline double tb_uneven_blocks(double blocks, int cluster, double per_sm, const tb_device *device) {
    const struct tb_cluster_costs *c = &tb_costs_of(device)->clusters;
    double load = blocks / per_sm / device->sm_count, crowding = load * load * load * load;
    if (per_sm <= 1)
        return cluster & (cluster - 1) ? crowding * c->odd : 0;
    if (cluster <= 2)
        return 0;
    // With hardly a place to spare, one cluster is often left to run after the others.
    int places = cluster * tb_clusters_that_fit(cluster, 2, device);
    bool is_tight = blocks > 0.96 * places && blocks <= 2 * device->sm_count;
    return crowding * c->crowded * cluster + (is_tight ? c->last_places : 0);
}

// The time of two things that go on at once, and get in each other's way where they take about as long.
static inline double tb_overlapped(double x, double y) {
    return sqrt(sqrt(x * x * x * x + y * y * y * y));
}

static inline double tb_traffic_seconds(double bytes, double share_of_bandwidth, const tb_device *device) {
    return bytes / (share_of_bandwidth * device->bytes_per_second);
}

// From one of a view's lines to the next.
static inline int64_t tb_line_bytes(const tileblas_matrix *view) {
    return tb_max(tb_abs(view->row_stride), tb_abs(view->col_stride)) * tb_dtype_size(view->dtype);
}

// 0 if a view's lines are a multiple of a cache line apart, a third if only of a sector, and else 1.
static inline double tb_straddling(const tileblas_matrix *view) {
    int64_t line_bytes = tb_line_bytes(view);
    return line_bytes % 32 ? 1 : (line_bytes % TB_CACHE_LINE_BYTES != 0) / 3.0;
}

// What writing the output adds to a kernel. Lines that start inside a sector make memory read it first.
static inline double tb_write_seconds(const tb_write_costs *c, const tb_problem *problem,
                                      const tb_device *device) {
    int64_t line_bytes = tb_line_bytes(&problem->d);
    double misalignment = (line_bytes % 16 ? 0.5 : 0) + (line_bytes % 32 ? 0.5 : 0);
    double share = c->exposed + misalignment * c->misaligned + (problem->c.data ? c->updated : 0);
    return tb_traffic_seconds(share * tb_output_bytes(problem), 1, device);
}

// The chance that a load has to go past L2: small operands have mostly just been written or used.
static inline double tb_miss_rate(const tb_problem *problem, const tb_device *device) {
    double bytes = tb_problem_bytes(problem);
    return bytes / (bytes + tb_costs_of(device)->cached_bytes);
}

// The same for a kernel that calls warm_l2().
static inline double tb_warmed_miss_rate(const tb_problem *problem, const tb_device *device) {
    return tb_miss_rate(problem, device) *
           (tb_is_warmed(problem, device) ? tb_costs_of(device)->warmed_misses : 1);
}

static inline double tb_epilogue_seconds(const tb_problem *problem, const tb_device *device) {
    const struct tb_epilogue_costs *c = &tb_costs_of(device)->epilogue;
    double clocks = (problem->c.data ? c->addend_clocks : 0) + (problem->bias.data ? c->bias_clocks : 0) +
                    (problem->activation > TILEBLAS_RELU ? c->activation_clocks : 0);
    double elements = tb_view_bytes(&problem->d) / (double)tb_dtype_size(problem->d.dtype);
    return (problem->c.data || problem->bias.data ? c->addend_seconds : 0) +
           elements * clocks / (device->sm_count * device->clock_hz);
}

static inline double tb_repair_seconds(const tb_problem *problem, const tb_device *device) {
    return problem->structure == TB_TRIANGULAR && !problem->planes ? tb_costs_of(device)->repair_seconds : 0;
}

// A long run draws enough power to lower the clock, at last by the share `throttling`.
static inline double tb_throttled(double seconds, double throttling, const tb_device *device) {
    return seconds * (1 + throttling * seconds / (seconds + tb_costs_of(device)->heating_seconds));
}

// Real floating-point operations a second for factors of type `dtype`, on tensor cores where the GPU has them
// for that type. F32 and C64 use them only with `tf32`.
static inline double tb_peak_flops(const tb_device *device, tileblas_dtype dtype, bool tf32) {
    // Operations per SM and clock. Cards outside the data-centre line have next to no FP64.
    double f64 = 4, f32 = 256, half = 512;
    switch (device->capability) {
    case 80: f64 = 128, f32 = 128, half = 2048; break;
    case 90: f64 = 256, half = 4096; break;
    case 100: f64 = 128, half = 8192; break;
    case 103: half = 8192; break;
    default: break;
    }
    double clocks = device->sm_count * device->clock_hz;
    if (dtype == TILEBLAS_F64 || dtype == TILEBLAS_C128)
        return clocks * f64;
    if (dtype == TILEBLAS_F32 || dtype == TILEBLAS_C64)
        return clocks * (tf32 ? half / 2 : f32);
    return clocks * (tb_dtype_is_half(dtype) ? half : 2 * half);
}
