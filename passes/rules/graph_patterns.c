/* Showing a graph in the syntax of patterns. graph_patterns.lua writes the text. */
#include "passes/rules/set.h"
#include "passes/rules/tools.h"

typedef struct {
    const ir_model *model;
    ir_buffer *out;
} request;

static void append_to_list(lua_State *lua) {
    lua_rawseti(lua, -2, (lua_Integer)lua_rawlen(lua, -2) + 1);
}

static void list_node(ir_node *node, void *lua) {
    if (!node->output_count) return;
    script_push_node(lua, node);
    append_to_list(lua);
}

static void write_patterns(lua_State *lua, void *argument) {
    const request *wanted = argument;
    const ir_model *model = wanted->model;
    script_push_core(lua);
    script_run_embedded(lua, "passes/rules/graph_patterns.lua", 1);
    lua_newtable(lua);
    for (int i = 0; i < model->inputs.count; i++) {
        script_push_value(lua, model->graph->inputs.items[i]);
        append_to_list(lua);
        lua_pushstring(lua, model->inputs.items[i].name);
        append_to_list(lua);
    }
    lua_newtable(lua);
    ir_graph_walk(model->graph, list_node, lua);
    lua_call(lua, 2, 1);
    ir_buffer_append(wanted->out, lua_tostring(lua, -1));
}

void rules_write_patterns(const rule_set *rules, const ir_model *model, ir_buffer *out) {
    script_protect(rules->sandbox, write_patterns, &(request){model, out});
}
