// FP8 products whose F32 scales are far from 1, though each element times its scale, and each result, is in
// range.
#pragma once

#include "verify/trial.h"

enum {
    TB_FAR_SCALE_FORMATS = 7,
    TB_FAR_SCALE_CASES = 6 * TB_FAR_SCALE_FORMATS,
};

// `c` gives the routine, the sizes and the storage. Only the first TB_FAR_SCALE_FORMATS cases take a 2:4
// factor.
void tb_open_trial_of_far_scales(tb_trial *trial, tb_case c, int which);
