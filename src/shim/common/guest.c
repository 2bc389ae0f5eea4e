#include "guest.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

// ---- Stacks ----

enum { ENOUGH_STACK = 256 << 10 };

typedef struct spare_stack {
    char guard[64 << 10], frames[2 << 20];
    ucontext_t caller, callee;
    tb_task task;
    void *context;
} spare_stack;

static _Atomic(spare_stack *) idle_stack;
static _Thread_local spare_stack *starting;

typedef struct extent {
    void *lowest;
    size_t size;
} extent;

// Empty if it cannot be told.
static extent threads_stack(void) {
    static _Thread_local extent stack;
    pthread_attr_t attributes;
    if (!stack.lowest) {
        int caller_errno = errno;
        stack.lowest = MAP_FAILED;
        if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
            pthread_attr_getstack(&attributes, &stack.lowest, &stack.size);
            pthread_attr_destroy(&attributes);
        }
        errno = caller_errno;
    }
    return stack;
}

// A stack without a limit is said to reach down to the heap, which may grow into that.
bool tb_is_on_threads_stack(const void *address) {
    const size_t deepest = 1 << 30;
    extent stack = threads_stack();
    uintptr_t depth = (uintptr_t)stack.lowest + stack.size - (uintptr_t)address;
    return depth > 0 && depth <= stack.size && depth <= deepest;
}

// A coroutine's stack is not the thread's, and cannot be measured.
static bool is_stack_short(void) {
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)threads_stack().lowest < ENOUGH_STACK;
}

static spare_stack *borrow_stack(void) {
    spare_stack *stack = atomic_exchange(&idle_stack, NULL);
    if (stack)
        return stack;
    stack = mmap(NULL, sizeof *stack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return NULL;
    mprotect(stack->guard, sizeof stack->guard, PROT_NONE);
    return stack;
}

static void start_task(void) {
    starting->task(starting->context);
}

static void run_on(spare_stack *stack) {
    getcontext(&stack->callee);
    stack->callee.uc_stack = (stack_t){.ss_sp = stack->frames, .ss_size = sizeof stack->frames};
    stack->callee.uc_link = &stack->caller;
    makecontext(&stack->callee, start_task, 0);
    starting = stack;
    swapcontext(&stack->caller, &stack->callee);
}

void tb_with_stack(tb_task task, void *context) {
    spare_stack *stack = is_stack_short() ? borrow_stack() : NULL;
    if (!stack) {
        task(context);
        return;
    }
    stack->task = task;
    stack->context = context;
    run_on(stack);
    spare_stack *surplus = atomic_exchange(&idle_stack, stack);
    if (surplus)
        munmap(surplus, sizeof *surplus);
}

// ---- Forks ----

static pthread_rwlock_t loader_use = PTHREAD_RWLOCK_INITIALIZER; // tasks read, and a fork writes
static _Thread_local bool holds_for_fork;

// No wait is for ever: the other side may need a lock that this thread holds, if it is in a constructor.
static bool acquire(int (*lock)(pthread_rwlock_t *, const struct timespec *)) {
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += 5;
    return lock(&loader_use, &limit) == 0;
}

static void before_fork(void) {
    holds_for_fork = acquire(pthread_rwlock_timedwrlock);
}

static void in_parent(void) {
    if (holds_for_fork)
        pthread_rwlock_unlock(&loader_use);
}

static void in_child(void) {
    pthread_rwlock_init(&loader_use, NULL);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}

void tb_with_loader(tb_task task, void *context) {
    int caller_errno = errno;
    bool holds = acquire(pthread_rwlock_timedrdlock);
    tb_with_stack(task, context);
    if (holds)
        pthread_rwlock_unlock(&loader_use);
    errno = caller_errno;
}
