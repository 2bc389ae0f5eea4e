// libtileblas, which is loaded late: it would cost every process time and memory.
#pragma once

#include "tileblas_lapack.h"

#include <fenv.h>
#include <stdbool.h>

// What the shims call in it, and in the libraries that it depends on.
#define TB_IMPORTS(X)                                                                                        \
    X(tileblas_gemm)                                                                                         \
    X(tileblas_bmm)                                                                                          \
    X(tileblas_bmm_pointers)                                                                                 \
    X(tileblas_gemmt)                                                                                        \
    X(tileblas_symm)                                                                                         \
    X(tileblas_syrk)                                                                                         \
    X(tileblas_syr2k)                                                                                        \
    X(tileblas_trsm)                                                                                         \
    X(tileblas_trmm)                                                                                         \
    X(tileblas_last_error)                                                                                   \
    X(tileblas_get_backend)                                                                                  \
    X(tileblas_is_busy)                                                                                      \
    X(tileblas_is_recording)                                                                                 \
    X(tileblas_record_level3)                                                                                \
    X(tileblas_last_route)                                                                                   \
    X(tileblas_lapack)                                                                                       \
    X(tileblas_fail_lapack)                                                                                  \
    X(tileblas_record_lapack)                                                                                \
    X(feholdexcept)                                                                                          \
    X(fesetenv)

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration
#define TB_POINTER_TO(name) __typeof__(name) *(name);

typedef struct tb_library {
    TB_IMPORTS(TB_POINTER_TO)
} tb_library;

// NULL, after one warning, if the library is missing or a setting is bad.
const tb_library *tb_load_library(void);

// NULL until tb_load_library() has succeeded.
extern _Atomic(const tb_library *) tb_loaded_library;

// The library may be NULL.
static inline bool tb_is_forced(const tb_library *library) {
    return library && library->tileblas_get_backend(NULL) != TILEBLAS_BACKEND_AUTO;
}

static inline bool tb_is_recording(const tb_library *library) {
    return library && library->tileblas_is_recording();
}

// Returns work(library, context), and leaves the thread's errno, floating-point state, CPU affinity and
// dlerror() as they were.
typedef tileblas_status (*tb_work)(const tb_library *library, void *context);
tileblas_status tb_run_as_guest(const tb_library *library, tb_work work, void *context);

// The same for work that only records a call, and so loads nothing and starts no thread.
void tb_record_as_guest(tb_work record, void *context);

// For a tb_forwarding, after libtileblas has returned `status` in place of running the call.
const char *tb_reason_for(tileblas_status status);
