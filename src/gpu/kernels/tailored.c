#include "gpu/kernels/tailored.h"

#include "core/error.h"
#include "gpu/costs.h"
#include "gpu/runtime/launch.h"

TB_DECLARE_IMAGE(tb_tailored_image);

// What a block gets: one tile, m x n in down x across patches, of several matrices.
typedef struct cut {
    int warps;
    int64_t matrices, down, across;
    int64_t m, n, depth; // the last is a stage's
    bool is_apart;       // as in tb_tailored_params
} cut;

static int64_t summed_depth(const tb_problem *p) {
    return p->slice_k ? p->slice_k : p->k;
}

// ---- Shared memory ----

enum { BOX_ALIGNMENT = 128, LONGEST_BOX_SIDE = 256, POINTER_BYTES = TB_TAILORED_VIEWS * sizeof(int64_t) };

// A block's part of a view, turned so that its rows are the lines in shared memory.
typedef struct part {
    tileblas_matrix view;
    bool is_turned;
    int64_t lines, length;
} part;

// A factor keeps its layout.
static part part_of(const tb_problem *p, const cut *c, int which) {
    const tileblas_matrix *view = (const tileblas_matrix *[]){&p->a, &p->b, &p->c, &p->d}[which];
    int64_t rows = which == TB_TAILORED_B ? c->depth : c->m, cols = which == TB_TAILORED_A ? c->depth : c->n;
    if (which >= TB_TAILORED_C || tb_is_denser_along_rows(view))
        return (part){*view, false, rows, cols};
    return (part){tb_view_transposed(*view), true, cols, rows};
}

// The lanes that use shared memory together cover `run` neighbours in each of a few lines. With a pitch that
// is an odd number of runs, they meet no bank twice.
static int64_t pitch_for(int64_t length, int64_t run) {
    return (tb_ceil_div(length, run) | 1) * run;
}

static bool is_run(const part *x, const cut *c) {
    const tileblas_matrix *v = &x->view;
    return v->col_stride == 1 && v->row_stride == v->cols && x->length == v->cols && !tb_is_by_pointers(v) &&
           (c->matrices == 1 || (x->lines == v->rows && v->batch_stride == v->rows * v->cols)) &&
           ((uintptr_t)v->data & (uintptr_t)(tb_dtype_size(v->dtype) - 1)) == 0;
}

static bool has_boxes(const tileblas_matrix *view) {
    return view->col_stride == 1 && tb_tma_can_map(view);
}

// A run cannot be padded, so boxes are better where its lines would all begin in the same few banks.
static tb_tailored_route route_for(const part *x, const cut *c, int64_t pitch, bool can_box, bool conflicts) {
    int64_t size = tb_dtype_size(x->view.dtype);
    can_box = can_box && tb_max(x->lines, size == 16 ? 2 * pitch : pitch) <= LONGEST_BOX_SIDE;
    tb_tailored_way way = can_box ? TB_AS_BOXES : TB_BY_WALK;
    if (is_run(x, c) && !(can_box && conflicts)) {
        way = TB_AS_RUN;
        pitch = x->length;
    }
    int64_t slots = x->lines * pitch;
    tb_slots place = {.matrix =
                          (int32_t)(way == TB_AS_BOXES ? tb_round_up(slots, BOX_ALIGNMENT / size) : slots),
                      .row = x->is_turned ? 1 : (int32_t)pitch,
                      .col = x->is_turned ? (int32_t)pitch : 1};
    return (tb_tailored_route){way, place, (int32_t)(slots * size)};
}

static tb_tailored_route factor_route(const tb_problem *p, const cut *c, int which) {
    part x = part_of(p, c, which);
    bool along_k = x.is_turned == (which == TB_TAILORED_B);
    int64_t run = along_k ? TB_TAILORED_FRAGMENT_K : 32 / tb_dtype_size(x.view.dtype);
    return route_for(&x, c, pitch_for(x.length, run), has_boxes(&x.view), x.length % (4 * run) == 0);
}

