#include "emit/interface.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "emit/names.h"
#include "ir/base/strings.h"
#include "ir/base/suggest.h"

const emit_status emit_statuses[] = {
    {"OK", "success"},
    {"ERROR_NULL", "a pointer is null"},
    {"ERROR_OVERLAP", "an output or the workspace overlaps another buffer"},
    {"ERROR_SIZE", "a size is outside its range, or is one that the model cannot take"},
    {"ERROR_CPU", "this CPU has none of the instruction sets that the model was compiled for"},
    {"ERROR_INDEX", "an index is outside its table"},
    {"ERROR_WEIGHTS", "the weights are not this model's, or are not aligned to 8 bytes"},
    {"ERROR_VALUE", "the model cannot run on these values"},
    {"ERROR_FULL", "the state is full"},
    {NULL, NULL},
};

/* The fields of one struct. */
typedef struct {
    const emit_interface *interface;
    ir_map taken;
    bool *rename_is_used; /* by rename */
} field_names;

/* A rename can name its subject as the model does, or as C would. */
static int rename_of(const emit_interface *interface, const char *name) {
    const char *identifier = emit_identifier(interface->context, name);
    int found = -1;
    for (int i = 0; i < interface->settings->renames.count; i++) {
        const char *from = interface->settings->renames.items[i].from;
        if (strcmp(from, name) == 0) return i;
        if (strcmp(emit_identifier(interface->context, from), identifier) == 0) found = i;
    }
    return found;
}

static const char *automatic_field(field_names *names, const char *name) {
    const emit_interface *interface = names->interface;
    const char *identifier = emit_identifier(interface->context, name);
    if (emit_is_reserved(identifier, interface->settings->prefix))
        identifier = ir_format(interface->context, "%s_", identifier);
    return emit_take_name(&names->taken, identifier);
}

/* NULL if the user chose none. */
static const char *chosen_field(field_names *names, const char *name) {
    const emit_interface *interface = names->interface;
    int index = rename_of(interface, name);
    if (index < 0) return NULL;
    emit_rename rename = interface->settings->renames.items[index];
    if (!emit_is_identifier(rename.to) || emit_is_reserved(rename.to, interface->settings->prefix))
        ir_fail_usage(interface->context, "--rename %s=%s: \"%s\" is %s", rename.from, rename.to, rename.to,
                      emit_is_identifier(rename.to) ? "a keyword, a common macro or a name that aotc uses"
                                                    : "not a C identifier");
    if (ir_map_get(&names->taken, rename.to))
        ir_fail_usage(interface->context, "--rename %s=%s: two fields would be named \"%s\"", rename.from, rename.to,
                      rename.to);
    names->rename_is_used[index] = true;
    return emit_take_name(&names->taken, rename.to);
}

static void name_macros(ir_context *context, emit_tensors tensors, const char *side) {
    ir_map taken = {.context = context};
    for (int i = 0; i < tensors.count; i++) {
        const char *field = emit_upper_case(context, tensors.items[i].field);
        tensors.items[i].macro = emit_take_name(&taken, ir_format(context, "%s_%s", side, field));
    }
}

static void name_row_functions(field_names *names, emit_tensors tensors) {
    ir_context *context = names->interface->context;
    for (emit_tensor *tensor = tensors.items; tensor < IR_END(tensors); tensor++) {
        if (!tensor->port->goes_by_rows) continue;
        tensor->rows_field = emit_take_name(&names->taken, ir_format(context, "%s_rows", tensor->field));
        tensor->context_field = emit_take_name(&names->taken, ir_format(context, "%s_context", tensor->field));
    }
}

/* The user's choices are taken first, so that it is the other name that gains a number. */
static void name_inputs_and_sizes(emit_interface *interface, field_names *names) {
    ir_context *context = interface->context;
    emit_tensors inputs = interface->inputs;
    emit_tensor *states = interface->states.items;
    const char **fields = interface->symbol_fields;
    for (int i = 0; i < interface->settings->extensions.count; i++) {
        const char *field = interface->settings->extensions.items[i].input_field;
        if (field) emit_take_name(&names->taken, field);
    }
    for (int i = 0; i < inputs.count; i++) inputs.items[i].field = chosen_field(names, inputs.items[i].port->name);
    for (int i = 0; i < interface->sizes.count; i++)
        fields[interface->sizes.items[i]->index] = chosen_field(names, interface->sizes.items[i]->name);
    for (int i = 0; i < interface->states.count; i++) states[i].field = chosen_field(names, states[i].port->name);
    for (int i = 0; i < interface->lengths.count; i++)
        fields[interface->lengths.items[i].symbol->index] =
            chosen_field(names, interface->lengths.items[i].symbol->name);
    for (int i = 0; i < inputs.count; i++)
        if (!inputs.items[i].field) inputs.items[i].field = automatic_field(names, inputs.items[i].port->name);
    for (int i = 0; i < interface->states.count; i++)
        if (!states[i].field) states[i].field = automatic_field(names, states[i].port->name);
    for (int i = 0; i < interface->symbol_count; i++) {
        if (!fields[i]) fields[i] = automatic_field(names, size_symbol_at(context, i)->name);
        interface->symbol_reads[i] = ir_format(context, "size->%s", fields[i]);
    }
    name_row_functions(names, inputs);
    name_macros(context, inputs, "IN");
}

