#include "support/meeting.h"

#include "cpu/team.h"

#include <pthread.h>

// Members wait for each other, so that the caller cannot take over from a thread that is merely late.
typedef struct meeting {
    pthread_barrier_t all_here;
    void (*act)(int member);
} meeting;

static void attend(void *context, int member) {
    meeting *m = context;
    pthread_barrier_wait(&m->all_here);
    m->act(member);
}

void tb_on_threads(int size, void (*act)(int member)) {
    meeting m = {.act = act};
    pthread_barrier_init(&m.all_here, NULL, (unsigned)size);
    tb_run_team(size, attend, &m);
    pthread_barrier_destroy(&m.all_here);
}

static void do_nothing(int member) {
    (void)member;
}

void tb_await_workers(int size) {
    tb_on_threads(size, do_nothing);
}
