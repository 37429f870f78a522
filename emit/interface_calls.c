/* The C functions that users' operators call. */
#include "emit/module.h"
#include "emit/names.h"
#include "ir/base/map.h"
#include "script/binding.h"

typedef struct {
    ir_map seen;
    IR_LIST(const ir_op *) operators;
} callees;

static void note_callee(ir_node *node, void *user) {
    callees *found = user;
    if (!node->op->library || !script_operator_of(node->op) || ir_map_get(&found->seen, node->op->name)) return;
    ir_map_set(&found->seen, node->op->name, found);
    IR_PUSH(found->seen.context, found->operators, node->op);
}

/* The types have one name in all headers, so that several models can call the same function. */
static void write_call_types(ir_buffer *out, const emit_interface *interface, emit_runtime *runtime) {
    static const char *const types[] = {"rt_tensor", "rt_attribute", "rt_call"};
    ir_buffer_append(out, "\n#ifndef AOTC_CALL_TYPES\n#define AOTC_CALL_TYPES\n");
    for (int i = 0; i < IR_COUNT(types); i++) {
        ir_buffer_append(out, "\n");
        emit_renamed(out, emit_runtime_take(runtime, types[i]), (emit_renaming){.prefix = "aotc"});
    }
    ir_buffer_append(out, "\n#endif\n\n");
    for (int i = 0; strcmp(interface->settings->prefix, "aotc") != 0 && i < IR_COUNT(types); i++)
        emit_prefixed(out, interface, "typedef aotc_%s net_%s;\n", types[i], types[i]);
}

static void write_prototype(ir_buffer *out, const emit_interface *interface, const ir_op *op) {
    ir_context *context = interface->context;
    ir_buffer_printf(out, "\n/* Yours to define, for the operator %s.\n *   inputs: %s\n",
                     emit_comment_text(context, op->name), op->inputs);
    for (int i = 0; op->attributes[i].name; i++)
        ir_buffer_printf(out, " *   attributes[%d]: %s (%s)\n", i, emit_comment_text(context, op->attributes[i].name),
                         script_attribute_kinds[op->attributes[i].kind]);
    emit_prefixed(out, interface, " * It returns 0, or a status for net_run to return. */\n");
    ir_buffer_printf(out, "int %s(const aotc_rt_call *call);\n", op->library->name);
}

void emit_user_functions(ir_buffer *out, const emit_module *module, emit_runtime *runtime) {
    const emit_interface *interface = emit_any_entry(module);
    callees found = {.seen = {.context = module->context}};
    for (int i = 0; i < module->entries.count; i++)
        ir_graph_walk(module->entries.items[i]->model->graph, note_callee, &found);
    if (found.operators.count) write_call_types(out, interface, runtime);
    for (int i = 0; i < found.operators.count; i++) write_prototype(out, interface, found.operators.items[i]);
}
