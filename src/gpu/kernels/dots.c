#include "gpu/kernels/dots.h"

#include "core/schedule.h"
#include "gpu/costs.h"
#include "gpu/kernels/layout.h"
#include "gpu/runtime/launch.h"

#include <math.h>

TB_DECLARE_IMAGE(tb_dots_image);

enum { MIN_THREAD_BITS = 7, MAX_THREAD_BITS = 9, WARP_BITS = 5 };

static int bits_for(int64_t count) {
    int bits = 0;
    while (INT64_C(1) << bits < count)
        bits++;
    return bits;
}

// Cache lines that a warp touches when its lanes cover rows x cols elements of a view.
static double lines_touched(const tileblas_matrix *view, int64_t rows, int64_t cols) {
    rows = tb_min(rows, view->rows);
    cols = tb_min(cols, view->cols);
    double size = (double)tb_dtype_size(view->dtype) / (double)TB_CACHE_LINE_BYTES;
    double down = size * fabs((double)view->row_stride), across = size * fabs((double)view->col_stride);
    double span = 1 + (double)(rows - 1) * down + (double)(cols - 1) * across;
    return fmin(span, (1 + (double)(rows - 1) * fmin(down, 1)) * (1 + (double)(cols - 1) * fmin(across, 1)));
}

// Neighbouring threads follow the denser side of a, and a block has at least 2^MIN_THREAD_BITS of them.
static tb_dots_params arrange(const tb_problem *p, int k_bits) {
    bool along_k = tb_is_denser_along_rows(&p->a);
    int64_t dense_rows = along_k ? 0 : tb_min(bits_for(p->m), WARP_BITS);
    int row_bits = (int)tb_max(MIN_THREAD_BITS - k_bits, tb_min(dense_rows, MAX_THREAD_BITS - k_bits));
    row_bits = row_bits < 0 ? 0 : row_bits;
    return (tb_dots_params){.row_shift = along_k ? k_bits : 0,
                            .row_bits = row_bits,
                            .k_shift = along_k ? 0 : row_bits,
                            .k_bits = k_bits,
                            .blocks_down = (uint32_t)tb_ceil_div(p->m, 1 << row_bits),
                            .problem = *p};
}

// For a problem that is already turned as its plan says.
static double seconds_of(const tb_problem *p, int k_bits, const tb_device *device) {
    const tb_costs *costs = tb_costs_of(device);
    const struct tb_dots_costs *c = &costs->dots;
    tb_dots_params plan = arrange(p, k_bits);
    int64_t size = tb_dtype_size(p->a.dtype);
    int k_lanes = (int)tb_max(tb_min(plan.k_bits, WARP_BITS - plan.k_shift), 0);
    double lines = lines_touched(&p->a, 32 >> k_lanes, 1 << k_lanes) + lines_touched(&p->b, 1 << k_lanes, 1);
    double terms = (double)tb_ceil_div(p->k, INT64_C(1) << plan.k_bits);
    double trips = ceil(terms / TB_DOTS_UNROLL(size));
    double blocks_per_sm = ceil(tb_tile_bound(p, 1 << plan.row_bits, 1) / device->sm_count);
    double warps_per_sm = blocks_per_sm * (1 << (plan.row_bits + plan.k_bits - WARP_BITS));
    double warps_in_use =
        plan.row_shift ? fmin(1, (double)tb_round_up(p->m, 32 >> k_lanes) / (1 << plan.row_bits)) : 1;

    double trip_clocks = tb_dtype_is_fp8(p->a.dtype) ? c->fp8_trip_clocks : c->trip_clocks;
    double load_clocks = terms * (c->line_clocks * lines + c->byte_clocks * (double)size);
    double warp_clocks = c->warp_clocks + warps_in_use * (load_clocks + trips * trip_clocks);
    double busy = (warps_per_sm * warp_clocks + blocks_per_sm * c->block_clocks) / device->clock_hz;
    double adding = c->level_seconds * plan.k_bits * (size >= 8 ? c->wide_level : 1);
    double trip =
        c->trip_seconds + tb_warmed_miss_rate(p, device) * c->miss_seconds * (1 + c->miss_per_line * lines);
    double waiting = fmax(warps_per_sm / c->resident_warps, 1) * (trips * trip + adding);
    double traffic = tb_traffic_seconds(tb_problem_bytes(p), costs->share_of_bandwidth, device);
    return c->start_seconds + tb_epilogue_seconds(p, device) +
           fmax(tb_overlapped(busy, waiting) + c->exposed_traffic * traffic, traffic);
}

