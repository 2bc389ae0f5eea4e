// The one table of kernels. Dispatch, the tests, selftest, bench and tune all walk it.
#pragma once

#include "core/kernel.h"

enum { TB_MAX_KERNELS = 128 };

size_t tb_kernel_count(void);
const tb_kernel *tb_kernel_at(size_t index);

// The CPU's rows come last, so that a small call there need not walk the others.
size_t tb_first_kernel_for(const tb_device *device);

// NULL if there is none.
const tb_kernel *tb_kernel_named(const char *name);

// Whether the kernel's code runs on `device`, which is NULL for the CPU.
bool tb_kernel_runs_on(const tb_kernel *kernel, const tb_device *device);

// The back end that the kernel stands for on a device that it runs on: "sm90", say, or "cuda" for any GPU.
const char *tb_kernel_backend_name(const tb_kernel *kernel, const tb_device *device);
