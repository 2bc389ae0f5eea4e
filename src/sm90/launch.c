// From a plan to the kernel's parameters.
#include "sm90/launch.h"

#include "core/error.h"
#include "cuda/finish.h"
#include "cuda/upload.h"
#include "cuda/workspace.h"

#include <math.h>

// One factor, with k along its rows like a.
typedef struct factor {
    tileblas_matrix view;
    int tile; // of m or n
    bool shared;
    const int32_t *plane_offsets;
} factor;

static tileblas_status describe_factor(tb_sm90_params *params, factor f, tb_sm90_factor *loads,
                                       CUtensorMap *map) {
    bool clipped = params->problem.form == TB_RAGGED_K;
    bool mn_major = clipped || !tb_tma_can_map(&f.view);
    // Boxes that lie mostly outside the matrix are slow. What they would have covered only feeds sums that
    // are never stored.
    int needed = (int)tb_min(f.tile, tb_round_up(f.view.rows, mn_major ? 64 : 16));
    int rows = mn_major ? 1 << params->block_k_log2 : needed;
    *loads = (tb_sm90_factor){.boxes = mn_major ? needed / 64 : 1,
                              .box_rows = f.shared ? rows / 2 : rows,
                              .bytes = needed * TB_SM90_BLOCK_BYTES,
                              .mn_major = mn_major,
                              .batched = f.view.batch_stride != 0,
                              .shared = f.shared};

    tileblas_matrix mapped = mn_major ? tb_view_transposed(f.view) : f.view;
    int64_t last_plane = 0;
    for (int term = 0; term < params->planes.terms; term++)
        last_plane = tb_max(last_plane, f.plane_offsets[term]);
    mapped.cols += last_plane;
    tb_map_kind kind = f.view.dtype == TILEBLAS_F32 ? TB_MAP_TF32 : TB_MAP_PLAIN;
    return tb_make_tensor_map(map, &mapped, clipped ? TB_MAP_CLIPPED : kind, loads->box_rows,
                              TB_SM90_BLOCK_BYTES);
}

static tileblas_status describe_output(tb_sm90_params *params) {
    const tileblas_matrix *c = &params->problem.c, *d = &params->problem.d;
    int size = (int)tb_dtype_size(d->dtype);
    params->c_in_pairs = c->col_stride == 1 && (c->cols | c->row_stride | c->batch_stride) % 2 == 0 &&
                         (uintptr_t)c->data % (2 * size) == 0;

    tb_sm90_output *out = &params->d;
    out->chunk_cols = TB_SM90_CHUNK_BYTES / TB_SM90_WARP_ROWS / size;
    out->col_major =
        d->cols == 1 ? d->row_stride == 1 : d->rows > 1 && tb_abs(d->row_stride) < tb_abs(d->col_stride);
    tileblas_matrix mapped = out->col_major ? tb_view_transposed(*d) : *d;
    out->by_tma = tb_tma_can_map(&mapped);
    int box_rows = out->col_major ? out->chunk_cols : TB_SM90_WARP_ROWS;
    return out->by_tma ? tb_make_tensor_map(&params->d_map, &mapped, TB_MAP_PLAIN, box_rows,
                                            TB_SM90_CHUNK_BYTES / box_rows)
                       : TILEBLAS_OK;
}

static tb_sm90_mma choose_mma(const tb_sm90_params *params) {
    tileblas_dtype a = params->problem.a.dtype, b = params->problem.b.dtype;
    if (tb_dtype_is_half(a))
        return (a == TILEBLAS_F16 ? TB_MMA_F16_K_K : TB_MMA_BF16_K_K) + 2 * params->a.mn_major +
               params->b.mn_major;
    if (tb_dtype_is_fp8(a))
        return TB_MMA_E4M3_E4M3 + 2 * (a == TILEBLAS_F8E5M2) + (b == TILEBLAS_F8E5M2);
    return a == TILEBLAS_I8 ? TB_MMA_I8 : TB_MMA_TF32;
}

static tb_tile_source make_source(const tb_sm90_plan *plan, const tb_problem *problem,
                                  uint32_t *ticket_counter) {
    // The tiles in work at one time should cover a square, which needs the least of a and b.
    int band = (int)lround(sqrt((double)plan->workers * plan->tile_n / plan->tile_m));
    tb_tile_source source = {.schedule = tb_make_schedule(problem, plan->tile_m, plan->tile_n, band),
                             .workers = plan->workers,
                             .blocks_per_worker = plan->shares_a || plan->shares_b ? 2 : 1,
                             // A tile that is drawn early is a tile that an idle worker cannot have.
                             .queue_depth = ticket_counter ? 2 : TB_MAX_QUEUE_DEPTH};
    source.ticket_counter = ticket_counter;
    source.schedule.slices = plan->slices;
    source.schedule.slice_k = (int32_t)plan->slice_k;
    return source;
}

