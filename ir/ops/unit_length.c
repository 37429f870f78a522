/* L2 normalisation, which the rules make from its spelled-out forms: over the axes from `axis` on,
 * x / sqrt(max(sum of squares, epsilon)). */
#include <math.h>

#include "ir/infer.h"

static void infer_unit_length(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, IR_FLOAT_TYPES);
    ir_infer_axis(builder, node, "axis", ir_input_type(node, 0)->rank);
    node->outputs[0]->type = *ir_input_type(node, 0);
}

static void evaluate_unit_length(ir_context *context, const ir_node *node, const ir_tensor *inputs,
                                 ir_tensor *outputs) {
    (void)context;
    int64_t length = ir_tensor_span(inputs, (int)ir_int(node, "axis"), inputs->type.rank);
    for (int64_t first = 0, count = ir_tensor_count(inputs); first < count; first += length) {
        double squares = 0, epsilon = ir_float(node, "epsilon");
        for (int64_t i = first; i < first + length; i++) squares += pow(ir_tensor_get(inputs, i), 2);
        double norm = sqrt(squares < epsilon ? epsilon : squares);
        for (int64_t i = first; i < first + length; i++) ir_tensor_set(outputs, i, ir_tensor_get(inputs, i) / norm);
    }
}

const ir_op ir_unit_length_ops[] = {
    {"aotc.L2Normalization", "x", IR_ATTRIBUTES({"axis", IR_INT, .number = -1}, {"epsilon", IR_FLOAT, .number = 0}),
     .infer = infer_unit_length, .evaluate = evaluate_unit_length},
    {0},
};
