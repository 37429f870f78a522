/* The core table, and the primitives that belong to no class. */
#include "script/binding.h"

#include "ir/base/suggest.h"

static const char core_key[] = "core";

void script_push_core(lua_State *lua) {
    lua_getfield(lua, LUA_REGISTRYINDEX, core_key);
}

void script_call(lua_State *lua, const char *name, int argument_count, int result_count) {
    script_push_core(lua);
    lua_getfield(lua, -1, name);
    lua_remove(lua, -2);
    lua_insert(lua, -1 - argument_count);
    lua_call(lua, argument_count, result_count);
}

const char *script_text_field(lua_State *lua, int index, const char *name) {
    bool is_text = lua_getfield(lua, index, name) == LUA_TSTRING;
    const char *text = is_text ? ir_copy(script_context(lua), lua_tostring(lua, -1), lua_rawlen(lua, -1) + 1) : NULL;
    lua_pop(lua, 1);
    return text;
}

bool script_flag_field(lua_State *lua, int index, const char *name) {
    lua_getfield(lua, index, name);
    bool flag = lua_toboolean(lua, -1);
    lua_pop(lua, 1);
    return flag;
}

static int is_building(lua_State *lua) {
    lua_pushboolean(lua, script_builder(lua) != NULL);
    return 1;
}

static int location(lua_State *lua) {
    lua_pushstring(lua, script_location(lua));
    return 1;
}

static int trace_lines(lua_State *lua) {
    script_trace_lines(lua);
    return 0;
}

static int fail_plainly(lua_State *lua) {
    script_fail_plainly(lua, luaL_checkstring(lua, 1));
}

/* (message, is_shape_conflict) */
static int fail_at_node(lua_State *lua) {
    const char *message = luaL_checkstring(lua, 1);
    const ir_builder *builder = script_builder(lua);
    if (!builder || !builder->origin.op) ir_fail(script_context(lua), "%s", message);
    ir_node node = {.op = &(ir_op){.name = builder->origin.op}, .origin = builder->origin};
    if (lua_toboolean(lua, 2)) ir_shape_conflict(builder->context, &node, "%s", message);
    ir_node_fail(builder->context, &node, "%s", message);
}

static int require_sizes(lua_State *lua, bool (*require)(ir_builder *builder, ir_size a, ir_size b)) {
    if (!script_builder(lua)) return luaL_error(lua, "sizes can only be required while nodes are being built");
    lua_pushboolean(lua, require(script_builder(lua), script_to_size(lua, 1), script_to_size(lua, 2)));
    return 1;
}

static int require_equal(lua_State *lua) {
    return require_sizes(lua, ir_require_equal);
}

static int require_at_least(lua_State *lua) {
    return require_sizes(lua, ir_require_at_least);
}

static int is_size(lua_State *lua) {
    lua_pushboolean(lua, script_is_size(lua, 1));
    return 1;
}

static int depends_on_data(lua_State *lua) {
    lua_pushboolean(lua, size_depends_on_data(script_to_size(lua, 1)));
    return 1;
}

/* (wrong name, list of names): the one that was probably meant, or nil. */
static int nearest_name(lua_State *lua) {
    ir_suggestion nearest = {.wrong = lua_tostring(lua, 1)};
    for (int i = 1; lua_rawgeti(lua, 2, i) != LUA_TNIL; i++, lua_pop(lua, 1))
        if (lua_type(lua, -1) == LUA_TSTRING) ir_consider(&nearest, lua_tostring(lua, -1));
    lua_pushstring(lua, nearest.best);
    return 1;
}

/* Lua's own `next`, for loops of the core in which order cannot matter. */
static int next(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    lua_settop(lua, 2);
    if (lua_next(lua, 1)) return 2;
    lua_pushnil(lua);
    return 1;
}

void script_open_language(lua_State *lua) {
    static const luaL_Reg primitives[] = {
        {"is_building", is_building},
        {"location", location},
        {"trace_lines", trace_lines},
        {"fail_plainly", fail_plainly},
        {"fail_at_node", fail_at_node},
        {"require_equal", require_equal},
        {"require_at_least", require_at_least},
        {"is_size", is_size},
        {"depends_on_data", depends_on_data},
        {"nearest_name", nearest_name},
        {"next", next},
        {"load", script_compile},
        {NULL, NULL},
    };
    static const char *const files[] = {"script/language.lua",  "script/build.lua",       "script/objects.lua",
                                        "script/operators.lua", "script/expressions.lua", "script/rows.lua",
                                        "script/upgrades.lua"};
    luaL_newlib(lua, primitives);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, LUA_REGISTRYINDEX, core_key);
    script_open_values(lua);
    script_open_nodes(lua);
    script_open_operators(lua);
    for (int i = 0; i < IR_COUNT(files); i++) {
        script_push_core(lua);
        script_run_embedded(lua, files[i], 1);
        lua_pop(lua, 1);
    }
    lua_pop(lua, 1);
}
