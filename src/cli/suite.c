// The named rows that `tileblas bench` runs.
#include "cli/benchmark.h"

#include "core/error.h"
#include "verify/random.h"

#include <fnmatch.h>
#include <math.h>

#define DEVICE "--memory device "
#define HOST "--memory host --drop-in --dtype f64 --layout ccc "
#define CPU "--memory host --backend cpu --layout ccc "
#define TALL "--layout ccc --shape 256x256x200000"
#define SOLVE "--op trsm --layout ccc --in-place "
#define UNEVEN_GROUPS "--groups 524,1062,1556,646,2501,332,448,3510,271,703,364,87,1305,2058,151,866 "

static const struct {
    const char *name, *flags;
} rows[] = {
    {"dgemm", DEVICE "--dtype f64 --layout ccc --shape 4096"},
    {"dgemm-native", DEVICE "--dtype f64 --layout ccc --precision ieee --shape 4096 --shape 8192"},
    {"dgemm-8k", DEVICE "--dtype f64 --layout ccc --shape 8192"},
    {"dgemm-16k", DEVICE "--dtype f64 --layout ccc --shape 16384"},
    {"dgemm-update", DEVICE "--dtype f64 --layout crc --beta 1 --shape 116x254x2529"},
    {"dgemm-update", DEVICE "--dtype f64 --layout rcc --beta 1 --shape 1354x2172x16"},
    {"dgemm-update", DEVICE "--dtype f64 --layout ccc --beta 1 --shape 8192x8192x64 --shape 8192x8192x256"},
    {"zgemm", DEVICE "--dtype c128 --layout ccc --shape 4096 --shape 8192"},
    {"plane-waves", DEVICE "--dtype c128 --layout ccc --shape 60000x400x800"},
    {"plane-waves", DEVICE "--dtype c128 --layout rcc --shape 400x400x60000 --shape 130x130x12011"},
    {"sgemm", DEVICE "--dtype f32 --layout ccc --precision auto --shape 8192"},
    {"sgemm-fast", DEVICE "--dtype f32 --layout ccc --precision fast --shape 8192"},
    {"f32-short", DEVICE "--dtype f32 --layout rcr --shape 512x1024x1024 --shape 64x4096x4096"},
    {"f32-short", DEVICE "--dtype f32 --shape 100000x128x128 --shape 100000x256x64"},
    {"f32-short", DEVICE "--dtype f32 --layout rcr --shape 10000x10000x128"},
    {"f32-short", DEVICE "--dtype f32 --layout crr --shape 128x128x1000000"},
    {"f32-short", DEVICE "--dtype f32 --layout rcr --count 96 --shape 1024x1024x64"},
    {"f32-short", DEVICE "--dtype f32 --count 96 --shape 1024x64x1024"},
    {"f32-short", DEVICE "--dtype f32 --layout rcr --count 512 --shape 197x197x64"},
    {"dtrmm", DEVICE "--op trmm --dtype f64 --layout ccc --side right --in-place --shape 4096"},
    {"strmm", DEVICE "--op trmm --dtype f32 --layout ccc --side right --in-place --shape 4096"},
    {"strmm-small", DEVICE "--op trmm --dtype f32 --layout ccc --side right --shape 1024"},
    {"ssyrk", DEVICE "--op syrk --dtype f32 --layout ccc --shape 8192"},
    {"ssyrk", DEVICE "--op syr2k --dtype f32 --layout ccc --shape 8192"},
    {"ssyrk", DEVICE "--op symm --dtype f32 --layout ccc --shape 8192"},
    {"dsyrk", DEVICE "--op syrk --dtype f64 --layout ccc --shape 8192"},
    {"dsyrk", DEVICE "--op syr2k --dtype f64 --layout ccc --shape 8192"},
    {"dsyrk", DEVICE "--op symm --dtype f64 --layout ccc --shape 8192"},
    {"ssyrk-tall", DEVICE "--op syrk --dtype f32 " TALL},
    {"dsyrk-tall", DEVICE "--op syrk --dtype f64 " TALL},
    {"dsyrk-tall", DEVICE "--op herk --dtype c128 " TALL},
    {"strsm", DEVICE SOLVE "--dtype f32 --shape 8192"},
    {"dtrsm", DEVICE SOLVE "--dtype f64 --shape 8192 --shape 2048"},
    {"trsm-thin", DEVICE SOLVE "--dtype f64 --shape 8192x64x8192 --shape 256x65536x256"},
    {"tiny-4", DEVICE "--dtype f64 --count 500000 --shape 4"},
    {"tiny-8", DEVICE "--dtype f64 --count 200000 --shape 8"},
    {"tiny-16", DEVICE "--count 100000 --shape 16"},
    {"pointer-batch", DEVICE "--dtype f64 --pointers --count 500000 --shape 4"},
    {"pointer-batch", DEVICE "--dtype f64 --pointers --count 200000 --shape 8"},
    {"gemm-large", DEVICE "--layout rrr --dtype f16 --shape 8192x8192x4096"},
    {"gemm-large", DEVICE "--layout rcr --dtype f16 --shape 8192x8192x4096"},
    {"gemm-large", DEVICE "--layout crr --dtype f16 --shape 8192x8192x4096"},
    {"gemm-large", DEVICE "--layout ccr --dtype f16 --shape 8192x8192x4096"},
    {"gemm-large", DEVICE "--layout rrr --shape 4096 --shape 8192"},
    {"gemm-large", DEVICE "--layout rcr --shape 4096 --shape 8192"},
    {"gemm-large", DEVICE "--layout crr --shape 4096 --shape 8192"},
    {"gemm-large", DEVICE "--layout ccr --shape 4096 --shape 8192"},
    {"gemm-mid", DEVICE "--shape 1024 --shape 2048 --shape 3000x5000x2000"},
    {"gemm-odd", DEVICE "--shape 4095x4097x4099"},
    {"gemm-thin", DEVICE "--shape 16x8192x8192 --shape 128x14336x4096 --shape 256x256x65536"},
    {"decode", DEVICE "--layout rcr --shape 1x4608x3584 --shape 8x4608x3584 --shape 48x4608x3584"},
    {"small", DEVICE "--dtype f64 --layout ccc --shape 128 --shape 256 --shape 500"},
    {"small", DEVICE "--dtype c128 --layout ccc --shape 256"},
    {"small", DEVICE "--dtype f32 --layout ccc --shape 256"},
    {"small", DEVICE "--dtype c64 --layout ccc --shape 256"},
    {"gemm-fp8", DEVICE "--dtype e4m3 --shape 4096 --shape 8192"},
    {"fp8-block", DEVICE "--dtype e4m3 --scales block --shape 4096 --shape 8192"},
    {"fp8-block", DEVICE "--dtype e4m3 --scales square --shape 4096 --shape 8192"},
    {"mxfp4-thin", DEVICE "--b-dtype e2m1 --scales mx --shape 16x8192x8192"},
    {"mxfp4-large", DEVICE "--b-dtype e2m1 --scales mx --shape 8192"},
    {"sparse", DEVICE "--sparse a --layout rcr --shape 8192"},
    {"bmm", DEVICE "--count 64 --shape 1024"},
    {"bmm", DEVICE "--count 256 --shape 1024x1024x64"},
    {"bmm", DEVICE "--count 4096 --shape 64"},
    {"bmm-mid", DEVICE "--dtype f64 --count 40000 --shape 23"},
    {"bmm-mid", DEVICE "--dtype f64 --count 10000 --shape 40"},
    {"bmm-mid", DEVICE "--dtype f64 --count 2000 --shape 100"},
    {"bmm-mid", DEVICE "--dtype f64 --count 15000 --shape 56x9x56"},
    {"bmm-mid", DEVICE "--dtype f64 --count 30000 --shape 10x100x10"},
    {"bmm-mid", DEVICE "--dtype f32 --count 10000 --shape 64"},
    {"bmm-mid", DEVICE "--dtype c64 --count 30000 --shape 24"},
    {"ragged-uneven-t",
     DEVICE UNEVEN_GROUPS "--op ragged_dot_transposed --dtype f16 --shape 2048x2048x16384"},
    {"ragged-uneven", DEVICE UNEVEN_GROUPS "--op ragged_dot --dtype f16 --shape 16384x2048x2048"},
    {"ragged", DEVICE "--op ragged_dot --count 16 --shape 16384x2048x2048"},
    {"ragged", DEVICE "--op ragged_dot_transposed --count 16 --shape 2048x2048x16384"},
    {"ragged-many", DEVICE "--op ragged_dot --count 128 --shape 32768x768x2048"},
    {"ragged-many", DEVICE "--op ragged_dot_transposed --count 128 --shape 2048x768x32768"},
    {"trmm", DEVICE "--op trmm --shape 8192"},
    {"overhead", DEVICE "--clock host --shape 128"},
    {"host-8k", HOST "--shape 8192"},
    {"host-16k", HOST "--shape 16384"},
    {"host-never-slower", HOST "--shape 64 --shape 128 --shape 256 --shape 512 --shape 1024 --shape 2048 "
                               "--shape 4096 --shape 8192x8192x256"},
    {"cpu-large", CPU "--dtype f64 --shape 2048 --shape 2048x2048x64"},
    {"cpu-large", CPU "--dtype f32 --shape 2048"},
    {"cpu-large", CPU "--dtype f64 --op trmm --in-place --shape 2048"},
    {"cpu-level3", CPU "--dtype f64 --op syrk --shape 2048 --shape 64x64x200000"},
    {"cpu-level3", CPU "--dtype f64 --op symm --shape 2048"},
    {"cpu-level3", CPU "--dtype f64 --op trsm --in-place --shape 2048"},
    {"cpu-bmm", CPU "--dtype f64 --count 2000 --shape 8"},
    {"cpu-bmm", CPU "--dtype f64 --count 200 --shape 32"},
    {"cpu-ragged", CPU UNEVEN_GROUPS "--dtype f32 --layout rrr --shape 16384x512x512"},
    {"cpu-ragged", CPU "--dtype f32 --layout rrr --shape 16384x512x512"},
};

