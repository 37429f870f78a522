/* What follows when a pattern's shape fits: its attributes, the two safety checks, and the captures that Lua gets. */
#include "passes/rules/matcher.h"

void rule_marks_clear(rule_matcher *self) {
    self->mark++;
}

void rule_mark(rule_matcher *self, const ir_node *node) {
    while (self->marks.count <= node->id) IR_PUSH(self->context, self->marks, 0);
    self->marks.items[node->id] = self->mark;
}

bool rule_is_marked(const rule_matcher *self, const ir_node *node) {
    return node && node->id < self->marks.count && self->marks.items[node->id] == self->mark;
}

static bool binds_node(const rule_binding *binding) {
    return binding->node && !binding->attribute;
}

static const char *attribute_text(rule_matcher *self, ir_node *node, const char *name) {
    if (!self->explains) return "";
    script_push_attribute(self->lua, node, name);
    script_call(self->lua, "show", 1, 1);
    const char *text = ir_format(self->context, "%s = %s", name, lua_tostring(self->lua, -1));
    lua_pop(self->lua, 1);
    return text;
}

static bool capture_attribute(rule_matcher *self, ir_node *node, const rule_attribute *wanted) {
    const rule_binding *earlier = rule_bound(self, wanted->slot);
    if (!earlier) {
        rule_bind(self, (rule_binding){.slot = wanted->slot, .node = node, .attribute = wanted->name});
        return true;
    }
    if (!earlier->attribute) return false;
    script_push_attribute(self->lua, earlier->node, earlier->attribute);
    script_push_attribute(self->lua, node, wanted->name);
    script_call(self->lua, "same", 2, 1);
    bool same = lua_toboolean(self->lua, -1);
    lua_pop(self->lua, 1);
    return same || rule_miss(self, node, "has %s, which is not \"%s\"", attribute_text(self, node, wanted->name),
                             wanted->slot->name);
}

/* Nodes state their axes from 0, even where the operator's default counts from the end. */
static bool has_axis_from_end(const ir_node *node, double from_end) {
    const ir_attribute_spec *spec = ir_op_attribute(node->op, "axis");
    if (spec->kind != IR_INT || !(from_end < 0) || !ir_input(node, 0)) return false;
    double axis = ir_find_attribute(node, "axis") ? (double)ir_int(node, "axis") : spec->number;
    return axis == from_end || axis == from_end + ir_input(node, 0)->type.rank;
}

static bool attribute_fits(rule_matcher *self, ir_node *node, const rule_attribute *wanted) {
    if (!ir_op_attribute(node->op, wanted->name)) return rule_miss(self, node, "has no attribute %s", wanted->name);
    if (wanted->slot) return capture_attribute(self, node, wanted);
    if (wanted->from_end && !has_axis_from_end(node, wanted->from_end))
        return rule_miss(self, node, "has %s, which is not %d", attribute_text(self, node, "axis"), wanted->from_end);
    if (wanted->test == LUA_REFNIL) return true;
    script_push_attribute(self->lua, node, wanted->name);
    const char *problem = rule_run_test(self, wanted->test);
    return !problem || rule_miss(self, node, "%s", problem);
}

static bool names_attribute(const rule_pattern *pattern, const char *name) {
    for (int i = 0; i < pattern->attributes.count; i++)
        if (strcmp(pattern->attributes.items[i].name, name) == 0) return true;
    return pattern->takes_all_attributes;
}

static bool node_attributes_fit(rule_matcher *self, ir_node *node, const rule_pattern *pattern) {
    for (int i = 0; i < pattern->attributes.count; i++)
        if (!attribute_fits(self, node, &pattern->attributes.items[i])) return false;
    for (int i = 0; i < node->attribute_count; i++) {
        const char *name = node->attributes[i].name;
        if (strcmp(name, "axis") == 0 && has_axis_from_end(node, ir_op_attribute(node->op, name)->number)) continue;
        if (!names_attribute(pattern, name))
            return rule_miss(self, node, "has attribute %s, which is not in the pattern",
                             attribute_text(self, node, name));
    }
    return true;
}

bool rule_attributes_fit(rule_matcher *self, int first) {
    for (int i = first, end = self->trail.count; i < end; i++) {
        rule_binding binding = self->trail.items[i];
        bool is_checked = binding.position != self->position; /* with its own element of a list */
        if (binds_node(&binding) && !is_checked && !node_attributes_fit(self, binding.node, binding.pattern))
            return false;
    }
    return true;
}

/* A node outside the match that keeps this one alive, directly or through matched views; or NULL. */
static const ir_node *outside_reader(const rule_matcher *self, const ir_node *node, const ir_node *root) {
    for (int i = 0; i < node->output_count; i++) {
        IR_EACH_USE (use, node->outputs[i]) {
            if (!rule_is_marked(self, use->node)) return use->node;
            if (use->node == root || !ir_has_class(use->node, IR_CLASS_VIEW)) continue;
            const ir_node *reader = outside_reader(self, use->node, root);
            if (reader) return reader;
        }
    }
    return NULL;
}

