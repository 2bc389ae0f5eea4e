// What every shim decides and notes in the same way: which routines the user wants taken, whether a call is
// one that we have already passed on, and how long a call that is passed on takes.
#pragma once

#include "forms.h"
#include "tileblas_lapack.h"

#include <stdbool.h>

#define TB_TAG(tag, ...) TB_##tag,

// The routines of all shims, so that each accepts the others' names in TILEBLAS_ROUTINES.
typedef enum tb_routine {
    TB_NO_ROUTINE,
    TB_PRODUCTS(TB_TAG, ) TB_GEMM_BATCH,
    TB_GEMM_BATCH_STRIDED,
    TILEBLAS_LAPACK_DRIVERS(TB_TAG, ) TB_ROUTINE_COUNT
} tb_routine;

// Drivers, which are made of products, come after it.
#define TB_LAST_PRODUCT TB_GEMM_BATCH_STRIDED

const char *tb_routine_name(tb_routine routine);

#define TB_FAMILY(tag, name, family, ...) [TB_##tag] = TB_##family,

// For a driver, TB_NO_ROUTINE.
static inline tb_routine tb_family_of(tb_routine routine) {
    static const uint8_t families[TB_ROUTINE_COUNT] = {
        [TB_GEMM_BATCH] = TB_GEMM, [TB_GEMM_BATCH_STRIDED] = TB_GEMM, TB_PRODUCTS(TB_FAMILY, )};
    return families[routine];
}

// BLAS's letter, or 0 for a type that has none.
static inline char tb_type_letter(tileblas_dtype dtype) {
    return dtype <= TILEBLAS_F16 ? "dszch"[dtype - TILEBLAS_F64] : '\0';
}

static inline int64_t tb_element_size(tileblas_dtype dtype) {
    return (const int64_t[]){8, 4, 16, 8, 2, 2, 1, 1, 1, 4}[dtype - TILEBLAS_F64];
}

static inline bool tb_has_at_most(int64_t m, int64_t n, int64_t k, int64_t count, int64_t multiply_adds) {
    int64_t area, depth, work;
    return !__builtin_mul_overflow(m, n, &area) && !__builtin_mul_overflow(k, count, &depth) &&
           !__builtin_mul_overflow(area, depth, &work) && work <= multiply_adds;
}

// Whether TILEBLAS_ROUTINES lets us take the call. `interface` is "blas", "lapack" or "cublas".
bool tb_is_selected(const char *interface, tb_routine routine, tileblas_dtype dtype);

// A clock for the report, in nanoseconds. It leaves out the thread's spans that have ended, so that the
// products inside a driver are not counted twice. A time in seconds would raise the program's FE_INEXACT.
int64_t tb_begin_span(void);
int64_t tb_end_span(int64_t start);

typedef struct tb_mark {
    tb_routine routine;
    const struct tb_forwarding *forwarding;
} tb_mark;

// It lies in the frame that passes the call on.
typedef struct tb_forwarding {
    const struct tb_forwarding *self; // NULL unless it has begun
    tb_mark outer;
    const char *reason; // NULL if libtileblas has declined the call, and knows why
    int64_t start;      // 0 unless the call is to be recorded
} tb_forwarding;

// These go round a call that is passed on. The second returns its nanoseconds, or a negative number if
// nothing is to be recorded; it also takes a tb_forwarding of zeros.
void tb_begin_forwarding(tb_forwarding *forwarding, tb_routine routine, const char *reason);
int64_t tb_end_forwarding(const tb_forwarding *forwarding);

// Whether the call is only the one that we are passing on, come back under another name, as cblas_dgemm does
// as dgemm_. It must be neither offered nor counted again. What a driver calls is new work. `own` is
// where this call would begin its forwarding.
bool tb_is_reentry(tb_routine routine, const tb_forwarding *own);
