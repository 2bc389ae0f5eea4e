// What one healthy GPU cannot show: two of them, and a CUDA that fails for a while. Each test has a process.
#include "cases.h"

#include "cublaslt/library.h"
#include "gpu/pipeline/tensor_map.h"
#include "gpu/runtime/driver.h"
#include "gpu/runtime/gpu.h"
#include "gpu/runtime/launch.h"
#include "gpu/runtime/upload.h"
#include "gpu/runtime/workspace.h"
#include "support/fake_cuda.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static tb_fake_context *const first = &tb_fake.primaries[0], *const second = &tb_fake.primaries[1];

static void have_two_h100s(void) {
    tb_fake_device = tb_described_h100();
    tb_fake.gpu_count = 2;
    second->id = 2;
}

static tileblas_matrix matrix_of(tb_fake_context *owner, bool is_pinned, int64_t rows, int64_t cols) {
    void *data = tb_fake_allocate((size_t)(rows * cols) * sizeof(double), owner, is_pinned);
    return tileblas_row_major(data, TILEBLAS_F64, rows, cols, cols);
}

static tileblas_status multiply(tileblas_matrix a, tileblas_matrix c, void *stream,
                                tileblas_backend backend) {
    tileblas_handle handle;
    TB_EXPECT_OK(tileblas_create(&handle));
    TB_EXPECT_OK(tileblas_set_stream(handle, stream));
    TB_EXPECT_OK(tileblas_set_backend(handle, backend));
    tileblas_status status =
        tileblas_gemm(handle, tileblas_real(1), a, tileblas_transposed(a), tileblas_real(0), c, NULL);
    tileblas_destroy(handle);
    return status;
}

// Few tiles and a deep k, which wants clusters or workspace.
static tileblas_status multiply_in(tb_fake_context *owner, void *stream) {
    return multiply(matrix_of(owner, false, 64, 1023), matrix_of(owner, false, 64, 64), stream,
                    TILEBLAS_BACKEND_SM90);
}

START_TEST(a_thread_without_a_context_wakes_no_other_gpu) {
    tb_fake_context own = {.ordinal = 1, .id = 7}, *owner = _i ? &own : second;
    second->id = _i ? 0 : second->id;
    TB_EXPECT_OK(multiply_in(owner, NULL));
    ck_assert_int_gt(owner->launches, 0);
    ck_assert(!tb_fake_current() && !first->id && second->id == (_i ? 0 : 2));
}
END_TEST

START_TEST(scalars_and_pointers_belong_with_their_matrices) {
    tileblas_matrix a = matrix_of(first, false, 4, 4), c = matrix_of(first, false, 4, 4);
    tileblas_scalar one = tileblas_real(1);
    tileblas_options options = tileblas_default_options();
    options.beta_at = &one.re;
    ck_assert_int_eq(tileblas_gemm(NULL, one, a, a, one, c, &options), TILEBLAS_INVALID_ARGUMENT);
    TB_EXPECT_IN(tileblas_last_error(), "options.beta_at is in host memory but the matrices are on a GPU");

    tileblas_matrix array = c;
    array.data = (void *)(void *[]){c.data};
    ck_assert_int_eq(tileblas_bmm_pointers(NULL, one, a, a, one, array, NULL), TILEBLAS_INVALID_ARGUMENT);
    TB_EXPECT_IN(tileblas_last_error(), "operands in both host and device memory");
    ck_assert_int_eq(tileblas_bmm_pointers(NULL, tileblas_real(0), a, a, tileblas_real(2), array, NULL),
                     TILEBLAS_INVALID_ARGUMENT);
    TB_EXPECT_IN(tileblas_last_error(), "is read on the host, but its matrix at");
    ck_assert_int_eq(first->launches, 0);
}
END_TEST

START_TEST(a_thread_on_another_gpu_stays_there) {
    tb_fake_context own = {.ordinal = 0, .id = 7};
    tb_fake_push(&own);
    TB_EXPECT_OK(multiply_in(second, NULL));
    ck_assert(tb_fake_current() == &own && second->launches > 0 && !own.launches && !first->id);
}
END_TEST

