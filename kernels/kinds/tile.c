#include "kernels/kinds/tile.h"

#include <inttypes.h>
#include <math.h>

enum {
    MOST_VECTORS = 12,
    MOST_PATCH_BYTES = 8, /* for each step of the depth: a tile's patches are scratch memory */
    LEAST_BLOCK_ROWS = 24,
    ROWS_WORTH_A_PASS = 56, /* over weights that come from beyond L2 */
};

typedef struct {
    const kernel_target *target;
    kernel_registers registers;
    int64_t most_height;
    bool pairs_rows;
} tile_model;

/* A row of a patch takes its gathered bytes too. */
static int64_t most_patch_rows(const kernel_plan *plan, const kernel_dot *dot) {
    int64_t rows = MOST_PATCH_BYTES / dot->patch_bytes;
    if (plan->most_patch_bytes) rows = ir_min(rows, plan->most_patch_bytes / (dot->patch_bytes + 1));
    return dot->pairs_rows ? ir_max(rows / 2 * 2, 2) : ir_max(rows, 1);
}

static tile_model model_of(const kernel_plan *plan, const kernel_target *target) {
    if (plan->words & KERNEL_DOT_WORDS)
        return (tile_model){target, target->dot.registers, most_patch_rows(plan, &target->dot), target->dot.pairs_rows};
    int widening = kernel_operand_named(plan, "factors") ? 2 : 0;
    return (tile_model){
        target, {!target->has_scalars, 1, !target->has_fma + widening}, .most_height = TILE_MOST_HEIGHT};
}

/* The sums, the narrower of the two operands' slices, and one value of the other must all be in registers. */
static int64_t height_for(const tile_model *model, int64_t vectors) {
    kernel_registers each = model->registers;
    int64_t height = model->most_height, registers = model->target->registers, step = model->pairs_rows ? 2 : 1;
    int64_t most_sums = model->target->most_sums ? model->target->most_sums : registers * 3 / 4;
    bool holds_all = model->target->hoists_loads && !model->pairs_rows;
    for (; height; height -= step) {
        int64_t lefts = holds_all || height / step < vectors ? height / step : 1;
        int64_t rights = holds_all || height / step >= vectors ? vectors : 1, sums = height * vectors;
        if (sums <= most_sums && sums + lefts * each.left + rights * each.right + each.spare <= registers) break;
    }
    return height;
}

void tile_offer_heights(kernel_plan *plan) {
    for (int i = 0; i < plan->targets.count; i++) {
        tile_model model = model_of(plan, plan->targets.items[i]);
        int64_t heights[MOST_VECTORS];
        for (int j = 0; j < MOST_VECTORS; j++) heights[j] = height_for(&model, j + 1);
        kernel_set_for(plan, model.target, ir_ints_attribute(plan->context, "heights", MOST_VECTORS, heights));
        if (model.target->has_scalars)
            kernel_set_for(plan, model.target, ir_int_attribute(plan->context, "has_scalars", true));
        if (model.target->has_lanes)
            kernel_set_for(plan, model.target,
                           ir_int_attribute(plan->context, "lane_steps", plan->options->optimize_size ? 1 : 4));
    }
}

/* Cycles for each vector of results and step of depth, on a core that starts two multiply-adds and two loads a cycle
 * and waits four cycles for a sum. Wide loads from beyond L1 cost double. */
static double tile_cost(const tile_model *model, int64_t vectors, int64_t rows) {
    int64_t most = height_for(model, vectors);
    if (!most) return HUGE_VAL;
    int64_t tiles = ir_divide_up(rows, most);
    double height = (double)rows / (double)tiles, width = (double)vectors;
    double arithmetic = height * width / 2, loads = height / 2 + width * model->target->lanes / 8;
    return (fmax(fmax(arithmetic, loads), 4) + loads / 16) / (height * width);
}

/* A tile of floats is whole panels, or with one lane a quarter of one. One of bytes, or in few registers, may
 * be any share of a panel. */
static int64_t choose_vectors(kernel_plan *plan, const tile_model *model, int64_t columns, int64_t rows) {
    int64_t lanes = model->target->lanes, vectors[MOST_VECTORS], count = 0;
    bool is_bytes = plan->words & KERNEL_DOT_WORDS;
    bool is_share = is_bytes || model->target->has_scalars || model->target->most_sums;
    int64_t first = is_share ? 1 : lanes == 1 ? 4 : KERNEL_PANEL / lanes, most = is_share || lanes == 1 ? 4 : 8;
    kernel_choice choice = {KERNEL_TILE, .target = model->target};
    for (int64_t next = first; next == first || (next <= most && next * lanes <= columns);
         next += is_share ? next : first) {
        if (!height_for(model, next)) break;
        vectors[count++] = next;
        kernel_offer(plan->context, &choice, tile_cost(model, next, rows), "%" PRId64 "x%" PRId64,
                     height_for(model, next), next);
    }
    return vectors[kernel_choose(plan, &choice)];
}

