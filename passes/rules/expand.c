/* Building foreign nodes, and the compositions that were held whole, from their upgrades and definitions. */
#include "passes/rules/set.h"

static bool has_upgrade(const rule_set *rules, const ir_op *foreign) {
    const int64_t *before = ir_map_get(&rules->upgraded, foreign->name);
    return before && foreign->opset < *before;
}

bool rules_know_operator(const rule_set *rules, const ir_op *foreign) {
    return has_upgrade(rules, foreign) || ir_op_find(rules->context, foreign->name);
}

const char *rules_unknown_operator_help(void) {
    return "  define an operator in a Lua file and pass that with --rules (see \"Your own operators\" in "
           "docs/rules.md):\n"
           "    from other operators:  operator \"NAME\" { inputs = \"x\", expand = function(n) ... end }\n"
           "    by a vector formula:   operator \"NAME\" { inputs = \"x\", elementwise = \"x * vec_tanh(x)\" }\n"
           "    as a vector kernel:    operator \"NAME\" { inputs = \"x\", shape = ..., kernel = [[ ... ]] }\n"
           "    as your C function:    operator \"NAME\" { inputs = \"x\", shape = ..., call = \"my_function\" }";
}

typedef struct {
    const ir_node *foreign;
    ir_value *const *inputs;
    ir_value **results;
} resolution;

static void push_foreign_facts(lua_State *lua, const ir_node *foreign) {
    lua_createtable(lua, 0, 3);
    lua_pushstring(lua, foreign->op->name);
    lua_setfield(lua, -2, "op");
    lua_pushinteger(lua, foreign->op->opset);
    lua_setfield(lua, -2, "opset");
    lua_createtable(lua, foreign->output_count, 0);
    for (int i = 0; i < foreign->output_count; i++) {
        lua_pushboolean(lua, foreign->outputs[i]->uses != NULL);
        lua_rawseti(lua, -2, i + 1);
    }
    lua_setfield(lua, -2, "used");
}

static void resolve_in_lua(lua_State *lua, void *argument) {
    resolution *task = argument;
    script_push_call(lua, task->foreign, task->inputs);
    push_foreign_facts(lua, task->foreign);
    script_call(lua, "resolve", 2, 1);
    task->results = script_to_values(lua, 1, task->foreign->output_count);
}

ir_value **rules_resolve(rule_set *rules, ir_builder *builder, const ir_node *foreign, ir_value *const *inputs) {
    ir_context *context = rules->context;
    const ir_op *op = ir_op_find(context, foreign->op->name);
    if (op && !script_operator_of(op) && !has_upgrade(rules, foreign->op)) {
        ir_node *node = ir_node_create(context, op, foreign->input_count, inputs, foreign->output_count);
        for (int i = 0; i < foreign->attribute_count; i++) ir_set_attribute(context, node, foreign->attributes[i]);
        return ir_build_node(builder, node);
    }
    resolution task = {foreign, inputs, NULL};
    script_protect_building(rules->sandbox, builder, resolve_in_lua, &task);
    for (int i = 0; i < foreign->output_count; i++)
        if (!task.results[i] && foreign->outputs[i]->uses)
            ir_node_fail(context, foreign, "its result %d is read, and is not supported", i + 1);
    return task.results;
}

static void stop_holding(lua_State *lua, void *any_held) {
    script_call(lua, "stop_holding", 0, 1);
    *(bool *)any_held = lua_toboolean(lua, -1);
}

static void expand_if_held(ir_node *node, void *unused) {
    (void)unused;
    const script_operator *defined = script_operator_of(node->op);
    if (!defined || !defined->is_composition) return;
    ir_builder builder = ir_builder_before(node);
    ir_value **results = script_expand(&builder, node, script_inputs_of(builder.context, node));
    for (int i = 0; i < node->output_count; i++) {
        if (!results[i] || !ir_same_type(&results[i]->type, &node->outputs[i]->type))
            ir_node_fail(builder.context, node, "its definition at %s gives another type each time", defined->location);
        if (!results[i]->name && results[i]->producer) results[i]->name = node->outputs[i]->name;
        ir_replace_uses(node->outputs[i], results[i]);
    }
    ir_node_remove(node);
}

void rules_expand_held(pass_state *state) {
    bool any_held = false;
    script_protect(state->script, stop_holding, &any_held);
    if (!any_held) return;
    ir_graph_walk(state->model->graph, expand_if_held, NULL);
    pass_clean(state);
}
