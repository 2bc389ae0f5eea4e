// Seeded random cases, of every operation, type and layout.
#pragma once

#include "verify/case.h"
#include "verify/random.h"

// Families of shapes, each of which strains kernels in its own way.
typedef enum tb_family {
    TB_EDGES,  // sides around the edges of tiles
    TB_SMALL,  // less than one tile
    TB_SWARM,  // thousands of tiny matrices or groups
    TB_SKINNY, // few rows or few columns
    TB_DEEP,   // many more blocks of k than a pipeline has stages
    TB_CROWD,  // hundreds to thousands of matrices or groups, so several rounds of tiles
    TB_TALL,   // several rounds of tiles down one side
    TB_LARGE,  // more than one round of whole tiles
    TB_FAMILY_COUNT
} tb_family;

// A valid case, with its operands in host or device memory.
tb_case tb_draw_case(tb_random *random, tb_family family, tb_storage storage);

// Roughly how many elements of its operands a check has to visit.
double tb_case_weight(const tb_case *c);
