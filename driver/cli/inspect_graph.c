/* A graph of an inspection as JSON: vertices, each with its operators, their attributes and their operands. */
#include <math.h>

#include "driver/cli/inspect_json.h"
#include "ir/tensor.h"
#include "ir/text/text.h"

typedef IR_LIST(const ir_node *) node_list;
typedef IR_LIST(int) step_list;

typedef struct {
    ir_buffer *out;
    const inspection *facts;
    int count;
    int *places;             /* by value: 1 + the index of the vertex that makes it, or 0 */
    const char **statistics; /* by constant: its fields, once they have been worked out */
    step_list *steps;        /* by node */
    bool is_first_edge;
} graph_writer;

static const char *type_of(const graph_writer *self, const ir_value *value) {
    if (value->type.dtype) return ir_type_text(self->out->context, &value->type);
    return value->name ? ir_map_get(&self->facts->types, value->name) : NULL;
}

/* Welford's running mean and sum of squares, over the finite elements. */
static const char *statistics_of(ir_context *context, const ir_value *constant) {
    ir_tensor tensor = ir_tensor_of(constant);
    double least = INFINITY, most = -INFINITY, mean = 0, squares = 0, finite = 0, zeros = 0;
    int64_t count = ir_tensor_count(&tensor);
    for (int64_t i = 0; i < count; i++) {
        double element = ir_tensor_get(&tensor, i), step = element - mean;
        if (!isfinite(element)) continue;
        least = element < least ? element : least;
        most = element > most ? element : most;
        zeros += element == 0;
        mean += step / ++finite;
        squares += step * (element - mean);
    }
    const char *counts = ir_format(context, ", \"zeros\": %.0f, \"not_finite\": %.0f", zeros, (double)count - finite);
    if (!finite || !isfinite(squares)) return counts;
    return ir_format(context, "%s, \"min\": %.6g, \"max\": %.6g, \"mean\": %.6g, \"deviation\": %.6g", counts, least,
                     most, mean, sqrt(squares / finite));
}

static void put_constant(graph_writer *self, ir_value *constant) {
    enum { MOST_SHOWN = 10 };
    ir_context *context = self->out->context;
    if (!constant->data || ir_type_count(&constant->type).constant <= MOST_SHOWN) {
        ir_attribute elements = {.kind = IR_TENSOR, .count = 1, .tensor = constant};
        inspect_put_string(self->out, ", \"values\": ", strchr(ir_attribute_text(context, &elements), '{'));
        return;
    }
    if (!self->statistics[constant->id]) self->statistics[constant->id] = statistics_of(context, constant);
    ir_buffer_append(self->out, self->statistics[constant->id]);
}

/* The constant that a value is, or that its Constant node holds. */
static ir_value *constant_of(ir_value *value) {
    const ir_attribute *held = ir_is(value->producer, "Constant") ? ir_find_attribute(value->producer, "value") : NULL;
    return ir_is_known(value) ? value : held && held->kind == IR_TENSOR ? held->tensor : NULL;
}

static void put_operand(graph_writer *self, int index, ir_value *value) {
    ir_buffer_append(self->out, index ? ", " : "");
    if (!value) {
        ir_buffer_append(self->out, "null");
        return;
    }
    ir_value *constant = constant_of(value);
    const char *type = type_of(self, constant ? constant : value);
    inspect_put_string(self->out, "{\"name\": ", value->name ? value->name : "");
    if (type) inspect_put_string(self->out, ", \"type\": ", type);
    if (self->places[value->id]) ir_buffer_printf(self->out, ", \"from\": %d", self->places[value->id] - 1);
    if (constant) put_constant(self, constant);
    ir_buffer_append(self->out, "}");
}

static void put_part(graph_writer *self, int index, const ir_node *node) {
    ir_buffer *out = self->out;
    inspect_put_string(out, index ? ", {\"op\": " : "{\"op\": ", node->op->name);
    ir_buffer_append(out, ", \"attributes\": {");
    for (int i = 0; i < node->attribute_count; i++) {
        inspect_put_string(out, i ? ", " : "", node->attributes[i].name);
        inspect_put_string(out, ": ", ir_attribute_text(out->context, &node->attributes[i]));
    }
    ir_buffer_append(out, "}, \"inputs\": [");
    for (int i = 0; i < node->input_count; i++) put_operand(self, i, ir_input(node, i));
    ir_buffer_append(out, "], \"outputs\": [");
    for (int i = 0; i < node->output_count; i++) put_operand(self, i, node->outputs[i]);
    ir_buffer_append(out, "]}");
}

static void put_edge(graph_writer *self, const ir_value *value) {
    if (!value || !self->places[value->id]) return;
    ir_buffer_printf(self->out, "%s%d", self->is_first_edge ? "" : ", ", self->places[value->id] - 1);
    self->is_first_edge = false;
}

static void put_edges(graph_writer *self, const ir_node *reader) {
    for (int i = 0; i < reader->input_count; i++) put_edge(self, ir_input(reader, i));
}