static int number_of(int k_bits, int way) {
    return 1 + 2 * k_bits + way;
}

static tb_dots_plan plan_dots(const tb_problem *problem, const tb_target *target) {
    const tb_problem ways[] = {*problem, tb_problem_transposed(problem)};
    // Enough threads along k for one trip each, or far fewer where the GPU is full anyway.
    int wanted = bits_for(tb_ceil_div(problem->k, TB_DOTS_UNROLL(tb_dtype_size(problem->a.dtype))));
    int most = (int)tb_min(wanted, MAX_THREAD_BITS);
    tb_dots_plan best = {.seconds = INFINITY};
    for (int way = 0; way < 2; way++)
        for (int k_bits = most; k_bits >= tb_max(most - 5, 0); k_bits--) {
            if (!tb_is_open(target->forced.variant, number_of(k_bits, way)))
                continue;
            double seconds = seconds_of(&ways[way], k_bits, target->device);
            if (seconds < best.seconds)
                best = (tb_dots_plan){way == 1, k_bits, seconds};
        }
    return best;
}

static tb_prediction predict(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    if (!tb_schedule_fits(problem, 1, 1))
        return tb_refused(TB_TOO_LARGE_TO_SCHEDULE);
    tb_dots_plan plan = plan_dots(problem, target);
    return tb_takes_with(number_of(plan.k_bits, plan.transposed), plan.seconds);
}

tileblas_status tb_run_dots(tb_dots_plan plan, const tb_problem *problem, const tb_target *target) {
    static tb_function functions[] = {
        [TILEBLAS_F64] = {.image = tb_dots_image, .name = "tb_dots_f64"},
        [TILEBLAS_F32] = {.image = tb_dots_image, .name = "tb_dots_f32"},
        [TILEBLAS_C128] = {.image = tb_dots_image, .name = "tb_dots_c128"},
        [TILEBLAS_C64] = {.image = tb_dots_image, .name = "tb_dots_c64"},
        [TILEBLAS_F16] = {.image = tb_dots_image, .name = "tb_dots_f16"},
        [TILEBLAS_BF16] = {.image = tb_dots_image, .name = "tb_dots_bf16"},
        [TILEBLAS_F8E4M3] = {.image = tb_dots_image, .name = "tb_dots_fp8"},
        [TILEBLAS_F8E5M2] = {.image = tb_dots_image, .name = "tb_dots_fp8"},
        [TILEBLAS_I8] = {.image = tb_dots_image, .name = "tb_dots_i8"},
    };
    tb_problem oriented = plan.transposed ? tb_problem_transposed(problem) : *problem;
    tb_dots_params params = arrange(&oriented, plan.k_bits);
    tb_grid grid = {.blocks = (unsigned)tb_tile_bound(&oriented, 1 << params.row_bits, 1),
                    .threads = 1U << (params.row_bits + params.k_bits)};
    params.warming = tb_plan_warming(problem, grid.blocks, target->device);
    return tb_launch(&functions[problem->a.dtype], grid, &params, target);
}

static tileblas_status launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    return tb_run_dots(plan_dots(problem, target), problem, target);
}

static const tb_kernel row = {"dots", TB_ON_OUR_GPUS, TB_ALL_TYPES, TB_CAN_FUSE | TB_CAN_READ_SCALARS,
                              NULL,   predict,        launch};

const tb_kernel_list tb_dots_kernels = {&row, 1};