START_TEST(the_stream_decides_the_context) {
    tb_fake_context own = {.ordinal = 1, .id = 7}, elsewhere = {.ordinal = 0, .id = 8}, *stream = &own;
    tb_fake_push(second);
    TB_EXPECT_OK(multiply_in(second, (void *)&stream));
    ck_assert(tb_fake_current() == second && own.launches > 0 && !second->launches);
    stream = &elsewhere;
    ck_assert_int_eq(multiply_in(second, (void *)&stream), TILEBLAS_INVALID_ARGUMENT);
    ck_assert_str_eq(tileblas_last_error(), "an operand is on GPU 1 but the stream is on GPU 0");
}
END_TEST

START_TEST(a_thread_without_a_context_waits_only_for_pinned_operands) {
    double a[16] = {0}, c[16];
    tileblas_matrix pageable = tileblas_row_major(a, TILEBLAS_F64, 4, 4, 4), out = pageable;
    out.data = c;
    TB_EXPECT_OK(multiply(pageable, out, NULL, TILEBLAS_BACKEND_AUTO));
    ck_assert_int_eq(second->waits, 0);
    TB_EXPECT_OK(multiply(pageable, matrix_of(second, true, 4, 4), NULL, TILEBLAS_BACKEND_AUTO));
    ck_assert(second->waits == 1 && !first->id && !tb_fake_current());
}
END_TEST

START_TEST(pageable_operands_wait_for_the_default_stream_unless_blas_was_called) {
    double a[16] = {0}, c[16];
    tileblas_matrix in = tileblas_row_major(a, TILEBLAS_F64, 4, 4, 4), out = in;
    out.data = c;
    tileblas_options options = tileblas_default_options();
    options.flags = _i ? 0 : TILEBLAS_OFFLOAD_ONLY;
    tb_fake_push(second);
    ck_assert_int_eq(tileblas_gemm(NULL, tileblas_real(1), in, in, tileblas_real(0), out, &options),
                     _i ? TILEBLAS_OK : TILEBLAS_DECLINED);
    ck_assert_int_eq(second->waits, _i);
}
END_TEST

START_TEST(pinned_group_sizes_are_read_after_the_stream) {
    int32_t pageable = 64, *sizes = _i ? tb_fake_allocate(sizeof *sizes, second, true) : &pageable;
    tileblas_matrix a = matrix_of(second, false, 64, 64), c = matrix_of(second, false, 64, 64);
    tileblas_options options = tileblas_default_options();
    options.backend = TILEBLAS_BACKEND_SM90;
    *sizes = 64;
    TB_EXPECT_OK(tileblas_ragged_dot(NULL, tileblas_real(1), a, a, sizes, tileblas_real(0), c, &options));
    ck_assert_int_eq(second->waits, _i);
    *sizes = -1;
    ck_assert_int_eq(tileblas_ragged_dot(NULL, tileblas_real(1), a, a, sizes, tileblas_real(0), c, &options),
                     TILEBLAS_INVALID_ARGUMENT);
    ck_assert_int_eq(second->waits, 2 * _i);
}
END_TEST

START_TEST(the_cpu_reads_no_memory_that_is_not_there) {
    void *reserved = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    double a[16] = {0}, c[16];
    tileblas_matrix in = tileblas_row_major(a, TILEBLAS_F64, 4, 4, 4), out = in, nowhere = in;
    out.data = c;
    nowhere.data = reserved;
    if (_i)
        tb_fake_push(second);
    ck_assert_int_eq(multiply(nowhere, out, NULL, TILEBLAS_BACKEND_AUTO), TILEBLAS_INVALID_ARGUMENT);
    ck_assert_int_eq(multiply(nowhere, matrix_of(second, false, 4, 4), NULL, TILEBLAS_BACKEND_AUTO),
                     TILEBLAS_INVALID_ARGUMENT);
    ck_assert_int_eq(
        tileblas_ragged_dot(NULL, tileblas_real(1), in, in, reserved, tileblas_real(0), out, NULL),
        TILEBLAS_INVALID_ARGUMENT);
    TB_EXPECT_IN(tileblas_last_error(), "where this process has no memory");
    ck_assert(!first->id && !second->launches);
}
END_TEST

