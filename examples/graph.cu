// A ragged product on a stream, captured in a CUDA graph and replayed with new group sizes.
//     nvcc graph.cu $(pkg-config --cflags --libs tileblas) -o graph && ./graph
#include <cstdio>
#include <cstdlib>
#include <cuda_bf16.h>
#include <tileblas.h>
#include <vector>

constexpr int m = 512, n = 256, k = 128, groups = 2;

static void check(cudaError_t error) {
    if (error != cudaSuccess) {
        (void)std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
        std::exit(1);
    }
}

static void check(tileblas_status status) {
    if (status != TILEBLAS_OK) {
        (void)std::fprintf(stderr, "tileblas: %s\n", tileblas_last_error());
        std::exit(1);
    }
}

template <typename T>
static T *upload(const std::vector<T> &values) {
    T *device = nullptr;
    check(cudaMalloc(&device, values.size() * sizeof(T)));
    check(cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return device;
}

int main() {
    // The rows are all ones. Group 0 multiplies them by ones, and group 1 by twos.
    std::vector<__nv_bfloat16> weights(k * n, 1.0F);
    weights.resize(groups * k * n, 2.0F);
    std::vector<float> result(m * n);
    tileblas_matrix lhs =
        tileblas_row_major(upload(std::vector<__nv_bfloat16>(m * k, 1.0F)), TILEBLAS_BF16, m, k, k);
    tileblas_matrix rhs =
        tileblas_batched(tileblas_row_major(upload(weights), TILEBLAS_BF16, k, n, n), groups, k * n);
    tileblas_matrix out = tileblas_row_major(upload(result), TILEBLAS_F32, m, n, n);
    int32_t *sizes = upload(std::vector<int32_t>(groups));

    cudaStream_t stream;
    tileblas_handle handle;
    check(cudaStreamCreate(&stream));
    check(tileblas_create(&handle));
    check(tileblas_set_stream(handle, stream));

    cudaGraph_t graph;
    cudaGraphExec_t replay;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    check(tileblas_ragged_dot(handle, tileblas_real(1), lhs, rhs, sizes, tileblas_real(0), out, nullptr));
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&replay, graph));

    // The kernel reads the sizes on the device, so the graph follows them.
    for (int32_t first : {100, 300}) {
        const int32_t new_sizes[groups] = {first, m - first};
        check(cudaMemcpyAsync(sizes, new_sizes, sizeof new_sizes, cudaMemcpyHostToDevice, stream));
        check(cudaGraphLaunch(replay, stream));
        check(
            cudaMemcpyAsync(result.data(), out.data, m * n * sizeof(float), cudaMemcpyDeviceToHost, stream));
        check(cudaStreamSynchronize(stream));
        std::printf("with %d rows in group 0, row 200 is %g\n", first, result[200 * n]);
    }
    std::printf("ran on %s\n", tileblas_last_route());
    tileblas_destroy(handle);
    return 0;
}
