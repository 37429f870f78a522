#include "frontend/ports.h"

#include <float.h>
#include <math.h>

#include "ir/base/limits.h"
#include "ir/base/suggest.h"
#include "ir/build.h"

static bool has_outputs(const ir_model *model, int count, const char *const *names) {
    if (model->outputs.count != count) return false;
    for (int i = 0; i < count; i++)
        if (strcmp(model->outputs.items[i].name, names[i]) != 0) return false;
    return true;
}

/* Where several values have the name, as layers that work in place do, it is the last. */
static ir_value *find_tensor(const ir_model *model, const char *name) {
    ir_suggestion nearest = {.wrong = name};
    for (const ir_node *node = model->graph->sink->previous; node; node = node->previous) {
        for (int i = 0; i < node->output_count; i++) {
            if (!node->outputs[i]->name) continue;
            if (strcmp(node->outputs[i]->name, name) == 0) return node->outputs[i];
            ir_consider(&nearest, node->outputs[i]->name);
        }
    }
    for (int i = 0; i < model->inputs.count; i++)
        if (strcmp(model->inputs.items[i].name, name) == 0) return model->graph->inputs.items[i];
    ir_fail_usage(model->context, "--output: the model has no tensor \"%s\"%s", name,
                  ir_suggestion_text(model->context, &nearest));
}

static bool is_read(const ir_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i]->uses) return true;
    return false;
}

static void drop_unneeded(ir_model *model) {
    ir_graph *graph = model->graph;
    for (ir_node *node = graph->sink->previous, *previous; node; node = previous) {
        previous = node->previous;
        if (!is_read(node)) ir_node_remove(node);
    }
    int kept = 0;
    for (int i = 0; i < model->inputs.count; i++) {
        if (!graph->inputs.items[i]->uses) {
            IR_PUSH(model->context, model->dropped_inputs, model->inputs.items[i]);
            continue;
        }
        graph->inputs.items[kept] = graph->inputs.items[i];
        model->inputs.items[kept++] = model->inputs.items[i];
    }
    graph->inputs.count = model->inputs.count = kept;
}

void frontend_select_outputs(ir_model *model, int count, const char *const *names) {
    if (has_outputs(model, count, names)) return;
    if (model->states.count) ir_fail_usage(model->context, "--output cannot cut a model that has state of its own");
    ir_value **values = IR_NEW_ARRAY(model->context, ir_value *, count);
    ir_port *ports = IR_NEW_ARRAY(model->context, ir_port, count);
    for (int i = 0; i < count; i++) {
        ports[i] = (ir_port){names[i], .rank = -1};
        for (int j = 0; j < model->outputs.count; j++) {
            if (strcmp(model->outputs.items[j].name, names[i]) != 0) continue;
            ports[i] = model->outputs.items[j];
            values[i] = ir_input(model->graph->sink, j);
        }
        if (!values[i]) values[i] = find_tensor(model, names[i]);
    }
    model->outputs.items = ports;
    model->outputs.count = model->outputs.capacity = count;
    ir_graph_set_outputs(model->graph, count, values);
    drop_unneeded(model);
}

static void check_count(ir_context *context, const char *side, int count) {
    if (count > IR_MAX_PORTS) ir_fail(context, "the model has %d %s, over the limit of %d", count, side, IR_MAX_PORTS);
}

void frontend_check_ports(const ir_model *model) {
    if (!model->outputs.count) ir_fail(model->context, "the model has no outputs\n  choose some with --output TENSOR");
    check_count(model->context, "inputs", model->inputs.count);
    check_count(model->context, "outputs", model->outputs.count);
}

static bool only_moves_elements(const ir_node *node) {
    static const char *const names[] = {"Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"};
    for (int i = 0; i < IR_COUNT(names); i++)
        if (ir_is(node, names[i])) return node->output_count == 1 && ir_input(node, 0);
    return false;
}

static bool is_one_number(const ir_value *value) {
    return value && value->data && size_is(ir_type_count(&value->type), 1);
}

static void take_quantization(ir_port *port, const ir_node *node) {
    const ir_value *scale = ir_input(node, 1), *zero_point = ir_input(node, 2);
    if (port->scale != 0 || !is_one_number(scale)) return;
    if (zero_point && (!is_one_number(zero_point) || ir_dtype_is_float(zero_point->type.dtype))) return;
    double number = ir_constant_number(scale, 0);
    if (!(fabs(number) >= FLT_MIN && fabs(number) <= FLT_MAX)) return;
    port->scale = number;
    port->zero_point = zero_point ? ir_known_size(zero_point, 0).constant : 0;
}

void frontend_find_quantization(ir_model *model) {
    for (int i = 0; i < model->inputs.count; i++) {
        const ir_value *value = model->graph->inputs.items[i];
        const ir_node *reader;
        while (only_moves_elements(reader = ir_only_reader(value)) && ir_input(reader, 0) == value)
            value = reader->outputs[0];
        if (ir_is(reader, "DequantizeLinear") && ir_input(reader, 0) == value)
            take_quantization(&model->inputs.items[i], reader);
    }
    for (int i = 0; i < model->outputs.count; i++) {
        const ir_node *producer = ir_input(model->graph->sink, i)->producer;
        while (only_moves_elements(producer)) producer = ir_input(producer, 0)->producer;
        if (ir_is(producer, "QuantizeLinear")) take_quantization(&model->outputs.items[i], producer);
    }
}
