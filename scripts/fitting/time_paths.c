// Reads cases from standard input, a line of `tileblas bench` flags each, and times the paths that might win
// them. After a line about the GPU, each case comes back at once, followed by a word
// PATH/SLICES/VARIANT=MICROSECONDS for each timing.
#include "cli/timing.h"
#include "cublaslt/cost.h"
#include "gpu/runtime/gpu.h"
#include "verify/memory.h"
#include "verify/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ENTRIES = 4096,
    MOST_VARIANTS = 64,
    MOST_SLICED_VARIANTS = 16,
    FAVOURITES = 4,
    MOST_RUNNERS = 16
};

// A path with one of its plans.
typedef struct entry {
    tb_choice choice;
    tb_forced_plan plan;
    bool is_usual; // the path takes this plan when it is left to choose
    double rank;
} entry;

typedef struct candidates {
    const tb_workload *workload;
    entry entries[MOST_ENTRIES];
    size_t count;
    double best; // of the predictions
} candidates;

static tb_choice choose(const tb_workload *workload, tb_path path, tb_forced_plan plan) {
    tb_target target = workload->target;
    target.forced = plan;
    return tb_choose(&workload->problem, &target,
                     &(tb_request){.backend = TILEBLAS_BACKEND_AUTO, .path = path}, NULL);
}

// Whether the path makes copies for rows that take the problem as it is, which seldom pays.
static bool is_detour(const candidates *f, const char *name) {
    const char *repack = "repack+";
    for (size_t i = 0; i < f->count && strncmp(name, repack, strlen(repack)) == 0; i++)
        if (strcmp(f->entries[i].choice.route.kernel, name + strlen(repack)) == 0)
            return true;
    return false;
}

// Enters the path once for each plan that makes a difference to it.
static void enter(void *context, const tb_choice *usual) {
    candidates *f = context;
    if (usual->seconds > 1.1 * f->best && is_detour(f, usual->route.kernel))
        return;
    size_t first = f->count;
    int most_slices = strstr(usual->route.kernel, "split_k") ? f->workload->target.device->sm_count : 0;
    for (int slices = most_slices ? 2 : 0; slices <= most_slices; slices++) {
        if (!choose(f->workload, usual->path, (tb_forced_plan){slices, 0}).path.rows[0])
            continue;
        for (int variant = 1;
             variant <= (most_slices ? MOST_SLICED_VARIANTS : MOST_VARIANTS) && f->count < MOST_ENTRIES;
             variant++) {
            entry e = {.plan = {slices, variant}};
            e.choice = choose(f->workload, usual->path, e.plan);
            e.is_usual = e.choice.seconds == usual->seconds;
            bool is_new =
                isfinite(e.choice.seconds) && strcmp(e.choice.route.kernel, usual->route.kernel) == 0;
            for (size_t i = first; i < f->count; i++)
                is_new &= f->entries[i].choice.seconds != e.choice.seconds;
            if (is_new)
                f->entries[f->count++] = e;
        }
    }
}

static int compare_ranks(const void *x, const void *y) {
    double difference = ((const entry *)x)->rank - ((const entry *)y)->rank;
    return (difference > 0) - (difference < 0);
}

static bool is_fallback(const entry *e) {
    return e->choice.path.rows[0]->backends == TB_ON_CUBLASLT;
}

// The favourites and cuBLASLt come first. Among the rest, luck counts for up to `luck` times the prediction.
static void rank(candidates *f, double luck, tb_random *random) {
    for (size_t i = 0; i < f->count; i++)
        f->entries[i].rank = f->entries[i].choice.seconds;
    qsort(f->entries, f->count, sizeof *f->entries, compare_ranks);
    int favourites = 0;
    for (entry *e = f->entries; e < f->entries + f->count; e++) {
        if (is_fallback(e) || (e->is_usual && favourites++ < FAVOURITES))
            e->rank = -1 / e->rank;
        else
            e->rank *= pow(luck, tb_random_fraction(random) + (e->is_usual ? 0 : 0.1));
    }
    qsort(f->entries, f->count, sizeof *f->entries, compare_ranks);
}

static tileblas_status run_entry(const tb_runner *runner, size_t offset) {
    const entry *e = runner->state;
    tb_call call = tb_call_on_set(runner->workload, offset);
    tb_problem problem;
    tb_lower(&call, &problem);
    tb_target target = runner->workload->target;
    target.forced = e->plan;
    TB_TRY(tb_stream_is_capturing(target.stream, &target.capturing));
    tb_request request = {.backend = TILEBLAS_BACKEND_AUTO, .path = e->choice.path};
    tb_visit visit;
    TB_TRY(tb_enter_gpu(0, target.stream, NULL, &visit));
    tileblas_status status = tb_dispatch(&problem, &target, &request, &(tb_route){0});
    tb_leave_gpu(&visit);
    return status;
}