static void name_outputs(emit_interface *interface, field_names *names) {
    emit_tensors outputs = interface->outputs;
    bool reports_shapes = emit_has_ranges(interface) || interface->model->has_data_dependent_sizes;
    for (int i = 0; i < outputs.count; i++) outputs.items[i].field = chosen_field(names, outputs.items[i].port->name);
    for (int i = 0; i < outputs.count; i++) {
        if (!outputs.items[i].field) outputs.items[i].field = automatic_field(names, outputs.items[i].port->name);
        reports_shapes |= !ir_type_is_static(outputs.items[i].type);
    }
    for (int i = 0; i < outputs.count && reports_shapes; i++) {
        emit_tensor *output = &outputs.items[i];
        if (output->type->rank)
            output->shape_field =
                emit_take_name(&names->taken, ir_format(interface->context, "%s_shape", output->field));
    }
    name_row_functions(names, outputs);
    for (int i = 0; i < interface->symbol_count && !interface->needed_field; i++)
        if (emit_is_bounded_by_flag(interface, size_symbol_at(interface->context, i)))
            interface->needed_field = emit_take_name(&names->taken, "size_needed");
    name_macros(interface->context, outputs, "OUT");
}

static _Noreturn void refuse_rename(const emit_interface *interface, emit_rename rename) {
    ir_suggestion nearest = {.wrong = rename.from};
    for (int i = 0; i < interface->inputs.count; i++) ir_consider(&nearest, interface->inputs.items[i].port->name);
    for (int i = 0; i < interface->outputs.count; i++) ir_consider(&nearest, interface->outputs.items[i].port->name);
    for (int i = 0; i < interface->sizes.count; i++) ir_consider(&nearest, interface->sizes.items[i]->name);
    ir_fail_usage(interface->context, "--rename: the model has no input, output or run-time size \"%s\"%s", rename.from,
                  ir_suggestion_text(interface->context, &nearest));
}

static void name_fields(emit_interface *interface) {
    ir_context *context = interface->context;
    const emit_settings *settings = interface->settings;
    bool *used = IR_NEW_ARRAY(context, bool, settings->renames.count);
    name_inputs_and_sizes(interface, &(field_names){interface, {.context = context}, used});
    name_outputs(interface, &(field_names){interface, {.context = context}, used});
    for (int i = 0; i < settings->renames.count; i++)
        if (!used[i]) refuse_rename(interface, settings->renames.items[i]);
}

static emit_tensor tensor_at(const ir_model *model, bool is_output, int index) {
    if (is_output)
        return (emit_tensor){&model->outputs.items[index], &ir_input(model->graph->sink, index)->type, .index = index};
    return (emit_tensor){&model->inputs.items[index], &model->graph->inputs.items[index]->type, .index = index};
}

/* The inputs or outputs that are not states. */
static emit_tensors callers_tensors(const ir_model *model, bool is_output) {
    int count = is_output ? model->outputs.count : model->inputs.count;
    bool *is_state = IR_NEW_ARRAY(model->context, bool, count);
    for (int i = 0; i < model->states.count; i++)
        is_state[is_output ? model->states.items[i].output : model->states.items[i].input] = true;
    emit_tensors tensors = {IR_NEW_ARRAY(model->context, emit_tensor, count), 0};
    for (int i = 0; i < count; i++)
        if (!is_state[i]) tensors.items[tensors.count++] = tensor_at(model, is_output, i);
    return tensors;
}

static void gather_states_and_sizes(emit_interface *interface) {
    ir_context *context = interface->context;
    const ir_model *model = interface->model;
    bool *is_length = IR_NEW_ARRAY(context, bool, interface->symbol_count);
    interface->states = (emit_tensors){IR_NEW_ARRAY(context, emit_tensor, model->states.count), model->states.count};
    for (int i = 0; i < model->states.count; i++) {
        ir_state state = model->states.items[i];
        interface->states.items[i] = tensor_at(model, false, state.input);
        const size_symbol *symbol =
            state.axis < 0 ? NULL : size_as_symbol(interface->states.items[i].type->dims[state.axis]);
        if (!symbol || is_length[symbol->index]) continue;
        is_length[symbol->index] = true;
        IR_PUSH(context, interface->lengths,
                (emit_length){symbol, tensor_at(model, true, state.output).type->dims[state.axis],
                              .state = &model->states.items[i]});
    }
    for (int i = 0; i < model->counters.count; i++) {
        const ir_counter *counter = &model->counters.items[i];
        is_length[counter->symbol->index] = true;
        IR_PUSH(context, interface->lengths, (emit_length){counter->symbol, .grown = ir_counter_next(counter)});
    }
    for (int i = 0; i < interface->symbol_count; i++) {
        const size_symbol *symbol = size_symbol_at(context, i);
        if (symbol->source == SIZE_FROM_CALLER && !is_length[i]) IR_PUSH(context, interface->sizes, symbol);
    }
}

