/* A node's attributes against its operator's list of them. */
#pragma once

#include "ir/op.h"

/* Fails on an unknown or a missing attribute, and gives each the kind that the operator declares, if that loses
 * nothing. An empty list counts as left out, unless the operator keeps defaults. */
void ir_check_attributes(ir_context *context, ir_node *node);
/* Drops the attributes that have their default values, and puts the rest in the operator's order. */
void ir_tidy_attributes(ir_node *node);
/* The attributes as a library function takes them: all that the operator declares, with defaults filled in. A size
 * that is not constant is given as its highest value. */
rt_attribute *ir_call_attributes(ir_context *context, const ir_node *node, int *count);
