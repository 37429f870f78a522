/* Loading a rule set: the built-in files, then the user's. */
#include <errno.h>
#include <string.h>

#include "ir/base/embedded_find.h"
#include "ir/base/folder.h"
#include "ir/base/strings.h"
#include "ir/base/system.h"
#include "ir/base/unicode.h"
#include "passes/rules/set.h"

enum { LARGEST_FILE_MB = 16 };

static rule_set *rules_of(lua_State *lua) {
    return lua_touserdata(lua, lua_upvalueindex(1));
}

static void push_text(lua_State *lua, const char *name, const char *bytes, size_t length) {
    const char *text = ir_utf8_of_file(script_context(lua), bytes, &length);
    if (!text) ir_fail(script_context(lua), "%s is in UTF-16, and ends within a character\n  copy it again", name);
    lua_pushlstring(lua, text, length);
}

static void push_file_text(lua_State *lua, rule_set *rules, const char *path) {
    ir_context *context = rules->context;
    system_entry entry = system_look_up(path);
    if (entry.kind != SYSTEM_NOTHING && (entry.kind != SYSTEM_FILE || entry.bytes > LARGEST_FILE_MB << 20))
        ir_fail(context, "%s is not a rule file: those are plain files of up to %d MB", path, LARGEST_FILE_MB);
    size_t length;
    const char *text = system_map_file(context, path, &length);
    if (!text) ir_fail(context, "cannot read the rule file %s: %s", path, strerror(errno));
    ir_depend_on(context, path);
    push_text(lua, path, text, length);
}

/* The path of a module as a user's file sees it. A module's own imports lie beside it. */
static const char *path_beside(ir_context *context, const char *importer, const char *name) {
    int folder = (int)(system_file_name(importer) - importer);
    bool is_module = folder && strcmp(system_file_name(ir_format(context, "%.*s", folder - 1, importer)), "lib") == 0;
    const char *path = ir_format(context, "%.*slib/%s.lua", folder, importer, name);
    if (is_module && system_look_up(path).kind == SYSTEM_NOTHING)
        path = ir_format(context, "%.*s%s.lua", folder, importer, name);
    return system_look_up(path).kind == SYSTEM_NOTHING ? NULL : path;
}

/* (name, the path of the user's file that imports it or nil): returns its path, its text and whether it is a user's. */
static int find_module(lua_State *lua) {
    ir_context *context = script_context(lua);
    const char *name = lua_tostring(lua, 1);
    const char *path = lua_isstring(lua, 2) ? path_beside(context, lua_tostring(lua, 2), name) : NULL;
    if (path) {
        lua_pushstring(lua, path);
        push_file_text(lua, rules_of(lua), path);
        lua_pushboolean(lua, true);
        return 3;
    }
    path = ir_format(context, "rules/lib/%s.lua", name);
    const embedded_file *file = embedded_find(embedded_rules, path);
    if (!file) return 0;
    lua_pushstring(lua, path);
    lua_pushlstring(lua, file->text, file->length);
    lua_pushboolean(lua, false);
    return 3;
}

/* (operator's name, opset) */
static int note_upgrade(lua_State *lua) {
    rule_set *rules = rules_of(lua);
    int64_t before = luaL_checkinteger(lua, 2);
    ir_map_set(&rules->upgraded, ir_format(rules->context, "%s", lua_tostring(lua, 1)),
               ir_copy(rules->context, &before, sizeof before));
    return 0;
}

/* (reason): unwinds as a failure, which the engine catches if a rule is running. */
static int decline(lua_State *lua) {
    rule_set *rules = rules_of(lua);
    rules->decline_reason = ir_format(rules->context, "it declined: %s", luaL_checkstring(lua, 1));
    ir_fail(rules->context, "only `when` and `rewrite` can decline");
}

/* Runs the text atop the stack. */
static void run_file(lua_State *lua, const char *path, bool is_users) {
    lua_pushstring(lua, path);
    lua_pushboolean(lua, is_users);
    script_call(lua, "run_file", 3, 0);
}

