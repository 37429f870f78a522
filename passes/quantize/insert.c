#include "passes/quantize/insert.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "ir/build.h"
#include "ir/tensor.h"
#include "passes/rules.h"

enum { OPSET = 21 };

/* Builds QuantizeLinear or DequantizeLinear as if a model held it. */
static ir_value *convert(pass_state *state, ir_builder *builder, const char *op, ir_value *const inputs[3], int axis) {
    ir_context *context = state->context;
    ir_node *node = ir_node_create(context, ir_op_foreign(context, op, OPSET), 3, inputs, 1);
    node->origin = builder->origin;
    ir_set_attribute(context, node, ir_int_attribute(context, "axis", axis));
    ir_value *result = rules_resolve(state->rules, builder, node, inputs)[0];
    ir_node_set_inputs(context, node, 0, NULL);
    return result;
}

static double usable_scale(double scale) {
    return scale >= FLT_MIN ? (float)scale : 1;
}

/* The value, rounded to int8 and back. */
static ir_value *round_trip(pass_state *state, ir_builder *builder, ir_value *value, quantize_range range) {
    double step = usable_scale((range.high - range.low) / QUANTIZE_STEPS);
    ir_value *scale = ir_scalar(state->context, IR_FLOAT32, step);
    ir_value *zero = ir_scalar(state->context, IR_INT8, fmin(INT8_MIN + nearbyint(-range.low / step), INT8_MAX));
    ir_value *narrow = convert(state, builder, "QuantizeLinear", (ir_value *[]){value, scale, zero}, 0);
    return convert(state, builder, "DequantizeLinear", (ir_value *[]){narrow, scale, zero}, 0);
}

/* Neighbouring pixels are alike, so the sum of a kernel's rounding errors harms more than their sizes. This rounds the
 * other way those taps that were nearest to it, until the sum is half a level at most. */
static void balance_kernel(const float *numbers, double scale, int8_t *levels, int64_t taps) {
    double excess = 0;
    for (int64_t i = 0; i < taps; i++) excess += levels[i] - numbers[i] / scale;
    int direction = excess > 0 ? 1 : -1;
    for (int64_t flips = llround(fabs(excess)); flips > 0; flips--) {
        int64_t worst = 0;
        for (int64_t i = 1; i < taps; i++)
            if (direction * (levels[i] - numbers[i] / scale) > direction * (levels[worst] - numbers[worst] / scale))
                worst = i;
        if (abs(levels[worst] - direction) <= INT8_MAX) levels[worst] = (int8_t)(levels[worst] - direction);
    }
}

/* Symmetric int8 with a scale for each slice along an axis: the levels, the scales, and zero points. */
static void narrow_weights(ir_context *context, const quantize_layer *layer, const ir_value *weights, int axis,
                           ir_value *parts[3]) {
    ir_tensor wide = ir_tensor_of(weights);
    int64_t count = ir_tensor_count(&wide), slices = ir_tensor_dim(&wide, axis),
            run = ir_tensor_span(&wide, axis + 1, wide.type.rank);
    const float *numbers = wide.data;
    float *scales = IR_NEW_ARRAY(context, float, slices);
    int8_t *levels = IR_NEW_ARRAY(context, int8_t, count);
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(numbers[i]))
            ir_fail(context, "layer %s has a weight that is not finite\n  keep it in float", layer->name);
        scales[i / run % slices] = fmaxf(scales[i / run % slices], fabsf(numbers[i]));
    }
    for (int64_t i = 0; i < slices; i++) scales[i] = (float)usable_scale((double)scales[i] / INT8_MAX);
    for (int64_t i = 0; i < count; i++) levels[i] = (int8_t)nearbyint((double)numbers[i] / scales[i / run % slices]);
    int64_t taps = ir_tensor_span(&wide, 2, wide.type.rank);
    for (int64_t i = 0; taps > 1 && i < count; i += taps)
        balance_kernel(numbers + i, scales[i / run], levels + i, taps);
    wide.type.dtype = IR_INT8;
    parts[0] = ir_constant(context, &wide.type, levels);
    parts[1] = ir_constant(context, &(ir_type){IR_FLOAT32, 1, {size_of(slices)}}, scales);
    parts[2] = ir_constant(context, &(ir_type){IR_INT8, 1, {size_of(slices)}}, IR_NEW_ARRAY(context, int8_t, slices));
}

