// Contexts that are not the primary one, that end, or that belong to a parent.
#include "guest.h"

#include "gpu/runtime/gpu.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static CUcontext current_context(void) {
    CUcontext context;
    TB_EXPECT_CUDA(TB_DRIVER(cuCtxGetCurrent)(&context));
    return context;
}

static CUcontext own_context(void) {
    CUcontext context;
    TB_EXPECT_CUDA(TB_DRIVER(cuInit)(0));
    TB_EXPECT_CUDA(TB_DRIVER(cuCtxCreate)(&context, NULL, 0, 0));
    return context;
}

static tb_ones staged_ones(void) {
    tb_ones ones = tb_make_ones(TILEBLAS_F64, 1024, 1024, 1024, TILEBLAS_BACKEND_CUBLASLT);
    ones.a = tb_on_host(ones.a);
    ones.b = tb_on_host(ones.b);
    ones.c = tb_on_host(ones.c);
    return ones;
}

// Pairs of blocks, workspace, a split k, clusters of 8, cuBLASLt and staging.
static void use_everything(cudaStream_t stream) {
    CUcontext before = current_context();
    tb_ones all[] = {tb_make_ones(TILEBLAS_BF16, 2048, 2048, 512, 0),
                     tb_make_ones(TILEBLAS_F32, 1024, 1024, 2048, 0),
                     tb_make_ones(TILEBLAS_BF16, 128, 128, 32768, 0),
                     tb_make_ones(TILEBLAS_F64, 64, 64, 1023, TILEBLAS_BACKEND_SM90),
                     tb_make_ones(TILEBLAS_BF16, 1024, 1024, 1024, TILEBLAS_BACKEND_CUBLASLT),
                     staged_ones()};
    for (size_t i = 0; i < TB_COUNT_OF(all); i++) {
        TB_EXPECT_OK(tb_multiply_ones(&all[i], stream));
        ck_assert_ptr_eq(current_context(), before);
        TB_EXPECT_CUDA(cudaStreamSynchronize(stream));
        tb_expect_ones(&all[i]);
    }
}

START_TEST(contexts_may_come_and_go) {
    for (int round = 0; round < 2; round++) {
        CUcontext context = own_context();
        use_everything(NULL);
        int primary_is_active;
        TB_EXPECT_CUDA(TB_DRIVER(cuDevicePrimaryCtxGetState)(0, &(unsigned){0}, &primary_is_active));
        ck_assert(!primary_is_active);
        TB_EXPECT_CUDA(TB_DRIVER(cuCtxDestroy)(context));
    }
}
END_TEST

START_TEST(the_device_may_be_reset) {
    tb_ones staged = staged_ones();
    use_everything(NULL);
    TB_EXPECT_CUDA(cudaDeviceReset());
    TB_EXPECT_OK(tb_multiply_ones(&staged, NULL)); // before the program has started the context again
    tb_expect_ones(&staged);
    use_everything(tb_new_stream());
}
END_TEST

