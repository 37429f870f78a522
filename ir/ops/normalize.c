/* Softmax and the normalisations. Each has one result. In canonical form an `axis` is always stated. */
#include <math.h>

#include "ir/infer.h"

static void infer_softmax(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, IR_FLOAT_TYPES);
    ir_infer_axis(builder, node, "axis", ir_input_type(node, 0)->rank);
    node->outputs[0]->type = *ir_input_type(node, 0);
}

static void evaluate_softmax(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context;
    int axis = (int)ir_int(node, "axis");
    int64_t step = ir_tensor_span(inputs, axis + 1, inputs->type.rank), block = ir_tensor_dim(inputs, axis) * step;
    bool takes_logarithm = ir_is(node, "LogSoftmax");
    for (int64_t end = block, count = ir_tensor_count(inputs); count && end <= count; end += block) {
        for (int64_t first = end - block; first < end - block + step; first++) {
            double highest = -INFINITY, sum = 0;
            for (int64_t i = first; i < end; i += step) highest = fmax(highest, ir_tensor_get(inputs, i));
            for (int64_t i = first; i < end; i += step) sum += exp(ir_tensor_get(inputs, i) - highest);
            for (int64_t i = first; i < end; i += step) {
                double shifted = ir_tensor_get(inputs, i) - highest;
                ir_tensor_set(outputs, i, takes_logarithm ? shifted - log(sum) : exp(shifted) / sum);
            }
        }
    }
}

static void infer_row_norm(ir_builder *builder, ir_node *node) {
    infer_softmax(builder, node);
    const ir_type *input = ir_input_type(node, 0);
    for (int i = 1; i < node->input_count; i++) {
        ir_check_same_dtype(builder, node, 0, i);
        ir_check_rank(builder, node, i, 0, input->rank);
        ir_broadcast_input(builder, node, i, ir_input_type(node, i)->rank, input);
        const ir_type *type = ir_input_type(node, i);
        for (int axis = 0; axis < type->rank; axis++)
            if (!size_is(type->dims[axis], 1))
                ir_unify(builder, node, input->dims[input->rank - type->rank + axis], type->dims[axis],
                         "the dimensions to broadcast");
    }
}

static void evaluate_row_norm(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    int64_t length = ir_tensor_span(inputs, (int)ir_int(node, "axis"), inputs->type.rank);
    bool centres = ir_is(node, "LayerNormalization");
    ir_tensor scale = ir_tensor_expand(context, &inputs[1], &inputs->type), bias = {0};
    if (ir_input(node, 2)) bias = ir_tensor_expand(context, &inputs[2], &inputs->type);
    for (int64_t first = 0, count = ir_tensor_count(inputs); first < count; first += length) {
        double sum = 0, squares = 0;
        for (int64_t i = first; centres && i < first + length; i++) sum += ir_tensor_get(inputs, i);
        double mean = sum / (double)length;
        for (int64_t i = first; i < first + length; i++) squares += pow(ir_tensor_get(inputs, i) - mean, 2);
        double deviation = sqrt(squares / (double)length + ir_float(node, "epsilon"));
        for (int64_t i = first; i < first + length; i++) {
            double scaled = (ir_tensor_get(inputs, i) - mean) / deviation * ir_tensor_get(&scale, i);
            ir_tensor_set(outputs, i, bias.data ? scaled + ir_tensor_get(&bias, i) : scaled);
        }
    }
    ir_tensor_release(context, &scale);
    ir_tensor_release(context, &bias);
}

/* Channels last, with no scale or bias. */
static void infer_instance_norm(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, IR_FLOAT_TYPES);
    ir_check_rank(builder, node, 0, 3, IR_MAX_RANK);
    node->outputs[0]->type = *ir_input_type(node, 0);
}

