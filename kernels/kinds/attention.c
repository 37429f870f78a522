/* Attention: by dot products for a few queries, and by tiles over blocks of keys for many. Neither keeps anything that
 * grows with the product of their numbers. */
#include "kernels/kinds/attention.h"

#include "kernels/kinds/tile.h"

enum { POSITION = 1, HEAD, FEATURE };

enum {
    BLOCK_KEYS = 96, /* every usual height of tile divides it */
    BLOCK_ROWS = 256,
    SMALL_BLOCK_KEYS = 24,
    MOST_DOT_HEADS = 4,
    PANEL_EXTRAS = 4, /* numbers that a row keeps beside its query and its sums */
};

typedef struct {
    int64_t rows, group, keys, depth, value_depth; /* at their most; rows are those of one head of keys */
} attention;

static int64_t dim_of(const kernel_plan *plan, const char *operand, int axis) {
    return size_high(kernel_operand_named(plan, operand)->type.dims[axis]);
}

/* Returns the floats of scratch memory: a row of scores for each head that goes together. */
static int64_t fit_dots(kernel_plan *plan, const attention *self) {
    int64_t heads = MOST_DOT_HEADS, stride = ir_round_up(self->keys, KERNEL_PANEL) + KERNEL_PANEL;
    while (self->group % heads) heads--;
    kernel_set_int(plan, "dot_heads", heads);
    kernel_set_int(plan, "score_stride", stride);
    return heads * stride;
}

/* A block of rows shares one copy of each block of keys, but there must be blocks enough for the threads. */
static int64_t rows_of_block(const kernel_plan *plan, const attention *self, int64_t span) {
    if (plan->options->optimize_size) return span;
    int64_t tasks = dim_of(plan, "k", 0) * dim_of(plan, "k", HEAD), threads = kernel_threads(plan);
    int64_t blocks = ir_max(ir_divide_up(self->rows, BLOCK_ROWS), 1);
    if (tasks * blocks % threads) blocks = ir_round_up(blocks, threads);
    return ir_round_up(ir_max(ir_divide_up(self->rows, blocks), 1), span);
}

/* Returns the floats of scratch: the rows' panels, then a block of keys, of values, of scores and of the mask. */
static int64_t fit_tiles(kernel_plan *plan, const attention *self, int64_t lanes) {
    int64_t span = 2 * lanes, rows = rows_of_block(plan, self, span);
    int64_t block = plan->options->optimize_size ? SMALL_BLOCK_KEYS : BLOCK_KEYS, keys = ir_min(block, self->keys);
    /* Rows a power of two apart would compete for the same cache sets. */
    int64_t value_stride = ir_round_up(self->value_depth, lanes) + (self->value_depth % 64 ? 0 : lanes);
    int64_t offsets[] = {rows * (self->depth + self->value_depth + PANEL_EXTRAS), 0, 0, 0};
    offsets[1] = offsets[0] + (keys + TILE_MOST_HEIGHT) * ir_round_up(self->depth, lanes);
    offsets[2] = offsets[1] + keys * value_stride;
    offsets[3] = offsets[2] + (keys + TILE_MOST_HEIGHT) * span;
    kernel_set(plan, ir_ints_attribute(plan->context, "offsets", IR_COUNT(offsets), offsets));
    kernel_set_int(plan, "block_rows", rows);
    kernel_set_int(plan, "block_keys", block);
    kernel_set_int(plan, "value_stride", value_stride);
    return offsets[3] + (kernel_operand_named(plan, "mask") ? keys * span : 0);
}

/* Tiles pay once the rows fill more than half of their lanes. */
static void fit(kernel_plan *plan) {
    int64_t group = dim_of(plan, "q", HEAD) / dim_of(plan, "k", HEAD), lanes = 1;
    attention self = {dim_of(plan, "q", POSITION) * group, ir_max(group, 1), dim_of(plan, "k", POSITION),
                      dim_of(plan, "k", FEATURE), dim_of(plan, "v", FEATURE)};
    for (int i = 0; i < plan->targets.count; i++) {
        const kernel_target *target = plan->targets.items[i];
        lanes = ir_max(lanes, target->lanes);
        kernel_set_for(plan, target, ir_int_attribute(plan->context, "most_for_dots", target->lanes * 3 / 4 + 1));
        kernel_set_for(plan, target,
                       ir_int_attribute(plan->context, "tile_vectors", self.rows > target->lanes ? 2 : 1));
    }
    tile_offer_heights(plan);
    int64_t for_dots = fit_dots(plan, &self), for_tiles = fit_tiles(plan, &self, lanes);
    plan->scratch_bytes = ir_max(for_dots, self.rows > 1 ? for_tiles : 0) * (int64_t)sizeof(float);
}

void attention_select(kernel_plan *plan) {
    static const char *const names[] = {"q", "k", "v", "mask", "starts", "ends"};
    const ir_node *node = plan->anchor;
    for (int i = 0; i < IR_COUNT(names); i++) kernel_read(plan, names[i], ir_input(node, i), KERNEL_ANY_STRIDES);
    kernel_write(plan, "y", 0, KERNEL_ANY_STRIDES);
    ir_size elements = size_add(ir_type_count(&ir_input(node, 0)->type), ir_type_count(&node->outputs[0]->type));
    plan->flops = 2 * size_high(size_multiply(elements, ir_input(node, 1)->type.dims[POSITION]));
    plan->template_name = "attention";
    plan->has_tasks = plan->has_light_tasks = true;
    plan->fit = fit;
}