// TMA stores whole units of 16 bytes, even at a row's end. A box that is wider than its tile would overwrite
// the next.
static tb_tailored_route output_route(const tb_problem *p, const cut *c) {
    part d = part_of(p, c, TB_TAILORED_D);
    if (!has_boxes(&p->d) || !tb_has_aligned_rows(&p->d))
        return route_for(&d, c, pitch_for(c->n, 1), false, false);
    return route_for(&d, c, c->n == p->n ? pitch_for(c->n, TB_TAILORED_FRAGMENT_COLS) : c->n, true,
                     c->n % 16 == 0);
}

// c lies where d will, so it goes d's way if it is laid out alike, and is walked over if not.
static bool can_follow_d(const tb_problem *p, tb_tailored_way way) {
    if (way == TB_AS_BOXES)
        return has_boxes(&p->c);
    return p->c.row_stride == p->d.row_stride && p->c.col_stride == p->d.col_stride &&
           p->c.batch_stride == p->d.batch_stride && ((uintptr_t)p->c.data - (uintptr_t)p->d.data) % 16 == 0;
}

// The first slot after a view's, and any shift of its run, where a box could begin.
static int32_t slot_after(const tb_tailored_route *route, const cut *c, int64_t size) {
    int64_t shift = route->way == TB_AS_RUN ? 16 / size - 1 : 0;
    return (int32_t)tb_round_up(route->slots.first + c->matrices * route->slots.matrix + shift,
                                BOX_ALIGNMENT / size);
}

// Fills in the routes and slots, and returns a block's bytes of shared memory.
static int64_t place(const tb_problem *p, const cut *c, tb_tailored_params *t) {
    int64_t size = tb_dtype_size(p->a.dtype);
    tb_tailored_route a = factor_route(p, c, TB_TAILORED_A), b = factor_route(p, c, TB_TAILORED_B),
                      d = output_route(p, c);
    b.slots.first = slot_after(&a, c, size);
    int32_t stage = slot_after(&b, c, size);
    d.slots.first = c->is_apart ? stage : 0;
    t->routes[TB_TAILORED_A] = a;
    t->routes[TB_TAILORED_B] = b;
    t->routes[TB_TAILORED_C] = t->routes[TB_TAILORED_D] = d;
    t->routes[TB_TAILORED_C].way = can_follow_d(p, d.way) ? d.way : TB_BY_WALK;
    t->stage_slots = c->depth < summed_depth(p) ? stage : 0;
    t->slots = (int32_t)tb_max(stage + t->stage_slots, slot_after(&d, c, size));
    return t->slots * size + (p->batching == TB_POINTERS ? c->matrices * POINTER_BYTES : 0);
}

// Of shared memory, where an SM has as many blocks as its registers allow.
static int64_t room_for(int warps) {
    enum { STATIC_BYTES = 128 };
    return TB_SM_SHARED_BYTES * warps / TB_TAILORED_SM_WARPS - TB_SYSTEM_SHARED_BYTES - STATIC_BYTES;
}

// A walk needs a thread for each element of a line.
static bool fits(const tb_problem *p, const cut *c) {
    tb_tailored_params t;
    return tb_max(tb_max(c->m, c->n), c->depth) <= 32 * c->warps && place(p, c, &t) <= room_for(c->warps);
}

// ---- Cutting ----

static int64_t fragment_rows(const tb_problem *p) {
    return TB_TAILORED_FRAGMENT_ROWS(tb_dtype_is_complex(p->a.dtype));
}

// Of the fewest pieces of at most `longest`, as alike as whole units let them be.
static int64_t piece_of(int64_t length, int64_t longest, int64_t unit) {
    return tb_min(tb_round_up(tb_ceil_div(length, tb_ceil_div(length, longest)), unit), length);
}

// Each warp has one patch, and a tile has `down` of them above one another.
static cut cut_in_patches(const tb_problem *p, int warps, int matrices, int down) {
    int64_t rows = fragment_rows(p), cols = TB_TAILORED_FRAGMENT_COLS;
    cut c = {warps, matrices, down, warps / matrices / down, .depth = summed_depth(p)};
    c.m = piece_of(p->m, rows * TB_TAILORED_DOWN * c.down, rows);
    c.n = piece_of(p->n, cols * TB_TAILORED_ACROSS * c.across, cols);
    return c;
}

