#pragma once

#include "sm90/variant.h"

// Enqueues the variant for factors that need no copy. `planes` is NULL for ordinary factors.
tileblas_status tb_sm90_launch(const tb_sm90_variant *variant, const tb_problem *problem,
                               const tb_planes *planes, const tb_target *target);
