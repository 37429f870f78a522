/* Gathering an inspection, from a model's file and from the stages of its compilation. */
#include <stdlib.h>

#include "driver/cli/inspect.h"
#include "driver/ports.h"

typedef struct {
    inspection *facts;
    ir_map places; /* by operator: its index in facts->operators */
} census;

static void count_operator(ir_node *node, void *user) {
    census *self = user;
    inspection *facts = self->facts;
    const int *place = ir_map_get(&self->places, node->op->name);
    if (!place) {
        int *added = ir_copy(facts->context, &facts->operators.count, sizeof *added);
        ir_map_set(&self->places, node->op->name, added);
        IR_PUSH(facts->context, facts->operators, (inspect_operator){node->op, 0});
        place = added;
    }
    facts->operators.items[*place].count++;
}

static int most_used_first(const void *a, const void *b) {
    const inspect_operator *first = a, *second = b;
    return first->count != second->count ? second->count - first->count : strcmp(first->op->name, second->op->name);
}

inspection *inspect_model(const ir_model *source) {
    ir_context *context = source->context;
    inspection *facts = IR_NEW(context, inspection);
    *facts = (inspection){context, source, .types = {.context = context}};
    census self = {facts, {.context = context}};
    ir_graph_walk(source->graph, count_operator, &self);
    for (int i = 0; i < source->functions.count; i++)
        ir_graph_walk(source->functions.items[i].body, count_operator, &self);
    if (facts->operators.count)
        qsort(facts->operators.items, (size_t)facts->operators.count, sizeof(inspect_operator), most_used_first);
    return facts;
}

static void add_type(inspection *facts, const ir_value *value) {
    if (value->name) ir_map_set(&facts->types, value->name, (void *)ir_type_text(facts->context, &value->type));
}

static void add_result_types(ir_node *node, void *facts) {
    for (int i = 0; i < node->output_count; i++) add_type(facts, node->outputs[i]);
}

void inspect_add_types(inspection *facts, const driver_run *run) {
    ir_graph *graph = run->passes.model->graph;
    for (int i = 0; i < graph->inputs.count; i++) add_type(facts, graph->inputs.items[i]);
    ir_graph_walk(graph, add_result_types, facts);
}

void inspect_add_origins(ir_context *context, inspect_origins *origins, const ir_node *node) {
    if (ir_has_class(node, IR_CLASS_GROUP)) {
        IR_EACH_NODE (inner, ir_subgraph(node, "body")) {
            inspect_add_origins(context, origins, inner);
        }
        return;
    }
    if (!node->origin.name || !node->origin.op) return;
    for (int i = 0; i < origins->count; i++)
        if (strcmp(origins->items[i].name, node->origin.name) == 0) return;
    IR_PUSH(context, *origins, node->origin);
}

/* Whether an earlier operand lies in the same place. */
static bool is_in_place(const kernel_plan *plan, int operand) {
    const kernel_view *view = &plan->operands.items[operand].view;
    for (int i = 0; i < operand; i++) {
        const kernel_view *other = &plan->operands.items[i].view;
        if (memory_owner(other->buffer) == memory_owner(view->buffer) && size_equal(other->offset, view->offset))
            return true;
    }
    return false;
}

static inspect_kernel describe_kernel(ir_context *context, const emit_step *step) {
    const kernel_plan *plan = step->plan;
    inspect_kernel kernel = {step, .workspace_bytes = plan->scratch ? plan->scratch->bytes : 0};
    for (int i = 0; i < plan->stages.count; i++)
        inspect_add_origins(context, &kernel.origins, plan->stages.items[i]->node);
    inspect_add_origins(context, &kernel.origins, plan->node);
    for (int i = 0; i < plan->operands.count; i++) {
        const kernel_operand *operand = &plan->operands.items[i];
        kernel_storage storage = operand->view.buffer->storage;
        if (storage == KERNEL_IN_KNOWN && operand->view.buffer->known->data)
            kernel.weight_bytes += ir_type_bytes(&operand->view.buffer->known->type);
        if (storage == KERNEL_IN_WORKSPACE && !is_in_place(plan, i))
            kernel.workspace_bytes += ir_type_bytes(&operand->type);
        if (operand->is_result && !kernel.result) kernel.result = ir_type_text(context, &operand->type);
    }
    if (!kernel.result) kernel.result = "";
    return kernel;
}

void inspect_add_kernels(inspection *facts, const driver_run *run) {
    const emit_steps *steps = &run->files->module->program->steps;
    for (int i = 0; i < steps->count; i++) {
        inspect_kernel kernel = describe_kernel(facts->context, &steps->items[i]);
        IR_PUSH(facts->context, facts->kernels, kernel);
        facts->flops += steps->items[i].plan->flops;
    }
    facts->run = run;
}

const char *inspect_port_type(const inspection *facts, bool is_output, int index) {
    ir_context *context = facts->context;
    const ir_port *port = is_output ? &facts->source->outputs.items[index] : &facts->source->inputs.items[index];
    const ir_model *model = facts->run ? facts->run->passes.model : NULL;
    int place = !model ? -1 : (is_output ? driver_output_named : driver_input_named)(model, port->name);
    if (place >= 0)
        return ir_type_text(
            context, &(is_output ? ir_input(model->graph->sink, place) : model->graph->inputs.items[place])->type);
    const char *dtype = port->dtype ? ir_dtype_name(port->dtype) : "?";
    return port->rank < 0 ? dtype : ir_format(context, "%s[%s]", dtype, driver_declared_shape(context, port));
}
