// Every element of an output against the oracle.
#pragma once

#include "verify/finding.h"

// `before` is the case's call in host memory, as it was before the product, and `result` is element (0, 0) of
// a copy of the output from afterwards. If any element is wrong, adds how many and where to the finding and
// returns false. Either way the elements of `result` are set back to what they were before, so that any
// difference that is left between the two copies is a write outside the view.
bool tb_compare_output(const tb_case *c, const tb_call *before, void *result, tb_finding *finding);
