/* From a rule's Lua tables to the structures that the matcher walks. */
#include <math.h>

#include "passes/rules/set.h"

enum { DEEPEST_PATTERN = 100 };

static const char *const kind_names[] = {"value", "constant", "known",  "scalar",   "number",
                                         "node",  "result",   "either", "optional", "where",
                                         "named", "each",     "some",   "siblings", NULL};

typedef struct {
    lua_State *lua;
    ir_context *context;
    rule *rule;
    int seen; /* the stack index of a table from Lua's patterns to their slots */
} compiler;

/* Where a pattern stands. */
typedef struct {
    const rule_pattern *parent, *list;
    int depth;
} place;

static _Noreturn void refuse(const compiler *self, const char *problem) {
    ir_fail(self->context, "%s: rule \"%s\": %s", self->rule->location, self->rule->name, problem);
}

static rule_slot *find_slot(compiler *self, const char *name) {
    for (int i = 0; name && i < self->rule->slots.count; i++) {
        rule_slot *slot = self->rule->slots.items[i];
        if (slot->name && strcmp(slot->name, name) == 0) return slot;
    }
    rule_slot *slot = IR_NEW(self->context, rule_slot);
    *slot = (rule_slot){.name = name, .index = self->rule->slots.count};
    IR_PUSH(self->context, self->rule->slots, slot);
    return slot;
}

static rule_slot *use_slot(rule_slot *slot, const rule_pattern *list) {
    if (list)
        slot->is_in_list = true;
    else
        slot->is_single = true;
    return slot;
}

/* The slot of the pattern atop the stack. A table that is used twice has one slot, even without a name. */
static rule_slot *slot_of_table(compiler *self, const char *name) {
    lua_State *lua = self->lua;
    lua_pushvalue(lua, -1);
    lua_rawget(lua, self->seen);
    rule_slot *slot = lua_touserdata(lua, -1);
    lua_pop(lua, 1);
    if (slot) return slot;
    slot = find_slot(self, name);
    lua_pushvalue(lua, -1);
    lua_pushlightuserdata(lua, slot);
    lua_rawset(lua, self->seen);
    return slot;
}

static double number_field(lua_State *lua, const char *name) {
    lua_getfield(lua, -1, name);
    double number = lua_tonumber(lua, -1);
    lua_pop(lua, 1);
    return number;
}

static int reference_field(lua_State *lua, const char *name) {
    lua_getfield(lua, -1, name);
    return luaL_ref(lua, LUA_REGISTRYINDEX);
}

static void compile_node(compiler *self, rule_pattern *pattern, const rule_pattern *list) {
    lua_State *lua = self->lua;
    int table = lua_gettop(lua);
    pattern->title = script_text_field(lua, table, "title");
    pattern->classes = (unsigned)number_field(lua, "classes");
    pattern->takes_all_attributes = script_flag_field(lua, table, "takes_all_attributes");
    pattern->is_shared = script_flag_field(lua, table, "shared");
    lua_getfield(lua, table, "operators");
    for (int i = 1; lua_rawgeti(lua, table + 1, i) != LUA_TNIL; i++, lua_pop(lua, 1))
        IR_PUSH(self->context, pattern->operators, ir_op_named(self->context, lua_tostring(lua, -1)));
    lua_settop(lua, table);
    lua_getfield(lua, table, "attributes");
    for (int i = 1; lua_rawgeti(lua, table + 1, i) != LUA_TNIL; i++, lua_pop(lua, 1)) {
        const char *capture = script_text_field(lua, -1, "name");
        rule_attribute attribute = {.name = script_text_field(lua, -1, "attribute")};
        attribute.test = reference_field(lua, "test");
        attribute.from_end = (int)fmax(number_field(lua, "from_end"), -IR_MAX_RANK - 1);
        if (capture) attribute.slot = use_slot(find_slot(self, capture), list);
        IR_PUSH(self->context, pattern->attributes, attribute);
    }
    lua_settop(lua, table);
}

static void check_place(const compiler *self, rule_pattern_kind kind, place where) {
    bool is_input = where.parent && where.parent->kind == PATTERN_NODE;
    if (where.depth > DEEPEST_PATTERN) refuse(self, "its pattern is nested too deeply");
    if (kind == PATTERN_SIBLINGS && where.parent) refuse(self, "siblings(...) must be the whole of `match`");
    if ((kind == PATTERN_EACH || kind == PATTERN_SOME) && !is_input)
        refuse(self, "each(...) and some(...) must stand directly in an operator's inputs");
    if (kind == PATTERN_EACH && where.list)
        refuse(self, "each(...) cannot be inside another each(...) or siblings(...)");
}

