#include "portable/outer.h"

#include "core/schedule.h"
#include "cuda/launch.h"
#include "portable/layout.h"

#include <math.h>

TB_DECLARE_IMAGE(tb_outer_image);

// Fewer rows to a block, while that puts more of the GPU to work.
static int32_t rows_per_block(const tb_problem *p, const tb_device *device) {
    int32_t rows = TB_OUTER_ROWS;
    while (rows > TB_OUTER_BATCH && tb_tile_bound(p, rows, TB_OUTER_COLS) < 2 * device->sm_count)
        rows /= 2;
    return rows;
}

const char *tb_outer_refusal(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel, (void)target;
    if (problem->form != TB_DENSE || problem->k > TB_OUTER_DEPTH || tb_is_fused(problem))
        return tb_wrong_kind;
    if (!tb_elements_are_whole(problem))
        return "a complex operand is only aligned as its parts";
    return tb_schedule_fits(problem, TB_OUTER_ROWS, TB_OUTER_COLS)
               ? NULL
               : "a size or the number of tiles is 2^30 or more";
}

double tb_outer_cost(const tb_kernel *kernel, const tb_problem *p, const tb_target *target) {
    (void)kernel;
    const tb_device *device = target->device;
    int32_t rows = rows_per_block(p, device);
    double per_row = 8 + (double)p->k * (tb_dtype_is_complex(p->a.dtype) ? 5 : 1.5);
    double cycles = ceil(tb_tile_bound(p, rows, TB_OUTER_COLS) / device->sm_count) * (250 + rows * per_row);
    return 1.6e-6 + fmax(cycles / device->clock_hz, tb_problem_bytes(p) / (0.85 * device->bytes_per_second));
}

tileblas_status tb_outer_launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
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
    return tb_launch(&functions[problem->a.dtype], grid, &params, target);
}
