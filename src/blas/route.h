// Whether tileblas takes a call, or its provider gets it.
#pragma once

#include "call.h"

// Starts as zeros.
typedef struct tb_forwarding {
    bool has_begun;
    const char *reason; // NULL if libtileblas has declined the call, and knows why
    int64_t start;      // 0 unless the call is to be recorded
} tb_forwarding;

// Returns false if the caller is to pass the call to its provider, and then to call tb_end_forwarding().
bool tb_take(const tb_blas_call *call, tb_forwarding *forwarding);

// Why a call is not even offered to libtileblas, or NULL if it is.
const char *tb_reason_to_pass(const tb_blas_call *call);

void tb_begin_forwarding(tb_forwarding *forwarding, const char *reason);

// Returns the seconds since the beginning, or a negative number if nothing is to be recorded.
double tb_stop_forwarding(const tb_forwarding *forwarding);

void tb_end_forwarding(const tb_blas_call *call, const tb_forwarding *forwarding);

// Multiply-adds.
static inline double tb_work(const tb_blas_call *call) {
    return (double)call->m * (double)call->n * (double)call->k * (double)call->count;
}

// No GPU gains on a call with this much work or less, even against one core.
#define TB_SMALL_WORK (256.0 * 256 * 256)
