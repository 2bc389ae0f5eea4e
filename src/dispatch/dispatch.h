// Choosing rows for a problem whose operands are all where the target can reach them, and running them.
#pragma once

#include "dispatch/table.h"

typedef struct tb_choice {
    tb_path path; // empty if no row takes the problem; route.detail then says why
    size_t index; // of its first row
    double seconds, handicap;
    int variant;
    bool is_measured; // it comes from the tuning file
    tb_route route;
} tb_choice;

// Pure. Of the paths that the request allows and that do not refuse, the one in the tuning file or else the
// cheapest. A forced row that refuses the problem is reached through methods, if any make it one that the row
// takes. After a choice that has `failed` to start comes the next cheapest. `failed` may be NULL.
tb_choice tb_choose(const tb_problem *problem, const tb_target *target, const tb_request *request,
                    const tb_choice *failed);

// Pure. Calls visit() for each path that takes the problem on the request's back end: every kernel, by itself
// and behind each method.
void tb_for_each_path(const tb_problem *problem, const tb_target *target, const tb_request *request,
                      void (*visit)(void *context, const tb_choice *choice), void *context);

// tb_choose() with no failure. Each thread remembers its choices, so that a repeated call asks no row.
tb_choice tb_recall_choice(const tb_problem *problem, const tb_target *target, const tb_request *request);

// Launches the best row, and the next one for as long as rows turn the problem down.
tileblas_status tb_dispatch(const tb_problem *problem, const tb_target *target, const tb_request *request,
                            tb_route *route);

// What the method in row `index` is given of the table. One for any GPU passes the request's back end on, and
// any other stays on the device's own.
tb_table tb_table_before(const tb_kernel *row, size_t index, tb_path wanted, const tb_request *request);
