// A row of the kernel table, and what it may know about where it runs. No CUDA types appear here, so the
// choice of kernel for any device can be tested without that device.
#pragma once

#include "core/problem.h"

typedef struct tb_device {
    char name[256];
    size_t memory_bytes, l2_bytes;
    double clock_hz;
    double bytes_per_second; // of device memory, at its peak
    int ordinal;
    int capability; // 90 for 9.0
    int sm_count;
    int largest_cluster;     // in a context that has only part of the GPU; else 0
    bool is_under_mps;       // which may give the process only some of the SMs
    bool is_prepared;        // by tileblas_prepare(), so cuBLASLt, which loads kernels late, is not chosen
    bool passed_selftest;    // on record for this model and these kernels; looked up only where it matters,
    uint64_t kernels_digest; // as is this

    const struct tb_costs *costs; // NULL for the built-in ones (gpu/costs.h)
} tb_device;

// Rows that can run a problem in several ways take the cheapest. The fit has to time the others too.
typedef struct tb_forced_plan {
    int slices;  // of split_k; 0 leaves the choice open
    int variant; // of the kernel, in its own numbering; the same
} tb_forced_plan;

static inline bool tb_is_open(int forced, int plan) {
    return !forced || forced == plan;
}

static inline bool tb_cluster_fits(int blocks, const tb_device *device) {
    return !device->largest_cluster || blocks <= device->largest_cluster;
}

typedef struct tb_target {
    const tb_device *device; // NULL for the CPU
    void *stream;
    bool capturing;         // the stream is being captured, so nothing may wait for it
    bool output_is_on_peer; // in another GPU's memory, which this one may read and write
    size_t workspace_limit;
    struct tb_arena *arena;       // the caller's workspace; may be NULL
    bool *has_written;            // may be NULL
    const struct tb_table *table; // for a method's inner problems
    tb_forced_plan forced;
} tb_target;

// For work that has been enqueued and may write to the output. Dispatch cannot start over after that.
static inline void tb_note_write(const tb_target *target) {
    if (target->has_written)
        *target->has_written = true;
}

#define TB_BACKEND_BIT(backend) (1U << (backend))

enum {
    TB_ON_CPU = TB_BACKEND_BIT(TILEBLAS_BACKEND_CPU),
    TB_ON_SM90 = TB_BACKEND_BIT(TILEBLAS_BACKEND_SM90),
    TB_ON_SM100 = TB_BACKEND_BIT(TILEBLAS_BACKEND_SM100),
    TB_ON_OUR_GPUS = TB_ON_SM90 | TB_ON_SM100,
    TB_ON_CUBLASLT = TB_BACKEND_BIT(TILEBLAS_BACKEND_CUBLASLT),
    TB_ON_ANY_GPU = 0, // belongs to no back end that can be forced
};

// Of a pointer, a pure function may consider this much alignment, whether it is NULL, whether it is d's, and
// tb_factors_are_twins().
enum { TB_SIGNIFICANT_ALIGNMENT = 256 };

// The address of workspace in a problem that is only predicted.
extern char tb_nowhere[];

