/* An inspection as JSON. docs/tools.md lists the fields. */
#include <inttypes.h>

#include "driver/cli/inspect.h"
#include "ir/base/map.h"
#include "ir/base/unicode.h"

static void put_string(ir_buffer *out, const char *before, const char *text) {
    ir_buffer_printf(out, "%s\"", before);
    for (const char *next = text; *next;) {
        uint32_t code;
        int length = ir_decode_utf8(next, &code);
        if (length == 0)
            ir_buffer_append(out, "\\ufffd");
        else if (code < ' ' || strchr("\"\\<>&\x7f", *next))
            ir_buffer_printf(out, "\\u%04" PRIx32, code);
        else
            ir_buffer_write(out, next, (size_t)length);
        next += length ? length : 1;
    }
    ir_buffer_append(out, "\"");
}

/* The lists of objects have one on each line. */
static void open_item(ir_buffer *out, int index) {
    ir_buffer_append(out, index ? ",\n  {" : "\n  {");
}

static void put_ports(ir_buffer *out, const inspection *facts, bool is_output) {
    const ir_model *model = facts->source;
    ir_buffer_printf(out, ",\n\"%s\": [", is_output ? "outputs" : "inputs");
    for (int i = 0; i < (is_output ? model->outputs.count : model->inputs.count); i++) {
        open_item(out, i);
        put_string(out, "\"name\": ", (is_output ? model->outputs.items : model->inputs.items)[i].name);
        put_string(out, ", \"type\": ", inspect_port_type(facts, is_output, i));
        ir_buffer_append(out, "}");
    }
    ir_buffer_append(out, "]");
}

static void put_origins(ir_buffer *out, inspect_origins origins) {
    ir_buffer_append(out, ", \"nodes\": [");
    for (int i = 0; i < origins.count; i++) {
        put_string(out, i ? ", {\"name\": " : "{\"name\": ", origins.items[i].name);
        put_string(out, ", \"op\": ", origins.items[i].op);
        ir_buffer_append(out, "}");
    }
    ir_buffer_append(out, "]");
}

typedef struct {
    ir_buffer *out;
    int count;
    int *places; /* by value: 1 + the index of the vertex that makes it, or 0 */
    bool is_first_edge;
} graph_writer;

static void put_edge(graph_writer *self, const ir_value *value) {
    if (!value || !self->places[value->id]) return;
    ir_buffer_printf(self->out, "%s%d", self->is_first_edge ? "" : ", ", self->places[value->id] - 1);
    self->is_first_edge = false;
}

static void open_vertex(graph_writer *self, const char *op, const ir_type *type) {
    open_item(self->out, self->count++);
    put_string(self->out, "\"op\": ", op);
    if (type && type->dtype) put_string(self->out, ", \"type\": ", ir_type_text(self->out->context, type));
    ir_buffer_append(self->out, ", \"reads\": [");
    self->is_first_edge = true;
}

static void put_port_vertex(graph_writer *self, const char *kind, const ir_port *port, const ir_value *value) {
    open_vertex(self, kind, &value->type);
    put_edge(self, value);
    put_string(self->out, "], \"port\": ", port->name);
    ir_buffer_append(self->out, "}");
}

static const char *fused_title(ir_context *context, const ir_graph *body) {
    ir_buffer title = {.context = context};
    IR_EACH_NODE (inner, body) {
        ir_buffer_printf(&title, "%s%s", title.length ? " + " : "", inner->op->name);
    }
    return ir_buffer_text(&title);
}

/* A fused node is one vertex. The nodes of other subgraphs are vertices too, which their owner reads. */
static void put_nodes(graph_writer *self, const ir_graph *graph) {
    ir_context *context = self->out->context;
    IR_EACH_NODE (node, graph) {
        if (!node->output_count || ir_is(node, "Constant")) continue;
        const ir_graph *body = ir_is(node, "aotc.Fused") ? ir_subgraph(node, "body") : NULL;
        IR_LIST(const ir_node *) readers = {0};
        IR_PUSH(context, readers, node);
        for (const ir_node *inner = body ? body->first : NULL; inner; inner = inner->next)
            IR_PUSH(context, readers, inner);
        for (int i = 0; !body && i < node->attribute_count; i++) {
            if (node->attributes[i].kind != IR_GRAPH) continue;
            put_nodes(self, node->attributes[i].graph);
            IR_PUSH(context, readers, node->attributes[i].graph->sink);
        }
        open_vertex(self, body ? fused_title(context, body) : node->op->name, &node->outputs[0]->type);
        for (int i = 0; i < readers.count; i++)
            for (int input = 0; input < readers.items[i]->input_count; input++)
                put_edge(self, ir_input(readers.items[i], input));
        ir_buffer_printf(self->out, "]%s",
                         ir_has_class(node, IR_CLASS_VIEW) || ir_is(node, "Concat") ? ", \"is_view\": true" : "");
        inspect_origins origins = {0};
        inspect_add_origins(context, &origins, node);
        put_origins(self->out, origins);
        ir_buffer_append(self->out, "}");
        for (int i = 0; i < node->output_count; i++) self->places[node->outputs[i]->id] = self->count;
    }
}

