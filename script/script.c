#include "script/script.h"

#include <assert.h>
#include <ctype.h>
#include <lualib.h>
#include <stdio.h>
#include <string.h>

#include "ir/base/embedded_find.h"
#include "ir/build.h"

/* What following one line takes, in instructions. */
enum { TRACED_LINE_COST = 8 };
enum {
    INSTRUCTION_LIMIT = 100 * 1000 * 1000,
    HOOK_INTERVAL = 10 * 1000,
    MEMORY_LIMIT_MB = 512,
    DEEPEST_INTERNAL_CALLS = 32
};

/* The first character of a chunk's name, which Lua does not print. */
enum { CHUNK_VISIBLE = '@', CHUNK_INTERNAL = '=' };

struct script {
    ir_context *context;
    lua_State *lua;
    struct ir_builder *builder;
    size_t bytes;
    int64_t budget;
    int depth;              /* of calls to script_protect */
    bool over_memory_limit; /* the latest refusal was ours, not the allocator's */
    bool message_is_final;  /* the context's message needs no location */
    /* Where Lua was last seen, for when the stack cannot tell: a memory error has unwound it, or a tail call has
     * replaced the frame. The line is 0 if that is not known. */
    char last_file[512];
    int last_line;
};

script *script_of(lua_State *lua) {
    return *(script **)lua_getextraspace(lua);
}

lua_State *script_state(const script *sandbox) {
    return sandbox->lua;
}

ir_context *script_context(lua_State *lua) {
    return script_of(lua)->context;
}

struct ir_builder *script_builder(lua_State *lua) {
    return script_of(lua)->builder;
}

static bool remember_frame(lua_State *lua, int level) {
    script *sandbox = script_of(lua);
    lua_Debug frame;
    if (!lua_getstack(lua, level, &frame) || !lua_getinfo(lua, "Sl", &frame)) return false;
    if (frame.source[0] != CHUNK_VISIBLE || frame.currentline <= 0) return false;
    if (strcmp(sandbox->last_file, frame.source + 1) != 0)
        (void)snprintf(sandbox->last_file, sizeof sandbox->last_file, "%s", frame.source + 1);
    sandbox->last_line = frame.currentline;
    return true;
}

/* Returns whether the place is known. */
static bool remember_location(lua_State *lua) {
    if (lua_gethookmask(lua) & LUA_MASKLINE) return script_of(lua)->last_line > 0;
    for (int level = 0; level < DEEPEST_INTERNAL_CALLS; level++)
        if (remember_frame(lua, level)) return true;
    return false;
}

const char *script_location(lua_State *lua) {
    const script *sandbox = script_of(lua);
    return remember_location(lua) ? ir_format(sandbox->context, "%s:%d", sandbox->last_file, sandbox->last_line) : NULL;
}

static void *allocate(void *user, void *block, size_t old_size, size_t size) {
    script *sandbox = user;
    if (!block && !size) return NULL;
    if (!block) old_size = 0;
    if (size > old_size && size - old_size > ((size_t)MEMORY_LIMIT_MB << 20) - sandbox->bytes) {
        /* A block that moves may be the stack, which is then unreadable. */
        if (!block) remember_location(sandbox->lua);
        sandbox->over_memory_limit = true;
        return NULL;
    }
    void *moved = sandbox->context->allocator.resize(sandbox->context->allocator.user, block, size);
    if (moved || !size)
        sandbox->bytes += size - old_size;
    else
        sandbox->over_memory_limit = false;
    return moved;
}

void script_charge(lua_State *lua, int64_t instructions) {
    script *sandbox = script_of(lua);
    sandbox->budget -= instructions;
    if (sandbox->budget >= 0) return;
    sandbox->budget = INSTRUCTION_LIMIT; /* the hook also runs while the failure unwinds */
    ir_fail(sandbox->context, "still running after its budget of instructions: is this an endless loop?");
}

static void watch(lua_State *lua, lua_Debug *event) {
    if (event->event == LUA_HOOKCOUNT) {
        remember_location(lua);
        script_charge(lua, HOOK_INTERVAL);
    } else {
        remember_frame(lua, event->event == LUA_HOOKRET ? 1 : 0);
        script_charge(lua, TRACED_LINE_COST);
    }
}

