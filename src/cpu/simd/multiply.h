// The micro-kernels. An element gets the same operations in the same order wherever in a tile it lies, so the
// way in which a product is cut among threads cannot change its bits.
#pragma once

#include "cpu/routines.h"
#include "cpu/simd/convert.h"

enum { TILE_COLS = TILE_VECTORS * LANES, CACHE_LINE = 64, STEPS_PER_FETCH = 4 };

// The constants of a tile's code, and the lanes of its last vector.
typedef struct tile_shape {
    int rows, vectors;
    int64_t last_lanes;
} tile_shape;

SPECIALIZED int64_t lanes_of(tile_shape shape, int v) {
    return v == shape.vectors - 1 ? shape.last_lanes : LANES;
}

// A strip with fewer rows than its code repeats its last row, and does not store the repeats.
SPECIALIZED void find_rows(const tb_strip *strip, int rows, int64_t offsets[TILE_ROWS]) {
    UNROLLED for (int i = 0; i < rows; i++) offsets[i] =
        i ? tb_min(i, strip->rows - 1) * strip->a.line_step : 0;
}

SPECIALIZED void add_outer_product(tile_shape shape, vector sums[TILE_ROWS][TILE_VECTORS], const real *a,
                                   const int64_t offsets[TILE_ROWS], const real *b) {
    vector b_row[TILE_VECTORS];
    UNROLLED for (int v = 0; v < shape.vectors; v++) b_row[v] = load_first(b + v * LANES, lanes_of(shape, v));
    UNROLLED for (int i = 0; i < shape.rows; i++) {
        vector a_element = broadcast(a[offsets[i]]);
        UNROLLED for (int v = 0; v < shape.vectors; v++) {
            sums[i][v] = multiply_add(a_element, b_row[v], sums[i][v]);
        }
    }
}

SPECIALIZED void store_tile(tile_shape shape, vector sums[TILE_ROWS][TILE_VECTORS], const tb_strip *strip,
                            int64_t col) {
    vector alpha = broadcast(to_real(strip->alpha)), beta = broadcast(to_real(strip->beta));
    const real *c = (const real *)strip->c;
    real *d = (real *)strip->d;
    int64_t rows = strip->rows, c_step = strip->c_row_step, d_step = strip->d_row_step;
    UNROLLED for (int i = 0; i < shape.rows; i++) {
        if (i == rows)
            break;
        UNROLLED for (int v = 0; v < shape.vectors; v++) {
            int64_t j = col + v * LANES, lanes = lanes_of(shape, v);
            vector x = c ? multiply_add(alpha, sums[i][v], beta * load_first(c + i * c_step + j, lanes))
                         : alpha * sums[i][v];
            store_first(d + i * d_step + j, x, lanes);
        }
    }
}

SPECIALIZED void prefetch_row(const real *row, tile_shape shape) {
    UNROLLED for (int byte = 0; byte < shape.vectors * VECTOR_BYTES; byte += CACHE_LINE) {
        __builtin_prefetch((const char *)row + byte, 1);
    }
    __builtin_prefetch(row + (shape.vectors - 1) * LANES + shape.last_lanes - 1, 1);
}

SPECIALIZED void multiply_tile(tile_shape shape, const tb_strip *strip, int64_t col) {
    vector sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (int i = 0; i < shape.rows; i++) {
        UNROLLED for (int v = 0; v < shape.vectors; v++) sums[i][v] = (vector){0};
    }
    int64_t offsets[TILE_ROWS];
    find_rows(strip, shape.rows, offsets);
    const real *a = (const real *)strip->a.data;
    const real *b = (const real *)strip->b.data + col * strip->b.panel_step;
    int64_t a_step = strip->a.depth_step, b_step = strip->b.depth_step;
    // The first steps each fetch a row of d. All rows at once would fill the queue of misses and stall.
    int64_t left = strip->depth;
    if (strip->fetches_d && shape.vectors == TILE_VECTORS && left >= STEPS_PER_FETCH * shape.rows)
        for (int64_t i = 0; i < strip->rows; i++, left -= STEPS_PER_FETCH) {
            prefetch_row((const real *)strip->d + i * strip->d_row_step + col, shape);
            _Pragma("GCC unroll 1") for (int step = 0; step < STEPS_PER_FETCH;
                                         step++, a += a_step, b += b_step)
                add_outer_product(shape, sums, a, offsets, b);
        }
    for (; left > 0; left--, a += a_step, b += b_step)
        add_outer_product(shape, sums, a, offsets, b);
    store_tile(shape, sums, strip, col);
}

SPECIALIZED void multiply_rows(int rows, const tb_strip *strip) {
    int64_t col = 0;
    for (; col + TILE_COLS <= strip->cols; col += TILE_COLS)
        multiply_tile((tile_shape){rows, TILE_VECTORS, LANES}, strip, col);
    UNROLLED for (int vectors = 1; vectors <= TILE_VECTORS; vectors++) {
        int64_t last_lanes = strip->cols - col - (vectors - 1) * LANES;
        if (last_lanes > 0 && last_lanes <= LANES)
            multiply_tile((tile_shape){rows, vectors, last_lanes}, strip, col);
    }
}

static void multiply(const tb_strip *strip) {
    if (strip->rows > TILE_ROWS / 2)
        multiply_rows(TILE_ROWS, strip);
    else if (strip->rows > 1)
        multiply_rows(TILE_ROWS / 2, strip);
    else
        multiply_rows(1, strip);
}

SPECIALIZED void add_inner_products(int rows, vector sums[TILE_ROWS], const real *a,
                                    const int64_t offsets[TILE_ROWS], const real *b, int64_t lanes) {
    vector b_part = load_first(b, lanes);
    UNROLLED for (int i = 0; i < rows; i++) {
        sums[i] = multiply_add(load_first(a + offsets[i], lanes), b_part, sums[i]);
    }
}

SPECIALIZED void dot_column(int rows, const tb_strip *strip, int64_t col) {
    vector sums[TILE_ROWS] = {0};
    int64_t offsets[TILE_ROWS], k = 0;
    find_rows(strip, rows, offsets);
    const real *a = (const real *)strip->a.data, *b = (const real *)strip->b.data + col * strip->b.line_step;
    for (; k + LANES <= strip->depth; k += LANES)
        add_inner_products(rows, sums, a + k, offsets, b + k, LANES);
    if (k < strip->depth)
        add_inner_products(rows, sums, a + k, offsets, b + k, strip->depth - k);
    UNROLLED for (int i = 0; i < rows; i++) {
        if (i == strip->rows)
            break;
        real x = to_real(strip->alpha) * sum_of_lanes(sums[i]);
        if (strip->c)
            x += to_real(strip->beta) * ((const real *)strip->c)[i * strip->c_row_step + col];
        ((real *)strip->d)[i * strip->d_row_step + col] = x;
    }
}

static void dot(const tb_strip *strip) {
    for (int64_t col = 0; col < strip->cols; col++) {
        if (strip->rows > 1)
            dot_column(TILE_ROWS, strip, col);
        else
            dot_column(1, strip, col);
    }
}
