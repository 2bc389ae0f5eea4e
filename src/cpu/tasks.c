#include "cpu/tasks.h"

enum {
    PACKING_COST = 16,    // of one element, in multiply-adds
    UNEVEN_TASKS = 4,     // for each thread, where tasks differ in size
    LARGE_TASK = 1 << 20, // elements of d, beyond which cutting finer costs next to nothing
    WIDE_SHARE = 128,     // lines of a triangle's other factor that keep one thread efficient
};

// Writing the output counts as a few steps of k, so that empty groups weigh something too.
static double work_of(const tb_problem *p) {
    return (double)p->m * (double)p->n * ((double)(p->k + PACKING_COST));
}

static int64_t part_size(int64_t total, int64_t parts, int64_t unit) {
    return tb_round_up(tb_ceil_div(total, parts), unit);
}

// The grid of at most `parts` tasks whose largest is quickest, counting what each has to pack.
static void cut_matrix(const tb_cpu_plan *plan, int64_t parts, bool cuts_rows, bool cuts_cols,
                       tb_grid *grid) {
    int64_t m = plan->problem.m, n = plan->problem.n;
    double best = 0;
    for (int64_t down = 1; down <= (cuts_rows ? parts : 1); down++) {
        int64_t rows = part_size(m, down, plan->a.packing.width);
        int64_t cols = part_size(n, cuts_cols ? parts / down : 1, plan->b.packing.width);
        double cost = (double)(rows + PACKING_COST) * (double)(cols + PACKING_COST);
        if (down == 1 || cost <= best) {
            best = cost;
            grid->rows = rows;
            grid->cols = cols;
        }
    }
    grid->down = tb_ceil_div(m, grid->rows);
    grid->across = tb_ceil_div(n, grid->cols);
}

// Slices across the other factor are all equally long, and are the only ones that work in place.
static void cut_triangular(const tb_cpu_plan *plan, int64_t threads, tb_grid *grid) {
    bool is_a = plan->a.packing.triangular;
    const tb_problem *p = &plan->problem;
    bool in_place = (is_a ? p->b.data : p->a.data) == p->d.data;
    if (in_place || (is_a ? p->n : p->m) >= WIDE_SHARE * threads)
        cut_matrix(plan, threads, !is_a, is_a, grid);
    else
        cut_matrix(plan, UNEVEN_TASKS * threads, true, true, grid);
}

// `share` is the part of the whole problem's work that the list's plan covers.
static tb_grid make_grid(const tb_task_list *list, double share) {
    const tb_problem *p = &list->plan.problem;
    int64_t threads = list->threads;
    tb_grid grid = {p->count, p->m, p->n, 1, 1, 1};
    if (threads == 1)
        return grid;
    grid.matrices = tb_max(1, p->count / (threads * UNEVEN_TASKS));
    if (p->form == TB_TRIANGULAR) {
        cut_triangular(&list->plan, threads, &grid);
    } else if (share == 1 && p->count == 1) {
        int64_t rounds = tb_min(tb_max(p->m * p->n / (threads * LARGE_TASK), 1), UNEVEN_TASKS);
        cut_matrix(&list->plan, rounds * threads, true, true, &grid);
    } else if (p->count % threads) {
        double parts = share * (double)(threads * UNEVEN_TASKS) / (double)p->count;
        cut_matrix(&list->plan, 1 + (int64_t)parts, true, true, &grid);
    }
    grid.count = tb_ceil_div(p->count, grid.matrices) * grid.down * grid.across;
    return grid;
}

static void start_grid(tb_task_list *list, const tb_problem *part, double share) {
    tb_plan_for_cpu(list->isa, part, &list->plan);
    list->grid = make_grid(list, share);
    list->next_task = 0;
}

// The rows after the last group of TB_RAGGED_M count as one more group.
static bool start_next_group(tb_task_list *list) {
    const tb_problem *whole = list->problem;
    bool in_rows = whole->form == TB_RAGGED_M;
    while (list->next_group < whole->count + in_rows) {
        int64_t group = list->next_group++, left = (in_rows ? whole->m : whole->k) - list->next_line;
        tb_range range = {list->next_line,
                          group < whole->count ? tb_group_size(whole->group_sizes[group], left) : left};
        list->next_line += range.size;
        if (range.size == 0 && in_rows)
            continue;
        tb_problem part = tb_problem_group(whole, group, range);
        start_grid(list, &part, work_of(&part) / work_of(whole));
        return true;
    }
    return false;
}

void tb_list_tasks(const tb_isa *isa, const tb_problem *problem, int threads, tb_task_list *list) {
    list->isa = isa;
    list->problem = problem;
    list->threads = threads;
    list->next_group = list->next_line = list->next_task = list->grid.count = 0;
    if (!tb_is_ragged(problem))
        start_grid(list, problem, 1);
}

bool tb_next_task(tb_task_list *list, tb_task *task) {
    if (list->next_task == list->grid.count && !(tb_is_ragged(list->problem) && start_next_group(list)))
        return false;
    const tb_problem *p = &list->plan.problem;
    const tb_grid *grid = &list->grid;
    int64_t index = list->next_task++;
    // The longest tasks of a triangle go first.
    if (p->form == TB_TRIANGULAR && p->lower)
        index = grid->count - 1 - index;
    int64_t band = index / grid->across;
    *task = (tb_task){tb_slice((tb_range){0, p->count}, band / grid->down * grid->matrices, grid->matrices),
                      tb_slice((tb_range){0, p->m}, band % grid->down * grid->rows, grid->rows),
                      tb_slice((tb_range){0, p->n}, index % grid->across * grid->cols, grid->cols)};
    return true;
}
