#include "driver/reference/reference.h"

#include <math.h>

#include "ir/eval/eval.h"

#define FOUR_BIT_SLACK 0.25

const char *driver_reference_pass(const driver_run *run) {
    for (int i = 0; i < run->passes.edits.count; i++)
        if (strcmp(run->passes.edits.items[i].pass, "quantize") == 0) return "quantize";
    return "clean";
}

void driver_refuse_strings(const ir_model *model) {
    for (int i = 0; i < model->inputs.count; i++)
        if (model->inputs.items[i].is_string)
            ir_fail(model->context,
                    "input \"%s\" holds strings, which aotc can neither make up nor read from a file\n"
                    "  test the model from C or Python",
                    model->inputs.items[i].name);
}

driver_call driver_call_create(const ir_model *model, const char *label) {
    ir_context *context = model->context;
    driver_refuse_strings(model);
    int count = size_symbol_count(context);
    driver_call call = {label,
                        IR_NEW_ARRAY(context, int64_t, count),
                        count,
                        IR_NEW_ARRAY(context, ir_tensor, model->inputs.count),
                        IR_NEW_ARRAY(context, ir_tensor, model->outputs.count),
                        model->inputs.count};
    for (int i = 0; i < count; i++) call.sizes[i] = -1;
    return call;
}

bool driver_is_state(const ir_model *model, int input) {
    for (int i = 0; i < model->states.count; i++)
        if (model->states.items[i].input == input) return true;
    return false;
}

static double highest_code(const ir_value *value, int reach);

static double highest_for_reader(const ir_use *use, int reach) {
    const ir_node *reader = use->node;
    if (ir_is(reader, "Gather") && ir_use_index(use) == 1)
        return (double)size_low(ir_input(reader, 0)->type.dims[ir_int(reader, "axis")]) - 1;
    if (ir_is(reader, "Equal")) {
        const ir_value *other = ir_input(reader, 1 - ir_use_index(use));
        return other->data ? fmax(1, (double)ir_type_count(&other->type).constant - 1) : 1;
    }
    bool passes_on = ir_is(reader, "Cast") || ir_has_class(reader, IR_CLASS_VIEW);
    return passes_on && reach > 0 ? highest_code(reader->outputs[0], reach - 1) : 1;
}

/* Integers that pick a row of a table, or are compared with a list of codes, can range over all of it. */
static double highest_code(const ir_value *value, int reach) {
    double highest = value->uses ? INT16_MAX : 1;
    IR_EACH_USE (use, value) {
        highest = fmin(highest, highest_for_reader(use, reach));
    }
    return fmax(highest, 0);
}

ir_tensor driver_random_input(ir_context *context, uint64_t *seed, const ir_value *input, const ir_type *type) {
    enum { FURTHEST_READER = 8 };
    if (ir_dtype_is_float(type->dtype)) return ir_random_tensor(context, seed, type, -1, 1);
    if (type->dtype == IR_INT8) return ir_random_tensor(context, seed, type, INT8_MIN, INT8_MAX);
    if (type->dtype == IR_UINT8) return ir_random_tensor(context, seed, type, 0, UINT8_MAX);
    return ir_random_tensor(context, seed, type, 0, highest_code(input, FURTHEST_READER));
}

static void empty_growing_states(driver_call *call, const ir_model *model) {
    for (int i = 0; i < model->states.count; i++) {
        const ir_state *state = &model->states.items[i];
        if (state->axis < 0) continue;
        int64_t *length =
            &call->sizes[size_as_symbol(model->graph->inputs.items[state->input]->type.dims[state->axis])->index];
        if (*length < 0) *length = 0;
    }
    for (int i = 0; i < model->counters.count; i++) call->sizes[model->counters.items[i].symbol->index] = 0;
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
        if (!input->data && driver_is_state(model, i)) *input = ir_tensor_create(context, &type);
        if (!input->data) *input = driver_random_input(context, &seed, model->graph->inputs.items[i], &type);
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

static bool is_rounded(const bool *rounded, const ir_node *reader) {
    for (int i = 0; i < reader->input_count; i++)
        if (ir_input(reader, i) && rounded[ir_input(reader, i)->id]) return true;
    return false;
}

/* Narrow elements that are only moved, or come from integers, have not been rounded. */
static void follow_rounding(ir_node *node, void *user) {
    bool *rounded = user, inherits = is_rounded(rounded, node), reads_floats = false;
    for (int i = 0; i < node->attribute_count; i++)
        if (node->attributes[i].kind == IR_GRAPH) inherits |= is_rounded(rounded, node->attributes[i].graph->sink);
    for (int i = 0; i < node->input_count && !ir_has_class(node, IR_CLASS_VIEW); i++)
        reads_floats |= ir_input(node, i) && ir_dtype_is_float(ir_input(node, i)->type.dtype);
    for (int i = 0; i < node->output_count; i++) {
        ir_dtype dtype = node->outputs[i]->type.dtype;
        rounded[node->outputs[i]->id] = inherits || (reads_floats && dtype != IR_BOOL && ir_dtype_bytes(dtype) <= 2);
    }
}

static void find_product_in_integers(ir_node *node, void *found) {
    *(bool *)found |= ir_is(node, "aotc.BlockMatMul") && ir_int(node, "in_integers");
}

double driver_weight_slack(const driver_run *run) {
    bool rounds_inputs = false;
    if (!run->kernels.keeps_floats) ir_graph_walk(run->passes.model->graph, find_product_in_integers, &rounds_inputs);
    kernel_weight_type type = run->kernels.weight_type;
    bool is_wide = type == WEIGHTS_FLOAT32 && run->kernels.arithmetic == ARITHMETIC_FLOAT32 && !rounds_inputs;
    return is_wide ? IR_FINE_SLACK : type == WEIGHTS_INT4 ? FOUR_BIT_SLACK : IR_COARSE_SLACK;
}

const double *driver_slacks(const driver_run *run) {
    const ir_model *model = run->passes.model;
    bool *rounded = IR_NEW_ARRAY(run->context, bool, run->context->value_count);
    ir_graph_walk(model->graph, follow_rounding, rounded);
    double *slacks = IR_NEW_ARRAY(run->context, double, model->outputs.count);
    for (int i = 0; i < model->outputs.count; i++)
        slacks[i] = fmax(driver_weight_slack(run), rounded[ir_input(model->graph->sink, i)->id] ? IR_COARSE_SLACK : 0);
    return slacks;
}
