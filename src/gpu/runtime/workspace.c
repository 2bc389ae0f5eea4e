#include "gpu/runtime/workspace.h"

#include "core/thread.h"
#include "gpu/runtime/driver.h"
#include "gpu/runtime/gpu.h"
#include "gpu/runtime/graph_blocks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// ---- Pools ----
// We have our own, since the settings of the default pool belong to the program. One gives all but a little
// back at each synchronisation. But a loop would then pay for the memory again at every step, so a pool that
// has had to grow back twice keeps it, until it has been idle for a while.

enum {
    LITTLE = 64 << 20,
    NEGLIGIBLE = 1 << 20,
    REGROWTHS_IN_A_LOOP = 2,
    MOST_SHARE_KEPT = 16,
    SHARE_LEFT_FREE = 16
};

static const double idle_seconds = 0.5, seconds_between_looks = 0.02;

typedef struct pool {
    cudaMemPool_t for_streams, for_graphs;
    uint64_t reserved; // after its last use
    double last_use, last_had_room;
    int regrowths;
} pool;

static pool pools[TB_MAX_DEVICES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void let_keep(cudaMemPool_t handle, cuuint64_t bytes) {
    (void)tb_driver.cuMemPoolSetAttribute(handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes);
}

static uint64_t reserved_by(cudaMemPool_t handle) {
    uint64_t bytes = 0;
    (void)cudaMemPoolGetAttribute(handle, cudaMemPoolAttrReservedMemCurrent, &bytes);
    return bytes;
}

// It may not make one stream wait for another in order to reuse a block.
static cudaError_t ensure_pool(cudaMemPool_t *handle, int ordinal, uint64_t kept) {
    struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                          .location = {cudaMemLocationTypeDevice, ordinal}};
    cudaMemPool_t made = NULL;
    cudaError_t error = *handle ? cudaSuccess : cudaMemPoolCreate(&made, &properties);
    if (*handle || error)
        return error;
    (void)tb_driver.cuMemPoolSetAttribute(made, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &(int){0});
    let_keep(made, kept);
    *handle = made;
    return cudaSuccess;
}

static void shrink(pool *p) {
    let_keep(p->for_streams, LITTLE);
    (void)tb_driver.cuMemPoolTrimTo(p->for_streams, LITTLE);
    p->regrowths = 0;
    p->reserved = 0;
}

// ---- The sweeper: a thread that lives only while there is memory to give back. It has no context. ----

static atomic_uint summons;
static _Atomic pid_t sweeping_process;
static bool is_exiting;

// Returns whether a pool is still in a loop.
static bool sweep(void) {
    bool is_busy = false;
    tb_free_orphaned_graph_blocks();
    for (pool *p = pools; p < pools + TB_MAX_DEVICES; p++) {
        if (p->for_graphs)
            (void)tb_driver.cuMemPoolTrimTo(p->for_graphs, 0);
        if (p->regrowths >= REGROWTHS_IN_A_LOOP && now() - p->last_use > idle_seconds)
            shrink(p);
        is_busy |= p->regrowths >= REGROWTHS_IN_A_LOOP;
    }
    return is_busy;
}