static void set_hook(lua_State *lua, int mask) {
    if (lua_gethookmask(lua) != mask) lua_sethook(lua, watch, mask, HOOK_INTERVAL);
}

void script_trace_lines(lua_State *lua) {
    set_hook(lua, LUA_MASKCOUNT | LUA_MASKLINE | LUA_MASKRET);
}

void script_trust(lua_State *lua) {
    set_hook(lua, 0);
}

/* Skips the "name:line: " that Lua puts before a message. Its names are cut short, and may be internal. */
static const char *skip_position(const char *message) {
    for (const char *c = message; *c && *c != '\n' && c - message <= LUA_IDSIZE; c++) {
        if (*c != ':' || !isdigit((unsigned char)c[1])) continue;
        const char *end = c + 1 + strspn(c + 1, "0123456789");
        if (end[0] == ':' && end[1] == ' ') return end + 2;
    }
    return message;
}

/* The error object of a failure whose status and message are in the context is the sandbox's address. */
static void raise_failure(void *user) {
    script *sandbox = user;
    lua_pushlightuserdata(sandbox->lua, sandbox);
    lua_error(sandbox->lua);
}

void script_fail_plainly(lua_State *lua, const char *message) {
    script *sandbox = script_of(lua);
    sandbox->context->message = ir_format(sandbox->context, "%s", message);
    sandbox->context->status = IR_ERROR_MODEL;
    sandbox->message_is_final = true;
    ir_rethrow(sandbox->context);
}

/* Gives the context's message a line of Lua and a node of the model. */
static void add_places(script *sandbox) {
    ir_context *context = sandbox->context;
    const char *location = script_location(sandbox->lua);
    const ir_origin *origin = sandbox->builder ? &sandbox->builder->origin : NULL;
    sandbox->message_is_final = true;
    if (strncmp(context->message, "node \"", strlen("node \"")) == 0) {
        if (location) context->message = ir_format(context, "%s\n  while running %s", context->message, location);
        return;
    }
    if (location) context->message = ir_format(context, "%s: %s", location, context->message);
    if (origin && origin->name && origin->op)
        context->message = ir_format(context, "%s\n  at node \"%s\" (%s)", context->message, origin->name, origin->op);
}

/* The message handler: while the stack still stands, moves the error into the context and says where it arose. */
static int locate_error(lua_State *lua) {
    script *sandbox = script_of(lua);
    ir_context *context = sandbox->context;
    if (!lua_islightuserdata(lua, 1)) {
        const char *text = lua_isstring(lua, 1) ? skip_position(lua_tostring(lua, 1)) : "error without a message";
        context->message = ir_format(context, "%s", text);
        context->status = IR_ERROR_MODEL;
        sandbox->message_is_final = false;
    }
    if (!sandbox->message_is_final && context->status == IR_ERROR_MODEL) add_places(sandbox);
    lua_pushlightuserdata(lua, sandbox);
    return 1;
}

typedef struct {
    void (*body)(lua_State *lua, void *argument);
    void *argument;
} protected_call;

static int run_body(lua_State *lua) {
    const protected_call *call = lua_touserdata(lua, 1);
    lua_pop(lua, 1);
    call->body(lua, call->argument);
    return 0;
}

