/* The matcher: a search with backtracking, which reads the graph and never changes it.
 *
 * What is still to be matched is a list of goals on the C stack. What has been matched is a trail of bindings, which is
 * cut back when a choice fails. The elements of an `each` and the siblings are matched one by one, each for good. */
#include <math.h>
#include <stdlib.h>

#include "passes/rules/matcher.h"

/* To match `pattern` against a value; or, with `next_input` set, against the inputs of `reader` from that one on. */
typedef struct goal {
    const rule_pattern *pattern;
    ir_value *value;
    ir_node *reader;
    int next_input; /* from 1 */
    const struct goal *next;
} goal;

static bool solve(rule_matcher *self, const goal *todo);

static bool is_list_slot(const rule_slot *slot) {
    return slot->is_in_list && !slot->is_single;
}

bool rule_miss(rule_matcher *self, const ir_node *node, const char *format, ...) {
    int progress = self->trail.count + self->stage;
    bool is_obstacle = !self->obstacle && self->stage > 0 && self->stage < RULE_STAGE_REWRITE;
    if (!self->explains || (progress <= self->best_progress && !is_obstacle)) return false;
    va_list arguments;
    va_start(arguments, format);
    const char *problem = ir_format_list(self->context, format, arguments);
    va_end(arguments);
    if (node) problem = ir_format(self->context, "%s %s", rule_node_text(self->context, node), problem);
    if (is_obstacle) self->obstacle = problem;
    if (progress <= self->best_progress) return false;
    self->best_progress = progress;
    self->best_reason = problem;
    return false;
}

static bool miss_value(rule_matcher *self, const goal *todo, const char *problem) {
    if (!self->explains) return false;
    int input = 0;
    while (todo->reader && input < todo->reader->input_count && ir_input(todo->reader, input) != todo->value) input++;
    if (!todo->reader) return rule_miss(self, NULL, "its result %s", problem);
    return rule_miss(self, NULL, "input %d of %s %s", input + 1, rule_node_text(self->context, todo->reader), problem);
}

const rule_binding *rule_bound(const rule_matcher *self, const rule_slot *slot) {
    int index = self->current.items[slot->index];
    return index < 0 ? NULL : &self->trail.items[index];
}

void rule_bind(rule_matcher *self, rule_binding binding) {
    binding.position = self->position;
    if (binding.slot) self->current.items[binding.slot->index] = self->trail.count;
    IR_PUSH(self->context, self->trail, binding);
}

/* Cuts the trail back, and returns false. */
static bool undo(rule_matcher *self, int mark) {
    while (self->trail.count > mark) {
        const rule_slot *slot = self->trail.items[--self->trail.count].slot;
        if (slot) self->current.items[slot->index] = -1;
    }
    return false;
}

static bool solve_with(rule_matcher *self, const goal *todo, const rule_pattern *part) {
    return solve(self, &(goal){part, todo->value, todo->reader, 0, todo->next});
}

/* Binds the pattern's slot to the value, and goes on with its part if it has one. */
static bool capture_value(rule_matcher *self, const goal *todo) {
    const rule_pattern *pattern = todo->pattern;
    const rule_binding *earlier = pattern->slot ? rule_bound(self, pattern->slot) : NULL;
    if (earlier && earlier->value != todo->value) {
        const char *name = pattern->slot->name;
        return self->explains &&
               miss_value(self, todo, name ? ir_format(self->context, "is not \"%s\"", name) : "is another value");
    }
    int mark = self->trail.count;
    if (pattern->slot && !earlier) rule_bind(self, (rule_binding){.slot = pattern->slot, .value = todo->value});
    bool solved = pattern->parts.count ? solve_with(self, todo, pattern->parts.items[0]) : solve(self, todo->next);
    return solved || undo(self, mark);
}

static bool is_scalar(const ir_value *value, const ir_node *reader) {
    if (!value->data || !size_is(ir_type_count(&value->type), 1)) return false;
    if (value->type.rank == 0 || !ir_has_class(reader, IR_CLASS_ELEMENTWISE)) return true;
    for (int i = 0; i < reader->input_count; i++) {
        const ir_value *other = ir_input(reader, i);
        if (other && other != value && other->type.rank >= value->type.rank) return true;
    }
    return false;
}

static bool match_number(rule_matcher *self, const goal *todo) {
    double wanted = todo->pattern->number;
    if (!is_scalar(todo->value, todo->reader)) return miss_value(self, todo, "is not a scalar constant");
    double actual = ir_constant_number(todo->value, 0);
    if (actual == wanted || (isfinite(wanted) && fabs(actual - wanted) <= todo->pattern->tolerance * fabs(wanted)))
        return solve(self, todo->next);
    return self->explains && miss_value(self, todo, ir_format(self->context, "is %.7g, not %.7g", actual, wanted));
}

