// Where a benchmark keeps its operands and how it times calls there: on the host or on the current GPU.
#pragma once

#include "cli/bench_case.h"

// Calls that are timed together. `run` makes the call of that index.
typedef struct tb_burst {
    tileblas_status (*run)(const void *state, int64_t index);
    const void *state;
    int64_t calls;
    tb_clock clock;
    void *graph; // set by record()
} tb_burst;

typedef struct tb_rig {
    const tb_device *device; // NULL for the host
    void *stream;

    // Gives up the block that it gave last.
    tileblas_status (*reserve)(size_t bytes, char **block);
    // Within the block, or between it and the host. Returns when the copy is complete.
    tileblas_status (*copy)(void *destination, const void *source, size_t bytes);

    // Optional, and undone by discard(). Without it time() makes the calls one by one.
    tileblas_status (*record)(tb_burst *burst);
    void (*discard)(tb_burst *burst);
    tileblas_status (*time)(const tb_burst *burst, double *seconds);
} tb_rig;

tileblas_status tb_host_rig(const tb_rig **rig);
tileblas_status tb_device_rig(const tb_rig **rig);

// Makes the calls, and gives the time until the last one returned.
tileblas_status tb_time_on_host(const tb_burst *burst, double *seconds);

// Seconds on a monotonic clock.
double tb_now(void);
