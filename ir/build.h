/* Making typed nodes. Whatever is built here is checked, canonical, and folded if it can be. */
#pragma once

#include "ir/base/limits.h"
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
/* The results of a typed node as constants; NULL unless its inputs are constants and folding them is worth while. */
ir_value **ir_fold_constants(ir_context *context, const ir_node *node);
/* The same for a named operator with one result. */
ir_value *ir_build(ir_builder *builder, const char *op, int input_count, ir_value *const *inputs, int attribute_count,
                   const ir_attribute *attributes);

/* These five return the value itself where they would change nothing. */
ir_value *ir_build_reshape(ir_builder *builder, ir_value *value, int rank, const ir_size *dims);
ir_value *ir_build_transpose(ir_builder *builder, ir_value *value, const int64_t *permutation);
ir_value *ir_build_expand(ir_builder *builder, ir_value *value, int rank, const ir_size *dims);
/* Elements start..end-1 along one axis. */
ir_value *ir_build_slice(ir_builder *builder, ir_value *value, int axis, ir_size start, ir_size end);
ir_value *ir_build_cast(ir_builder *builder, ir_value *value, ir_dtype dtype);
/* One element of a tensor, as a scalar. It is taken from the part that it came from, which may be known where the whole
 * is not. */
ir_value *ir_build_element(ir_builder *builder, ir_value *list, int64_t index);
/* Whether the node is a Cast between int32 and int64. */
bool ir_is_index_cast(const ir_node *node);

ir_value *ir_build_binary(ir_builder *builder, const char *op, ir_value *a, ir_value *b);

/* Known values: a scalar, and int64 vectors. */
ir_value *ir_scalar(ir_context *context, ir_dtype dtype, double number);
ir_value *ir_size_vector(ir_context *context, int count, const ir_size *sizes);
ir_value *ir_int_vector(ir_context *context, int count, const int64_t *numbers);

/* "node "conv_3" (Conv): ..." */
_Noreturn void ir_node_fail(ir_context *context, const ir_node *node, const char *format, ...) IR_PRINTF(3, 4);
/* The same for a failure that other input sizes might cure. The message lists the types of the node's inputs. */
_Noreturn void ir_shape_conflict(ir_context *context, const ir_node *node, const char *format, ...) IR_PRINTF(3, 4);
/* Whether the context's latest failure was of that kind. */
bool ir_is_shape_conflict(const ir_context *context);
/* Returns false if a and b (or a >= b) can never hold. If it only may, inserts a Require node, which gives the caller
 * a status at run time. */
bool ir_require_equal(ir_builder *builder, ir_size a, ir_size b);
bool ir_require_at_least(ir_builder *builder, ir_size a, ir_size b);
/* Whether the two are provably equal, or the graph requires them to be. */
bool ir_is_required_equal(const ir_graph *graph, ir_size a, ir_size b);

/* Fails if this result of the node may take more than `limit` bytes. */
void ir_check_bytes(ir_context *context, const ir_node *node, const ir_type *type, int64_t limit);

/* Elements of known values, in row-major order. */
ir_size ir_known_size(const ir_value *value, int64_t index);
double ir_constant_number(const ir_value *value, int64_t index);

/* Where a Slice node starts on each axis of its input, and its step there. */
void ir_slice_ranges(const ir_node *slice, ir_size *starts, int64_t *steps);

/* Whether the node itself decides this dimension of a result as it runs: it is a symbol that comes from data, and no
 * input or attribute of the node mentions it. */
bool ir_node_sets_dimension(const ir_node *node, int output, int axis);
