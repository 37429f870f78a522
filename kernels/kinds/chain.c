/* A window kernel with the convolutions before and after it, run row by row. What passes between them is
 * then a few rows in the cache, and never a whole tensor in memory. */
#include "kernels/kinds/chain.h"

#include "ir/base/numbers.h"
#include "kernels/kinds/convolution.h"
#include "kernels/kinds/tile.h"

/* Shorter rows leave too much of a product to its last, low tiles. */
enum { SHORTEST_ROW = 24, MOST_STEM_CHANNELS = 4 };

static bool uses_template(const kernel_plan *plan, const char *name) {
    return plan && plan->element == IR_FLOAT32 && strcmp(plan->template_name, name) == 0;
}

static int64_t row_bytes(const ir_type *type) {
    return size_high(ir_type_span(type, 2, 4)) * (int64_t)sizeof(float);
}

static int64_t ring_rows(const kernel_plan *window) {
    window_axis vertical = window_shape_of(window->anchor).axes[0];
    return (size_high(vertical.taps) - 1) * vertical.dilation + 1;
}

bool chain_is_centre(const kernel_plan *plan) {
    if (!uses_template(plan, "depthwise") && !uses_template(plan, "pool")) return false;
    window_shape shape = window_shape_of(plan->anchor);
    return shape.count == 2 && size_is_constant(shape.axes[0].taps) && size_high(shape.axes[1].output) >= 4;
}

/* Only a convolution of very few channels can afford to copy its padded input for each row on its own. */
static bool can_be_stage(const kernel_plan *stage, const ir_value *between) {
    if (uses_template(stage, "product"))
        return ir_is(stage->anchor, "aotc.Conv") && !ir_find_attribute(stage->anchor, "strides");
    if (!uses_template(stage, "convolution") || stage->node->outputs[0] != between) return false;
    window_shape shape = window_shape_of(stage->anchor);
    return size_high(shape.channels) <= MOST_STEM_CHANNELS && size_high(shape.axes[1].output) >= SHORTEST_ROW;
}

/* The stage's weights pass by once for each row, so they must stay in the cache beside the rows. */
bool chain_pays(const kernel_plan *window, const kernel_plan *stage, const ir_value *between) {
    if (!can_be_stage(stage, between)) return false;
    if (window->options->optimize_size)
        return ir_type_bytes(&between->type) > 2 * ring_rows(window) * row_bytes(&between->type);
    return ir_type_bytes(&between->type) > 2 * (int64_t)TILE_L2_BYTES &&
           size_high(between->type.dims[2]) >= SHORTEST_ROW &&
           ir_type_bytes(&ir_input(stage->anchor, 1)->type) <= TILE_L2_BYTES / 2 &&
           ring_rows(window) * row_bytes(&between->type) <= 2 * (int64_t)TILE_L2_BYTES;
}

static void tune(kernel_plan *plan, const kernel_target *target) {
    for (int i = 0; i < plan->stages.count; i++) plan->stages.items[i]->tune(plan->stages.items[i], target);
}

static void add_stage(kernel_plan *plan, kernel_plan *stage, const char *name, bool is_first, bool is_last) {
    plan->flops += stage->flops;
    stage->has_tasks = false;
    if (uses_template(stage, "product")) tile_block_row(stage, stage->anchor->outputs[0]->type.dims[2]);
    if (uses_template(stage, "convolution")) {
        kernel_set_int(stage, "band_rows", 1);
        kernel_set_int(stage, "column_groups", 1);
    }
    kernel_set(stage, ir_string_attribute(plan->context, "role", name));
    IR_PUSH(plan->context, plan->stages, stage);
    for (int i = 0; i < stage->operands.count; i++) {
        kernel_operand operand = stage->operands.items[i];
        if (operand.is_result ? !is_last : !is_first && strcmp(operand.name, "x") == 0) continue;
        operand.name = ir_format(plan->context, "%s_%s", name, operand.name);
        operand.is_side = false;
        IR_PUSH(plan->context, plan->operands, operand);
    }
}

kernel_plan *chain_plan(kernel_plan *before, kernel_plan *window, kernel_plan *after) {
    kernel_plan *plan = IR_NEW(window->context, kernel_plan);
    *plan = (kernel_plan){window->context,
                          window->options,
                          after ? after->node : window->node,
                          .template_name = "chain",
                          .element = IR_FLOAT32,
                          .has_tasks = true,
                          .tune = tune};
    if (before) add_stage(plan, before, "before", true, false);
    add_stage(plan, window, "window", !before, !after);
    if (after) add_stage(plan, after, "after", false, true);

    int64_t ring_bytes =
        before ? ir_round_up(ring_rows(window) * row_bytes(&before->node->outputs[0]->type), KERNEL_ALIGNMENT) : 0;
    int64_t rows_bytes =
        ring_bytes + (after ? ir_round_up(row_bytes(&window->node->outputs[0]->type), KERNEL_ALIGNMENT) : 0);
    plan->scratch_bytes = rows_bytes + (before ? before->scratch_bytes : 0);
    kernel_set_int(plan, "ring_rows", ring_rows(window));
    kernel_set_int(plan, "ring_bytes", ring_bytes);
    kernel_set_int(plan, "rows_bytes", rows_bytes);
    return plan;
}
