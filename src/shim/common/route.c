#include "route.h"

#include "guest.h"
#include "library.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REAL_NAME(tag, real_name, ...) [TB_##tag] = #real_name,
#define COMPLEX_NAME(tag, real_name, complex_name, ...) [TB_##tag] = #complex_name,

static const char *const routine_names[TB_ROUTINE_COUNT] = {[TB_GEMM_BATCH] = "gemm_batch",
                                                            [TB_GEMM_BATCH_STRIDED] = "gemm_batch_strided",
                                                            TB_PRODUCTS(REAL_NAME, )
                                                                TILEBLAS_LAPACK_DRIVERS(REAL_NAME, )};
static const char *const complex_names[TB_ROUTINE_COUNT] = {TILEBLAS_LAPACK_DRIVERS(COMPLEX_NAME, )};

const char *tb_routine_name(tb_routine routine) {
    return routine_names[routine];
}

// ---- TILEBLAS_ROUTINES ----

static const char *const interfaces[] = {"blas", "lapack", "cublas"};
enum { INTERFACE_COUNT = sizeof interfaces / sizeof *interfaces };

static bool has_all_of[INTERFACE_COUNT];
static unsigned selected_types[TB_ROUTINE_COUNT]; // a bit for each tileblas_dtype

// Not tolower(), which follows the program's locale.
static int lower_case(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool is_word(const char *text, size_t length, const char *word) {
    bool is_same = length == strlen(word);
    for (size_t i = 0; is_same && i < length; i++)
        is_same = lower_case(text[i]) == word[i];
    return is_same;
}

// With or without the type's letter.
static bool is_name(const char *word, size_t length, const char *name, tileblas_dtype dtype) {
    return name && (is_word(word, length, name) ||
                    (lower_case(*word) == tb_type_letter(dtype) && is_word(word + 1, length - 1, name)));
}

// heevd stands for the complex types of syevd. gemmt stands for its other name too.
static bool is_name_of(const char *word, size_t length, tb_routine routine, tileblas_dtype dtype) {
    bool is_complex = dtype == TILEBLAS_C128 || dtype == TILEBLAS_C64;
    return is_name(word, length, routine_names[routine], dtype) ||
           (is_complex && is_name(word, length, complex_names[routine], dtype)) ||
           (routine == TB_GEMMTR && is_name(word, length, routine_names[TB_GEMMT], dtype));
}

// Returns false if the word names nothing.
static bool select_word(const char *word, size_t length) {
    // Off and on, as libtileblas spells them.
    static const char *const switches[][2] = {
        {"none", "all"}, {"0", "1"}, {"off", "on"},         {"false", "true"},
        {"no", "yes"},   {"n", "y"}, {"disable", "enable"}, {"disabled", "enabled"}};
    bool is_known = false, is_all = false;
    for (size_t i = 0; i < sizeof switches / sizeof *switches; i++) {
        is_known |= is_word(word, length, switches[i][0]);
        is_all |= is_word(word, length, switches[i][1]);
    }
    for (int i = 0; i < INTERFACE_COUNT; i++)
        if (is_all || is_word(word, length, interfaces[i]))
            is_known = has_all_of[i] = true;
    for (tb_routine routine = TB_GEMM; routine < TB_ROUTINE_COUNT; routine++)
        for (tileblas_dtype dtype = TILEBLAS_F64; dtype <= TILEBLAS_I32; dtype++)
            if (is_name_of(word, length, routine, dtype)) {
                selected_types[routine] |= 1U << dtype;
                is_known = true;
            }
    return is_known;
}

static void read_selection(void *unused) {
    (void)unused;
    static const char separators[] = ",; \t\r\n\"'";
    const char *text = getenv("TILEBLAS_ROUTINES");
    if (!text || strspn(text, separators) == strlen(text))
        text = "all";
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the spans end at the terminator
    for (const char *word = text; *(word += strspn(word, separators));) {
        size_t length = strcspn(word, separators);
        if (!select_word(word, length)) {
            (void)fprintf(
                stderr,
                "tileblas: taking no calls: TILEBLAS_ROUTINES has \"%.*s\"; use all, none, or a list of "
                "blas, lapack, cublas and routines such as gemm, dtrsm or gemm_batch_strided\n",
                (int)length, word);
            memset(has_all_of, 0, sizeof has_all_of);
            memset(selected_types, 0, sizeof selected_types);
            return;
        }
        word += length;
    }
}

static void read_selection_with_stack(void) {
    tb_with_stack(read_selection, NULL);
}

bool tb_is_selected(const char *interface, tb_routine routine, tileblas_dtype dtype) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_selection_with_stack);
    for (int i = 0; i < INTERFACE_COUNT; i++)
        if (has_all_of[i] && strcmp(interface, interfaces[i]) == 0)
            return true;
    return selected_types[routine] >> dtype & 1;
}

// ---- Passing a call on ----

static _Thread_local int64_t ended_spans;
static _Thread_local tb_mark innermost;

int64_t tb_begin_span(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec - ended_spans;
}

int64_t tb_end_span(int64_t start) {
    int64_t length = tb_begin_span() - start;
    ended_spans += length;
    return length;
}

void tb_begin_forwarding(tb_forwarding *forwarding, tb_routine routine, const char *reason) {
    *forwarding = (tb_forwarding){forwarding, innermost, reason,
                                  tb_is_recording(tb_loaded_library) ? tb_begin_span() : 0};
    innermost = (tb_mark){routine, forwarding};
}

int64_t tb_end_forwarding(const tb_forwarding *forwarding) {
    if (forwarding->self)
        innermost = forwarding->outer;
    return forwarding->start ? tb_end_span(forwarding->start) : -1;
}

// A program's xerbla may leave by longjmp or an exception. The frame that passed that call on is then no
// longer above ours, or sooner or later is written over.
static bool is_abandoned(const tb_forwarding *earlier, const tb_forwarding *own) {
    return tb_is_on_threads_stack(earlier) &&
           ((uintptr_t)earlier <= (uintptr_t)own || earlier->self != earlier);
}

bool tb_is_reentry(tb_routine routine, const tb_forwarding *own) {
    if (!innermost.forwarding || (innermost.routine > TB_LAST_PRODUCT && innermost.routine != routine))
        return false;
    if (is_abandoned(innermost.forwarding, own))
        innermost = (tb_mark){0};
    return innermost.forwarding;
}
