#include "emit/kinds/tile.h"

enum {
    MOST_VECTORS = 12,
    MOST_HEIGHT = 14,
    PREFETCH_FROM_BYTES = 32 * 1024,
    LEAST_BLOCK_ROWS = 24,
};

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t round_up(int64_t number, int64_t step) {
    return (number + step - 1) / step * step;
}

/* The accumulators, the narrower of the two operands' slices, and one value of the other must all be in registers. */
static bool fits(const emit_target *target, int64_t height, int64_t vectors) {
    int64_t operands = target->hoists_loads ? height + vectors : smaller(height, vectors) + 1;
    return height * vectors <= target->registers * 3 / 4 &&
           height * vectors + operands + !target->has_fma <= target->registers;
}

static int64_t height_for(const emit_target *target, int64_t vectors) {
    int64_t height = MOST_HEIGHT;
    while (height && !fits(target, height, vectors)) height--;
    return height;
}

/* Cycles for each vector of results and step of depth, on a core that starts two multiply-adds and two loads a cycle
 * and waits four cycles for a sum. Wide loads from beyond L1 cost double. */
static double tile_cost(const emit_target *target, int64_t vectors, int64_t rows) {
    int64_t most = height_for(target, vectors);
    if (!most) return 1e9;
    int64_t tiles = (rows + most - 1) / most;
    double height = (double)rows / (double)tiles, width = (double)vectors;
    double arithmetic = height * width / 2, loads = height / 2 + width * target->lanes / 8;
    double cycles = arithmetic > loads ? arithmetic : loads;
    return ((cycles > 4 ? cycles : 4) + loads / 16) / (height * width);
}

static void tune(kernel_plan *plan, const emit_target *target) {
    const tile_problem *problem = plan->detail;
    int64_t columns = size_high(problem->columns), rows = problem->rows > 0 ? problem->rows : 1;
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
    plan->has_tasks = plan->can_work_in_place = true;
    kernel_set_size(plan, "depth", problem->depth);
    kernel_set_size(plan, "columns", problem->columns);
    kernel_set_int(plan, "column_groups", 1);
}

/* With so few columns most lanes would idle, so the vectors run along the depth instead. */
static bool wants_dot_products(const kernel_plan *plan, const tile_problem *problem) {
    int64_t columns = problem->columns.constant;
    return plan->element == IR_FLOAT32 && columns >= 1 && columns <= 4 && problem->run >= 8 * columns;
}

/* The last panel is narrower, but keeps its rows aligned. */
static int64_t panel_width(int64_t columns_left) {
    return columns_left > 8 ? TILE_PANEL : round_up(columns_left, 4);
}

static void pack_matrix(char *to, const char *from, const tile_problem *problem, size_t row_bytes, size_t element,
                        bool as_columns) {
    int64_t columns = problem->columns.constant;
    for (int64_t first = 0; first < columns; first += as_columns ? 1 : TILE_PANEL) {
        size_t width = as_columns ? 1 : (size_t)panel_width(columns - first),
               used = (size_t)smaller((int64_t)width, columns - first);
        for (size_t k = 0; k < (size_t)problem->depth.constant; k++, to += width * element)
            memcpy(to, from + k * row_bytes + (size_t)first * element, used * element);
    }
}

void tile_pack(kernel_plan *plan, const tile_matrices *matrices) {
    const tile_problem *problem = plan->detail;
    bool as_columns = wants_dot_products(plan, problem);
    int64_t columns = problem->columns.constant, tail = columns % TILE_PANEL;
    int64_t padded = as_columns ? columns : columns - tail + panel_width(tail);
    /* A vector may be wider than the last panel's rows, and then reads a little past them. */
    int64_t elements = padded * problem->depth.constant + (tail && !as_columns ? TILE_PANEL : 0);
    size_t element = (size_t)ir_dtype_bytes(plan->element);
    ir_type type = ir_type_of(plan->element, 2, (const int64_t[]){matrices->count, elements});
    char *packed = ir_allocate(plan->context, (size_t)ir_type_bytes(&type), 1);
    for (int64_t i = 0; i < matrices->count; i++)
        pack_matrix(packed + (size_t)(i * elements) * element,
                    (const char *)matrices->data + (size_t)(i * matrices->matrix_stride) * element, problem,
                    (size_t)matrices->row_stride * element, element, as_columns);
    kernel_read(plan, "w", ir_constant(plan->context, &type, packed), KERNEL_DENSE);
    kernel_set(plan, ir_string_attribute(plan->context, "packing", as_columns ? "columns" : "panels"));
    kernel_set_int(plan, "last_panel", tail ? panel_width(tail) : TILE_PANEL);
    kernel_set_int(plan, "prefetches",
                   elements * (int64_t)element >= PREFETCH_FROM_BYTES && !plan->options->optimize_size);
}

void tile_read(kernel_plan *plan, ir_value *weights, int dense_axes) {
    kernel_read(plan, "w", weights, dense_axes);
    kernel_set(plan, ir_string_attribute(plan->context, "packing", "none"));
}

/* Weights that stay in L2 can pass by a block that stays in L1. Larger ones should pass as seldom as possible. */
int64_t tile_block_rows(const kernel_plan *plan, int64_t row_bytes) {
    const tile_problem *problem = plan->detail;
    int64_t weight_bytes = size_high(size_multiply(size_multiply(problem->depth, problem->columns), size_of(4)));
    if (weight_bytes <= TILE_L1_BYTES) return LEAST_BLOCK_ROWS;
    int64_t rows = (weight_bytes <= TILE_L2_BYTES ? TILE_L1_BYTES : TILE_L2_BYTES) / (row_bytes > 0 ? row_bytes : 1);
    return rows > LEAST_BLOCK_ROWS ? rows : LEAST_BLOCK_ROWS;
}

ir_size tile_split(kernel_plan *plan, ir_size extent, int64_t block, int64_t other_tasks) {
    const tile_problem *problem = plan->detail;
    int64_t threads = kernel_threads(plan);
    ir_size blocks = size_divide_up(extent, size_of(block));
    if (threads == 1 || size_low(size_multiply(blocks, size_of(other_tasks))) >= 8 * threads) return blocks;
    if (size_high(problem->columns) >= threads * 4 * TILE_PANEL) {
        kernel_set_int(plan, "column_groups", threads);
        return blocks;
    }
    return size_multiply(size_divide_up(blocks, size_of(threads)), size_of(threads));
}

void tile_block_product(kernel_plan *plan, ir_size rows, int64_t batches) {
    const tile_problem *problem = plan->detail;
    int64_t block_rows = tile_block_rows(plan, size_high(size_multiply(problem->depth, size_of(4))));
    kernel_set_size(plan, "row_blocks", tile_split(plan, rows, block_rows, batches));
}

void tile_block_row(kernel_plan *plan, ir_size width) {
    tile_problem problem = *(const tile_problem *)plan->detail;
    problem.rows = size_high(width);
    plan->detail = ir_copy(plan->context, &problem, sizeof problem);
    kernel_set_int(plan, "column_groups", 1);
    kernel_set_int(plan, "row_blocks", 1);
}
