#include "portable/math_f64.cuh"
#include "portable/tiled.cuh"

#define KERNEL(function, row, ...) TB_TILED_KERNEL(tb::ComplexMma, function, __VA_ARGS__)

TB_TILED_C128_SHAPES(KERNEL)