// What a problem can ask beyond one dense product. A row is offered only those that it declares all of.
enum {
    TB_CAN_SKIP_PRODUCT = 1 << 0, // k is 0
    TB_CAN_FUSE = 1 << 1,         // a bias or an activation
    TB_CAN_SCALE = 1 << 2,        // by F32 scales
    TB_CAN_SCALE_BLOCKS = 1 << 3,
    TB_CAN_MISALIGN_COMPLEX = 1 << 4, // numbers that are aligned as their parts are, but not as a whole
    TB_CAN_MASK = 1 << 5,             // a triangle that is not filled
    TB_CAN_OVERWRITE_B = 1 << 6,
    TB_CAN_SLICE_K = 1 << 7,
    TB_CAN_SUM_PLANES = 1 << 8,
    TB_CAN_GATE = 1 << 9,
    TB_CAN_READ_SCALARS = 1 << 10,
    TB_CAN_ADD_MIRROR = 1 << 11,
    TB_CAN_GATHER = 1 << 12,
    TB_CAN_SWIGLU = 1 << 13,
    TB_CAN_SWIGLU_GRADIENT = 1 << 14,
    TB_CAN_SCALE_SQUARES = 1 << 15, // TB_SCALE_BY_SQUARE
    TB_CAN_SCALE_GROUPS = 1 << 16,  // blocks of scales across groups of k
    TB_CAN_MICROSCALE = 1 << 17,    // tiled or not
    TB_CAN_SPARSE = 1 << 18,
    TB_CAN_REDUCE = 1 << 19,  // by moduli
    TB_CALLS_TABLE = 1 << 22, // no problem needs this: it marks a method
    // A bit for each tb_batching and tb_structure after the first.
    TB_CAN_BATCH = 1 << 22,
    TB_CAN_RAGGED_M = TB_CAN_BATCH << TB_RAGGED_M,
    TB_CAN_RAGGED_K = TB_CAN_BATCH << TB_RAGGED_K,
    TB_CAN_FOLLOW_POINTERS = TB_CAN_BATCH << TB_POINTERS,
    TB_CAN_STRUCTURE = 1 << 25,
    TB_CAN_TRIANGLE = TB_CAN_STRUCTURE << TB_TRIANGULAR,
    TB_CAN_WRITE_TRIANGLE = TB_CAN_STRUCTURE << TB_TRIANGULAR_OUTPUT,
    TB_CAN_SYMMETRIC = TB_CAN_STRUCTURE << TB_SYMMETRIC,
    TB_CAN_SOLVE = TB_CAN_STRUCTURE << TB_TRIANGULAR_SOLVE,

    // All that core/schedule.h tiles but a triangular output, which needs an epilogue that masks.
    TB_CAN_SCHEDULE = TB_CAN_RAGGED_M | TB_CAN_RAGGED_K | TB_CAN_TRIANGLE,
    // Factors that are more than a view and its scales by line.
    TB_CAN_DECODE =
        TB_CAN_GATHER | TB_CAN_SCALE_SQUARES | TB_CAN_SCALE_GROUPS | TB_CAN_MICROSCALE | TB_CAN_SPARSE,
    TB_CAN_ANY_SWIGLU = TB_CAN_SWIGLU | TB_CAN_SWIGLU_GRADIENT,
    TB_CAN_USUAL_CALL = TB_CAN_SKIP_PRODUCT | TB_CAN_FUSE | TB_CAN_SCALE | TB_CAN_SCALE_BLOCKS |
                        TB_CAN_MISALIGN_COMPLEX | TB_CAN_MASK | TB_CAN_OVERWRITE_B | TB_CAN_READ_SCALARS |
                        TB_CAN_SCHEDULE | TB_CAN_FOLLOW_POINTERS | TB_CAN_WRITE_TRIANGLE | TB_CAN_ADD_MIRROR |
                        TB_CAN_SYMMETRIC | TB_CAN_SOLVE,
    TB_CAN_ANY_CALL = TB_CAN_USUAL_CALL | TB_CAN_DECODE | TB_CAN_ANY_SWIGLU,
};

typedef struct tb_kernel tb_kernel;

// The rows that a problem passes through: any methods, then a kernel. The rest is NULL.
enum { TB_LONGEST_PATH = 6 };
typedef struct tb_path {
    const tb_kernel *rows[TB_LONGEST_PATH];
} tb_path;

typedef struct tb_prediction {
    const char *refusal; // why the problem is not taken, as a phrase in static storage; or NULL
    double seconds;
    double handicap; // the share by which it counts as slower than that, or faster, when rows are ranked
    tb_path path;    // a row leaves itself out, so a kernel's is empty
    int variant;     // a kernel's best plan, which is forced on its launch to spare that the search
} tb_prediction;

static inline double tb_bid(const tb_prediction *prediction) {
    return prediction->seconds * (1 + prediction->handicap);
}

