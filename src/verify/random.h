// Seeded random numbers that are the same on every machine.
#pragma once

#include "core/base.h"
#include "core/scramble.h"

typedef struct tb_random {
    uint64_t state;
} tb_random;

static inline uint64_t tb_random_bits(tb_random *random) {
    return tb_scramble(random->state += UINT64_C(0x9E3779B97F4A7C15));
}

// From 0 to count - 1.
static inline int tb_random_below(tb_random *random, int count) {
    return (int)((tb_random_bits(random) >> 32) * (uint64_t)count >> 32);
}

static inline bool tb_random_one_in(tb_random *random, int count) {
    return tb_random_below(random, count) == 0;
}

// From 0 up to 1.
static inline double tb_random_fraction(tb_random *random) {
    return (double)(tb_random_bits(random) >> 11) * 0x1p-53;
}
