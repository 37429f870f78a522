#include "kernels/kinds/tile.h"

#include "ir/base/numbers.h"

enum {
    MOST_VECTORS = 12,
    MOST_HEIGHT = 14,
    LEAST_BLOCK_ROWS = 24,
    ROWS_WORTH_A_PASS = 56, /* over weights that come from beyond L2 */
};

/* The accumulators, the narrower of the two operands' slices, and one value of the other must all be in registers. */
static bool fits(const kernel_target *target, int64_t height, int64_t vectors) {
    int64_t operands = target->hoists_loads ? height + vectors : ir_min(height, vectors) + 1;
    return height * vectors <= target->registers * 3 / 4 &&
           height * vectors + operands + !target->has_fma <= target->registers;
}

static int64_t height_for(const kernel_target *target, int64_t vectors) {
    int64_t height = MOST_HEIGHT;
    while (height && !fits(target, height, vectors)) height--;
    return height;
}

/* Cycles for each vector of results and step of depth, on a core that starts two multiply-adds and two loads a cycle
 * and waits four cycles for a sum. Wide loads from beyond L1 cost double. */
static double tile_cost(const kernel_target *target, int64_t vectors, int64_t rows) {
    int64_t most = height_for(target, vectors);
    if (!most) return 1e9;
    int64_t tiles = (rows + most - 1) / most;
    double height = (double)rows / (double)tiles, width = (double)vectors;
    double arithmetic = height * width / 2, loads = height / 2 + width * target->lanes / 8;
    double cycles = arithmetic > loads ? arithmetic : loads;
    return ((cycles > 4 ? cycles : 4) + loads / 16) / (height * width);
}

static void tune(kernel_plan *plan, const kernel_target *target) {
    const tile_problem *problem = plan->detail;
    kernel_target narrowed = *target;
    if (kernel_operand_named(plan, "factors")) narrowed.registers -= 2; /* for widening the weights */
    target = &narrowed;
    int64_t columns = size_high(problem->columns), rows = ir_max(problem->rows, 1);
    int64_t step = target->lanes == 1 ? 4 : TILE_PANEL / target->lanes, most = target->lanes == 1 ? 4 : 8, best = step;
    for (int64_t vectors = 2 * step; vectors <= most && vectors * target->lanes <= columns; vectors += step)
        if (tile_cost(target, vectors, rows) < tile_cost(target, best, rows)) best = vectors;

    /* A last few columns join the tile before them, if that is quicker than a narrow tile of their own. */
    int64_t width = best * target->lanes, tail = columns % width, rest = (tail + target->lanes - 1) / target->lanes;
    if (tail && columns > width && best + rest <= MOST_VECTORS && width + tail <= TILE_MOST_COLUMNS) {
        double apart = tile_cost(target, best, rows) * (double)best + tile_cost(target, rest, rows) * (double)rest;
        if (tile_cost(target, best + rest, rows) * (double)(best + rest) < apart) tail += width;
    }
    int64_t heights[MOST_VECTORS];
    for (int i = 0; i < MOST_VECTORS; i++) heights[i] = height_for(target, i + 1);
    kernel_set_int(plan, "vectors", best);
    kernel_set_int(plan, "tail_columns", tail);
    kernel_set(plan, ir_ints_attribute(plan->context, "heights", MOST_VECTORS, heights));
}

void tile_plan(kernel_plan *plan, const tile_problem *problem) {
    plan->detail = ir_copy(plan->context, problem, sizeof *problem);
    plan->tune = tune;
    plan->has_tasks = plan->has_light_tasks = plan->can_work_in_place = true;
    kernel_set_size(plan, "depth", problem->depth);
    kernel_set_size(plan, "columns", problem->columns);
    kernel_set_int(plan, "column_groups", 1);
}

/* Weights that stay in L2 can pass by a block that stays in L1. Larger ones should pass as seldom as possible. */
int64_t tile_block_rows(const kernel_plan *plan, int64_t row_bytes) {
    const tile_problem *problem = plan->detail;
    int64_t weight_bytes = size_high(size_multiply(size_multiply(problem->depth, problem->columns), size_of(4)));
    if (weight_bytes <= TILE_L1_BYTES) return LEAST_BLOCK_ROWS;
    int64_t rows = (weight_bytes <= TILE_L2_BYTES ? TILE_L1_BYTES : TILE_L2_BYTES) / ir_max(row_bytes, 1);
    int64_t least = weight_bytes <= TILE_L2_BYTES ? LEAST_BLOCK_ROWS : ROWS_WORTH_A_PASS;
    return ir_max(rows, least);
}

ir_size tile_split(kernel_plan *plan, ir_size extent, int64_t block, int64_t other_tasks) {
    const tile_problem *problem = plan->detail;
    int64_t threads = kernel_threads(plan);
    ir_size blocks = size_divide_up(extent, size_of(block));
    if (threads == 1 || size_low(size_multiply(blocks, size_of(other_tasks))) >= KERNEL_PIECES * threads) return blocks;
    /* Threads that share a row of the result take its cache lines from each other, so that is the second choice. */
    bool has_rows_for_all = size_low(ir_type_count(&plan->anchor->outputs[0]->type)) >=
                                size_high(size_multiply(problem->columns, size_of(threads * ROWS_WORTH_A_PASS))) &&
                            size_low(extent) >= threads;
    if (!has_rows_for_all && size_high(problem->columns) >= threads * 4 * TILE_PANEL) {
        kernel_set_int(plan, "column_groups", threads);
        return blocks;
    }
    return size_multiply(size_divide_up(blocks, size_of(threads)), size_of(threads));
}

void tile_block_product(kernel_plan *plan, ir_size rows, int64_t batches) {
    const tile_problem *problem = plan->detail;
    int64_t block_rows = tile_block_rows(plan, size_high(size_multiply(problem->depth, size_of(4))));
    ir_size blocks = tile_split(plan, rows, block_rows, batches);
    kernel_set_size(plan, "row_blocks", blocks);
    if (kernel_threads(plan) == 1) return;
    /* Nothing is staged here, so the columns can make up a task for every piece. */
    int64_t tasks = ir_max(size_low(size_multiply(blocks, size_of(batches))), 1);
    int64_t groups = ir_min((int64_t)kernel_threads(plan) * KERNEL_PIECES / tasks,
                            size_high(problem->columns) / (2 * (int64_t)TILE_PANEL));
    kernel_set_int(plan, "column_groups", ir_max(groups, 1));
}

void tile_block_row(kernel_plan *plan, ir_size width) {
    tile_problem problem = *(const tile_problem *)plan->detail;
    problem.rows = size_high(width);
    plan->detail = ir_copy(plan->context, &problem, sizeof problem);
    kernel_set_int(plan, "column_groups", 1);
    kernel_set_int(plan, "row_blocks", 1);
}
