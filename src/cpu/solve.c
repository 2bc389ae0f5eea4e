#include "cpu/solve.h"

#include "core/error.h"
#include "cpu/scratch.h"
#include "cpu/tasks.h"
#include "cpu/team.h"

#include <pthread.h>

enum { STACK_SCRATCH_SIZE = 24 << 10 };

static const double core_bytes_per_second = 30e9;

// Each element of d counts as at least one flop, so that the widest instruction set wins even without a
// product.
static double one_core_seconds(double f64_flops, const tb_problem *problem) {
    bool is_wide = problem->a.dtype == TILEBLAS_F64 || problem->a.dtype == TILEBLAS_C128;
    double flops = tb_problem_flops(problem) + (double)problem->m * (double)problem->n;
    return flops / (f64_flops * (is_wide ? 1 : 2)) + tb_problem_bytes(problem) / core_bytes_per_second;
}

// The same for every instruction set, so that the number of threads never changes which of them is chosen.
static int team_size(const tb_problem *problem) {
    return tb_team_size(one_core_seconds(50e9, problem));
}

double tb_cpu_seconds(const tb_isa *isa, const tb_problem *problem) {
    return one_core_seconds(isa->f64_flops, problem) / team_size(problem);
}

typedef struct job {
    tb_task_list tasks;
    pthread_mutex_t lock;
    char *scratch;
} job;

static void work(void *context, int thread) {
    job *shared = context;
    for (;;) {
        tb_task task;
        pthread_mutex_lock(&shared->lock);
        bool found = tb_next_task(&shared->tasks, &task);
        tb_cpu_plan plan = shared->tasks.plan;
        pthread_mutex_unlock(&shared->lock);
        if (!found)
            return;
        tb_run_task(&plan, &task, shared->scratch + (size_t)thread * TB_SCRATCH_SIZE);
    }
}

static void run_on_stack(const tb_cpu_plan *plan) {
    _Alignas(64) char scratch[STACK_SCRATCH_SIZE];
    const tb_problem *p = &plan->problem;
    tb_run_task(plan, &(tb_task){{0, p->count}, {0, p->m}, {0, p->n}}, scratch);
}

tileblas_status tb_cpu_solve(const tb_isa *isa, const tb_problem *problem) {
    int threads = team_size(problem);
    job shared;
    tb_list_tasks(isa, problem, threads, &shared.tasks);
    if (!tb_is_ragged(problem)) {
        threads = (int)tb_min(threads, shared.tasks.grid.count);
        if (threads == 1 && shared.tasks.plan.scratch_size <= STACK_SCRATCH_SIZE) {
            run_on_stack(&shared.tasks.plan);
            return TILEBLAS_OK;
        }
    }
    // All memory is taken before anything is written. Fewer threads need less and give the same bits.
    while (!(shared.scratch = tb_scratch((size_t)threads * TB_SCRATCH_SIZE))) {
        if (threads == 1)
            return tb_fail(TILEBLAS_OUT_OF_MEMORY,
                           "the CPU back end cannot allocate %d MiB of scratch memory",
                           TB_SCRATCH_SIZE >> 20);
        threads /= 2;
    }
    pthread_mutex_init(&shared.lock, NULL);
    tb_run_team(threads, work, &shared);
    pthread_mutex_destroy(&shared.lock);
    return TILEBLAS_OK;
}
