// The method `split_k`, for few tiles and a deep k: the table writes the raw sums of slices of k to
// workspace, and a last pass adds them. No block waits for another.
#include "methods/split_k.h"

#include "core/error.h"
#include "core/schedule.h"
#include "gpu/costs.h"
#include "gpu/kernels/layout.h"
#include "gpu/pipeline/factor.h"
#include "gpu/runtime/launch.h"
#include "gpu/runtime/workspace.h"

TB_DECLARE_IMAGE(tb_split_k_image);

// A thread takes 16 bytes of sums.
static int64_t run_length(const tb_problem *problem) {
    return 16 / tb_dtype_size(tb_sum_dtype(problem->a.dtype));
}

tileblas_matrix tb_sums_view(const tb_problem *problem, int slices) {
    tileblas_dtype dtype = tb_sum_dtype(problem->a.dtype);
    int64_t ld = tb_round_up(problem->n, run_length(problem));
    return tb_view_normalized(tileblas_batched(tileblas_row_major(NULL, dtype, problem->m, problem->n, ld),
                                               problem->d.batch_count * slices, problem->m * ld));
}

size_t tb_sums_bytes(const tb_problem *problem, int slices) {
    int64_t row_bytes = tb_round_up(problem->n * tb_dtype_size(tb_sum_dtype(problem->a.dtype)), 16);
    size_t bytes;
    return __builtin_mul_overflow(row_bytes * problem->m * problem->d.batch_count, slices, &bytes) ? SIZE_MAX
                                                                                                   : bytes;
}

tb_problem tb_problem_into_sums(const tb_problem *problem, tileblas_matrix sums) {
    tb_problem raw = *problem;
    raw.alpha = tileblas_real(1);
    raw.beta = tileblas_real(0);
    raw.alpha_at = raw.beta_at = NULL;
    raw.c = raw.bias = raw.a_scale = raw.b_scale = (tileblas_matrix){0};
    raw.activation = TILEBLAS_NO_ACTIVATION;
    raw.hermitian = false;
    raw.d = sums;
    tb_problem_settle_batching(&raw);
    return raw;
}

static bool has_vectors(const tileblas_matrix *view, int64_t run) {
    return view->col_stride == 1 && (view->row_stride | view->batch_stride) % run == 0 &&
           (uintptr_t)view->data % (run * tb_dtype_size(view->dtype)) == 0;
}

static tb_finish_output output_for(const tb_problem *p) {
    if (tb_finishes_one_by_one(p) || p->structure == TB_TRIANGULAR_OUTPUT || tb_is_by_pointers(&p->c) ||
        tb_is_by_pointers(&p->d))
        return TB_FINISH_ONE_BY_ONE;
    bool is_aligned = has_vectors(&p->d, run_length(p)) && (!p->c.data || has_vectors(&p->c, run_length(p)));
    return is_aligned ? TB_FINISH_AS_VECTOR : TB_FINISH_AS_LINE;
}

tileblas_status tb_finish(const tb_problem *problem, tileblas_matrix sums, int slices,
                          const tb_target *target) {
    static tb_function few = {.image = tb_split_k_image, .name = "tb_finish_few_slices"},
                       many = {.image = tb_split_k_image, .name = "tb_finish_many_slices"};
    tb_finish_params params = {
        .problem = *problem, .sums = sums, .slices = slices, .output = output_for(problem)};
    const tileblas_matrix *d = &problem->d;
    int64_t runs = tb_ceil_div(problem->n, run_length(problem));

    // A warp that writes a column-major d covers several rows, so that its stores share sectors too.
    int64_t widest = tb_rows_are_contiguous(d) ? TB_FINISH_THREADS : 2;
    while (1 << params.lanes_log2 < tb_min(runs, widest))
        params.lanes_log2++;
    int64_t lines = d->batch_count * problem->m, lanes = 1 << params.lanes_log2;
    params.blocks_per_row = (uint32_t)tb_ceil_div(runs, lanes);

    tb_grid grid = {.blocks = (unsigned)tb_ceil_div(lines, TB_FINISH_THREADS / lanes) * params.blocks_per_row,
                    .threads = TB_FINISH_THREADS};
    return tb_launch(slices <= 2 * TB_FINISH_FEW_SLICES ? &few : &many, grid, &params, target);
}

double tb_finish_seconds(const tb_problem *problem, int slices, const tb_device *device) {
    const struct tb_finish_costs *c = &tb_costs_of(device)->finish;
    double bytes =
        (double)tb_sums_bytes(problem, slices) + tb_view_bytes(&problem->c) + tb_view_bytes(&problem->d);
    const double writing[] = {[TB_FINISH_ONE_BY_ONE] = c->element_seconds * (double)run_length(problem),
                              [TB_FINISH_AS_LINE] = c->line_seconds,
                              [TB_FINISH_AS_VECTOR] = 0};
    return c->start_seconds + writing[output_for(problem)] + tb_epilogue_seconds(problem, device) +
           slices * c->slice_seconds + tb_traffic_seconds(bytes, c->share_of_bandwidth, device);
}

// ---- The row ----

// With less to do, a slice costs more to store and add up than it saves.
enum { FEWEST_BLOCKS_PER_SLICE = 2 };