// The lines that all tiles fetch. The fragments of the largest patch settle a tie.
static int64_t burden_of(const tb_problem *p, const cut *c) {
    return tb_ceil_div(p->n, c->n) * p->m + tb_ceil_div(p->m, c->m) * p->n +
           tb_ceil_div(c->m, fragment_rows(p) * c->down) *
               tb_ceil_div(c->n, TB_TAILORED_FRAGMENT_COLS * c->across);
}

static cut cut_for_warps(const tb_problem *p, int warps, int matrices) {
    cut best = cut_in_patches(p, warps, matrices, 1);
    for (int down = 2; down * matrices <= warps; down *= 2) {
        cut c = cut_in_patches(p, warps, matrices, down);
        best = burden_of(p, &c) < burden_of(p, &best) ? c : best;
    }
    return best;
}

// Starting and ending a block takes some 5000 clocks, which its bytes have to be worth. So it gets as many
// whole products as there is room for, if that gives every warp a patch. Else it has no matrices.
static cut cut_in_turns(const tb_problem *p, int warps, int64_t most_matrices) {
    cut c = {warps,
             .down = tb_ceil_div(p->m, fragment_rows(p) * TB_TAILORED_DOWN),
             .across = tb_ceil_div(p->n, TB_TAILORED_FRAGMENT_COLS * TB_TAILORED_ACROSS),
             .m = p->m,
             .n = p->n,
             .depth = summed_depth(p),
             .is_apart = true};
    int64_t elements = (c.m + c.n) * c.depth + c.m * c.n, patches = c.down * c.across;
    c.matrices = tb_min(tb_min(room_for(warps) / tb_dtype_size(p->a.dtype) / elements, most_matrices), 32);
    while (c.matrices * patches >= warps && !fits(p, &c))
        c.matrices--;
    return c.matrices * patches >= warps ? c : (cut){0};
}

// One tile to a block, with k in as few stages as fit.
static cut cut_in_stages(const tb_problem *p, int warps) {
    cut c = cut_for_warps(p, warps, 1);
    if (fits(p, &c))
        return c;
    int64_t step = TB_TAILORED_FRAGMENT_K,
            deepest = room_for(warps) / (2 * (c.m + c.n) * tb_dtype_size(p->a.dtype));
    c.depth = tb_min(tb_min(deepest, 32 * warps), c.depth - 1) / step * step;
    while (c.depth > step && !fits(p, &c))
        c.depth -= step;
    c.depth = piece_of(summed_depth(p), tb_max(c.depth, step), step);
    return c;
}

// The cut with the most whole products to a block, as long as the blocks still fill the GPU.
static cut cut_for(const tb_problem *p, int warps, const tb_device *device) {
    int64_t most_matrices = tb_max(p->count * warps / (TB_TAILORED_SM_WARPS * device->sm_count), 1);
    cut in_turns = cut_in_turns(p, warps, most_matrices);
    for (int matrices = warps; matrices > tb_max(in_turns.matrices, 1); matrices /= 2) {
        if (matrices > most_matrices)
            continue;
        cut c = cut_for_warps(p, warps, matrices);
        if (c.m == p->m && c.n == p->n && fits(p, &c))
            return c;
    }
    return in_turns.matrices ? in_turns : cut_in_stages(p, warps);
}

// ---- The time of a launch, and from that the warps of a block ----

static double count_tiles(const tb_problem *p, const cut *c) {
    return (double)(tb_ceil_div(p->m, c->m) * tb_ceil_div(p->n, c->n));
}

static double count_blocks(const tb_problem *p, const cut *c) {
    return count_tiles(p, c) * (double)(tb_ceil_div(p->count, c->matrices) * tb_slice_count(p));
}

