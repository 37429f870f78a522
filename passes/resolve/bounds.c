/* Interval arithmetic on the elements of tensors, to bound the sizes that a model computes. A bound that is too tight
 * would cost a status, never a wrong answer. */
#include <math.h>

#include "passes/resolve/resolver.h"

enum { MOST_STEPS = 64, MOST_KNOWN_ELEMENTS = 256 };

typedef resolve_interval interval;

static const interval anything = {-INFINITY, INFINITY};

static interval hull(interval a, interval b) {
    return (interval){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static interval of_size(ir_size size) {
    return (interval){(double)size_low(size), (double)size_high(size)};
}

static interval of_known(const ir_value *value) {
    int64_t count = ir_type_count(&value->type).constant;
    if (count > MOST_KNOWN_ELEMENTS) return anything;
    interval all = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < count; i++) {
        double number = value->data ? ir_constant_number(value, i) : 0;
        all = hull(all, value->data ? (interval){number, number} : of_size(ir_known_size(value, i)));
    }
    return all;
}

/* fmin and fmax pass over the NaN of zero times infinity. */
static interval product(interval a, interval b) {
    double p = a.low * b.low, q = a.low * b.high, r = a.high * b.low, s = a.high * b.high;
    return (interval){fmin(fmin(p, q), fmin(r, s)), fmax(fmax(p, q), fmax(r, s))};
}

static interval of_binary(const ir_node *node, interval a, interval b) {
    if (ir_is(node, "Add")) return (interval){a.low + b.low, a.high + b.high};
    if (ir_is(node, "Sub")) return (interval){a.low - b.high, a.high - b.low};
    if (ir_is(node, "Mul")) return product(a, b);
    if (ir_is(node, "Div") && (b.low > 0 || b.high < 0)) return product(a, (interval){1 / b.high, 1 / b.low});
    if (ir_is(node, "Min")) return (interval){fmin(a.low, b.low), fmin(a.high, b.high)};
    if (ir_is(node, "Max")) return (interval){fmax(a.low, b.low), fmax(a.high, b.high)};
    if (ir_is(node, "Pow") && a.low >= 0 && b.low == b.high && b.low > 0)
        return (interval){pow(a.low, b.low), pow(a.high, b.low)};
    return ir_is(node, "Concat") ? hull(a, b) : anything;
}

static bool picks_elements(const ir_node *node) {
    return ir_has_class(node, IR_CLASS_VIEW) || ir_is(node, "Gather") || ir_is(node, "ReduceMax") ||
           ir_is(node, "ReduceMin");
}

static bool may_wrap(ir_dtype dtype) {
    return !ir_dtype_is_float(dtype) && !ir_dtype_is_signed(dtype);
}

static interval of_unary(const ir_node *node, interval x) {
    if (ir_is(node, "Cast")) return may_wrap(node->outputs[0]->type.dtype) && x.low < 0 ? anything : x;
    if (picks_elements(node)) return x;
    if (ir_is(node, "Floor") || ir_is(node, "Ceil") || ir_is(node, "Round"))
        return (interval){floor(x.low), ceil(x.high)};
    if (ir_is(node, "Neg")) return (interval){-x.high, -x.low};
    if (ir_is(node, "Relu")) return (interval){fmax(x.low, 0), fmax(x.high, 0)};
    if (ir_is(node, "Sqrt")) return (interval){sqrt(fmax(x.low, 0)), sqrt(fmax(x.high, 0))};
    if (!ir_is(node, "ReduceSum")) return anything;
    ir_size terms = size_divide(ir_type_count(ir_input_type(node, 0)), ir_type_count(&node->outputs[0]->type));
    return product(x, of_size(terms));
}

static interval of_value(const ir_value *value, int *steps_left);

static interval of_node(const ir_node *node, int *steps_left) {
    if (ir_is(node, "Where"))
        return hull(of_value(ir_input(node, 1), steps_left), of_value(ir_input(node, 2), steps_left));
    interval x = of_value(ir_input(node, 0), steps_left);
    if (ir_is(node, "Clip")) {
        interval floors = ir_input(node, 1) ? of_value(ir_input(node, 1), steps_left) : (interval){x.low, x.low};
        interval caps = of_value(ir_input(node, 2), steps_left);
        double cap = ir_input(node, 2) ? caps.low : INFINITY;
        return (interval){fmin(fmax(x.low, floors.low), cap), fmin(fmax(x.high, floors.high), caps.high)};
    }
    if (node->input_count == 1 || picks_elements(node) || ir_has_class(node, IR_CLASS_REDUCTION))
        return of_unary(node, x);
    for (int i = 1; i < node->input_count; i++) x = of_binary(node, x, of_value(ir_input(node, i), steps_left));
    return x;
}

static interval of_value(const ir_value *value, int *steps_left) {
    if (!value) return anything;
    if (value->type.dtype == IR_BOOL) return (interval){0, 1};
    if (ir_is_known(value)) return of_known(value);
    if (!value->producer || value->producer->input_count == 0 || --*steps_left < 0) return anything;
    interval x = of_node(value->producer, steps_left);
    return ir_dtype_is_float(value->type.dtype) ? x : (interval){floor(x.low), ceil(x.high)};
}

resolve_interval resolve_bounds(const ir_value *value) {
    return of_value(value, &(int){MOST_STEPS});
}