// ---- Sweeps: random sides and layouts ----

enum { SWEEP_CASES = 100, SWEEP_LONGEST_SIDE = 8192, ALIGNED_BYTES = 16, LINE_SIZE = 256 };

// An aligned case has sides of whole units of ALIGNED_BYTES, and an odd one a leading dimension that is not.
typedef enum sweep_sides { ANY_SIDES, ALIGNED_SIDES, ODD_SIDES } sweep_sides;

typedef struct sweep {
    const char *name;
    tileblas_dtype dtype; // 0 for each in turn
    int shortest_side;
    sweep_sides sides;
} sweep;

static const sweep sweeps[] = {
    {"sweep", 0, 1, ANY_SIDES},
    {"sweep-bf16", TILEBLAS_BF16, 16, ALIGNED_SIDES},
    {"sweep-bf16-odd", TILEBLAS_BF16, 16, ODD_SIDES},
    {"sweep-f32", TILEBLAS_F32, 16, ALIGNED_SIDES},
    {"sweep-f32-odd", TILEBLAS_F32, 16, ODD_SIDES},
    {"sweep-f64", TILEBLAS_F64, 16, ALIGNED_SIDES},
    {"sweep-f64-odd", TILEBLAS_F64, 16, ODD_SIDES},
    {"sweep-c128", TILEBLAS_C128, 16, ALIGNED_SIDES},
};

