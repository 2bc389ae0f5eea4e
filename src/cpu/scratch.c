#include "cpu/scratch.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

// In one huge page, a packed block spreads evenly over the sets of a physically indexed cache.
enum { HUGE_PAGE = 2 << 20 };

static pthread_key_t key;
static bool has_key;

static void create_key(void) {
    has_key = pthread_key_create(&key, free) == 0;
}

char *tb_scratch(size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Thread_local size_t kept_size;
    pthread_once(&once, create_key);
    if (!has_key)
        return NULL;
    void *kept = pthread_getspecific(key), *larger;
    if (kept && kept_size >= size)
        return kept;
    if (posix_memalign(&larger, HUGE_PAGE, size))
        return NULL;
    if (pthread_setspecific(key, larger)) {
        free(larger);
        return NULL;
    }
    free(kept);
    madvise(larger, size, MADV_HUGEPAGE);
    kept_size = size;
    return larger;
}