// For a method's own work, which takes no part in its inner problem's handicap.
static inline void tb_add_pass(tb_prediction *prediction, double seconds) {
    if (prediction->handicap != 0)
        prediction->handicap *= prediction->seconds / (prediction->seconds + seconds);
    prediction->seconds += seconds;
}

// A row is a kernel, or a method: that makes simpler problems and hands them back to the table.
struct tb_kernel {
    const char *name;
    unsigned backends;  // dispatch offers the row only to targets that one of these runs on,
    unsigned types;     // only factors that are both of these types,
    unsigned abilities; // and only problems that need no more than this
    const void *config; // the row's own constants

    // Pure.
    tb_prediction (*predict)(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target);

    // Runs the problem on the CPU, or enqueues it on the current device. After TILEBLAS_UNSUPPORTED or
    // TILEBLAS_OUT_OF_MEMORY dispatch tries the next row, unless tb_note_write() has been called.
    tileblas_status (*launch)(const tb_kernel *kernel, const tb_problem *problem, const tb_target *target);
};

static inline bool tb_is_method(const tb_kernel *kernel) {
    return kernel->abilities & TB_CALLS_TABLE;
}

// The refusal of a row that is meant for other types or another operation. Any other says more to a user.
extern const char tb_wrong_kind[];

#define tb_refused(why) ((tb_prediction){.refusal = (why)})
#define tb_takes(time) ((tb_prediction){.seconds = (time)})
#define tb_takes_with(plan, time) ((tb_prediction){.seconds = (time), .variant = (plan)})

// Whether `x` says more than `y`: it bids less, or its refusal is more telling.
static inline bool tb_is_better(const tb_prediction *x, const tb_prediction *y) {
    if (x->refusal)
        return y->refusal == tb_wrong_kind;
    return y->refusal || tb_bid(x) < tb_bid(y);
}

// The abilities that the problem needs.
unsigned tb_needs(const tb_problem *problem);

// Asks the row, unless its types and abilities settle it.
tb_prediction tb_ask(const tb_kernel *kernel, const tb_problem *problem, unsigned needs,
                     const tb_target *target);

// The table as a method sees it: the rows before its own, so that recursion ends.
typedef struct tb_table {
    tb_prediction (*predict)(const tb_problem *problem, const tb_target *target);
    tileblas_status (*run)(const tb_problem *problem, const tb_target *target);
    size_t end;               // 0 for the whole table
    tb_path wanted;           // if not empty, where the problem has to go
    tileblas_backend backend; // whose rows; DEFAULT for the device's own
} tb_table;

// The rows that each directory adds to the table.
typedef struct tb_kernel_list {
    const tb_kernel *rows;
    size_t count;
} tb_kernel_list;

extern const tb_kernel_list tb_cpu_kernels, tb_sm90_kernels, tb_sm100_kernels, tb_tiled_kernels,
    tb_tiny_kernels, tb_tailored_kernels, tb_dots_kernels, tb_outer_kernels, tb_plain_kernels,
    tb_split_k_method, tb_repack_method, tb_planes_methods, tb_residues_method, tb_mirror_method,
    tb_two_terms_method, tb_solve_method, tb_halves_method, tb_cublaslt_kernels, tb_decode_method,
    tb_swiglu_method;

// Our back end for a device: SM90, SM100, or DEFAULT if we have no kernels of our own for it.
static inline tileblas_backend tb_native_backend(const tb_device *device) {
    if (device->capability == 90)
        return TILEBLAS_BACKEND_SM90;
    return device->capability == 100 || device->capability == 103 ? TILEBLAS_BACKEND_SM100
                                                                  : TILEBLAS_BACKEND_DEFAULT;
}

// Our kernels have not run on Blackwell, so there they are chosen unasked only once the self-test has passed.
static inline bool tb_awaits_selftest(const tb_device *device) {
    return device && tb_native_backend(device) == TILEBLAS_BACKEND_SM100 && !device->passed_selftest;
}