typedef struct drawn_case {
    long m, n, k;
    bool a_by_columns, b_by_columns, d_by_columns;
} drawn_case;

static long log_uniform_side(tb_random *random, double shortest, long unit) {
    double side = shortest * pow((double)SWEEP_LONGEST_SIDE / shortest, tb_random_fraction(random));
    return unit * lround(side / (double)unit);
}

static bool has_aligned_lines(drawn_case c, long unit) {
    long lda = c.a_by_columns ? c.m : c.k, ldb = c.b_by_columns ? c.k : c.n, ldd = c.d_by_columns ? c.m : c.n;
    return (lda | ldb | ldd) % unit == 0;
}

static drawn_case draw_case(const sweep *s, tileblas_dtype dtype, tb_random *random) {
    long unit = ALIGNED_BYTES / tb_dtype_size(dtype), step = s->sides == ALIGNED_SIDES ? unit : 1;
    drawn_case c;
    do {
        c.m = log_uniform_side(random, s->shortest_side, step);
        c.n = log_uniform_side(random, s->shortest_side, step);
        c.k = log_uniform_side(random, s->shortest_side, step);
        int layout = tb_random_below(random, 8);
        c.a_by_columns = layout & 1;
        c.b_by_columns = layout & 2;
        c.d_by_columns = layout & 4;
    } while (s->sides == ODD_SIDES && has_aligned_lines(c, unit));
    return c;
}

static tileblas_status add_sweep(tb_benchmarks *cases, const sweep *s, const tb_flags *overrides) {
    int64_t seed = 1, count = SWEEP_CASES;
    TB_TRY(tb_flag_integer(overrides, "seed", 0, INT32_MAX, &seed));
    TB_TRY(tb_flag_integer(overrides, "draws", 1, 100000, &count));
    tb_random random = {(uint64_t)seed + ((uint64_t)(s - sweeps) << 32)};
    for (int i = 0; i < count; i++) {
        tileblas_dtype dtype = s->dtype ? s->dtype : (tileblas_dtype)(TILEBLAS_F64 + i % TILEBLAS_I8);
        drawn_case c = draw_case(s, dtype, &random);
        char line[LINE_SIZE];
        // cuBLASLt has no product of two e5m2 factors to compare with.
        (void)snprintf(line, sizeof line, DEVICE "--name %s --dtype %s%s --layout %c%c%c --shape %ldx%ldx%ld",
                       s->name, tb_dtype_name(dtype),
                       dtype == TILEBLAS_F8E5M2 && !tb_flag_text(overrides, "dtype") ? " --b-dtype e4m3" : "",
                       "rc"[c.a_by_columns], "rc"[c.b_by_columns], "rc"[c.d_by_columns], c.m, c.n, c.k);
        TB_TRY(tb_add_case_line(cases, line, overrides));
    }
    return TILEBLAS_OK;
}

tileblas_status tb_add_rows(tb_benchmarks *cases, const char *glob, const tb_flags *overrides) {
    size_t before = cases->count;
    for (size_t i = 0; i < TB_COUNT_OF(rows); i++) {
        if (fnmatch(glob, rows[i].name, 0) != 0)
            continue;
        char line[LINE_SIZE];
        (void)snprintf(line, sizeof line, "--name %s %s", rows[i].name, rows[i].flags);
        TB_TRY(tb_add_case_line(cases, line, overrides));
    }
    for (size_t i = 0; i < TB_COUNT_OF(sweeps); i++)
        if (fnmatch(glob, sweeps[i].name, 0) == 0)
            TB_TRY(add_sweep(cases, &sweeps[i], overrides));
    if (cases->count == before)
        return tb_fail(TILEBLAS_INVALID_ARGUMENT,
                       "no row matches \"%.64s\"; `tileblas bench --row '*' --list` lists them", glob);
    return TILEBLAS_OK;
}
