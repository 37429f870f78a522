/* Operators that make each element from the same element of their broadcast inputs.
 *
 * Integer arithmetic wraps, and division by zero gives 0. Max, Min, Relu and Clip pass a NaN on. */
#include <inttypes.h>
#include <math.h>

#include "ir/eval/symbolic.h"
#include "ir/infer.h"

/* What a formula needs besides its operands. */
typedef struct {
    double first, second; /* the node's attributes, in the operator's order; a string as its place among the choices */
    bool is_unsigned;
    int bits;
} settings;

typedef struct {
    unsigned dtypes;
    double (*on_floats)(double a, double b, const settings *with);
    int64_t (*on_integers)(int64_t a, int64_t b, const settings *with);
    bool gives_bool;
    const char *const *choices; /* of its string attribute */
} formula;

#define ON_FLOATS(name, expression)                                                                                    \
    static double name##_floats(double a, double b, const settings *with) {                                            \
        (void)b, (void)with;                                                                                           \
        return (expression);                                                                                           \
    }
#define ON_INTEGERS(name, expression)                                                                                  \
    static int64_t name##_integers(int64_t a, int64_t b, const settings *with) {                                       \
        (void)b, (void)with;                                                                                           \
        return (int64_t)(expression);                                                                                  \
    }

static double clamp(double x, double low, double high) {
    double raised = x < low ? low : x;
    return raised > high ? high : raised;
}

static double logistic(double x) {
    return 1 / (1 + exp(-x));
}

static double soft_plus(double x) {
    return x > 0 ? x + log1p(exp(-x)) : log1p(exp(x));
}

static double gaussian_gate(double x, bool by_tanh) {
    return by_tanh ? logistic(2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)) : erfc(-x / sqrt(2)) / 2;
}

