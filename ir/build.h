/* Making typed nodes. Whatever is built here is checked, canonical, and folded if it can be. */
#pragma once

#include "ir/op.h"

struct ir_builder {
    ir_context *context;
    ir_node *before; /* new nodes go in front of this one */
    ir_origin origin;
};

static inline ir_builder ir_builder_before(ir_node *node) {
    return (ir_builder){node->graph->context, node, node->origin};
}

/* Infers a node fresh from ir_node_create, then folds or inserts it. Returns its output_count results: the node's
 * own, or what they folded to. A small constant is never folded into a huge one. */
ir_value **ir_build_node(ir_builder *builder, ir_node *node);
/* The same for a named operator with one result. */
ir_value *ir_build(ir_builder *builder, const char *op, int input_count, ir_value *const *inputs, int attribute_count,
                   const ir_attribute *attributes);

ir_value *ir_build_reshape(ir_builder *builder, ir_value *value, int rank, const ir_size *dims);
ir_value *ir_build_transpose(ir_builder *builder, ir_value *value, const int64_t *permutation);
ir_value *ir_build_expand(ir_builder *builder, ir_value *value, int rank, const ir_size *dims);

/* "node "conv_3" (Conv): ..." */
_Noreturn void ir_node_fail(ir_context *context, const ir_node *node, const char *format, ...) IR_PRINTF(3, 4);
/* Returns false if a and b (or a >= b) can never hold. If it only may, inserts a Require node, which gives the caller
 * a status at run time. */
bool ir_require_equal(ir_builder *builder, ir_size a, ir_size b);
bool ir_require_at_least(ir_builder *builder, ir_size a, ir_size b);

/* Elements of known values, in row-major order. */
ir_size ir_known_size(const ir_value *value, int64_t index);
double ir_constant_number(const ir_value *value, int64_t index);

/* Where a Slice node starts on each axis of its input, and its step there. */
void ir_slice_ranges(const ir_node *slice, ir_size *starts, int64_t *steps);
