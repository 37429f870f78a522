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

/* Runs the examples and misses of the user's rules, or of all if there are no paths; with `only`, of those whose name
 * or file contains it. Appends each failure and a summary, and returns whether all passed. */
bool rules_test(rule_set *rules, const char *only, ir_buffer *out);
