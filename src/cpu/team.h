// OpenMP teams that are safe inside a caller's parallel region and in a forked child.
#pragma once

// How many threads work of this duration on one core is worth, within OpenMP's limits.
int tb_team_size(double seconds);

// Calls work(context, thread) on each of at most `size` threads, numbered from 0.
void tb_run_team(int size, void (*work)(void *context, int thread), void *context);
