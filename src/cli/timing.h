// Checking several ways to run one case, and timing them against each other.
#pragma once

#include "cli/benchmark.h"
#include "core/error.h"
#include "dispatch/dispatch.h"
#include "verify/oracle.h"

enum { TB_MOST_SAMPLES = 192, TB_MOST_CALLS = 1000, TB_MOST_PEERS = 8, TB_MOST_PATHS = 256 };

// ---- workload.c: the operands of a case, and what a sample of its output should be ----

typedef struct tb_sample {
    int64_t matrix, row, col;
    tb_expected want; // for a solve, it depends on the result
} tb_sample;

typedef struct tb_workload {
    const tb_benchmark *benchmark;
    tb_target target;   // where the operands are
    tb_call call;       // on the first set of operands, and strided
    tb_problem problem; // the call, lowered
    tb_problem dense;   // the dense product that stands in for a ragged one, or one with a structure
    bool is_special;    // `dense` also lacks a gather, SwiGLU, FP4 or microscales, and may have other memory
    size_t set_bytes;   // the next set lies this much further on
    tb_call unpacked;   // `call`, before a 2:4 factor was packed
    int64_t sets;
    void **pointers; // for a batch by pointers: the arrays of a, b and c, for one set after another
    int sample_count;
    tb_sample samples[TB_MOST_SAMPLES];
} tb_workload;

typedef struct tb_accuracy {
    double error; // of the samples, relative to them, in the 2-norm
    int wrong;    // samples outside their error bound
    tb_sample first_wrong;
    tileblas_scalar first_wrong_value;
} tb_accuracy;

// Makes enough sets, up to `most_sets`, that a call finds none of its operands in the GPU's L2. They take the
// memory of the workload before.
tileblas_status tb_make_workload(const tb_benchmark *benchmark, int64_t most_sets, tb_workload *workload);

// The case's call on the set at `offset`.
tb_call tb_call_on_set(const tb_workload *workload, size_t offset);

// Gives the outputs of the first `sets` their first values again.
tileblas_status tb_reset_outputs(const tb_workload *workload, int64_t sets);

// What dispatch chooses for it.
tb_choice tb_workload_choice(const tb_workload *workload);

// The corners of the output, and elements at random. Without this nothing is checked.
tileblas_status tb_pick_samples(tb_workload *workload);

// For the first set, after one call on its first values.
tileblas_status tb_check_samples(const tb_workload *workload, tb_accuracy *accuracy);

// ---- runners.c and peer_nvidia.c: ways to run a workload ----

typedef struct tb_runner {
    const char *name; // a peer's; NULL for tileblas
    // Makes one call, on the set of operands that lies `offset` bytes after the first.
    tileblas_status (*run)(const struct tb_runner *runner, size_t offset);
    const tb_workload *workload;
    const void *state;
    void *function;   // a peer's, where it is looked up by the routine's name
    tb_choice forced; // tileblas only; its path is empty to leave the choice to dispatch
    bool stands_in;   // runs the dense product in the case's place, so its result is not checked

    char failure[TB_MESSAGE_SIZE]; // "" if it ran
    char route[TB_MESSAGE_SIZE];   // tileblas only
    double seconds;                // for one call
    tb_accuracy accuracy;
} tb_runner;

// tileblas with the case's settings.
tb_runner tb_our_runner(const tb_workload *workload);

// A runner for each path that the case allows and that takes it. Fails if there is none, or too many.
tileblas_status tb_kernel_runners(const tb_workload *workload, tb_runner *runners, size_t *count);

// A BLAS for host memory, with the Fortran names and 32-bit integers.
typedef struct tb_blas {
    const char *name;
    void *library;
} tb_blas;

tileblas_status tb_open_blas(const char *path, tb_blas *blas);

// Peers are called directly, apart from our own fallback. Each fails if it is missing or has no such product.
tileblas_status tb_blas_runner(const tb_workload *workload, const tb_blas *blas, tb_runner *runner);
tileblas_status tb_cublas_runner(const tb_workload *workload, tb_runner *runner);
tileblas_status tb_cublaslt_runner(const tb_workload *workload, tb_runner *runner); // one at a time

// tileblas where it offloads the call, else `blas`, as under the drop-in library.
tileblas_status tb_drop_in_runner(const tb_workload *workload, const tb_blas *blas, tb_runner *runner);

// A problem in the terms of BLAS, whose output is column-major.
typedef struct tb_blas_matrix {
    char *data;
    tileblas_dtype dtype;
    bool transposed;
    int ld;
    int64_t batch_stride;
} tb_blas_matrix;

typedef struct tb_blas_call {
    _Alignas(16) char alpha[16], beta[16]; // of the type of the sums
    int m, n, k, count;
    tb_blas_matrix a, b, c;
    bool swapped; // this is the transposed problem
} tb_blas_call;

// For a workload's problem, or a group of it, on the set at `offset`.
tb_blas_call tb_as_blas_call(const tb_problem *problem, size_t offset);

// Whether the case has a structure, and BLAS has its routine for its types and layouts.
bool tb_is_blas_level3(const tb_workload *workload);

// The arguments of that routine. The letters are those of Fortran.
typedef struct tb_level3_call {
    _Alignas(16) char alpha[16], beta[16];
    char side, uplo, trans;
    int m, n, k, lda, ldb, ldc;
    char *a, *b, *c;
    size_t c_bytes;
} tb_level3_call;

// For one matrix of the set at `offset`.
tb_level3_call tb_as_level3_call(const tb_workload *workload, size_t offset, int64_t matrix);

// ---- timing.c ----

typedef struct tb_timing {
    int64_t repeats;
    double burst_seconds, pause_seconds; // negative for the usual ones
    double sustained_seconds;            // if positive, each runner has one turn of this length
    tileblas_status (*before_graph)(const tb_workload *workload, int64_t calls); // optional
} tb_timing;

extern const tb_flag tb_timing_flags[];
tileblas_status tb_read_timing(const tb_flags *flags, tb_timing *timing);

// Checks each runner, then times them in turns. One that fails leaves the others to go on.
void tb_time_runners(tb_runner *runners, size_t count, const tb_timing *given);
