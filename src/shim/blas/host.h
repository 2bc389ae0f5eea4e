// Whether tileblas takes a call of a host program, or its provider gets it.
#pragma once

#include "call.h"
#include "common/library.h"

// True if small calls need no look. False may only mean that tb_watch_process() is due.
bool tb_is_quiet(void);

// Call before the two below, and before reading tb_loaded_library. Loads libtileblas if a setting needs it or
// the program has it already.
void tb_watch_process(void);

// Whether the process has loaded the CUDA driver.
bool tb_may_have_device_memory(void);

// Whether it points to device or managed memory. Never starts CUDA.
bool tb_is_on_device(const void *pointer);

static inline bool tb_has_device_operand(const tb_blas_call *call) {
    return tb_is_on_device(call->a) || tb_is_on_device(call->b) || tb_is_on_device(call->c);
}

// No GPU gains on this little work, even against one core.
static inline bool tb_is_small(int64_t m, int64_t n, int64_t k, int64_t count) {
    return tb_has_at_most(m, n, k, count, 1 << 24);
}

// Returns false if the caller is to pass the call to its provider, and then to call tb_finish().
// A call with no provider is always taken.
bool tb_take(const tb_blas_call *call, tb_forwarding *forwarding);

// Why a call is not even offered to libtileblas, or NULL if it is.
const char *tb_reason_to_pass(const tb_blas_call *call);

// Puts a valid call that its provider has run in the log and the report.
void tb_record(const tb_blas_call *call, const char *reason, int64_t nanoseconds);

static inline void tb_finish(const tb_blas_call *call, const tb_forwarding *forwarding) {
    int64_t nanoseconds = tb_end_forwarding(forwarding);
    if (nanoseconds >= 0)
        tb_record(call, forwarding->reason, nanoseconds);
}
