/* The operators that only renumber elements, but for Slice. In canonical form Reshape's and Expand's second input is
 * the result's shape, and Transpose states its permutation. */
#include "ir/eval/symbolic.h"
#include "ir/infer.h"

/* A type with the first input's elements and the dimensions that the second input holds. */
static ir_type stated_shape(ir_builder *builder, const ir_node *node) {
    ir_type type = {.dtype = ir_input_type(node, 0)->dtype};
    ir_check_result_rank(builder, node, ir_type_count(&ir_known_input(builder, node, 1)->type).constant);
    type.rank = ir_input_sizes(builder, node, 1, IR_MAX_RANK, type.dims);
    return type;
}

static _Noreturn void fail_reshape(ir_context *context, const ir_node *node, const ir_type *wanted) {
    ir_shape_conflict(context, node, "%s cannot become %s", ir_type_text(context, ir_input_type(node, 0)),
                      ir_type_text(context, wanted));
}

/* The dimension that makes up the count. Dimensions that the shapes share are left out, as they may be 0. */
static ir_size missing_dimension(const ir_type *input, ir_type rest) {
    ir_size count = size_of(1);
    for (int axis = 0; axis < input->rank; axis++) {
        int twin = 0;
        while (twin < rest.rank && !size_equal(rest.dims[twin], input->dims[axis])) twin++;
        if (twin < rest.rank)
            rest.dims[twin] = size_of(1);
        else
            count = size_multiply(count, input->dims[axis]);
    }
    return size_divide(count, ir_type_count(&rest));
}

static void infer_reshape(ir_builder *builder, ir_node *node) {
    ir_context *context = builder->context;
    const ir_type *input = ir_input_type(node, 0), stated = stated_shape(builder, node);
    ir_type result = stated;
    int open_axis = -1;
    for (int axis = 0; axis < result.rank; axis++) {
        if (size_is(stated.dims[axis], 0) && !ir_int(node, "allowzero")) {
            if (axis >= input->rank) fail_reshape(context, node, &stated);
            result.dims[axis] = input->dims[axis];
        } else if (size_is(stated.dims[axis], -1) && open_axis < 0) {
            open_axis = axis;
            result.dims[axis] = size_of(1);
        }
        if (size_high(result.dims[axis]) < 0) fail_reshape(context, node, &stated);
    }
    if (open_axis >= 0) result.dims[open_axis] = missing_dimension(input, result);
    if (!ir_require_equal(builder, ir_type_count(input), ir_type_count(&result))) fail_reshape(context, node, &stated);
    ir_set_attribute(context, node, ir_int_attribute(context, "allowzero", size_is(ir_type_count(&result), 0)));
    ir_infer_set_sizes(builder, node, 1, result.rank, result.dims);
    node->outputs[0]->type = result;
}

static ir_value *fold_reshape(ir_builder *builder, ir_node *node) {
    const ir_type *type = &node->outputs[0]->type;
    const void *data = ir_input(node, 0)->data;
    return data && ir_type_is_static(type) ? ir_constant(builder->context, type, data) : ir_fold_sizes(builder, node);
}

static void evaluate_reshape(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    if (ir_tensor_count(outputs) != ir_tensor_count(inputs)) fail_reshape(context, node, &outputs->type);
    ir_tensor_copy(outputs, 0, inputs, 0, ir_tensor_count(outputs));
}

static void infer_transpose(ir_builder *builder, ir_node *node) {
    const ir_type *input = ir_input_type(node, 0);
    const ir_attribute *stated = ir_find_attribute(node, "perm");
    if (stated && stated->count == 0) stated = NULL;
    if (stated && stated->count != input->rank)
        ir_node_fail(builder->context, node, "perm has %d axes, but the input is %s", stated->count,
                     ir_type_text(builder->context, input));
    int64_t permutation[IR_MAX_RANK] = {0};
    for (int axis = 0; axis < input->rank; axis++) permutation[axis] = stated ? stated->ints[axis] : -1 - axis;
    ir_check_axes(builder, node, input->rank, permutation, input->rank);
    ir_set_attribute(builder->context, node, ir_ints_attribute(builder->context, "perm", input->rank, permutation));
    ir_type *result = &node->outputs[0]->type;
    *result = *input;
    for (int axis = 0; axis < input->rank; axis++) result->dims[axis] = input->dims[permutation[axis]];
}

static void evaluate_transpose(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context;
    ir_tensor_transpose_into(outputs, inputs, ir_find_attribute(node, "perm")->ints);
}

static void infer_expand(ir_builder *builder, ir_node *node) {
    ir_type *result = &node->outputs[0]->type;
    *result = stated_shape(builder, node);
    ir_broadcast(builder, node, result, ir_input_type(node, 0), ir_input_type(node, 0)->rank);
    ir_infer_set_sizes(builder, node, 1, result->rank, result->dims);
}

static void evaluate_expand(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context, (void)node;
    ir_tensor_expand_into(outputs, inputs);
}

const ir_op ir_view_ops[] = {
    {"Reshape", "x shape", IR_ATTRIBUTES({"allowzero", IR_INT, .number = 0}), IR_CLASS_VIEW, infer_reshape,
     evaluate_reshape, .fold = fold_reshape},
    {"Transpose", "x", IR_ATTRIBUTES({"perm", IR_INTS, .keeps_default = true}), IR_CLASS_VIEW, infer_transpose,
     evaluate_transpose, .fold = ir_fold_sizes},
    {"Expand", "x shape", NULL, IR_CLASS_VIEW, infer_expand, evaluate_expand, .fold = ir_fold_sizes},
    {0},
};
