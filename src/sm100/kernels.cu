#include "sm100/kernel.cuh"

// NOLINTBEGIN(bugprone-macro-parentheses): a declarator
#define DEFINE_KERNEL(name, blocks, tile_n, stages, promotes)                                                \
    extern "C" __global__ __launch_bounds__(TB_SM100_THREADS,                                                \
                                            1) void name(const __grid_constant__ tb_sm100_params p) {        \
        tb::sm100::run<tb::sm100::Config<blocks, tile_n, stages, promotes>>(p);                              \
    }
// NOLINTEND(bugprone-macro-parentheses)

TB_SM100_SHAPES(DEFINE_KERNEL)
