// Calls with a matrix in host memory.
#include "core/error.h"
#include "dispatch/choose.h"
#include "dispatch/place.h"

tileblas_status tb_run_from_host(const tb_problem *problem, const tb_placement *placement,
                                 const tb_request *request, tb_route *route) {
    if (placement->ordinal >= 0 || placement->managed)
        return tb_fail(TILEBLAS_UNSUPPORTED, "the CPU cannot read operands in GPU memory");
    if (request->flags & TILEBLAS_OFFLOAD_ONLY && request->backend == TILEBLAS_BACKEND_AUTO) {
        *route = (tb_route){"none", "declined", "the operands are in host memory", NULL};
        return TILEBLAS_DECLINED;
    }
    return tb_solve(problem, &(tb_target){0}, request, route);
}
