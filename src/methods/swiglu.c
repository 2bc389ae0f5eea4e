// The method `swiglu`: the table makes the plain product, and a pass applies SwiGLU or its gradient. It comes
// after cuBLASLt in the table, so it serves any GPU.
#include "methods/swiglu.h"

#include "core/error.h"
#include "gpu/costs.h"
#include "gpu/runtime/launch.h"
#include "methods/panels.h"

TB_DECLARE_IMAGE(tb_swiglu_image);

enum { SPAN = 1024 };

static double panel_bytes(const void *context, const tb_problem *panel) {
    (void)context;
    return tb_swiglu_scratch_bytes(panel);
}

static double pass_seconds(const tb_problem *p, const tb_problem *product, const tb_device *device) {
    const struct tb_swiglu_pass_costs *c = &tb_costs_of(device)->swiglu_pass;
    double bytes =
        tb_view_bytes(&product->d) + tb_view_bytes(&p->d) * (p->activation == TILEBLAS_SWIGLU ? 1 : 2);
    double share = p->activation == TILEBLAS_SWIGLU ? c->share_of_bandwidth : c->gradient_share_of_bandwidth;
    return c->start_seconds + tb_traffic_seconds(bytes, share, device);
}

static tb_prediction predict(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    if (!tb_has_swiglu(problem))
        return tb_refused(tb_wrong_kind);
    tb_panels panels = tb_plan_panels(problem, target, panel_bytes, NULL);
    if (!panels.fit)
        return tb_refused("without options.preactivation, the product exceeds the workspace limit or 16 GiB");
    tb_problem product = tb_product_before_swiglu(&panels.first, tb_nowhere),
               turned = tb_problem_by_rows(&product);
    tb_prediction prediction = target->table->predict(&turned, &panels.rest);
    tb_add_pass(&prediction, pass_seconds(&panels.first, &product, target->device));
    prediction.seconds *= panels.shares;
    return prediction;
}

static tileblas_status run_pass(const tb_problem *p, tileblas_matrix product, const tb_target *target) {
    static tb_function narrow = {.image = tb_swiglu_image, .name = "tb_swiglu_f32"},
                       wide = {.image = tb_swiglu_image, .name = "tb_swiglu_f64"};
    int64_t width = tb_swiglu_width(p), span = p->weight_gradients ? width : SPAN;
    tb_swiglu_params params = {*p, product, span, tb_ceil_div(width, span),
                               tb_has_aligned_rows(&product) && tb_has_aligned_rows(&p->d) &&
                                   (!p->preactivation.data || tb_has_aligned_rows(&p->preactivation))};
    int64_t blocks = tb_ceil_div(p->m * params.spans_per_row, TB_SWIGLU_THREADS / 32);
    tb_grid grid = {.blocks = (unsigned)tb_min(blocks, INT32_MAX), .threads = TB_SWIGLU_THREADS};
    return tb_launch(p->d.dtype == TILEBLAS_F64 ? &wide : &narrow, grid, &params, target);
}

static tileblas_status run_panel(void *context, const tb_problem *panel, void *workspace,
                                 const tb_target *rest) {
    (void)context;
    tb_problem product = tb_product_before_swiglu(panel, workspace), turned = tb_problem_by_rows(&product);
    tb_target inner = *rest;
    if (tb_swiglu_scratch_pitch(panel))
        inner.has_written = NULL;
    TB_TRY(rest->table->run(&turned, &inner));
    return run_pass(panel, product.d, rest);
}

static tileblas_status launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    tb_panels panels = tb_plan_panels(problem, target, panel_bytes, NULL);
    return tb_for_each_panel(problem, &panels, target, run_panel, NULL);
}

static const tb_kernel row = {"swiglu",
                              TB_ON_ANY_GPU,
                              TB_FACTOR_TYPES & ~(TB_COMPLEX_TYPES | TB_TYPE(I8)),
                              TB_CAN_ANY_SWIGLU | TB_CAN_DECODE | TB_CAN_SKIP_PRODUCT | TB_CAN_FUSE |
                                  TB_CAN_SCALE | TB_CAN_SCALE_BLOCKS | TB_CAN_READ_SCALARS | TB_CAN_RAGGED_M |
                                  TB_CALLS_TABLE,
                              NULL,
                              predict,
                              launch};

const tb_kernel_list tb_swiglu_method = {&row, 1};
