// What a shim asks the dynamic loader: which libraries the process has, and which of them a caller would have
// reached without us.
#pragma once

#include "route.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_POINTER__ != 8
#error "one function serves both integer widths only on 64-bit little-endian machines"
#endif

// The exit status when a call can be neither computed nor passed on. The reference CBLAS uses the same.
enum { TB_STOP_STATUS = 255 };

// The plain names take 64-bit integers in some builds of a BLAS, so those have to be asked.
typedef enum tb_integers { TB_INT32, TB_INT64, TB_AS_PROVIDER } tb_integers;

// An exported name.
typedef struct tb_symbol {
    const char *name; // or NAME@VERSION, where the version is the soname of its library
    tb_routine routine;
    tileblas_dtype dtype;
    tb_integers integers;
    bool is_fortran;
    _Atomic(const struct tb_provider *) providers;
} tb_symbol;

typedef void (*tb_function)(void);

// Never changes, and is never freed.
typedef struct tb_provider {
    tb_function function; // NULL if the process has no other definition
    bool is_wide;         // integers have 64 bits
    bool may_be_wide;     // that could not be told. Reading the low half is safe, but writing it is not
    uintptr_t begin, end; // the callers that it serves
    uint64_t unloads;     // it is out of date once the process has unloaded more libraries than this
    const struct tb_provider *next;
    char name[64];
} tb_provider;

extern _Atomic uint64_t tb_unloads;

// `caller` is a return address. NULL until tb_provider_for() has looked.
static inline const tb_provider *tb_known_provider(const tb_symbol *symbol, const void *caller) {
    uintptr_t address = (uintptr_t)caller;
    for (const tb_provider *known = symbol->providers; known && known->unloads == tb_unloads;
         known = known->next)
        if (address >= known->begin && address < known->end)
            return known;
    return NULL;
}

__attribute__((cold)) const tb_provider *tb_add_provider(tb_symbol *symbol, const void *caller,
                                                         tb_provider *spare);

// Never NULL: if there is no memory to keep the answer, `spare` holds it for this one call.
static inline const tb_provider *tb_provider_for(tb_symbol *symbol, const void *caller, tb_provider *spare) {
    const tb_provider *known = tb_known_provider(symbol, caller);
    return known ? known : tb_add_provider(symbol, caller, spare);
}

// An integer that was passed by value. The upper half of a narrow one is undefined.
static inline int64_t tb_integer(const tb_provider *provider, int64_t bits) {
    return provider->is_wide ? bits : (int32_t)bits;
}

static inline int64_t tb_integer_at(const tb_provider *provider, const void *array, int64_t index) {
    return provider->is_wide ? ((const int64_t *)array)[index] : ((const int32_t *)array)[index];
}

// dlclose(), which also keeps tb_unloads up to date.
int tb_close_and_count(void *handle);

// The rest are for tasks of tb_with_loader().

// Whether the file name of any library starts with `prefix`.
bool tb_is_loaded(const char *prefix);

// Grows whenever the process loads a library.
uint64_t tb_count_loads(void);

// dlsym() that leaves nothing for the program's next dlerror().
void *tb_look_up(void *handle, const char *name);
