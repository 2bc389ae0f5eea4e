#include "gpu/kernels/outer.h"

#include "core/schedule.h"
#include "gpu/costs.h"
#include "gpu/kernels/layout.h"
#include "gpu/runtime/launch.h"

#include <math.h>

TB_DECLARE_IMAGE(tb_outer_image);

// Fewer rows to a block, while that puts more of the GPU to work.
static int32_t rows_per_block(const tb_problem *p, const tb_device *device) {
    int32_t rows = TB_OUTER_ROWS;
    while (rows > TB_OUTER_BATCH && tb_tile_bound(p, rows, TB_OUTER_COLS) < 2 * device->sm_count)
        rows /= 2;
    return rows;
}

static double seconds_of(const tb_problem *p, const tb_device *device) {
    const struct tb_outer_costs *c = &tb_costs_of(device)->outer;
    int32_t rows = rows_per_block(p, device);
    double size = (double)tb_dtype_size(p->a.dtype), k = (double)p->k;
    double term_clocks =
        (tb_dtype_is_complex(p->a.dtype) ? c->complex_term : 1) * c->term_clocks + c->byte_clocks * size;
    double strides = tb_is_denser_along_rows(&p->b) ? 0 : fmin(k * size / c->gather_bytes, 1);
    double lanes = (double)tb_min(tb_round_up(p->n, 32), TB_OUTER_COLS) / (double)TB_OUTER_COLS;
    double block_clocks =
        c->block_clocks + lanes * (k * strides * c->gather_clocks + rows * (c->row_clocks + k * term_clocks));
    double busy =
        ceil(tb_tile_bound(p, rows, TB_OUTER_COLS) / device->sm_count) * block_clocks / device->clock_hz;
    double waiting = c->miss_seconds * tb_warmed_miss_rate(p, device) +
                     rows * (c->row_seconds + c->term_seconds * k * term_clocks) + c->byte_seconds * size;
    double traffic = tb_traffic_seconds(tb_problem_bytes(p), c->share_of_bandwidth, device);
    return c->start_seconds + tb_epilogue_seconds(p, device) + tb_write_seconds(&c->writes, p, device) +
           tb_overlapped(tb_overlapped(busy, waiting), traffic);
}

static tb_prediction predict(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    if (problem->k > TB_OUTER_DEPTH)
        return tb_refused(tb_wrong_kind);
    return tb_schedule_fits(problem, TB_OUTER_ROWS, TB_OUTER_COLS)
               ? tb_takes(seconds_of(problem, target->device))
               : tb_refused(TB_TOO_LARGE_TO_SCHEDULE);
}

static tileblas_status launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    static tb_function functions[] = {
        [TILEBLAS_F64] = {.image = tb_outer_image, .name = "tb_outer_f64"},
        [TILEBLAS_F32] = {.image = tb_outer_image, .name = "tb_outer_f32"},
        [TILEBLAS_C128] = {.image = tb_outer_image, .name = "tb_outer_c128"},
        [TILEBLAS_C64] = {.image = tb_outer_image, .name = "tb_outer_c64"},
        [TILEBLAS_F16] = {.image = tb_outer_image, .name = "tb_outer_f16"},
        [TILEBLAS_BF16] = {.image = tb_outer_image, .name = "tb_outer_bf16"},
        [TILEBLAS_F8E4M3] = {.image = tb_outer_image, .name = "tb_outer_fp8"},
        [TILEBLAS_F8E5M2] = {.image = tb_outer_image, .name = "tb_outer_fp8"},
        [TILEBLAS_I8] = {.image = tb_outer_image, .name = "tb_outer_i8"},
    };
    int32_t rows = rows_per_block(problem, target->device);
    tb_outer_params params = {.rows = rows,
                              .blocks_across = (uint32_t)tb_ceil_div(problem->n, TB_OUTER_COLS),
                              .blocks_down = (uint32_t)tb_ceil_div(problem->m, rows),
                              .problem = *problem};
    tb_grid grid = {.blocks = (unsigned)tb_tile_bound(problem, rows, TB_OUTER_COLS),
                    .threads = TB_OUTER_COLS};
    params.warming = tb_plan_warming(problem, grid.blocks, target->device);
    return tb_launch(&functions[problem->a.dtype], grid, &params, target);
}

static const tb_kernel row = {
    "outer", TB_ON_OUR_GPUS, TB_ALL_TYPES, TB_CAN_SKIP_PRODUCT | TB_CAN_READ_SCALARS, NULL, predict, launch};

const tb_kernel_list tb_outer_kernels = {&row, 1};