static void evaluate_instance_norm(ir_context *context, const ir_node *node, const ir_tensor *inputs,
                                   ir_tensor *outputs) {
    (void)context;
    int last = inputs->type.rank - 1;
    int64_t channels = ir_tensor_dim(inputs, last), area = ir_tensor_span(inputs, 1, last), image = area * channels;
    for (int64_t end = image, count = ir_tensor_count(inputs); count && end <= count; end += image) {
        for (int64_t first = end - image; first < end - image + channels; first++) {
            double sum = 0, squares = 0;
            for (int64_t i = first; i < end; i += channels) sum += ir_tensor_get(inputs, i);
            double mean = sum / (double)area;
            for (int64_t i = first; i < end; i += channels) squares += pow(ir_tensor_get(inputs, i) - mean, 2);
            double deviation = sqrt(squares / (double)area + ir_float(node, "epsilon"));
            for (int64_t i = first; i < end; i += channels)
                ir_tensor_set(outputs, i, (ir_tensor_get(inputs, i) - mean) / deviation);
        }
    }
}

enum { SCALE = 1, BIAS, MEAN, VARIANCE };

/* The parameters are given the input's element type. */
static void infer_batch_norm(ir_builder *builder, ir_node *node) {
    const ir_type *input = ir_input_type(node, 0);
    ir_check_dtype(builder, node, 0, IR_FLOAT_TYPES);
    ir_check_rank(builder, node, 0, 2, IR_MAX_RANK);
    for (int i = SCALE; i <= VARIANCE; i++) {
        ir_check_dtype(builder, node, i, IR_FLOAT_TYPES);
        ir_check_rank(builder, node, i, 1, 1);
        ir_unify(builder, node, input->dims[1], ir_input_type(node, i)->dims[0], "the channel counts");
        ir_node_set_input(node, i, ir_build_cast(builder, ir_input(node, i), input->dtype));
    }
    node->outputs[0]->type = *input;
}

static void evaluate_batch_norm(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context;
    int64_t area = ir_tensor_span(inputs, 2, inputs->type.rank);
    for (int64_t first = 0, count = ir_tensor_count(inputs); first < count; first += area) {
        int64_t channel = first / area % ir_tensor_dim(inputs, 1);
        double deviation = sqrt(ir_tensor_get(&inputs[VARIANCE], channel) + ir_float(node, "epsilon"));
        double factor = ir_tensor_get(&inputs[SCALE], channel) / deviation;
        double mean = ir_tensor_get(&inputs[MEAN], channel), bias = ir_tensor_get(&inputs[BIAS], channel);
        for (int64_t i = first; i < first + area; i++)
            ir_tensor_set(outputs, i, (ir_tensor_get(inputs, i) - mean) * factor + bias);
    }
}

static const ir_attribute_spec softmax[] = {{"axis", IR_INT, .number = -1}, {0}};
static const ir_attribute_spec row_norm[] = {
    {"axis", IR_INT, .number = -1}, {"epsilon", IR_FLOAT, .number = 1e-5}, {0}};

const ir_op ir_normalize_ops[] = {
    {"Softmax", "x", softmax, .infer = infer_softmax, .evaluate = evaluate_softmax},
    {"LogSoftmax", "x", softmax, .infer = infer_softmax, .evaluate = evaluate_softmax},
    {"LayerNormalization", "x scale bias?", row_norm, .infer = infer_row_norm, .evaluate = evaluate_row_norm},
    {"RMSNormalization", "x scale", row_norm, .infer = infer_row_norm, .evaluate = evaluate_row_norm},
    {"aotc.InstanceNormalization", "x", IR_ATTRIBUTES({"epsilon", IR_FLOAT, .number = 1e-5}),
     .infer = infer_instance_norm, .evaluate = evaluate_instance_norm},
    {"BatchNormalization", "x scale bias mean variance", IR_ATTRIBUTES({"epsilon", IR_FLOAT, .number = 1e-5}),
     .infer = infer_batch_norm, .evaluate = evaluate_batch_norm},
    {0},
};