static void open_vertex(graph_writer *self, const char *op, const ir_value *result) {
    inspect_open_item(self->out, self->count++);
    inspect_put_string(self->out, "\"op\": ", op);
    if (type_of(self, result)) inspect_put_string(self->out, ", \"type\": ", type_of(self, result));
    ir_buffer_append(self->out, ", \"reads\": [");
    self->is_first_edge = true;
}

static void put_port_vertex(graph_writer *self, const char *kind, const ir_port *port, const ir_value *value) {
    open_vertex(self, kind, value);
    put_edge(self, value);
    inspect_put_string(self->out, "], \"port\": ", port->name);
    ir_buffer_append(self->out, "}");
}

/* The node itself, or those that were fused into it. */
static node_list parts_of(ir_context *context, const ir_node *node) {
    node_list parts = {0};
    if (!ir_has_class(node, IR_CLASS_GROUP)) {
        IR_PUSH(context, parts, node);
        return parts;
    }
    IR_EACH_NODE (inner, ir_subgraph(node, "body")) IR_PUSH(context, parts, inner);
    return parts;
}

static void put_details(graph_writer *self, const ir_node *node, node_list parts) {
    inspect_origins origins = {0};
    inspect_add_origins(self->out->context, &origins, node);
    if (ir_has_class(node, IR_CLASS_VIEW) || ir_is(node, "Concat")) ir_buffer_append(self->out, ", \"is_view\": true");
    inspect_put_origins(self->out, origins);
    ir_buffer_append(self->out, ", \"steps\": [");
    step_list steps = self->steps[node->id];
    for (int i = 0; i < steps.count; i++) ir_buffer_printf(self->out, "%s%d", i ? ", " : "", steps.items[i]);
    ir_buffer_append(self->out, "], \"parts\": [");
    for (int i = 0; i < parts.count; i++) put_part(self, i, parts.items[i]);
    ir_buffer_append(self->out, "]");
}

/* A fused node is one vertex. The nodes of other subgraphs are vertices too, which their owner reads. */
static void put_nodes(graph_writer *self, const ir_graph *graph) {
    ir_context *context = self->out->context;
    IR_EACH_NODE (node, graph) {
        if (!node->output_count || ir_is(node, "Constant")) continue;
        node_list parts = parts_of(context, node), readers = parts_of(context, node);
        for (int i = 0; !ir_has_class(node, IR_CLASS_GROUP) && i < node->attribute_count; i++) {
            if (node->attributes[i].kind != IR_GRAPH) continue;
            put_nodes(self, node->attributes[i].graph);
            IR_PUSH(context, readers, node->attributes[i].graph->sink);
        }
        ir_buffer title = {.context = context};
        for (int i = 0; i < parts.count; i++)
            ir_buffer_printf(&title, "%s%s", i ? " + " : "", parts.items[i]->op->name);
        open_vertex(self, ir_buffer_text(&title), node->outputs[0]);
        for (int i = 0; i < readers.count; i++) put_edges(self, readers.items[i]);
        ir_buffer_append(self->out, "]");
        put_details(self, node, parts);
        ir_buffer_append(self->out, "}");
        for (int i = 0; i < node->output_count; i++) self->places[node->outputs[i]->id] = self->count;
    }
}

static step_list *steps_by_node(const inspection *facts) {
    ir_context *context = facts->context;
    step_list *steps = IR_NEW_ARRAY(context, step_list, context->node_count);
    for (int i = 0; i < facts->kernels.count; i++) {
        const kernel_plan *plan = facts->kernels.items[i].step->plan;
        IR_PUSH(context, steps[plan->node->id], i);
        for (int j = 0; j < plan->stages.count; j++)
            if (plan->stages.items[j]->node != plan->node) IR_PUSH(context, steps[plan->stages.items[j]->node->id], i);
    }
    return steps;
}

void inspect_put_graph(ir_buffer *out, const inspection *facts, bool is_compiled) {
    ir_context *context = out->context;
    const ir_model *model = is_compiled ? facts->run->passes.model : facts->source;
    graph_writer self = {out, facts, .places = IR_NEW_ARRAY(context, int, context->value_count),
                         .statistics = IR_NEW_ARRAY(context, const char *, context->value_count),
                         .steps = steps_by_node(facts)};
    ir_buffer_printf(out, ",\n\"%s_graph\": [", is_compiled ? "compiled" : "source");
    for (int i = 0; i < model->inputs.count; i++) {
        put_port_vertex(&self, "input", &model->inputs.items[i], model->graph->inputs.items[i]);
        self.places[model->graph->inputs.items[i]->id] = self.count;
    }
    put_nodes(&self, model->graph);
    for (int i = 0; i < model->outputs.count; i++)
        put_port_vertex(&self, "output", &model->outputs.items[i], ir_input(model->graph->sink, i));
    ir_buffer_append(out, "]");
}