static double floored_remainder(double a, double b) {
    double remainder = fmod(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

static bool is_below(int64_t a, int64_t b, const settings *with) {
    return with->is_unsigned ? (uint64_t)a < (uint64_t)b : a < b;
}

static uint64_t quotient(int64_t a, int64_t b, const settings *with) {
    if (b == 0) return 0;
    if (with->is_unsigned) return (uint64_t)a / (uint64_t)b;
    return b == -1 ? 0 - (uint64_t)a : (uint64_t)(a / b);
}

static int64_t modulus(int64_t a, int64_t b, const settings *with) {
    int64_t remainder = b == 0 ? 0 : (int64_t)((uint64_t)a - quotient(a, b, with) * (uint64_t)b);
    bool takes_divisors_sign = with->first == 0 && !with->is_unsigned;
    return takes_divisors_sign && remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

static uint64_t power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    uint64_t result = 1, square = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, square *= square)
        if (bits & 1) result *= square;
    return result;
}

static uint64_t shifted(int64_t a, int64_t b, const settings *with) {
    bool is_left = with->first == 0;
    uint64_t fill = !is_left && is_below(a, 0, with) ? UINT64_MAX : 0;
    if (b < 0 || b >= with->bits) return fill;
    return is_left ? (uint64_t)a << b : (((uint64_t)a ^ fill) >> b) ^ fill;
}

/* clang-format off */
ON_FLOATS(abs, fabs(a))                     ON_INTEGERS(abs, is_below(a, 0, with) ? 0 - (uint64_t)a : (uint64_t)a)
ON_FLOATS(neg, -a)                          ON_INTEGERS(neg, 0 - (uint64_t)a)
ON_FLOATS(sign, a > 0 ? 1 : a < 0 ? -1 : a) ON_INTEGERS(sign, is_below(a, 0, with) ? -1 : a != 0)
ON_FLOATS(relu, a < 0 ? 0 : a)              ON_INTEGERS(relu, is_below(a, 0, with) ? 0 : a)
ON_FLOATS(add, a + b)                       ON_INTEGERS(add, (uint64_t)a + (uint64_t)b)
ON_FLOATS(sub, a - b)                       ON_INTEGERS(sub, (uint64_t)a - (uint64_t)b)
ON_FLOATS(mul, (a) * (b))                   ON_INTEGERS(mul, (uint64_t)a * (uint64_t)b)
ON_FLOATS(div, a / b)                       ON_INTEGERS(div, quotient(a, b, with))
ON_FLOATS(pow, pow(a, b))                   ON_INTEGERS(pow, power(a, b))
ON_FLOATS(prelu, a < 0 ? a * b : a)         ON_INTEGERS(prelu, (uint64_t)a * (is_below(a, 0, with) ? (uint64_t)b : 1))
ON_FLOATS(max, a < b || isnan(b) ? b : a)   ON_INTEGERS(max, is_below(a, b, with) ? b : a)
ON_FLOATS(min, b < a || isnan(b) ? b : a)   ON_INTEGERS(min, is_below(b, a, with) ? b : a)
ON_FLOATS(equal, a == b)                    ON_INTEGERS(equal, a == b)
ON_FLOATS(less, a < b)                      ON_INTEGERS(less, is_below(a, b, with))
ON_FLOATS(greater, a > b)                   ON_INTEGERS(greater, is_below(b, a, with))
ON_FLOATS(at_most, a <= b)                  ON_INTEGERS(at_most, !is_below(b, a, with))
ON_FLOATS(at_least, a >= b)                 ON_INTEGERS(at_least, !is_below(a, b, with))
ON_FLOATS(mod, with->first != 0 ? fmod(a, b) : floored_remainder(a, b)) ON_INTEGERS(mod, modulus(a, b, with))

ON_FLOATS(floor, floor(a))  ON_FLOATS(ceil, ceil(a))    ON_FLOATS(round, rint(a))   ON_FLOATS(reciprocal, 1 / a)
ON_FLOATS(sqrt, sqrt(a))    ON_FLOATS(exp, exp(a))      ON_FLOATS(log, log(a))      ON_FLOATS(erf, erf(a))
ON_FLOATS(sin, sin(a))      ON_FLOATS(cos, cos(a))      ON_FLOATS(tan, tan(a))
ON_FLOATS(asin, asin(a))    ON_FLOATS(acos, acos(a))    ON_FLOATS(atan, atan(a))
ON_FLOATS(sinh, sinh(a))    ON_FLOATS(cosh, cosh(a))    ON_FLOATS(tanh, tanh(a))
ON_FLOATS(asinh, asinh(a))  ON_FLOATS(acosh, acosh(a))  ON_FLOATS(atanh, atanh(a))

ON_FLOATS(sigmoid, logistic(a))
ON_FLOATS(softplus, soft_plus(a))
ON_FLOATS(mish, tanh(soft_plus(a)) * a)
ON_FLOATS(swish, logistic(with->first * a) * a)
ON_FLOATS(gelu, gaussian_gate(a, with->first != 0) * a)
ON_FLOATS(leaky_relu, a < 0 ? with->first * a : a)
ON_FLOATS(elu, a < 0 ? with->first * expm1(a) : a)
ON_FLOATS(hard_sigmoid, clamp(with->first * a + with->second, 0, 1))
ON_FLOATS(hard_swish, clamp(a / 6 + 0.5, 0, 1) * a)
ON_FLOATS(is_nan, isnan(a) != 0)
ON_FLOATS(is_inf, isinf(a) && (a < 0 ? with->first : with->second) != 0)

ON_INTEGERS(negation, !a)   ON_INTEGERS(complement, ~a) ON_INTEGERS(shift, shifted(a, b, with))
ON_INTEGERS(both, (a) & b)  ON_INTEGERS(either, a | b)  ON_INTEGERS(one_of, a ^ b)

static settings settings_of(ir_context *context, const ir_node *node) {
    /* clang-format on */
    const formula *rule = node->op->detail;
    double numbers[2] = {0};
    for (int i = 0; node->op->attributes && i < IR_COUNT(numbers) && node->op->attributes[i].name; i++) {
        const ir_attribute_spec *spec = &node->op->attributes[i];
        numbers[i] = spec->kind == IR_FLOAT ? ir_float(node, spec->name)
                     : spec->kind == IR_INT ? (double)ir_int(node, spec->name)
                                            : ir_check_choice(context, node, spec->name, rule->choices);
    }
    ir_dtype dtype = ir_input_type(node, 0)->dtype;
    return (settings){numbers[0], numbers[1], !ir_dtype_is_signed(dtype), 8 * ir_dtype_bytes(dtype)};
}

static void infer_formula(ir_builder *builder, ir_node *node) {
    const formula *rule = node->op->detail;
    for (int i = 0; i < node->input_count; i++) {
        ir_check_dtype(builder, node, i, rule->dtypes);
        if (!ir_is(node, "Pow")) ir_check_same_dtype(builder, node, 0, i);
    }
    (void)settings_of(builder->context, node);
    ir_broadcast_all(builder, node, rule->gives_bool ? IR_BOOL : ir_input_type(node, 0)->dtype);
}

/* The tensor with the result's shape. Give it back with release_spread. */
static ir_tensor spread(ir_context *context, const ir_tensor *tensor, const ir_tensor *result) {
    return ir_tensor_count(tensor) == ir_tensor_count(result) ? *tensor
                                                              : ir_tensor_expand(context, tensor, &result->type);
}

static void release_spread(ir_context *context, ir_tensor *copy, const ir_tensor *original) {
    if (copy->data != original->data) ir_tensor_release(context, copy);
}

static void apply(ir_context *context, const formula *rule, const settings *with, const ir_tensor *left,
                  const ir_tensor *right, ir_tensor *result) {
    ir_tensor a = spread(context, left, result), b = spread(context, right, result);
    int64_t count = ir_tensor_count(result);
    if (a.type.dtype == IR_FLOAT32 && b.type.dtype == IR_FLOAT32 && result->type.dtype == IR_FLOAT32) {
        const float *as = a.data, *bs = b.data;
        for (int64_t i = 0; i < count; i++) ((float *)result->data)[i] = (float)rule->on_floats(as[i], bs[i], with);
    } else if (!rule->on_integers || ir_dtype_is_float(a.type.dtype) || ir_dtype_is_float(b.type.dtype)) {
        for (int64_t i = 0; i < count; i++)
            ir_tensor_set(result, i, rule->on_floats(ir_tensor_get(&a, i), ir_tensor_get(&b, i), with));
    } else {
        for (int64_t i = 0; i < count; i++)
            ir_tensor_set_integer(result, i,
                                  rule->on_integers(ir_tensor_get_integer(&a, i), ir_tensor_get_integer(&b, i), with));
    }
    release_spread(context, &a, left);
    release_spread(context, &b, right);
}

static void evaluate_formula(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    settings with = settings_of(context, node);
    apply(context, node->op->detail, &with, &inputs[0], &inputs[node->input_count > 1], outputs);
    for (int i = 2; i < node->input_count; i++) apply(context, node->op->detail, &with, outputs, &inputs[i], outputs);
}

static const formula maximum = {IR_NUMBER_TYPES, max_floats, .on_integers = max_integers};
static const formula minimum = {IR_NUMBER_TYPES, min_floats, .on_integers = min_integers};

static void infer_clip(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, IR_NUMBER_TYPES);
    for (int i = 1; i < node->input_count; i++) {
        ir_check_same_dtype(builder, node, 0, i);
        ir_infer_scalar(builder, node, i);
    }
    node->outputs[0]->type = *ir_input_type(node, 0);
}

