/* The pass: sweeps over the graph, has rules propose replacements, checks them, and makes the edits.
 *
 * A sweep goes from inputs to outputs, and after a rewrite goes on from its first new node, so a change that travels
 * down the graph takes one sweep however far it goes. Sweeps repeat until one changes nothing. */
#include <limits.h>

#include "ir/singular.h"
#include "kernels/options.h"
#include "passes/rules/set.h"

/* A chain of rewrites this long, each consuming only what the ones before it built, is taken for a cycle. */
enum { LONGEST_LINEAGE = 500 };

typedef struct lineage {
    const rule *rule;
    const struct lineage *parent;
    int length;
} lineage;

typedef struct {
    int order;              /* never falls along a graph: a new node shares that of the root it was built for */
    const lineage *lineage; /* NULL in a node that no rule built */
} node_facts;

typedef IR_LIST(rule *) rule_list;

/* Rules that run together. */
typedef struct {
    rule_list rules;
    ir_map by_operator; /* the rule_list of those that can start there */
} rule_group;

typedef struct {
    pass_state *state;
    ir_context *context;
    rule_matcher *matcher;
    IR_LIST(node_facts) facts; /* by node */
    int next_order;
    IR_LIST(ir_node *) doomed;

    /* The attempt at hand. */
    ir_node *root;
    const rule_list *candidates;
    rule *fired;
    rule_rewrite rewrite;
    int captures; /* a reference into Lua's registry, where they wait for the rule */
    const char *refusal;
} engine;

const char *rule_node_text(ir_context *context, const ir_node *node) {
    return node->origin.name ? ir_format(context, "\"%s\" (%s)", node->origin.name, node->op->name) : node->op->name;
}

static node_facts *facts_of(engine *self, const ir_node *node) {
    while (self->facts.count <= node->id) IR_PUSH(self->context, self->facts, (node_facts){0});
    return &self->facts.items[node->id];
}

static void number_node(ir_node *node, void *user) {
    engine *self = user;
    facts_of(self, node)->order = self->next_order++;
}

static bool precedes(const ir_node *a, const ir_node *b, void *user) {
    engine *self = user;
    int order = facts_of(self, a)->order;
    if (order != facts_of(self, b)->order) return order < facts_of(self, b)->order;
    for (a = a->next; a != b->graph->sink && facts_of(self, a)->order == order; a = a->next)
        if (a == b) return true;
    return false;
}

static _Noreturn void refuse_rewrite(const engine *self, const char *problem) {
    const rule *culprit = self->rewrite.match->rule;
    ir_fail(self->context, "%s: rule \"%s\" at node %s: %s", culprit->location, culprit->name,
            rule_node_text(self->context, self->root), problem);
}

static void check_available(engine *self, const ir_value *value) {
    if (!value || ir_is_known(value)) return;
    const ir_graph *graph = value->producer ? value->producer->graph : value->input_of;
    const ir_node *user = graph ? ir_node_within(self->root, graph) : NULL;
    if (!user || (value->producer && !precedes(value->producer, user, self)))
        refuse_rewrite(self, "the replacement uses a value that is not computed before the root");
}

/* Takes the result atop the stack as the replacement of `old`. */
static void add_replacement(engine *self, lua_State *lua, ir_value *old) {
    ir_value *replacement = script_test_value(lua, -1);
    if (!replacement)
        refuse_rewrite(self, ir_format(self->context, "`rewrite` returned a %s, not a value", luaL_typename(lua, -1)));
    if (!ir_same_type(&replacement->type, &old->type))
        refuse_rewrite(self, ir_format(self->context, "the replacement is %s, but the node's result is %s",
                                       ir_type_text(self->context, &replacement->type),
                                       ir_type_text(self->context, &old->type)));
    if (replacement == old) return;
    IR_PUSH(self->context, self->rewrite.old_values, old);
    IR_PUSH(self->context, self->rewrite.new_values, replacement);
}