// The problem that writes the slices' sums. Scales that the last pass cannot apply stay with it.
static tb_problem sliced(const tb_problem *problem, int64_t slice_k, void *workspace) {
    tileblas_matrix sums = tb_sums_view(problem, (int)tb_ceil_div(problem->k, slice_k));
    sums.data = workspace;
    tb_problem product = tb_problem_into_sums(problem, sums);
    product.slice_k = slice_k < problem->k ? slice_k : 0;
    if (tb_needs(problem) & (TB_CAN_SCALE_BLOCKS | TB_CAN_SCALE_SQUARES | TB_CAN_MICROSCALE)) {
        product.a_scale = problem->a_scale;
        product.b_scale = problem->b_scale;
    }
    return product;
}

// What `product` leaves to the last pass.
static tb_problem remainder_of(tb_problem problem, const tb_problem *product) {
    if (tb_has_scales(product))
        problem.a_scale = problem.b_scale = (tileblas_matrix){0};
    return problem;
}

static tb_prediction predict_slices(const tb_problem *problem, int64_t slice_k, const tb_target *target) {
    tb_problem product = sliced(problem, slice_k, tb_nowhere);
    int slices = (int)tb_slice_count(&product);
    size_t bytes = tb_sums_bytes(problem, slices);
    if (bytes > target->workspace_limit)
        return tb_refused(tb_wrong_kind);
    tb_target rest = tb_target_after_taking(target, bytes);
    tb_prediction prediction = target->table->predict(&product, &rest);
    tb_problem last = remainder_of(*problem, &product);
    tb_add_pass(&prediction, tb_finish_seconds(&last, slices, target->device));
    return prediction;
}

// Tries as many slices as give every SM one tile, for each size of tile, and keeps the fastest.
static tb_prediction plan(const tb_problem *problem, const tb_target *target, int64_t *best_slice_k) {
    static const struct {
        int m, n;
        double blocks; // that a kernel with such tiles may put on one
    } tiles[] = {{128, 256, 1}, {128, 128, 1}, {128, 64, 1}, {64, 128, 1},
                 {64, 64, 1},   {32, 32, 1},   {32, 32, 4}};
    bool has_fp4 = tb_dtype_is_fp4(problem->a.dtype) || tb_dtype_is_fp4(problem->b.dtype);
    // A byte of FP4, and an element of a 2:4 factor, stands for two of k.
    int64_t stored = TB_BLOCK_BYTES / (has_fp4 ? 1 : tb_dtype_size(problem->a.dtype));
    int64_t block_k = has_fp4 || problem->a_kept ? 2 * stored : stored,
            blocks = tb_ceil_div(problem->k, block_k);
    // Even one slice brings an output by pointers to the kernels that cannot follow them.
    tb_prediction best = tb_is_by_pointers(&problem->d) ? predict_slices(problem, problem->k, target)
                                                        : tb_refused(tb_wrong_kind);
    int64_t last = 0;
    for (size_t i = 0; i < TB_COUNT_OF(tiles); i++) {
        double room =
            target->device->sm_count / tiles[i].blocks / tb_tile_bound(problem, tiles[i].m, tiles[i].n);
        int64_t slices = tb_min((int64_t)room, blocks / FEWEST_BLOCKS_PER_SLICE);
        if (slices < 2 || slices == last || !tb_is_open(target->forced.slices, (int)slices))
            continue;
        last = slices;
        int64_t slice_k = tb_ceil_div(blocks, slices) * block_k;
        tb_prediction prediction = predict_slices(problem, slice_k, target);
        if (tb_is_better(&prediction, &best)) {
            best = prediction;
            *best_slice_k = slice_k;
        }
    }
    return best;
}

static tb_prediction predict(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    return plan(problem, target, &(int64_t){0});
}

static tileblas_status launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    int64_t slice_k = problem->k;
    (void)plan(problem, target, &slice_k);
    int slices = (int)tb_ceil_div(problem->k, slice_k);
    size_t bytes = tb_sums_bytes(problem, slices);
    void *workspace;
    TB_TRY(tb_workspace_take(target, bytes, &workspace));
    tb_problem product = sliced(problem, slice_k, workspace), last = remainder_of(*problem, &product);
    tb_target inner = tb_target_after_taking(target, bytes);
    inner.has_written = NULL; // the slices go to workspace
    tileblas_status status = target->table->run(&product, &inner);
    if (status == TILEBLAS_OK)
        status = tb_finish(&last, product.d, slices, target);
    tb_workspace_give_back(target, workspace);
    return status;
}

static const tb_kernel row = {"split_k",
                              TB_ON_OUR_GPUS,
                              TB_FACTOR_TYPES,
                              TB_CAN_FUSE | TB_CAN_SCALE | TB_CAN_SCALE_BLOCKS | TB_CAN_SCALE_SQUARES |
                                  TB_CAN_MICROSCALE | TB_CAN_SPARSE | TB_CAN_MISALIGN_COMPLEX |
                                  TB_CAN_SUM_PLANES | TB_CAN_GATE | TB_CAN_READ_SCALARS |
                                  TB_CAN_FOLLOW_POINTERS | TB_CAN_WRITE_TRIANGLE | TB_CALLS_TABLE,
                              NULL,
                              predict,
                              launch};

const tb_kernel_list tb_split_k_method = {&row, 1};