static void evaluate_clip(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    settings with = settings_of(context, node);
    ir_tensor_cast_into(outputs, &inputs[0]);
    if (ir_input(node, 1)) apply(context, &maximum, &with, outputs, &inputs[1], outputs);
    if (ir_input(node, 2)) apply(context, &minimum, &with, outputs, &inputs[2], outputs);
}

static void infer_where(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, IR_BOOL_TYPES);
    ir_check_same_dtype(builder, node, 1, 2);
    ir_broadcast_all(builder, node, ir_input_type(node, 1)->dtype);
}

static void evaluate_where(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)node;
    ir_tensor condition = spread(context, &inputs[0], outputs), chosen = spread(context, &inputs[1], outputs);
    ir_tensor_expand_into(outputs, &inputs[2]);
    for (int64_t i = 0, count = ir_tensor_count(outputs); i < count; i++)
        if (ir_tensor_get_integer(&condition, i)) ir_tensor_copy(outputs, i, &chosen, i, 1);
    release_spread(context, &condition, &inputs[0]);
    release_spread(context, &chosen, &inputs[1]);
}

static void infer_cast(ir_builder *builder, ir_node *node) {
    int64_t to = ir_int(node, "to");
    if (!ir_dtype_is_supported(to))
        ir_node_fail(builder->context, node,
                     "element type %" PRId64 " is not supported: strings, complex numbers, 8-bit floats and types of "
                     "under 8 bits are left out",
                     to);
    ir_broadcast_all(builder, node, (ir_dtype)to);
}