START_TEST(no_failure_outlasts_its_cause) {
    int *causes[] = {&tb_fake.init_error, &tb_fake.context_error, &tb_fake.load_error};
    tb_fake_context gone = {.ordinal = 0}; // so the primary context has to be made
    tb_fake.free_bytes = 32 << 20;
    *causes[_i] = _i == 2 ? cudaErrorUnknown : cudaErrorMemoryAllocation;
    ck_assert_int_ne(multiply_in(&gone, NULL), TILEBLAS_OK);
    ck_assert_int_eq(multiply_in(&gone, NULL), _i ? TILEBLAS_OUT_OF_MEMORY : TILEBLAS_DEVICE_ERROR);
    TB_EXPECT_IN(tileblas_last_error(), "out of memory");
    *causes[_i] = 0;
    TB_EXPECT_OK(multiply_in(&gone, NULL));
    ck_assert_int_gt(first->launches, 0);
}
END_TEST

START_TEST(what_we_cannot_start_is_left_to_a_callers_cublas) {
    tileblas_matrix a = matrix_of(second, false, 2048, 2048), c = matrix_of(second, false, 2048, 2048);
    a.dtype = c.dtype = TILEBLAS_F32;
    tileblas_options options = tileblas_default_options();
    options.flags = TILEBLAS_WINS_ONLY;
    tb_fake.init_error = _i == 0 ? cudaErrorInsufficientDriver : 0;
    tb_fake.load_error = _i == 1 ? cudaErrorInvalidKernelImage : 0;
    tb_fake_device.capability = _i == 2 ? 80 : 90;
    ck_assert_int_eq(tileblas_gemm(NULL, tileblas_real(1), a, a, tileblas_real(0), c, &options),
                     TILEBLAS_DECLINED);
    TB_EXPECT_IN(tileblas_last_route(), _i == 0 ? "driver is older" : _i == 1 ? "not start" : "no tuned");
    ck_assert(!second->launches && (tb_fake.libraries_loaded > 0) == (_i == 1));
}
END_TEST

START_TEST(a_callers_cublas_keeps_operands_on_another_gpu_than_the_current) {
    tileblas_matrix a = matrix_of(second, false, 2048, 2048), c = matrix_of(second, false, 2048, 2048);
    a.dtype = c.dtype = TILEBLAS_F32;
    tileblas_options options = tileblas_default_options();
    options.flags = TILEBLAS_WINS_ONLY;
    tb_fake_push(_i ? second : first);
    ck_assert_int_eq(tileblas_gemm(NULL, tileblas_real(1), a, a, tileblas_real(0), c, &options),
                     _i ? TILEBLAS_OK : TILEBLAS_DECLINED);
    ck_assert(!first->launches && (second->launches > 0) == _i);
}
END_TEST

// Whole or in tiles, no step may lack a kernel, or the CPU would have to finish the product.
START_TEST(every_step_of_a_staged_structure_finds_a_kernel) {
    tb_random random = {(uint64_t)_i};
    tb_fake_device.capability = _i ? 100 : 90;
    for (int done = 0; done < 150;) {
        tb_case c = tb_draw_light_case(&random, TB_IN_HOST, 2e4);
        if (c.routine <= TB_TRMM)
            continue;
        tb_trial trial;
        c.backend = _i ? TILEBLAS_BACKEND_SM100 : TILEBLAS_BACKEND_SM90;
        tb_open(&trial, c);
        TB_EXPECT_OK(tileblas_set_staging_limit(done++ % 2 ? 0 : 256 << 10));
        TB_EXPECT_OK(tb_submit(NULL, &trial.call));
        if (!strstr(tileblas_last_route(), "skipped"))
            TB_EXPECT_IN(tileblas_last_route(), "forced: staged from host memory");
        tb_trial_close(&trial);
    }
    ck_assert_int_gt(first->launches, 150);
}
END_TEST