START_TEST(green_contexts_get_plans_that_fit) {
    TB_EXPECT_CUDA(cudaSetDevice(0));
    CUcontext primary = current_context();
    for (unsigned flags = 0; flags <= CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING; flags++) {
        CUdevResource all, part;
        CUdevResourceDesc description;
        CUgreenCtx green;
        CUstream stream;
        TB_EXPECT_CUDA(TB_DRIVER(cuDeviceGetDevResource)(0, &all, CU_DEV_RESOURCE_TYPE_SM));
        TB_EXPECT_CUDA(TB_DRIVER(cuDevSmResourceSplitByCount)(&part, &(unsigned){1}, &all, NULL, flags, 16));
        TB_EXPECT_CUDA(TB_DRIVER(cuDevResourceGenerateDesc)(&description, &part, 1));
        TB_EXPECT_CUDA(TB_DRIVER(cuGreenCtxCreate)(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
        TB_EXPECT_CUDA(TB_DRIVER(cuGreenCtxStreamCreate)(&stream, green, CU_STREAM_NON_BLOCKING, 0));
        use_everything(stream);
        TB_EXPECT_CUDA(cudaStreamDestroy(stream));
        TB_EXPECT_CUDA(TB_DRIVER(cuGreenCtxDestroy)(green));
        ck_assert_ptr_eq(current_context(), primary);
    }
}
END_TEST

static void *multiply_without_a_context(void *ones) {
    return tb_multiply_ones(ones, NULL) == TILEBLAS_OK && !current_context() ? ones : NULL;
}

static void dawdle(void *unused) {
    (void)unused;
    usleep(50000);
}

// `late` is NaN until the default stream fills it.
static void expect_wait_for(tb_ones ones, void *late, bool from_another_thread) {
    void *values = ones.a.data, *result = &ones;
    pthread_t thread;
    ones.a.data = late;
    TB_EXPECT_OK(tb_multiply_ones(&ones, NULL)); // a first call may wait by chance
    TB_EXPECT_CUDA(cudaMemcpy(late, ones.c.data, tb_bytes_of(ones.a), cudaMemcpyDefault));
    TB_EXPECT_CUDA(cudaLaunchHostFunc(NULL, dawdle, NULL));
    TB_EXPECT_CUDA(cudaMemcpyAsync(late, values, tb_bytes_of(ones.a), cudaMemcpyDefault, NULL));
    if (from_another_thread)
        ck_assert(!pthread_create(&thread, NULL, multiply_without_a_context, &ones) &&
                  !pthread_join(thread, &result));
    else
        TB_EXPECT_OK(tb_multiply_ones(&ones, NULL));
    ck_assert_msg(result, "the call failed, or left a context");
    tb_expect_ones(&ones);
}

static void multiply_in_a_callback(void *ones) {
    (void)tb_multiply_ones(ones, NULL);
}

START_TEST(operands_may_be_in_the_making_on_the_default_stream) {
    own_context();
    tb_ones ones = tb_make_ones(TILEBLAS_F64, 64, 64, 64, 0);
    void *on_device, *pinned;
    ones.b = tb_on_host(ones.b);
    ones.c = tb_on_host(ones.c);
    TB_EXPECT_CUDA(cudaMalloc(&on_device, tb_bytes_of(ones.a)));
    TB_EXPECT_CUDA(cudaMallocHost(&pinned, tb_bytes_of(ones.a)));
    for (int i = 0; i < 4; i++)
        expect_wait_for(ones, i % 2 ? pinned : on_device, i / 2);

    // There the stream cannot be waited for, and need not be.
    ones.a.data = pinned;
    TB_EXPECT_CUDA(cudaLaunchHostFunc(NULL, multiply_in_a_callback, &ones));
    tb_expect_ones(&ones);
}
END_TEST

static _Noreturn void *keep_multiplying(void *ones) {
    for (;;)
        (void)tb_multiply_ones(ones, NULL);
}

static void expect_refusal_in_a_child(const tb_ones *on_gpu, const tb_ones *on_host) {
    pid_t child = fork();
    if (child == 0) {
        (void)signal(SIGALRM, SIG_DFL);
        alarm(5);
        bool is_right =
            tb_multiply_ones(on_gpu, NULL) == TILEBLAS_INVALID_ARGUMENT &&
            tileblas_ragged_dot(NULL, tileblas_real(1), on_host->a, on_host->b, on_gpu->a.data,
                                tileblas_real(0), on_host->c, NULL) == TILEBLAS_INVALID_ARGUMENT &&
            strstr(tileblas_last_error(), "forked child") && tb_multiply_ones(on_host, NULL) == TILEBLAS_OK;
        _exit(!is_right);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

// First when only the program has used CUDA, then while another thread is inside our calls.
START_TEST(a_forked_child_refuses_its_parents_gpu_memory) {
    static tb_ones on_gpu, on_host;
    pthread_t thread;
    on_gpu = tb_make_ones(TILEBLAS_F64, 8, 8, 8, 0);
    on_host = (tb_ones){tb_on_host(on_gpu.a), tb_on_host(on_gpu.b), tb_on_host(on_gpu.c),
                        .options = on_gpu.options};
    expect_refusal_in_a_child(&on_gpu, &on_host);
    TB_EXPECT_OK(tb_multiply_ones(&on_gpu, NULL));
    ck_assert_int_eq(pthread_create(&thread, NULL, keep_multiplying, &on_gpu), 0);
    for (int i = 0; i < 10; i++)
        expect_refusal_in_a_child(&on_gpu, &on_host);
    _exit(42);
}
END_TEST

// What decides on an output in another GPU's memory, as far as one GPU can show it.
START_TEST(the_driver_says_what_a_context_can_write) {
    enum { SIZE = 2 << 20 };
    void *plain, *pooled;
    ck_assert_int_gt(tb_gpu_count(), 0);
    TB_EXPECT_CUDA(cudaMalloc(&plain, SIZE));
    TB_EXPECT_CUDA(cudaMallocAsync(&pooled, SIZE, NULL));
    ck_assert(tb_context_can_write(plain));
    ck_assert(tb_context_can_write((char *)pooled + 8));

    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle memory;
    CUdeviceptr start;
    TB_EXPECT_CUDA(TB_DRIVER(cuMemAddressReserve)(&start, SIZE, 0, 0, 0));
    TB_EXPECT_CUDA(TB_DRIVER(cuMemCreate)(&memory, SIZE, &kind, 0));
    TB_EXPECT_CUDA(TB_DRIVER(cuMemMap)(start, SIZE, 0, memory, 0));
    const void *mapped = (void *)start; // NOLINT(performance-no-int-to-ptr): the driver's type
    ck_assert(!tb_context_can_write(mapped));
    CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READ};
    TB_EXPECT_CUDA(TB_DRIVER(cuMemSetAccess)(start, SIZE, &access, 1));
    ck_assert(!tb_context_can_write(mapped));
    access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    TB_EXPECT_CUDA(TB_DRIVER(cuMemSetAccess)(start, SIZE, &access, 1));
    ck_assert(tb_context_can_write(mapped));
}
END_TEST

void tb_add_context_tests(Suite *suite) {
    TCase *tests = tb_add_case(suite, "contexts");
    tcase_set_timeout(tests, 20);
    tcase_add_test(tests, contexts_may_come_and_go);
    tcase_add_test(tests, the_device_may_be_reset);
    tcase_add_test(tests, green_contexts_get_plans_that_fit);
    tcase_add_test(tests, operands_may_be_in_the_making_on_the_default_stream);
    tcase_add_exit_test(tests, a_forked_child_refuses_its_parents_gpu_memory, 42);
    tcase_add_test(tb_add_case(suite, "access"), the_driver_says_what_a_context_can_write);
}
