#include "core/settings.h"

#include "core/error.h"

#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *const backend_names[] = {"default", "auto", "cpu", "sm90", "sm100", "cublaslt", NULL};
static const char *const precision_names[] = {"default", "auto", "ieee", "fast", "tf32", NULL};

static tileblas_status parse_word(const char *name, const char *text, const char *const *words,
                                  size_t *index) {
    char choices[128] = "";
    for (size_t i = 0; words[i]; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *index = i;
            return TILEBLAS_OK;
        }
        size_t used = strlen(choices);
        const char *separator = words[i + 1] ? ", " : " or ";
        (void)snprintf(choices + used, sizeof choices - used, "%s%s", i ? separator : "", words[i]);
    }
    return tb_fail(TILEBLAS_INVALID_ARGUMENT, "%s is \"%.64s\"; use %s", name, text, choices);
}

// "default" is not a value that users can spell.
static tileblas_status parse_enum(const char *name, const char *text, const char *const *names,
                                  size_t *value) {
    TB_TRY(parse_word(name, text, names + 1, value));
    ++*value;
    return TILEBLAS_OK;
}

static tileblas_status parse_backend(const char *name, const char *text, size_t *value) {
    return parse_enum(name, text, backend_names, value);
}

static tileblas_status parse_precision(const char *name, const char *text, size_t *value) {
    return parse_enum(name, text, precision_names, value);
}

static tileblas_status parse_switch(const char *name, const char *text, size_t *value) {
    return parse_word(name, text, (const char *const[]){"0", "1", NULL}, value);
}

static tileblas_status parse_bytes(const char *name, const char *text, size_t *value) {
    static const char *const units[] = {"", "K", "M", "G"};
    char *unit;
    errno = 0;
    unsigned long long count = strtoull(text, &unit, 10);
    for (size_t i = 0; i < TB_COUNT_OF(units); i++)
        if (isdigit((unsigned char)*text) && !errno && strcasecmp(unit, units[i]) == 0 &&
            !__builtin_mul_overflow(count, (size_t)1 << (10 * i), value))
            return TILEBLAS_OK;
    return tb_fail(TILEBLAS_INVALID_ARGUMENT,
                   "%s is \"%.64s\"; use a whole number of bytes, with K, M or G if you like, such as 512M",
                   name, text);
}

typedef struct setting {
    const char *variable;
    tileblas_status (*parse)(const char *name, const char *text, size_t *value);
    size_t from_environment; // starts as the default
    char *complaint;         // set if the variable's value is bad
    atomic_size_t from_setter;
    atomic_bool is_set;
} setting;

enum { BACKEND, PRECISION, WORKSPACE_LIMIT, STAGING_LIMIT, LOG, SETTING_COUNT };

static setting process[SETTING_COUNT] = {
    [BACKEND] = {.variable = "TILEBLAS_BACKEND",
                 .parse = parse_backend,
                 .from_environment = TILEBLAS_BACKEND_AUTO},
    [PRECISION] = {.variable = "TILEBLAS_PRECISION",
                   .parse = parse_precision,
                   .from_environment = TILEBLAS_PRECISION_AUTO},
    [WORKSPACE_LIMIT] = {.variable = "TILEBLAS_WORKSPACE_LIMIT",
                         .parse = parse_bytes,
                         .from_environment = (size_t)2 << 30},
    [STAGING_LIMIT] = {.variable = "TILEBLAS_STAGING_LIMIT", .parse = parse_bytes},
    [LOG] = {.variable = "TILEBLAS_LOG", .parse = parse_switch},
};

static void read_environment(void) {
    static char complaints[SETTING_COUNT][TB_MESSAGE_SIZE];
    for (int i = 0; i < SETTING_COUNT; i++) {
        const char *text = getenv(process[i].variable);
        if (text && *text && process[i].parse(process[i].variable, text, &process[i].from_environment)) {
            (void)snprintf(complaints[i], TB_MESSAGE_SIZE, "%s", tileblas_last_error());
            process[i].complaint = complaints[i];
        }
    }
}

