/* Depthwise convolutions and pools in any type, and the shape that they share with all convolutions. */
#include "kernels/kinds/convolution.h"

ir_size window_reach(const window_axis *axis, ir_size outputs) {
    ir_size last_tap = size_multiply(size_subtract(axis->taps, size_of(1)), size_of(axis->dilation));
    ir_size last_start = size_multiply(size_subtract(outputs, size_of(1)), size_of(axis->stride));
    return size_add(size_add(last_start, last_tap), size_of(1));
}

window_shape window_shape_of(const kernel_plan *plan) {
    const ir_node *node = plan->anchor;
    const ir_type *x = &ir_input(node, 0)->type, *y = kernel_result_type(plan);
    ir_value *w = ir_input(node, 1);
    window_shape shape = {ir_input(node, 0), w, x->rank - 2, .batch = y->dims[0], .channels = x->dims[x->rank - 1]};
    shape.filters = y->dims[y->rank - 1];
    shape.groups = w ? ir_int(node, "group") : 1;
    shape.is_depthwise = size_is(shape.channels, shape.groups) && size_is(shape.filters, shape.groups);
    shape.is_pointwise = shape.groups == 1;
    for (int i = 0; i < shape.count; i++) {
        window_axis *axis = &shape.axes[i];
        *axis = (window_axis){i + 1, x->dims[i + 1], y->dims[i + 1], .stride = ir_int_at(node, "strides", i)};
        axis->taps = w ? w->type.dims[i] : ir_size_at(node, "kernel_shape", i);
        axis->dilation = ir_int_at(node, "dilations", i);
        axis->pad_before = ir_size_at(node, "pads", i), axis->pad_after = ir_size_at(node, "pads", shape.count + i);
        ir_size reach = window_reach(axis, node->outputs[0]->type.dims[i + 1]);
        shape.is_padded |= !size_is(axis->pad_before, 0) || size_high(size_subtract(reach, axis->input)) > 0;
        shape.is_pointwise &= size_is(axis->taps, 1) && !shape.is_padded;
    }
    return shape;
}

window_shape window_one_group(window_shape shape) {
    shape.channels = size_divide(shape.channels, size_of(shape.groups));
    shape.filters = size_divide(shape.filters, size_of(shape.groups));
    return shape;
}

void window_read(kernel_plan *plan, int dense_axes) {
    static const char *const names[] = {"outputs", "taps", "strides", "dilations", "pads_before", "pads_after"};
    window_shape shape = window_shape_of(plan);
    ir_size lists[IR_COUNT(names)][IR_MAX_RANK];
    for (int i = 0; i < shape.count; i++) {
        const window_axis *axis = &shape.axes[i];
        const ir_size fields[] = {axis->output,     axis->taps,     size_of(axis->stride), size_of(axis->dilation),
                                  axis->pad_before, axis->pad_after};
        for (int j = 0; j < IR_COUNT(names); j++) lists[j][i] = fields[j];
    }
    for (int j = 0; j < IR_COUNT(names); j++) kernel_set_sizes(plan, names[j], shape.count, lists[j]);
    kernel_read(plan, "x", shape.x, dense_axes);
    const window_axis *rows = shape.axes;
    if (!shape.count || !size_is_constant(rows->taps)) return;
    int64_t after = window_reach(rows, size_of(1)).constant - rows->stride - size_low(rows->pad_before);
    kernel_allow_bands(plan, "x", (kernel_reach){rows->stride, 1, -size_high(rows->pad_before), after, .wraps = true});
}

const window_axis *window_tiled_axis(const window_shape *shape) {
    enum { SHORTEST_TILE = 4 };
    const window_axis *along = &shape->axes[shape->count - 1];
    for (int i = shape->count - 2; i >= 0; i--)
        if (size_high(along->output) < SHORTEST_TILE && size_high(shape->axes[i].output) > size_high(along->output))
            along = &shape->axes[i];
    return along;
}

const window_axis *window_along(kernel_plan *plan, const window_shape *shape) {
    const window_axis *along = window_tiled_axis(shape);
    kernel_set_int(plan, "along", along->axis);
    return along;
}

/* How many taps of a row are unrolled at a time, or 0 for a plain loop. For least size, only a few are. Segments gain
 * by sharing inputs, which windows that lie far apart do not. */
static int64_t choose_segment(kernel_plan *plan, const window_axis *along) {
    enum { MOST_UNROLLED_TAPS = 9, LONGEST_SEGMENT = 6, FEW_TAPS = 3 };
    int64_t taps = size_is_constant(along->taps) ? along->taps.constant : 0, segments[3] = {0};
    bool is_too_long = plan->options->optimize_size && taps > FEW_TAPS;
    bool is_cramped = 2 * taps > plan->options->lead->registers;
    kernel_choice choice = {.subject = KERNEL_TAPS};
    kernel_offer(plan->context, &choice, 1, "looped");
    if (taps > 0 && taps <= MOST_UNROLLED_TAPS) {
        segments[choice.candidates.count] = taps;
        kernel_offer(plan->context, &choice, is_too_long ? 2 : is_cramped ? 0.7 : 0.5, "unrolled");
    }
    if (taps > LONGEST_SEGMENT) {
        segments[choice.candidates.count] = ir_divide_up(taps, ir_divide_up(taps, LONGEST_SEGMENT));
        kernel_offer(plan->context, &choice, is_too_long || along->stride > LONGEST_SEGMENT ? 2 : 0.6, "segments");
    }
    return segments[kernel_choose(plan, &choice)];
}

/* A tile's sums share the registers with a segment of taps and an input. With a dilation it must be wider to share as
 * many inputs. */
static void fit(kernel_plan *plan) {
    enum { MOST_WIDTH = 8, DILATED_WIDTH = 11, LEAST_WIDTH = 4 };
    window_shape shape = window_shape_of(plan);
    const window_axis *along = window_along(plan, &shape);
    int64_t segment = choose_segment(plan, along);
    kernel_set_int(plan, "segment", segment);
    for (int i = 0; i < plan->targets.count; i++) {
        const kernel_target *target = plan->targets.items[i];
        int64_t spare = ir_max(target->registers - 2 - ir_max(segment, 1), 2);
        int64_t width = target->has_fma ? ir_min(spare, along->dilation > 1 ? DILATED_WIDTH : MOST_WIDTH) : LEAST_WIDTH;
        kernel_set_for(plan, target, ir_int_attribute(plan->context, "most_width", width));
    }
    /* A short tile has too few sums to keep the core busy. */
    plan->cycles *=
        2 + (double)LEAST_WIDTH / (double)ir_max(ir_min(size_high(along->output), 8 * (int64_t)MOST_WIDTH), 1);
}

void window_plan(kernel_plan *plan, const char *template_name) {
    window_shape shape = window_shape_of(plan);
    ir_size flops = size_of(kernel_largest(plan->anchor->outputs[0]) * 2);
    for (int i = 0; i < shape.count; i++) flops = size_multiply(flops, size_of(size_high(shape.axes[i].taps)));
    plan->template_name = template_name;
    plan->flops = flops.constant;
    plan->has_tasks = plan->has_light_tasks = true;
    plan->fit = fit;
    window_read(plan, KERNEL_DENSE_ROWS);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
}

void window_select(kernel_plan *plan) {
    window_plan(plan, ir_input(plan->anchor, 1) ? "depthwise" : "pool");
    kernel_read(plan, "w", ir_input(plan->anchor, 1), KERNEL_DENSE_ROWS);
}
