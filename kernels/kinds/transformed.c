#include "kernels/kinds/transformed.h"

#include <inttypes.h>
#include <math.h>

#include "ir/singular.h"

enum {
    BLOCK_STEP = 12 /* which the tiles' heights divide */,
    LEAST_OWN_BLOCK = 16,
    LEAST_FAR_BLOCK = 20,
    LINE = KERNEL_ALIGNMENT / sizeof(float)
};

static tile_problem problem_of(const transformed_product *product, int64_t positions) {
    return (tile_problem){size_of(product->depth * positions), size_of(product->columns), 0};
}

bool transformed_is_allowed(const kernel_plan *plan) {
    const kernel_options *options = plan->options;
    if (options->strict_math || options->optimize_size || options->weight_type != WEIGHTS_FLOAT32) return false;
    return plan->element == IR_FLOAT32 && ir_input(plan->anchor, 1)->data &&
           !ir_reaches_singularity(plan->anchor->outputs[0]);
}

void transformed_plan(kernel_plan *plan, const transformed_product *product, const float *weights) {
    tile_problem each = problem_of(product, 1);
    int64_t elements = product->depth * product->columns, matrices = product->groups * product->positions;
    tile_plan(plan, &each);
    tile_pack(plan, &each, &(tile_matrices){weights, matrices, elements, product->columns});
    kernel_set_int(plan, "prefetches", matrices * elements * 4 > 2 * plan->options->core->l1_bytes);
    kernel_set_int(plan, "positions", product->positions);
    kernel_set_int(plan, "groups", product->groups);
}

static bool has_far_weights(const kernel_plan *plan, const transformed_product *product) {
    int64_t bytes = product->groups * product->positions * product->depth * product->columns * 4;
    return bytes > 3 * plan->options->core->l2_bytes;
}

/* Among how many threads the columns of a block are shared. Each of those transforms all of its inputs, so that is only
 * done where blocks of their own would be too small. Such a block must also repay a pass over all of the weights. */
static int64_t column_groups(const kernel_plan *plan, const transformed_product *product, ir_size tiles) {
    int64_t threads = kernel_threads(plan), groups = 1;
    int64_t least = has_far_weights(plan, product) ? LEAST_FAR_BLOCK : LEAST_OWN_BLOCK;
    for (int64_t more = 2; more <= threads && product->columns >= more * 2 * KERNEL_PANEL; more++)
        if (threads % more == 0 && size_high(tiles) * product->groups * groups < threads * least) groups = more;
    return groups;
}

/* In tiles: the last blocks are filled up, and some counts of rows suit the register tile better than others. */
static double block_cost(const kernel_plan *plan, const transformed_product *product, int64_t tiles, int64_t shares,
                         int64_t block) {
    return (double)ir_round_up(tiles, block * shares) * tile_shortness(plan, product->columns, block);
}

/* Blocks of about this many tiles, that are all alike at the largest sizes, and give each thread the same work. */
static int64_t even_block(const kernel_plan *plan, const transformed_product *product, ir_size tiles, int64_t about) {
    int64_t most = size_high(tiles), shares = kernel_threads(plan) / column_groups(plan, product, tiles);
    int64_t blocks = ir_round_up(ir_max((most + about / 2) / about, 1), shares), best = ir_divide_up(most, blocks);
    for (int64_t block = about; size_is_constant(tiles) && block <= about * 3 / 2; block++)
        if (block_cost(plan, product, most, shares, block) < 0.99 * block_cost(plan, product, most, shares, best))
            best = block;
    return best;
}

/* Weights that stay near can pass by a block that stays nearer. Larger ones should pass seldom. With a range, the last
 * block may be nearly all waste. */
static int64_t wanted_block(const kernel_plan *plan, const transformed_product *product, ir_size tiles) {
    int64_t tile_bytes = product->positions * product->depth * 4;
    int64_t block = has_far_weights(plan, product) ? 4 * BLOCK_STEP : 3 * plan->options->core->l1_bytes / tile_bytes;
    return ir_min(ir_max(block / BLOCK_STEP, 1), size_is_constant(tiles) ? 8 : 2) * BLOCK_STEP;
}

/* The tiles to transform at a time. */
static int64_t choose_block(kernel_plan *plan, const transformed_product *product, ir_size tiles) {
    static const int64_t sizes[] = {12, 24, 36, 48, 72, 96};
    int64_t wanted = wanted_block(plan, product, tiles);
    int64_t blocks[IR_COUNT(sizes)], count = 0;
    kernel_choice choice = {.subject = KERNEL_BLOCK};
    for (int i = 0; i < IR_COUNT(sizes); i++) {
        int64_t block = even_block(plan, product, tiles, sizes[i]);
        if (count && block == blocks[count - 1]) continue;
        blocks[count++] = block;
        double doublings = log2((double)block / (double)even_block(plan, product, tiles, wanted));
        kernel_offer(plan->context, &choice, 1 + fabs(doublings) / 16, "%" PRId64, sizes[i]);
    }
    return blocks[kernel_choose(plan, &choice)];
}

/* Scratch holds the transformed inputs, and the products of the widest tile. An odd number of cache lines between
 * positions keeps them from evicting each other. */
void transformed_fit(kernel_plan *plan, const transformed_product *product, ir_size tiles, double transform_cycles,
                     int64_t own_floats) {
    tile_problem all = problem_of(product, product->positions);
    int64_t block = choose_block(plan, product, tiles), blocks = ir_divide_up(size_high(tiles), block);
    kernel_set_int(plan, "column_groups", column_groups(plan, product, tiles));
    int64_t start = ir_round_up(own_floats, LINE), stride = (ir_divide_up(block * product->depth, LINE) | 1) * LINE;
    int64_t widest = ir_min(ir_round_up(product->columns, KERNEL_PANEL), TILE_MOST_COLUMNS);
    plan->scratch_bytes = (start + product->positions * (stride + block * widest)) * 4;
    plan->cycles = (tile_choose(plan, &all, block).cycles + transform_cycles) * (double)(block * blocks) +
                   tile_pass_cycles(plan, &all, blocks);
    plan->cycles *= (double)product->groups;
    kernel_set_int(plan, "block_tiles", block);
    kernel_set_int(plan, "inputs_start", start);
    kernel_set_int(plan, "position_stride", stride);
}