static void run_users_path(lua_State *lua, rule_set *rules, const char *path) {
    ir_context *context = rules->context;
    ir_paths entries = {0}, files = {0};
    if (!*path || !ir_list_folder(context, path, &entries)) IR_PUSH(context, files, path);
    for (int i = 0; i < entries.count; i++)
        if (ir_ends_with(entries.items[i], ".lua")) IR_PUSH(context, files, entries.items[i]);
    if (!files.count) ir_fail(context, "the rule folder %s has no .lua file", path);
    for (int i = 0; i < files.count; i++) {
        push_file_text(lua, rules, files.items[i]);
        run_file(lua, files.items[i], true);
    }
}

static void open_language(lua_State *lua, rule_set *rules) {
    static const luaL_Reg primitives[] = {
        {"find_module", find_module}, {"note_upgrade", note_upgrade}, {"decline", decline}, {NULL, NULL}};
    static const char *const files[] = {"passes/rules/patterns.lua", "passes/rules/rules.lua"};
    script_open_language(lua);
    script_push_core(lua);
    lua_pushlightuserdata(lua, rules);
    luaL_setfuncs(lua, primitives, 1);
    for (int i = 0; i < IR_COUNT(files); i++) {
        script_push_core(lua);
        script_run_embedded(lua, files[i], 1);
    }
    lua_settop(lua, 0);
}

static void compile_rules(lua_State *lua, rule_set *rules) {
    lua_newtable(lua);
    for (int i = 0; i < rules->options.disabled.count; i++) {
        lua_pushboolean(lua, true);
        lua_setfield(lua, -2, rules->options.disabled.items[i]);
    }
    lua_pushboolean(lua, rules->options.only_required);
    script_call(lua, "finish_loading", 2, 1);
    for (int i = 1; lua_rawgeti(lua, 1, i) != LUA_TNIL; i++, lua_pop(lua, 1)) {
        IR_PUSH(rules->context, rules->rules, (rule){0});
        rule_compile(lua, &rules->rules.items[i - 1]);
    }
}

static const rule *rule_for_flag(lua_State *lua, const rule_set *rules, const char *flag, const char *name) {
    for (int i = 0; i < rules->rules.count; i++)
        if (strcmp(rules->rules.items[i].name, name) == 0) return &rules->rules.items[i];
    lua_pushstring(lua, name);
    script_call(lua, "unknown_rule", 1, 1);
    ir_fail_usage(rules->context, "%s: %s\n  `aotc rules` lists them", flag, lua_tostring(lua, -1));
}

static void load(lua_State *lua, void *argument) {
    rule_set *rules = argument;
    const rule_options *options = &rules->options;
    lua_gc(lua, LUA_GCSTOP); /* nearly all that the built-in files make stays */
    open_language(lua, rules);
    for (const embedded_file *file = embedded_rules; file->path; file++) {
        if (ir_starts_with(file->path, "rules/lib/")) continue;
        lua_pushlstring(lua, file->text, file->length);
        run_file(lua, file->path, false);
    }
    lua_gc(lua, LUA_GCRESTART);
    for (int i = 0; i < options->paths.count; i++) run_users_path(lua, rules, options->paths.items[i]);
    for (int i = 0; i < options->texts.count; i++) {
        rule_text given = options->texts.items[i];
        push_text(lua, given.name, given.text, strlen(given.text));
        run_file(lua, given.name, true);
    }
    compile_rules(lua, rules);
    for (int i = 0; i < options->disabled.count; i++) {
        const rule *disabled = rule_for_flag(lua, rules, "--disable", options->disabled.items[i]);
        if (disabled->is_required)
            ir_fail_usage(rules->context,
                          "--disable: rule \"%s\" is required\n  a rule of yours with that name replaces it",
                          disabled->name);
    }
    if (options->explain) rules->explained = rule_for_flag(lua, rules, "--explain", options->explain);
}

rule_set *rules_load(script *sandbox, const rule_options *options) {
    ir_context *context = script_context(script_state(sandbox));
    rule_set *rules = IR_NEW(context, rule_set);
    *rules = (rule_set){.context = context, .sandbox = sandbox, .options = *options};
    rules->upgraded = rules->misses = rules->checked_forms = (ir_map){.context = context};
    script_protect(sandbox, load, rules);
    return rules;
}
