#include "portable/math_f32.cuh"
#include "portable/tiled.cuh"

#define KERNEL(function, row, ...) TB_TILED_KERNEL(tb::RealFma, function, __VA_ARGS__)

TB_TILED_F32_SHAPES(KERNEL)