static void evaluate_cast(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context, (void)node;
    ir_tensor_cast_into(outputs, inputs);
}

#define ROW(op, operands, more_classes)                                                                                \
    .name = (op), .inputs = (operands), .classes = IR_CLASS_ELEMENTWISE | (more_classes), .fold = ir_fold_sizes
#define FORMULA(...) .infer = infer_formula, .evaluate = evaluate_formula, .detail = (&(const formula){__VA_ARGS__})

#define UNARY(op) ROW(op, "x", 0)
#define BINARY(op) ROW(op, "a b", 0)
#define COMMUTATIVE(op) ROW(op, "a b", IR_CLASS_COMMUTATIVE)

#define FLOATS(name) FORMULA(IR_FLOAT_TYPES, .on_floats = name##_floats)
#define NUMBERS(name) FORMULA(IR_NUMBER_TYPES, name##_floats, .on_integers = name##_integers)
#define INTEGERS(name) FORMULA(IR_INTEGER_TYPES, .on_integers = name##_integers)
#define BOOLS(name) FORMULA(IR_BOOL_TYPES, .on_integers = name##_integers)
#define COMPARES(name) FORMULA(IR_ALL_TYPES, name##_floats, name##_integers, .gives_bool = true)
#define ALPHA(value) .attributes = IR_ATTRIBUTES({"alpha", IR_FLOAT, .number = (value)})

