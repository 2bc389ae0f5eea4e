#include "host.h"

#include "common/guest.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// ---- What the rest of the process has set or loaded that makes small calls worth a look ----

// cuPointerGetAttributes, and the values of cuda.h.
typedef int (*pointer_query)(unsigned count, const int *attributes, void **values, uintptr_t pointer);
enum { ATTRIBUTE_MEMORY_TYPE = 2, MEMORY_TYPE_DEVICE = 2 };

static _Atomic(pointer_query) query;
static atomic_bool program_has_library; // and so may change a setting between any two calls
static _Atomic int64_t quiet_tick;

// Their values are for libtileblas to read.
static bool has_setting(void) {
    static const char *const variables[] = {"TILEBLAS_BACKEND", "TILEBLAS_LOG", "TILEBLAS_REPORT", NULL};
    for (const char *const *variable = variables; *variable; variable++) {
        const char *text = getenv(*variable);
        if (text && *text)
            return true;
    }
    return false;
}

static void look_at_libraries(void *unused) {
    (void)unused;
    static _Atomic uint64_t loads_seen;
    uint64_t loads = tb_count_loads();
    if (loads == loads_seen)
        return;
    if (!tb_loaded_library && tb_is_loaded("libtileblas.so"))
        program_has_library = true;
    if (program_has_library || (!loads_seen && has_setting()))
        tb_load_library();
    if (!query && tb_is_loaded("libcuda.so")) {
        void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
        query = driver ? __extension__(pointer_query) tb_look_up(driver, "cuPointerGetAttributes") : NULL;
    }
    loads_seen = loads;
}

// Asking the loader takes a lock that all threads share, so it is done once per tick of the coarse clock, at
// most 10 ms. No program gets from loading the driver to holding device memory in that time.
static int64_t current_tick(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec << 10 | now.tv_nsec >> 20;
}

bool tb_is_quiet(void) {
    return !query && current_tick() == quiet_tick;
}

void tb_watch_process(void) {
    static _Atomic int64_t tick_seen;
    int64_t tick = current_tick();
    if (tick == tick_seen)
        return;
    tb_with_loader(look_at_libraries, NULL);
    if (!query && !program_has_library && !tb_is_forced(tb_loaded_library) &&
        !tb_is_recording(tb_loaded_library))
        quiet_tick = tick;
    tick_seen = tick;
}

bool tb_may_have_device_memory(void) {
    return query;
}

static uintptr_t heap_start = UINTPTR_MAX;

__attribute__((constructor)) static void find_heap(void) {
    heap_start = (uintptr_t)sbrk(0);
}

// The driver takes 60 ns to answer, so it is not asked about the heap, where small matrices mostly are.
// Managed memory has the device's type too.
bool tb_is_on_device(const void *pointer) {
    if (!query || ((uintptr_t)pointer >= heap_start && (uintptr_t)pointer < (uintptr_t)sbrk(0)))
        return false;
    unsigned type = 0;
    return query(1, (const int[]){ATTRIBUTE_MEMORY_TYPE}, (void *[]){&type}, (uintptr_t)pointer) == 0 &&
           type == MEMORY_TYPE_DEVICE;
}

// ---- Routing a product ----

const char *tb_reason_to_pass(const tb_blas_call *call) {
    tb_watch_process();
    if (!call->provider->function)
        return NULL;
    if (tb_is_small(call->m, call->n, call->k, call->count) && !tb_is_forced(tb_loaded_library) &&
        !tb_has_device_operand(call))
        return "too small to gain from a GPU";
    return tb_is_selected("blas", call->symbol->routine, call->symbol->dtype) ? NULL
                                                                              : "not in TILEBLAS_ROUTINES";
}

// BLAS has no way to return a failure, and going on would leave the program with a wrong result.
static _Noreturn void stop(const tb_blas_call *call, const char *cause) {
    (void)fprintf(stderr, "tileblas: cannot compute %s, and no other BLAS can: %s\n", call->symbol->name,
                  cause);
    exit(TB_STOP_STATUS);
}

static void warn_once(void *cause) {
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_warned))
        (void)fprintf(stderr, "tileblas: %s; such calls go elsewhere\n", (const char *)cause);
}

static tileblas_status run(const tb_library *library, const tb_blas_call *call, uint32_t flags,
                           tileblas_backend backend) {
    tb_product x = tb_product_of(call);
    tileblas_options options = {sizeof options, flags | TILEBLAS_SYNCHRONOUS, .backend = backend};
    return tb_submit(library, &x, &options);
}

// Anything but TILEBLAS_OK leaves the call to its provider, with the output untouched.
static tileblas_status offer(const tb_blas_call *call) {
    bool on_device = tb_has_device_operand(call), can_forward = call->provider->function && !on_device;
    const tb_library *library = tb_load_library();
    if (!library && !can_forward)
        stop(call, "libtileblas is not in use");
    if (!library)
        return TILEBLAS_UNSUPPORTED;
    bool forced = tb_is_forced(library);
    uint32_t flags = can_forward && !forced ? TILEBLAS_OFFLOAD_ONLY : 0;
    tileblas_status status = run(library, call, flags, TILEBLAS_BACKEND_DEFAULT);
    if (forced && (status == TILEBLAS_UNSUPPORTED || (status == TILEBLAS_DEVICE_ERROR && !on_device))) {
        tb_with_stack(warn_once, (void *)library->tileblas_last_error());
        if (!can_forward)
            status = run(library, call, 0, TILEBLAS_BACKEND_AUTO);
    }
    if (status != TILEBLAS_OK && !can_forward)
        stop(call, library->tileblas_last_error());
    return status;
}

bool tb_take(const tb_blas_call *call, tb_forwarding *forwarding) {
    const char *reason = tb_reason_to_pass(call);
    if (reason && !tb_is_recording(tb_loaded_library))
        return false;
    tb_argument bad = tb_bad_argument(call);
    if (call->provider->function && (bad || tb_is_reentry(call->symbol->routine, forwarding)))
        return false;
    if (bad) {
        tb_reject(call, bad);
        return true;
    }
    if (!reason) {
        int caller_errno = errno;
        tileblas_status status = offer(call);
        errno = caller_errno;
        if (status == TILEBLAS_OK)
            return true;
        reason = tb_reason_for(status);
    }
    tb_begin_forwarding(forwarding, call->symbol->routine, reason);
    return false;
}

void tb_record(const tb_blas_call *call, const char *reason, int64_t nanoseconds) {
    tb_product x = tb_product_of(call);
    tb_record_product(&x, call->provider->name, reason, nanoseconds);
}
