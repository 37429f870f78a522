/* Depthwise convolutions and pools, and the shape that they share with all convolutions. */
#include "kernels/kinds/convolution.h"

window_shape window_shape_of(const ir_node *node) {
    const ir_type *x = &ir_input(node, 0)->type, *y = &node->outputs[0]->type;
    ir_value *w = ir_input(node, 1);
    window_shape shape = {ir_input(node, 0),
                          w,
                          x->rank - 2,
                          .batch = x->dims[0],
                          .channels = x->dims[x->rank - 1],
                          .filters = y->dims[y->rank - 1],
                          .groups = w ? ir_int(node, "group") : 1};
    for (int i = 0; i < shape.count; i++)
        shape.axes[i] = (window_axis){i + 1,
                                      x->dims[i + 1],
                                      y->dims[i + 1],
                                      w ? w->type.dims[i] : ir_size_at(node, "kernel_shape", i),
                                      ir_int_at(node, "strides", i),
                                      ir_int_at(node, "dilations", i),
                                      ir_size_at(node, "pads", i),
                                      ir_size_at(node, "pads", shape.count + i)};
    return shape;
}

const window_axis *window_describe(kernel_plan *plan, const window_shape *shape) {
    enum { SHORTEST_TILE = 4 };
    ir_size lists[5][IR_MAX_RANK];
    const window_axis *along = &shape->axes[shape->count - 1];
    for (int i = shape->count - 1; i >= 0; i--) {
        const window_axis *axis = &shape->axes[i];
        lists[0][i] = axis->taps;
        lists[1][i] = size_of(axis->stride);
        lists[2][i] = size_of(axis->dilation);
        lists[3][i] = axis->pad_before;
        lists[4][i] = axis->pad_after;
        if (size_high(along->output) < SHORTEST_TILE && size_high(axis->output) > size_high(along->output))
            along = axis;
    }
    static const char *const names[] = {"taps", "strides", "dilations", "pads_before", "pads_after"};
    for (int i = 0; i < IR_COUNT(names); i++) kernel_set_sizes(plan, names[i], shape->count, lists[i]);
    kernel_set_int(plan, "along", along->axis);
    return along;
}

/* A tile's accumulators share the registers with one row of taps and an input. */
static void tune(kernel_plan *plan, const kernel_target *target) {
    enum { MOST_WIDTH = 8, LEAST_WIDTH = 4, MOST_UNROLLED_TAPS = 9 };
    const ir_size *taps = plan->detail;
    bool unrolls = size_is_constant(*taps) && taps->constant > 0 && taps->constant <= MOST_UNROLLED_TAPS &&
                   !plan->options->optimize_size;
    int64_t room = target->registers - 2 - (unrolls ? taps->constant : 1);
    kernel_set_int(plan, "unrolls", unrolls);
    kernel_set_int(plan, "most_width", !target->has_fma ? LEAST_WIDTH : room < MOST_WIDTH ? room : MOST_WIDTH);
}

void window_select(kernel_plan *plan) {
    window_shape shape = window_shape_of(plan->anchor);
    plan->template_name = shape.w ? "depthwise" : "pool";
    kernel_read(plan, "x", shape.x, KERNEL_DENSE_ROWS);
    kernel_read(plan, "w", shape.w, KERNEL_DENSE_ROWS);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    plan->detail = ir_copy(plan->context, &window_describe(plan, &shape)->taps, sizeof(ir_size));
    plan->tune = tune;
    plan->has_tasks = plan->has_light_tasks = true;
    ir_size flops = size_of(kernel_largest(plan->anchor->outputs[0]) * 2);
    for (int i = 0; i < shape.count; i++) flops = size_multiply(flops, size_of(size_high(shape.axes[i].taps)));
    plan->flops = flops.constant;
}
