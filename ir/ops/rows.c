/* aotc.ReadRows and aotc.WriteRows stand at an input or an output that goes through a function of the caller's. Each
 * gives its elements the `shape`. On the model's side that is [1, rows, elements of a row]. */
#include "ir/infer.h"

static void infer_rows(ir_builder *builder, ir_node *node) {
    const ir_attribute *shape = ir_find_attribute(node, "shape");
    const ir_type *x = ir_input_type(node, 0);
    ir_type *y = &node->outputs[0]->type;
    if (shape->count > IR_MAX_RANK) ir_node_fail(builder->context, node, "the shape has too many dimensions");
    *y = (ir_type){x->dtype, .rank = shape->count};
    for (int axis = 0; axis < y->rank; axis++) y->dims[axis] = shape->sizes[axis];
    if ((ir_is(node, "aotc.ReadRows") ? y : x)->rank != 3 || !size_equal(ir_type_count(x), ir_type_count(y)))
        ir_node_fail(builder->context, node, "the shape does not suit the input");
}

static void evaluate_rows(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context, (void)node;
    ir_tensor_copy(outputs, 0, inputs, 0, ir_tensor_count(inputs));
}

const ir_op ir_rows_ops[] = {
    {"aotc.ReadRows", "x", IR_ATTRIBUTES({"shape", IR_SIZES, .required = true, .keeps_default = true}), IR_CLASS_LAZY,
     infer_rows, .evaluate = evaluate_rows},
    {"aotc.WriteRows", "x", IR_ATTRIBUTES({"shape", IR_SIZES, .required = true, .keeps_default = true}), IR_CLASS_LAZY,
     infer_rows, .evaluate = evaluate_rows},
    {0},
};
