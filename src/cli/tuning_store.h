// Updating a tuning file. It is replaced whole, under a lock, so that readers and other writers lose nothing.
#pragma once

#include "core/kernel.h"

// Fails if the file could not be written, or holds something that must not be replaced. A stale one may be.
tileblas_status tb_check_tuning_store(const char *path);

// `device` is NULL for the CPU.
tileblas_status tb_store_tuning(const char *path, const tb_problem *problem, const tb_device *device,
                                const tb_kernel *kernel);
