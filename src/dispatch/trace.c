#include "dispatch/trace.h"

#include "core/error.h"
#include "core/settings.h"

#include <inttypes.h>
#include <stdio.h>

static _Thread_local tb_route last_route;

const char *tileblas_last_route(void) {
    static _Thread_local char text[TB_MESSAGE_SIZE];
    if (!last_route.backend)
        return "";
    (void)snprintf(text, sizeof text, "%s/%s: %s%s%s", last_route.backend, last_route.kernel,
                   last_route.reason, last_route.detail ? ": " : "",
                   last_route.detail ? last_route.detail : "");
    return text;
}

static void log_call(const tb_call *call) {
    const char *routine = tb_routine_name(call->routine);
    if (!last_route.backend) {
        (void)fprintf(stderr, "tileblas: %s failed: %s\n", routine, tileblas_last_error());
        return;
    }
    tb_factors factors = tb_call_factors(call);
    (void)fprintf(stderr,
                  "tileblas: %s %s m=%" PRId64 " n=%" PRId64 " k=%" PRId64 " count=%" PRId64 " -> %s\n",
                  routine, tb_dtype_name(call->a.dtype), call->c.rows, call->c.cols, factors.left.cols,
                  factors.count, tileblas_last_route());
}

void tb_trace(const tb_call *call, tileblas_status status, const tb_route *route) {
    last_route = status == TILEBLAS_OK || status == TILEBLAS_DECLINED ? *route : (tb_route){0};
    if (tb_log_is_enabled())
        log_call(call);
}
