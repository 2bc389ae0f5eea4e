#include "loader.h"

#include "guest.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNUSED __attribute__((unused))

// ---- The program and its libraries ----

typedef struct loaded_object {
    int index; // in the order of loading; the program is 0
    uintptr_t begin, end;
    char path[PATH_MAX];
} loaded_object;

typedef struct search {
    int index;
    uintptr_t address;
    loaded_object *object;
} search;

static int visit(struct dl_phdr_info *info, UNUSED size_t size, void *context) {
    const search *wanted = context;
    loaded_object *object = wanted->object;
    object->index++;
    object->begin = UINTPTR_MAX;
    object->end = 0;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t begin = info->dlpi_addr + segment->p_vaddr, end = begin + segment->p_memsz;
        if (segment->p_type == PT_LOAD) {
            object->begin = begin < object->begin ? begin : object->begin;
            object->end = end > object->end ? end : object->end;
        }
    }
    if (object->index != wanted->index && (wanted->address < object->begin || wanted->address >= object->end))
        return 0;
    (void)snprintf(object->path, sizeof object->path, "%s", info->dlpi_name);
    return 1;
}

static bool find(search wanted) {
    wanted.object->index = -1;
    return dl_iterate_phdr(visit, &wanted);
}

static bool object_at(int index, loaded_object *object) {
    return find((search){index, UINTPTR_MAX, object});
}

static bool object_holding(uintptr_t address, loaded_object *object) {
    return find((search){-1, address, object});
}

static int has_prefix(struct dl_phdr_info *info, UNUSED size_t size, void *prefix) {
    return strncmp(basename(info->dlpi_name), prefix, strlen(prefix)) == 0;
}

bool tb_is_loaded(const char *prefix) {
    return dl_iterate_phdr(has_prefix, (void *)prefix);
}

static int copy_first(struct dl_phdr_info *info, UNUSED size_t size, void *copy) {
    *(struct dl_phdr_info *)copy = *info;
    return 1;
}

uint64_t tb_count_loads(void) {
    struct dl_phdr_info program;
    dl_iterate_phdr(copy_first, &program);
    return program.dlpi_adds;
}

void *tb_look_up(void *handle, const char *name) {
    const char *at = strchr(name, '@');
    void *address = at ? dlvsym(handle, strndupa(name, at - name), at + 1) : dlsym(handle, name);
    if (!address)
        dlerror();
    return address;
}

// ---- Providers ----

static int startup_objects;
_Atomic uint64_t tb_unloads;

__attribute__((constructor)) static void count_startup_objects(void) {
    loaded_object last;
    object_at(-1, &last);
    startup_objects = last.index + 1;
}

static int close_library(void *handle) {
    return (__extension__(int (*)(void *)) dlsym(RTLD_NEXT, "dlclose"))(handle);
}

static void count_unloads(UNUSED void *context) {
    struct dl_phdr_info program;
    dl_iterate_phdr(copy_first, &program);
    tb_unloads = program.dlpi_subs;
}

int tb_close_and_count(void *handle) {
    int result = close_library(handle);
    tb_with_loader(count_unloads, NULL);
    return result;
}

// Looks in a library and in what it depends on.
static void *look_in(const char *library, const char *name) {
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle) {
        dlerror();
        return NULL;
    }
    void *address = tb_look_up(handle, name);
    close_library(handle);
    return address;
}

// The index of the object at `address`, or -1.
static int index_of(const void *address) {
    loaded_object object;
    return object_holding((uintptr_t)address, &object) ? object.index : -1;
}

// A definition that was loaded no later than ours would only call us again.
static void *definition_in(const loaded_object *library, const char *name) {
    void *function = library->index ? look_in(library->path, name) : NULL;
    return index_of(function) > index_of(&startup_objects) ? function : NULL;
}