const char *rule_run_test(rule_matcher *self, int test) {
    lua_State *lua = self->lua;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, test);
    lua_insert(lua, -2);
    lua_call(lua, 1, 1);
    const char *problem = lua_isnil(lua, -1) ? NULL : "";
    if (problem && self->explains) {
        lua_call(lua, 0, 1);
        problem = ir_format(self->context, "%s", lua_tostring(lua, -1));
    }
    lua_pop(lua, 1);
    return problem;
}

/* The condition comes after the part, as a goal of its own, so that it only sees values that fit. */
static bool match_where(rule_matcher *self, const goal *todo) {
    if (!todo->next_input) {
        goal condition = *todo;
        condition.next_input = 1;
        return solve(self, &(goal){todo->pattern->parts.items[0], todo->value, todo->reader, 0, &condition});
    }
    script_push_value(self->lua, todo->value);
    const char *problem = todo->value ? rule_run_test(self, todo->pattern->test) : (lua_pop(self->lua, 1), NULL);
    return problem ? miss_value(self, todo, problem) : solve(self, todo->next);
}

/* Matches one element of a list for good, and frees the list's slots for the next. */
static bool match_element(rule_matcher *self, const rule_pattern *pattern, ir_value *value, ir_node *reader,
                          int position) {
    int mark = self->trail.count;
    self->position = position;
    self->element_start = mark;
    bool solved = solve(self, &(goal){pattern, value, reader, 0, NULL});
    self->position = -1;
    for (int i = mark; i < self->trail.count; i++) {
        const rule_slot *slot = self->trail.items[i].slot;
        if (slot && is_list_slot(slot)) self->current.items[slot->index] = -1;
    }
    return solved;
}

static bool match_each(rule_matcher *self, const goal *todo, const rule_pattern *each) {
    int mark = self->trail.count, first = todo->next_input - 1, count = todo->reader->input_count - first;
    for (int i = 0; i < count; i++)
        if (!match_element(self, each->parts.items[0], ir_input(todo->reader, first + i), todo->reader, i))
            return undo(self, mark);
    rule_bind(self, (rule_binding){.pattern = each, .length = count > 0 ? count : 0});
    return solve(self, todo->next) || undo(self, mark);
}

static bool match_some(rule_matcher *self, const goal *todo, const rule_pattern *some) {
    for (int i = 0; i < todo->reader->input_count; i++)
        if (solve(self, &(goal){some->parts.items[0], ir_input(todo->reader, i), todo->reader, 0, todo->next}))
            return true;
    return false;
}

static bool match_inputs(rule_matcher *self, const goal *todo) {
    int input = todo->next_input - 1;
    if (input == todo->pattern->parts.count) {
        for (; input < todo->reader->input_count; input++)
            if (ir_input(todo->reader, input))
                return rule_miss(self, todo->reader, "has an input %d, which is not in the pattern", input + 1);
        return solve(self, todo->next);
    }
    const rule_pattern *part = todo->pattern->parts.items[input];
    if (part->kind == PATTERN_EACH) return match_each(self, todo, part);
    if (part->kind == PATTERN_SOME) return match_some(self, todo, part);
    goal rest = *todo;
    rest.next_input++;
    return solve(self, &(goal){part, ir_input(todo->reader, input), todo->reader, 0, &rest});
}

static bool match_swapped(rule_matcher *self, const rule_pattern *pattern, ir_node *node, const goal *next) {
    if (!ir_has_class(node, IR_CLASS_COMMUTATIVE) || node->input_count != 2 || pattern->parts.count != 2) return false;
    if (ir_input(node, 0) == ir_input(node, 1)) return false;
    const rule_pattern *first = pattern->parts.items[0], *second = pattern->parts.items[1];
    if (second->kind == PATTERN_EACH) return false;
    return solve(self, &(goal){first, ir_input(node, 1), node, 0, &(goal){second, ir_input(node, 0), node, 0, next}});
}

static bool miss_operator(rule_matcher *self, const goal *todo, const rule_pattern *pattern) {
    if (!self->explains) return false;
    const ir_node *node = todo->value->producer;
    const char *source = node ? ir_format(self->context, "comes from %s", rule_node_text(self->context, node))
                         : ir_is_known(todo->value) ? "is a constant"
                                                    : "is an input of the graph";
    return miss_value(self, todo, ir_format(self->context, "%s, where the pattern has %s", source, pattern->title));
}

