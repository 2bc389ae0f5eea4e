// OpenMP teams that are safe inside a caller's parallel region and in a forked child.
#pragma once

// How many threads work of this duration on one core is worth, within OpenMP's limits.
int tb_team_size(double seconds);

typedef void tb_team_work(void *context, int member);

// Calls `work` for each member from 0 to size - 1: at the same time, unless OpenMP grants fewer threads.
void tb_run_team(int size, tb_team_work *work, void *context);