// The width of the BLAS that defines `function`, or 0 if it cannot be told. It is asked for the largest of
// `length` numbers, which is 3 in 32 bits, and in 64 is negative and yields 0.
static int integer_bits(const void *function) {
    typedef int (*by_address)(const void *, const float *, const void *);
    typedef int (*by_value)(int64_t, const float *, int64_t);
    static const float numbers[] = {1, 2, 1};
    static const int64_t length = 3 - (INT64_C(1) << 32), stride = 1;
    loaded_object library;
    if (!object_holding((uintptr_t)function, &library))
        return 0;
    by_address fortran = __extension__(by_address) look_in(library.path, "isamax_");
    if (fortran)
        return fortran(&length, numbers, &stride) ? 32 : 64;
    by_value cblas = __extension__(by_value) look_in(library.path, "cblas_isamax");
    if (cblas)
        return cblas(length, numbers, stride) ? 32 : 64;
    // OpenBLAS builds that rename their symbols miss some of the batched ones.
    return look_in(library.path, "isamax_64_") || look_in(library.path, "scipy_isamax_64_") ? 64 : 0;
}

// For a caller that does not name its BLAS: generated code, or the caller of a function that jumped to us.
// Its width is taken to be 32 bits, which also reads the integers of a wide caller, up to 2^31.
static void *definition_anywhere(const tb_symbol *symbol) {
    const char *at = strchr(symbol->name, '@');
    if (at)
        return look_in(at + 1, symbol->name);
    loaded_object library;
    for (int index = 1; object_at(index, &library); index++) {
        void *function = definition_in(&library, symbol->name);
        if (function && (symbol->integers != TB_AS_PROVIDER || integer_bits(function) == 32))
            return function;
    }
    return NULL;
}

// Follows the dynamic linker: the global definition if it was there when the caller was loaded, else the
// caller's own, which is the only kind that Python's extensions have. Widens `caller` to all that get the
// same.
static void *definition_for(const tb_symbol *symbol, loaded_object *caller) {
    void *global = tb_look_up(RTLD_NEXT, symbol->name);
    int global_index = index_of(global);
    if (global && global_index < startup_objects) {
        caller->begin = 0;
        caller->end = UINTPTR_MAX;
        return global;
    }
    void *own = global && global_index < caller->index ? global : definition_in(caller, symbol->name);
    if (own)
        return own;
    return global ? global : definition_anywhere(symbol);
}

static void find_provider(const tb_symbol *symbol, uintptr_t address, tb_provider *provider) {
    uint64_t unloads_before = tb_unloads;
    loaded_object caller, library;
    if (!object_holding(address, &caller))
        caller = (loaded_object){.begin = address & ~(uintptr_t)4095, .end = (address | 4095) + 1};
    void *function = definition_for(symbol, &caller);
    const char *name = "";
    if (object_holding((uintptr_t)function, &library)) {
        dlopen(library.path, RTLD_LAZY | RTLD_NOLOAD); // the loader cannot know that we depend on it
        name = basename(library.path);
    }
    int bits = symbol->integers == TB_INT64 ? 64 : 32;
    if (symbol->integers == TB_AS_PROVIDER)
        bits = integer_bits(function);
    *provider = (tb_provider){
        .function = __extension__(tb_function) function,
        .is_wide = bits == 64,
        .may_be_wide = bits == 0,
        .begin = caller.begin,
        .end = caller.end,
        .unloads = unloads_before,
    };
    strncat(provider->name, name, sizeof provider->name - 1);
}

typedef struct addition {
    tb_symbol *symbol;
    uintptr_t address;
    tb_provider *provider; // at first the spare one
} addition;

// Threads may race here. Making one wait for another would deadlock a call from a library's constructor.
static void add_provider(void *context) {
    addition *wanted = context;
    tb_provider *kept = malloc(sizeof *kept);
    wanted->provider = kept ? kept : wanted->provider;
    find_provider(wanted->symbol, wanted->address, wanted->provider);
    if (!kept)
        return;
    const tb_provider *first = wanted->symbol->providers;
    do
        kept->next = first && first->unloads == kept->unloads ? first : NULL;
    while (!atomic_compare_exchange_weak(&wanted->symbol->providers, &first, kept));
}

const tb_provider *tb_add_provider(tb_symbol *symbol, const void *caller, tb_provider *spare) {
    addition wanted = {symbol, (uintptr_t)caller, spare};
    tb_with_loader(add_provider, &wanted);
    return wanted.provider;
}