START_TEST(a_failure_to_load_spoils_no_other_kernel_of_the_image) {
    static tb_function one = {.image = "", .name = "one"}, other = {.name = "other"};
    const tb_grid grid = {.blocks = 1, .threads = 1};
    const tb_target target = {.device = tb_gpu_device(tb_gpu_count() - 1)};
    other.image = one.image;
    tb_fake_push(second);
    TB_EXPECT_OK(tb_launch(&one, grid, NULL, &target));
    TB_EXPECT_OK(tb_launch(&other, grid, NULL, &target));
    tb_fake.free_bytes = 32 << 20;
    tb_fake.load_error = cudaErrorUnknown;
    ck_assert_int_eq(tb_launch(&one, grid, NULL, &target), TILEBLAS_OUT_OF_MEMORY);
    tb_fake.free_bytes = SIZE_MAX;
    tb_fake.load_error = 0;
    TB_EXPECT_OK(tb_launch(&other, grid, NULL, &target));
    TB_EXPECT_OK(tb_launch(&one, grid, NULL, &target));
    ck_assert_int_eq(second->launches, 4);
}
END_TEST

START_TEST(nothing_is_loaded_into_a_full_gpu) {
    tb_fake.free_bytes = 1 << 20;
    ck_assert_int_eq(multiply_in(second, NULL), TILEBLAS_OUT_OF_MEMORY);
    ck_assert_int_eq(tb_fake.libraries_loaded, 0);
    tb_fake.free_bytes = SIZE_MAX;
    TB_EXPECT_OK(multiply_in(second, NULL));
}
END_TEST

START_TEST(plans_fit_a_green_context) {
    tb_fake_context green = {.ordinal = 1, .id = 7, .sm_count = 16, .largest_cluster = 2};
    tb_fake_push(&green);
    TB_EXPECT_OK(multiply_in(second, NULL));
    TB_EXPECT_IN(tileblas_last_route(), "forced");
    ck_assert_uint_le(tb_fake.largest_cluster_launched, 2);
    tb_fake_push(second);
    TB_EXPECT_OK(multiply_in(second, NULL));
    ck_assert_uint_gt(tb_fake.largest_cluster_launched, 2);
}
END_TEST

START_TEST(staging_leaves_nothing_in_a_green_context) {
    static double a[64][64], c[64][64];
    tb_fake_context green = {.ordinal = 1, .id = 7, .sm_count = 16, .largest_cluster = 2};
    tb_fake_context *contexts[] = {&green, second};
    tb_fake_push(contexts[_i]);
    TB_EXPECT_OK(multiply(tileblas_row_major(a, TILEBLAS_F64, 64, 64, 64),
                          tileblas_row_major(c, TILEBLAS_F64, 64, 64, 64), NULL, TILEBLAS_BACKEND_SM90));
    TB_EXPECT_IN(tileblas_last_route(), "staged from host memory");
    ck_assert_int_eq(tb_fake.streams_events_and_pins == 0, contexts[_i] == &green);
}
END_TEST

START_TEST(a_gpu_without_memory_pools_takes_another_route) {
    tb_fake.pool_error = cudaErrorNotSupported;
    tileblas_matrix a = matrix_of(second, false, 2048, 2048), c = matrix_of(second, false, 2048, 2048);
    a.dtype = c.dtype = TILEBLAS_F32;
    TB_EXPECT_OK(multiply(a, c, NULL, TILEBLAS_BACKEND_SM90));
    ck_assert_int_eq(second->launches, 1);
}
END_TEST

// A triangle is cut into planes only in workspace. One that has a size but no address is put inside a factor.
static tileblas_status multiply_floats(const tileblas_options *options) {
    static tileblas_matrix a, c;
    if (!a.data) {
        a = matrix_of(second, false, 2048, 2048), c = matrix_of(second, false, 2048, 2048);
        a.dtype = c.dtype = TILEBLAS_F32;
    }
    tileblas_options own = *options;
    own.workspace = own.workspace || !own.workspace_bytes ? own.workspace : (char *)a.data + 100;
    return tileblas_trmm(NULL, TILEBLAS_LEFT, TILEBLAS_LOWER, TILEBLAS_NON_UNIT, tileblas_real(1), a, a, c,
                         &own);
}

