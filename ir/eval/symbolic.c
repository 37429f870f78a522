#include "ir/eval/symbolic.h"

#include <math.h>

#include "ir/build.h"
#include "ir/tensor.h"

enum { MOST_ELEMENTS = 256, MOST_STEPS = 64, MOST_ROUNDINGS = 4 };

/* Sizes below this can be added without overflow. */
#define ROOM ((int64_t)1 << 60)

/* What an element would be in exact arithmetic. The denominator is positive, and is 1 unless the element is a float.
 * After a rounding the element is only near this: but equal if it is whole, and otherwise between the same integers. */
typedef struct {
    ir_size numerator, denominator;
    int roundings;
} fraction;

typedef struct {
    ir_context *context;
    int steps_left;
} tracer;

static fraction whole(ir_size size) {
    return (fraction){size, size_of(1), 0};
}

static bool is_whole(const fraction *x) {
    return size_is(x->denominator, 1);
}

static double magnitude(ir_size size) {
    return fmax(fabs((double)size_low(size)), fabs((double)size_high(size)));
}

/* Whether an element of this type can hold the fraction; counts the rounding if that takes one. */
static bool settle(fraction *x, ir_dtype dtype) {
    if (dtype == IR_INT64) return true;
    if (dtype == IR_BOOL) return size_low(x->numerator) >= 0 && size_high(x->numerator) <= 1;
    if (dtype == IR_INT32) return magnitude(x->numerator) <= INT32_MAX;
    if (dtype != IR_FLOAT32 && dtype != IR_FLOAT64) return false;
    double exact_below = dtype == IR_FLOAT32 ? 0x1p24 : 0x1p53;
    ir_size quotient = size_divide(x->numerator, x->denominator);
    if (!x->roundings && size_equal(size_multiply(quotient, x->denominator), x->numerator)) *x = whole(quotient);
    int64_t denominator = x->denominator.constant;
    bool is_binary = size_is_constant(x->denominator) && (denominator & (denominator - 1)) == 0;
    if (is_binary && !x->roundings) return magnitude(x->numerator) <= exact_below;
    return ++x->roundings <= MOST_ROUNDINGS && magnitude(x->numerator) * 4 * MOST_ROUNDINGS <= exact_below;
}

static bool fraction_of_float(double number, fraction *x) {
    for (int bits = 0; bits <= 24 && fabs(number) < 0x1p53; bits++) {
        double scaled = ldexp(number, bits);
        if (scaled != floor(scaled)) continue;
        *x = (fraction){size_of((int64_t)scaled), size_of((int64_t)1 << bits), 0};
        return true;
    }
    return false;
}

/* Rounds towards zero. The divisor must not be negative. */
static ir_size divide_truncating(ir_size a, ir_size b) {
    ir_size above = size_max(a, size_of(0)), below = size_max(size_negate(a), size_of(0));
    return size_subtract(size_divide(above, b), size_divide(below, b));
}

static ir_size is_less(ir_size a, ir_size b) {
    return size_min(size_max(size_subtract(b, a), size_of(0)), size_of(1));
}

static ir_size is_different(ir_size a, ir_size b) {
    return size_add(is_less(a, b), is_less(b, a));
}

static ir_size opposite(ir_size truth) {
    return size_subtract(size_of(1), truth);
}

static bool can_multiply(ir_size a, ir_size b) {
    return magnitude(a) * magnitude(b) < (double)ROOM;
}

/* Operators on integers and booleans, and on floats that are whole. */
static bool apply_to_sizes(const ir_node *node, ir_size a, ir_size b, ir_size *result) {
    if (ir_is(node, "Min") || ir_is(node, "ReduceMin") || ir_is(node, "And")) return *result = size_min(a, b), true;
    if (ir_is(node, "Max") || ir_is(node, "ReduceMax") || ir_is(node, "Or")) return *result = size_max(a, b), true;
    if (magnitude(a) >= (double)ROOM || magnitude(b) >= (double)ROOM) return false;
    if (ir_is(node, "Less")) return *result = is_less(a, b), true;
    if (ir_is(node, "Greater")) return *result = is_less(b, a), true;
    if (ir_is(node, "LessOrEqual")) return *result = opposite(is_less(b, a)), true;
    if (ir_is(node, "GreaterOrEqual")) return *result = opposite(is_less(a, b)), true;
    if (ir_is(node, "Equal")) return *result = opposite(is_different(a, b)), true;
    if (ir_is(node, "Xor")) return *result = is_different(a, b), true;
    if (ir_is(node, "Pow") && size_is(b, 2) && can_multiply(a, a)) return *result = size_multiply(a, a), true;
    if (!can_multiply(a, b) || (size_low(b) < 0 && size_high(b) > 0) || size_is(b, 0)) return false;
    if (ir_is(node, "Mod") && !ir_int(node, "fmod")) return *result = size_modulo(a, b), true;
    ir_size quotient = size_low(b) < 0 ? divide_truncating(size_negate(a), size_negate(b)) : divide_truncating(a, b);
    if (ir_is(node, "Mod")) return *result = size_subtract(a, size_multiply(b, quotient)), true;
    return *result = quotient, ir_is(node, "Div");
}

