#include "driver/cli/data.h"

#include <inttypes.h>

#include "driver/features/state.h"
#include "driver/reference/samples.h"
#include "driver/shapes/inputs.h"
#include "ir/base/map.h"

typedef struct {
    const char *label;
    ir_map inputs, outputs; /* by port's name: its frontend_array */
} sample;

struct cli_data {
    IR_LIST(sample) samples;
    cli_sound sound;
};

ir_model *cli_read_model(cli_invocation *invocation) {
    const driver_options *options = &invocation->options;
    invocation->report.culprit = options->model_path;
    ir_model *model = driver_read_model(invocation->context, options, &(frontend_bytes){0});
    invocation->report.culprit = NULL;
    return model;
}

static _Noreturn void refuse_array(const ir_model *model, const frontend_array *array) {
    ir_buffer names = {.context = model->context};
    for (int i = 0; i < model->inputs.count; i++)
        ir_buffer_printf(&names, "%s\"%s\"", i ? ", " : "", model->inputs.items[i].name);
    ir_fail(
        model->context,
        "%s belongs to no input or output\n  name the arrays after them, or use --input NAME=FILE\n  the inputs: %s",
        array->label, ir_buffer_text(&names));
}

static bool needs_data(const ir_model *model, const driver_options *options, int input) {
    return !driver_is_state(model, input) && !driver_setting_named(options->constants, model->inputs.items[input].name);
}

/* With --output, the model's own outputs have lost their positions. */
static void match_arrays(const ir_model *model, const driver_options *options, sample *matched) {
    bool has_own_outputs = options->outputs.count == 0;
    int needy = 0;
    for (int i = 0; i < model->inputs.count; i++) needy += needs_data(model, options, i);
    frontend_arrays arrays = frontend_read_arrays(model->context, matched->label);
    bool *is_used = IR_NEW_ARRAY(model->context, bool, arrays.count);
    for (int i = 0; i < model->outputs.count; i++) {
        const ir_port *port = &model->outputs.items[i];
        const frontend_array *array = driver_find_array(arrays, port, i, model->outputs.count, true);
        if (!array || (!has_own_outputs && (!array->name || strcmp(array->name, port->name) != 0))) continue;
        ir_map_set(&matched->outputs, port->name, (void *)array);
        is_used[array - arrays.items] = true;
    }
    for (int i = 0; i < model->inputs.count; i++) {
        const frontend_array *array =
            driver_find_array(arrays, &model->inputs.items[i], i, needs_data(model, options, i) ? needy : 0, false);
        if (!array) continue;
        ir_map_set(&matched->inputs, model->inputs.items[i].name, (void *)array);
        is_used[array - arrays.items] = true;
    }
    for (int i = 0; has_own_outputs && i < arrays.count; i++)
        if (!is_used[i]) refuse_array(model, &arrays.items[i]);
}

static void add_flagged_input(cli_data *data, const ir_model *model, driver_setting setting) {
    if (driver_find_input(model, "--input", setting.name) < 0) return;
    frontend_arrays arrays = frontend_read_arrays(model->context, setting.value);
    if (arrays.count != 1) ir_fail(model->context, "--input: %s holds %d arrays, not one", setting.value, arrays.count);
    for (int i = 0; i < data->samples.count; i++)
        ir_map_set(&data->samples.items[i].inputs, setting.name, arrays.items);
}

/* Whether the model names this axis as the time of a stream, whose data is longer than a block. */
static bool is_time(const ir_model *model, const ir_port *port, int axis) {
    const char *name = axis < port->rank ? port->dims[axis].name : NULL;
    return name && model->stream.name && strcmp(name, model->stream.name) == 0;
}

static bool needs_shape(const ir_model *model, const driver_options *options, const ir_port *port) {
    bool is_open = port->rank < 0;
    for (int axis = 0; axis < port->rank; axis++) {
        if (driver_setting_named(options->dims, port->dims[axis].name)) return false;
        is_open = is_open || (port->dims[axis].size < 0 && !is_time(model, port, axis));
    }
    return is_open && !driver_setting_named(options->shapes, port->name) &&
           !driver_setting_named(options->constants, port->name);
}

