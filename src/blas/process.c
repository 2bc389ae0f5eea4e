#include "process.h"

#include "objects.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

// cuPointerGetAttributes, and the values of cuda.h.
typedef int (*pointer_query)(unsigned count, const int *attributes, void **values, uintptr_t pointer);
enum { ATTRIBUTE_MEMORY_TYPE = 2, MEMORY_TYPE_DEVICE = 2 };

static _Atomic(pointer_query) query;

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

__attribute__((noinline)) static void look_at_libraries(void) {
    static _Atomic uint64_t loads_seen;
    uint64_t loads = tb_count_loads().loads;
    if (loads == loads_seen)
        return;
    int caller_errno = errno;
    if ((!loads_seen && has_setting()) || tb_is_loaded("libtileblas.so"))
        tb_load_library();
    if (!query && tb_is_loaded("libcuda.so")) {
        void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
        query = driver ? __extension__(pointer_query) tb_look_up(driver, "cuPointerGetAttributes") : NULL;
    }
    loads_seen = loads;
    errno = caller_errno;
}

// Asking the loader takes a lock that all threads share, so it is done once per tick of the coarse clock, at
// most 10 ms. No program gets from loading the driver to holding device memory in that time.
void tb_watch_process(void) {
    static _Atomic int64_t tick_seen;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    int64_t tick = now.tv_sec << 10 | now.tv_nsec >> 20;
    if (tick != tick_seen) {
        look_at_libraries();
        tick_seen = tick;
    }
}

bool tb_may_have_device_memory(void) {
    return query;
}

// Managed memory has the device's type too.
static bool is_on_device(const void *pointer) {
    unsigned type = 0;
    return query(1, (const int[]){ATTRIBUTE_MEMORY_TYPE}, (void *[]){&type}, (uintptr_t)pointer) == 0 &&
           type == MEMORY_TYPE_DEVICE;
}

bool tb_has_device_operand(const tb_blas_call *call) {
    return query && (is_on_device(call->a) || is_on_device(call->b) || is_on_device(call->c));
}
