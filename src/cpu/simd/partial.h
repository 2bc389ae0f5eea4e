// Parts of a vector, for instruction sets without masked loads and stores.
#pragma once

#include "cpu/simd/vector.h"

// Touches only `size` bytes, at least one, and zeroes the rest of the vector.
SPECIALIZED vector load_bytes(const void *from, int64_t size) {
    vector x = {0};
    if (size % (int64_t)sizeof(real)) {
        memcpy(&x, from, size);
        return x;
    }
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        real value = 0;
        if (lane * (int64_t)sizeof(real) < size)
            memcpy(&value, (const char *)from + lane * sizeof(real), sizeof(real));
        x[lane] = value;
    }
    return x;
}

// For an even size. Copies of constant sizes need no call.
SPECIALIZED void store_bytes(void *to, vector x, int64_t size) {
    UNROLLED for (int64_t piece = VECTOR_BYTES, done = 0; piece >= 2; piece /= 2) {
        if (size & piece)
            memcpy((char *)to + done, (const char *)&x + done, piece);
        done += size & piece;
    }
}
