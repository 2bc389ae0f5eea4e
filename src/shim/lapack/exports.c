// The exported LAPACK names. Every argument of a driver is an address, so all go one way, as an array.
#include "blas/host.h"
#include "common/guest.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_ARGUMENTS = 28,      // those of hegvx, and the lengths of its three strings
    LARGEST_SMALL_WIDTH = 128 // up to here, a call is not worth loading libtileblas
};

typedef struct exported {
    tb_symbol symbol;
    const char *driver; // as tileblas_lapack() knows it
    int argument_count, place_of_n;
} exported;

typedef struct call {
    const exported *name;
    const tb_provider *provider;
    void *arguments[MOST_ARGUMENTS];
    const char *reason;  // for passing it on
    char declined[160];  // a copy of libtileblas's reason, which the calls inside a driver would replace
    int64_t nanoseconds; // of an attempt that came to nothing, and then of the provider
} call;

// A function never sees the arguments beyond its own.
static void forward(const call *c) {
    void *const *x = c->arguments;
    ((void (*)(void *, ...))c->provider->function)(
        x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10], x[11], x[12], x[13], x[14], x[15],
        x[16], x[17], x[18], x[19], x[20], x[21], x[22], x[23], x[24], x[25], x[26], x[27]);
}

static size_t integer_size(const call *c) {
    return c->provider->is_wide ? 8 : 4;
}

static tileblas_status submit(const tb_library *library, void *context) {
    call *c = context;
    int64_t start = tb_begin_span();
    tileblas_status status =
        library->tileblas_lapack(NULL, c->name->driver, c->arguments, integer_size(c), NULL);
    c->nanoseconds = tb_end_span(start);
    c->reason = tb_reason_for(status);
    if (status == TILEBLAS_DECLINED) {
        (void)snprintf(c->declined, sizeof c->declined, "%s",
                       strchr(library->tileblas_last_route(), ' ') + 1);
        c->reason = c->declined;
    }
    return status;
}

static tileblas_status record(const tb_library *library, void *context) {
    const call *c = context;
    return library->tileblas_record_lapack(c->name->driver, c->arguments, integer_size(c), c->provider->name,
                                           c->reason, 1e-9 * (double)c->nanoseconds);
}

static tileblas_status write_failure(const tb_library *library, void *context) {
    const call *c = context;
    return library->tileblas_fail_lapack(c->name->driver, c->arguments, integer_size(c));
}

static void warn_once(void *context) {
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    const call *c = context;
    int caller_errno = errno;
    if (!atomic_flag_test_and_set(&has_warned))
        (void)fprintf(stderr, "tileblas: cannot compute %s: %s; such calls give info = 1 and NaN\n",
                      c->name->symbol.name, c->reason);
    errno = caller_errno;
}

// For a call that no LAPACK can take over.
static void fail(call *c, const char *cause) {
    c->reason = cause;
    tb_with_stack(warn_once, c);
    const tb_library *library = tb_load_library();
    if (library)
        tb_run_as_guest(library, write_failure, c);
    else // INFO comes last
        memcpy(c->arguments[c->name->argument_count - 1], &(int64_t){1}, integer_size(c));
}

// Returns false if the call is to be passed on.
static bool take(call *c, bool is_small) {
    const tb_symbol *symbol = &c->name->symbol;
    tb_watch_process();
    if (!tb_is_selected("lapack", symbol->routine, symbol->dtype))
        c->reason = "not in TILEBLAS_ROUTINES";
    else if (is_small && !tb_is_forced(tb_loaded_library))
        c->reason = "too small to gain from a GPU";
    else if (c->provider->may_be_wide)
        c->reason = "the width of its LAPACK's integers cannot be told";
    const tb_library *library = c->reason ? NULL : tb_load_library();
    if (!library)
        return false;
    tileblas_status status = tb_run_as_guest(library, submit, c);
    if (status == TILEBLAS_DEVICE_ERROR)
        fail(c, library->tileblas_last_error());
    return status == TILEBLAS_OK || status == TILEBLAS_DEVICE_ERROR;
}

// Whether the calls inside a driver that is passed on have no more to gain than it has. Their time is then
// the driver's, as a forecast needs it.
static bool speaks_for_its_parts(const char *reason) {
    return reason && (strstr(reason, "too small") || strstr(reason, "no GPU to use"));
}

