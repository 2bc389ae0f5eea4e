// Each thread's memory of its choices.
#include "dispatch/dispatch.h"
#include "tuning/tuning.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// As many as cuBLASLt's cache of heuristics has. Pages of slots that stay free cost nothing.
enum { SLOTS = 8192, PROBES = 8, WORDS_PER_VIEW = 7, OTHER_WORDS = 15 + 2 * TB_LONGEST_PATH };

// All that a row's prediction may look at.
typedef struct question {
    int64_t words[TB_VIEW_COUNT * WORDS_PER_VIEW + OTHER_WORDS];
} question;

typedef struct slot {
    uint64_t hash; // 0 while it is free
    question question;
    tb_choice choice;
} slot;

// Predictions tell a scalar only from 0 and 1, so a step size that changes with every call costs nothing.
static int64_t kind_of(tileblas_scalar scalar) {
    return (scalar.re == 0) | (scalar.re == 1) << 1 | (scalar.im == 0) << 2;
}

// What the abilities that a problem needs leave open.
static int64_t coding_of(const tb_problem *p) {
    return (intptr_t)p->preactivation.data % TB_SIGNIFICANT_ALIGNMENT << 16 |
           (p->preactivation.data != NULL) << 8 | (intptr_t)p->gather % TB_SIGNIFICANT_ALIGNMENT << 24 |
           (p->row_weights != NULL) << 7 | (p->weight_gradients != NULL) << 6 | (p->a_kept != NULL) << 4 |
           p->a_scale_layout << 2 | p->b_scale_layout;
}

static void ask(const tb_problem *p, const tb_target *target, const tb_request *request, question *q) {
    const int64_t others[] = {
        tb_needs(p),
        p->activation | p->precision << 8 | p->lower << 16 | p->unit_diagonal << 17 |
            target->capturing << 18 | (request->flags & TILEBLAS_WINS_ONLY) << 19 | p->hermitian << 22 |
            tb_factors_are_twins(p) << 23 | target->output_is_on_peer << 24,
        coding_of(p),
        p->preactivation.row_stride,
        p->preactivation.col_stride,
        p->count,
        p->slice_k,
        target->forced.slices << 8 | target->forced.variant,
        kind_of(p->alpha),
        kind_of(p->beta),
        (intptr_t)target->device,
        target->device->sm_count,
        (int64_t)target->workspace_limit,
        request->backend,
        (int64_t)request->end,
    };
    tb_path paths[2] = {request->path};
    if (!request->end)
        paths[1] = tb_measured_best(p, target->device);
    _Static_assert(sizeof others + sizeof paths == OTHER_WORDS * sizeof(int64_t), "every word is set");
    memcpy(mempcpy(q->words, others, sizeof others), paths, sizeof paths);
    const tileblas_matrix *views[] = TB_VIEWS_OF(p);
    for (int i = 0; i < TB_VIEW_COUNT; i++) {
        const tileblas_matrix *v = views[i];
        int64_t address =
            (intptr_t)v->data % TB_SIGNIFICANT_ALIGNMENT * 4 + (v->data != NULL) * 2 + (v->data == p->d.data);
        const int64_t words[WORDS_PER_VIEW] = {address << 16 | v->dtype << 1 | v->conjugate,
                                               v->rows,
                                               v->cols,
                                               v->batch_count,
                                               v->row_stride,
                                               v->col_stride,
                                               v->batch_stride};
        memcpy(&q->words[OTHER_WORDS + i * WORDS_PER_VIEW], words, sizeof words);
    }
}

static uint64_t hash_of(const question *q) {
    uint64_t hash = 0;
    for (size_t i = 0; i < TB_COUNT_OF(q->words); i++)
        hash = (hash << 7 | hash >> 57) + (uint64_t)q->words[i];
    return hash * 0x9e3779b97f4a7c15 | 1;
}

static pthread_key_t slots_key;
static bool has_slots_key;

__attribute__((constructor)) static void make_slots_key(void) {
    has_slots_key = pthread_key_create(&slots_key, free) == 0;
}

// On the heap, because thread-local storage is taken out of every thread's stack. NULL without memory.
static slot *own_slots(void) {
    slot *slots = has_slots_key ? pthread_getspecific(slots_key) : NULL;
    if (slots || !has_slots_key)
        return slots;
    slots = calloc(SLOTS + PROBES, sizeof *slots);
    if (pthread_setspecific(slots_key, slots) == 0)
        return slots;
    free(slots);
    return NULL;
}

tb_choice tb_recall_choice(const tb_problem *problem, const tb_target *target, const tb_request *request) {
    // The CPU has few rows to ask. The values of group sizes are not part of a question, and only cuBLASLt
    // looks at them.
    bool may_reach_cublaslt = !request->end || request->backend == TILEBLAS_BACKEND_AUTO ||
                              request->backend == TILEBLAS_BACKEND_CUBLASLT;
    slot *slots = target->device && !(may_reach_cublaslt && problem->host_group_sizes) ? own_slots() : NULL;
    if (!slots)
        return tb_choose(problem, target, request, NULL);

    question asked;
    ask(problem, target, request, &asked);
    uint64_t hash = hash_of(&asked);
    slot *at = &slots[(hash >> 32) % SLOTS], *last = at + PROBES - 1;
    for (;; at++) {
        if (at->hash == hash && memcmp(&at->question, &asked, sizeof asked) == 0)
            return at->choice;
        if (!at->hash || at == last)
            break;
    }
    *at = (slot){hash, asked, tb_choose(problem, target, request, NULL)};
    return at->choice;
}
