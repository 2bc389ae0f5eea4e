// Telling the user what a call did: tileblas_last_route() and the log.
#pragma once

#include "core/call.h"
#include "dispatch/request.h"

// Call once at the end of every product. `route` is ignored if it failed.
void tb_trace(const tb_call *call, tileblas_status status, const tb_route *route);
