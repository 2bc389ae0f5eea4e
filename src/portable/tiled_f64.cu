#include "portable/math_f64.cuh"
#include "portable/tiled.cuh"

#define KERNEL(function, row, ...) TB_TILED_KERNEL(tb::RealMma, function, __VA_ARGS__)

TB_TILED_F64_SHAPES(KERNEL)