static void *run_sweeper(void *unused) {
    (void)tb_driver.cuThreadExchangeStreamCaptureMode(&(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED});
    for (bool is_needed = true; is_needed;) {
        usleep(100000);
        unsigned answered = summons;
        pthread_mutex_lock(&lock);
        is_needed = (!is_exiting && sweep()) || !atomic_compare_exchange_strong(&summons, &answered, 0);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

// This runs before CUDA is taken down, which was set up earlier.
static void stop_sweeping(void) {
    if (getpid() != sweeping_process)
        return;
    pthread_mutex_lock(&lock);
    is_exiting = true;
    pthread_mutex_unlock(&lock);
}

bool tb_summon_sweeper(void) {
    pthread_t thread;
    if (summons++ > 0)
        return true;
    if (!atomic_exchange(&sweeping_process, getpid()))
        (void)atexit(stop_sweeping);
    bool has_started = tb_start_thread(&thread, run_sweeper, NULL) && pthread_detach(thread) == 0;
    if (!has_started)
        summons = 0;
    return has_started;
}

// ---- Blocks ----

static void begin_loop(pool *p, const tb_device *device) {
    p->regrowths = tb_summon_sweeper() ? REGROWTHS_IN_A_LOOP : 0;
    if (p->regrowths)
        let_keep(p->for_streams, (uint64_t)tb_max((int64_t)device->memory_bytes / MOST_SHARE_KEPT, LITTLE));
}

void tb_workspace_expect_loop(const tb_device *device, size_t bytes) {
    pool *p = &pools[device->ordinal];
    pthread_mutex_lock(&lock);
    if (bytes > LITTLE && !ensure_pool(&p->for_streams, device->ordinal, LITTLE)) {
        if (p->regrowths < REGROWTHS_IN_A_LOOP)
            begin_loop(p, device);
        p->last_use = now();
    }
    pthread_mutex_unlock(&lock);
}

static void note_use(pool *p, const tb_device *device) {
    double time = now();
    if (p->regrowths < REGROWTHS_IN_A_LOOP) {
        bool has_shrunk = reserved_by(p->for_streams) < p->reserved;
        p->regrowths = time - p->last_use > idle_seconds ? 0 : p->regrowths + has_shrunk;
        if (p->regrowths == REGROWTHS_IN_A_LOOP)
            begin_loop(p, device);
    }
    p->last_use = time;
}

static cudaError_t take_for_stream(const tb_target *target, size_t bytes, void **block) {
    pool *p = &pools[target->device->ordinal];
    pthread_mutex_lock(&lock);
    cudaError_t error = ensure_pool(&p->for_streams, target->device->ordinal, LITTLE);
    bool counts = !error && bytes > NEGLIGIBLE;
    if (counts)
        note_use(p, target->device);
    if (!error)
        error = cudaMallocFromPoolAsync(block, bytes, p->for_streams, target->stream);
    if (counts && p->regrowths < REGROWTHS_IN_A_LOOP)
        p->reserved = reserved_by(p->for_streams);
    pthread_mutex_unlock(&lock);
    return error;
}

static cudaError_t take_for_graph(const tb_target *target, size_t bytes, void **block) {
    pool *p = &pools[target->device->ordinal];
    pthread_mutex_lock(&lock);
    cudaError_t error = ensure_pool(&p->for_graphs, target->device->ordinal, 0);
    pthread_mutex_unlock(&lock);
    return error ? error : tb_borrow_graph_block(target->stream, p->for_graphs, bytes, block);
}

// CUDA fails the program's allocation rather than wait for a block that our queued work still uses. So we
// stop taking large ones well before the GPU is full. Asking is slow, and a loop does it only now and then.
static bool leaves_room(const tb_device *device, size_t bytes) {
    pool *p = &pools[device->ordinal];
    pthread_mutex_lock(&lock);
    size_t held = p->for_streams ? reserved_by(p->for_streams) : 0, growth = bytes > held ? bytes - held : 0;
    bool has_room = !growth && now() - p->last_had_room < seconds_between_looks;
    if (!has_room) {
        has_room = !tb_gpu_has_less_free_than(growth + device->memory_bytes / SHARE_LEFT_FREE);
        p->last_had_room = has_room ? now() : 0;
    }
    if (!has_room && held > LITTLE)
        shrink(p);
    pthread_mutex_unlock(&lock);
    return has_room;
}

tileblas_status tb_workspace_take(const tb_target *target, size_t bytes, void **block) {
    *block = NULL;
    if (bytes == 0)
        return TILEBLAS_OK;
    tb_arena *arena = target->arena;
    if (arena && bytes <= (size_t)(arena->end - arena->top)) {
        *block = arena->top;
        arena->top += bytes + -bytes % TB_WORKSPACE_ALIGNMENT;
        return TILEBLAS_OK;
    }
    if (arena && arena->is_all)
        return tb_fail(TILEBLAS_OUT_OF_MEMORY, "options.workspace has no room for %zu more bytes", bytes);

    tb_free_orphaned_graph_blocks();
    if (arena && arena->is_optional && bytes > LITTLE && !leaves_room(target->device, bytes))
        return tb_fail(TILEBLAS_OUT_OF_MEMORY, "the rest of the GPU's memory is left to the program");
    cudaError_t error =
        target->capturing ? take_for_graph(target, bytes, block) : take_for_stream(target, bytes, block);
    if (error)
        *block = NULL;
    return tb_cuda_status(error, "allocating workspace");
}

void tb_workspace_give_back(const tb_target *target, void *block) {
    tb_arena *arena = target->arena;
    if (arena && (uintptr_t)block - (uintptr_t)arena->start < (uintptr_t)(arena->end - arena->start))
        arena->top = block;
    else if (block && target->capturing)
        tb_return_graph_block(target->stream, block);
    else if (block)
        (void)cudaFreeAsync(block, target->stream);
}
