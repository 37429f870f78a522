/* TensorFlow Lite's variables. One that is read before it is written becomes a state of the model. */
#include "frontend/tflite/reader.h"

#include "ir/build.h"
#include "ir/tensor.h"

tflite_variable *tflite_new_variable(ir_context *context, const char *name) {
    return ir_copy(context, &(tflite_variable){.name = name}, sizeof(tflite_variable));
}

static ir_value *add_state(tflite_reader *reader, tflite_variable *variable, const ir_type *type) {
    IR_PUSH(reader->file.context, reader->states, variable);
    return ir_graph_add_input(reader->model->graph, variable->name, type);
}

/* Without an initial value, a variable starts as what stands for the real number 0. NULL if that is all zeros. */
static ir_value *first_value(const tflite_scope *scope, const tflite_variable *variable, int64_t tensor) {
    if (variable->initial) {
        const uint8_t *bytes = variable->initial->data;
        for (int64_t i = 0, count = ir_type_bytes(&variable->initial->type); i < count; i++)
            if (bytes[i]) return variable->initial;
        return NULL;
    }
    int64_t zero = tflite_zero_point(scope, tensor);
    if (!zero) return NULL;
    ir_tensor filled = {tflite_type(scope, tensor), NULL};
    filled.data = tflite_allocate(scope->reader, ir_type_bytes(&filled.type), 1);
    for (int64_t i = 0, count = ir_tensor_count(&filled); i < count; i++) ir_tensor_set_integer(&filled, i, zero);
    return ir_constant(scope->graph->context, &filled.type, filled.data);
}

static ir_value *has_started(tflite_reader *reader) {
    if (reader->has_started) return reader->has_started;
    tflite_variable *flag = tflite_new_variable(reader->file.context, "has_started");
    flag->value = ir_scalar(reader->file.context, IR_BOOL, 1);
    reader->has_started = add_state(reader, flag, &flag->value->type);
    return reader->has_started;
}

/* A state that has been reset is all zeros, so the first run takes any other first value from the weights. */
static ir_value *stored_or_first(const tflite_scope *scope, ir_value *stored, ir_value *first) {
    ir_context *context = scope->graph->context;
    ir_value *condition = has_started(scope->reader);
    ir_node *choice = ir_node_create(context, ir_op_foreign(context, "If", TFLITE_ONNX_OPSET), 1, &condition, 1);
    choice->origin = (ir_origin){stored->name, "tflite.READ_VARIABLE"};
    for (int side = 0; side < 2; side++) {
        ir_graph *branch = ir_graph_create(context);
        ir_graph_set_outputs(branch, 1, side ? &first : &stored);
        ir_set_attribute(context, choice, ir_graph_attribute(side ? "else_branch" : "then_branch", branch));
    }
    ir_node_insert(choice, scope->reader->model->graph->sink);
    return choice->outputs[0];
}

ir_value *tflite_read_variable(const tflite_scope *scope, tflite_variable *variable, int64_t tensor) {
    if (variable->value) return variable->value;
    ir_type type = variable->initial ? variable->initial->type : tflite_type(scope, tensor);
    ir_value *stored = add_state(scope->reader, variable, &type), *first = first_value(scope, variable, tensor);
    variable->value = first ? stored_or_first(scope, stored, first) : stored;
    return variable->value;
}
