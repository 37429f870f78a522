/* The operators of a stream's memory.
 *
 * aotc.History is a block with the `length` elements that came before it along an axis, which are zeros at the start.
 * The pass `rings` gives it a place in the state. Until then it evaluates as in a first call.
 *
 * aotc.Append writes a block into a ring, from `position` on. The ring is stored twice in a row, so that any window of
 * it lies in one piece. The result takes the ring's own place. */
#include "ir/infer.h"

static void infer_history(ir_builder *builder, ir_node *node) {
    ir_type *result = &node->outputs[0]->type;
    *result = *ir_input_type(node, 0);
    int axis = ir_infer_axis(builder, node, "axis", result->rank);
    if (ir_int(node, "length") < 1 || ir_int(node, "length") > INT32_MAX / 4)
        ir_node_fail(builder->context, node, "the history is empty, or too long");
    result->dims[axis] = size_add(result->dims[axis], size_of(ir_int(node, "length")));
}

static void evaluate_history(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context;
    int axis = (int)ir_int(node, "axis"), rank = inputs->type.rank;
    int64_t block = ir_tensor_span(inputs, axis, rank), whole = ir_tensor_span(outputs, axis, rank);
    for (int64_t i = 0; block && i < ir_tensor_span(inputs, 0, axis); i++)
        ir_tensor_copy(outputs, (i + 1) * whole - block, inputs, i * block, block);
}

/* Both are [outer, time, inner]. */
static void infer_append(ir_builder *builder, ir_node *node) {
    ir_check_same_dtype(builder, node, 0, 1);
    for (int input = 0; input < 2; input++) ir_check_rank(builder, node, input, 3, 3);
    const ir_size *ring = ir_input_type(node, 0)->dims, *block = ir_input_type(node, 1)->dims;
    for (int axis = 0; axis < 3; axis += 2) ir_unify(builder, node, ring[axis], block[axis], "the other dimensions");
    if (!size_is_constant(ring[1]) || ring[1].constant < 2 * size_high(block[1]) || ring[1].constant < 2)
        ir_node_fail(builder->context, node, "the ring must have room for two blocks");
    node->outputs[0]->type = *ir_input_type(node, 0);
}

static void evaluate_append(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context;
    const ir_tensor *block = &inputs[1];
    int64_t rows = ir_tensor_dim(inputs, 1) / 2, count = ir_tensor_dim(block, 1), width = ir_tensor_dim(block, 2);
    ir_tensor_copy(outputs, 0, inputs, 0, ir_tensor_count(inputs));
    for (int64_t i = 0; i < ir_tensor_span(block, 0, 2); i++) {
        int64_t row =
            i / count * 2 * rows + (int64_t)((uint64_t)(ir_int(node, "position") + i % count) % (uint64_t)rows);
        for (int copy = 0; copy < 2; copy++)
            ir_tensor_copy(outputs, (row + copy * rows) * width, block, i * width, width);
    }
}

const ir_op ir_stream_ops[] = {
    {"aotc.History", "x", IR_ATTRIBUTES({"axis", IR_INT, .required = true}, {"length", IR_INT, .required = true}),
     IR_CLASS_LAZY, infer_history, .evaluate = evaluate_history},
    {"aotc.Append", "ring x", IR_ATTRIBUTES({"position", IR_SIZES, .required = true}), IR_CLASS_LAZY, infer_append,
     .evaluate = evaluate_append},
    {0},
};