const ir_op ir_elementwise_ops[] = {
    {UNARY("Abs"), NUMBERS(abs)},
    {UNARY("Neg"), NUMBERS(neg)},
    {UNARY("Sign"), NUMBERS(sign)},
    {UNARY("Floor"), FLOATS(floor)},
    {UNARY("Ceil"), FLOATS(ceil)},
    {UNARY("Round"), FLOATS(round)},
    {UNARY("Reciprocal"), FLOATS(reciprocal)},
    {UNARY("Sqrt"), FLOATS(sqrt)},
    {UNARY("Exp"), FLOATS(exp)},
    {UNARY("Log"), FLOATS(log)},
    {UNARY("Erf"), FLOATS(erf)},
    {UNARY("Sin"), FLOATS(sin)},
    {UNARY("Cos"), FLOATS(cos)},
    {UNARY("Tan"), FLOATS(tan)},
    {UNARY("Asin"), FLOATS(asin)},
    {UNARY("Acos"), FLOATS(acos)},
    {UNARY("Atan"), FLOATS(atan)},
    {UNARY("Sinh"), FLOATS(sinh)},
    {UNARY("Cosh"), FLOATS(cosh)},
    {UNARY("Tanh"), FLOATS(tanh)},
    {UNARY("Asinh"), FLOATS(asinh)},
    {UNARY("Acosh"), FLOATS(acosh)},
    {UNARY("Atanh"), FLOATS(atanh)},

    {UNARY("Relu"), NUMBERS(relu)},
    {UNARY("LeakyRelu"), FLOATS(leaky_relu), ALPHA(0.01)},
    {UNARY("Elu"), FLOATS(elu), ALPHA(1)},
    {UNARY("Sigmoid"), FLOATS(sigmoid)},
    {UNARY("HardSigmoid"), FLOATS(hard_sigmoid),
     .attributes = IR_ATTRIBUTES({"alpha", IR_FLOAT, .number = 0.2}, {"beta", IR_FLOAT, .number = 0.5})},
    {UNARY("HardSwish"), FLOATS(hard_swish)},
    {UNARY("Swish"), FLOATS(swish), ALPHA(1)},
    {UNARY("Gelu"), FORMULA(IR_FLOAT_TYPES, gelu_floats, .choices = (const char *const[]){"none", "tanh", NULL}),
     .attributes = IR_ATTRIBUTES({"approximate", IR_STRING, .text = "none"})},
    {UNARY("Mish"), FLOATS(mish)},
    {UNARY("Softplus"), FLOATS(softplus)},
    {ROW("PRelu", "x slope", 0), NUMBERS(prelu)},
    {ROW("Clip", "x min? max?", 0), .infer = infer_clip, .evaluate = evaluate_clip},

    {COMMUTATIVE("Add"), NUMBERS(add)},
    {BINARY("Sub"), NUMBERS(sub)},
    {COMMUTATIVE("Mul"), NUMBERS(mul)},
    {BINARY("Div"), NUMBERS(div)},
    {BINARY("Mod"), NUMBERS(mod), .attributes = IR_ATTRIBUTES({"fmod", IR_INT, .number = 0})},
    {BINARY("Pow"), NUMBERS(pow)},
    {ROW("Max", "values...", IR_CLASS_COMMUTATIVE), NUMBERS(max)},
    {ROW("Min", "values...", IR_CLASS_COMMUTATIVE), NUMBERS(min)},

    {COMMUTATIVE("Equal"), COMPARES(equal)},
    {BINARY("Less"), COMPARES(less)},
    {BINARY("Greater"), COMPARES(greater)},
    {BINARY("LessOrEqual"), COMPARES(at_most)},
    {BINARY("GreaterOrEqual"), COMPARES(at_least)},
    {UNARY("IsNaN"), FORMULA(IR_FLOAT_TYPES, is_nan_floats, .gives_bool = true)},
    {UNARY("IsInf"), FORMULA(IR_FLOAT_TYPES, is_inf_floats, .gives_bool = true),
     .attributes = IR_ATTRIBUTES({"detect_negative", IR_INT, .number = 1}, {"detect_positive", IR_INT, .number = 1})},

    {UNARY("Not"), BOOLS(negation)},
    {COMMUTATIVE("And"), BOOLS(both)},
    {COMMUTATIVE("Or"), BOOLS(either)},
    {COMMUTATIVE("Xor"), BOOLS(one_of)},
    {UNARY("BitwiseNot"), INTEGERS(complement)},
    {COMMUTATIVE("BitwiseAnd"), INTEGERS(both)},
    {COMMUTATIVE("BitwiseOr"), INTEGERS(either)},
    {COMMUTATIVE("BitwiseXor"), INTEGERS(one_of)},
    {BINARY("BitShift"),
     FORMULA(IR_INTEGER_TYPES, .on_integers = shift_integers, .choices = (const char *const[]){"LEFT", "RIGHT", NULL}),
     .attributes = IR_ATTRIBUTES({"direction", IR_STRING, .required = true})},

    {ROW("Where", "condition a b", 0), .infer = infer_where, .evaluate = evaluate_where},
    {UNARY("Cast"), .infer = infer_cast, .evaluate = evaluate_cast,
     .attributes = IR_ATTRIBUTES({"to", IR_INT, .required = true})},
    {0},
};
