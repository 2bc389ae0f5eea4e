#include "verify/memory.h"

#include "core/error.h"
#include "cuda/gpu.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if TB_HAVE_CUDA
#include "cuda/check.h"

static tileblas_status allocate_on_gpu(tb_block *block) {
    void **bytes = (void **)&block->bytes;
    if (block->storage == TB_IN_MANAGED)
        return tb_cuda_status(cudaMallocManaged(bytes, block->size, cudaMemAttachGlobal), "allocating");
    // A pool that keeps its memory is far quicker than cudaMalloc, and sanitizers still know each block's
    // end.
    int ordinal;
    cudaMemPool_t pool;
    TB_TRY(tb_gpu_current(&ordinal));
    TB_TRY_CUDA(cudaDeviceGetDefaultMemPool(&pool, ordinal), "finding the memory pool");
    TB_TRY_CUDA(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &(uint64_t){1U << 30}),
                "setting up the memory pool");
    return tb_cuda_status(cudaMallocAsync(bytes, block->size, NULL), "allocating");
}

static void free_on_gpu(const tb_block *block) {
    (void)(block->storage == TB_IN_MANAGED ? cudaFree(block->bytes) : cudaFreeAsync(block->bytes, NULL));
}

// A copy from pageable memory may still be under way when cudaMemcpy returns.
static tileblas_status copy_with_gpu(void *to, const void *from, size_t size, bool reading) {
    if (reading)
        TB_TRY_CUDA(cudaDeviceSynchronize(), "running the product");
    TB_TRY_CUDA(cudaMemcpy(to, from, size, cudaMemcpyDefault), "copying an operand");
    return reading ? TILEBLAS_OK : tb_stream_wait(NULL);
}
#endif

void tb_keep_freed_memory(void) {
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
}

static size_t fenced_size(const tb_block *block) {
    return (size_t)tb_round_up((int64_t)block->size, 16);
}

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t usable_pages_size(const tb_block *block) {
    return (size_t)tb_round_up((int64_t)block->size, (int64_t)page_size());
}

static char *allocate_fenced(const tb_block *block) {
    size_t usable = usable_pages_size(block);
    char *pages = mmap(NULL, usable + page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    if (mprotect(pages, usable, PROT_READ | PROT_WRITE) == 0)
        return pages + usable - fenced_size(block);
    munmap(pages, usable + page_size());
    return NULL;
}

tileblas_status tb_block_allocate(tb_block *block) {
    if (block->storage != TB_IN_HOST && tb_gpu_absence())
        return tb_fail(TILEBLAS_UNSUPPORTED, "%s", tb_gpu_absence());
#if TB_HAVE_CUDA
    if (block->storage != TB_IN_HOST)
        return allocate_on_gpu(block);
#endif
    block->bytes = block->fenced ? allocate_fenced(block)
                                 : aligned_alloc(256, (size_t)tb_round_up((int64_t)block->size, 256));
    if (!block->bytes)
        return tb_fail(TILEBLAS_OUT_OF_MEMORY, "there is no host memory for %zu bytes", block->size);
    return TILEBLAS_OK;
}

void tb_block_free(tb_block *block) {
    if (!block->bytes)
        return;
#if TB_HAVE_CUDA
    if (block->storage != TB_IN_HOST)
        free_on_gpu(block);
#endif
    size_t usable = usable_pages_size(block);
    if (block->storage == TB_IN_HOST && block->fenced)
        munmap(block->bytes + fenced_size(block) - usable, usable + page_size());
    else if (block->storage == TB_IN_HOST)
        free(block->bytes);
    block->bytes = NULL;
}

tileblas_status tb_block_write(const tb_block *block, const void *from) {
#if TB_HAVE_CUDA
    if (block->storage != TB_IN_HOST)
        return copy_with_gpu(block->bytes, from, block->size, false);
#endif
    memcpy(block->bytes, from, block->size);
    return TILEBLAS_OK;
}

tileblas_status tb_block_read(const tb_block *block, void *to) {
#if TB_HAVE_CUDA
    if (block->storage != TB_IN_HOST)
        return copy_with_gpu(to, block->bytes, block->size, true);
#endif
    memcpy(to, block->bytes, block->size);
    return TILEBLAS_OK;
}
