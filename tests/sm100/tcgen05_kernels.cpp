// The library's own tcgen05 kernels, compiled for the model.
#include "builtins.h"

#include "sm100/kernels.cu" // NOLINT(bugprone-suspicious-include): that is the point

#define ADD_SHAPE(kernel, ...) TB_ADD_KERNEL(kernel);

__attribute__((constructor)) static void add_kernels() {
    TB_SM100_SHAPES(ADD_SHAPE)
}
