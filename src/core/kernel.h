// A row of the kernel table, and what it may know about where it runs. No CUDA types appear here, so the
// choice of kernel for any device can be tested without that device.
#pragma once

#include "core/problem.h"

typedef struct tb_device {
    char name[256];
    size_t memory_bytes, l2_bytes;
    double clock_hz;
    double bytes_per_second; // of device memory, at its peak
    int ordinal;
    int capability; // 90 for 9.0
    int sm_count;
    bool passed_selftest; // on record for this model and version; looked up only where it matters
} tb_device;

typedef struct tb_target {
    const tb_device *device; // NULL for the CPU
    void *stream;
    bool capturing; // the stream is being captured, so nothing may wait for it
    size_t workspace_limit;
    bool *has_written; // may be NULL
} tb_target;

// For work that has been enqueued and may write to the output. Dispatch cannot start over after that.
static inline void tb_note_write(const tb_target *target) {
    if (target->has_written)
        *target->has_written = true;
}

#define TB_BACKEND_BIT(backend) (1U << (backend))

enum {
    TB_ON_CPU = TB_BACKEND_BIT(TILEBLAS_BACKEND_CPU),
    TB_ON_SM90 = TB_BACKEND_BIT(TILEBLAS_BACKEND_SM90),
    TB_ON_SM100 = TB_BACKEND_BIT(TILEBLAS_BACKEND_SM100),
    TB_ON_CUBLASLT = TB_BACKEND_BIT(TILEBLAS_BACKEND_CUBLASLT),
    TB_ON_ANY_GPU = 0, // belongs to no back end that can be forced
};

// Of a pointer, a pure function may consider this much alignment, whether it is NULL, and whether it is d's.
enum { TB_SIGNIFICANT_ALIGNMENT = 256 };

typedef struct tb_kernel tb_kernel;

struct tb_kernel {
    const char *name;
    unsigned backends;  // dispatch offers the row only to targets that one of these runs on
    const void *config; // the row's own constants

    // Pure. NULL if the kernel can solve the problem, else why not, as a phrase in static storage.
    const char *(*refusal)(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target);

    // Pure. The predicted time in seconds, for a problem that it does not refuse.
    double (*cost)(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target);

    // Solves the problem on the CPU, or enqueues it on the current device. After TILEBLAS_UNSUPPORTED or
    // TILEBLAS_OUT_OF_MEMORY dispatch tries the next row, unless tb_note_write() has been called.
    tileblas_status (*launch)(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target);
};

// The refusal of a row that is meant for other types or another operation. Any other says more to a user.
extern const char tb_wrong_kind[];

// The rows that one directory adds to the table.
typedef struct tb_kernel_list {
    const tb_kernel *rows;
    size_t count;
} tb_kernel_list;

// Our back end for a device: SM90, SM100, or DEFAULT if we have no kernels of our own for it.
static inline tileblas_backend tb_native_backend(const tb_device *device) {
    if (device->capability == 90)
        return TILEBLAS_BACKEND_SM90;
    return device->capability == 100 || device->capability == 103 ? TILEBLAS_BACKEND_SM100
                                                                  : TILEBLAS_BACKEND_DEFAULT;
}

// Our kernels have not run on Blackwell, so there they are chosen unasked only once the self-test has passed.
static inline bool tb_awaits_selftest(const tb_device *device) {
    return device && tb_native_backend(device) == TILEBLAS_BACKEND_SM100 && !device->passed_selftest;
}
