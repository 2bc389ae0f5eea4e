// Cuts a problem into tasks of about equal work. Tasks share nothing that is written, so threads never wait
// for each other, and one that is slow or late just takes fewer.
#pragma once

#include "cpu/blocks.h"

// The tasks of one product, a batch or one group.
typedef struct tb_grid {
    int64_t matrices, rows, cols; // of a task
    int64_t down, across, count;  // tasks
} tb_grid;

typedef struct tb_task_list {
    const tb_isa *isa;
    const tb_problem *problem;
    int threads;
    int64_t next_group, next_line; // of a ragged problem
    tb_cpu_plan plan;
    tb_grid grid;
    int64_t next_task; // of the grid
} tb_task_list;

void tb_list_tasks(const tb_isa *isa, const tb_problem *problem, int threads, tb_task_list *list);

// False when there are no more. The task belongs to list->plan as this call leaves it.
bool tb_next_task(tb_task_list *list, tb_task *task);
