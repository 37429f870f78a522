/* aotc.BlockMatMul: x times a constant matrix that stays in 4 or 8 bits. Its element [k, n] is
 * codes[k, n] * scales[k / block, n] + offsets[k / block, n]. */
#include "ir/infer.h"

static void infer_block_product(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, 1 << IR_FLOAT32);
    ir_check_rank(builder, node, 0, 2, IR_MAX_RANK);
    for (int i = 1; i < 4; i++) {
        ir_constant_input(builder, node, i);
        ir_check_dtype(builder, node, i, 1U << (i == 1 ? IR_UINT8 : IR_FLOAT32));
        ir_check_rank(builder, node, i, 2, 2);
    }
    const ir_type *x = ir_input_type(node, 0), *codes = ir_input_type(node, 1), *scales = ir_input_type(node, 2);
    int64_t depth = codes->dims[0].constant, blocks = scales->dims[0].constant, bits = ir_int(node, "bits");
    ir_unify(builder, node, x->dims[x->rank - 1], codes->dims[0], "the inner dimensions");
    if (bits != 4 && bits != 8) ir_node_fail(builder->context, node, "bits must be 4 or 8");
    if (!ir_same_shape(scales, ir_input_type(node, 3)) || !size_equal(scales->dims[1], codes->dims[1]) || depth == 0 ||
        blocks == 0 || depth % (blocks * 8 / bits))
        ir_node_fail(builder->context, node,
                     "scales and offsets need a row for each block of codes, and a block must fill whole bytes");
    const uint8_t *numbers = ir_input(node, 1)->data;
    for (int64_t i = 0; bits == 4 && i < depth * codes->dims[1].constant; i++)
        if (numbers[i] > 15) ir_node_fail(builder->context, node, "the code %d does not fit in 4 bits", numbers[i]);
    node->outputs[0]->type = *x;
    node->outputs[0]->type.dims[x->rank - 1] = codes->dims[1];
}

static void evaluate_block_product(ir_context *context, const ir_node *node, const ir_tensor *inputs,
                                   ir_tensor *outputs) {
    (void)context, (void)node;
    const float *x = inputs[0].data, *scales = inputs[2].data, *offsets = inputs[3].data;
    const uint8_t *codes = inputs[1].data;
    int64_t depth = ir_tensor_dim(&inputs[1], 0), columns = ir_tensor_dim(&inputs[1], 1),
            block = depth / ir_tensor_dim(&inputs[2], 0);
    for (int64_t i = 0; i < ir_tensor_count(outputs); i++) {
        double sum = 0;
        for (int64_t k = 0, n = i % columns; k < depth; k++) {
            int64_t factor = k / block * columns + n;
            sum += x[i / columns * depth + k] * ((double)codes[k * columns + n] * scales[factor] + offsets[factor]);
        }
        ir_tensor_set(outputs, i, sum);
    }
}

const ir_op ir_block_product_ops[] = {
    {.name = "aotc.BlockMatMul",
     .inputs = "x codes scales offsets",
     .attributes = IR_ATTRIBUTES({"bits", IR_INT, .number = 4}),
     .infer = infer_block_product,
     .evaluate = evaluate_block_product},
    {0},
};