static rule_pattern *compile_pattern(compiler *self, place where) {
    lua_State *lua = self->lua;
    luaL_checkstack(lua, 8, NULL);
    script_charge(lua, SCRIPT_OBJECT_COST);
    rule_pattern *pattern = IR_NEW(self->context, rule_pattern);
    lua_getfield(lua, -1, "kind");
    pattern->kind = (rule_pattern_kind)luaL_checkoption(lua, -1, NULL, kind_names);
    lua_pop(lua, 1);
    check_place(self, pattern->kind, where);

    const char *name = script_text_field(lua, -1, "name");
    if (name || pattern->kind == PATTERN_NODE || pattern->kind == PATTERN_NAMED)
        pattern->slot = use_slot(slot_of_table(self, name), where.list);
    switch (pattern->kind) {
    case PATTERN_NUMBER:
        pattern->number = number_field(lua, "number");
        pattern->tolerance = number_field(lua, "tolerance");
        break;
    case PATTERN_NODE: compile_node(self, pattern, where.list); break;
    case PATTERN_RESULT: pattern->result = (int)fmin(number_field(lua, "position") - 1, INT16_MAX); break;
    case PATTERN_WHERE: pattern->test = reference_field(lua, "test"); break;
    case PATTERN_NAMED: pattern->slot->is_inner = true; break;
    case PATTERN_EACH:
    case PATTERN_SIBLINGS: where.list = pattern; break;
    default: break;
    }
    for (int i = 1; lua_rawgeti(lua, -1, i) != LUA_TNIL; i++, lua_pop(lua, 1)) {
        rule_pattern *part = compile_pattern(self, (place){pattern, where.list, where.depth + 1});
        IR_PUSH(self->context, pattern->parts, part);
    }
    lua_pop(lua, 1);
    return pattern;
}

bool rule_pattern_takes(const rule_pattern *node_pattern, const ir_op *op) {
    for (int i = 0; i < node_pattern->operators.count; i++)
        if (node_pattern->operators.items[i] == op) return true;
    return node_pattern->operators.count == 0 && (!node_pattern->classes || (op->classes & node_pattern->classes));
}

/* A null operator stands for any. */
bool rule_pattern_starts_at(const rule_pattern *pattern, const ir_op *op) {
    if (pattern->kind == PATTERN_NODE) return !op || rule_pattern_takes(pattern, op);
    for (int i = 0; i < pattern->parts.count; i++)
        if (rule_pattern_starts_at(pattern->parts.items[i], op)) return true;
    return false;
}

bool rule_is_in_phase(const rule *candidate, const char *phase) {
    return strstr(candidate->phases, phase) != NULL;
}

void rule_compile(lua_State *lua, rule *compiled) {
    int table = lua_gettop(lua);
    *compiled = (rule){
        .name = script_text_field(lua, table, "name"),
        .doc = script_text_field(lua, table, "doc"),
        .location = script_text_field(lua, table, "location"),
        .phases = script_text_field(lua, table, "phase"),
        .is_users = script_flag_field(lua, table, "is_users"),
        .is_required = script_flag_field(lua, table, "required"),
        .is_inexact = script_flag_field(lua, table, "inexact"),
        .is_enabled = script_flag_field(lua, table, "is_enabled"),
    };
    compiler self = {lua, script_context(lua), compiled, table + 1};
    lua_newtable(lua);
    lua_getfield(lua, table, "match");
    compiled->pattern = compile_pattern(&self, (place){0});
    if (!rule_pattern_starts_at(compiled->pattern, NULL)) refuse(&self, "`match` must start with an operator");
    if (compiled->pattern->kind == PATTERN_SIBLINGS && !compiled->pattern->slot->is_in_list)
        refuse(&self, ir_format(self.context, "the siblings never read \"%s\"", compiled->pattern->slot->name));
    lua_pushvalue(lua, table);
    compiled->table = luaL_ref(lua, LUA_REGISTRYINDEX);
    lua_settop(lua, table);
}
