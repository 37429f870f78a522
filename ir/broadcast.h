/* NumPy's broadcasting, for dimensions that may turn out to be 1 only as the model runs.
 *
 * Only Expand repeats such a dimension. Any other node gets an Expand in front of the operand, so that rules and
 * kernels may take it that an operand's dimension is either the constant 1 or as long as the result's. */
#pragma once

#include "ir/build.h"

/* Widens the shape of `result` so that the first `rank` dimensions of `type` broadcast to it. */
void ir_broadcast(ir_builder *builder, const ir_node *node, ir_type *result, const ir_type *type, int rank);
/* Makes the first `rank` dimensions of an input fit the last of `result`, which they must not widen. */
void ir_broadcast_input(ir_builder *builder, ir_node *node, int input, int rank, const ir_type *result);
/* Types the node's result as all its inputs broadcast together, and makes them fit it. */
void ir_broadcast_all(ir_builder *builder, ir_node *node, ir_dtype dtype);

/* Whether a dimension may be 1 while the one that it broadcasts with is not. */
bool ir_may_stretch(ir_context *context, ir_size dimension, ir_size other);
/* Takes note of the equalities that a model's graph requires of the caller's sizes. Returns whether one of them settles
 * the result of an earlier broadcast, so that the graph would be simpler if it were built again. */
bool ir_settle_broadcasts(const ir_graph *graph);
/* Tells the user of their sizes that broadcast with each other, which may only lack a common name. */
void ir_note_broadcasts(const ir_graph *graph);
