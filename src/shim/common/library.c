#include "library.h"

#include "guest.h"
#include "route.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

_Atomic(const tb_library *) tb_loaded_library;
static atomic_bool has_failed, binds_threads;

// Under OMP_PROC_BIND, libgomp pins the thread that loads it and any that starts a team. A program that knows
// nothing of OpenMP would pass that on to all its later threads and children.
typedef struct affinity {
    bool is_saved;
    cpu_set_t cpus[8];
} affinity;

static void save_affinity(affinity *saved) {
    saved->is_saved = sched_getaffinity(0, sizeof saved->cpus, saved->cpus) == 0;
}

static void restore_affinity(const affinity *saved) {
    if (saved->is_saved)
        sched_setaffinity(0, sizeof saved->cpus, saved->cpus);
}

#define AND_IMPORT(name) &&(library->name = __extension__(__typeof__(name) *) dlsym(handle, #name))

// Returns what went wrong, or NULL.
static const char *open_library(tb_library *library) {
    affinity saved;
    save_affinity(&saved);
    void *handle = dlopen(TB_LIBRARY_SONAME, RTLD_NOW); // our run path leads to it
    restore_affinity(&saved);
    bool has_all = handle TB_IMPORTS(AND_IMPORT);
    if (!has_all)
        return dlerror();
    int (*proc_bind)(void) = __extension__(int (*)(void)) dlsym(handle, "omp_get_proc_bind");
    binds_threads = proc_bind && proc_bind();
    library->tileblas_is_recording(); // starts the report, while there is stack for it and no fork
    return library->tileblas_get_backend(NULL) == TILEBLAS_BACKEND_DEFAULT ? library->tileblas_last_error()
                                                                           : NULL;
}

// Threads may race here. Making one wait for another would deadlock if it held the loader's lock.
static void load_library(void *unused) {
    (void)unused;
    tb_library *library = malloc(sizeof *library);
    const char *complaint = library ? open_library(library) : "there is no memory";
    if (complaint && !atomic_exchange(&has_failed, true))
        (void)fprintf(stderr, "tileblas: taking no calls: %s\n", complaint);
    const tb_library *none = NULL;
    if (complaint || !atomic_compare_exchange_strong(&tb_loaded_library, &none, library))
        free(library);
}

const tb_library *tb_load_library(void) {
    if (!tb_loaded_library && !has_failed)
        tb_with_loader(load_library, NULL);
    return tb_loaded_library;
}

typedef struct visit {
    const tb_library *library;
    tb_work work;
    void *context;
    tileblas_status status;
} visit;

static void compute(void *context) {
    visit *call = context;
    const tb_library *library = call->library;
    int caller_errno = errno;
    fenv_t environment; // numpy would report our flags as the product's, and some programs trap on them
    library->feholdexcept(&environment);
    call->status = call->work(library, call->context);
    library->fesetenv(&environment);
    errno = caller_errno;
}

static void pay_visit(void *context) {
    int caller_errno = errno;
    affinity saved = {0};
    if (binds_threads)
        save_affinity(&saved);
    int64_t start = tb_begin_span();
    compute(context);
    tb_end_span(start);
    restore_affinity(&saved);
    dlerror(); // the search for CUDA may have left one
    errno = caller_errno;
}

tileblas_status tb_run_as_guest(const tb_library *library, tb_work work, void *context) {
    visit call = {library, work, context, TILEBLAS_OK};
    tb_with_stack(pay_visit, &call);
    return call.status;
}

#ifdef __x86_64__
// Recording does no x87 arithmetic, and saving that unit's state would take a quarter of its time.
static void keep_record(void *context) {
    const visit *call = context;
    int caller_errno = errno;
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_MASK_MASK);
    call->work(call->library, call->context);
    _mm_setcsr(mode);
    errno = caller_errno;
}
#else
#define keep_record compute
#endif

void tb_record_as_guest(tb_work record, void *context) {
    tb_with_stack(keep_record, &(visit){tb_loaded_library, record, context, TILEBLAS_OK});
}

const char *tb_reason_for(tileblas_status status) {
    switch (status) {
    case TILEBLAS_DECLINED: return NULL;
    case TILEBLAS_INVALID_ARGUMENT: return "the operands overlap or are misaligned";
    case TILEBLAS_OUT_OF_MEMORY: return "tileblas had too little memory";
    default: return "the chosen back end cannot run it";
    }
}
