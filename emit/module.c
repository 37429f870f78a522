#include "emit/module.h"

#include <string.h>

#include "emit/names.h"
#include "ir/base/system.h"
#include "kernels/kernel.h"

typedef struct {
    emit_module *module;
    ir_map taken;
    ir_map by_number; /* the names of the fields that are shared */
} state_builder;

/* Returns the name of the field, which is added unless another entry point has brought it. */
static const char *add_field(state_builder *self, emit_state_field field, const int *shared) {
    void **known = *shared ? ir_map_slot(&self->by_number, shared, sizeof *shared) : &(void *){NULL};
    if (!*known) {
        field.name = emit_take_name(&self->taken, field.name);
        IR_PUSH(self->module->context, self->module->state, field);
        *known = (void *)field.name;
    }
    return *known;
}

static void add_lengths(state_builder *self, emit_interface *entry, bool are_write_only) {
    for (int i = 0; i < entry->lengths.count; i++) {
        emit_length *length = &entry->lengths.items[i];
        emit_state_field field = {entry->symbol_fields[length->symbol->index], entry, .length = length->symbol};
        const ir_state *state = length->state ? length->state : &(ir_state){0};
        field.is_counter = !length->state;
        if (state->is_write_only == are_write_only) length->field = add_field(self, field, &state->shared_length);
    }
}

static void add_arrays(state_builder *self, emit_interface *entry, bool are_write_only) {
    for (int i = 0; i < entry->states.count; i++) {
        const ir_state *state = &entry->model->states.items[i];
        emit_tensor *array = &entry->states.items[i];
        emit_state_field field = {array->field, entry, array, .grows = state->axis >= 0};
        if (state->is_write_only == are_write_only) array->field = add_field(self, field, &state->shared_array);
    }
}

/* A field is named by an entry point that reads it. */
static void gather_state(emit_module *module) {
    state_builder self = {module, {.context = module->context}, {.context = module->context}};
    for (int i = 0, count = module->entries.count; i < 2 * count; i++)
        add_lengths(&self, module->entries.items[i % count], i >= count);
    self.by_number = (ir_map){.context = module->context};
    for (int i = 0, count = module->entries.count; i < 2 * count; i++)
        add_arrays(&self, module->entries.items[i % count], i >= count);
}

/* One that goes by rows is handed over as runtime_min/rows.h takes it. */
static const char *port_pointer(ir_context *context, const emit_tensor *tensor, const char *side) {
    if (tensor->rows_field)
        return ir_format(context, "(%s *)(void *)RT_ARRAY(const void *, %s->%s, &%s->%s, %s->%s)",
                         ir_dtype_c_name(tensor->type->dtype), side, tensor->field, side, tensor->rows_field, side,
                         tensor->context_field);
    return ir_format(context, "%s%s->%s", tensor->port->is_string ? "(const int64_t *)(const void *)" : "", side,
                     tensor->field);
}

/* Tells the schedule where each of the model's inputs and outputs is. */
static emit_links links_of(const emit_entry *entry, const emit_interface *interface) {
    ir_context *context = interface->context;
    const ir_model *model = interface->model;
    const char **inputs = IR_NEW_ARRAY(context, const char *, model->inputs.count);
    const char **outputs = IR_NEW_ARRAY(context, const char *, model->outputs.count);
    for (int i = 0; i < interface->inputs.count; i++)
        inputs[interface->inputs.items[i].index] = port_pointer(context, &interface->inputs.items[i], "in");
    for (int i = 0; i < interface->outputs.count; i++)
        outputs[interface->outputs.items[i].index] = port_pointer(context, &interface->outputs.items[i], "out");
    for (int i = 0; i < model->states.count; i++)
        inputs[model->states.items[i].input] = outputs[model->states.items[i].output] =
            ir_format(context, "in->state->%s", interface->states.items[i].field);
    return (emit_links){entry->plan, entry->sandbox,           emit_entry_prefix(interface, "net"), inputs,
                        outputs,     interface->symbol_fields, entry->settings->marks_operands};
}

emit_module *emit_module_create(ir_context *context, const emit_entry *entries, int count) {
    emit_module *module = IR_NEW(context, emit_module);
    *module = (emit_module){context, entries[0].settings, entries[0].plan->options,
                            .weights = emit_weights_create(context, entries[0].settings->weights)};
    for (const emit_entry *entry = entries; entry < entries + count; entry++)
        IR_PUSH(context, module->entries, emit_interface_create(module, entry->name, entry->plan, entry->settings));
    gather_state(module);
    emit_links *links = IR_NEW_ARRAY(context, emit_links, count);
    for (int i = 0; i < count; i++) links[i] = links_of(&entries[i], module->entries.items[i]);
    module->program = emit_program_create(context, links, count, module->weights);
    return module;
}

int64_t emit_workspace_bytes(const emit_module *module) {
    int64_t spare = 0, bytes = module->program->workspace_bytes;
    for (int i = 0; i < module->entries.count; i++)
        spare = ir_max(spare, emit_stream_spare_bytes(module->entries.items[i]));
    return (spare ? ir_round_up(bytes, KERNEL_ALIGNMENT) + spare : bytes) + KERNEL_ALIGNMENT;
}

const char *emit_model_names(const emit_module *module) {
    ir_buffer names = {.context = module->context};
    for (int i = 0; i < module->entries.count; i++) {
        const char *path = module->entries.items[i]->model->path;
        ir_buffer_printf(&names, "%s%s", i ? ", " : "", path ? system_file_name(path) : "a model");
    }
    return emit_comment_text(module->context, ir_buffer_text(&names));
}

void emit_extensions(ir_buffer *out, const emit_module *module, size_t part) {
    for (int i = 0; i < module->entries.count; i++) {
        const emit_interface *entry = module->entries.items[i];
        for (int j = 0; j < entry->settings->extensions.count; j++) {
            const emit_extension *extension = &entry->settings->extensions.items[j];
            emit_writer *write = *(emit_writer *const *)((const char *)extension + part);
            if (write && (i == 0 || !extension->is_for_module)) write(out, entry, extension->user);
        }
    }
}

/* Entry points run one at a time, so sizes of one name share a field. */
void emit_sizes_struct(ir_buffer *out, const emit_module *module, emit_renaming renaming) {
    ir_map written = {.context = module->context};
    ir_buffer_append(out, "/* The sizes that are not known until the model runs. */\ntypedef struct {\n");
    for (int i = 0; i < module->entries.count; i++) {
        const emit_interface *entry = module->entries.items[i];
        const size_symbol *seed = entry->model->seed;
        for (int j = 0; j < entry->symbol_count; j++) {
            if (ir_map_get(&written, entry->symbol_fields[j])) continue;
            ir_map_set(&written, entry->symbol_fields[j], &written);
            ir_buffer_printf(out, "    %s %s;\n", seed && seed->index == j ? "int64_t" : "ptrdiff_t",
                             entry->symbol_fields[j]);
        }
    }
    if (!written.count) ir_buffer_append(out, "    ptrdiff_t none;\n");
    emit_renamed(out, emit_span_of_text("} net_sizes;\n\n"), renaming);
}
