/* What `aotc rules` does with a rule set. */
#pragma once

#include "passes/rules.h"

/* Every rule, with its phases, its place and its doc line. */
void rules_list(const rule_set *rules, ir_buffer *out);
/* A line for each operator, sorted, with tabs between its name, kind, inputs, file and doc line. */
void rules_list_operators(const rule_set *rules, ir_buffer *out);
/* A file of definitions for the Lua language server. */
void rules_write_annotations(const rule_set *rules, ir_buffer *out);
/* The graph as it stands, as statements that each hold a pattern. */
void rules_write_patterns(const rule_set *rules, const ir_model *model, ir_buffer *out);

/* An example that the evaluator has passed, and what the rule has left in it. */
typedef struct {
    const char *rule;
    int position;
    bool has_template, has_call; /* of a user's operator */
} rule_example;

/* A further test of each such example. `run` returns what is wrong, or NULL. */
typedef struct {
    const char *(*run)(void *user, const rule_example *example);
    void *user;
} rule_example_test;

typedef struct {
    double low, high;
} rule_range;

/* Builds an example in the model's empty graph, and applies its rule. Returns the range of each input's numbers. */
const rule_range *rules_build_example(pass_state *state, const rule_example *example);

/* Runs the examples and misses of the user's rules, or of all if there are no paths; with `only`, of those whose name
 * or file contains it. Appends each failure and a summary, and returns whether all passed. */
bool rules_test(rule_set *rules, const char *only, rule_example_test further, ir_buffer *out);
