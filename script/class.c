/* C objects in Lua: each is interned, so that `==` and table keys work on them. */
#include <string.h>

#include "script/script.h"

/* Where a metatable keeps its objects, weakly, by what they stand for. */
enum { OBJECTS = 1 };

void script_new_class(lua_State *lua, const char *metatable, const luaL_Reg *metamethods) {
    luaL_newmetatable(lua, metatable);
    lua_pushvalue(lua, -1);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, metatable);
    luaL_setfuncs(lua, metamethods, 0);
    lua_pushstring(lua, metatable);
    lua_setfield(lua, -2, "__metatable");
    lua_newtable(lua);
    lua_createtable(lua, 0, 1);
    lua_pushliteral(lua, "v");
    lua_setfield(lua, -2, "__mode");
    lua_setmetatable(lua, -2);
    lua_rawseti(lua, -2, OBJECTS);
}

/* The class, its objects and the key are atop the stack. Leaves the object in their place. */
static void intern(lua_State *lua, const void *bytes, size_t length) {
    int class = lua_gettop(lua) - 2, objects = class + 1, key = class + 2;
    lua_pushvalue(lua, key);
    if (lua_rawget(lua, objects) == LUA_TNIL) {
        memcpy(lua_newuserdatauv(lua, length, 0), bytes, length);
        lua_pushvalue(lua, class);
        lua_setmetatable(lua, -2);
        lua_pushvalue(lua, key);
        lua_pushvalue(lua, -2);
        lua_rawset(lua, objects);
    }
    lua_replace(lua, class);
    lua_settop(lua, class);
}

static void push_class(lua_State *lua, const char *metatable) {
    luaL_checkstack(lua, 8, NULL);
    lua_rawgetp(lua, LUA_REGISTRYINDEX, metatable);
    lua_rawgeti(lua, -1, OBJECTS);
}

void script_push_interned(lua_State *lua, const char *metatable, const void *bytes, size_t length) {
    push_class(lua, metatable);
    lua_pushlstring(lua, bytes, length);
    intern(lua, bytes, length);
}

void script_push_pointer(lua_State *lua, const char *metatable, void *pointer) {
    push_class(lua, metatable);
    lua_pushlightuserdata(lua, pointer);
    intern(lua, &pointer, sizeof pointer);
}

void *script_test_object(lua_State *lua, int index, const char *metatable) {
    void *bytes = lua_touserdata(lua, index);
    if (!bytes || !lua_getmetatable(lua, index)) return NULL;
    lua_rawgetp(lua, LUA_REGISTRYINDEX, metatable);
    bool is_of_class = lua_rawequal(lua, -1, -2);
    lua_pop(lua, 2);
    return is_of_class ? bytes : NULL;
}
