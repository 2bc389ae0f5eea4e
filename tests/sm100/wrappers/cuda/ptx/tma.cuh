#pragma once

#include "cuda/ptx/barrier.cuh"
#include "cuda/tensor_map.h"

namespace tb::ptx {

inline void prefetch_map(const CUtensorMap & /*map*/) {}

} // namespace tb::ptx