// For which a mean block keeps its SM busy.
static double block_clocks(const tb_problem *p, const cut *c, const tb_tailored_route *routes,
                           const tb_device *device) {
    const struct tb_tailored_costs *costs = &tb_costs_of(device)->tailored;
    double rows = (double)p->m / (double)tb_ceil_div(p->m, c->m),
           cols = (double)p->n / (double)tb_ceil_div(p->n, c->n);
    double k = (double)summed_depth(p), steps = (double)tb_ceil_div(summed_depth(p), TB_TAILORED_FRAGMENT_K);
    const double elements[] = {rows * k, k * cols, p->c.data ? rows * cols : 0, rows * cols};
    double moving = 0;
    for (int i = 0; i < TB_TAILORED_VIEWS; i++) {
        double walking = i < TB_TAILORED_C ? costs->factor_walk_clocks : costs->walk_clocks;
        moving += elements[i] * (costs->byte_clocks * (double)tb_dtype_size(p->a.dtype) +
                                 (routes[i].way == TB_BY_WALK ? walking : 0));
    }

    double sums = (double)tb_round_up(p->m, fragment_rows(p)) *
                  (double)tb_round_up(p->n, TB_TAILORED_FRAGMENT_COLS) / count_tiles(p, c);
    double flops = (tb_dtype_is_complex(p->a.dtype) ? 8 : 2) * sums * steps * (double)TB_TAILORED_FRAGMENT_K;
    bool widens = p->a.dtype == TILEBLAS_F32 || p->a.dtype == TILEBLAS_C64;
    double math = (widens ? costs->widened_math : costs->math) * flops * device->sm_count * device->clock_hz /
                  tb_peak_flops(device, TILEBLAS_F64, false);
    double patch =
        costs->patch_clocks + costs->stage_clocks * ceil(k / (double)c->depth) + costs->step_clocks * steps;
    return (double)c->matrices * (math + moving + (double)(c->down * c->across) * patch);
}

static double seconds_of(const tb_problem *p, const cut *c, const tb_device *device) {
    const struct tb_tailored_costs *costs = &tb_costs_of(device)->tailored;
    tb_tailored_params t;
    (void)place(p, c, &t);
    double busy = block_clocks(p, c, t.routes, device), per_sm = ceil(count_blocks(p, c) / device->sm_count);
    double waits = (double)(tb_ceil_div(summed_depth(p), c->depth) - 1 + (p->c.data && !c->is_apart));
    int64_t walked_lines = (t.routes[TB_TAILORED_A].way == TB_BY_WALK ? c->m : 0) +
                           (t.routes[TB_TAILORED_B].way == TB_BY_WALK ? c->n : 0);
    double walking = costs->lone_walk_clocks * (double)(walked_lines * summed_depth(p)) / (32 * c->warps);
    // An SM has four tensor cores.
    double alone = costs->life_clocks + walking + costs->wait_clocks * waits +
                   costs->lone_work * busy * fmax(4.0 / c->warps, 1);
    double waves = ceil(per_sm * c->warps / (double)TB_TAILORED_SM_WARPS);
    double clocks = tb_overlapped(per_sm * busy, waves * alone);
    double traffic = tb_traffic_seconds(tb_problem_bytes(p), costs->share_of_bandwidth, device);
    // Blocks run in step only at first. Later, some move data while others multiply.
    double exposed =
        (costs->exposed_traffic * traffic + tb_write_seconds(&costs->writes, p, device)) / sqrt(waves);
    return costs->start_seconds + costs->miss_seconds * tb_miss_rate(p, device) + exposed +
           tb_overlapped(clocks / device->clock_hz, traffic);
}

// The variant of a forced plan is the number of warps. For any other, `best` is left alone.
static double plan(const tb_problem *p, const tb_target *target, cut *best) {
    enum { FEWEST_WARPS = 2, MOST_WARPS = 8 };
    double least = INFINITY;
    for (int warps = FEWEST_WARPS; warps <= MOST_WARPS; warps *= 2) {
        if (!tb_is_open(target->forced.variant, warps))
            continue;
        cut c = cut_for(p, warps, target->device);
        double seconds = seconds_of(p, &c, target->device);
        if (seconds < least) {
            least = seconds;
            *best = c;
        }
    }
    return least;
}

