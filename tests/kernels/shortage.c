#include "shortage.h"

#include <errno.h>
#include <string.h>

_Atomic int tb_allocations_left = -1;
bool tb_cublaslt_is_missing;

static bool may_allocate(void) {
    int left = tb_allocations_left;
    if (left > 0)
        tb_allocations_left = left - 1;
    return left != 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,misc-use-internal-linkage): the
// linker's names
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
int __real_posix_memalign(void **block, size_t alignment, size_t size);
int __wrap_posix_memalign(void **block, size_t alignment, size_t size);
void *__real_dlopen(const char *name, int flags), *__wrap_dlopen(const char *name, int flags);

void *__wrap_malloc(size_t size) {
    return may_allocate() ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t size) {
    return may_allocate() ? __real_posix_memalign(block, alignment, size) : ENOMEM;
}

void *__wrap_dlopen(const char *name, int flags) {
    bool missing = tb_cublaslt_is_missing && name && strstr(name, "cublasLt");
    return __real_dlopen(missing ? "libcublasLt.so.missing" : name, flags);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,misc-use-internal-linkage)
