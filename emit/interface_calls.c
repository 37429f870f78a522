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
    const script_operator *defined = script_operator_of(op);
    ir_buffer_printf(out, "int %s(const aotc_rt_call *call%s);\n", defined->call,
                     defined->has_state ? ", void *state" : "");
    if (defined->setup)
        ir_buffer_printf(out, "int %s(const aotc_rt_call *call, void *state); /* before a node's first call */\n",
                         defined->setup);
    if (defined->teardown)
        emit_prefixed(out, interface, "void %s(void *state); /* from net_state_release */\n", defined->teardown);
}

/* The kernel passes a node's array of net_state as its last input. */
static void write_state_passer(ir_buffer *out, const emit_interface *interface, const script_operator *defined) {
    ir_buffer_append(out, "\nstatic inline int ");
    emit_renamed(out, emit_span_of_text(defined->library.name), (emit_renaming){.prefix = interface->settings->prefix});
    ir_buffer_append(out, "(const aotc_rt_call *whole) {\n    aotc_rt_call call = *whole;\n"
                          "    int64_t *is_set_up = (int64_t *)call.inputs[--call.input_count].data;\n");
    if (defined->setup)
        ir_buffer_printf(out,
                         "    const int status = *is_set_up ? 0 : %s(&call, is_set_up + 1);\n"
                         "    if (status != 0) return status;\n",
                         defined->setup);
    ir_buffer_printf(out, "    *is_set_up = 1;\n    return %s(&call, is_set_up + 1);\n}\n", defined->call);
}

typedef struct {
    const emit_interface *entry;
    ir_buffer text;
} teardowns;

static void note_teardown(ir_node *node, void *user) {
    teardowns *found = user;
    const script_operator *defined = script_operator_of(node->op);
    for (int i = 0; defined && defined->teardown && i < found->entry->states.count; i++) {
        const emit_tensor *array = &found->entry->states.items[i];
        if (found->entry->model->graph->inputs.items[array->index] == ir_input(node, node->input_count - 1))
            ir_buffer_printf(&found->text, "    if (state->%s[0]) %s(state->%s + 1);\n", array->field,
                             defined->teardown, array->field);
    }
}

static ir_buffer teardown_calls(const emit_module *module) {
    teardowns found = {.text = {.context = module->context}};
    for (int i = 0; i < module->entries.count; i++) {
        found.entry = module->entries.items[i];
        ir_graph_walk(found.entry->model->graph, note_teardown, &found);
    }
    return found.text;
}

void emit_release_function(ir_buffer *out, const emit_module *module) {
    ir_buffer calls = teardown_calls(module);
    if (calls.length)
        ir_buffer_printf(out,
                         "NET_API void net_state_release(net_state *state) {\n    if (!state) return;\n%s    "
                         "net_state_reset(state);\n}\n\n",
                         calls.data);
}

void emit_user_functions(ir_buffer *out, const emit_module *module, emit_runtime *runtime) {
    const emit_interface *interface = emit_any_entry(module);
    callees found = {.seen = {.context = module->context}};
    for (int i = 0; i < module->entries.count; i++)
        ir_graph_walk(module->entries.items[i]->model->graph, note_callee, &found);
    if (found.operators.count) write_call_types(out, interface, runtime);
    for (int i = 0; i < found.operators.count; i++) write_prototype(out, interface, found.operators.items[i]);
    ir_map passers = {.context = module->context};
    for (int i = 0; i < found.operators.count; i++) {
        const script_operator *defined = script_operator_of(found.operators.items[i]);
        if (defined->has_state && !ir_map_get(&passers, defined->library.name))
            write_state_passer(out, interface, defined);
        ir_map_set(&passers, defined->library.name, &passers);
    }
    if (teardown_calls(module).length)
        emit_prefixed(out, interface,
                      "\n/* Tears down the operators that have been set up, and starts a new stream. */\n"
                      "NET_API void net_state_release(net_state *state);\n");
}
