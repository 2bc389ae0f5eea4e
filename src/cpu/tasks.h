// Cuts a problem into tasks of about equal work. Tasks share nothing that is written, so threads never wait
// for each other, and one that is slow or late just takes fewer.
#pragma once

#include "cpu/blocks.h"

// The tasks of one product, a batch or one group.
typedef struct tb_grid {
    int64_t matrices, rows, cols; // of a task
    int64_t down, across, count;  // tasks
} tb_grid;

// A place in the numbered tasks of a problem. Each thread walks with its own, so all they share is a counter.
typedef struct tb_task_cursor {
    const tb_isa *isa;
    const tb_problem *problem;
    int threads;
    int64_t next_group, next_line; // of a ragged problem
    int64_t first_task;            // of the grid
    tb_grid grid;
    tb_cpu_plan plan; // of the task last found; from the start, unless the problem is ragged
} tb_task_cursor;

void tb_start_tasks(const tb_isa *isa, const tb_problem *problem, int threads, tb_task_cursor *cursor);

// False if there are not so many. Each number must be larger than the one before.
bool tb_find_task(tb_task_cursor *cursor, int64_t number, tb_task *task);
