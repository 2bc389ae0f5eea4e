// Loading kernels and taking memory, beside the program's own work and memory.
#include "guest.h"

#include "verify/case.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static sem_t gate;
static atomic_bool has_timed_out;

// As a collective does, this goes on only once the host has.
static void wait_at_gate(void *unused) {
    (void)unused;
    has_timed_out = sem_timedwait(&gate, &(struct timespec){.tv_sec = time(NULL) + 4}) != 0;
}

enum { AFTER_PREPARING, AFTER_ONE_CALL, EAGERLY, MOMENTS };

START_TEST(no_call_waits_for_another_stream) {
    if (_i == EAGERLY)
        ck_assert_int_eq(setenv("CUDA_MODULE_LOADING", "EAGER", 1), 0);
    tileblas_backend backend = _i == AFTER_PREPARING ? TILEBLAS_BACKEND_AUTO : TILEBLAS_BACKEND_SM90;
    tb_ones all[] = {tb_make_ones(TILEBLAS_BF16, 1024, 1024, 1024, backend),
                     tb_make_ones(TILEBLAS_BF16, 1, 2048, 2048, backend),
                     tb_make_ones(TILEBLAS_F32, 2048, 2048, 2048, backend),
                     tb_make_ones(TILEBLAS_F64, 64, 64, 4095, backend),
                     tb_make_ones(TILEBLAS_BF16, 1023, 1025, 1027, backend),
                     tb_make_ones(TILEBLAS_F64, 512, 512, 512, backend)};
    all[5].c = tb_on_host(all[5].c);
    cudaStream_t ours = tb_new_stream(), other = tb_new_stream();
    tileblas_handle handle;
    TB_EXPECT_OK(tileblas_create(&handle));
    if (_i != EAGERLY)
        TB_EXPECT_OK(_i == AFTER_PREPARING ? tileblas_prepare(handle) : tb_multiply_ones(&all[0], ours));
    sem_init(&gate, 0, 0);
    TB_EXPECT_CUDA(cudaLaunchHostFunc(other, wait_at_gate, NULL));
    for (size_t i = 0; i < TB_COUNT_OF(all); i++) {
        TB_EXPECT_OK(tb_multiply_ones(&all[i], ours));
        TB_EXPECT_CUDA(cudaStreamSynchronize(ours));
        ck_assert_msg(!has_timed_out, "call %zu waited (%s)", i, tileblas_last_route());
    }
    sem_post(&gate);
    for (size_t i = 0; i < TB_COUNT_OF(all); i++)
        tb_expect_ones(&all[i]);
    tileblas_destroy(handle);
}
END_TEST

START_TEST(a_first_use_on_a_full_gpu_works_once_there_is_room) {
    static void *hoard[4096];
    size_t count = 0;
    tb_ones all[] = {tb_make_ones(TILEBLAS_BF16, 1024, 1024, 1024, 0),
                     tb_make_ones(TILEBLAS_F32, 1024, 1024, 1024, 0),
                     tb_make_ones(TILEBLAS_F64, 512, 512, 512, TILEBLAS_BACKEND_CUBLASLT)};
    for (size_t size = (size_t)1 << 36; size >= 512; size /= 2)
        while (count < TB_COUNT_OF(hoard) && cudaMalloc(&hoard[count], size) == cudaSuccess)
            count++;
    for (size_t i = 0; i < TB_COUNT_OF(all); i++) {
        tileblas_status status = tb_multiply_ones(&all[i], NULL);
        ck_assert_msg(status == TILEBLAS_OK || status == TILEBLAS_OUT_OF_MEMORY, "%s", tileblas_last_error());
    }
    while (count)
        TB_EXPECT_CUDA(cudaFree(hoard[--count]));
    for (size_t i = 0; i < TB_COUNT_OF(all); i++) {
        TB_EXPECT_OK(tb_multiply_ones(&all[i], NULL));
        ck_assert_ptr_null(strstr(tileblas_last_route(), "could not start"));
        tb_expect_ones(&all[i]);
    }
}
END_TEST

static int64_t free_bytes(void) {
    size_t bytes, all;
    TB_EXPECT_CUDA(cudaMemGetInfo(&bytes, &all));
    return (int64_t)bytes;
}

static bool comes_back_to(int64_t bytes) {
    for (int tries = 0; tries < 100 && free_bytes() < bytes; tries++)
        usleep(50000);
    return free_bytes() >= bytes;
}

// The product needs about 400 MiB.
START_TEST(memory_goes_back_to_the_program) {
    tb_ones ones = tb_make_ones_on_planes(8192);
    ones.options.flags = TILEBLAS_SYNCHRONOUS;
    TB_EXPECT_OK(tileblas_prepare(NULL));
    int64_t enough = free_bytes() - (80 << 20);
    TB_EXPECT_OK(tb_multiply_ones(&ones, NULL));
    ck_assert_int_ge(free_bytes(), enough);
    for (int step = 0; step < 10; step++)
        TB_EXPECT_OK(tb_multiply_ones(&ones, NULL));
    ck_assert_int_lt(free_bytes(), enough);
    ck_assert_msg(comes_back_to(enough), "after a loop");

    cudaStream_t stream = tb_new_stream();
    cudaGraph_t graph;
    ones.options.flags = 0;
    TB_EXPECT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    TB_EXPECT_OK(tb_multiply_ones(&ones, stream));
    TB_EXPECT_CUDA(cudaStreamEndCapture(stream, &graph));
    ck_assert_int_lt(free_bytes(), enough);
    TB_EXPECT_CUDA(cudaGraphDestroy(graph));
    ck_assert_msg(comes_back_to(enough), "after a graph");
    tb_expect_ones(&ones);
}
END_TEST

