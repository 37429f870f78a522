/* The inside of a rule set, shared by the files that load, match, apply, check and report rules. */
#pragma once

#include "ir/base/map.h"
#include "passes/rules.h"
#include "script/binding.h"

/* In the order of their names in compile.c. docs/rules.md says what each matches. */
typedef enum {
    PATTERN_VALUE,
    PATTERN_CONSTANT,
    PATTERN_KNOWN,
    PATTERN_SCALAR,
    PATTERN_NUMBER,
    PATTERN_NODE,
    PATTERN_RESULT,
    PATTERN_EITHER,
    PATTERN_OPTIONAL,
    PATTERN_WHERE,
    PATTERN_NAMED,
    PATTERN_EACH,
    PATTERN_SOME,
    PATTERN_SIBLINGS,
} rule_pattern_kind;

/* Something that a match binds: a capture, or the node that a pattern stands for. */
typedef struct {
    const char *name; /* NULL if Lua does not see it */
    int index;        /* among the rule's slots */
    bool is_inner;    /* bound by `named`, so its value may come from a matched node */
    bool is_single;   /* it appears outside every `each`, or is what siblings share */
    bool is_in_list;  /* it appears inside one. Unless it is single too, it has a binding for each element. */
} rule_slot;

typedef struct {
    const char *name;
    int test;        /* a reference into Lua's registry, or LUA_REFNIL */
    int from_end;    /* if negative, the attribute must be this axis */
    rule_slot *slot; /* may be NULL */
} rule_attribute;

typedef struct rule_pattern {
    rule_pattern_kind kind;
    IR_LIST(struct rule_pattern *) parts;
    rule_slot *slot; /* may be NULL, but not in a node */
    double number, tolerance;
    int result; /* from 0 */
    int test;   /* of `where`: a reference into Lua's registry */

    /* Of a node. With no operators it takes those of the classes, and with no classes either, all. */
    const char *title;
    IR_LIST(const ir_op *) operators;
    unsigned classes;
    IR_LIST(rule_attribute) attributes;
    bool takes_all_attributes, is_shared;
} rule_pattern;

/* What --explain says about one place. */
typedef struct {
    const char *place;
    const char *reason; /* NULL where the rule fired */
    int progress;       /* how much of the pattern fitted */
} rule_event;

typedef struct {
    const char *name, *doc, *location, *phases;
    bool is_users, is_required, is_inexact, is_enabled;
    int table; /* its declaration: a reference into Lua's registry */
    rule_pattern *pattern;
    IR_LIST(rule_slot *) slots;
    int fired;
} rule;

struct rule_set {
    ir_context *context;
    script *sandbox;
    rule_options options;
    IR_LIST(rule) rules; /* in the order in which they are tried */
    ir_map upgraded;     /* by operator: the int64_t opset below which it has upgrades */
    const char *decline_reason;

    const ir_model *model; /* that the phases have run on, or NULL */
    IR_LIST(rule_deed) deeds;
    const rule *explained;
    IR_LIST(rule_event *) events;
    ir_map misses; /* by place: its entry in `events` */

    ir_map checked_forms;       /* the costly rewrites that --check-rules has seen */
    const int64_t *check_sizes; /* by symbol: the numbers that it runs them at */
    int check_size_count;
    int checked_count, repeated_count, unchecked_count;
};

/* Fills a rule from its declaration, which is atop the stack. */
void rule_compile(lua_State *lua, rule *compiled);
bool rule_is_in_phase(const rule *candidate, const char *phase);
bool rule_pattern_takes(const rule_pattern *node_pattern, const ir_op *op);
/* Whether a node of this operator can be the pattern's root. */
bool rule_pattern_starts_at(const rule_pattern *pattern, const ir_op *op);

/* One place where a pattern fits. */
typedef struct {
    const rule *rule;
    IR_LIST(ir_node *) roots; /* one, or a node for each sibling */
    IR_LIST(ir_node *) nodes; /* all that are matched, roots included */
} rule_match;

/* Takes a match, whose captures are in a table atop the stack. Returns NULL to accept it, or else why not. */
typedef const char *rule_proposer(lua_State *lua, const rule_match *match, void *user);

typedef struct rule_matcher rule_matcher;

/* `precedes` tells whether one node stands before another of its graph. */
rule_matcher *rule_matcher_create(rule_set *rules, rule_proposer *propose,
                                  bool (*precedes)(const ir_node *a, const ir_node *b, void *user), void *user);
/* Proposes each safe match of the rule at this root until one is accepted, and returns whether one was. */
bool rule_matcher_try(rule_matcher *self, lua_State *lua, const rule *candidate, ir_node *root);
/* Lets siblings be sought again around values where they have been. */
void rule_matcher_forget(rule_matcher *self);

/* Applies these rules to a graph until none fires. */
void rules_apply(pass_state *state, int count, rule *const *chosen);

/* Expands the compositions that were held whole for users' rules, and holds none from now on. */
void rules_expand_held(pass_state *state);

/* For messages: "conv_3" (Conv). */
const char *rule_node_text(ir_context *context, const ir_node *node);
/* Notes each user's operator whose operands the memory plan has to copy. */
void rules_note_copies(ir_graph *planned);
/* For --explain. A null reason means that the rule fired. */
void rules_record(rule_set *rules, const ir_node *root, int progress, const char *reason);

/* A rewrite that has been built and not yet applied. */
typedef struct {
    const rule_match *match;
    IR_LIST(ir_node *) built;
    IR_LIST(ir_value *) old_values;
    IR_LIST(ir_value *) new_values;
} rule_rewrite;

/* Once the rewrite has been applied. */
void rules_record_deed(rule_set *rules, const rule_rewrite *rewrite);
/* For --check-rules: fails if the rewrite changes the answer for random inputs. */
void rules_check_rewrite(rule_set *rules, const rule_rewrite *rewrite);
/* NULL if a result is as it was, or else the worst difference. Elements that were not finite are passed over, and the
 * others are counted in `compared`. */
const char *rule_compare_tensors(ir_context *context, const ir_tensor *before, const ir_tensor *after,
                                 int64_t *compared);