// N, or the NRHS that follows it if that is less and the call only substitutes.
static int64_t width_of(const call *c) {
    tb_routine routine = c->name->symbol.routine;
    void *const *n = &c->arguments[c->name->place_of_n];
    int64_t order = tb_integer_at(c->provider, n[0], 0);
    if (routine != TB_GETRS && routine != TB_POTRS && routine != TB_TRTRS)
        return order;
    int64_t sides = tb_integer_at(c->provider, n[1], 0);
    return sides < order ? sides : order;
}

static void route(call *c) {
    tb_routine routine = c->name->symbol.routine;
    if (!c->provider->function) {
        fail(c, "the program has loaded no LAPACK of its own");
        return;
    }
    bool is_small = width_of(c) <= LARGEST_SMALL_WIDTH;
    tb_forwarding forwarding = {0};
    if ((is_small && tb_is_quiet()) || tb_is_reentry(routine, &forwarding)) {
        forward(c);
        return;
    }
    c->reason = NULL;
    c->nanoseconds = 0;
    if (take(c, is_small))
        return;
    if (c->reason && strstr(c->reason, "an invalid call")) { // its xerbla may never return
        forward(c);
        return;
    }
    tb_begin_forwarding(&forwarding, speaks_for_its_parts(c->reason) ? TB_LAST_PRODUCT : routine, c->reason);
    forward(c);
    int64_t nanoseconds = tb_end_forwarding(&forwarding);
    c->nanoseconds += nanoseconds;
    if (nanoseconds >= 0)
        tb_record_as_guest(record, c);
}

// The lengths of Fortran's strings are never read, as C callers leave them out. They are passed on as 1.
static void enter(exported *e, const void *caller, void *first, va_list rest) {
    call c;
    tb_provider spare;
    c.name = e;
    c.provider = tb_provider_for(&e->symbol, caller, &spare);
    c.arguments[0] = first;
    for (int i = 1; i < MOST_ARGUMENTS; i++)
        c.arguments[i] = i < e->argument_count ? va_arg(rest, void *) : (void *)1;
    route(&c);
}

// The enumeration counts the arguments and finds N among them. versions.map explains the version.
#define SPELLING(name, integers, driver, dtype, routine, ...)                                                \
    __asm__(".symver tb_" #name "," #name "@TILEBLAS_LAPACK");                                               \
    TILEBLAS_API void tb_##name(void *first, ...) {                                                          \
        enum { __VA_ARGS__, COUNT };                                                                         \
        static exported self = {{#name, routine, dtype, integers, true, NULL}, driver, COUNT, N};            \
        va_list rest;                                                                                        \
        va_start(rest, first);                                                                               \
        enter(&self, __builtin_return_address(0), first, rest);                                              \
        va_end(rest);                                                                                        \
    }

#define NAMES_OF(driver, ...)                                                                                \
    SPELLING(driver##_, TB_AS_PROVIDER, #driver, __VA_ARGS__)      /* the standard */                        \
    SPELLING(driver##_64_, TB_INT64, #driver, __VA_ARGS__)         /* OpenBLAS */                            \
    SPELLING(driver##_64, TB_INT64, #driver, __VA_ARGS__)          /* MKL */                                 \
    SPELLING(scipy_##driver##_, TB_INT32, #driver, __VA_ARGS__)    /* scipy's wheels */                      \
    SPELLING(scipy_##driver##_64_, TB_INT64, #driver, __VA_ARGS__) /* numpy's wheels */

#define REAL_NAMES(tag, real_name, complex_name, ...)                                                        \
    NAMES_OF(s##real_name, TILEBLAS_F32, TB_##tag, __VA_ARGS__)                                              \
    NAMES_OF(d##real_name, TILEBLAS_F64, TB_##tag, __VA_ARGS__)
#define COMPLEX_NAMES(tag, real_name, complex_name, ...)                                                     \
    NAMES_OF(c##complex_name, TILEBLAS_C64, TB_##tag, __VA_ARGS__)                                           \
    NAMES_OF(z##complex_name, TILEBLAS_C128, TB_##tag, __VA_ARGS__)
#define DROP(...)
#define KEEP(...) __VA_ARGS__

// NOLINTBEGIN(misc-use-internal-linkage): .symver exports them
TILEBLAS_LAPACK_DRIVERS(REAL_NAMES, DROP)
TILEBLAS_LAPACK_DRIVERS(COMPLEX_NAMES, KEEP)
// NOLINTEND(misc-use-internal-linkage)
