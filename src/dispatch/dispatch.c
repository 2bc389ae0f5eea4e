// Running a choice, and the way back into the table for methods.
#include "dispatch/dispatch.h"

#include "core/error.h"
#include "gpu/kernels/plain.h"

static tb_request inner_request(const tb_target *target) {
    tileblas_backend backend = target->table->backend;
    return (tb_request){.backend = backend ? backend : tb_native_backend(target->device),
                        .path = target->table->wanted,
                        .end = target->table->end};
}

static tb_prediction prediction_of(tb_choice choice) {
    return (tb_prediction){choice.route.detail, choice.seconds, choice.handicap, .path = choice.path};
}

static tb_prediction predict_inner(const tb_problem *problem, const tb_target *target) {
    tb_request request = inner_request(target);
    return prediction_of(tb_choose(problem, target, &request, NULL));
}

static tb_prediction recall_inner(const tb_problem *problem, const tb_target *target) {
    tb_request request = inner_request(target);
    return prediction_of(tb_recall_choice(problem, target, &request));
}

static tileblas_status tb_launch_row(const tb_choice *choice, const tb_problem *problem, tb_target target,
                                     const tb_request *request) {
    const tb_kernel *row = choice->path.rows[0];
    tb_table table = tb_table_before(row, choice->index, tb_path_after_first(choice->path), request);
    table.predict = recall_inner; // a method works its plan out again at every launch
    target.table = &table;
    if (choice->variant)
        target.forced.variant = choice->variant;
    TB_TRY(row->launch(row, problem, &target));
#if TB_HAVE_CUDA
    // A row that can overwrite b has to see to this itself, and planes are made only of finite factors.
    if (problem->structure == TB_TRIANGULAR && !(row->abilities & TB_CAN_OVERWRITE_B) && !problem->planes)
        return tb_repair_triangle(problem, &target);
#endif
    return TILEBLAS_OK;
}

static bool leaves_room_to_retry(tileblas_status status) {
    return status == TILEBLAS_UNSUPPORTED || status == TILEBLAS_OUT_OF_MEMORY;
}

tileblas_status tb_dispatch(const tb_problem *problem, const tb_target *target, const tb_request *request,
                            tb_route *route) {
    tb_choice choice = tb_recall_choice(problem, target, request);
    bool wins_only = request->flags & TILEBLAS_WINS_ONLY;
    if (!choice.path.rows[0] && wins_only)
        return tb_decline(route, choice.route.reason, choice.route.detail);
    if (!choice.path.rows[0])
        return tb_fail(TILEBLAS_UNSUPPORTED, "%s is forced but cannot run this %s product: %s",
                       tb_forced_name(request), tb_dtype_name(problem->a.dtype), choice.route.detail);
    bool has_written = false;
    tb_target watched = *target;
    watched.has_written = &has_written;
    tileblas_status status;
    do {
        *route = choice.route;
        status = tb_launch_row(&choice, problem, watched, request);
        if (has_written)
            tb_note_write(target);
        if (status == TILEBLAS_OK || !(wins_only || leaves_room_to_retry(status)))
            break;
        if (has_written)
            return TILEBLAS_DEVICE_ERROR;
        if (wins_only)
            return tb_decline(
                route, status == TILEBLAS_OUT_OF_MEMORY ? "the GPU is full" : "our kernel could not start",
                NULL);
        tb_choice failed = choice;
        choice = tb_choose(problem, target, request, &failed);
    } while (choice.path.rows[0]);
    return status;
}

// The path was predicted for the first panel, and for memory that may have run out since.
static tileblas_status run_inner(const tb_problem *problem, const tb_target *target) {
    tb_request request = inner_request(target);
    tb_route route;
    tileblas_status status = tb_dispatch(problem, target, &request, &route);
    if (!leaves_room_to_retry(status) || !request.path.rows[0])
        return status;
    request.path = (tb_path){0};
    return tb_dispatch(problem, target, &request, &route);
}

tb_table tb_table_before(const tb_kernel *row, size_t index, tb_path wanted, const tb_request *request) {
    return (tb_table){predict_inner, run_inner, index, wanted,
                      row->backends == TB_ON_ANY_GPU ? request->backend : TILEBLAS_BACKEND_DEFAULT};
}