/* A flag that converts or keeps an input would move pointers as if they were numbers. */
static void check_string_inputs(const emit_interface *interface) {
    const ir_model *model = interface->model;
    for (int i = 0; i < model->inputs.count; i++) {
        const ir_value *input = model->graph->inputs.items[i];
        bool is_touched = input->uses && !ir_is(ir_only_reader(input), "aotc.NumberStrings");
        for (int j = 0; j < model->states.count; j++) is_touched |= model->states.items[j].input == i;
        if (model->inputs.items[i].is_string && is_touched)
            ir_fail_usage(interface->context, "input \"%s\" holds strings, which no flag can convert or keep",
                          model->inputs.items[i].name);
    }
}

emit_interface *emit_interface_create(const emit_module *module, const char *name, const memory_plan *plan,
                                      const emit_settings *settings) {
    ir_context *context = plan->context;
    const ir_model *model = plan->model;
    emit_interface *interface = IR_NEW(context, emit_interface);
    *interface = (emit_interface){
        .context = context,
        .module = module,
        .name = name,
        .model = model,
        .settings = settings,
        .options = plan->options,
        .inputs = callers_tensors(model, false),
        .outputs = callers_tensors(model, true),
        .symbol_count = size_symbol_count(context),
        .symbol_fields = IR_NEW_ARRAY(context, const char *, size_symbol_count(context)),
        .symbol_reads = IR_NEW_ARRAY(context, const char *, size_symbol_count(context)),
    };
    check_string_inputs(interface);
    gather_states_and_sizes(interface);
    name_fields(interface);
    return interface;
}

const char *emit_entry_prefix(const emit_interface *interface, const char *prefix) {
    return interface->name ? ir_format(interface->context, "%s_%s", prefix, interface->name) : prefix;
}

static const char *with_prefixes(const emit_interface *interface, const char *prefix, const char *format) {
    ir_context *context = interface->context;
    const char *own = emit_entry_prefix(interface, prefix);
    const char *const words[][2] = {
        {"net_", prefix},
        {"NET_", emit_upper_case(context, prefix)},
        {"entry_", own},
        {"ENTRY_", emit_upper_case(context, own)},
    };
    ir_buffer renamed = {.context = context};
    for (const char *next = format; *next;) {
        for (int i = 0; i < IR_COUNT(words); i++) {
            if (!ir_starts_with(next, words[i][0])) continue;
            ir_buffer_append(&renamed, words[i][1]);
            next = strchr(next, '_');
        }
        ir_buffer_write(&renamed, next++, 1);
    }
    return ir_buffer_text(&renamed);
}

void emit_prefixed(ir_buffer *out, const emit_interface *interface, const char *format, ...) {
    format = with_prefixes(interface, interface->settings->prefix, format);
    va_list arguments;
    va_start(arguments, format);
    ir_buffer_append(out, ir_format_list(interface->context, format, arguments));
    va_end(arguments);
}

void emit_for_entry(ir_buffer *out, const emit_interface *interface, const char *format, ...) {
    format = with_prefixes(interface, "net", format);
    va_list arguments;
    va_start(arguments, format);
    ir_buffer_append(out, ir_format_list(interface->context, format, arguments));
    va_end(arguments);
}

/* A dimension in terms of the fields that the caller sets. */
static const char *dimension_text(const emit_interface *interface, ir_size size) {
    ir_context *context = interface->context;
    if (size_depends_on_data(size)) return ir_format(context, "at most %" PRId64, size_high(size));
    ir_buffer text = {.context = context};
    for (const char *next = size_text(context, size); *next;) {
        size_t length = 0;
        while (isalnum((unsigned char)next[length]) || next[length] == '_') length++;
        const char *word = ir_format(context, "%.*s", (int)(length ? length : 1), next);
        next += strlen(word);
        for (int i = 0; i < interface->symbol_count; i++) {
            const size_symbol *symbol = size_symbol_at(context, i);
            if (strcmp(symbol->name, word) != 0 || *next == '(') continue;
            word = interface->symbol_fields[symbol->index];
            break;
        }
        ir_buffer_append(&text, word);
    }
    return ir_buffer_text(&text);
}

const char *emit_element_type(const emit_interface *interface, const emit_tensor *tensor) {
    if (tensor->port->is_string) return ir_format(interface->context, "%s_string", interface->settings->prefix);
    return ir_dtype_c_name(tensor->type->dtype);
}

const char *emit_describe_tensor(const emit_interface *interface, const emit_tensor *tensor) {
    ir_buffer text = {.context = interface->context};
    ir_buffer_printf(&text, "\"%s\": %s[", tensor->port->name,
                     tensor->port->is_string ? "string" : ir_dtype_name(tensor->type->dtype));
    for (int axis = 0; axis < tensor->type->rank; axis++)
        ir_buffer_printf(&text, "%s%s", axis ? ", " : "", dimension_text(interface, tensor->type->dims[axis]));
    ir_buffer_append(&text, "]");
    return emit_comment_text(interface->context, ir_buffer_text(&text));
}