void script_protect_building(script *sandbox, struct ir_builder *builder, void (*body)(lua_State *lua, void *argument),
                             void *argument) {
    ir_context *context = sandbox->context;
    lua_State *lua = sandbox->lua;
    if (!lua_checkstack(lua, 3)) ir_fail_memory(context);
    if (sandbox->depth++ == 0) {
        sandbox->budget = INSTRUCTION_LIMIT;
        sandbox->last_line = 0;
        set_hook(lua, LUA_MASKCOUNT);
    }
    sandbox->message_is_final = false;
    struct ir_builder *outer_builder = sandbox->builder;
    sandbox->builder = builder;
    protected_call call = {body, argument};
    ir_catcher catcher;
    catcher.outer = context->catcher;
    catcher.raise = raise_failure;
    catcher.user = sandbox;
    context->catcher = &catcher;

    int top = lua_gettop(lua);
    lua_pushcfunction(lua, locate_error);
    lua_pushcfunction(lua, run_body);
    lua_pushlightuserdata(lua, &call);
    int status = lua_pcall(lua, 1, 0, top + 1);
    lua_settop(lua, top);
    context->catcher = catcher.outer;
    sandbox->builder = outer_builder;
    sandbox->depth--;

    if (status == LUA_OK) return;
    if (status == LUA_ERRRUN) ir_rethrow(context);
    if (status != LUA_ERRMEM || !sandbox->over_memory_limit) ir_fail_memory(context);
    sandbox->message_is_final = true;
    const char *place = sandbox->last_line ? ir_format(context, "%s:%d: ", sandbox->last_file, sandbox->last_line) : "";
    ir_fail(context, "%sLua needs more than its %d MB of memory", place, MEMORY_LIMIT_MB);
}

void script_protect(script *sandbox, void (*body)(lua_State *lua, void *argument), void *argument) {
    script_protect_building(sandbox, NULL, body, argument);
}

static void load_chunk(lua_State *lua, const char *text, size_t length, const char *name, char kind) {
    ir_context *context = script_context(lua);
    if (length && text[0] != LUA_SIGNATURE[0] && memchr(text, '\0', length))
        script_fail_plainly(lua,
                            ir_format(context, "%s: this is not text, for it has a zero byte; save it as UTF-8", name));
    int status = luaL_loadbufferx(lua, text, length, ir_format(context, "%c%s", kind, name), "t");
    if (status == LUA_OK) return;
    if (status == LUA_ERRMEM) ir_fail_memory(context);
    const char *message = lua_tostring(lua, -1), *cause = skip_position(message), *line = cause;
    if (cause == message) script_fail_plainly(lua, ir_format(context, "%s: %s", name, message));
    for (line -= 3; *line != ':';) line--;
    const char *hint = strstr(cause, "near '<\\")
                           ? "\n  that byte is not plain ASCII, as Lua must be outside strings and comments"
                           : "";
    script_fail_plainly(lua, ir_format(context, "%s%s%s", name, line, hint));
}

void script_load(lua_State *lua, const char *text, size_t length, const char *name) {
    bool is_internal = name[0] == CHUNK_INTERNAL;
    load_chunk(lua, text, length, name + is_internal, is_internal ? CHUNK_INTERNAL : CHUNK_VISIBLE);
}

int script_compile(lua_State *lua) {
    size_t length;
    const char *text = luaL_checklstring(lua, 1, &length);
    script_load(lua, text, length, luaL_checkstring(lua, 2));
    lua_pushvalue(lua, 3);
    lua_setupvalue(lua, -2, 1);
    return 1;
}

void script_run_embedded(lua_State *lua, const char *path, int argument_count) {
    const embedded_file *file = embedded_find(embedded_scripts, path);
    assert(file);
    load_chunk(lua, file->text, file->length, path, CHUNK_INTERNAL);
    lua_insert(lua, -1 - argument_count);
    lua_call(lua, argument_count, 1);
}

static void open_libraries(lua_State *lua, void *unused) {
    static const luaL_Reg libraries[] = {{LUA_GNAME, luaopen_base},
                                         {LUA_MATHLIBNAME, luaopen_math},
                                         {LUA_STRLIBNAME, luaopen_string},
                                         {LUA_TABLIBNAME, luaopen_table}};
    (void)unused;
    for (int i = 0; i < IR_COUNT(libraries); i++) luaL_requiref(lua, libraries[i].name, libraries[i].func, true);
    script_open_sizes(lua);
    script_run_embedded(lua, "script/sandbox.lua", 0);
}

static void close_state(void *lua) {
    lua_close(lua);
}

script *script_create(ir_context *context) {
    script *sandbox = IR_NEW(context, script);
    sandbox->context = context;
    lua_State *lua = lua_newstate(allocate, sandbox);
    if (!lua) ir_fail_memory(context);
    ir_defer(context, close_state, lua);
    *(script **)lua_getextraspace(lua) = sandbox;
    sandbox->lua = lua;
    script_protect(sandbox, open_libraries, NULL);
    return sandbox;
}