/* Only the rows that are looked up are widened. */
static ir_value *build_lookup(const quantize_layer *layer) {
    ir_builder builder = ir_builder_before(layer->node);
    ir_value *parts[3], *indices = ir_input(layer->node, 1);
    narrow_weights(builder.context, layer, ir_input(layer->node, 0), 0, parts);
    ir_value *scales = ir_build_reshape(&builder, parts[1], 2, (ir_size[]){parts[1]->type.dims[0], size_of(1)});
    ir_value *rows = ir_build_cast(&builder, ir_build_binary(&builder, "Gather", parts[0], indices), IR_FLOAT32);
    return ir_build_binary(&builder, "Mul", rows, ir_build_binary(&builder, "Gather", scales, indices));
}

static ir_value *build_weights(pass_state *state, const quantize_layer *layer) {
    ir_builder builder = ir_builder_before(layer->node);
    ir_value *parts[3];
    int axis = ir_is(layer->node, "Conv") ? 0 : 1;
    narrow_weights(state->context, layer, ir_input(layer->node, 1), axis, parts);
    return convert(state, &builder, "DequantizeLinear", parts, axis);
}

static quantize_range range_of(const quantize_plan *plan, const ir_value *value) {
    const quantize_tensor *tensor = plan->tensor_of[value->id];
    if (!tensor->has_range)
        ir_fail(plan->context,
                "the calibration table has no range for %s\n  calibrate again, with samples that reach it, or keep its "
                "layers in float",
                tensor->name);
    return tensor->range;
}

ir_value *quantize_build_alone(pass_state *state, const quantize_plan *plan, const quantize_layer *layer) {
    if (quantize_is_lookup(layer)) return build_lookup(layer);
    const ir_node *node = layer->node;
    ir_builder builder = ir_builder_before(layer->node);
    ir_value *inputs[3] = {round_trip(state, &builder, ir_input(node, 0), range_of(plan, ir_input(node, 0)))};
    inputs[1] = build_weights(state, layer);
    inputs[2] = ir_input(node, 2);
    return ir_build(&builder, node->op->name, node->input_count, inputs, node->attribute_count, node->attributes);
}

typedef struct {
    pass_state *state;
    const quantize_plan *plan;
    const bool *is_integer;
    quantize_range *ranges; /* by value: the one that it was rounded to */
    ir_value **rounded;     /* by value */
} inserter;

/* What a node reads in place of a value. It is built once, right after the value. */
static ir_value *rounded_of(inserter *self, ir_value *value, ir_node *reader) {
    if (self->rounded[value->id]) return self->rounded[value->id];
    const ir_node *producer = value->producer;
    ir_builder builder = ir_builder_before(producer          ? producer->next
                                           : value->input_of ? value->input_of->first
                                                             : reader);
    builder.origin = producer ? producer->origin : reader->origin;
    return self->rounded[value->id] = round_trip(self->state, &builder, value, self->ranges[value->id]);
}

static void choose_ranges(inserter *self, const ir_node *node) {
    const quantize_layer *layer = self->plan->layer_of[node->id];
    const ir_value *input = ir_input(node, 0), *result = node->output_count ? node->outputs[0] : NULL;
    if (layer && layer->is_int8 && !quantize_is_lookup(layer) && !self->is_integer[input->id])
        self->ranges[input->id] = range_of(self->plan, input);
    if (result && self->is_integer[result->id])
        self->ranges[result->id] = quantize_keeps_scale(node) ? self->ranges[input->id] : range_of(self->plan, result);
}

static void round_operands(inserter *self, ir_node *node) {
    const quantize_layer *layer = self->plan->layer_of[node->id];
    bool is_product = layer && layer->is_int8 && !quantize_is_lookup(layer);
    for (int i = 0; i < node->input_count; i++) {
        ir_value *input = ir_input(node, i);
        if (input && (self->is_integer[input->id] || (is_product && i == 0)))
            ir_node_set_input(node, i, rounded_of(self, input, node));
    }
    if (is_product) ir_node_set_input(node, 1, build_weights(self->state, layer));
}

void quantize_insert(pass_state *state, const quantize_plan *plan) {
    ir_context *context = state->context;
    inserter self = {state, plan, quantize_integer_values(plan),
                     IR_NEW_ARRAY(context, quantize_range, context->value_count),
                     IR_NEW_ARRAY(context, ir_value *, context->value_count)};
    for (int i = 0; i < plan->nodes.count; i++) choose_ranges(&self, plan->nodes.items[i]);
    for (int i = 0; i < plan->nodes.count; i++) round_operands(&self, plan->nodes.items[i]);
    for (int i = 0; i < plan->layers.count; i++) {
        const quantize_layer *layer = plan->layers.items[i];
        if (layer->is_int8 && quantize_is_lookup(layer)) ir_replace_uses(layer->node->outputs[0], build_lookup(layer));
    }
    pass_clean(state);
    pass_rules(state, QUANTIZE_STAGE);
}
