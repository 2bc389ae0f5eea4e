#include "verify/submit.h"

tileblas_status tb_submit(tileblas_handle handle, const tb_call *call) {
    const tileblas_options *options = &call->options;
    switch (call->routine) {
    case TB_GEMM: return tileblas_gemm(handle, call->alpha, call->a, call->b, call->beta, call->c, options);
    case TB_BMM: return tileblas_bmm(handle, call->alpha, call->a, call->b, call->beta, call->c, options);
    case TB_RAGGED_DOT:
        return tileblas_ragged_dot(handle, call->alpha, call->a, call->b, call->group_sizes, call->beta,
                                   call->c, options);
    case TB_RAGGED_DOT_TRANSPOSED:
        return tileblas_ragged_dot_transposed(handle, call->alpha, call->a, call->b, call->group_sizes,
                                              call->beta, call->c, options);
    default:
        return tileblas_trmm(handle, call->side, call->uplo, call->diag, call->alpha, call->a, call->b,
                             call->c, options);
    }
}
