/* The operators whose result has a shape that their inputs' values decide, where those are not constants. */
#include <math.h>

#include "ir/eval/symbolic.h"
#include "passes/resolve/resolver.h"

static ir_value *cast(resolver *self, ir_value *value, ir_dtype dtype) {
    return ir_build_cast(&self->builder, value, dtype);
}

/* The number of elements in a list that has at most one for each axis, or else -1. */
static int list_length(const ir_value *list) {
    bool fits = list && list->type.rank == 1 && size_is_constant(list->type.dims[0]);
    return fits && list->type.dims[0].constant <= IR_MAX_RANK ? (int)list->type.dims[0].constant : -1;
}

/* Reshape's shape, with what each 0 and the -1 stand for in their places. */
static ir_value *spelled_out(resolver *self, const ir_value *x, ir_value *shape) {
    ir_size own[IR_MAX_RANK] = {0};
    for (int axis = 0; axis < x->type.rank; axis++) own[axis] = x->type.dims[axis];
    shape = cast(self, shape, IR_INT64);
    if (!resolve_int(self, "allowzero", 0, !ir_is(self->node, "Reshape")))
        shape = RESOLVE_BUILD(self, "Where", RESOLVE_BUILD(self, "Equal", shape, resolve_integer(self, 0)),
                              ir_size_vector(self->context, list_length(shape), own), shape);
    ir_value *negated_count = resolve_size_scalar(self, size_negate(ir_type_count(&x->type)));
    ir_value *missing = RESOLVE_BUILD(self, "Div", negated_count, RESOLVE_BUILD(self, "ReduceProd", shape));
    return RESOLVE_BUILD(self, "Where", RESOLVE_BUILD(self, "Equal", shape, resolve_integer(self, -1)), missing, shape);
}

static const resolve_item *prepare_reshape(resolver *self, ir_value **inputs) {
    int rank = self->node->input_count == 2 ? list_length(inputs[1]) : -1;
    if (rank < 0 || !(IR_INTEGER_TYPES >> inputs[1]->type.dtype & 1)) return NULL;
    ir_value *shape = inputs[1] = resolve_as_sizes(self, inputs[1], RESOLVE_IF_POSITIVE);
    if (ir_is_known(shape)) return NULL;
    ir_value *dimensions = spelled_out(self, inputs[0], shape);
    ir_size sizes[IR_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        ir_value *stated = ir_build_element(&self->builder, shape, axis);
        if (ir_as_size(self->context, stated, &sizes[axis])) continue;
        resolve_interval bounds = resolve_bounds(stated);
        double copied = axis < inputs[0]->type.rank ? (double)size_high(inputs[0]->type.dims[axis]) : 0;
        double bound = bounds.low < 0 ? INFINITY : fmax(bounds.high, copied);
        if (isfinite(bounds.high))
            bound = fmin(bound, fmax(bounds.high, (double)ir_type_most_elements(&inputs[0]->type)));
        if (!resolve_read_size(self, ir_build_element(&self->builder, dimensions, axis), bound, &sizes[axis]))
            return NULL;
    }
    inputs[1] = ir_size_vector(self->context, rank, sizes);
    return NULL;
}

enum { START, LIMIT, DELTA };

static bool is_whole_range(resolver *self, ir_value *const *inputs) {
    ir_size size;
    bool is_constant = true, is_whole = inputs[DELTA]->data != NULL;
    for (int i = START; i <= DELTA; i++) {
        is_constant &= inputs[i]->data != NULL;
        is_whole &= ir_as_size(self->context, inputs[i], &size);
    }
    return is_constant || is_whole;
}

/* Any Range is one of whole numbers, scaled and shifted. */
static const resolve_item *prepare_range(resolver *self, ir_value **inputs) {
    if (self->node->input_count != DELTA + 1 || !inputs[LIMIT] || !inputs[DELTA]) return NULL;
    ir_dtype dtype = inputs[START]->type.dtype;
    for (int i = START; i <= DELTA; i++) {
        if (inputs[i]->type.dtype != dtype || !size_is(ir_type_count(&inputs[i]->type), 1)) return NULL;
    }
    if (inputs[DELTA]->data && ir_constant_number(inputs[DELTA], 0) > 0 && resolve_bounds(inputs[START]).low >= 0) {
        inputs[START] = resolve_as_sizes(self, inputs[START], RESOLVE_AS_LENGTH);
        inputs[LIMIT] = resolve_as_sizes(self, inputs[LIMIT], RESOLVE_AS_LIMIT);
    }
    if (is_whole_range(self, inputs)) return NULL;
    for (int i = START; i <= DELTA; i++) inputs[i] = ir_build_reshape(&self->builder, inputs[i], 0, NULL);
    ir_value *span = cast(self, RESOLVE_BUILD(self, "Sub", inputs[LIMIT], inputs[START]), IR_FLOAT64);
    ir_value *steps =
        RESOLVE_BUILD(self, "Ceil", RESOLVE_BUILD(self, "Div", span, cast(self, inputs[DELTA], IR_FLOAT64)));
    ir_size length;
    if (!resolve_read_size(self, cast(self, RESOLVE_BUILD(self, "Relu", steps), IR_INT64), INFINITY, &length))
        return NULL;
    ir_value *counts = RESOLVE_BUILD(self, "Range", resolve_integer(self, 0), resolve_size_scalar(self, length),
                                     resolve_integer(self, 1));
    ir_value *distances = RESOLVE_BUILD(self, "Mul", cast(self, counts, dtype), inputs[DELTA]);
    return resolve_item_of(self, RESOLVE_BUILD(self, "Add", distances, inputs[START]));
}

