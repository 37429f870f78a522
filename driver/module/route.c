/* Which entry point each flag is for. `NAME:` before its value says so. Without that, a flag about a tensor or a size
 * goes to the models that have it, and any other flag to all. */
#include "driver/module/entry.h"

#include "ir/base/pattern.h"

static const char module_flags[] = " -o --name --depfile --firmware --weights --runtime --target --threads --optimize "
                                   "--strict-math ";
/* These decide how a model is read, so there is nothing yet to tell their owner by. */
static const char reading_flags[] = " --output --model-weights ";

static bool is_among(ir_context *context, const driver_flag *flag, const char *list) {
    return strstr(list, ir_format(context, " %s ", flag->name)) != NULL;
}

/* Takes `NAME:` off the text. NULL if it starts with no entry point's name. */
static driver_entry *take_owner(const driver_module *module, const char **text) {
    for (int i = 0; *text && i < module->entries.count; i++) {
        driver_entry *entry = &module->entries.items[i];
        size_t length = strlen(entry->name);
        if (strncmp(*text, entry->name, length) != 0 || (*text)[length] != ':') continue;
        *text += length + 1;
        return entry;
    }
    return NULL;
}

static void give(driver_entry *entry, const driver_flag *flag, const char *value) {
    const char *word = value ? ir_format(entry->context, "%s=%s", flag->name, value) : flag->name;
    driver_parse_words(entry->context, 1, &word, &entry->options, (driver_extra_flags){0});
}

static bool has_dimension(const driver_entry *entry, const char *name) {
    const ir_model *model = &entry->outline;
    for (const ir_port *port = model->inputs.items; port < IR_END(model->inputs); port++)
        for (int axis = 0; axis < port->rank; axis++)
            if (port->dims[axis].name && emit_mentions(port->dims[axis].name, name)) return true;
    for (int i = 0; i < entry->options.shapes.count; i++)
        if (emit_mentions(entry->options.shapes.items[i].value, name)) return true;
    for (int i = 0; i < entry->options.dims.count; i++)
        if (emit_mentions(entry->options.dims.items[i].value, name)) return true;
    return false;
}

static bool has_input(const driver_entry *entry, const char *name) {
    return driver_input_named(&entry->outline, name) >= 0;
}

static bool has_match(ir_context *context, const ir_port *ports, int count, const char *pattern) {
    for (int i = 0; i < count; i++)
        if (ir_match_pattern(context, pattern, ports[i].name)) return true;
    return false;
}

static bool has_subject(const driver_entry *entry, const driver_flag *flag, const char *name) {
    ir_context *context = entry->context;
    const ir_model *model = &entry->outline;
    if (is_among(context, flag, " --dim --stream --rename ") && has_dimension(entry, name)) return true;
    if (is_among(context, flag, " --type --layout --rename --rows --last ") &&
        has_match(context, model->outputs.items, model->outputs.count, name))
        return true;
    return !is_among(context, flag, " --dim --stream --last ") &&
           has_match(context, model->inputs.items, model->inputs.count, name);
}

static const char *subject_of(ir_context *context, const char *value) {
    return ir_format(context, "%.*s", (int)(strrchr(value, '=') - value), value);
}

/* The tensor or the size that a flag is about, or NULL. */
static const char *subject_in(ir_context *context, driver_given given) {
    if (given.flag->read == driver_read_setting) return subject_of(context, given.value);
    return is_among(context, given.flag, " --rows --last --stream ") ? given.value : NULL;
}

/* What no model has goes to all, so that one refuses it. */
static void route(const driver_module *module, driver_given given) {
    driver_entry *owner = take_owner(module, &given.value);
    if (owner && is_among(module->context, given.flag, module_flags))
        ir_fail_usage(module->context, "%s holds for the whole file\n  leave out \"%s:\"", given.flag->name,
                      owner->name);
    if (owner) give(owner, given.flag, given.value);
    bool has_taker = owner != NULL;
    const char *subject = owner ? NULL : subject_in(module->context, given);
    for (int i = 0; subject && i < module->entries.count; i++) {
        if (!has_subject(&module->entries.items[i], given.flag, subject)) continue;
        give(&module->entries.items[i], given.flag, given.value);
        has_taker = true;
    }
    for (int i = 0; !has_taker && i < module->entries.count; i++)
        give(&module->entries.items[i], given.flag, given.value);
}

