// Whether a driver is worth sending to a GPU. All of it is pure.
#pragma once

#include "core/lapack.h"
#include "offload/rule.h"

#include <string.h>

// What the first driver on a GPU pays to start CUDA and cuSOLVER.
extern const double tb_lapack_start_seconds;

// How the reason begins for a call that the rule let through, but that went to the program's LAPACK after
// all.
#define TB_GAVE_UP "the GPU gave up"

static inline bool tb_was_given_up(const char *reason) {
    return strncmp(reason, TB_GAVE_UP, strlen(TB_GAVE_UP)) == 0;
}

// About the device memory that it needs, workspace included.
double tb_lapack_bytes(const tb_lapack_shape *shape);

// Why it cannot run even on a forced GPU, or NULL.
const char *tb_lapack_refusal(const tb_lapack_shape *shape, const tb_device *device, tb_host host);

double tb_lapack_cpu_seconds(const tb_lapack_shape *shape, tb_host host);
tb_offload tb_lapack_rule(const tb_lapack_shape *shape, const tb_device *device, tb_host host);