double tile_shortness(const kernel_plan *plan, int64_t columns, int64_t rows) {
    tile_model model = model_of(plan, plan->options->lead);
    int64_t lanes = model.target->lanes, step = ir_min(KERNEL_PANEL / lanes, 4);
    double few = HUGE_VAL, many = HUGE_VAL;
    for (int64_t vectors = step; vectors == step || vectors <= ir_min(columns / lanes, 8); vectors += step) {
        few = fmin(few, tile_cost(&model, vectors, ir_max(rows, 1)));
        many = fmin(many, tile_cost(&model, vectors, INT32_MAX));
    }
    return few / many;
}

/* A last few columns join the tile before them, if that is quicker than a narrow tile of their own. */
static int64_t tail_columns(const tile_model *model, int64_t vectors, int64_t columns, int64_t rows) {
    int64_t lanes = model->target->lanes, width = vectors * lanes, tail = columns % width,
            rest = ir_divide_up(tail, lanes);
    if (!tail || columns < width || vectors + rest > MOST_VECTORS || width + tail > TILE_MOST_COLUMNS) return tail;
    double apart = tile_cost(model, vectors, rows) * (double)vectors + tile_cost(model, rest, rows) * (double)rest;
    return tile_cost(model, vectors + rest, rows) * (double)(vectors + rest) < apart ? tail + width : tail;
}

tile_outcome tile_choose(kernel_plan *plan, const tile_problem *problem, int64_t rows) {
    tile_outcome outcome = {0};
    int64_t columns = size_high(problem->columns);
    rows = ir_max(rows, 1);
    tile_offer_heights(plan);
    for (int i = 0; i < plan->targets.count; i++) {
        const kernel_target *target = plan->targets.items[i];
        tile_model model = model_of(plan, target);
        int64_t vectors = choose_vectors(plan, &model, columns, rows),
                height = ir_min(height_for(&model, vectors), rows);
        kernel_set_for(plan, target, ir_int_attribute(plan->context, "vectors", vectors));
        kernel_set_for(plan, target,
                       ir_int_attribute(plan->context, "tail_columns", tail_columns(&model, vectors, columns, rows)));
        outcome.height = ir_max(outcome.height, height);
        outcome.patch_bytes = ir_max(outcome.patch_bytes, height * target->dot.patch_bytes);
        double products = (double)ir_round_up(columns, target->lanes) * (double)size_high(problem->depth);
        if (!i || target == plan->options->lead)
            outcome.cycles = 2 * tile_cost(&model, vectors, rows) * products / target->rate;
    }
    return outcome;
}

void tile_plan(kernel_plan *plan, const tile_problem *problem) {
    plan->has_tasks = plan->has_light_tasks = plan->can_work_in_place = true;
    kernel_set_size(plan, "depth", problem->depth);
    kernel_set_size(plan, "columns", problem->columns);
    kernel_set_int(plan, "panel", KERNEL_PANEL);
}

static int64_t weight_bytes(const tile_problem *problem) {
    return size_high(size_multiply(size_multiply(problem->depth, problem->columns), size_of(4)));
}

/* Weights that stay in L2 can pass by a block that stays in L1. Larger ones should pass as seldom as possible. */
int64_t tile_block_rows(const kernel_plan *plan, const tile_problem *problem, int64_t row_bytes) {
    const kernel_core *core = plan->options->core;
    if (weight_bytes(problem) <= core->l1_bytes) return LEAST_BLOCK_ROWS;
    bool is_in_l2 = weight_bytes(problem) <= core->l2_bytes;
    return ir_max((is_in_l2 ? core->l1_bytes : core->l2_bytes) / ir_max(row_bytes, 1),
                  is_in_l2 ? LEAST_BLOCK_ROWS : ROWS_WORTH_A_PASS);
}

/* About half of a pass hides behind the arithmetic. */
double tile_pass_cycles(const kernel_plan *plan, const tile_problem *problem, int64_t passes) {
    const kernel_core *core = plan->options->core;
    double bytes = (double)weight_bytes(problem);
    return (double)passes * bytes / 2 * kernel_byte_cycles(core, bytes);
}

ir_size tile_split(kernel_plan *plan, const tile_problem *problem, ir_size extent, int64_t block, int64_t other_tasks) {
    int64_t threads = kernel_threads(plan);
    ir_size blocks = size_divide_up(extent, size_of(block));
    kernel_set_int(plan, "column_groups", 1);
    if (threads == 1 || size_low(size_multiply(blocks, size_of(other_tasks))) >= KERNEL_PIECES * threads) return blocks;
    /* Threads that share a row of the result take its cache lines from each other, so that is the second choice. */
    bool has_rows_for_all = size_low(ir_type_count(kernel_result_type(plan))) >=
                                size_high(size_multiply(problem->columns, size_of(threads * ROWS_WORTH_A_PASS))) &&
                            size_low(extent) >= threads;
    if (!has_rows_for_all && size_high(problem->columns) >= threads * 4 * KERNEL_PANEL) {
        kernel_set_int(plan, "column_groups", threads);
        return blocks;
    }
    return size_multiply(size_divide_up(blocks, size_of(threads)), size_of(threads));
}