static bool add(fraction a, fraction b, fraction *sum) {
    if ((a.roundings && !is_whole(&b)) || (b.roundings && !is_whole(&a))) return false;
    if (!can_multiply(a.numerator, b.denominator) || !can_multiply(b.numerator, a.denominator)) return false;
    ir_size left = size_multiply(a.numerator, b.denominator), right = size_multiply(b.numerator, a.denominator);
    *sum = (fraction){size_add(left, right), size_multiply(a.denominator, b.denominator), a.roundings + b.roundings};
    return true;
}

static bool multiply(fraction a, fraction b, fraction *product) {
    if (a.roundings || b.roundings) return false;
    if (!can_multiply(a.numerator, b.numerator) || !can_multiply(a.denominator, b.denominator)) return false;
    *product = (fraction){size_multiply(a.numerator, b.numerator), size_multiply(a.denominator, b.denominator), 0};
    return true;
}

static bool apply_binary(const ir_node *node, fraction a, fraction b, fraction *result) {
    if (ir_is(node, "Add") || ir_is(node, "ReduceSum")) return add(a, b, result);
    if (ir_is(node, "Sub")) return add(a, (fraction){size_negate(b.numerator), b.denominator, b.roundings}, result);
    if (ir_is(node, "Mul") || ir_is(node, "ReduceProd")) return multiply(a, b, result);
    if (ir_is(node, "Div") && ir_dtype_is_float(node->outputs[0]->type.dtype))
        return size_low(b.numerator) > 0 && multiply(a, (fraction){b.denominator, b.numerator, b.roundings}, result);
    *result = whole(size_of(0));
    return is_whole(&a) && is_whole(&b) && apply_to_sizes(node, a.numerator, b.numerator, &result->numerator);
}

static bool apply_cast(ir_dtype to, fraction x, fraction *result) {
    if (ir_dtype_is_float(to)) return *result = x, !x.roundings;
    if (to == IR_BOOL) return *result = whole(is_different(x.numerator, size_of(0))), true;
    return *result = whole(is_whole(&x) ? x.numerator : divide_truncating(x.numerator, x.denominator)), true;
}

static bool apply_unary(const ir_node *node, fraction x, fraction *result) {
    if (ir_is(node, "Cast")) return apply_cast(node->outputs[0]->type.dtype, x, result);
    if (ir_is(node, "Floor")) return *result = whole(size_divide(x.numerator, x.denominator)), true;
    if (ir_is(node, "Ceil")) return *result = whole(size_divide_up(x.numerator, x.denominator)), true;
    if (ir_is(node, "Not")) return *result = whole(opposite(x.numerator)), true;
    *result = x;
    if (magnitude(x.numerator) >= (double)ROOM) return false;
    if (ir_is(node, "Neg")) return result->numerator = size_negate(x.numerator), true;
    if (ir_is(node, "Abs")) return result->numerator = size_max(x.numerator, size_negate(x.numerator)), true;
    if (ir_is(node, "Relu")) return result->numerator = size_max(x.numerator, size_of(0)), true;
    return ir_is(node, "Max") || ir_is(node, "Min");
}

static bool apply_where(const fraction *operands, fraction *result) {
    ir_size condition = operands[0].numerator, a = operands[1].numerator, b = operands[2].numerator;
    if (size_is_constant(condition)) return *result = operands[condition.constant ? 1 : 2], true;
    if (!is_whole(&operands[1]) || !is_whole(&operands[2])) return false;
    if (magnitude(a) >= (double)ROOM || magnitude(b) >= (double)ROOM) return false;
    return *result = whole(size_add(b, size_multiply(condition, size_subtract(a, b)))), true;
}

