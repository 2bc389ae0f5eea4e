// The entry points for LAPACK's drivers.
#include "core/error.h"
#include "cpu/team.h"
#include "dispatch/dispatch.h"
#include "dispatch/handle.h"
#include "dispatch/place.h"
#include "offload/lapack/drivers.h"
#include "offload/lapack/rule.h"
#include "report/report.h"

static tileblas_status check_call(const char *name, void *const *arguments, size_t integer_size) {
    if (!name || !arguments)
        return tb_fail(TILEBLAS_INVALID_ARGUMENT, "%s is NULL", name ? "arguments" : "name");
    if (integer_size != 4 && integer_size != 8)
        return tb_fail(TILEBLAS_INVALID_ARGUMENT, "integer_size is %zu, not 4 or 8", integer_size);
    return TILEBLAS_OK;
}

static tileblas_status decline(tb_route *route, const char *reason, const char *detail) {
    *route = (tb_route){"none", "declined", reason, detail};
    return TILEBLAS_DECLINED;
}

static tb_offload verdict_for(const tb_lapack_call *driver, bool is_forced, const tb_device *device,
                              tb_host host) {
    host.blas_threads = tb_blas_threads();
    if (!is_forced)
        return tb_lapack_rule(&driver->shape, device, host);
    const char *refusal = tb_lapack_refusal(&driver->shape, device, host);
    return (tb_offload){.gains = !refusal, .reason = refusal ? refusal : "forced"};
}

static bool is_in_host_memory(const tb_lapack_call *driver) {
    const tileblas_matrix *views[] = {&driver->a, &driver->b, &driver->values, &driver->vectors, &driver->vt};
    for (size_t i = 0; i < TB_COUNT_OF(views); i++)
        if (views[i]->data && tb_locate(views[i]->data).memory != TB_HOST_MEMORY)
            return false;
    return true;
}

#if TB_HAVE_CUDA

static tileblas_status multiply(const tb_problem *problem, const tb_target *target) {
    return tb_dispatch(problem, target, &(tb_request){.backend = TILEBLAS_BACKEND_AUTO}, &(tb_route){0});
}

static tileblas_status run_on_gpu(const tb_lapack_call *driver, bool is_forced, tb_route *route) {
    int current = tb_gpu_for(TB_PAGEABLE, NULL);
    const tb_device *device = tb_gpu_device(current >= 0 ? current : tb_local_ranks().index % tb_gpu_count());
    tb_host host = tb_this_host(tb_gpu_count());
    tb_offload verdict = verdict_for(driver, is_forced, device, host);
    if (!verdict.gains)
        return decline(route, verdict.reason, NULL);

    tb_lapack_site site = {device->ordinal, tb_host_share(host, device), tb_team_size(1), tb_run_team,
                           multiply};
    *route = (tb_route){"cuda", "cusolver", verdict.reason, NULL};
    tileblas_status status = tb_run_lapack(driver, &site, route);
    return status == TILEBLAS_DECLINED ? decline(route, TB_GAVE_UP, route->reason) : status;
}

#else
#define run_on_gpu(driver, is_forced, route) TILEBLAS_UNSUPPORTED // tb_gpu_absence() is never NULL
#endif

// Most calls are turned down for the reference GPU, before CUDA has to start.
static tileblas_status run(const tb_lapack_call *driver, const tb_request *request, tb_route *route) {
    bool is_forced = tb_is_forced(request);
    if (tb_forces_cpu(request))
        return decline(route, "the CPU is forced", NULL);
    tb_offload verdict = verdict_for(driver, is_forced, &tb_reference_gpu, tb_this_host(TB_MAX_DEVICES));
    if (!verdict.gains)
        return decline(route, verdict.reason, NULL);
    if (!is_in_host_memory(driver))
        return decline(route, "an array is not in host memory", NULL);
    const char *objection = tb_mode_objection(driver->shape.dtype);
    if (objection)
        return decline(route, objection, NULL);
    if (tb_gpu_absence())
        return decline(route, "there is no GPU to use", tb_gpu_absence());
    return run_on_gpu(driver, is_forced, route);
}

tileblas_status tileblas_lapack(tileblas_handle handle, const char *name, void *const *arguments,
                                size_t integer_size, const tileblas_options *options) {
    tileblas_options chosen;
    tb_request request;
    TB_TRY(check_call(name, arguments, integer_size));
    TB_TRY(tb_read_options(options, &chosen));
    TB_TRY(tb_check_backend("options.backend", chosen.backend));
    TB_TRY(tb_make_request(handle, &chosen, &request));

    tb_lapack_call driver;
    tb_route route;
    int64_t start = tb_trace_start();
    const char *flaw = tb_read_lapack_call(name, arguments, integer_size == 8, &driver);
    tileblas_status status = flaw ? decline(&route, flaw, NULL) : run(&driver, &request, &route);
    tb_call call = tb_lapack_as_call(&driver.shape);
    tb_trace(&call, status, &route, start);
    return status;
}

tileblas_status tileblas_fail_lapack(const char *name, void *const *arguments, size_t integer_size) {
    tb_lapack_call driver;
    TB_TRY(check_call(name, arguments, integer_size));
    if (!tb_read_lapack_call(name, arguments, integer_size == 8, &driver))
        tb_spoil_results(&driver);
    if (!tb_write_info(&driver, 1))
        return tb_fail(TILEBLAS_INVALID_ARGUMENT, "%s is no driver of this release, or has no INFO", name);
    return TILEBLAS_OK;
}

tileblas_status tileblas_record_lapack(const char *name, void *const *arguments, size_t integer_size,
                                       const char *library, const char *reason, double seconds) {
    tb_lapack_call driver;
    TB_TRY(check_call(name, arguments, integer_size));
    if (tb_read_lapack_call(name, arguments, integer_size == 8, &driver))
        return TILEBLAS_OK;
    tb_call call = tb_lapack_as_call(&driver.shape);
    return tb_record_call(&call, library, reason, seconds);
}
