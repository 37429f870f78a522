/* TensorFlow Lite's variables. One that is read before it is written becomes a state of the model. */
#include "frontend/tflite/reader.h"

#include <string.h>

#include "ir/build.h"
#include "ir/tensor.h"

tflite_variable *tflite_new_variable(ir_context *context, const char *name) {
    return ir_copy(context, &(tflite_variable){.name = name}, sizeof(tflite_variable));
}

void tflite_type_variable(const tflite_scope *scope, tflite_variable *variable, int64_t tensor) {
    if (variable->type.dtype != IR_UNTYPED) return;
    variable->type = tflite_type(scope, tensor);
    variable->zero_point = tflite_zero_point(scope, tensor);
}

static ir_value *add_state(tflite_reader *reader, tflite_variable *variable, const ir_type *type) {
    IR_PUSH(reader->file.context, reader->states, variable);
    return ir_graph_add_input(reader->model->graph, variable->name, type);
}

/* Without an initial value, a variable starts as what stands for the real number 0. NULL if that is all zeros. */
static ir_value *first_value(tflite_reader *reader, const tflite_variable *variable) {
    if (variable->initial) return tflite_is_all_zeros(variable->initial) ? NULL : variable->initial;
    if (!variable->zero_point) return NULL;
    ir_tensor filled = {variable->type, tflite_allocate(reader, ir_type_bytes(&variable->type), 1)};
    for (int64_t i = 0, count = ir_tensor_count(&filled); i < count; i++)
        ir_tensor_set_integer(&filled, i, variable->zero_point);
    return ir_constant(reader->file.context, &filled.type, filled.data);
}

static ir_value *has_started(tflite_reader *reader) {
    if (reader->has_started) return reader->has_started;
    tflite_variable *flag = tflite_new_variable(reader->file.context, "has_started");
    flag->value = ir_scalar(reader->file.context, IR_BOOL, 1);
    reader->has_started = add_state(reader, flag, &flag->value->type);
    return reader->has_started;
}

static ir_graph *graph_that_returns(ir_context *context, ir_value *value) {
    ir_graph *graph = ir_graph_create(context);
    ir_graph_set_outputs(graph, 1, &value);
    return graph;
}

/* A state that has been reset is all zeros, so the first run takes any other first value from the weights. */
static ir_value *value_before_run(tflite_reader *reader, tflite_variable *variable) {
    ir_context *context = reader->file.context;
    ir_value *stored = add_state(reader, variable, variable->initial ? &variable->initial->type : &variable->type);
    ir_value *first = first_value(reader, variable);
    if (!first) return stored;
    return tflite_add_choice(reader->model->graph, (ir_origin){stored->name, "tflite.READ_VARIABLE"},
                             has_started(reader), graph_that_returns(context, stored),
                             graph_that_returns(context, first))
        ->outputs[0];
}

static tflite_change *find_change(tflite_reader *reader, const tflite_frame *frame, const tflite_variable *variable) {
    tflite_spend(reader, frame->changes.count);
    for (int i = 0; i < frame->changes.count; i++)
        if (frame->changes.items[i].variable == variable) return &frame->changes.items[i];
    return NULL;
}

/* In a loop, the value starts as one more input of the body. */
static tflite_change *add_change(tflite_frame *frame, tflite_variable *variable) {
    ir_value *carried = frame->is_loop ? ir_graph_add_input(frame->graph, NULL, &(ir_type){0}) : NULL;
    IR_PUSH(frame->graph->context, frame->changes, (tflite_change){variable, carried});
    return &frame->changes.items[frame->changes.count - 1];
}

ir_value *tflite_current(tflite_reader *reader, tflite_frame *frame, tflite_variable *variable) {
    for (; frame; frame = frame->outer) {
        const tflite_change *change = find_change(reader, frame, variable);
        if (change) return change->value;
        if (frame->is_loop) return add_change(frame, variable)->value;
    }
    if (!variable->value) variable->value = value_before_run(reader, variable);
    return variable->value;
}

void tflite_assign(tflite_reader *reader, tflite_frame *frame, tflite_variable *variable, ir_value *value) {
    if (!frame) {
        variable->value = value;
        return;
    }
    tflite_change *change = find_change(reader, frame, variable);
    (change ? change : add_change(frame, variable))->value = value;
}

void tflite_take_changes(tflite_reader *reader, const tflite_frame *frame, ir_value *const *values) {
    for (int i = 0; i < frame->changes.count; i++)
        tflite_assign(reader, frame->outer, frame->changes.items[i].variable, values[i]);
}

/* A handle is a constant: the variable's place in the reader's list. */
void tflite_read_handle(const tflite_operation *self) {
    tflite_reader *reader = self->scope->reader;
    const char *name = flat_text(self->options, 1);
    const char *key = ir_format(self->context, "%s\n%s", flat_text(self->options, 0), name);
    void **handle = ir_map_slot(&reader->handles, key, strlen(key));
    if (!*handle) {
        *handle = ir_scalar(self->context, IR_INT64, reader->variables.count);
        IR_PUSH(self->context, reader->variables, tflite_new_variable(self->context, *name ? name : self->origin.name));
    }
    tflite_bind_result(self, flat_integer_item(self->outputs, 0), *handle);
}

/* `tensor` is what it is read into, or written from. */
static tflite_variable *variable_of(const tflite_operation *self, int64_t tensor) {
    const tflite_reader *reader = self->scope->reader;
    const ir_value *handle = tflite_value(self->scope, flat_integer_item(self->inputs, 0));
    bool is_number = handle && handle->data && handle->type.dtype == IR_INT64 && handle->type.rank == 0;
    int64_t place = is_number ? *(const int64_t *)handle->data : -1;
    if (place < 0 || place >= reader->variables.count) tflite_refuse(self, "needs the handle of one fixed variable");
    tflite_type_variable(self->scope, reader->variables.items[place], tensor);
    return reader->variables.items[place];
}

void tflite_read_variable(const tflite_operation *self) {
    int64_t tensor = flat_integer_item(self->outputs, 0);
    tflite_bind_result(self, tensor,
                       tflite_current(self->scope->reader, self->scope->frame, variable_of(self, tensor)));
}

void tflite_read_assignment(const tflite_operation *self) {
    int64_t tensor = flat_integer_item(self->inputs, 1);
    ir_value *value = tflite_value(self->scope, tensor);
    if (!value) tflite_refuse(self, "needs a value to assign");
    tflite_assign(self->scope->reader, self->scope->frame, variable_of(self, tensor), value);
}