/* As in other runtimes, the product is rounded to single precision first. */
static bool scaled_length(resolver *self, ir_size length, ir_value *scale, ir_size *result) {
    ir_size numerator, denominator;
    double bound = INFINITY;
    if (ir_as_fraction(self->context, scale, &numerator, &denominator))
        bound = (double)size_high(size_divide_up(size_multiply(length, numerator), denominator));
    ir_value *product = RESOLVE_BUILD(self, "Mul", cast(self, resolve_size_scalar(self, length), IR_FLOAT32), scale);
    if (!scale->data || ir_constant_number(scale, 0) != 1)
        return resolve_read_size(self, cast(self, product, IR_INT64), bound, result);
    *result = length;
    return true;
}

/* Scales that are not constants get the sizes that they lead to, as one more input. */
static const resolve_item *prepare_resize(resolver *self, ir_value **inputs) {
    int position = ir_is(self->node, "Resize") && self->node->op->opset >= 11 ? 2 : 1;
    ir_value *scales = inputs[position], **sizes = &inputs[position + 1];
    *sizes = resolve_as_sizes(self, *sizes, RESOLVE_AS_LENGTH);
    const ir_type *type = &inputs[0]->type;
    int count = list_length(scales);
    if (count < 1 || count > type->rank || scales->data || scales->type.dtype != IR_FLOAT32) return NULL;
    if (list_length(*sizes) > 0) return NULL;
    ir_size lengths[IR_MAX_RANK];
    ir_value *factors[IR_MAX_RANK];
    for (int i = 0; i < count; i++) {
        int axis = ir_check_axis(&self->builder, self->node, resolve_int(self, "axes", i, i), type->rank);
        ir_value *factor = ir_build_element(&self->builder, scales, i);
        if (!scaled_length(self, type->dims[axis], factor, &lengths[i])) return NULL;
        factors[i] = resolve_unsqueeze(self, factor, 0);
    }
    inputs[position] = resolve_concat(self, count, factors, 0);
    *sizes = ir_size_vector(self->context, count, lengths);
    return NULL;
}

const resolve_item *resolve_computed_shapes(resolver *self, ir_value **inputs) {
    static const struct {
        const char *op;
        const resolve_item *(*prepare)(resolver *self, ir_value **inputs);
        int input;
        resolve_reading reading;
    } table[] = {
        {"AffineGrid", .input = 1},
        {"BlackmanWindow", .input = 0},
        {"CenterCropPad", .input = 1},
        {"ConstantOfShape", .input = 0},
        {"Expand", .input = 1},
        {"HammingWindow", .input = 0},
        {"HannWindow", .input = 0},
        {"OneHot", .input = 1},
        {"Split", .input = 1},
        {"Tile", .input = 1},
        {"Range", .prepare = prepare_range},
        {"Reshape", .prepare = prepare_reshape},
        {"Resize", .prepare = prepare_resize},
        {"Upsample", .prepare = prepare_resize},
        {"Squeeze", .prepare = resolve_squeeze},
        {"Pad", .input = 1, .reading = RESOLVE_AS_SIGNED},
        {"tflite.BROADCAST_TO", .input = 1},
        {"tflite.FILL", .input = 0},
        {"tflite.PAD", .input = 1},
        {"tflite.PADV2", .input = 1},
        {"tflite.RANGE", .prepare = prepare_range},
        {"tflite.RESHAPE", .prepare = prepare_reshape},
        {"tflite.RESIZE_BILINEAR", .input = 1},
        {"tflite.RESIZE_NEAREST_NEIGHBOR", .input = 1},
        {"tflite.SQUEEZE", .prepare = resolve_squeeze},
        {"tflite.TILE", .input = 1},
    };
    for (int i = 0; inputs[0] && i < IR_COUNT(table); i++) {
        if (!ir_is(self->node, table[i].op)) continue;
        if (table[i].prepare) return table[i].prepare(self, inputs);
        inputs[table[i].input] = resolve_as_sizes(self, inputs[table[i].input], table[i].reading);
    }
    return NULL;
}
