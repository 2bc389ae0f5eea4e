#include "product.h"

#include <math.h>

static double from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent ? (1024 + fraction) * 0x1p-25 * (double)(1U << exponent) : fraction * 0x1p-24;
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

tileblas_scalar tb_scalar_at(const void *scalar, tileblas_dtype dtype) {
    const double *doubles = scalar;
    const float *floats = scalar;
    if (!scalar)
        return (tileblas_scalar){0, 0};
    switch (dtype) {
    case TILEBLAS_F64: return (tileblas_scalar){doubles[0], 0};
    case TILEBLAS_C128: return (tileblas_scalar){doubles[0], doubles[1]};
    case TILEBLAS_C64: return (tileblas_scalar){floats[0], floats[1]};
    case TILEBLAS_F16: return (tileblas_scalar){from_half(*(const uint16_t *)scalar), 0};
    case TILEBLAS_I32: return (tileblas_scalar){*(const int32_t *)scalar, 0};
    default: return (tileblas_scalar){floats[0], 0};
    }
}

void tb_read_scalars(tb_product *x, const void *alpha, const void *beta, tileblas_dtype dtype) {
    tileblas_dtype real = dtype == TILEBLAS_C128 ? TILEBLAS_F64 : TILEBLAS_F32;
    x->alpha = tb_scalar_at(alpha, x->routine == TB_HERK ? real : dtype);
    x->beta = tb_scalar_at(beta, tb_has_real_beta(x->routine) ? real : dtype);
}

static tileblas_symmetry symmetry_of(const tb_product *x) {
    return tb_is_hermitian(x->routine) ? TILEBLAS_HERMITIAN : TILEBLAS_SYMMETRIC;
}

typedef struct submission {
    const tb_product *product;
    const tileblas_options *options;
} submission;

static tileblas_status submit(const tb_library *library, void *context) {
    const tb_product *x = ((submission *)context)->product;
    const tileblas_options *options = ((submission *)context)->options;
    switch (tb_family_of(x->routine)) {
    case TB_GEMMT:
        return library->tileblas_gemmt(NULL, x->uplo, x->alpha, x->a, x->b, x->beta, x->c, options);
    case TB_SYMM:
        return library->tileblas_symm(NULL, x->side, x->uplo, symmetry_of(x), x->alpha, x->a, x->b, x->beta,
                                      x->c, options);
    case TB_SYRK:
        return library->tileblas_syrk(NULL, x->uplo, symmetry_of(x), x->alpha, x->a, x->beta, x->c, options);
    case TB_SYR2K:
        return library->tileblas_syr2k(NULL, x->uplo, symmetry_of(x), x->alpha, x->a, x->b, x->beta, x->c,
                                       options);
    case TB_TRMM:
        return library->tileblas_trmm(NULL, x->side, x->uplo, x->diag, x->alpha, x->a, x->b, x->c, options);
    case TB_TRSM:
        return library->tileblas_trsm(NULL, x->side, x->uplo, x->diag, x->alpha, x->a, x->b, x->c, options);
    default:
        if (x->by_pointers)
            return library->tileblas_bmm_pointers(NULL, x->alpha, x->a, x->b, x->beta, x->c, options);
        return (x->c.batch_count == 1 ? library->tileblas_gemm : library->tileblas_bmm)(
            NULL, x->alpha, x->a, x->b, x->beta, x->c, options);
    }
}

tileblas_status tb_submit(const tb_library *library, const tb_product *x, const tileblas_options *options) {
    return tb_run_as_guest(library, submit, &(submission){x, options});
}

typedef struct entry {
    const tb_product *product;
    const char *provider, *reason;
    int64_t nanoseconds;
} entry;

static tileblas_status record(const tb_library *library, void *context) {
    const entry *e = context;
    const tb_product *x = e->product;
    const char *name = tb_routine_name(tb_is_hermitian(x->routine) ? x->routine : tb_family_of(x->routine));
    return library->tileblas_record_level3(name, x->side, x->uplo, x->alpha, x->a, x->b, x->beta, x->c,
                                           e->provider, e->reason, 1e-9 * (double)e->nanoseconds);
}

void tb_record_product(const tb_product *x, const char *provider, const char *reason, int64_t nanoseconds) {
    tb_record_as_guest(record, &(entry){x, provider, reason, nanoseconds});
}
