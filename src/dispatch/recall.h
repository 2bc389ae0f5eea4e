// Each thread remembers its latest choices, so that a repeated call does not ask every row for its cost
// again.
#pragma once

#include "dispatch/choose.h"

// tb_choose() with no failed rows.
tb_choice tb_recall_choice(const tb_problem *problem, const tb_target *target, const tb_request *request);
