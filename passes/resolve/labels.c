/* The names of a classifier's classes. They are not computed with, so they go to the ports, for the header. */
#include <inttypes.h>

#include "passes/resolve/resolver.h"

static const ir_attribute *class_labels(const ir_node *node) {
    static const char *const names[] = {"classlabels_strings", "classlabels_int64s", "classlabels_ints"};
    for (int i = 0; node && i < IR_COUNT(names); i++) {
        const ir_attribute *labels = ir_find_attribute(node, names[i]);
        if (labels && labels->count && (labels->kind == IR_STRINGS || labels->kind == IR_INTS)) return labels;
    }
    return NULL;
}

static const ir_value *unwrapped(const ir_value *value) {
    while (ir_is(value->producer, "Identity") || ir_is(value->producer, "ai.onnx.ml.Normalizer"))
        value = ir_input(value->producer, 0);
    return value;
}

static void label_port(ir_context *context, ir_port *port, const ir_value *source, const ir_type *type) {
    const ir_attribute *labels = class_labels(source->producer);
    if (!labels || type->dtype == IR_INT64) return;
    if (type->rank == 0 || !size_is(type->dims[type->rank - 1], labels->count)) return;
    for (int i = 0; i < labels->count; i++)
        IR_PUSH(context, port->labels,
                labels->kind == IR_STRINGS ? labels->strings[i] : ir_format(context, "%" PRId64, labels->ints[i]));
}

void resolve_labels(ir_model *model, const ir_graph *typed) {
    const ir_node *source_end = model->graph->sink, *typed_end = typed->sink;
    for (int i = 0; i < source_end->input_count; i++)
        label_port(model->context, &model->outputs.items[i], unwrapped(ir_input(source_end, i)),
                   ir_input_type(typed_end, i));
}
