/* The rule set: the rules, operator definitions and opset upgrades of one compilation, loaded from Lua. */
#pragma once

#include "ir/build.h"
#include "passes/pass.h"

typedef struct rule_set rule_set;

/* A rule file that is given as text. */
typedef struct {
    const char *name, *text;
} rule_text;

/* What the user chose. All zeros is the built-in rules alone. */
typedef struct {
    IR_LIST(const char *) paths;    /* --rules: files and folders */
    IR_LIST(rule_text) texts;       /* run after those */
    IR_LIST(const char *) disabled; /* --disable */
    bool only_required;             /* --no-rules */
    bool check;                     /* --check-rules */
    bool report;                    /* --report-rules */
    const char *explain;            /* --explain: a rule's name, or NULL */
} rule_options;

/* Loads the built-in files and the user's, and registers the operators that they define. */
rule_set *rules_load(struct script *sandbox, const rule_options *options);

/* Whether rules_resolve can take a foreign operator: one written in C, defined in Lua, or upgraded at this opset. */
bool rules_know_operator(const rule_set *rules, const ir_op *foreign);
/* The indented lines that end an error about unknown operators: how to add one. */
const char *rules_unknown_operator_help(void);

/* Builds what a foreign node means: runs its opset upgrades, then expands its definition or builds its C operator.
 * `inputs` are the typed values that stand for the node's own (NULL where omitted); the node is not changed.
 * Returns one value for each of its outputs, or NULL for one that is not made and has no uses. */
ir_value **rules_resolve(rule_set *rules, ir_builder *builder, const ir_node *foreign, ir_value *const *inputs);

/* One rewrite, by the source nodes that it concerned. Views are left out, unless there was nothing else. */
typedef struct {
    const char *rule;
    IR_LIST(ir_origin) replaced;
    ir_origin heir; /* by which the replacement is known; it has no name if no node computes it */
} rule_deed;

/* In the order in which they were made. NULL past the last. */
const rule_deed *rules_deed(const rule_set *rules, int index);

/* After the last phase: notes users' rules that never fired, and appends to `log` what the options asked for. */
void rules_report(rule_set *rules, ir_buffer *log);
