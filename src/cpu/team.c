#include "cpu/team.h"

#include <omp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The least work that repays waking a thread, and starting one.
static const double wake_seconds = 5e-6, start_seconds = 100e-6;
static const double barrier_seconds = 1e-6; // for each thread of a region, busy or not

static bool is_forked;

static void note_fork(void) {
    is_forked = true;
}

// The library may be loaded after the fork, by a child whose parent used OpenMP for work of its own. Linux
// tells of that in the ninth field of a process's status; the second, a name, ends at the last bracket.
static bool was_forked_without_exec(void) {
    enum { PF_FORKNOEXEC = 0x40 };
    char line[512];
    FILE *status = fopen("/proc/self/stat", "re");
    if (!status)
        return false;
    line[fread(line, 1, sizeof line - 1, status)] = '\0';
    (void)fclose(status);
    const char *field = strrchr(line, ')');
    for (int number = 2; field && number < 9; number++)
        field = strchr(field + 1, ' ');
    return field && strtoul(field, NULL, 10) & PF_FORKNOEXEC;
}

__attribute__((constructor)) static void watch_forks(void) {
    is_forked = was_forked_without_exec();
    pthread_atfork(NULL, NULL, note_fork);
}

int tb_team_size(double seconds) {
    double least = is_forked ? start_seconds : wake_seconds;
    if (seconds < 2 * least || omp_in_parallel())
        return 1;
    int limit = omp_get_max_threads();
    if (seconds < limit * barrier_seconds)
        return 1;
    return seconds < limit * least ? (int)(seconds / least) : limit;
}

static void run_region(int threads, int size, tb_team_work *work, void *context) {
#pragma omp parallel num_threads(threads)
    for (int member = omp_get_thread_num(); member < size; member += omp_get_num_threads())
        work(context, member);
}

void tb_run_team(int size, tb_team_work *work, void *context) {
    if (size == 1) {
        work(context, 0);
    } else if (is_forked) {
        // libgomp would wait for ever for the parent's pool of threads. For a nested region it starts new
        // ones.
#pragma omp parallel num_threads(1)
        run_region(size, size, work, context);
    } else {
        // libgomp ends the threads that a smaller region leaves over, and the next would have to start them
        // again.
        run_region(size > omp_get_max_threads() ? size : omp_get_max_threads(), size, work, context);
    }
}
