#include "report/report.h"

#include "core/error.h"
#include "core/settings.h"
#include "offload/lapack/rule.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// Threads keep separate totals, so that tiny products on many cores do not queue for one lock.
typedef struct shard {
    alignas(128) pthread_mutex_t lock;
    tb_totals *totals;
    int64_t calls, nanoseconds;
    int64_t saved_calls, saved_nanoseconds;
} shard;

static shard shards[32];

static pthread_mutex_t routes_lock = PTHREAD_MUTEX_INITIALIZER; // for appending; reading needs none
static tb_route_text routes[TB_MAX_ROUTES];
static atomic_uint route_count;

static atomic_bool is_on;
static pthread_mutex_t file_lock = PTHREAD_MUTEX_INITIALIZER; // taken before a shard's
static char *directory_path;
static struct progress {
    char name[HOST_NAME_MAX + 64]; // "" until the first write
    int64_t writes, rest_until;
    bool has_warned;
} progress;

int64_t tb_report_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

// ---- Writing. All of these need file_lock. ----

// Process ids repeat, across machines and over time.
static void choose_name(void) {
    char host[HOST_NAME_MAX + 1] = "";
    struct timespec now;
    gethostname(host, sizeof host);
    clock_gettime(CLOCK_REALTIME, &now);
    (void)snprintf(progress.name, sizeof progress.name, "%.*s-%d-%ld%09ld.json", (int)strcspn(host, "./"),
                   host, getpid(), now.tv_sec, now.tv_nsec);
}

static void add_shard(tb_totals *sum, shard *part) {
    pthread_mutex_lock(&part->lock);
    for (size_t i = 0; part->totals && i < part->totals->count; i++)
        tb_totals_add(sum, &part->totals->rows[i]);
    pthread_mutex_unlock(&part->lock);
}

// The last slash of a path to the folder of a run, else NULL.
static char *run_folder_in(char *path) {
    char *slash = strrchr(path, '/');
    return slash && strncmp(slash + 1, TB_RUN_PREFIX, strlen(TB_RUN_PREFIX)) == 0 ? slash : NULL;
}

// A run moves its reports up when it ends, and a process that outlives it follows them.
static void leave_ended_run(char *path) {
    for (char *slash; (slash = run_folder_in(path)) && access(path, F_OK) != 0 && errno == ENOENT;)
        *slash = '\0';
}

// A link needs no space on the disk and no descriptor.
static void tell_run(tileblas_status status) {
    char *link;
    if (!run_folder_in(directory_path) ||
        asprintf(&link, "%s/%s" TB_UNWRITTEN_SUFFIX, directory_path, progress.name) < 0)
        return;
    const char *colon = strrchr(tileblas_last_error(), ':');
    if (status == TILEBLAS_OK)
        unlink(link);
    else
        (void)!symlink(colon ? colon + 2 : tileblas_last_error(), link);
    free(link);
}

static tileblas_status save(bool complete) {
    if (!is_on)
        return TILEBLAS_OK;
    tb_totals *sum = calloc(1, sizeof *sum);
    if (!sum)
        return tb_fail(TILEBLAS_OUT_OF_MEMORY, "there is no memory for the report");
    for (size_t i = 0; i < TB_COUNT_OF(shards); i++)
        add_shard(sum, &shards[i]);
    if (!*progress.name)
        choose_name();
    leave_ended_run(directory_path);
    tileblas_status status =
        sum->count ? tb_write_report_file(directory_path, progress.name, sum, routes, complete) : TILEBLAS_OK;
    tell_run(status);
    free(sum);
    return status;
}

static void save_or_warn(bool complete) {
    if (save(complete) != TILEBLAS_OK && !progress.has_warned) {
        tb_say("%s", tileblas_last_error());
        progress.has_warned = true;
    }
}

static void forget_totals(void) {
    for (shard *part = shards; part < shards + TB_COUNT_OF(shards); part++) {
        pthread_mutex_lock(&part->lock);
        free(part->totals);
        part->totals = NULL;
        part->calls = part->nanoseconds = part->saved_calls = part->saved_nanoseconds = 0;
        pthread_mutex_unlock(&part->lock);
    }
    progress = (struct progress){0};
}

// ---- Starting and finishing ----

