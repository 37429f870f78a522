/* A tile of two rows first lists the steps of the depth at which either is not zero, and then takes only those. So low
 * a tile loads many weights for what it does, and they must come from L1: the depth is cut into slices, between which
 * the sums wait in scratch. One row would skip more, but wait for its loads.
 *
 * The weights are packed as for the direct product, which is what the targets that cannot find zeros run. */
#include "kernels/kinds/sparse.h"

#include <math.h>

#include "ir/zeros.h"
#include "kernels/kinds/product.h"

/* A step of a slice is listed in a byte. */
enum { HEIGHT = 2, LEAST_ROWS = 12, LEAST_DEPTH = 16, BLOCK_ROWS = 100, LONGEST_SLICE = 240 };
/* Of a row's zeros, those that its neighbour has too. */
static const double SHARED_ZEROS = 0.7;

/* How one target covers the columns and the depth, and what that takes for each row. */
typedef struct {
    int64_t vectors, tail_columns, slices, slice_depth;
    double cycles;
} tiling;

static double share_of_steps(const kernel_plan *plan) {
    return 1 - SHARED_ZEROS * ir_share_of_zeros(ir_input(plan->anchor, 0));
}

/* On a core that starts nearly two multiply-adds a cycle, and waits over four cycles for a sum. */
static double tile_cycles(int64_t vectors, double steps, int64_t slices) {
    double sums = (double)(HEIGHT * vectors);
    return vectors ? steps * fmax(sums * 0.54, 4.6) + (double)slices * (6 + sums) : 0;
}

static tiling tiling_of(const kernel_target *target, const tile_problem *problem, double share, int64_t width,
                        int64_t tail_columns) {
    int64_t lanes = target->lanes, depth = problem->depth.constant, tail = ir_round_up(tail_columns, lanes);
    int64_t room = target->core->l1_bytes / (ir_max(width, tail) * (int64_t)sizeof(float));
    int64_t longest = ir_min(ir_max(room / lanes, 1) * lanes, LONGEST_SLICE), slices = ir_divide_up(depth, longest);
    int64_t slice_depth = ir_round_up(ir_divide_up(depth, slices), lanes);
    int64_t whole = (problem->columns.constant - tail_columns) / width;
    double listing = (double)depth * 0.4 + 8 * (double)slices, steps = share * (double)depth;
    double cycles =
        (double)whole * tile_cycles(width / lanes, steps, slices) + tile_cycles(tail / lanes, steps, slices);
    return (tiling){width / lanes, tail_columns, slices, slice_depth, (listing + cycles) / HEIGHT};
}

/* Tiles are whole panels. The columns that are left make a tile of their own, or join the last. */
static tiling best_tiling(const kernel_plan *plan, const kernel_target *target) {
    tile_problem problem = product_matrix(plan);
    int64_t columns = problem.columns.constant, most = (int64_t)target->registers * 3 / 4 / HEIGHT * target->lanes;
    double share = share_of_steps(plan);
    tiling best = {.cycles = HUGE_VAL};
    for (int64_t width = KERNEL_PANEL; width <= most; width += KERNEL_PANEL)
        for (int64_t tail = columns % width; tail <= ir_min(columns, most); tail += width) {
            tiling next = tiling_of(target, &problem, share, width, tail);
            if (next.cycles < best.cycles) best = next;
        }
    return best;
}

/* Zero times an infinity is not zero. */
static bool is_finite(const ir_value *weights) {
    const float *numbers = weights->data;
    for (int64_t i = 0, count = kernel_largest(weights); i < count; i++)
        if (!isfinite(numbers[i])) return false;
    return true;
}

static bool applies(const kernel_plan *plan) {
    const kernel_options *options = plan->options;
    tile_problem problem = product_matrix(plan);
    if (!options->lead->finds_zeros || options->optimize_size || options->keeps_time) return false;
    if (plan->element != IR_FLOAT32 || options->weight_type != WEIGHTS_FLOAT32) return false;
    return problem.depth.constant >= LEAST_DEPTH && problem.columns.constant > KERNEL_PANEL &&
           size_high(product_rows(plan)) >= LEAST_ROWS && share_of_steps(plan) < 1 &&
           is_finite(ir_input(plan->anchor, 1));
}

/* Its cycles over the direct product's, on the lead target. */
static double relative_cost(const kernel_plan *plan) {
    const kernel_target *lead = plan->options->lead;
    tile_problem problem = product_matrix(plan);
    int64_t products = problem.depth.constant * ir_round_up(problem.columns.constant, lead->lanes);
    return best_tiling(plan, lead).cycles / ((double)products / lead->rate);
}

void sparse_offer(const kernel_plan *plan, kernel_choice *choice, double direct) {
    if (applies(plan)) kernel_offer(plan->context, choice, direct * relative_cost(plan), "sparse");
}

static void set_for(kernel_plan *plan, const kernel_target *target, const char *name, int64_t value) {
    kernel_set_for(plan, target, ir_int_attribute(plan->context, name, value));
}

/* Scratch has the sums that wait, and then the lists: one for each slice and tile, with its length before it. */
static void fit_target(kernel_plan *plan, const kernel_target *target, int64_t tiles) {
    tiling best = best_tiling(plan, target);
    int64_t widest = ir_max(best.vectors * target->lanes, ir_round_up(best.tail_columns, target->lanes));
    int64_t waiting = best.slices > 1 ? tiles * HEIGHT * widest * (int64_t)sizeof(float) : 0;
    set_for(plan, target, "sparse_vectors", best.vectors);
    set_for(plan, target, "sparse_tail", best.tail_columns);
    set_for(plan, target, "slice_depth", best.slice_depth);
    set_for(plan, target, "lists_start", waiting);
    plan->scratch_bytes = ir_max(plan->scratch_bytes, waiting + best.slices * tiles * (best.slice_depth + 1));
}

static void fit(kernel_plan *plan) {
    tile_problem problem = product_matrix(plan);
    int64_t tiles = ir_divide_up(ir_min(BLOCK_ROWS, size_high(product_rows(plan))), HEIGHT);
    product_fit(plan, &problem, 1, BLOCK_ROWS);
    kernel_set_int(plan, "block_tiles", tiles);
    plan->cycles *= relative_cost(plan);
    plan->scratch_bytes = 0;
    for (int i = 0; i < plan->targets.count; i++)
        if (plan->targets.items[i]->finds_zeros) fit_target(plan, plan->targets.items[i], tiles);
}

void sparse_plan(kernel_plan *plan) {
    plan->template_name = "sparse";
    plan->fit = fit;
}
