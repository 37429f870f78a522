/* aotc.ByteRange: the scale and the uint8 zero point whose 256 levels span a tensor's elements and 0. */
#include <math.h>

#include "ir/infer.h"

static void infer_byte_range(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, 1 << IR_FLOAT32);
    node->outputs[0]->type = (ir_type){.dtype = IR_FLOAT32};
    node->outputs[1]->type = (ir_type){.dtype = IR_UINT8};
}

static void evaluate_byte_range(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context, (void)node;
    const float *x = inputs[0].data;
    float least = 0, most = 0;
    for (int64_t i = 0, count = ir_tensor_count(inputs); i < count && !isnan(least); i++) {
        least = x[i] >= least ? least : x[i];
        most = fmaxf(most, x[i]);
    }
    float scale = least == most ? 1 : (most - least) / UINT8_MAX;
    ir_tensor_set(&outputs[0], 0, scale);
    ir_tensor_set(&outputs[1], 0, fminf(fmaxf(rintf(-least / scale), 0), UINT8_MAX));
}

const ir_op ir_byte_range_ops[] = {
    {"aotc.ByteRange", "x", .outputs = "scale zero", .infer = infer_byte_range, .evaluate = evaluate_byte_range},
    {0},
};
