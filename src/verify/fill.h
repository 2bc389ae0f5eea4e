// The contents of a case's operands.
#pragma once

#include "verify/case.h"

// Makes up, or copies, c->count sizes.
void tb_fill_group_sizes(const tb_case *c, int32_t *sizes);

// Writes every element of the views of `call`, which is the case's call in host memory, with its group sizes.
// What the product must not read becomes NaN. That includes an output whose old values do not count.
void tb_fill_operands(const tb_case *c, tb_call *call);
