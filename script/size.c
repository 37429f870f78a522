/* Sizes as Lua sees them. */
#include "script/script.h"

static const char size_class[] = "size";

void script_push_size(lua_State *lua, ir_size size) {
    if (size_is_constant(size)) {
        lua_pushinteger(lua, size.constant);
        return;
    }
    int64_t words[2] = {size.constant, (int64_t)(intptr_t)size.terms}; /* a struct could hold padding */
    script_push_interned(lua, size_class, words, sizeof words);
}

static bool read_size(lua_State *lua, int index, ir_size *size) {
    const int64_t *words = script_test_object(lua, index, size_class);
    if (words) {
        *size = (ir_size){words[0], (const struct size_terms *)(intptr_t)words[1]};
        return true;
    }
    int is_whole = 0;
    *size = size_of(lua_type(lua, index) == LUA_TNUMBER ? lua_tointegerx(lua, index, &is_whole) : 0);
    return is_whole;
}

bool script_is_size(lua_State *lua, int index) {
    return lua_isinteger(lua, index) || script_test_object(lua, index, size_class);
}

ir_size script_to_size(lua_State *lua, int index) {
    ir_size size;
    if (!read_size(lua, index, &size))
        luaL_error(lua, "expected a whole number or a size, not %s",
                   lua_isnumber(lua, index) ? lua_tostring(lua, index) : luaL_typename(lua, index));
    return size;
}

/* Where the right operand is another kind of object, such as a tensor, its class does the arithmetic. */
static int arithmetic(lua_State *lua, const char *event, ir_size (*operation)(ir_size, ir_size)) {
    if (lua_isuserdata(lua, 2) && !script_is_size(lua, 2) && luaL_getmetafield(lua, 2, event) != LUA_TNIL) {
        lua_insert(lua, 1);
        lua_call(lua, 2, 1);
    } else {
        script_push_size(lua, operation(script_to_size(lua, 1), script_to_size(lua, 2)));
    }
    return 1;
}

static int add(lua_State *lua) {
    return arithmetic(lua, "__add", size_add);
}

static int subtract(lua_State *lua) {
    return arithmetic(lua, "__sub", size_subtract);
}

static int multiply(lua_State *lua) {
    return arithmetic(lua, "__mul", size_multiply);
}

static int divide(lua_State *lua) {
    return arithmetic(lua, "__idiv", size_divide);
}

static int modulo(lua_State *lua) {
    return arithmetic(lua, "__mod", size_modulo);
}

static int negate(lua_State *lua) {
    script_push_size(lua, size_negate(script_to_size(lua, 1)));
    return 1;
}

static int push_gap_at_least(lua_State *lua, int64_t least) {
    lua_pushboolean(lua, size_low(size_subtract(script_to_size(lua, 2), script_to_size(lua, 1))) >= least);
    return 1;
}

static int less(lua_State *lua) {
    return push_gap_at_least(lua, 1);
}

static int less_or_equal(lua_State *lua) {
    return push_gap_at_least(lua, 0);
}

static int to_text(lua_State *lua) {
    lua_pushstring(lua, size_text(script_context(lua), script_to_size(lua, 1)));
    return 1;
}

static int extreme(lua_State *lua, bool largest) {
    luaL_checkany(lua, 1);
    while (lua_gettop(lua) > 1) {
        if (lua_type(lua, -1) == LUA_TNUMBER && lua_type(lua, -2) == LUA_TNUMBER) {
            lua_remove(lua, (bool)lua_compare(lua, -2, -1, LUA_OPLT) == largest ? -2 : -1);
            continue;
        }
        ir_size a = script_to_size(lua, -2), b = script_to_size(lua, -1);
        lua_pop(lua, 2);
        script_push_size(lua, largest ? size_max(a, b) : size_min(a, b));
    }
    return 1;
}

static int minimum(lua_State *lua) {
    return extreme(lua, false);
}

static int maximum(lua_State *lua) {
    return extreme(lua, true);
}

static int low(lua_State *lua) {
    lua_pushinteger(lua, size_low(script_to_size(lua, 1)));
    return 1;
}

static int high(lua_State *lua) {
    lua_pushinteger(lua, size_high(script_to_size(lua, 1)));
    return 1;
}

static int is_fixed(lua_State *lua) {
    lua_pushboolean(lua, size_is_constant(script_to_size(lua, 1)));
    return 1;
}

void script_open_sizes(lua_State *lua) {
    static const luaL_Reg metamethods[] = {
        {"__add", add},    {"__sub", subtract}, {"__mul", multiply},     {"__idiv", divide},      {"__mod", modulo},
        {"__unm", negate}, {"__lt", less},      {"__le", less_or_equal}, {"__tostring", to_text}, {NULL, NULL}};
    static const luaL_Reg globals[] = {{"min", minimum}, {"max", maximum},       {"low", low},
                                       {"high", high},   {"is_fixed", is_fixed}, {NULL, NULL}};
    script_new_class(lua, size_class, metamethods);
    lua_pushglobaltable(lua);
    luaL_setfuncs(lua, globals, 0);
    lua_pop(lua, 2);
}
