#include "driver/cli/recording.h"

#include <inttypes.h>

#include "driver/ports.h"
#include "ir/base/numbers.h"

/* Copies `count` elements along an axis. Those that the source lacks are left alone. */
static void copy_along(ir_tensor *to, int64_t place, const ir_tensor *from, int64_t start, int64_t count, int axis) {
    int64_t inner = ir_tensor_span(from, axis + 1, from->type.rank), first = ir_max(start, 0);
    int64_t end = ir_min(start + count, ir_tensor_dim(from, axis));
    for (int64_t outer = 0; first < end && outer < ir_tensor_span(from, 0, axis); outer++)
        ir_tensor_copy(to, (outer * ir_tensor_dim(to, axis) + place + first - start) * inner, from,
                       (outer * ir_tensor_dim(from, axis) + first) * inner, (end - first) * inner);
}

ir_tensor cli_excerpt(ir_context *context, const ir_tensor *tensor, int axis, int64_t start, int64_t end) {
    ir_type type = tensor->type;
    type.dims[axis] = size_of(end - start);
    ir_tensor part = ir_tensor_create(context, &type);
    copy_along(&part, 0, tensor, start, end - start, axis);
    return part;
}

int64_t cli_elements_in(const ir_model *model, const ir_type *type, int axis, int64_t time) {
    return time * size_high(type->dims[axis]) / model->stream.high;
}

static int64_t input_elements(const ir_model *model, int input, int64_t time) {
    return cli_elements_in(model, &model->graph->inputs.items[input]->type, model->inputs.items[input].time_axis, time);
}

int64_t cli_samples_in(const cli_harness *harness, int64_t time) {
    const ir_model *model = harness->run->passes.model;
    int input = harness->sound.input ? driver_input_named(model, harness->sound.input) : -1;
    return input >= 0 && model->inputs.items[input].has_time ? input_elements(model, input, time) : time;
}

static bool is_recorded(const ir_model *model, const driver_call *recording, int input) {
    return input < recording->input_count && model->inputs.items[input].has_time && recording->inputs[input].data;
}

int64_t cli_recording_length(const ir_model *model, const driver_call *recording) {
    int64_t length = 0;
    for (int i = 0; i < model->inputs.count; i++) {
        if (!is_recorded(model, recording, i)) continue;
        const ir_port *port = &model->inputs.items[i];
        const ir_type *given = &recording->inputs[i].type, *wanted = &model->graph->inputs.items[i]->type;
        if (given->rank != wanted->rank || size_is(given->dims[port->time_axis], 0))
            ir_fail(model->context, "%s: input \"%s\" is %s, where the model takes %s, for any length of time",
                    recording->label, port->name, ir_type_text(model->context, given),
                    ir_type_text(model->context, wanted));
        int64_t own =
            given->dims[port->time_axis].constant * model->stream.high / size_high(wanted->dims[port->time_axis]);
        if (length && own != length)
            ir_fail(model->context, "%s: input \"%s\" lasts for %" PRId64 ", and an earlier one for %" PRId64,
                    recording->label, port->name, own, length);
        length = own;
    }
    for (int i = 0; length && i < recording->input_count; i++)
        if (model->inputs.items[i].has_time && !recording->inputs[i].data)
            ir_fail(model->context, "%s has no data for input \"%s\"", recording->label, model->inputs.items[i].name);
    return length;
}

driver_call cli_first_block(const cli_harness *harness, const driver_call *recording) {
    const ir_model *model = harness->run->passes.model;
    driver_call call = *recording;
    call.sizes = ir_copy(harness->context, call.sizes, (size_t)call.size_count * sizeof *call.sizes);
    call.inputs = ir_copy(harness->context, call.inputs, (size_t)call.input_count * sizeof *call.inputs);
    int64_t block = model->stream.symbol ? call.sizes[model->stream.symbol->index] : -1;
    for (int i = 0; cli_recording_length(model, recording) && i < call.input_count; i++)
        if (is_recorded(model, recording, i))
            call.inputs[i] = cli_excerpt(harness->context, &recording->inputs[i], model->inputs.items[i].time_axis, 0,
                                         input_elements(model, i, block < 0 ? model->stream.high : block));
    driver_call_complete(&call, model, INT64_MAX, (uint64_t)harness->settings->seed);
    return call;
}

