// The rule has no memory: if it counted calls or asked whether CUDA is running, one call could take two
// routes and give two results. So the start of CUDA, about a second, is paid for by a least saving on every
// call.
#include "dispatch/offload.h"

#include "cuda/peak.h"

#include <math.h>

static const double least_saving_seconds = 4e-3;
static const double least_speedup = 1.5; // covers the error of the two predictions

// The CPU is taken to be a fast one with a good BLAS, and the copies to be slower than they usually are.
static const double core_f64_flops = 40e9;
static const double core_copy_rate = 5e9, host_copy_rate = 20e9, link_rate = 40e9; // bytes a second
static const double gpu_efficiency = 0.6;

const tb_device tb_reference_gpu = {.name = "NVIDIA H100 SXM",
                                    .capability = 90,
                                    .sm_count = 132,
                                    .memory_bytes = (size_t)80 << 30,
                                    .l2_bytes = (size_t)50 << 20,
                                    .clock_hz = 1.98e9,
                                    .bytes_per_second = 3.35e12};

static double cpu_seconds(const tb_problem *problem, tb_host host) {
    bool is_double = problem->a.dtype == TILEBLAS_F64 || problem->a.dtype == TILEBLAS_C128;
    return tb_problem_flops(problem) / (host.cores * core_f64_flops * (is_double ? 1 : 2));
}

static double gpu_seconds(const tb_problem *problem, const tb_device *device, tb_host host) {
    double ranks = (double)tb_max(host.ranks_per_gpu, 1);
    double copy_rate = fmin(fmin(host.cores * core_copy_rate, host_copy_rate), link_rate / ranks);
    double flop_rate = gpu_efficiency * tb_peak_flops(device, problem->a.dtype, false) / ranks;
    return tb_problem_bytes(problem) / copy_rate + tb_problem_flops(problem) / flop_rate;
}

tb_offload tb_offload_rule(const tb_problem *problem, const tb_device *device, tb_host host) {
    static const tb_offload too_small = {false, "too small to gain from a GPU"};
    double on_cpu = cpu_seconds(problem, host);
    if (on_cpu < least_saving_seconds)
        return too_small;
    double on_gpu = gpu_seconds(problem, device, host);
    if (on_cpu < least_speedup * on_gpu)
        return (tb_offload){false, "too little arithmetic for the bytes that a GPU would need"};
    if (on_cpu - on_gpu < least_saving_seconds)
        return too_small;
    return (tb_offload){true, "faster on the GPU, copies included"};
}