// A short burst would find the operands of the one before in L2, where one of bench's length does not.
static tileblas_status flush_l2(const tb_workload *workload, int64_t calls) {
    static tb_block scratch = {.storage = TB_IN_DEVICE, .is_plain = true};
    size_t l2 = workload->target.device->l2_bytes;
    scratch.size = 2 * l2;
    if (!scratch.bytes)
        TB_TRY(tb_block_allocate(&scratch));
    if (workload->sets * workload->set_bytes <= l2 / 2 || calls * workload->set_bytes >= 2 * l2)
        return TILEBLAS_OK;
    return tb_copy_bytes(TB_IN_DEVICE, scratch.bytes, scratch.bytes + l2, l2);
}

// A named case is timed as bench does it. The others get short bursts, with rests where power matters.
static tb_timing timing_for(bool is_named, double seconds) {
    if (is_named)
        return (tb_timing){5, -1, -1, 0, flush_l2};
    double burst = fmin(fmax(10 * seconds, 0.3e-3), 2e-3);
    return (tb_timing){3, burst, seconds > 50e-6 ? fmax(burst, seconds) / 2 : 0, 0, flush_l2};
}

static tileblas_status time_case(const tb_benchmark *c, tb_random *random) {
    static candidates f;
    static tb_runner runners[MOST_RUNNERS];
    tb_workload workload;
    TB_TRY(tb_make_workload(c, TB_MOST_CALLS, &workload));
    f.workload = &workload;
    f.count = 0;
    double best = f.best = tb_workload_choice(&workload).seconds;
    tb_for_each_path(&workload.problem, &workload.target, &(tb_request){.backend = TILEBLAS_BACKEND_AUTO},
                     enter, &f);

    double too_slow = (best > 1e-3 ? 1.5 : 3) * best + 20e-6;
    bool is_named = strcmp(c->row, "-") != 0, is_long = best > 100e-6;
    double luck = is_long ? 1.3 : 2.5;
    rank(&f, is_named ? 1.05 : luck, random);
    size_t count = 0, most = is_long && !is_named ? 6 : 12;
    for (entry *e = f.entries; e < f.entries + f.count && count < most; e++)
        if (e->choice.seconds < too_slow)
            runners[count++] = (tb_runner){.run = run_entry, .workload = &workload, .state = e};
    if (!tb_is_ragged(&workload.problem) &&
        tb_cublas_seconds(&workload.problem, workload.target.device) < (is_named ? 25e-3 : 3e-3) &&
        tb_cublas_runner(&workload, &runners[count]) == TILEBLAS_OK && !runners[count].stands_in)
        count++;

    tb_timing timing = timing_for(is_named, best);
    if (count)
        tb_time_runners(runners, count, &timing);
    for (const tb_runner *r = runners; r < runners + count; r++) {
        const entry *e = r->name ? &(entry){.choice.route.kernel = "cublas"} : r->state;
        if (r->failure[0])
            (void)fprintf(stderr, "%s: %s\n", e->choice.route.kernel, r->failure);
        else
            printf(" %s/%d/%d=%.4g", e->choice.route.kernel, e->plan.slices, e->plan.variant,
                   1e6 * r->seconds);
    }
    return TILEBLAS_OK;
}

int main(void) {
    if (tb_gpu_absence()) {
        (void)fprintf(stderr, "timing needs a GPU, but %s\n", tb_gpu_absence());
        return 1;
    }
    const tb_device *d = tb_gpu_device(0);
    printf("%d %d %zu %g %g %s\n", d->capability, d->sm_count, d->l2_bytes, d->clock_hz, d->bytes_per_second,
           d->name);
    tb_random random = {1};
    for (char line[1024]; fgets(line, sizeof line, stdin);) {
        tb_benchmarks cases = {0};
        line[strcspn(line, "\n")] = '\0';
        printf("%s :", line);
        tileblas_status status = tb_add_case_line(&cases, line, &(tb_flags){0});
        if (status == TILEBLAS_OK && cases.count)
            status = time_case(cases.items, &random);
        tb_free_cases(&cases);
        if (puts("") < 0 || fflush(stdout) != 0)
            return 1;
        if (status != TILEBLAS_OK) {
            (void)fprintf(stderr, "%s: %s\n", line, tileblas_last_error());
            return 1;
        }
    }
    return 0;
}