/* An input that is not said to be another's is the writer's own, if that has one of the name. */
static void pair_output(driver_module *module, driver_entry *writer, const char *output, const char *input) {
    const driver_entry *owner = take_owner(module, &input);
    if (!owner && has_input(writer, input)) owner = writer;
    int earlier = module->handovers.count;
    if (owner == writer) {
        const char *word = ir_format(module->context, "--state=%s=%s", output, input);
        driver_parse_words(writer->context, 1, &word, &writer->options, (driver_extra_flags){0});
        IR_PUSH(module->context, writer->own_states, input);
        return;
    }
    for (const driver_entry *reader = module->entries.items; reader < IR_END(module->entries); reader++)
        if ((!owner || reader == owner) && has_input(reader, input))
            IR_PUSH(module->context, module->handovers, (driver_handover){writer, reader, output, input});
    if (module->handovers.count == earlier)
        ir_fail_usage(module->context, "--state: %s input \"%s\", to take \"%s\" from %s",
                      owner ? ir_format(module->context, "%s has no", owner->name) : "no model has an", input, output,
                      writer->name);
}

static void route_state(driver_module *module, const char *value) {
    const char *outputs = subject_of(module->context, value), *inputs = strrchr(value, '=') + 1;
    const driver_entry *owner = take_owner(module, &outputs);
    bool has_matched = false;
    for (driver_entry *writer = module->entries.items; writer < IR_END(module->entries); writer++) {
        const ir_model *model = &writer->outline;
        for (int i = 0; (!owner || writer == owner) && i < model->outputs.count; i++) {
            const char *part = ir_match_pattern(module->context, outputs, model->outputs.items[i].name);
            if (part)
                pair_output(module, writer, model->outputs.items[i].name,
                            ir_fill_pattern(module->context, inputs, part));
            has_matched |= part != NULL;
        }
    }
    if (!has_matched)
        ir_fail_usage(module->context, "--state %s: there is no such output\n  aotc inspect MODEL lists them", value);
}

static ir_port copy_port(ir_context *context, const ir_port *port) {
    ir_port copy = {ir_format(context, "%s", port->name), .rank = port->rank};
    for (int axis = 0; axis < port->rank; axis++) {
        const ir_declared_dim *dim = &port->dims[axis];
        copy.dims[axis] = (ir_declared_dim){dim->size, dim->name ? ir_format(context, "%s", dim->name) : NULL};
    }
    return copy;
}

/* The compilation reads the model again, once it has the rules that a frontend may ask about. */
static void read_outline(driver_entry *entry) {
    ir_context *context = entry->context, *apart = ir_context_create_child(context->parent, entry->name);
    const ir_model *model = driver_read_model(apart, &entry->options, &(frontend_bytes){0});
    for (int i = 0; i < model->inputs.count; i++)
        IR_PUSH(context, entry->outline.inputs, copy_port(context, &model->inputs.items[i]));
    for (int i = 0; i < model->outputs.count; i++)
        IR_PUSH(context, entry->outline.outputs, copy_port(context, &model->outputs.items[i]));
    ir_context_destroy(apart);
}

static void read_models(const driver_module *module) {
    const driver_options *options = module->options;
    for (int i = 0; i < options->given.count; i++) {
        driver_given given = options->given.items[i];
        if (!is_among(module->context, given.flag, reading_flags)) continue;
        if (module->entries.count > 1 && !take_owner(module, &(const char *){given.value}))
            ir_fail_usage(module->context, "%s must say whose it is\n  as in %s %s:%s", given.flag->name,
                          given.flag->name, module->entries.items[0].name, given.value);
        route(module, given);
    }
    for (driver_entry *entry = module->entries.items; entry < IR_END(module->entries); entry++) {
        module->report->culprit = entry->options.model_path = entry->path;
        entry->options.rules.texts = options->rules.texts;
        read_outline(entry);
    }
    module->report->culprit = NULL;
}

/* The shapes go first, since they may name sizes that other flags are about. */
void driver_route_flags(driver_module *module) {
    const driver_options *options = module->options;
    read_models(module);
    for (int is_rest = 0; is_rest < 2; is_rest++) {
        for (int i = 0; i < options->given.count; i++) {
            driver_given given = options->given.items[i];
            if (is_among(module->context, given.flag, reading_flags) ||
                is_rest == (strcmp(given.flag->name, "--shape") == 0))
                continue;
            if (strcmp(given.flag->name, "--state") == 0)
                route_state(module, given.value);
            else
                route(module, given);
        }
    }
}
