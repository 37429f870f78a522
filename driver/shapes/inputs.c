/* Finding inputs by name, and --const. */
#include "driver/shapes/inputs.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "driver/ports.h"
#include "frontend/npy.h"
#include "ir/base/strings.h"
#include "ir/base/suggest.h"
#include "ir/build.h"
#include "ir/size/parse.h"
#include "ir/tensor.h"

static const char *list_inputs(const ir_model *model) {
    enum { MOST_LISTED = 12 };
    ir_buffer text = {.context = model->context};
    ir_buffer_append(&text, model->inputs.count ? "\n  its inputs:" : "");
    for (int i = 0; i < model->inputs.count && i < MOST_LISTED; i++)
        ir_buffer_printf(&text, "%s \"%s\"", i ? "," : "", model->inputs.items[i].name);
    ir_buffer_append(&text, model->inputs.count > MOST_LISTED ? ", ..." : "");
    return ir_buffer_text(&text);
}

int driver_find_input(const ir_model *model, const char *flag, const char *name) {
    int index = driver_input_named(model, name);
    if (index >= 0) return index;
    for (int i = 0; i < model->dropped_inputs.count; i++)
        if (strcmp(model->dropped_inputs.items[i].name, name) == 0) return -1;
    ir_suggestion nearest = {.wrong = name};
    for (int i = 0; i < model->inputs.count; i++) ir_consider(&nearest, model->inputs.items[i].name);
    ir_fail_usage(model->context, "%s: the model has no input \"%s\"%s", flag, name,
                  nearest.best ? ir_suggestion_text(model->context, &nearest) : list_inputs(model));
}

static bool integer_fits(ir_dtype dtype, int64_t number) {
    int64_t stored = 0;
    ir_tensor tensor = {{.dtype = dtype}, &stored};
    ir_tensor_set_integer(&tensor, 0, number);
    return ir_tensor_get_integer(&tensor, 0) == number && (number >= 0 || ir_dtype_is_signed(dtype));
}

/* Returns false if the text is not a number that the tensor's type holds. */
static bool parse_element(ir_tensor *tensor, int64_t index, const char *text) {
    ir_dtype dtype = tensor->type.dtype;
    if (dtype == IR_BOOL && strcmp(text, "true") == 0) text = "1";
    if (dtype == IR_BOOL && strcmp(text, "false") == 0) text = "0";
    char *end;
    errno = 0;
    if (ir_dtype_is_float(dtype)) {
        double number = strtod(text, &end);
        ir_tensor_set(tensor, index, number);
        if (isinf(ir_tensor_get(tensor, index)) && (errno || !isinf(number))) return false;
    } else {
        bool is_wide = dtype == IR_UINT64 && !strchr(text, '-');
        int64_t number = is_wide ? (int64_t)strtoull(text, &end, 10) : strtoll(text, &end, 10);
        if (errno || !(is_wide || integer_fits(dtype, number))) return false;
        ir_tensor_set_integer(tensor, index, number);
    }
    return end != text && !*end;
}

static ir_tensor parse_numbers(ir_context *context, driver_setting setting, ir_dtype dtype) {
    int64_t count = 1;
    for (const char *next = setting.value; *next; next++) count += *next == ',';
    ir_type type = ir_type_of(dtype, 1, &count);
    ir_tensor tensor = ir_tensor_create(context, &type);
    const char *next = setting.value;
    for (int64_t i = 0; i < count; i++) {
        const char *text = ir_format(context, "%.*s", (int)strcspn(next, ","), next);
        if (!parse_element(&tensor, i, text))
            ir_fail_usage(context,
                          "--const %s: \"%s\" is not a value of the input's type, %s\n"
                          "  give numbers with commas between them, or a file whose name ends in .npy",
                          setting.name, text, ir_dtype_name(dtype));
        next += strlen(text) + 1;
    }
    return tensor;
}

