// The cases that one row of the kernel table is checked on. Of the random cases that the row does not refuse,
// the plan prefers those with an operation, type, layout or option that it has not had yet.
#pragma once

#include "core/kernel.h"
#include "verify/draw.h"

enum { TB_TRAIT_SLOTS = 4096 };

typedef struct tb_plan {
    const tb_kernel *kernel; // NULL takes every case
    const tb_device *device; // NULL for the CPU
    tb_random random;
    size_t turn;
    bool refuses[TB_FAMILY_COUNT];
    bool seen[TB_TRAIT_SLOTS]; // by the hash of a trait
} tb_plan;

// Why this machine cannot try a row that is meant for the device, as a phrase in static storage; or NULL.
const char *tb_kernel_absence(const tb_kernel *kernel, const tb_device *device);

// Whether the case is one for the row: it leaves something to do, and the row neither refuses it nor expects
// to take long. A `kernel` of NULL stands for dispatch, which refuses nothing.
bool tb_kernel_takes(const tb_kernel *kernel, const tb_device *device, const tb_case *c);

// Pure, so the same seed gives the same cases, and the device need not exist.
tb_plan tb_make_plan(const tb_kernel *kernel, const tb_device *device, uint64_t seed);

// False if the row refuses every case.
bool tb_plan_next(tb_plan *plan, tb_case *c);
