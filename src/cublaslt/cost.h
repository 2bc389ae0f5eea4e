// A model of cuBLASLt's own speed.
#pragma once

#include "core/kernel.h"

// Whether every line of the view starts on a 16-byte boundary, as the fast kernels need.
bool tb_lt_is_aligned(const tileblas_matrix *view);

// Pure. The time of the cuBLASLt calls for a problem, without our passes before and after them. `aligned`
// speaks of all the matrices that they get, and `output` is the type that they write.
double tb_lt_seconds(const tb_problem *problem, tileblas_dtype output, bool aligned, const tb_device *device);
