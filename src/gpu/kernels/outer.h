// Outer products, and other dense products with so short a k that their time goes into writing d.
#pragma once

#include "gpu/warming.h"

enum {
    TB_OUTER_DEPTH = 16,
    TB_OUTER_COLS = 128, // to a block, one for each thread
    TB_OUTER_BATCH = 8,  // rows that a thread makes at once
    TB_OUTER_ROWS = 32,  // the most to a block
};

typedef struct tb_outer_params {
    int32_t rows; // to a block
    uint32_t blocks_across, blocks_down;
    tb_warming warming;
    tb_problem problem;
} tb_outer_params;