static bool match_node(rule_matcher *self, const goal *todo, const rule_pattern *pattern, int result) {
    ir_node *node = todo->value->producer;
    if (!node || !rule_pattern_takes(pattern, node->op)) return miss_operator(self, todo, pattern);
    if (result >= node->output_count || node->outputs[result] != todo->value)
        return miss_value(self, todo, "is another result of its node");
    const rule_binding *earlier = rule_bound(self, pattern->slot);
    if (earlier) return earlier->node == node ? solve(self, todo->next) : miss_value(self, todo, "is another value");
    int mark = self->trail.count;
    rule_bind(self, (rule_binding){.slot = pattern->slot, .pattern = pattern, .node = node});
    return solve(self, &(goal){pattern, NULL, node, 1, todo->next}) || match_swapped(self, pattern, node, todo->next) ||
           undo(self, mark);
}

static bool match_either(rule_matcher *self, const goal *todo) {
    for (int i = 0; i < todo->pattern->parts.count; i++)
        if (solve_with(self, todo, todo->pattern->parts.items[i])) return true;
    return false;
}

/* With every goal met: the attributes, and then, unless this is only an element of a list, the rule itself. */
static bool finish(rule_matcher *self) {
    bool is_element = self->position >= 0;
    int mark = self->trail.count, first = is_element ? self->element_start : 0;
    self->stage = RULE_STAGE_ATTRIBUTES;
    bool accepted = rule_attributes_fit(self, first);
    if (accepted && is_element && self->rule->pattern->kind == PATTERN_SIBLINGS)
        accepted = rule_is_safe(self, first, self->sibling) && rule_sibling_is_independent(self, first);
    if (accepted && !is_element) accepted = rule_is_safe(self, 0, self->match.roots.items[0]) && rule_propose(self);
    self->stage = 0;
    return accepted || undo(self, mark);
}

static bool solve(rule_matcher *self, const goal *todo) {
    if (!todo) return finish(self);
    const rule_pattern *pattern = todo->pattern;
    if (--self->steps_left < 0)
        ir_fail(self->context, "%s: rule \"%s\" has too many ways to match", self->rule->location, self->rule->name);
    switch (pattern->kind) {
    case PATTERN_EITHER: return match_either(self, todo);
    case PATTERN_WHERE: return match_where(self, todo);
    case PATTERN_OPTIONAL:
        return todo->value ? solve_with(self, todo, pattern->parts.items[0]) : solve(self, todo->next);
    default: break;
    }
    if (todo->next_input) return match_inputs(self, todo);
    if (!todo->value) return rule_miss(self, todo->reader, "lacks an input that the pattern has");
    switch (pattern->kind) {
    case PATTERN_NODE: return match_node(self, todo, pattern, 0);
    case PATTERN_RESULT: return match_node(self, todo, pattern->parts.items[0], pattern->result);
    case PATTERN_NUMBER: return match_number(self, todo);
    case PATTERN_CONSTANT:
        return todo->value->data ? capture_value(self, todo) : miss_value(self, todo, "is not a constant");
    case PATTERN_KNOWN:
        return ir_is_known(todo->value) ? capture_value(self, todo)
                                        : miss_value(self, todo, "is only known at run time");
    case PATTERN_SCALAR:
        return is_scalar(todo->value, todo->reader) ? capture_value(self, todo)
                                                    : miss_value(self, todo, "is not a scalar constant");
    default: return capture_value(self, todo);
    }
}

static int node_depth(const rule_pattern *pattern) {
    int deepest = 0;
    for (int i = 0; i < pattern->parts.count; i++) {
        int depth = node_depth(pattern->parts.items[i]);
        if (depth > deepest) deepest = depth;
    }
    return deepest + (pattern->kind == PATTERN_NODE);
}

static int compare_identifiers(const void *a, const void *b) {
    return (*(ir_node *const *)a)->id - (*(ir_node *const *)b)->id;
}

/* Lists the nodes that lie no further below the shared value than the pattern is deep, each once. */
static void find_candidates(rule_matcher *self, const ir_value *shared, const ir_graph *graph) {
    self->candidates.count = 0;
    rule_marks_clear(self);
    int level_start = 0;
    for (int depth = node_depth(self->rule->pattern), level = 0; level < depth; level++) {
        int level_end = self->candidates.count;
        for (int i = level ? level_start : -1; i < level_end; i++) {
            const ir_node *above = i < 0 ? NULL : self->candidates.items[i];
            for (int result = 0; result < (above ? above->output_count : 1); result++) {
                IR_EACH_USE (use, above ? above->outputs[result] : shared) {
                    if (use->node->graph != graph || !use->node->output_count || rule_is_marked(self, use->node))
                        continue;
                    rule_mark(self, use->node);
                    IR_PUSH(self->context, self->candidates, use->node);
                }
            }
        }
        level_start = level_end;
    }
    if (self->candidates.count)
        qsort(self->candidates.items, (size_t)self->candidates.count, sizeof(ir_node *), compare_identifiers);
}

