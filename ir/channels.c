#include "ir/channels.h"

#include "ir/op.h"

static bool is_one_of(const ir_node *node, const char *const *names) {
    while (*names && !ir_is(node, *names)) names++;
    return *names != NULL;
}

/* Its first input and its result have their channels on axis 1. */
static bool is_channels_first(const ir_node *node) {
    static const char *const names[] = {"AveragePool", "BatchNormalization", "Conv", "ConvInteger", "ConvTranspose",
                                        "MaxPool",     "QLinearConv",        NULL};
    return is_one_of(node, names);
}

/* Whether an axis of this input is also an axis of the node's result. */
static bool passes_axes_on(const ir_node *node, int input) {
    static const char *const names[] = {"Concat", "DequantizeLinear", "LogSoftmax", "Pad", "QuantizeLinear", "Resize",
                                        "Slice",  "Softmax",          "Transpose",  NULL};
    const ir_value *value = ir_input(node, input);
    if (!value || ir_is_known(value) || node->output_count != 1 || value->type.rank != node->outputs[0]->type.rank)
        return false;
    return ir_has_class(node, IR_CLASS_ELEMENTWISE) || is_one_of(node, names);
}

static int axis_before(const ir_node *node, int axis) {
    return ir_is(node, "Transpose") ? (int)ir_int_at(node, "perm", axis) : axis;
}

static int axis_after(const ir_node *node, int axis) {
    int after = 0;
    while (axis_before(node, after) != axis) after++;
    return after;
}

/* By value. */
static int *unknown_axes(const ir_graph *graph) {
    int *axes = IR_NEW_ARRAY(graph->context, int, graph->context->value_count);
    for (int i = 0; i < graph->context->value_count; i++) axes[i] = -1;
    return axes;
}

int ir_channel_axis_by_readers(const ir_graph *graph, const ir_value *value) {
    int *axes = unknown_axes(graph);
    for (const ir_node *node = graph->sink->previous; node; node = node->previous) {
        if (is_channels_first(node)) axes[ir_input(node, 0)->id] = 1;
        for (int i = 0; i < node->input_count; i++)
            if (passes_axes_on(node, i) && axes[node->outputs[0]->id] >= 0)
                axes[ir_input(node, i)->id] = axis_before(node, axes[node->outputs[0]->id]);
    }
    return axes[value->id];
}

int ir_channel_axis_by_writers(const ir_graph *graph, const ir_value *value) {
    int *axes = unknown_axes(graph);
    IR_EACH_NODE (node, graph) {
        if (is_channels_first(node)) axes[node->outputs[0]->id] = 1;
        for (int i = 0; i < node->input_count; i++)
            if (passes_axes_on(node, i) && axes[ir_input(node, i)->id] >= 0)
                axes[node->outputs[0]->id] = axis_after(node, axes[ir_input(node, i)->id]);
    }
    return axes[value->id];
}