static void put_graph(ir_buffer *out, const char *field, const ir_model *model) {
    graph_writer self = {out, .places = IR_NEW_ARRAY(out->context, int, out->context->value_count)};
    ir_buffer_printf(out, ",\n\"%s\": [", field);
    for (int i = 0; i < model->inputs.count; i++) {
        put_port_vertex(&self, "input", &model->inputs.items[i], model->graph->inputs.items[i]);
        self.places[model->graph->inputs.items[i]->id] = self.count;
    }
    put_nodes(&self, model->graph);
    for (int i = 0; i < model->outputs.count; i++)
        put_port_vertex(&self, "output", &model->outputs.items[i], ir_input(model->graph->sink, i));
    ir_buffer_append(out, "]");
}

static void put_kernels(ir_buffer *out, const inspection *facts) {
    ir_buffer_append(out, ",\n\"kernels\": [");
    for (int i = 0; i < facts->kernels.count; i++) {
        const inspect_kernel *kernel = &facts->kernels.items[i];
        open_item(out, i);
        put_string(out, "\"name\": ", kernel->step->kernel);
        put_string(out, ", \"result\": ", kernel->result);
        ir_buffer_printf(out, ", \"flops\": %" PRId64 ", \"weight_bytes\": %" PRId64 ", \"workspace_bytes\": %" PRId64,
                         kernel->step->plan->flops, kernel->weight_bytes, kernel->workspace_bytes);
        put_origins(out, kernel->origins);
        ir_buffer_append(out, "}");
    }
    ir_buffer_append(out, "]");
}

static void put_buffer(ir_buffer *out, ir_map *written, kernel_buffer *buffer, int kernel, bool is_scratch) {
    if (!buffer || buffer->storage != KERNEL_IN_WORKSPACE) return;
    buffer = memory_owner(buffer);
    if (!buffer->bytes || ir_map_find(written, &buffer, sizeof buffer)) return;
    open_item(out, (int)written->count);
    *ir_map_slot(written, ir_copy(out->context, &buffer, sizeof buffer), sizeof buffer) = buffer;
    ir_buffer_printf(out,
                     "\"offset\": %" PRId64 ", \"bytes\": %" PRId64
                     ", \"from\": %d, \"to\": %d, \"kernel\": %d, \"is_scratch\": %s}",
                     buffer->offset, buffer->bytes, buffer->first_step, buffer->last_step, kernel,
                     is_scratch ? "true" : "false");
}

static void put_buffers(ir_buffer *out, const inspection *facts) {
    ir_map written = {.context = out->context};
    ir_buffer_append(out, ",\n\"buffers\": [");
    for (int i = 0; i < facts->kernels.count; i++) {
        const kernel_plan *plan = facts->kernels.items[i].step->plan;
        for (int j = 0; j < plan->operands.count; j++)
            put_buffer(out, &written, plan->operands.items[j].view.buffer, i, false);
        put_buffer(out, &written, plan->scratch, i, true);
    }
    ir_buffer_append(out, "]");
}

void inspect_write_json(ir_buffer *out, const inspection *facts) {
    put_string(out, "{\"model\": ", facts->source->path);
    if (facts->problem) put_string(out, ",\n\"problem\": ", facts->problem);
    put_ports(out, facts, false);
    put_ports(out, facts, true);
    ir_buffer_append(out, ",\n\"operators\": [");
    for (int i = 0; i < facts->operators.count; i++) {
        const inspect_operator *used = &facts->operators.items[i];
        open_item(out, i);
        put_string(out, "\"name\": ", used->op->name);
        ir_buffer_printf(out, ", \"opset\": %d, \"count\": %d}", used->op->opset, used->count);
    }
    ir_buffer_append(out, "]");
    put_graph(out, "source_graph", facts->source);
    if (facts->run) {
        const driver_report *report = facts->run->report;
        ir_buffer_printf(out,
                         ",\n\"flops\": %" PRId64 ", \"weight_bytes\": %" PRId64 ", \"workspace_bytes\": %" PRId64
                         ", \"peak_live_bytes\": %" PRId64,
                         facts->flops, report->weight_bytes, report->workspace_bytes, report->peak_live_bytes);
        put_graph(out, "compiled_graph", facts->run->passes.model);
        put_kernels(out, facts);
        put_buffers(out, facts);
    }
    ir_buffer_append(out, "}\n");
}
