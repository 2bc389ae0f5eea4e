// Is it worth it? Where the seconds of a run went, and what a GPU changes: here, or on another machine.
#include "cli/commands.h"
#include "cli/reports.h"
#include "core/error.h"
#include "offload/lapack/rule.h"
#include "report/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// ---- A row on another machine ----

static tileblas_matrix view_of(const tb_signature *s, tb_role role, int64_t rows, int64_t cols,
                               int64_t count) {
    static max_align_t nowhere[3];
    tileblas_dtype dtype = s->traits[TB_A_TYPE + (int)role];
    return tileblas_batched(tileblas_col_major(&nowhere[role], dtype, rows, cols, rows), count, rows * cols);
}

// As in the dry run, a ragged product is judged as a dense one.
static tb_call call_of(const tb_signature *s) {
    bool is_ragged = tb_routine_takes(s->routine, TB_TAKES_GROUPS);
    bool is_right = strcmp(tb_trait_word(s, TB_SIDE), "right") == 0;
    int64_t count = is_ragged ? 1 : s->count;
    tb_call call = {.routine = is_ragged ? TB_GEMM : s->routine,
                    .alpha.re = 1,
                    .beta.re = s->traits[TB_BETA] == TB_BETA_NONZERO,
                    .a = view_of(s, TB_A, is_right ? s->k : s->m, s->k, count),
                    .b = view_of(s, TB_B, is_right ? s->m : s->k, s->n, count),
                    .c = view_of(s, TB_C, s->m, s->n, count),
                    .side = is_right ? TILEBLAS_RIGHT : 0};
    if (tb_routine_does(s->routine, TB_TURNS_B))
        call.b = view_of(s, tb_routine_does(s->routine, TB_REPEATS_A) ? TB_A : TB_B, s->n, s->k, count);
    return call;
}

// For all of a row's calls. Zeros if it has no shape that could be in memory.
static tb_forecast forecast_for(const tb_report_row *row, tb_host host) {
    const tb_signature *s = &row->signature;
    double m = (double)s->m, n = (double)s->n, k = (double)s->k;
    if (!row->has_shape || (m * n + m * k + k * n + m + n + k) * (double)tb_max(s->count, 1) > 1e12)
        return (tb_forecast){0};
    tb_call call = call_of(s);
    tb_forecast forecast = tb_forecast_call(&call, host);
    forecast.cpu_seconds *= (double)row->calls;
    forecast.verdict.seconds *= (double)row->calls;
    return forecast;
}

bool tb_is_host_work(const tb_report_row *row) {
    return !tb_ran_on_gpu(row) || tb_is_lapack(row->signature.routine) ||
           strstr(row->reason, "staged from host");
}

// Makes the reports those of a dry run on `host`. A time on the CPU changes as the rule expects it to.
static void move_to(tb_host host, tb_reports *reports) {
    for (tb_report_row *row = reports->rows; row < reports->rows + reports->count; row++) {
        tb_forecast here = forecast_for(row, (tb_host){.cores = reports->cores}),
                    there = forecast_for(row, host);
        if (!tb_is_host_work(row) || here.cpu_seconds == 0)
            continue;
        double seconds = there.cpu_seconds * (tb_ran_on_gpu(row) ? 1 : row->seconds / here.cpu_seconds);
        if (!here.verdict.gains && !there.verdict.gains && host.cores > reports->cores)
            seconds = row->seconds; // a small call has no use for more cores
        reports->seconds += reports->seconds > 0 ? seconds - row->seconds : 0;
        row->seconds = seconds;
        if (tb_was_given_up(row->reason))
            continue;
        row->offload_seconds = there.verdict.gains ? seconds : 0;
        row->predicted_seconds = there.verdict.seconds;
        row->backend = "blas";
        row->reason = there.verdict.reason;
    }
    reports->cores = host.cores;
}

// ---- The seconds of a run ----

enum { MOST_REASONS = 6 };

static const double cuda_start_seconds = 0.5;

typedef struct budget {
    double calls;                   // the time in all of them
    double taken, taken_on_cpu;     // measured, and predicted without a GPU
    double offered, offered_on_gpu; // the same for those that a GPU would take
    double start, starts;           // what a process pays for the GPU, and at most how many would
    struct {
        const char *reason;
        double seconds;
    } stayed[MOST_REASONS + 1];
} budget;

static void add_stayed(budget *b, const char *reason, double seconds) {
    int i = 0;
    while (i < MOST_REASONS && b->stayed[i].reason && strcmp(b->stayed[i].reason, reason) != 0)
        i++;
    b->stayed[i].reason = i < MOST_REASONS ? reason : "other reasons";
    b->stayed[i].seconds += seconds;
}

