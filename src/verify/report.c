#include "verify/report.h"

#include "core/settings.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void tb_report_add(tb_report *report, const char *format, ...) {
    size_t used = strlen(report->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(report->text + used, sizeof report->text - used, format, arguments);
    va_end(arguments);
}

static void add_view(tb_report *report, const char *name, const tileblas_matrix *v, int offset) {
    tb_report_add(report, " %s=%s:", name, tb_dtype_name(v->dtype));
    if (v->batch_count != 1)
        tb_report_add(report, "%" PRId64 "x", v->batch_count);
    tb_report_add(report, "%" PRId64 "x%" PRId64 "/", v->rows, v->cols);
    if (v->batch_count != 1)
        tb_report_add(report, "%" PRId64 ",", v->batch_stride);
    tb_report_add(report, "%" PRId64 ",%" PRId64, v->row_stride, v->col_stride);
    if (offset)
        tb_report_add(report, "+%d", offset);
    if (v->conjugate)
        tb_report_add(report, ",conjugated");
}

static void add_scalar(tb_report *report, const char *name, tileblas_scalar value) {
    tb_report_add(report, " %s=%.10g", name, value.re);
    if (value.im != 0)
        tb_report_add(report, "%+gi", value.im);
}

static void add_operation(tb_report *report, const tb_case *c) {
    static const char *const groupings[] = {"random", "even", "sparse", "short", "overrun", "negative"};
    static const char *const activations[] = {"", " relu", " gelu", " silu"};
    add_scalar(report, "alpha", c->alpha);
    if (c->routine == TB_TRMM)
        tb_report_add(report, " %s %s%s%s", c->right ? "right" : "left", c->lower ? "lower" : "upper",
                      c->unit_diagonal ? " unit" : "", c->in_place ? " in-place" : "");
    else
        add_scalar(report, "beta", c->beta);
    if (tb_case_is_ragged(c))
        tb_report_add(report, " groups=%s,%s", c->group_sizes ? "given" : groupings[c->grouping],
                      c->sizes_on_device ? "device" : "host");
    tb_report_add(report, "%s", activations[c->activation]);
}

static void add_conditions(tb_report *report, const tb_case *c) {
    static const char *const storages[] = {"host", "device", "managed"};
    static const char *const values[] = {"whole", "fractions", "ones"};
    if (c->backend)
        tb_report_add(report, " backend=%s", tb_backend_name(c->backend));
    if (c->precision)
        tb_report_add(report, " precision=%s", tb_precision_name(c->precision));
    if (c->flags)
        tb_report_add(report, " flags=%u", c->flags);
    if (c->workspace_limit)
        tb_report_add(report, " workspace=%zu", c->workspace_limit);
    tb_report_add(report, " memory=%s%s values=%s%s", storages[c->storage], c->fenced ? ",fenced" : "",
                  values[c->values], c->non_finite ? ",non-finite" : "");
    if (c->period)
        tb_report_add(report, " period=%d", c->period);
    tb_report_add(report, " seed=%" PRIu64, c->seed);
}

void tb_report_case(tb_report *report, const tb_case *c) {
    tb_call call = tb_case_call(c);
    tb_report_add(report, "%s", tb_routine_name(c->routine));
    for (tb_role role = 0; role < TB_ROLE_COUNT; role++)
        if (tb_call_view(&call, role)->dtype)
            add_view(report, tb_role_name(role), tb_call_view(&call, role), tb_case_layout(c, role)->offset);
    add_operation(report, c);
    add_conditions(report, c);
}