static void read_environment_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
}

static size_t value_of(int which) {
    return process[which].is_set ? process[which].from_setter : process[which].from_environment;
}

static void set(int which, size_t value, bool is_set) {
    process[which].from_setter = value;
    process[which].is_set = is_set;
}

tileblas_status tb_resolve_settings(tb_settings *settings) {
    read_environment_once();
    for (int i = 0; i < SETTING_COUNT; i++)
        if (process[i].complaint && !process[i].is_set)
            return tb_fail(TILEBLAS_INVALID_ARGUMENT, "%s", process[i].complaint);
    if (settings->backend == TILEBLAS_BACKEND_DEFAULT)
        settings->backend = (tileblas_backend)value_of(BACKEND);
    if (settings->precision == TILEBLAS_PRECISION_DEFAULT)
        settings->precision = (tileblas_precision)value_of(PRECISION);
    if (settings->workspace_limit == TB_INHERITED_LIMIT)
        settings->workspace_limit = value_of(WORKSPACE_LIMIT);
    return TILEBLAS_OK;
}

bool tb_log_is_enabled(void) {
    read_environment_once();
    return value_of(LOG);
}

const char *tb_report_setting(void) {
    const char *text = secure_getenv("TILEBLAS_REPORT");
    return text && *text ? text : NULL;
}

tileblas_status tileblas_set_log(int enabled) {
    set(LOG, enabled != 0, true);
    return TILEBLAS_OK;
}

size_t tb_staging_limit(void) {
    read_environment_once();
    return value_of(STAGING_LIMIT);
}

tileblas_status tileblas_set_staging_limit(size_t bytes) {
    set(STAGING_LIMIT, bytes, true);
    return TILEBLAS_OK;
}

void tb_set_process_backend(tileblas_backend backend) {
    set(BACKEND, backend, backend != TILEBLAS_BACKEND_DEFAULT);
}

void tb_set_process_precision(tileblas_precision precision) {
    set(PRECISION, precision, precision != TILEBLAS_PRECISION_DEFAULT);
}

void tb_set_process_workspace_limit(size_t bytes) {
    set(WORKSPACE_LIMIT, bytes, true);
}

const char *tb_tuning_setting(void) {
    const char *text = secure_getenv("TILEBLAS_TUNING");
    return text && *text ? text : NULL;
}

tileblas_status tb_check_backend(const char *name, tileblas_backend backend) {
    if ((unsigned)backend > TILEBLAS_BACKEND_CUBLASLT)
        return tb_fail(TILEBLAS_INVALID_ARGUMENT, "%s is %d, which is not a tileblas_backend", name,
                       (int)backend);
    return TILEBLAS_OK;
}

tileblas_status tb_check_precision(const char *name, tileblas_precision precision) {
    if ((unsigned)precision > TILEBLAS_PRECISION_TF32)
        return tb_fail(TILEBLAS_INVALID_ARGUMENT, "%s is %d, which is not a tileblas_precision", name,
                       (int)precision);
    return TILEBLAS_OK;
}

const char *tb_backend_name(tileblas_backend backend) {
    return backend_names[backend];
}

const char *tb_precision_name(tileblas_precision precision) {
    return precision_names[precision];
}

tileblas_status tb_parse_backend(const char *name, const char *text, tileblas_backend *backend) {
    size_t value;
    TB_TRY(parse_backend(name, text, &value));
    *backend = (tileblas_backend)value;
    return TILEBLAS_OK;
}

tileblas_status tb_parse_precision(const char *name, const char *text, tileblas_precision *precision) {
    size_t value;
    TB_TRY(parse_precision(name, text, &value));
    *precision = (tileblas_precision)value;
    return TILEBLAS_OK;
}