/* Adds a length, and then zeros in whole words for a tensor of this type, which it returns. */
static ir_tensor put_room(ir_context *context, cli_words *request, const ir_type *type) {
    int64_t words = (ir_type_bytes(type) + 7) / 8;
    IR_PUSH(context, *request, 8 * words);
    for (int64_t i = 0; i < words; i++) IR_PUSH(context, *request, 0);
    return (ir_tensor){*type, request->items + request->count - words};
}

/* As harness.c.in reads a call. */
static void put_block(cli_words *request, const emit_interface *interface, const driver_call *recording,
                      const driver_call *first, int64_t start, int64_t block) {
    const ir_model *model = interface->model;
    for (int i = 0; i < interface->sizes.count; i++) {
        const size_symbol *symbol = interface->sizes.items[i];
        IR_PUSH(interface->context, *request, symbol == model->stream.symbol ? block : first->sizes[symbol->index]);
    }
    for (int i = 0; i < interface->inputs.count; i++) {
        int index = interface->inputs.items[i].index, axis = model->inputs.items[index].time_axis;
        bool has_time = model->inputs.items[index].has_time;
        ir_type type = first->inputs[index].type;
        if (has_time) type.dims[axis] = size_of(input_elements(model, index, block));
        ir_tensor part = put_room(interface->context, request, &type);
        if (has_time)
            copy_along(&part, 0, &recording->inputs[index], input_elements(model, index, start),
                       ir_tensor_dim(&part, axis), axis);
        else
            memcpy(part.data, first->inputs[index].data, ir_tensor_bytes(&part));
    }
}

/* Joins the next block of an output to those before it, of `total` time in all. */
static void take_block(const emit_interface *interface, cli_answer *answer, const emit_tensor *output, int64_t start,
                       int64_t total) {
    ir_tensor part = cli_answer_output(interface->context, answer, output), *whole = &answer->outputs[output->index];
    int axis = output->port->time_axis;
    if (!output->port->has_time) {
        if (start == 0) whole->data = ir_allocate(interface->context, (size_t)ir_type_bytes(output->type), 1);
        whole->type = part.type;
        memcpy(whole->data, part.data, ir_tensor_bytes(&part));
        return;
    }
    if (start == 0)
        *whole = cli_excerpt(interface->context, &part, axis, 0,
                             cli_elements_in(interface->model, output->type, axis, total));
    copy_along(whole, cli_elements_in(interface->model, output->type, axis, start), &part, 0,
               ir_tensor_dim(&part, axis), axis);
}

const char *cli_play(const cli_harness *harness, const driver_call *recording, const driver_call *first,
                     cli_words blocks, cli_answer *answer) {
    ir_context *context = harness->context;
    const emit_interface *interface = harness->run->interface;
    cli_words request = {0};
    int64_t total = 0;
    if (harness->run->settings.marks_operands) IR_PUSH(context, request, 0); /* no trace */
    IR_PUSH(context, request, blocks.count);
    for (int i = 0; i < blocks.count; total += blocks.items[i++])
        put_block(&request, interface, recording, first, total, blocks.items[i]);
    *answer = cli_harness_run(harness, first, request);
    const char *problem = cli_harness_read_result(harness, answer);
    for (int64_t i = 0, start = 0; !problem && i < blocks.count; start += blocks.items[i++]) {
        problem = cli_status_problem(context, (int)cli_answer_word(context, answer));
        for (int j = 0; !problem && j < interface->outputs.count; j++)
            take_block(interface, answer, &interface->outputs.items[j], start, total);
    }
    return problem;
}