START_TEST(the_options_lend_a_stream_and_workspace) {
    tb_fake_context own = {.ordinal = 1, .id = 7}, *stream = &own;
    tileblas_options options = tileblas_default_options();
    options.backend = TILEBLAS_BACKEND_SM90;
    options.stream = (void *)&stream;
    options.workspace = (char *)tb_fake_allocate(100 << 20, second, false) + 3;
    options.workspace_bytes = 99 << 20;
    TB_EXPECT_OK(multiply_floats(&options));
    ck_assert(own.launches > 1 && !second->launches && !tb_fake.blocks_from_pools);

    options.stream = cudaStreamLegacy;
    options.workspace_bytes = 40 << 20;
    options.flags = TILEBLAS_GIVEN_WORKSPACE_ONLY;
    TB_EXPECT_OK(multiply_floats(&options));
    ck_assert(second->launches > own.launches && !tb_fake.blocks_from_pools);
    TB_EXPECT_IN(tileblas_last_route(), "forced");
    options.flags = 0;
    TB_EXPECT_OK(multiply_floats(&options));
    ck_assert_int_eq(tb_fake.blocks_from_pools, 1);

    void *wrong[] = {NULL, &own, tb_fake_allocate(256, first, false)};
    const char *complaints[] = {"overlaps an operand", "is in host memory", "another is on GPU 0"};
    for (size_t i = 0; i < TB_COUNT_OF(wrong); i++) {
        options.workspace = wrong[i];
        options.workspace_bytes = 1;
        ck_assert_int_eq(multiply_floats(&options), TILEBLAS_INVALID_ARGUMENT);
        TB_EXPECT_IN(tileblas_last_error(), complaints[i]);
    }
}
END_TEST

static void use_workspace(size_t bytes) {
    tb_visit visit;
    tb_target target = {.device = tb_gpu_device(tb_gpu_count() - 1), .capturing = tb_fake.capture};
    void *block;
    TB_EXPECT_OK(tb_enter_gpu(1, NULL, NULL, &visit));
    TB_EXPECT_OK(tb_workspace_take(&target, bytes, &block));
    TB_EXPECT_OK(tb_upload(block, &(int32_t){0}, 1, &target));
    tb_workspace_give_back(&target, block);
    if (!target.capturing)
        TB_EXPECT_OK(tb_stream_wait(NULL));
    tb_leave_gpu(&visit);
}