static bool may_stay(const rule_binding *binding, const ir_node *root) {
    return binding->node == root || binding->pattern->is_shared || ir_has_class(binding->node, IR_CLASS_VIEW);
}

/* Whether a rewrite can leave the node behind without its work being done twice. */
static bool node_is_private(rule_matcher *self, int first, const ir_node *node, const ir_node *root) {
    if (node->graph != root->graph) return rule_miss(self, node, "stands outside the subgraph");
    const ir_node *reader = outside_reader(self, node, root);
    if (reader && reader == reader->graph->sink)
        return rule_miss(self, node, "has a result that is also an output of the graph");
    if (reader)
        return self->explains &&
               rule_miss(self, node, "has a result that is also read by %s", rule_node_text(self->context, reader));
    for (int i = first; i < self->trail.count; i++) {
        const rule_binding *binding = &self->trail.items[i];
        if (binding->value && binding->value->producer == node && !binding->slot->is_inner)
            return rule_miss(self, node, "has a result that is also read as \"%s\"", binding->slot->name);
    }
    return true;
}

bool rule_is_safe(rule_matcher *self, int first, const ir_node *root) {
    self->stage = RULE_STAGE_SAFETY;
    rule_marks_clear(self);
    for (int i = first; i < self->trail.count; i++)
        if (binds_node(&self->trail.items[i])) rule_mark(self, self->trail.items[i].node);
    if (!rule_is_marked(self, root)) return false; /* an alternative that is only a name took it */
    for (int i = first; i < self->trail.count; i++) {
        const rule_binding *binding = &self->trail.items[i];
        if (binds_node(binding) && !may_stay(binding, root) && !node_is_private(self, first, binding->node, root))
            return false;
    }
    return true;
}

/* All replacements are built before the first sibling, where only the shared value and constants are sure to exist. */
bool rule_sibling_is_independent(rule_matcher *self, int first) {
    for (int i = first; i < self->trail.count; i++) {
        const rule_binding *binding = &self->trail.items[i];
        if (binding->value && !binding->slot->is_single && !binding->slot->is_inner && !ir_is_known(binding->value))
            return rule_miss(self, self->sibling, "has a \"%s\" that is not a constant", binding->slot->name);
    }
    return true;
}

static bool captures(const rule_pattern *pattern, const rule_slot *slot) {
    for (int i = 0; i < pattern->attributes.count; i++)
        if (pattern->attributes.items[i].slot == slot) return true;
    for (int i = 0; i < pattern->parts.count; i++)
        if (captures(pattern->parts.items[i], slot)) return true;
    return pattern->slot == slot;
}

static void make_list(const rule_matcher *self, const rule_slot *slot, const rule_binding *list) {
    if (!slot->name || slot->is_single) return;
    for (const rule_binding *other = self->trail.items; other < list; other++)
        if (!other->slot && captures(other->pattern, slot))
            ir_fail(self->context, "%s: rule \"%s\": two lists both capture \"%s\"", self->rule->location,
                    self->rule->name, slot->name);
    lua_createtable(self->lua, list->length, 0);
    for (int i = 1; i <= list->length; i++) {
        lua_pushboolean(self->lua, false);
        lua_rawseti(self->lua, -2, i);
    }
    lua_setfield(self->lua, -2, slot->name);
}

static void make_lists(const rule_matcher *self, const rule_binding *list) {
    for (int i = 0; i < self->rule->slots.count; i++)
        if (captures(list->pattern, self->rule->slots.items[i])) make_list(self, self->rule->slots.items[i], list);
}

static void set_capture(lua_State *lua, const rule_binding *binding) {
    if (binding->value)
        script_push_value(lua, binding->value);
    else if (binding->attribute)
        script_push_attribute(lua, binding->node, binding->attribute);
    else
        script_push_node(lua, binding->node);
    if (binding->slot->is_single) {
        lua_setfield(lua, -2, binding->slot->name);
        return;
    }
    lua_getfield(lua, -2, binding->slot->name);
    lua_insert(lua, -2);
    lua_rawseti(lua, -2, binding->position + 1);
    lua_pop(lua, 1);
}

bool rule_propose(rule_matcher *self) {
    lua_State *lua = self->lua;
    const rule_binding *end = IR_END(self->trail);
    int top = lua_gettop(lua);
    lua_newtable(lua);
    for (const rule_binding *binding = self->trail.items; binding < end; binding++)
        if (!binding->slot) make_lists(self, binding);
    self->match.nodes.count = 0;
    for (const rule_binding *binding = self->trail.items; binding < end; binding++) {
        if (binding->slot && binding->slot->name) set_capture(lua, binding);
        if (binds_node(binding)) IR_PUSH(self->context, self->match.nodes, binding->node);
    }
    const char *refusal = self->propose(lua, &self->match, self->user);
    lua_settop(lua, top);
    self->stage = RULE_STAGE_REWRITE;
    return !refusal || rule_miss(self, NULL, "the pattern fits, but %s", refusal);
}