static tileblas_status launch_kernel(const tb_sm90_variant *variant, const tb_sm90_plan *plan,
                                     const tb_problem *problem, const tb_planes *planes,
                                     uint32_t *ticket_counter, const tb_target *target) {
    tb_sm90_shape *shape = variant->shape;
    int consumers = shape->tile_m / TB_SM90_WARPGROUP_ROWS;
    int fixed_bytes = TB_SM90_CONTROL_BYTES + consumers * TB_SM90_BUFFER_BYTES_PER_WARPGROUP;
    int stage_bytes = (shape->tile_m + shape->tile_n) * TB_SM90_BLOCK_BYTES;
    tb_sm90_params params = {
        .source = make_source(plan, problem, ticket_counter),
        .stages = (int32_t)tb_min(TB_SM90_MAX_STAGES, (TB_SM90_SHARED_BYTES - fixed_bytes) / stage_bytes),
        .block_k_log2 = __builtin_ctz((unsigned)plan->block_k),
        .masks_diagonal = !planes && tb_dtype_is_half(problem->a.dtype),
        .has_epilogue =
            problem->alpha.re != 1 || problem->c.data || problem->bias.data || problem->activation,
        .planes = planes ? *planes : tb_single_plane(),
        .problem = *problem,
    };
    factor a = {problem->a, shape->tile_m, plan->shares_a, params.planes.a_offsets};
    factor b = {tb_view_transposed(problem->b), shape->tile_n, plan->shares_b, params.planes.b_offsets};
    TB_TRY(describe_factor(&params, a, &params.a, &params.a_map));
    TB_TRY(describe_factor(&params, b, &params.b, &params.b_map));
    TB_TRY(describe_output(&params));
    params.mma = choose_mma(&params);
    if (variant->x_stages)
        params.stages = variant->x_stages;
    if (variant->x_band)
        params.source.schedule.band = (int)tb_min(variant->x_band, params.source.schedule.tiles_m);
    params.d.streamed =
        variant->x_d ? variant->x_d == 1 : tb_view_bytes(&problem->d) > (double)target->device->l2_bytes;

    tb_grid grid = {.blocks = (unsigned)(plan->workers * params.source.blocks_per_worker),
                    .threads = 128 * (consumers + 1),
                    .cluster = (unsigned)params.source.blocks_per_worker,
                    .shared_bytes = (size_t)fixed_bytes + (size_t)params.stages * stage_bytes};
    return tb_launch(&shape->function, grid, &params, target);
}

// The slices' raw sums go to workspace. Scales stay with the product, because they may differ along k.
static tileblas_status launch_in_slices(const tb_sm90_variant *variant, const tb_sm90_plan *plan,
                                        const tb_problem *problem, const tb_planes *planes, void *workspace,
                                        const tb_target *target) {
    tileblas_matrix sums = tb_sums_view(problem, plan->slices);
    sums.data = workspace;
    tb_problem product = tb_problem_into_sums(problem, sums), rest = *problem;
    product.a_scale = problem->a_scale;
    product.b_scale = problem->b_scale;
    rest.a_scale = rest.b_scale = (tileblas_matrix){0};
    TB_TRY(launch_kernel(variant, plan, &product, planes, NULL, target));
    return tb_finish(&rest, sums, plan->slices, target);
}

// Workspace only makes a launch faster, so it goes ahead without when there is none.
static void *optional_workspace(size_t bytes, const tb_target *target) {
    void *block = NULL;
    return bytes <= target->workspace_limit && tb_workspace_take(target, bytes, &block) == TILEBLAS_OK ? block
                                                                                                       : NULL;
}

tileblas_status tb_sm90_launch(const tb_sm90_variant *variant, const tb_problem *problem,
                               const tb_planes *planes, const tb_target *target) {
    tb_sm90_plan plan = tb_sm90_make_plan(variant, problem, target);
    void *workspace = NULL;
    tileblas_status status = TILEBLAS_OK;
    if (plan.slices > 1) {
        workspace = optional_workspace(tb_sums_bytes(problem, plan.slices), target);
        tb_sm90_variant whole = {.shape = variant->shape, .paired = variant->paired};
        if (workspace)
            status = launch_in_slices(variant, &plan, problem, planes, workspace, target);
        else
            plan = tb_sm90_make_plan(&whole, problem, target);
    } else if (variant->x_static == 2 ||
               (!variant->x_static && problem->form == TB_RAGGED_K && plan.tiles > 2 * plan.workers)) {
        workspace = optional_workspace(sizeof(uint32_t), target);
        if (workspace)
            status = tb_upload(workspace, &(int32_t){0}, 1, target);
    }
    if (plan.slices == 1 && status == TILEBLAS_OK)
        status = launch_kernel(variant, &plan, problem, planes, workspace, target);
    tb_workspace_give_back(target, workspace);
    return status;
}