static budget budget_of(const tb_reports *reports) {
    budget b = {0};
    for (const tb_report_row *row = reports->rows; row < reports->rows + reports->count; row++) {
        if (!tb_is_host_work(row))
            continue;
        b.calls += row->seconds;
        if (tb_ran_on_gpu(row)) {
            b.taken += row->seconds;
            b.taken_on_cpu += forecast_for(row, (tb_host){.cores = reports->cores}).cpu_seconds;
        } else if (row->offload_seconds > 0) {
            b.offered += row->offload_seconds;
            b.offered_on_gpu += row->predicted_seconds;
            b.start = fmax(b.start, tb_is_lapack(row->signature.routine) ? tb_lapack_start_seconds
                                                                         : cuda_start_seconds);
            b.starts = fmin(b.starts + (double)row->calls, (double)reports->processes);
        }
        if (!tb_ran_on_gpu(row) && row->seconds > row->offload_seconds)
            add_stayed(&b, row->reason, row->seconds - row->offload_seconds);
    }
    return b;
}

static void print_share(FILE *out, double seconds, double whole, const char *what, const char *why) {
    char text[TB_MESSAGE_SIZE];
    (void)snprintf(text, sizeof text, "%s%s", what, why);
    if (seconds > 0)
        (void)fprintf(out, "  %9.3f s %4.0f%%  %s\n", seconds, 100 * seconds / whole, tb_printable(text));
}

void tb_print_forecast(FILE *out, const tb_reports *reports) {
    budget b = budget_of(reports);
    double whole = fmax(reports->seconds, b.calls); // threads may call at once
    if (b.calls == 0)
        return;
    (void)fprintf(out, "tileblas: of %.3f s%s, with %d core%s to a process:\n", whole,
                  reports->seconds > 0 ? "" : " in these calls (the length of the run is not on record)",
                  reports->cores, reports->cores == 1 ? "" : "s");
    print_share(out, b.taken, whole, "ran on the GPU", "");
    print_share(out, b.offered, whole, "would go to an ", tb_reference_gpu.name);
    for (int i = 0; i <= MOST_REASONS && b.stayed[i].reason; i++)
        print_share(out, b.stayed[i].seconds, whole, "stayed on the CPU: ", b.stayed[i].reason);
    print_share(out, whole - b.calls, whole, "was spent outside these routines", "");

    double without = whole - b.taken + b.taken_on_cpu, start = b.taken > 0 ? 0 : b.start * b.starts;
    double with = whole - b.offered + b.offered_on_gpu + start;
    if (b.taken > 0)
        (void)fprintf(out, "tileblas: without the GPU, expect about %.1f s. The speed-up is about %.2f.\n",
                      without, without / whole);
    if (b.offered > 0)
        (void)fprintf(
            out,
            "tileblas: with those calls on that GPU, expect about %.1f s, %.1f s of it to start CUDA. "
            "The speed-up would be about %.2f.\n",
            with, start, whole / with);
    if (b.taken == 0 && b.offered == 0)
        (void)fputs("tileblas: a GPU would take none of it, so expect no speed-up.\n", out);
}

// ---- tileblas forecast ----

static const char about[] =
    "usage: tileblas forecast --report PATH [FLAGS]\n\n"
    "Says what an H100 would do for the run that left these reports, on this or another number of cores.";

static const tb_flag forecast_flags[] = {{"report", "PATH", "a TILEBLAS_REPORT file or directory"},
                                         {"cores", "N", "of each process (as in the reports)"},
                                         {"ranks", "N", "processes that share the GPU (1)"},
                                         {0}};

static tileblas_status forecast(const tb_flags *flags, tb_reports *reports) {
    const char *path = tb_flag_text(flags, "report");
    int64_t cores = 0, ranks = 1;
    if (!path)
        return tb_fail(TILEBLAS_INVALID_ARGUMENT, "give the reports with --report");
    TB_TRY(tb_flag_integer(flags, "cores", 1, INT16_MAX, &cores));
    TB_TRY(tb_flag_integer(flags, "ranks", 1, INT16_MAX, &ranks));
    TB_TRY(tb_read_reports(path, reports));
    if (reports->cores < 1) // the first release did not record them
        reports->cores = cores ? (int)cores : tb_this_host(1).cores;
    move_to((tb_host){.cores = cores ? (int)cores : reports->cores, .ranks_per_gpu = (int)ranks}, reports);
    if (budget_of(reports).calls == 0)
        return tb_fail(TILEBLAS_INVALID_ARGUMENT, "%s has no report of a call on host arrays", path);
    tb_print_forecast(stdout, reports);
    return TILEBLAS_OK;
}

int tb_forecast_command(int argc, char **argv) {
    tb_flags flags = {0};
    tb_reports reports = {0};
    int status = EXIT_SUCCESS;
    if (!tb_start_command(argc, argv, about, (const tb_flag *const[]){forecast_flags, NULL}, &flags, &status))
        return status;
    status = forecast(&flags, &reports) == TILEBLAS_OK ? EXIT_SUCCESS : tb_usage_error("forecast");
    tb_free_reports(&reports);
    return status;
}