/* NumPy's default types are wider than most inputs', so floats may round. Integers must fit. */
static ir_tensor convert(ir_context *context, driver_setting setting, const ir_tensor *source, ir_dtype dtype) {
    ir_dtype from = source->type.dtype;
    if (from == dtype) return *source;
    if (ir_dtype_is_float(from) && !ir_dtype_is_float(dtype))
        ir_fail_usage(context, "--const %s: %s holds %s, but the input is %s", setting.name, setting.value,
                      ir_dtype_name(from), ir_dtype_name(dtype));
    ir_type type = source->type;
    type.dtype = dtype;
    ir_tensor result = ir_tensor_create(context, &type);
    for (int64_t i = 0, count = ir_tensor_count(source); i < count; i++) {
        if (ir_dtype_is_float(dtype)) {
            ir_tensor_set(&result, i, ir_tensor_get(source, i));
            continue;
        }
        int64_t number = ir_tensor_get_integer(source, i);
        if (!integer_fits(dtype, number) || (from == IR_UINT64 && number < 0))
            ir_fail_usage(context, "--const %s: element %" PRId64 " of %s does not fit the input's type, %s",
                          setting.name, i, setting.value, ir_dtype_name(dtype));
        ir_tensor_set_integer(&result, i, number);
    }
    return result;
}

static ir_tensor read_values(ir_context *context, driver_setting setting, ir_dtype dtype) {
    if (!ir_ends_with(setting.value, ".npy")) return parse_numbers(context, setting, dtype);
    ir_tensor stored = npy_read(context, setting.value);
    return convert(context, setting, &stored, dtype);
}

/* The shape that values bring, as --shape would spell it, or NULL. A file has its own, and a list of numbers settles
 * the one dimension that the model leaves open. A single value fills any shape. */
static const char *implied_shape(ir_context *context, const ir_port *port, ir_type type, bool is_file) {
    int64_t count = ir_type_count(&type).constant;
    if (count == 1 && port->rank >= 0 && (!is_file || type.rank != port->rank)) return NULL;
    if (!is_file && port->rank < 0) type.rank = count != 1;
    if (!is_file && port->rank >= 0) {
        int open_axis = -1;
        for (int axis = 0; axis < port->rank; axis++) {
            type.dims[axis] = size_of(port->dims[axis].size < 0 ? 1 : port->dims[axis].size);
            if (port->dims[axis].size < 0) open_axis = axis;
        }
        type.rank = port->rank;
        int64_t rest = ir_type_count(&type).constant;
        if (open_axis < 0 || !rest || count % rest) return NULL;
        type.dims[open_axis] = size_of(count / rest);
    }
    ir_buffer text = {.context = context};
    for (int axis = 0; axis < type.rank; axis++)
        ir_buffer_printf(&text, "%s%" PRId64, axis ? "," : "", type.dims[axis].constant);
    return ir_buffer_text(&text);
}

/* Values, broadcast to an input's shape. Their node stands before all others. */
static ir_value *spread(const ir_value *input, ir_value *values) {
    enum { OPSET = 13 };
    ir_graph *graph = input->input_of;
    ir_context *context = graph->context;
    ir_value *inputs[] = {values, ir_size_vector(context, input->type.rank, input->type.dims)};
    ir_node *node = ir_node_create(context, ir_op_foreign(context, "Expand", OPSET), 2, inputs, 1);
    node->origin = (ir_origin){input->name, "Expand"};
    ir_node_insert(node, graph->first);
    return node->outputs[0];
}

/* By the model's name for an input's dimension, or by the user's. */
static bool size_named(void *user, const char *name, ir_size *size) {
    const ir_model *model = user;
    for (int i = 0; i < model->inputs.count; i++) {
        const ir_port *port = &model->inputs.items[i];
        const ir_type *type = &model->graph->inputs.items[i]->type;
        for (int axis = 0; axis < type->rank; axis++) {
            const size_symbol *symbol = size_as_symbol(*size = type->dims[axis]);
            const char *declared = axis < port->rank ? port->dims[axis].name : NULL;
            if ((declared && strcmp(declared, name) == 0) || (symbol && strcmp(symbol->name, name) == 0)) return true;
        }
    }
    return false;
}

