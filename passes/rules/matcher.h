/* The matcher's state, shared by its search (match.c) and by what follows when a shape fits (accept.c). */
#pragma once

#include "passes/rules/set.h"

/* One of: a slot's value; a slot's node, with its pattern; a slot's attribute of a node; the length of a list. */
typedef struct {
    const rule_slot *slot;
    const rule_pattern *pattern;
    ir_value *value;
    ir_node *node;
    const char *attribute;
    int position; /* in the list that was being matched, or -1 */
    int length;
} rule_binding;

/* How far a miss came. Any later stage counts as nearer than any number of bindings. */
enum { RULE_STAGE_ATTRIBUTES = 1 << 20, RULE_STAGE_SAFETY = 2 << 20, RULE_STAGE_REWRITE = 3 << 20 };

struct rule_matcher {
    ir_context *context;
    rule_set *rules;
    lua_State *lua;
    rule_proposer *propose;
    bool (*precedes)(const ir_node *a, const ir_node *b, void *user);
    void *user;

    const rule *rule;
    rule_match match;
    IR_LIST(rule_binding) trail;
    IR_LIST(int) current;        /* by slot: its binding's place in the trail, or -1 */
    int position, element_start; /* of the list element at hand: its place in the list (else -1), and in the trail */
    int steps_left;

    ir_node *sibling; /* the root of the one at hand */
    IR_LIST(ir_node *) candidates;
    ir_map searched;

    IR_LIST(int) marks; /* by node: a set, of those that equal `mark` */
    int mark;

    bool explains;
    int stage, best_progress;
    const char *best_reason;
    const char *obstacle; /* an attribute or a reader that kept some way to match from the rule's own functions */
};

/* NULL if the slot is free. */
const rule_binding *rule_bound(const rule_matcher *self, const rule_slot *slot);
void rule_bind(rule_matcher *self, rule_binding binding);
/* Returns false. For --explain, keeps the reason, after the node's name if there is one, if this is the nearest miss.
 */
bool rule_miss(rule_matcher *self, const ir_node *node, const char *format, ...) IR_PRINTF(3, 4);
/* Pops a Lua object and gives it to a pattern's test. Returns NULL if it passes, and else the reason. */
const char *rule_run_test(rule_matcher *self, int test);

void rule_marks_clear(rule_matcher *self);
void rule_mark(rule_matcher *self, const ir_node *node);
bool rule_is_marked(const rule_matcher *self, const ir_node *node);

/* These three look at the bindings from `first` on. Checking attributes also captures them. */
bool rule_attributes_fit(rule_matcher *self, int first);
bool rule_is_safe(rule_matcher *self, int first, const ir_node *root);
bool rule_sibling_is_independent(rule_matcher *self, int first);
/* Hands the whole match to the proposer. */
bool rule_propose(rule_matcher *self);
