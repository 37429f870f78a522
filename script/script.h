/* The Lua sandbox: no files, no clock, no bytecode, a fixed order for `pairs`, and caps on instructions and memory.
 *
 * Lua's errors unwind through C, so code that runs under script_protect holds only arena memory. */
#pragma once

#include <lauxlib.h>
#include <lua.h>

#include "ir/size/size.h"

typedef struct script script;
struct ir_builder;

/* The state closes with the context. */
script *script_create(ir_context *context);
lua_State *script_state(const script *sandbox);
script *script_of(lua_State *lua);
ir_context *script_context(lua_State *lua);

/* Runs body on an empty Lua stack, and drops what it leaves there. Inside it, ir_fail and Lua's errors both end the
 * body, and come out of here as an ir_fail. Calls may nest; the outermost starts a fresh budget of instructions. */
void script_protect(script *sandbox, void (*body)(lua_State *lua, void *argument), void *argument);
/* The same, with a place for the nodes that Lua builds. */
void script_protect_building(script *sandbox, struct ir_builder *builder, void (*body)(lua_State *lua, void *argument),
                             void *argument);
/* That place, or NULL. */
struct ir_builder *script_builder(lua_State *lua);

/* Compiles source text and pushes it as a function whose first upvalue is the sandbox's globals. Messages call the
 * text `name`; if that starts with "=" the text is aotc's own, and they point at its caller. Raises a Lua error if the
 * syntax is bad. */
void script_load(lua_State *lua, const char *text, size_t length, const char *name);
/* The same for Lua to call, as (text, name, globals). */
int script_compile(lua_State *lua);

/* Runs one of aotc's own Lua files (embedded_scripts) on the `argument_count` values atop the stack, and leaves its
 * result there. Messages skip such files and point at their caller. */
void script_run_embedded(lua_State *lua, const char *path, int argument_count);

/* "file:line" of the running Lua code, or NULL. */
const char *script_location(lua_State *lua);
/* Follows every line until the outermost script_protect ends. It is slow, but messages survive tail calls. */
void script_trace_lines(lua_State *lua);
/* Stops counting instructions until then, which is quicker. Only for code that is built in. */
void script_trust(lua_State *lua);
/* Counts work done in C against the budget of instructions. */
void script_charge(lua_State *lua, int64_t instructions);
/* Fails with a message that is complete: no file or line is added. */
_Noreturn void script_fail_plainly(lua_State *lua, const char *message);

/* Pushes the object that stands for these bytes: a userdata holding a copy, the same one for as long as it lives. */
void script_push_interned(lua_State *lua, const char *metatable, const void *bytes, size_t length);
/* The same, where the bytes are a pointer. */
void script_push_pointer(lua_State *lua, const char *metatable, void *pointer);
/* Such an object's bytes, or NULL if it is not of the class. */
void *script_test_object(lua_State *lua, int index, const char *metatable);
/* Makes the metatable of such objects, and leaves it on the stack. A class is known by the address of its name. */
void script_new_class(lua_State *lua, const char *metatable, const luaL_Reg *metamethods);

/* A constant size is a Lua integer. Any other is an interned object with + - * // %, unary minus, ==, and < and <=
 * that mean "provably". The globals min, max, low, high and is_fixed take both. */
void script_push_size(lua_State *lua, ir_size size);
bool script_is_size(lua_State *lua, int index);
/* Raises a Lua error if it is not one. */
ir_size script_to_size(lua_State *lua, int index);
/* For script_create. */
void script_open_sizes(lua_State *lua);