/* A dimension in which the samples differ becomes a range. NULL if none has this input. */
static const char *shape_of_samples(const ir_model *model, const cli_data *data, const ir_port *port) {
    ir_context *context = model->context;
    int64_t lows[IR_MAX_RANK], highs[IR_MAX_RANK];
    int rank = -1;
    for (int i = 0; i < data->samples.count; i++) {
        const frontend_array *array = ir_map_get(&data->samples.items[i].inputs, port->name);
        if (!array || (array->sample_rate && model->stream.name) || (rank >= 0 && array->tensor.type.rank != rank))
            continue;
        for (int axis = 0; axis < array->tensor.type.rank; axis++) {
            int64_t dim = ir_tensor_dim(&array->tensor, axis);
            if (rank < 0 || dim < lows[axis]) lows[axis] = dim;
            if (rank < 0 || dim > highs[axis]) highs[axis] = dim;
        }
        rank = array->tensor.type.rank;
    }
    if (rank < 0) return NULL;
    ir_buffer shape = {.context = context};
    for (int axis = 0; axis < rank; axis++) {
        if (is_time(model, port, axis)) {
            ir_buffer_printf(&shape, "%s%s", axis ? "," : "", model->stream.name);
            continue;
        }
        bool is_fixed = rank == port->rank && port->dims[axis].size >= 0;
        ir_buffer_printf(&shape, "%s%" PRId64, axis ? "," : "", is_fixed ? port->dims[axis].size : lows[axis]);
        if (!is_fixed && highs[axis] > lows[axis]) ir_buffer_printf(&shape, "..%" PRId64, highs[axis]);
    }
    return ir_buffer_text(&shape);
}

cli_data *cli_data_read(cli_invocation *invocation, driver_settings inputs) {
    ir_context *context = invocation->context;
    driver_options *options = &invocation->options;
    cli_data *data = IR_NEW(context, cli_data);
    if (options->operands.count < 2 && !inputs.count) return data;
    ir_model *model = cli_read_model(invocation);
    if (options->stream) model->stream.name = options->stream;
    driver_pair_ports(model, options);
    sample blank = {"the data", {.context = context}, {.context = context}};
    for (int i = 1; i < options->operands.count; i++) {
        ir_paths paths = frontend_list_samples(context, options->operands.items[i]);
        for (int j = 0; j < paths.count; j++) {
            sample found = blank;
            found.label = paths.items[j];
            match_arrays(model, options, &found);
            IR_PUSH(context, data->samples, found);
        }
    }
    if (!data->samples.count) IR_PUSH(context, data->samples, blank);
    for (int i = 0; i < inputs.count; i++) add_flagged_input(data, model, inputs.items[i]);
    for (int i = 0; i < model->inputs.count; i++) {
        const ir_port *port = &model->inputs.items[i];
        const char *shape = needs_shape(model, options, port) ? shape_of_samples(model, data, port) : NULL;
        if (shape) IR_PUSH(context, options->shapes, (driver_setting){port->name, shape});
        for (int j = 0; j < data->samples.count; j++) {
            const frontend_array *array = ir_map_get(&data->samples.items[j].inputs, port->name);
            options->plain_state |= array && driver_is_state(model, i);
            if (array && array->sample_rate) data->sound = (cli_sound){port->name, array->sample_rate};
        }
    }
    return data;
}

int cli_data_count(const cli_data *data) {
    return data->samples.count;
}

cli_sound cli_data_sound(const cli_data *data) {
    return data->sound;
}