static void run_rule(lua_State *lua, void *argument) {
    engine *self = argument;
    const rule_match *match = self->rewrite.match;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, match->rule->table);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, self->captures);
    script_call(lua, "propose", 2, 2);
    if (lua_isnil(lua, 1)) {
        self->refusal = self->state->rules->explained ? ir_format(self->context, "%s", lua_tostring(lua, 2)) : "";
        return;
    }
    bool has_siblings = match->roots.count > 1;
    int count = has_siblings ? match->roots.count : self->root->output_count;
    for (int i = 0; i < count; i++, lua_pop(lua, 1)) {
        ir_value *old = has_siblings ? match->roots.items[i]->outputs[0] : self->root->outputs[i];
        lua_geti(lua, 1, i + 1);
        if (lua_toboolean(lua, -1))
            add_replacement(self, lua, old);
        else if (!has_siblings && old->uses)
            refuse_rewrite(self, ir_format(self->context, "`rewrite` returned nothing for result %d", i + 1));
    }
    if (!self->rewrite.old_values.count) self->refusal = "`rewrite` returned the root itself";
}

static void run_rule_building(void *argument) {
    engine *self = argument;
    ir_builder builder = ir_builder_before(self->root);
    script_protect_building(self->state->script, &builder, run_rule, self);
}

static void list_built_nodes(engine *self, const ir_node *last_old) {
    int order = facts_of(self, self->root)->order;
    for (ir_node *node = last_old ? last_old->next : self->root->graph->first; node != self->root; node = node->next) {
        facts_of(self, node)->order = order;
        IR_PUSH(self->context, self->rewrite.built, node);
    }
}

/* NULL if a rule that changes rounding may fire here, or else why not. */
static const char *objection_to_rounding(const engine *self, const rule_match *match) {
    const kernel_options *options = self->state->kernel_options;
    if (options && options->strict_math) return "the rule is inexact, and --strict-math is on";
    for (int i = 0; i < match->roots.count; i++)
        for (int output = 0; output < match->roots.items[i]->output_count; output++)
            if (ir_reaches_singularity(match->roots.items[i]->outputs[output]))
                return "the rule is inexact, and its result reaches a singular operator, such as Sqrt or a comparison";
    return NULL;
}

static const char *propose(lua_State *lua, const rule_match *match, void *user) {
    engine *self = user;
    rule_set *rules = self->state->rules;
    const ir_node *last_old = self->root->previous;
    rule_rewrite *rewrite = &self->rewrite;
    rewrite->match = match;
    rewrite->built.count = rewrite->old_values.count = rewrite->new_values.count = 0;
    rules->decline_reason = NULL;
    self->refusal = match->rule->is_inexact ? objection_to_rounding(self, match) : NULL;
    if (self->refusal) {
        lua_pop(lua, 1);
        return self->refusal;
    }
    self->captures = luaL_ref(lua, LUA_REGISTRYINDEX);
    ir_status status = ir_protect(self->context, run_rule_building, self);
    luaL_unref(lua, LUA_REGISTRYINDEX, self->captures);
    if (status != IR_OK && !rules->decline_reason) ir_rethrow(self->context);
    if (status != IR_OK) self->refusal = rules->decline_reason;

    list_built_nodes(self, last_old);
    for (int i = rewrite->built.count - 1; self->refusal && i >= 0; i--) ir_node_remove(rewrite->built.items[i]);
    return self->refusal;
}

static void try_candidates(lua_State *lua, void *argument) {
    engine *self = argument;
    const lineage *past = facts_of(self, self->root)->lineage;
    bool is_in_cycle = past && past->length > LONGEST_LINEAGE;
    for (int i = 0; !self->fired && i < self->candidates->count; i++) {
        rule *candidate = self->candidates->items[i];
        if (is_in_cycle && !candidate->is_required) continue;
        if (rule_matcher_try(self->matcher, lua, candidate, self->root)) self->fired = candidate;
    }
}

/* Effects, and sizes that a node sets, may matter without a reader: pass_clean decides those. */
static bool is_plainly_dead(const ir_node *node) {
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i]->uses) return false;
        for (int axis = 0; axis < node->outputs[i]->type.rank; axis++)
            if (ir_node_sets_dimension(node, i, axis)) return false;
    }
    return !ir_has_class(node, IR_CLASS_EFFECT) && !node->op->execute;
}