// `name` is the variable or argument to blame. The path is made absolute because the program may move.
static tileblas_status find_directory(const char *name, const char *directory, char **path) {
    char *given = strdup(directory);
    struct stat status;
    if (given)
        leave_ended_run(given);
    *path = given && (mkdir(given, 0777) == 0 || errno == EEXIST) ? realpath(given, NULL) : NULL;
    free(given);
    if (*path && stat(*path, &status) == 0) {
        errno = ENOTDIR;
        if (S_ISDIR(status.st_mode) && access(*path, W_OK) == 0)
            return TILEBLAS_OK;
    }
    tb_set_error("%s is \"%.256s\", which cannot be a directory for reports: %s", name, directory,
                 strerror(errno));
    free(*path);
    *path = NULL;
    return TILEBLAS_INVALID_ARGUMENT;
}

// The threads that held locks are gone, and the parent reports its own calls.
static void restart(void) {
    pthread_mutex_init(&file_lock, NULL);
    pthread_mutex_init(&routes_lock, NULL);
    for (size_t i = 0; i < TB_COUNT_OF(shards); i++)
        shards[i] = (shard){.lock = PTHREAD_MUTEX_INITIALIZER};
    progress = (struct progress){0};
}

// Before any thread can hold a lock: a handler that is added during a fork misses that fork.
__attribute__((constructor(101))) static void prepare(void) {
    restart();
    pthread_atfork(NULL, NULL, restart);
}

static void start(void) {
    const char *directory = tb_report_setting();
    if (!directory)
        return;
    is_on = find_directory("TILEBLAS_REPORT", directory, &directory_path) == TILEBLAS_OK;
    if (!is_on)
        tb_say("%s", tileblas_last_error());
}

static void start_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

// exit() may come from a signal handler that has interrupted this very file, so no lock is waited for long.
static bool is_free(pthread_mutex_t *lock) {
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += 2;
    return pthread_mutex_timedlock(lock, &limit) == 0 && pthread_mutex_unlock(lock) == 0;
}

__attribute__((destructor)) static void finish(void) {
    if (!is_on || !is_free(&file_lock))
        return;
    for (size_t i = 0; i < TB_COUNT_OF(shards); i++)
        if (!is_free(&shards[i].lock))
            return;
    pthread_mutex_lock(&file_lock);
    save_or_warn(true);
    is_on = false;
    pthread_mutex_unlock(&file_lock);
}

bool tb_report_is_on(void) {
    start_once();
    return is_on;
}

tileblas_status tileblas_set_report(const char *directory) {
    char *path = NULL;
    start_once();
    if (directory)
        TB_TRY(find_directory("directory", directory, &path));
    pthread_mutex_lock(&file_lock);
    save_or_warn(true);
    forget_totals();
    char *earlier = directory_path;
    is_on = false; // a fork at any moment finds a directory, or no report
    directory_path = path;
    is_on = path != NULL;
    free(earlier);
    pthread_mutex_unlock(&file_lock);
    return TILEBLAS_OK;
}

tileblas_status tileblas_write_report(void) {
    start_once();
    pthread_mutex_lock(&file_lock);
    tileblas_status status = save(true);
    pthread_mutex_unlock(&file_lock);
    return status;
}

// ---- Counting ----

static bool is_route(const tb_route_text *text, const tb_route *route) {
    return strncmp(text->reason, route->reason, sizeof text->reason - 1) == 0 &&
           strncmp(text->kernel, route->kernel, sizeof text->kernel - 1) == 0 &&
           strncmp(text->backend, route->backend, sizeof text->backend - 1) == 0 &&
           strncmp(text->detail, route->detail ? route->detail : "", sizeof text->detail - 1) == 0;
}

static void append_route(tb_routine routine, bool is_enqueued, const tb_route *route) {
    static const tb_route all_others = {"other", "other", "there were too many routes to list", NULL};
    if (route_count == TB_MAX_ROUTES - 1)
        route = &all_others;
    tb_route_text *text = &routes[route_count];
    text->routine = routine;
    (void)snprintf(text->backend, sizeof text->backend, "%s", route->backend);
    (void)snprintf(text->kernel, sizeof text->kernel, "%s", route->kernel);
    (void)snprintf(text->reason, sizeof text->reason, "%s", route->reason);
    (void)snprintf(text->detail, sizeof text->detail, "%s", route->detail ? route->detail : "");
    text->is_enqueued = is_enqueued;
    route_count++;
}

