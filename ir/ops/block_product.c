/* Constant matrices that stay in 4 or 8 bits. Element [k, n] of one is
 * codes[k, n] * scales[k / block, n] + offsets[k / block, n].
 *
 * aotc.BlockMatMul is x times such a matrix. With in_integers, its kernel may round x to 8 bits first.
 * aotc.Columns gives a matrix's column for each index, as Gather gives the rows of its transpose. Without scales the
 * matrix is floats. Its in_integers only tells whose layout to share.
 * aotc.Codes unpacks a constant. Row n of its bytes holds column n of the codes, the earliest in the lowest bits. */
#include "ir/base/numbers.h"
#include "ir/infer.h"

enum { CODES = 1, SCALES, OFFSETS };

static void check_blocks(ir_builder *builder, const ir_node *node) {
    for (int i = CODES; i <= OFFSETS; i++) {
        if (!ir_input(node, i)) ir_node_fail(builder->context, node, "needs both scales and offsets");
        ir_constant_input(builder, node, i);
        ir_check_dtype(builder, node, i, 1U << (i == CODES ? IR_UINT8 : IR_FLOAT32));
        ir_check_rank(builder, node, i, 2, 2);
    }
    const ir_type *codes = ir_input_type(node, CODES), *scales = ir_input_type(node, SCALES);
    int64_t depth = codes->dims[0].constant, blocks = scales->dims[0].constant, bits = ir_int(node, "bits");
    if (bits != 4 && bits != 8) ir_node_fail(builder->context, node, "bits must be 4 or 8");
    if (!ir_same_shape(scales, ir_input_type(node, OFFSETS)) || !size_equal(scales->dims[1], codes->dims[1]) ||
        depth == 0 || blocks == 0 || depth % (blocks * 8 / bits))
        ir_node_fail(builder->context, node,
                     "scales and offsets need a row for each block of codes, and a block must fill whole bytes");
    const uint8_t *numbers = ir_input(node, CODES)->data;
    for (int64_t i = 0, count = bits == 4 ? depth * codes->dims[1].constant : 0; i < count; i++)
        if (numbers[i] > 15) ir_node_fail(builder->context, node, "the code %d does not fit in 4 bits", numbers[i]);
}

static void infer_block_product(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, 1 << IR_FLOAT32);
    ir_check_rank(builder, node, 0, 2, IR_MAX_RANK);
    check_blocks(builder, node);
    const ir_type *x = ir_input_type(node, 0), *codes = ir_input_type(node, CODES);
    ir_unify(builder, node, x->dims[x->rank - 1], codes->dims[0], "the inner dimensions");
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

static void infer_columns(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, IR_INDEX_TYPES);
    ir_check_result_rank(builder, node, ir_input_type(node, 0)->rank + 1);
    if (ir_input(node, SCALES)) check_blocks(builder, node);
    ir_constant_input(builder, node, CODES);
    ir_check_dtype(builder, node, CODES, 1U << (ir_input(node, SCALES) ? IR_UINT8 : IR_FLOAT32));
    ir_check_rank(builder, node, CODES, 2, 2);
    ir_type *result = &node->outputs[0]->type;
    *result = *ir_input_type(node, 0);
    result->dtype = IR_FLOAT32;
    result->dims[result->rank++] = ir_input_type(node, CODES)->dims[0];
}

static double weight_of(const ir_node *node, const ir_tensor *inputs, int64_t k, int64_t n) {
    int64_t columns = ir_tensor_dim(&inputs[CODES], 1);
    double code = ir_tensor_get(&inputs[CODES], k * columns + n);
    if (!ir_input(node, SCALES)) return code;
    int64_t factor = k / (ir_tensor_dim(&inputs[CODES], 0) / ir_tensor_dim(&inputs[SCALES], 0)) * columns + n;
    return code * ir_tensor_get(&inputs[SCALES], factor) + ir_tensor_get(&inputs[OFFSETS], factor);
}

static void evaluate_columns(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    int64_t depth = ir_tensor_dim(&inputs[CODES], 0), columns = ir_tensor_dim(&inputs[CODES], 1);
    for (int64_t i = 0; i < ir_tensor_count(inputs); i++) {
        int64_t index = ir_tensor_get_integer(inputs, i);
        if (index < -columns || index >= columns) ir_node_fail(context, node, "an index is outside the table");
        for (int64_t k = 0; k < depth; k++)
            ir_tensor_set(outputs, i * depth + k, weight_of(node, inputs, k, index < 0 ? index + columns : index));
    }
}

static void infer_codes(ir_builder *builder, ir_node *node) {
    ir_constant_input(builder, node, 0);
    ir_check_dtype(builder, node, 0, 1 << IR_UINT8);
    ir_check_rank(builder, node, 0, 2, 2);
    const ir_size *bytes = ir_input_type(node, 0)->dims;
    int64_t bits = ir_int(node, "bits"), count = ir_int(node, "count");
    if ((bits != 2 && bits != 4 && bits != 8) || count < 0 || count > bytes[1].constant * (8 / bits))
        ir_node_fail(builder->context, node, "the bytes do not hold so many codes of 2, 4 or 8 bits");
    node->outputs[0]->type = ir_type_of(IR_UINT8, 2, (int64_t[]){count, bytes[0].constant});
}

static ir_value *fold_codes(ir_builder *builder, ir_node *node) {
    enum { TOGETHER = 64 };
    const ir_type *type = &node->outputs[0]->type;
    int64_t count = type->dims[0].constant, columns = type->dims[1].constant, bits = ir_int(node, "bits");
    int64_t stride = ir_input_type(node, 0)->dims[1].constant, mask = (1 << bits) - 1;
    const uint8_t *bytes = ir_input(node, 0)->data;
    uint8_t *codes = IR_NEW_ARRAY(builder->context, uint8_t, count * columns);
    for (int64_t first = 0; first < columns; first += TOGETHER)
        for (int64_t k = 0; k < count; k++)
            for (int64_t n = first; n < ir_min(first + TOGETHER, columns); n++)
                codes[k * columns + n] = (uint8_t)(bytes[n * stride + k * bits / 8] >> k * bits % 8 & mask);
    return ir_constant(builder->context, type, codes);
}

static const ir_attribute_spec block_attributes[] = {
    {"bits", IR_INT, .number = 4}, {"in_integers", IR_INT, .number = 0}, {0}};

const ir_op ir_block_product_ops[] = {
    {"aotc.BlockMatMul", "x codes scales offsets", block_attributes, .infer = infer_block_product,
     .evaluate = evaluate_block_product},
    {"aotc.Columns", "indices codes scales? offsets?", block_attributes, .infer = infer_columns,
     .evaluate = evaluate_columns},
    {"aotc.Codes", "bytes", IR_ATTRIBUTES({"bits", IR_INT, .number = 4}, {"count", IR_INT, .required = true}),
     .infer = infer_codes, .fold = fold_codes},
    {0},
};