// Of any size and alignment, with guards on both sides.
START_TEST(calls_stay_inside_the_workspace_that_they_are_lent) {
    enum { SIZE = 4 << 20, GUARD = 4096 };
    static char guards[2][GUARD], untouched[GUARD];
    char *memory;
    tb_random random = {1};
    TB_EXPECT_CUDA(cudaMalloc((void **)&memory, SIZE + 3 * GUARD));
    cudaStream_t stream = tb_new_stream();
    int uses = 0;
    for (int i = 0; i < 100; i++) {
        tb_trial trial;
        tb_case c = tb_draw_light_case(&random, TB_IN_DEVICE, 1e6);
        c.backend = i % 4 ? TILEBLAS_BACKEND_AUTO : TILEBLAS_BACKEND_CUBLASLT;
        c.flags = i % 3 ? TILEBLAS_GIVEN_WORKSPACE_ONLY : 0;
        TB_EXPECT_CUDA(cudaMemset(memory, 0, SIZE + 3 * GUARD));
        tb_open(&trial, c);
        char *lent = trial.call.options.workspace = memory + GUARD + tb_random_below(&random, GUARD);
        size_t bytes = trial.call.options.workspace_bytes = (size_t)(SIZE >> tb_random_below(&random, 7)) - 1;
        trial.call.options.stream = stream;
        tileblas_status status = tb_submit(NULL, &trial.call);
        if (status == TILEBLAS_UNSUPPORTED && c.backend == TILEBLAS_BACKEND_CUBLASLT) {
            tb_expect_untouched(&trial);
        } else {
            TB_EXPECT_OK(status);
            tb_expect_right(&trial);
        }
        TB_EXPECT_CUDA(cudaMemcpy(guards[0], lent - GUARD, GUARD, cudaMemcpyDefault));
        TB_EXPECT_CUDA(cudaMemcpy(guards[1], lent + bytes, GUARD, cudaMemcpyDefault));
        ck_assert(!memcmp(guards[0], untouched, GUARD) && !memcmp(guards[1], untouched, GUARD));
        TB_EXPECT_CUDA(cudaMemcpy(guards[0], lent, GUARD, cudaMemcpyDefault));
        uses += memcmp(guards[0], untouched, GUARD) != 0;
        tb_trial_close(&trial);
    }
    ck_assert_int_gt(uses, 5);
}
END_TEST

// Eight rows of each operand in turn.
START_TEST(cublaslt_takes_rows_that_lie_far_apart) {
    const size_t far = ((size_t)1 << 31) + 256;
    char *memory;
    TB_EXPECT_CUDA(cudaMalloc((void **)&memory, 8 * far));
    for (int which = 0; which < 3; which++) {
        tb_ones ones = tb_make_ones(TILEBLAS_BF16, which == 1 ? 128 : 8, 128, which == 1 ? 8 : 128,
                                    TILEBLAS_BACKEND_CUBLASLT),
                spread = ones;
        tileblas_matrix *views[] = {&spread.a, &spread.b, &spread.c}, *view = views[which], near = *view;
        size_t row_bytes = tb_bytes_of(near) / 8;
        view->data = memory;
        view->row_stride = (int64_t)far / tb_dtype_size(view->dtype);
        for (size_t row = 0; row < 8; row++)
            TB_EXPECT_CUDA(cudaMemcpy(memory + row * far, (char *)near.data + row * row_bytes, row_bytes,
                                      cudaMemcpyDefault));
        TB_EXPECT_OK(tb_multiply_ones(&spread, NULL));
        for (size_t row = 0; row < 8; row++)
            TB_EXPECT_CUDA(cudaMemcpy((char *)near.data + row * row_bytes, memory + row * far, row_bytes,
                                      cudaMemcpyDefault));
        tb_expect_ones(&ones);
    }
}
END_TEST

void tb_add_resource_tests(Suite *suite) {
    TCase *tests = tb_add_case(suite, "loading");
    tcase_add_loop_test(tests, no_call_waits_for_another_stream, 0, MOMENTS);
    tcase_add_test(tb_add_case(suite, "pool"), memory_goes_back_to_the_program);
    tcase_add_test(tb_add_case(suite, "lent"), calls_stay_inside_the_workspace_that_they_are_lent);
    tcase_add_test(tb_add_case(suite, "far rows"), cublaslt_takes_rows_that_lie_far_apart);
    tcase_add_test(tb_add_case(suite, "full GPU"), a_first_use_on_a_full_gpu_works_once_there_is_room);
}
