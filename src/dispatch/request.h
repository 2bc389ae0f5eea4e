// What a call asks of dispatch besides its problem, and what dispatch answers.
#pragma once

#include "core/kernel.h"

typedef struct tb_request {
    tileblas_backend backend; // never DEFAULT
    const tb_kernel *kernel;  // if set, only this row will do
    uint32_t flags;
    void *stream;
    size_t workspace_limit;
} tb_request;

// All in static storage. The text is put together only if someone asks for it.
typedef struct tb_route {
    const char *backend, *kernel;
    const char *reason;
    const char *detail; // optional; follows the reason
} tb_route;