static void remove_node(engine *self, ir_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (ir_input(node, i) && ir_input(node, i)->producer)
            IR_PUSH(self->context, self->doomed, ir_input(node, i)->producer);
    ir_node_remove(node);
}

static void remove_dead_nodes(engine *self) {
    while (self->doomed.count) {
        ir_node *node = self->doomed.items[--self->doomed.count];
        if (node->graph && is_plainly_dead(node)) remove_node(self, node);
    }
}

/* Every rewrite keeps the model's meaning, so a cycle of our own optional rules can stop anywhere, and is no reason to
 * refuse the model. It is an error where the user can mend it, or is checking the compiler. */
static void report_cycle(const engine *self, const lineage *latest) {
    ir_buffer names = {.context = self->context};
    ir_map seen = {.context = self->context};
    bool is_error = self->state->verify || self->state->rules->options.check || latest->length > 2 * LONGEST_LINEAGE;
    for (const lineage *step = latest; step->length > LONGEST_LINEAGE / 2; step = step->parent) {
        is_error |= step->rule->is_users;
        if (ir_map_get(&seen, step->rule->name)) continue;
        ir_map_set(&seen, step->rule->name, &seen);
        ir_buffer_printf(&names, "\n  \"%s\" (%s)", step->rule->name, step->rule->location);
    }
    const char *cycle = ir_format(self->context, "a cycle of rules keeps rewriting node %s:%s",
                                  rule_node_text(self->context, self->root), ir_buffer_text(&names));
    if (is_error)
        ir_fail(self->context,
                "%s\n  make one of them decline what it has nothing to add to, or switch one off with --disable",
                cycle);
    ir_note(self->context, "%s\n  aotc stopped it: the code is right, but may be slower than it could be", cycle);
}

/* The new nodes descend from the oldest node that the rewrite consumed. */
static void record_lineage(engine *self) {
    const rule_match *match = self->rewrite.match;
    const lineage *parent = NULL;
    int shortest = INT_MAX;
    for (int i = 0; i < match->nodes.count; i++) {
        const lineage *other = facts_of(self, match->nodes.items[i])->lineage;
        if (match->nodes.items[i]->graph || (other ? other->length : 0) >= shortest) continue;
        parent = other;
        shortest = other ? other->length : 0;
    }
    lineage *step = IR_NEW(self->context, lineage);
    *step = (lineage){self->fired, parent, parent ? parent->length + 1 : 1};
    if (step->length > LONGEST_LINEAGE) report_cycle(self, step);
    for (int i = 0; i < self->rewrite.built.count; i++) facts_of(self, self->rewrite.built.items[i])->lineage = step;
}

/* A new node is known by the name of the root, unless it carries on another matched node of its own operator: a
 * convolution that has taken in what followed it keeps its name. */
static void inherit_origin(ir_node *built, const rule_match *match) {
    for (int i = 0; i < match->nodes.count; i++) {
        if (match->nodes.items[i]->op != built->op) continue;
        built->origin = match->nodes.items[i]->origin;
        return;
    }
}

static void commit(engine *self) {
    const rule_rewrite *rewrite = &self->rewrite;
    for (int i = 0; i < rewrite->built.count; i++) {
        ir_node *node = rewrite->built.items[i];
        for (int input = 0; input < node->input_count; input++) check_available(self, ir_input(node, input));
        inherit_origin(node, rewrite->match);
        IR_PUSH(self->context, self->doomed, node);
    }
    for (int i = 0; i < rewrite->new_values.count; i++) check_available(self, rewrite->new_values.items[i]);
    if (self->state->rules->options.check) rules_check_rewrite(self->state->rules, rewrite);

    for (int i = 0; i < rewrite->old_values.count; i++) {
        ir_value *old = rewrite->old_values.items[i], *replacement = rewrite->new_values.items[i];
        if (!replacement->name && replacement->producer) replacement->name = old->name;
        ir_replace_uses(old, replacement);
        IR_PUSH(self->context, self->doomed, old->producer);
    }
    if (rewrite->match->roots.count == 1) remove_node(self, self->root);
    remove_dead_nodes(self);
    record_lineage(self);
    rules_record_deed(self->state->rules, rewrite);
    self->fired->fired++;
}