static bool overlaps_earlier_sibling(rule_matcher *self, int mark) {
    for (int i = mark; i < self->trail.count; i++) {
        const rule_binding *binding = &self->trail.items[i];
        if (!binding->node || binding->attribute || !is_list_slot(binding->slot)) continue;
        for (int j = 0; j < mark; j++)
            if (self->trail.items[j].node == binding->node) return true;
    }
    return false;
}

static bool add_sibling(rule_matcher *self, ir_node *root) {
    int mark = self->trail.count;
    self->sibling = root;
    if (!match_element(self, self->rule->pattern->parts.items[0], root->outputs[0], NULL, self->match.roots.count))
        return false;
    if (overlaps_earlier_sibling(self, mark)) return undo(self, mark);
    IR_PUSH(self->context, self->match.roots, root);
    return true;
}

/* Whether siblings have been sought around this value before; from now on they have. */
static bool was_searched(rule_matcher *self, const ir_value *shared) {
    const void *key[] = {self->rule, shared};
    if (ir_map_find(&self->searched, key, sizeof key)) return true;
    *ir_map_slot(&self->searched, ir_copy(self->context, key, sizeof key), sizeof key) = self;
    return false;
}

static bool match_siblings(rule_matcher *self, ir_node *first) {
    enum { MOST_SIBLINGS = 256 };
    const rule_pattern *pattern = self->rule->pattern;
    if (!add_sibling(self, first)) return false;
    const rule_binding *shared = rule_bound(self, pattern->slot);
    if (!shared || !shared->value) return false;
    if (shared->value->use_count > 1 && !was_searched(self, shared->value)) {
        find_candidates(self, shared->value, first->graph);
        for (int i = 0; i < self->candidates.count && self->match.roots.count < MOST_SIBLINGS; i++) {
            ir_node *candidate = self->candidates.items[i];
            if (rule_pattern_starts_at(pattern, candidate->op) && self->precedes(first, candidate, self->user))
                add_sibling(self, candidate);
        }
    }
    self->stage = RULE_STAGE_SAFETY;
    if (self->match.roots.count < 2) return rule_miss(self, first, "has no sibling that fits the pattern");
    rule_bind(self, (rule_binding){.pattern = pattern, .length = self->match.roots.count});
    return rule_propose(self);
}

/* That the rule's functions decline one way to match says nothing of another, which never reached them. */
static const char *whole_reason(const rule_matcher *self) {
    if (self->best_progress < RULE_STAGE_REWRITE || !self->obstacle) return self->best_reason;
    return ir_format(self->context, "%s; matched another way, %s", self->obstacle, self->best_reason);
}

bool rule_matcher_try(rule_matcher *self, lua_State *lua, const rule *candidate, ir_node *root) {
    enum { MOST_STEPS = 10 * 1000 * 1000 };
    self->lua = lua;
    self->rule = self->match.rule = candidate;
    self->trail.count = self->current.count = self->match.roots.count = 0;
    for (int i = 0; i < candidate->slots.count; i++) IR_PUSH(self->context, self->current, -1);
    self->position = self->best_progress = -1;
    self->stage = 0;
    self->steps_left = MOST_STEPS;
    self->explains = candidate == self->rules->explained;
    self->best_reason = self->obstacle = NULL;

    bool accepted;
    if (candidate->pattern->kind == PATTERN_SIBLINGS) {
        accepted = match_siblings(self, root);
    } else {
        IR_PUSH(self->context, self->match.roots, root);
        accepted = solve(self, &(goal){candidate->pattern, root->outputs[0], NULL, 0, NULL});
    }
    if (self->explains && (accepted || self->best_reason))
        rules_record(self->rules, root, self->best_progress, accepted ? NULL : whole_reason(self));
    return accepted;
}

void rule_matcher_forget(rule_matcher *self) {
    self->searched = (ir_map){.context = self->context};
}

rule_matcher *rule_matcher_create(rule_set *rules, rule_proposer *propose,
                                  bool (*precedes)(const ir_node *a, const ir_node *b, void *user), void *user) {
    rule_matcher *self = IR_NEW(rules->context, rule_matcher);
    *self = (rule_matcher){
        .context = rules->context, .rules = rules, .propose = propose, .precedes = precedes, .user = user};
    rule_matcher_forget(self);
    return self;
}