static bool apply_clip(const ir_node *node, const fraction *operands, fraction *result) {
    for (int i = 0; i < node->input_count; i++)
        if (ir_input(node, i) && !is_whole(&operands[i])) return false;
    *result = operands[0];
    if (ir_input(node, 1)) result->numerator = size_max(result->numerator, operands[1].numerator);
    if (ir_input(node, 2)) result->numerator = size_min(result->numerator, operands[2].numerator);
    return true;
}

/* Takes the operands from left to right. */
static bool apply_in_turn(const ir_node *node, int64_t count, const fraction *operands, fraction *result) {
    *result = operands[0];
    for (int64_t i = 1; i < count; i++)
        if (!apply_binary(node, *result, operands[i], result) || !settle(result, node->outputs[0]->type.dtype))
            return false;
    return true;
}

static bool apply(const ir_node *node, const fraction *operands, fraction *result) {
    if (ir_is(node, "Where")) return apply_where(operands, result);
    if (ir_is(node, "Clip")) return apply_clip(node, operands, result);
    if (node->input_count > 1) return apply_in_turn(node, node->input_count, operands, result);
    return apply_unary(node, operands[0], result) && settle(result, node->outputs[0]->type.dtype);
}

static int64_t count_of(const ir_value *value) {
    return ir_type_count(&value->type).constant;
}

static bool is_small(const ir_value *value) {
    return ir_type_is_static(&value->type) && count_of(value) <= MOST_ELEMENTS;
}

/* A tensor of the value's shape that holds first, first + 1, ... */
static ir_tensor positions(ir_context *context, const ir_value *value, int64_t first) {
    ir_type type = value->type;
    type.dtype = IR_INT64;
    ir_tensor tensor = ir_tensor_create(context, &type);
    for (int64_t i = 0, count = count_of(value); i < count; i++) ir_tensor_set_integer(&tensor, i, first + i);
    return tensor;
}

static const fraction *trace(tracer *state, const ir_value *value);

static const fraction *trace_elementwise(tracer *state, const ir_node *node) {
    int count = node->input_count;
    const fraction *inputs[MOST_STEPS] = {0};
    for (int i = 0; i < count; i++) {
        if (!ir_input(node, i)) continue;
        inputs[i] = trace(state, ir_input(node, i));
        if (!inputs[i]) return NULL;
    }
    ir_context *context = state->context;
    const ir_value *result = node->outputs[0];
    fraction *operands = IR_NEW_ARRAY(context, fraction, count_of(result) * count);
    for (int i = 0; i < count; i++) {
        if (!inputs[i]) continue;
        ir_tensor own = positions(context, ir_input(node, i), 0);
        ir_tensor spread = ir_tensor_expand(context, &own, &result->type);
        for (int64_t j = 0; j < count_of(result); j++)
            operands[j * count + i] = inputs[i][ir_tensor_get_integer(&spread, j)];
    }
    fraction *elements = IR_NEW_ARRAY(context, fraction, count_of(result));
    for (int64_t j = 0; j < count_of(result); j++)
        if (!apply(node, &operands[j * count], &elements[j])) return NULL;
    return elements;
}

static const fraction *trace_reduction(tracer *state, const ir_node *node) {
    const ir_value *input = ir_input(node, 0);
    if (count_of(node->outputs[0]) != 1 || ir_dtype_is_float(input->type.dtype)) return NULL;
    const fraction *operands = trace(state, input);
    if (!operands || count_of(input) == 0) return NULL;
    fraction *result = IR_NEW(state->context, fraction);
    return apply_in_turn(node, count_of(input), operands, result) ? result : NULL;
}

/* Runs the operator on the elements' positions, to see where each goes. */
static const fraction *trace_move(tracer *state, const ir_node *node) {
    ir_context *context = state->context;
    int moved = ir_is(node, "Concat") ? node->input_count : 1;
    for (int i = moved; i < node->input_count; i++)
        if (!ir_input(node, i)->data) return NULL;
    IR_LIST(fraction) pool = {0};
    IR_LIST(ir_tensor) inputs = {0};
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        const fraction *elements = i < moved ? trace(state, input) : NULL;
        if (i < moved && !elements) return NULL;
        IR_PUSH(context, inputs, elements ? positions(context, input, pool.count) : ir_tensor_of(input));
        for (int64_t j = 0; elements && j < count_of(input); j++) IR_PUSH(context, pool, elements[j]);
    }
    ir_tensor sources = positions(context, node->outputs[0], 0);
    node->op->evaluate(context, node, inputs.items, &sources);
    fraction *elements = IR_NEW_ARRAY(context, fraction, count_of(node->outputs[0]));
    for (int64_t j = 0; j < count_of(node->outputs[0]); j++)
        elements[j] = pool.items[ir_tensor_get_integer(&sources, j)];
    return elements;
}