/* A sound's channels are spread over the other axes of a stream's input. */
static frontend_array fit_sound(const ir_model *model, frontend_array sound, const ir_port *port, ir_type type) {
    ir_context *context = model->context;
    if (!sound.sample_rate || !port->has_time) return sound;
    for (int axis = 0; axis < type.rank; axis++) type.dims[axis] = size_of(size_high(type.dims[axis]));
    int64_t outer = ir_type_span(&type, 0, port->time_axis).constant, frames = ir_tensor_dim(&sound.tensor, 1);
    int64_t inner = ir_type_span(&type, port->time_axis + 1, type.rank).constant;
    if (outer * inner != ir_tensor_dim(&sound.tensor, 0))
        ir_fail(context,
                "%s has %" PRId64 " channels, and \"%s\" has %" PRId64 "\n  convert it: sox IN -c %" PRId64 " OUT.wav",
                sound.label, ir_tensor_dim(&sound.tensor, 0), port->name, outer * inner, outer * inner);
    if (model->stream.sample_rate > 0 && model->stream.sample_rate != (double)sound.sample_rate)
        ir_note(context, "%s is at %" PRId64 " Hz, but the model was made for %.9g Hz", sound.label, sound.sample_rate,
                model->stream.sample_rate);
    sound.tensor.type = ir_type_of(IR_FLOAT32, 3, (int64_t[]){outer, inner, frames});
    sound.tensor = ir_tensor_transpose(context, &sound.tensor, (int64_t[]){0, 2, 1});
    type.dtype = IR_FLOAT32, type.dims[port->time_axis] = size_of(frames);
    sound.tensor.type = type;
    return sound;
}

/* A recording's length says nothing of a block's. */
static ir_type without_time(const ir_port *port, ir_type type) {
    if (port->has_time) type.dims[port->time_axis] = size_of(0);
    return type;
}

static void take_sizes(ir_context *context, const frontend_array *array, const ir_type *type, int64_t *sizes) {
    for (int axis = 0; array->tensor.type.rank == type->rank && axis < type->rank; axis++) {
        const size_symbol *symbol = size_as_symbol(type->dims[axis]);
        int64_t dim = ir_tensor_dim(&array->tensor, axis);
        if (!symbol || sizes[symbol->index] >= 0) continue;
        if (dim < symbol->low || dim > symbol->high || (dim - symbol->low) % symbol->step)
            ir_fail(context, "%s has %s = %" PRId64 ", which is not in its range, %" PRId64 "..%" PRId64 "/%" PRId64,
                    array->label, symbol->name, dim, symbol->low, symbol->high, symbol->step);
        sizes[symbol->index] = dim;
    }
}

void cli_data_fill(const cli_data *data, int index, const ir_model *model, driver_call *call) {
    ir_context *context = model->context;
    const sample *source = &data->samples.items[index];
    const char *missing = NULL;
    call->label = source->label;
    for (int i = 0; i < model->inputs.count; i++) {
        const ir_port *port = &model->inputs.items[i];
        ir_type type = without_time(port, model->graph->inputs.items[i]->type);
        const frontend_array *array = ir_map_get(&source->inputs, port->name);
        if (array) {
            frontend_array fitted = fit_sound(model, *array, port, type);
            take_sizes(context, &fitted, &type, call->sizes);
            call->inputs[i] = driver_convert_array(context, &fitted, port, type.dtype);
        } else if (!driver_is_state(model, i)) {
            missing = port->name;
        }
    }
    for (int i = 0; i < model->inputs.count; i++) {
        ir_type type = without_time(&model->inputs.items[i], model->graph->inputs.items[i]->type);
        if (call->inputs[i].data) driver_solve_sizes(&type, &call->inputs[i], call->sizes);
    }
    for (int i = 0; i < model->outputs.count; i++) {
        const ir_port *port = &model->outputs.items[i];
        const frontend_array *array = ir_map_get(&source->outputs, port->name);
        if (array && missing)
            ir_fail(context, "%s has an expected output, but no input \"%s\"", source->label, missing);
        if (array)
            call->outputs[i] = driver_convert_array(context, array, port, ir_input(model->graph->sink, i)->type.dtype);
    }
}