// ---- The row ----

static tb_prediction predict(const tb_kernel *kernel, const tb_problem *p, const tb_target *target) {
    (void)kernel;
    if (tb_needs_fp32_sums(p))
        return tb_refused(tb_wrong_kind);
    if (!tb_schedule_fits(p, fragment_rows(p), TB_TAILORED_FRAGMENT_COLS))
        return tb_refused(TB_TOO_LARGE_TO_SCHEDULE);
    cut c = {0};
    double seconds = plan(p, target, &c);
    return c.warps ? tb_takes_with(c.warps, seconds) : tb_refused(tb_wrong_kind);
}

static tileblas_status describe_view(tb_tailored_params *t, const cut *c, int which, tb_walk *walk) {
    const tb_tailored_route *route = &t->routes[which];
    part x = part_of(&t->problem, c, which);
    tileblas_matrix view = x.is_turned ? tb_view_transposed(x.view) : x.view;
    tb_slots slots = route->slots;
    slots.first = 0; // the kernel adds it, with the shift of a run
    *walk = tb_make_walk(&view, x.is_turned ? x.length : x.lines, x.is_turned ? x.lines : x.length, slots,
                         32 * c->warps);
    if (route->way != TB_AS_BOXES)
        return TILEBLAS_OK;
    return tb_make_tensor_map(&t->maps[which], &x.view, TB_MAP_UNSWIZZLED, (int)x.lines,
                              route->box_bytes / (int)x.lines);
}

static tileblas_status launch(const tb_kernel *kernel, const tb_problem *p, const tb_target *target) {
    static tb_function functions[] = {
        [TILEBLAS_F64] = {.image = tb_tailored_image, .name = "tb_tailored_f64"},
        [TILEBLAS_F32] = {.image = tb_tailored_image, .name = "tb_tailored_f32"},
        [TILEBLAS_C128] = {.image = tb_tailored_image, .name = "tb_tailored_c128"},
        [TILEBLAS_C64] = {.image = tb_tailored_image, .name = "tb_tailored_c64"},
    };
    enum { BAND_ROWS = 1024 };
    cut c = {0};
    (void)plan(p, target, &c);
    if (!c.warps)
        return tb_fail(TILEBLAS_UNSUPPORTED, "%s has no plan for this product", kernel->name);
    tb_tailored_params t = {.schedule =
                                tb_make_schedule(p, (int32_t)c.m, (int32_t)c.n, BAND_ROWS / (int32_t)c.m),
                            .matrices = (int32_t)c.matrices,
                            .down = tb_make_divisor(c.down),
                            .across = tb_make_divisor(c.across),
                            .depth = (int32_t)c.depth,
                            .is_apart = c.is_apart,
                            .has_epilogue = p->alpha.re != 1 || p->alpha.im != 0 || p->c.data,
                            .problem = *p};
    t.schedule.count = (int32_t)tb_ceil_div(p->count, c.matrices);
    tb_grid grid = {.blocks = (unsigned)count_blocks(p, &c),
                    .threads = 32 * (unsigned)c.warps,
                    .shared_bytes = (size_t)place(p, &c, &t)};
    tb_walk *walks[] = {&t.a, &t.b, &t.c, &t.d};
    for (int which = 0; which < TB_TAILORED_VIEWS; which++)
        TB_TRY(describe_view(&t, &c, which, walks[which]));
    return tb_launch(&functions[p->a.dtype], grid, &t, target);
}

enum { ABILITIES = TB_CAN_READ_SCALARS | TB_CAN_FOLLOW_POINTERS | TB_CAN_MISALIGN_COMPLEX | TB_CAN_SLICE_K };

static const tb_kernel row = {"tailored", TB_ON_OUR_GPUS, TB_BLAS_TYPES, ABILITIES, NULL, predict, launch};

const tb_kernel_list tb_tailored_kernels = {&row, 1};
