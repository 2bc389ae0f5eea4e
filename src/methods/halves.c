// The method `halves`: a product with a triangle, as products with smaller triangles and dense ones between
// them. The dense ones can then go to `residues`, whose guard no triangle would pass.
#include "core/error.h"
#include "core/kernel.h"
#include "core/solve.h"

enum {
    GRAIN = 128,       // of a leaf's rows
    LEAST_ROWS = 1024, // in a triangle that is halved; a smaller one has no block that residues would take
};

// Halving saves nothing by itself, so it must not win by the error of its steps' predictions.
static const double handicap = 0.05;

// The first step at each level of the recursion stands for all. In a lower triangle it is the largest.
static tb_prediction predict_with(int64_t leaf_rows, const tb_problem *problem, const tb_target *target) {
    tb_problem lower = *problem;
    lower.lower = true;
    int64_t leaves = tb_ceil_div(problem->m, leaf_rows);
    tb_problem leaf = tb_multiply_step(&lower, leaf_rows, 0);
    tb_prediction step = target->table->predict(&leaf, target);
    double seconds = step.seconds * (double)leaves;
    for (int64_t half = 1; half < leaves && !step.refusal; half *= 2) {
        tb_problem dense = tb_multiply_step(&lower, leaf_rows, 2 * half - 1);
        step = target->table->predict(&dense, target);
        seconds += step.seconds * (double)tb_ceil_div(leaves - half, 2 * half);
    }
    return step.refusal ? step : (tb_prediction){.seconds = seconds, .handicap = handicap};
}

// Halves for as long as that pays.
static tb_prediction plan(const tb_problem *problem, const tb_target *target, int64_t *leaf_rows) {
    tb_prediction best = tb_refused(tb_wrong_kind);
    for (int64_t rows = problem->m; rows >= LEAST_ROWS;) {
        rows = tb_round_up(tb_ceil_div(rows, 2), GRAIN);
        tb_prediction prediction = predict_with(rows, problem, target);
        if (!tb_is_better(&prediction, &best))
            break;
        best = prediction;
        *leaf_rows = rows;
    }
    return best;
}

static tb_prediction predict(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    if (problem->structure != TB_TRIANGULAR || problem->precision == TILEBLAS_PRECISION_IEEE)
        return tb_refused(tb_wrong_kind);
    return plan(problem, target, &(int64_t){0});
}

// As in a solve, a product that finds no workspace goes on to a row that needs none.
static tileblas_status launch(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target) {
    (void)kernel;
    int64_t leaf_rows = problem->m;
    (void)plan(problem, target, &leaf_rows);
    for (int64_t i = tb_solve_step_count(problem, leaf_rows) - 1; i >= 0; i--) {
        tb_problem step = tb_multiply_step(problem, leaf_rows, i);
        TB_TRY(target->table->run(&step, target));
    }
    return TILEBLAS_OK;
}

// Like `solve`, without TB_CALLS_TABLE.
static const tb_kernel row = {"halves",
                              TB_ON_SM90,
                              TB_TYPE(F64) | TB_TYPE(C128),
                              TB_CAN_TRIANGLE | TB_CAN_MASK | TB_CAN_OVERWRITE_B | TB_CAN_READ_SCALARS,
                              NULL,
                              predict,
                              launch};

const tb_kernel_list tb_halves_method = {&row, 1};