#define EXPECT_SOON(condition)                                                                               \
    for (int tries = 0; !(condition); tries++, usleep(20000))                                                \
    ck_assert_msg(tries < 1000, "never: %s", #condition)

START_TEST(the_pool_keeps_much_only_during_a_loop) {
    const size_t much = 70 << 20;
    use_workspace(much);
    ck_assert_uint_lt(tb_fake.pool_bytes, much);
    for (int step = 0; step < 20 && tb_fake.pool_bytes < much; step++)
        use_workspace(much);
    ck_assert_uint_eq(tb_fake.pool_bytes, much);
    EXPECT_SOON(tb_fake.pool_bytes < much);
    use_workspace(much);
    ck_assert_uint_lt(tb_fake.pool_bytes, much);

    tb_workspace_expect_loop(tb_gpu_device(tb_gpu_count() - 1), much);
    use_workspace(much);
    ck_assert_uint_eq(tb_fake.pool_bytes, much);
    EXPECT_SOON(tb_fake.pool_bytes < much);
}
END_TEST

START_TEST(a_gpu_that_is_filling_up_is_left_to_a_callers_cublas) {
    tileblas_matrix a = matrix_of(second, false, 3072, 3072), c = matrix_of(second, false, 3072, 3072);
    a.dtype = c.dtype = TILEBLAS_F32;
    tileblas_scalar one = tileblas_real(1);
    tileblas_options options = tileblas_default_options();
    options.flags = TILEBLAS_WINS_ONLY;
    TB_EXPECT_OK(tileblas_gemm(NULL, one, a, a, one, c, &options));
    size_t workspace = tb_fake.pool_bytes;
    tb_fake.free_bytes = tb_gpu_device(1)->memory_bytes / 20;
    EXPECT_SOON(tileblas_gemm(NULL, one, a, a, one, c, &options) == TILEBLAS_DECLINED);
    TB_EXPECT_IN(tileblas_last_route(), "full");
    ck_assert_uint_lt(tb_fake.pool_bytes, workspace);

    TB_EXPECT_OK(tileblas_gemm(NULL, one, a, a, one, c, NULL));
    ck_assert_uint_eq(tb_fake.pool_bytes, workspace);
    tb_fake.free_bytes = tb_gpu_device(1)->memory_bytes / 10;
    TB_EXPECT_OK(tileblas_gemm(NULL, one, a, a, one, c, &options));
}
END_TEST

START_TEST(a_graph_owns_few_blocks_until_it_goes) {
    const size_t bytes = 30 << 20;
    tb_fake.capture = 1;
    for (int call = 0; call < 3; call++)
        use_workspace(bytes - (size_t)call);
    ck_assert(tb_fake_allocation_count() == 1 && tb_fake.waits_for_nodes == 0);
    for (int branch = 0; branch < 3; branch++) {
        tb_fake.last_node = 0;
        use_workspace(bytes);
    }
    ck_assert(tb_fake_allocation_count() == 2 && tb_fake.waits_for_nodes == 2);
    tb_fake.capture = 2;
    use_workspace(bytes);
    ck_assert_int_eq(tb_fake_allocation_count(), 3);
    tb_fake_destroy_graphs();
    EXPECT_SOON(tb_fake_allocation_count() == 0);
}
END_TEST

START_TEST(all_images_are_loaded_at_one_moment) {
    tileblas_handle handle;
    tb_fake_push(second);
    tb_fake.is_eager = _i == 0;
    TB_EXPECT_OK(tileblas_create(&handle));
    ck_assert_int_eq(tb_fake.libraries_loaded > 0, tb_fake.is_eager);
    if (_i > 0)
        TB_EXPECT_OK(_i == 1 ? tileblas_prepare(handle) : multiply_in(second, NULL));
    int loaded = tb_fake.libraries_loaded;
    tileblas_matrix a = matrix_of(second, false, 512, 512), c = matrix_of(second, false, 512, 512);
    for (a.dtype = TILEBLAS_F64; a.dtype <= TILEBLAS_F32; a.dtype++) {
        c.dtype = a.dtype;
        TB_EXPECT_OK(multiply(a, c, NULL, TILEBLAS_BACKEND_SM90));
    }
    ck_assert_int_eq(tb_fake.libraries_loaded, loaded);
    tileblas_destroy(handle);
}
END_TEST

START_TEST(a_prepared_context_leaves_cublaslt_alone) {
    tb_device device = tb_described_h100();
    tb_case c = tb_gemm_case(TILEBLAS_F32, 4096, 4096, 4096);
    c.precision = TILEBLAS_PRECISION_IEEE;
    tb_expect_row(tb_choice_for(c, device, TILEBLAS_BACKEND_AUTO), "cublaslt");
    device.is_prepared = true;
    tb_expect_row(tb_choice_for(c, device, TILEBLAS_BACKEND_AUTO), "f32-*");
    tb_expect_row(tb_choice_for(c, device, TILEBLAS_BACKEND_CUBLASLT), "cublaslt");
}
END_TEST

static bool is_mended(tileblas_matrix view, tb_device device) {
    CUtensorMap map;
    memset(&map, 0xFF, sizeof map);
    tb_mend_tensor_map(&map, &view, &device);
    ck_assert((map.opaque[1] | 1 << 21) == UINT64_MAX && map.opaque[0] == UINT64_MAX);
    return map.opaque[1] != UINT64_MAX;
}

START_TEST(small_tensor_maps_are_mended_on_blackwell) {
    tileblas_matrix small = tileblas_row_major(tb_nowhere, TILEBLAS_F16, 255, 256, 256);
    ck_assert(is_mended(small, tb_described_b200(true)) && !is_mended(small, tb_described_h100()));
    ck_assert(
        !is_mended(tileblas_row_major(tb_nowhere, TILEBLAS_F16, 256, 256, 256), tb_described_b200(true)));
    ck_assert(
        is_mended(tileblas_row_major(tb_nowhere, TILEBLAS_F16, 8, 8, 1 << 20), tb_described_b200(true)));
    ck_assert(
        is_mended(tileblas_strided(tb_nowhere, TILEBLAS_F16, 1024, 1024, 8, 1), tb_described_b200(true)));
}
END_TEST

START_TEST(cublaslts_bugs_follow_its_release_and_the_gpu) {
    tb_device hopper = tb_described_h100(), blackwell = tb_described_b200(true),
              geforce = {.capability = 120};
    ck_assert(tb_lt_bugs_of(130100, &hopper).far_lines && !tb_lt_bugs_of(130100, &hopper).tensor_memory);
    ck_assert(tb_lt_bugs_of(130201, &blackwell).tensor_memory &&
              !tb_lt_bugs_of(130101, &blackwell).tensor_memory);
    ck_assert(!tb_lt_bugs_of(130300, &blackwell).far_lines && !tb_lt_bugs_of(130100, &geforce).far_lines);
    ck_assert(tb_lt_bugs_of(130100, &geforce).shared_operands &&
              !tb_lt_bugs_of(130002, &geforce).shared_operands);
    ck_assert(tb_lt_bugs_of(130600, &hopper).search_in_capture &&
              !tb_lt_bugs_of(130601, &hopper).search_in_capture);
    ck_assert(!tb_lt_bugs_of(130100, &hopper).wide_splits && tb_lt_bugs_of(130200, &hopper).wide_splits &&
              tb_lt_bugs_of(130100, &blackwell).wide_splits);
}
END_TEST

START_TEST(cublaslts_large_clusters_are_avoided_under_mps) {
    tb_fake.is_under_mps = _i;
    ck_assert_int_eq(tb_lt_bugs_of(130100, tb_gpu_device(tb_gpu_count() - 1)).large_clusters, _i);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("fake GPUs");
    TCase *tests = tb_add_case(suite, "fake GPUs");
    tcase_add_checked_fixture(tests, have_two_h100s, NULL);
    tcase_add_loop_test(tests, a_thread_without_a_context_wakes_no_other_gpu, 0, 2);
    tcase_add_test(tests, scalars_and_pointers_belong_with_their_matrices);
    tcase_add_test(tests, a_thread_on_another_gpu_stays_there);
    tcase_add_test(tests, the_stream_decides_the_context);
    tcase_add_test(tests, a_thread_without_a_context_waits_only_for_pinned_operands);
    tcase_add_loop_test(tests, pageable_operands_wait_for_the_default_stream_unless_blas_was_called, 0, 2);
    tcase_add_loop_test(tests, pinned_group_sizes_are_read_after_the_stream, 0, 2);
    tcase_add_loop_test(tests, the_cpu_reads_no_memory_that_is_not_there, 0, 2);
    tcase_add_loop_test(tests, no_failure_outlasts_its_cause, 0, 3);
    tcase_add_loop_test(tests, a_callers_cublas_keeps_operands_on_another_gpu_than_the_current, 0, 2);
    tcase_add_loop_test(tests, what_we_cannot_start_is_left_to_a_callers_cublas, 0, 3);
    tcase_add_test(tests, a_gpu_that_is_filling_up_is_left_to_a_callers_cublas);
    tcase_add_loop_test(tests, every_step_of_a_staged_structure_finds_a_kernel, 0, 2);
    tcase_add_test(tests, a_failure_to_load_spoils_no_other_kernel_of_the_image);
    tcase_add_test(tests, plans_fit_a_green_context);
    tcase_add_loop_test(tests, staging_leaves_nothing_in_a_green_context, 0, 2);
    tcase_add_test(tests, a_gpu_without_memory_pools_takes_another_route);
    tcase_add_test(tests, the_options_lend_a_stream_and_workspace);
    tcase_add_test(tests, nothing_is_loaded_into_a_full_gpu);
    tcase_add_test(tests, the_pool_keeps_much_only_during_a_loop);
    tcase_add_test(tests, a_graph_owns_few_blocks_until_it_goes);
    tcase_add_loop_test(tests, all_images_are_loaded_at_one_moment, 0, 3);
    tcase_add_test(tests, a_prepared_context_leaves_cublaslt_alone);
    tcase_add_test(tests, small_tensor_maps_are_mended_on_blackwell);
    tcase_add_test(tests, cublaslts_bugs_follow_its_release_and_the_gpu);
    tcase_add_loop_test(tests, cublaslts_large_clusters_are_avoided_under_mps, 0, 2);
    return tb_run_tests(suite);
}
