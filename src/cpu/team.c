#include "cpu/team.h"

#include "core/base.h"
#include "core/thread.h"

#include <fenv.h>
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/mman.h>

// The least work that repays waking a thread, and how long one stays awake for more.
static const double wake_seconds = 5e-6, spin_seconds = 200e-6;

// In one huge page, a packed block spreads evenly over the sets of a physically indexed cache.
enum { HUGE_PAGE = 2 << 20, CACHE_LINE = 64 };

typedef struct worker {
    sem_t call; // whoever takes it does the member's work
    int member;
    pthread_t thread;
    struct team *team;
    struct worker *next;
} worker;

typedef struct team {
    tb_team_work *work; // NULL to dismiss the workers
    void *context;
    fenv_t mode;
    _Atomic int flags;
    _Atomic bool spins;
    sem_t done;
    worker *workers;
    char *scratch; // kept, because faulting it in anew would cost more than a mid-sized product
    size_t scratch_size;
} team;

static _Thread_local team own;
static _Thread_local bool is_in_team;
static pthread_key_t exit_key;
static bool has_exit_key;

static void await(const team *t, sem_t *semaphore) {
    for (double end = t->spins ? omp_get_wtime() + spin_seconds : 0; omp_get_wtime() < end;) {
        if (sem_trywait(semaphore) == 0)
            return;
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
    while (sem_wait(semaphore) != 0) // interrupted by a signal
        continue;
}

// Traps are held, so that they spring in the caller when it raises the flags.
static void *serve(void *argument) {
    worker *w = argument;
    team *t = w->team;
    pthread_setname_np(pthread_self(), "tileblas");
    is_in_team = true;
    for (await(t, &w->call); t->work; await(t, &w->call)) {
        fenv_t unused;
        fesetenv(&t->mode);
        feholdexcept(&unused);
        t->work(t->context, w->member);
        t->flags |= fetestexcept(FE_ALL_EXCEPT);
        sem_post(&t->done);
    }
    return NULL;
}

// Under OMP_PROC_BIND the caller has only the first place, which a worker would inherit.
static void bind_to_place(const worker *w) {
    int places = omp_get_num_places(), threads = omp_get_max_threads();
    omp_proc_bind_t policy = omp_get_proc_bind();
    if (places == 0 || (policy != omp_proc_bind_true && policy < omp_proc_bind_close))
        return;
    int place = policy == omp_proc_bind_spread ? w->member * places / threads % places : w->member % places;
    int count = omp_get_place_num_procs(place), *cpus = malloc((size_t)count * sizeof *cpus);
    if (!cpus)
        return;
    cpu_set_t set[8] = {0};
    omp_get_place_proc_ids(place, cpus);
    for (int i = 0; i < count; i++)
        CPU_SET_S(cpus[i], sizeof set, set);
    pthread_setaffinity_np(w->thread, sizeof set, set);
    free(cpus);
}

// NULL if no thread can start.
static worker *hire(int member) {
    worker *w = aligned_alloc(CACHE_LINE, (size_t)tb_round_up(sizeof *w, CACHE_LINE));
    if (!w)
        return NULL;
    *w = (worker){.member = member, .team = &own};
    sem_init(&w->call, 0, 0);
    const char *policy = getenv("OMP_WAIT_POLICY");
    own.spins = member < omp_get_num_procs() && !(policy && strcasecmp(policy, "passive") == 0);
    if (!tb_start_thread(&w->thread, serve, w)) {
        free(w);
        return NULL;
    }
    bind_to_place(w);
    return w;
}

// All that a forked child has to do, since it has none of their threads.
static void forget_workers(void) {
    for (worker *w; (w = own.workers); free(w))
        own.workers = w->next;
}

static void disband(void *unused) {
    (void)unused;
    own.work = NULL;
    for (worker *w = own.workers; w; w = w->next) {
        sem_post(&w->call);
        pthread_join(w->thread, NULL);
    }
    forget_workers();
    free(own.scratch);
    own = (team){0};
}

static void watch_threads(void) {
    has_exit_key =
        pthread_atfork(NULL, NULL, forget_workers) == 0 && pthread_key_create(&exit_key, disband) == 0;
}

// Whether what this thread takes will be given back when it ends.
static bool will_disband(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_threads);
    return has_exit_key && pthread_setspecific(exit_key, &own) == 0;
}

int tb_team_size(double seconds) {
    if (seconds < 2 * wake_seconds || is_in_team || omp_in_parallel() || omp_get_max_active_levels() == 0)
        return 1;
    int limit = (int)tb_min(omp_get_max_threads(), omp_get_thread_limit());
    return seconds < limit * wake_seconds ? (int)(seconds / wake_seconds) : limit;
}

void tb_run_team(int size, tb_team_work *work, void *context) {
    if (is_in_team) {
        for (int member = 0; member < size; member++)
            work(context, member);
        return;
    }
    int called = 1, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state); // the workers use the caller's stack
    is_in_team = true;
    own.work = work;
    own.context = context;
    own.flags = 0;
    fegetenv(&own.mode);
    if (!own.workers)
        sem_init(&own.done, 0, 0);
    for (worker **w = &own.workers; called < size && (*w || (will_disband() && (*w = hire(called))));
         called++) {
        sem_post(&(*w)->call);
        w = &(*w)->next;
    }
    work(context, 0);
    int busy = 0;
    worker *w = own.workers;
    for (int member = 1; member < size; member++, w = w ? w->next : NULL) {
        if (member >= called || sem_trywait(&w->call) == 0)
            work(context, member);
        else
            busy++;
    }
    for (; busy > 0; busy--)
        await(&own, &own.done);
    is_in_team = false;
    pthread_setcancelstate(cancel_state, NULL);
    feraiseexcept(own.flags);
}

char *tb_scratch(size_t size) {
    void *larger;
    if (size <= own.scratch_size)
        return own.scratch;
    if (!will_disband() || posix_memalign(&larger, size < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE, size))
        return NULL;
    if (size >= HUGE_PAGE)
        madvise(larger, size, MADV_HUGEPAGE);
    free(own.scratch);
    own.scratch_size = size;
    return own.scratch = larger;
}