/* Numbers that count along the input's last axis, from the size before the text's "..". */
static ir_value *counting(ir_model *model, const ir_value *input, const char *text) {
    enum { OPSET = 13 };
    ir_context *context = model->context;
    ir_size first;
    const char *end = size_parse(&(size_names){context, size_named, model},
                                 ir_format(context, "%.*s", (int)(strlen(text) - strlen("..")), text), &first);
    if (!end || *end)
        ir_fail_usage(context, "--const %s=%s: count from a number or an input's dimension, as in 0.. or past..",
                      input->name, text);
    if ((input->type.dtype != IR_INT64 && input->type.dtype != IR_INT32) || !input->type.rank)
        ir_fail_usage(context, "--const %s=%s: only int64 and int32 count, along an axis, and the input is %s",
                      input->name, text, ir_type_text(context, &input->type));
    const ir_size ends[] = {first, size_add(first, input->type.dims[input->type.rank - 1]), size_of(1)};
    ir_value *limits[IR_COUNT(ends)];
    for (int i = 0; i < IR_COUNT(ends); i++)
        limits[i] = ir_size_tensor(context, &(ir_type){.dtype = input->type.dtype}, &ends[i]);
    ir_node *range = ir_node_create(context, ir_op_foreign(context, "Range", OPSET), IR_COUNT(ends), limits, 1);
    range->origin = (ir_origin){input->name, "Range"};
    ir_value *numbers = spread(input, range->outputs[0]);
    ir_node_insert(range, model->graph->first);
    return numbers;
}

static ir_value *constant_for(ir_context *context, const ir_value *input, const ir_tensor *values) {
    const ir_type *type = &input->type;
    int64_t count = ir_tensor_count(values);
    if (count == 1 && !ir_type_is_static(type))
        return spread(input, ir_constant(context, &(ir_type){.dtype = type->dtype}, values->data));
    if (!ir_type_is_static(type) || (count != 1 && count != ir_type_count(type).constant))
        ir_fail_usage(context, "--const %s: %" PRId64 " value%s cannot fill %s", input->name, count,
                      count == 1 ? "" : "s", ir_type_text(context, type));
    ir_tensor filled = count == 1 ? ir_tensor_create(context, type) : *values;
    if (count == 1) ir_tensor_copy_strided(&filled, values, 0, (const int64_t[IR_MAX_RANK]){0});
    ir_value *constant = ir_constant(context, type, filled.data);
    constant->name = input->name;
    return constant;
}

/* `values` is indexed by input, with NULL where the input stays. */
static void replace_inputs(ir_model *model, ir_value *const *values) {
    int kept = 0;
    for (int i = 0; i < model->inputs.count; i++) {
        ir_value *input = model->graph->inputs.items[i];
        for (int j = 0; j < model->states.count; j++) {
            ir_state *state = &model->states.items[j];
            if (state->input != i) continue;
            if (values[i])
                ir_fail_usage(model->context, "--const %s: the input is part of the model's state", input->name);
            state->input = kept;
        }
        if (values[i]) {
            ir_replace_uses(input, values[i]);
            continue;
        }
        model->graph->inputs.items[kept] = input;
        model->inputs.items[kept++] = model->inputs.items[i];
    }
    model->graph->inputs.count = model->inputs.count = kept;
}

driver_choices driver_type_inputs(ir_model *model, const driver_options *options, const int64_t *trial) {
    ir_context *context = model->context;
    ir_tensor *values = IR_NEW_ARRAY(context, ir_tensor, model->inputs.count);
    driver_settings implied = {0};
    for (int i = 0; i < options->constants.count; i++) {
        driver_setting setting = options->constants.items[i];
        int index = driver_find_input(model, "--const", setting.name);
        if (index < 0 || ir_ends_with(setting.value, "..")) continue;
        const ir_port *port = &model->inputs.items[index];
        values[index] = read_values(context, setting, port->dtype);
        const char *shape = implied_shape(context, port, values[index].type, ir_ends_with(setting.value, ".npy"));
        if (shape) IR_PUSH(context, implied, (driver_setting){setting.name, shape});
    }
    driver_choices choices = driver_size_inputs(model, options, implied, trial);
    ir_value **constants = IR_NEW_ARRAY(context, ir_value *, model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++) {
        const ir_value *input = model->graph->inputs.items[i];
        const char *text = driver_setting_named(options->constants, model->inputs.items[i].name);
        if (text)
            constants[i] = values[i].data ? constant_for(context, input, &values[i]) : counting(model, input, text);
    }
    replace_inputs(model, constants);
    return choices;
}