static uint32_t route_number(tb_routine routine, bool is_enqueued, const tb_route *route) {
    for (uint32_t number = 0;; number++) {
        if (number == route_count) {
            pthread_mutex_lock(&routes_lock);
            if (number == route_count)
                append_route(routine, is_enqueued, route);
            pthread_mutex_unlock(&routes_lock);
        }
        if (number == TB_MAX_ROUTES - 1 ||
            (routes[number].routine == routine && routes[number].is_enqueued == is_enqueued &&
             is_route(&routes[number], route)))
            return number;
    }
}

static shard *own_shard(void) {
    static atomic_uint threads;
    static _Thread_local shard *own;
    if (!own)
        own = &shards[threads++ % TB_COUNT_OF(shards)];
    return own;
}

// A process that is killed or leaves by _exit(), as Python's workers do, never reaches finish(). So the file
// is also written whenever a shard has grown by a sixteenth, unless it was written too recently.
static void save_on_the_way(void) {
    enum { FREE_WRITES = 16, REST_OVER_WRITE = 100, LONGEST_REST = 2000000000 };
    if (pthread_mutex_trylock(&file_lock) != 0)
        return;
    int64_t began = tb_report_clock();
    if (progress.writes < FREE_WRITES || began >= progress.rest_until) {
        save_or_warn(false);
        progress.writes++;
        int64_t ended = tb_report_clock();
        progress.rest_until = ended + tb_min(REST_OVER_WRITE * (ended - began), LONGEST_REST);
    }
    pthread_mutex_unlock(&file_lock);
}

// Group sizes may be out of reach, so a ragged product is judged as a dense one.
tb_forecast tb_forecast_call(const tb_call *call, tb_host host) {
    if (tb_is_lapack(call->routine)) {
        tb_signature signature = tb_call_signature(call);
        tb_lapack_shape shape = tb_lapack_shape_of(&signature);
        return (tb_forecast){tb_lapack_rule(&shape, &tb_reference_gpu, host),
                             tb_lapack_cpu_seconds(&shape, host)};
    }
    tb_problem problem;
    if (!tb_lower(call, &problem))
        return (tb_forecast){0};
    if (tb_is_ragged(&problem)) {
        problem.batching = TB_STRIDED;
        problem.count = 1;
    }
    return (tb_forecast){tb_offload_rule(&problem, &tb_reference_gpu, host), tb_cpu_seconds(&problem, host)};
}

// Asked here, where the scalars, the strides, the mode and the process's threads and ranks are the real ones.
static void add_dry_run(const tb_call *call, const tb_route *route, tb_total *total) {
    bool is_blas = strcmp(route->backend, "blas") == 0;
    const double fewest_flops = 1e6; // far below any rule's threshold, where asking would slow the call down
    if (total->flops < fewest_flops || (!is_blas && strcmp(route->backend, "cpu") != 0))
        return;
    tb_host host = tb_this_host(1);
    host.blas_threads = is_blas ? tb_blas_threads() : 0;
    tb_offload verdict = tb_forecast_call(call, host).verdict;
    if (!verdict.gains || tb_mode_objection(call->a.dtype) || tb_was_given_up(route->reason))
        return;
    total->offload_flops = total->flops;
    total->offload_nanoseconds = total->nanoseconds;
    total->predicted_nanoseconds = verdict.seconds < 1e9 ? (int64_t)(verdict.seconds * 1e9) : 0;
}

void tb_report_add(const tb_call *call, const tb_route *route, int64_t nanoseconds) {
    bool is_enqueued = call->options.flags & TILEBLAS_WINS_ONLY || strcmp(route->backend, "cublas") == 0;
    tb_total total = {tb_call_signature(call), route_number(call->routine, is_enqueued, route), .calls = 1,
                      .nanoseconds = nanoseconds};
    total.flops = tb_routine_table[call->routine].flops(&total.signature);
    add_dry_run(call, route, &total);
    shard *part = own_shard();
    pthread_mutex_lock(&part->lock);
    if (!part->totals)
        part->totals = calloc(1, sizeof *part->totals);
    if (part->totals)
        tb_totals_add(part->totals, &total);
    int64_t calls = ++part->calls, time = part->nanoseconds += nanoseconds;
    bool has_grown = calls - part->saved_calls > calls / 17 || time - part->saved_nanoseconds > time / 17;
    if (has_grown) {
        part->saved_calls = calls;
        part->saved_nanoseconds = time;
    }
    pthread_mutex_unlock(&part->lock);
    if (has_grown)
        save_on_the_way();
}