static const fraction *trace_known(ir_context *context, const ir_value *value) {
    fraction *elements = IR_NEW_ARRAY(context, fraction, count_of(value));
    for (int64_t i = 0; i < count_of(value); i++) {
        if (!ir_dtype_is_float(value->type.dtype))
            elements[i] = whole(ir_known_size(value, i));
        else if (!fraction_of_float(ir_constant_number(value, i), &elements[i]))
            return NULL;
    }
    return elements;
}

/* The value's elements, or NULL if any of them cannot be followed. */
static const fraction *trace(tracer *state, const ir_value *value) {
    if (!is_small(value) || value->type.dtype == IR_UINT64) return NULL;
    if (ir_is_known(value)) return trace_known(state->context, value);
    const ir_node *node = value->producer;
    if (!node || --state->steps_left < 0) return NULL;
    if (ir_has_class(node, IR_CLASS_VIEW) || ir_is(node, "Concat") || ir_is(node, "Gather"))
        return trace_move(state, node);
    if (ir_has_class(node, IR_CLASS_REDUCTION)) return trace_reduction(state, node);
    bool is_elementwise = ir_has_class(node, IR_CLASS_ELEMENTWISE) && node->input_count <= MOST_STEPS;
    return is_elementwise ? trace_elementwise(state, node) : NULL;
}

/* Whether a size that is chosen at run time is among what the value is computed from, within a few steps, and nothing
 * else that is unknown. It allocates nothing, so that other small tensors cost little. */
static bool is_made_of_sizes(const ir_value *value, int *steps_left, bool *has_sizes) {
    *has_sizes |= value->sizes != NULL;
    if (ir_is_known(value)) return true;
    if (!value->producer || !is_small(value) || --*steps_left < 0) return false;
    for (int i = 0; i < value->producer->input_count; i++) {
        const ir_value *input = ir_input(value->producer, i);
        if (input && !is_made_of_sizes(input, steps_left, has_sizes)) return false;
    }
    return true;
}

ir_value *ir_fold_sizes(ir_builder *builder, ir_node *node) {
    const ir_value *result = node->outputs[0];
    int steps_left = MOST_STEPS;
    bool has_sizes = false;
    if (!is_made_of_sizes(result, &steps_left, &has_sizes) || !has_sizes) return NULL;
    const fraction *elements = trace(&(tracer){builder->context, MOST_STEPS}, result);
    if (!elements) return NULL;
    bool holds_sizes = result->type.dtype == IR_INT64 || result->type.dtype == IR_INT32;
    ir_size *sizes = IR_NEW_ARRAY(builder->context, ir_size, count_of(result));
    ir_tensor numbers = ir_tensor_create(builder->context, &result->type);
    for (int64_t i = 0; i < count_of(result); i++) {
        fraction x = elements[i];
        sizes[i] = x.numerator;
        if (holds_sizes) continue;
        if (!size_is_constant(x.numerator) || !size_is_constant(x.denominator) || x.roundings > 1) return NULL;
        ir_tensor_set(&numbers, i, (double)x.numerator.constant / (double)x.denominator.constant);
    }
    return holds_sizes ? ir_size_tensor(builder->context, &result->type, sizes)
                       : ir_constant(builder->context, &result->type, numbers.data);
}

bool ir_as_fraction(ir_context *context, const ir_value *value, ir_size *numerator, ir_size *denominator) {
    const fraction *element = trace(&(tracer){context, MOST_STEPS}, value);
    if (!element || count_of(value) != 1) return false;
    *numerator = element->numerator;
    *denominator = element->denominator;
    return true;
}

bool ir_as_size(ir_context *context, const ir_value *value, ir_size *size) {
    ir_size numerator, denominator;
    if (!ir_as_fraction(context, value, &numerator, &denominator) || !size_is(denominator, 1)) return false;
    *size = numerator;
    return true;
}
