#include "dispatch/solve.h"

#include "core/error.h"
#include "dispatch/recall.h"

tileblas_status tb_solve(const tb_problem *problem, const tb_target *target, const tb_request *request,
                         tb_route *route) {
    tb_choice choice = tb_recall_choice(problem, target, request);
    if (!choice.kernel)
        return tb_fail(TILEBLAS_UNSUPPORTED, "%s is forced but cannot run this %s product: %s",
                       tb_forced_name(request), tb_dtype_name(problem->a.dtype), choice.route.detail);
    tb_kernel_set failed = {0};
    bool has_written = false;
    tb_target watched = *target;
    watched.has_written = &has_written;
    tileblas_status status;
    do {
        *route = choice.route;
        status = choice.kernel->launch(choice.kernel, problem, &watched);
        if (status != TILEBLAS_UNSUPPORTED && status != TILEBLAS_OUT_OF_MEMORY)
            break;
        if (has_written)
            return TILEBLAS_DEVICE_ERROR;
        failed.has[choice.index] = true;
        choice = tb_choose(problem, target, request, &failed);
    } while (choice.kernel);
    return status;
}
