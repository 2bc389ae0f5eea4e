// The macro-kernel: the loops over cache blocks that every operation and type shares.
#pragma once

#include "cpu/plan.h"

// What one thread computes at a time. Rows and columns start on the edges of tiles.
typedef struct tb_task {
    tb_range matrices, rows, cols;
} tb_task;

// `scratch` has plan->scratch_size bytes and starts a cache line. A task of a product in place must span its
// triangle.
void tb_run_task(const tb_cpu_plan *plan, const tb_task *task, char *scratch);
