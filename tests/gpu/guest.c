#include "guest.h"

#include "dispatch/handle.h"
#include "dispatch/table.h"

#include <stdlib.h>
#include <string.h>

void *tb_driver_entry(const char *name) {
    void *function = NULL;
    TB_EXPECT_CUDA(cudaGetDriverEntryPointByVersion(name, &function, 13000, cudaEnableLegacyStream, NULL));
    ck_assert_msg(function, "the driver has no %s", name);
    return function;
}

size_t tb_bytes_of(tileblas_matrix view) {
    return (size_t)(view.rows * view.cols * tb_dtype_size(view.dtype));
}

static tileblas_matrix on_device(tileblas_dtype dtype, int64_t rows, int64_t cols) {
    tileblas_matrix view = tileblas_row_major(NULL, dtype, rows, cols, cols);
    union {
        double f64;
        float f32;
        uint16_t bf16;
    } one = {.f64 = 1};
    if (dtype == TILEBLAS_F32)
        one.f32 = 1;
    if (dtype == TILEBLAS_BF16)
        one.bf16 = 0x3F80;
    size_t size = (size_t)tb_dtype_size(dtype), bytes = tb_bytes_of(view);
    char *values = malloc(bytes);
    for (size_t at = 0; at < bytes; at += size)
        memcpy(values + at, &one, size < sizeof one ? size : sizeof one);
    TB_EXPECT_CUDA(cudaMalloc(&view.data, bytes));
    TB_EXPECT_CUDA(cudaMemcpy(view.data, values, bytes, cudaMemcpyDefault));
    free(values);
    return view;
}

static void spoil(tileblas_matrix view, void *scratch) {
    memset(scratch, 0xFF, tb_bytes_of(view));
    TB_EXPECT_CUDA(cudaMemcpy(view.data, scratch, tb_bytes_of(view), cudaMemcpyDefault));
    TB_EXPECT_CUDA(cudaDeviceSynchronize());
    free(scratch);
}

tb_ones tb_make_ones(tileblas_dtype dtype, int64_t m, int64_t n, int64_t k, tileblas_backend backend) {
    tb_ones ones = {on_device(dtype, m, k), on_device(dtype, k, n), on_device(tb_sum_dtype(dtype), m, n),
                    .options = tileblas_default_options()};
    ones.options.backend = backend;
    spoil(ones.c, malloc(tb_bytes_of(ones.c)));
    return ones;
}

tb_ones tb_make_ones_on_planes(int64_t k) {
    tb_ones ones = tb_make_ones(TILEBLAS_F32, 4096, 4096, k, 0);
    ck_assert(tb_path_named("bf16x6", &ones.forced));
    return ones;
}

tileblas_status tb_multiply_ones(const tb_ones *ones, cudaStream_t stream) {
    struct tileblas_context context = TB_NEW_CONTEXT;
    context.stream = stream;
    context.path = ones->forced;
    return tileblas_gemm(&context, tileblas_real(1), ones->a, ones->b, tileblas_real(0), ones->c,
                         &ones->options);
}

tileblas_matrix tb_on_host(tileblas_matrix view) {
    tileblas_matrix copy = view;
    copy.data = malloc(tb_bytes_of(view));
    TB_EXPECT_CUDA(cudaMemcpy(copy.data, view.data, tb_bytes_of(view), cudaMemcpyDefault));
    return copy;
}

void tb_expect_ones(const tb_ones *ones) {
    TB_EXPECT_CUDA(cudaDeviceSynchronize());
    tileblas_matrix c = tb_on_host(ones->c);
    int64_t wrong = 0;
    for (int64_t i = 0; i < c.rows * c.cols; i++)
        wrong +=
            (c.dtype == TILEBLAS_F64 ? ((double *)c.data)[i] : ((float *)c.data)[i]) != (double)ones->a.cols;
    spoil(ones->c, c.data);
    ck_assert_msg(!wrong, "%lld elements are wrong (%s)", (long long)wrong, tileblas_last_route());
}

cudaStream_t tb_new_stream(void) {
    cudaStream_t stream;
    TB_EXPECT_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

int main(void) {
    Suite *suite = suite_create("guest");
    tb_add_context_tests(suite);
    tb_add_composition_tests(suite);
    tb_add_resource_tests(suite);
    return tb_run_gpu_tests_apart(suite);
}