static const rule_list *candidates_for(engine *self, rule_group *group, const ir_op *op) {
    rule_list *list = ir_map_get(&group->by_operator, op->name);
    if (list) return list;
    list = IR_NEW(self->context, rule_list);
    for (int i = 0; i < group->rules.count; i++)
        if (rule_pattern_starts_at(group->rules.items[i]->pattern, op))
            IR_PUSH(self->context, *list, group->rules.items[i]);
    ir_map_set(&group->by_operator, op->name, list);
    return list;
}

static bool rewrite_node(engine *self, rule_group *group, ir_node *node) {
    self->root = node;
    self->fired = NULL;
    self->candidates = candidates_for(self, group, node->op);
    if (!self->candidates->count || !node->output_count) return false;
    script_protect(self->state->script, try_candidates, self);
    if (self->fired) commit(self);
    return self->fired != NULL;
}

/* A rewrite may have made all of a node's inputs constants. */
static bool fold_node(engine *self, ir_node *node) {
    ir_value **constants = node->output_count ? ir_fold_constants(self->context, node) : NULL;
    if (!constants) return false;
    for (int i = 0; i < node->output_count; i++) ir_replace_uses(node->outputs[i], constants[i]);
    ir_node_remove(node);
    return true;
}

static bool sweep_graph(engine *self, rule_group *group, ir_graph *graph) {
    bool changed = false;
    for (ir_node *node = graph->first; node != graph->sink;) {
        for (int i = 0; i < node->attribute_count; i++)
            if (node->attributes[i].kind == IR_GRAPH) changed |= sweep_graph(self, group, node->attributes[i].graph);
        if (fold_node(self, node)) {
            changed = true;
        } else if (rewrite_node(self, group, node)) {
            changed = true;
            if (self->rewrite.built.count) node = self->rewrite.built.items[0];
        } else {
            node = node->next;
        }
        while (!node->graph) node = node->next; /* a removed node still points at what followed it */
    }
    return changed;
}

static bool sweep(engine *self, rule_group *group) {
    if (!group->rules.count) return false;
    self->next_order = 0;
    ir_graph_walk(self->state->model->graph, number_node, self);
    rule_matcher_forget(self->matcher);
    if (!sweep_graph(self, group, self->state->model->graph)) return false;
    pass_clean(self->state);
    return true;
}

/* Siblings are sought once the other rules are done, when all of them have their final form. */
void rules_apply(pass_state *state, int count, rule *const *chosen) {
    engine self = {.state = state, .context = state->context};
    self.matcher = rule_matcher_create(state->rules, propose, precedes, &self);
    rule_group singles = {.by_operator = {.context = self.context}}, siblings = singles;
    for (int i = 0; i < count; i++) {
        rule_group *group = chosen[i]->pattern->kind == PATTERN_SIBLINGS ? &siblings : &singles;
        IR_PUSH(self.context, group->rules, chosen[i]);
    }
    while (sweep(&self, &singles) || sweep(&self, &siblings)) continue;
}

static void apply_phase(pass_state *state, const char *phase, bool only_users) {
    rule_list chosen = {0};
    for (int i = 0; i < state->rules->rules.count; i++) {
        rule *candidate = &state->rules->rules.items[i];
        if (candidate->is_enabled && rule_is_in_phase(candidate, phase) && (candidate->is_users || !only_users))
            IR_PUSH(state->context, chosen, candidate);
    }
    rules_apply(state, chosen.count, chosen.items);
}

void pass_rules(pass_state *state, const char *phase) {
    state->rules->model = state->model;
    apply_phase(state, phase, true);
    rules_expand_held(state);
    apply_phase(state, phase, false);
}
