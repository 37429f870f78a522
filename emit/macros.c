/* Fields whose names a program may have as macros. Reserving more words would rename fields in programs that work, so
 * the preprocessor renames one only where there is such a macro. */
#include "emit/module.h"

#include <ctype.h>

typedef struct {
    ir_map listed;
    IR_LIST(const char *) names;
} field_list;

/* By custom, a macro has capitals and no small letter, and is more than a letter. */
static void consider(field_list *list, const char *field) {
    if (!isupper((unsigned char)field[0]) || !field[1] || ir_map_get(&list->listed, field)) return;
    for (const char *next = field; *next; next++)
        if (islower((unsigned char)*next)) return;
    ir_map_set(&list->listed, field, list);
    IR_PUSH(list->listed.context, list->names, field);
}

static field_list fields_like_macros(const emit_module *module) {
    field_list list = {.listed.context = module->context};
    for (int i = 0; i < module->entries.count; i++) {
        const emit_interface *entry = module->entries.items[i];
        for (int j = 0; j < entry->inputs.count; j++) consider(&list, entry->inputs.items[j].field);
        for (int j = 0; j < entry->outputs.count; j++) consider(&list, entry->outputs.items[j].field);
        for (int j = 0; j < entry->symbol_count; j++) consider(&list, entry->symbol_fields[j]);
    }
    for (int i = 0; i < module->state.count; i++) consider(&list, module->state.items[i].name);
    return list;
}

void emit_hide_macros(ir_buffer *out, const emit_module *module) {
    field_list list = fields_like_macros(module);
    if (list.names.count) ir_buffer_append(out, "/* Where a macro has a field's name, the field gains a `_`. */\n");
    for (int i = 0; i < list.names.count; i++) {
        const char *name = list.names.items[i];
        ir_buffer_printf(out, "#ifdef %s\n#pragma push_macro(\"%s\")\n#undef %s\n#define %s %s_\n#endif\n%s", name,
                         name, name, name, name, i + 1 == list.names.count ? "\n" : "");
    }
}

void emit_restore_macros(ir_buffer *out, const emit_module *module) {
    field_list list = fields_like_macros(module);
    for (int i = 0; i < list.names.count; i++)
        ir_buffer_printf(out, "%s#ifdef %s\n#pragma pop_macro(\"%s\")\n#endif\n", i ? "" : "\n", list.names.items[i],
                         list.names.items[i]);
}
