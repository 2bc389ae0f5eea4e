#pragma once

#include "builtins.h"

namespace tb {

inline void await_prior_grids() {
    model::await_prior_grids();
}

} // namespace tb
