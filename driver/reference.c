#include "driver/reference.h"

#include "ir/eval.h"

driver_call driver_call_create(const ir_model *model, const char *label) {
    ir_context *context = model->context;
    int count = size_symbol_count(context);
    driver_call call = {label, IR_NEW_ARRAY(context, int64_t, count), count,
                        IR_NEW_ARRAY(context, ir_tensor, model->inputs.count),
                        IR_NEW_ARRAY(context, ir_tensor, model->outputs.count)};
    for (int i = 0; i < count; i++) call.sizes[i] = -1;
    return call;
}

bool driver_is_state(const ir_model *model, int input) {
    for (int i = 0; i < model->states.count; i++)
        if (model->states.items[i].input == input) return true;
    return false;
}

ir_tensor driver_random_input(ir_context *context, uint64_t *seed, const ir_type *type) {
    if (type->dtype == IR_INT8) return ir_random_tensor(context, seed, type, INT8_MIN, INT8_MAX);
    if (type->dtype == IR_UINT8) return ir_random_tensor(context, seed, type, 0, UINT8_MAX);
    return ir_random_tensor(context, seed, type, ir_dtype_is_float(type->dtype) ? -1 : 0, 1);
}

static void empty_growing_states(driver_call *call, const ir_model *model) {
    for (int i = 0; i < model->states.count; i++) {
        const ir_state *state = &model->states.items[i];
        if (state->axis < 0) continue;
        call->sizes[size_as_symbol(model->graph->inputs.items[state->input]->type.dims[state->axis])->index] = 0;
    }
}

void driver_call_complete(driver_call *call, const ir_model *model, int64_t wanted, uint64_t seed) {
    ir_context *context = model->context;
    empty_growing_states(call, model);
    if (!ir_choose_sizes(model->graph, wanted, false, call->sizes))
        ir_fail(context, "%s: the model cannot take these sizes", call->label);
    for (int i = 0; i < model->inputs.count; i++) {
        ir_type type = model->graph->inputs.items[i]->type;
        for (int axis = 0; axis < type.rank; axis++)
            type.dims[axis] = size_of(size_evaluate(type.dims[axis], call->sizes));
        ir_tensor *input = &call->inputs[i];
        if (driver_is_state(model, i)) *input = ir_tensor_create(context, &type);
        if (!input->data) *input = driver_random_input(context, &seed, &type);
        if (!ir_same_type(&input->type, &type))
            ir_fail(context, "%s: input \"%s\" is %s, where the model takes %s", call->label,
                    model->inputs.items[i].name, ir_type_text(context, &input->type), ir_type_text(context, &type));
    }
}

ir_tensor *driver_evaluate(const ir_model *model, const driver_call *call) {
    ir_context *context = model->context;
    ir_evaluator *evaluator = ir_evaluator_create(context);
    for (int i = 0; i < call->size_count; i++)
        if (size_symbol_at(context, i)->source == SIZE_FROM_CALLER)
            ir_evaluator_bind(evaluator, size_symbol_at(context, i), call->sizes[i]);
    ir_tensor *outputs = IR_NEW_ARRAY(context, ir_tensor, model->outputs.count);
    ir_evaluate_graph(evaluator, model->graph, call->inputs, outputs);
    return outputs;
}

static void find_opaque(ir_node *node, void *user) {
    const ir_node **found = user;
    if (!*found && !ir_op_can_evaluate(node->op)) *found = node;
}

const ir_node *driver_opaque_node(const ir_model *model) {
    const ir_node *found = NULL;
    ir_graph_walk(model->graph, find_opaque, (void *)&found);
    return found;
}

/* Narrow integers that are only moved or chosen among have not been rounded. */
static void find_rounding(ir_node *node, void *user) {
    if (ir_has_class(node, IR_CLASS_VIEW) || !node->output_count) return;
    ir_dtype dtype = node->outputs[0]->type.dtype;
    bool reads_floats = false;
    for (int i = 0; i < node->input_count; i++)
        reads_floats |= ir_input(node, i) && ir_dtype_is_float(ir_input(node, i)->type.dtype);
    if (reads_floats && dtype != IR_BOOL && ir_dtype_bytes(dtype) <= 2) *(bool *)user = true;
}

double driver_slack(const ir_model *model) {
    bool rounds = false;
    ir_graph_walk(model->graph, find_rounding, &rounds);
    return rounds ? IR_COARSE_SLACK : IR_FINE_SLACK;
}
