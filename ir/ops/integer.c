/* The operators that quantised models run on. Their integer results are defined to the bit, for every target. */
#include "runtime_min/ops/integer.h"

#include <math.h>

#include "ir/base/numbers.h"
#include "ir/ops/product.h"
#include "ir/ops/windows.h"

enum { BYTE_TYPES = 1 << IR_INT8 | 1 << IR_UINT8, BYTE_VALUES = 256 };

static int64_t clamp(int64_t x, int64_t low, int64_t high) {
    return ir_min(ir_max(x, low), high);
}

static int64_t saturate(int64_t x, ir_dtype dtype) {
    return dtype == IR_INT8 ? clamp(x, INT8_MIN, INT8_MAX) : clamp(x, 0, UINT8_MAX);
}

/* Rounds down. */
static int64_t shift_right(int64_t x, int64_t bits) {
    return x < 0 ? ~(~x >> bits) : x >> bits;
}

static void check_range(ir_builder *builder, const ir_node *node, const char *name, int low, int high) {
    if (ir_int(node, name) < low || ir_int(node, name) > high)
        ir_node_fail(builder->context, node, "%s must be from %d to %d", name, low, high);
}

static ir_dtype result_dtype(ir_builder *builder, const ir_node *node, unsigned dtypes) {
    check_range(builder, node, "to", 1, IR_INT32);
    if (!(dtypes >> ir_int(node, "to") & 1)) ir_node_fail(builder->context, node, "it cannot give that element type");
    return (ir_dtype)ir_int(node, "to");
}

static void check_limits(ir_builder *builder, const ir_node *node) {
    check_range(builder, node, "low", INT8_MIN, UINT8_MAX);
    check_range(builder, node, "high", INT8_MIN, UINT8_MAX);
}

static void set_limited(const ir_node *node, ir_tensor *result, int64_t index, int64_t level) {
    int64_t low = ir_int(node, "low"), high = ir_int(node, "high");
    ir_tensor_set_integer(result, index, saturate(clamp(level, low, high), result->type.dtype));
}

static void check_table(ir_builder *builder, const ir_node *node, int input, unsigned dtypes, ir_size count) {
    ir_check_dtype(builder, node, input, dtypes);
    ir_check_rank(builder, node, input, 1, 1);
    if (ir_constant_input(builder, node, input))
        ir_unify(builder, node, ir_input_type(node, input)->dims[0], count, "the length of a table and that needed");
}

/* Calls make(node, operands, result, index) for each element, with the inputs broadcast. */
static void map_elements(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *result,
                         void (*make)(const ir_node *, const double *, ir_tensor *, int64_t)) {
    ir_tensor spread[3];
    for (int i = 0; i < node->input_count; i++) spread[i] = ir_tensor_expand(context, &inputs[i], &result->type);
    for (int64_t index = 0, count = ir_tensor_count(result); index < count; index++) {
        double operands[IR_COUNT(spread)];
        for (int i = 0; i < node->input_count; i++) operands[i] = ir_tensor_get(&spread[i], index);
        make(node, operands, result, index);
    }
    for (int i = 0; i < node->input_count; i++) ir_tensor_release(context, &spread[i]);
}

enum { SCALE = 1, ZERO };

static void infer_quantize(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, 1 << IR_FLOAT32);
    ir_check_dtype(builder, node, SCALE, 1 << IR_FLOAT32);
    ir_check_dtype(builder, node, ZERO, BYTE_TYPES);
    ir_broadcast_all(builder, node, ir_input_type(node, ZERO)->dtype);
}

static void quantize(const ir_node *node, const double *operands, ir_tensor *result, int64_t index) {
    (void)node;
    double steps = fmin(fmax(rint((double)(float)(operands[0] / operands[SCALE])), -BYTE_VALUES), BYTE_VALUES);
    ir_tensor_set_integer(result, index, saturate((int64_t)(steps + operands[ZERO]), result->type.dtype));
}

static void evaluate_quantize(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    map_elements(context, node, inputs, outputs, quantize);
}

static void infer_dequantize(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, BYTE_TYPES);
    ir_check_dtype(builder, node, SCALE, 1 << IR_FLOAT32);
    ir_check_same_dtype(builder, node, 0, ZERO);
    ir_broadcast_all(builder, node, IR_FLOAT32);
}

static void dequantize(const ir_node *node, const double *operands, ir_tensor *result, int64_t index) {
    (void)node;
    ir_tensor_set(result, index, (operands[0] - operands[ZERO]) * operands[SCALE]);
}

static void evaluate_dequantize(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    map_elements(context, node, inputs, outputs, dequantize);
}

static void infer_arithmetic(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, BYTE_TYPES);
    ir_check_dtype(builder, node, 1, BYTE_TYPES);
    if (ir_find_attribute(node, "terms")->count != 4) ir_node_fail(builder->context, node, "it needs four terms");
    check_range(builder, node, "shift", 0, 31);
    check_limits(builder, node);
    ir_broadcast_all(builder, node, result_dtype(builder, node, BYTE_TYPES));
}

static void combine(const ir_node *node, const double *operands, ir_tensor *result, int64_t index) {
    const int64_t *terms = ir_find_attribute(node, "terms")->ints;
    uint32_t a = (uint32_t)(int32_t)operands[0], b = (uint32_t)(int32_t)operands[1];
    uint32_t sum = (uint32_t)terms[0] + (uint32_t)terms[1] * a + (uint32_t)terms[2] * b + (uint32_t)terms[3] * a * b;
    set_limited(node, result, index, shift_right((int32_t)sum, ir_int(node, "shift")));
}

static void evaluate_arithmetic(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    map_elements(context, node, inputs, outputs, combine);
}

static void infer_lookup(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, BYTE_TYPES);
    check_table(builder, node, 1, BYTE_TYPES, size_of(BYTE_VALUES));
    node->outputs[0]->type = *ir_input_type(node, 0);
    node->outputs[0]->type.dtype = ir_input_type(node, 1)->dtype;
}

static void evaluate_lookup(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context, (void)node;
    for (int64_t i = 0, count = ir_tensor_count(outputs); i < count; i++)
        ir_tensor_copy(outputs, i, &inputs[1], (uint8_t)ir_tensor_get_integer(inputs, i), 1);
}

static void infer_softmax(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, BYTE_TYPES);
    ir_check_rank(builder, node, 0, 1, IR_MAX_RANK);
    check_table(builder, node, 1, 1 << IR_INT32, size_of(BYTE_VALUES));
    node->outputs[0]->type = *ir_input_type(node, 0);
    node->outputs[0]->type.dtype = result_dtype(builder, node, BYTE_TYPES);
}

enum { WEIGHTS = 1, INPUT_ZERO, BIAS, MULTIPLIERS };

/* For an operator that gives sums, or else bytes that it scales them to. */
static void infer_sums(ir_builder *builder, ir_node *node, bool rescales) {
    node->outputs[0]->type.dtype = result_dtype(builder, node, rescales ? BYTE_TYPES : 1 << IR_FLOAT32 | 1 << IR_INT32);
    check_range(builder, node, "shift", rescales ? 24 : 0, 54);
    check_range(builder, node, "zero", INT8_MIN, UINT8_MAX);
    check_limits(builder, node);
}

static ir_tensor centred(ir_context *context, const ir_tensor *bytes, const ir_tensor *zero) {
    ir_tensor result = ir_tensor_cast(context, bytes, IR_INT16);
    for (int64_t i = 0, count = ir_tensor_count(bytes); i < count; i++)
        ir_tensor_set_integer(&result, i, ir_tensor_get_integer(bytes, i) - ir_tensor_get_integer(zero, 0));
    return result;
}

/* The multipliers, if there are any, repeat along the sums. */
static void finish_sums(const ir_node *node, const ir_tensor *sums, const ir_tensor *multipliers, ir_tensor *result) {
    int64_t shift = ir_int(node, "shift");
    if (!multipliers) ir_tensor_cast_into(result, sums);
    for (int64_t i = 0, count = ir_tensor_count(result); multipliers && i < count; i++) {
        int64_t multiplier = ir_tensor_get_integer(multipliers, i % ir_tensor_count(multipliers));
        int64_t scaled = ir_tensor_get_integer(sums, i) * multiplier + ((int64_t)1 << (shift - 1));
        set_limited(node, result, i, shift_right(scaled, shift) + ir_int(node, "zero"));
    }
}

static void infer_convolution(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, BYTE_TYPES);
    ir_check_dtype(builder, node, WEIGHTS, 1 << IR_INT16);
    ir_constant_input(builder, node, WEIGHTS);
    ir_check_same_dtype(builder, node, 0, INPUT_ZERO);
    ir_infer_scalar(builder, node, INPUT_ZERO);
    ir_infer_convolution(builder, node);
    const ir_type *result = &node->outputs[0]->type;
    check_table(builder, node, BIAS, 1 << IR_INT32, result->dims[result->rank - 1]);
    check_table(builder, node, MULTIPLIERS, 1 << IR_INT32, result->dims[result->rank - 1]);
    infer_sums(builder, node, ir_input(node, MULTIPLIERS));
}

static void evaluate_convolution(ir_context *context, const ir_node *node, const ir_tensor *inputs,
                                 ir_tensor *outputs) {
    ir_tensor operands[] = {centred(context, inputs, &inputs[INPUT_ZERO]), inputs[WEIGHTS], {.data = NULL}};
    if (ir_input(node, BIAS)) operands[2] = inputs[BIAS];
    ir_tensor sums = ir_tensor_cast(context, outputs, IR_INT32);
    ir_evaluate_convolution(context, node, operands, &sums);
    finish_sums(node, &sums, ir_input(node, MULTIPLIERS) ? &inputs[MULTIPLIERS] : NULL, outputs);
    ir_tensor_release(context, operands);
    ir_tensor_release(context, &sums);
}

static void infer_product(ir_builder *builder, ir_node *node) {
    int rank = (int)ir_max(ir_input_type(node, 0)->rank, 2);
    for (int i = 0; i <= WEIGHTS; i++) {
        ir_check_dtype(builder, node, i, BYTE_TYPES);
        ir_check_rank(builder, node, i, rank, rank);
        ir_check_same_dtype(builder, node, i, INPUT_ZERO + i);
        ir_infer_scalar(builder, node, INPUT_ZERO + i);
    }
    ir_infer_product(builder, node);
    check_table(builder, node, MULTIPLIERS, 1 << IR_INT32, size_of(1));
    infer_sums(builder, node, ir_input(node, MULTIPLIERS));
}

static void evaluate_product(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    ir_tensor operands[2], sums = ir_tensor_cast(context, outputs, IR_INT32);
    for (int i = 0; i <= WEIGHTS; i++) operands[i] = centred(context, &inputs[i], &inputs[INPUT_ZERO + i]);
    ir_evaluate_product(context, node, operands, &sums);
    finish_sums(node, &sums, ir_input(node, MULTIPLIERS) ? &inputs[MULTIPLIERS] : NULL, outputs);
    for (int i = 0; i <= WEIGHTS; i++) ir_tensor_release(context, &operands[i]);
    ir_tensor_release(context, &sums);
}

static void infer_binary(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, 1 << IR_FLOAT32);
    ir_check_dtype(builder, node, WEIGHTS, IR_BOOL_TYPES);
    ir_constant_input(builder, node, WEIGHTS);
    check_range(builder, node, "group", 1, 1);
    ir_infer_convolution(builder, node);
}

static void evaluate_binary(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    ir_tensor signs[] = {ir_tensor_cast(context, inputs, IR_INT8), ir_tensor_cast(context, &inputs[WEIGHTS], IR_INT8)};
    for (int64_t i = 0, count = ir_tensor_count(inputs); i < count; i++)
        ir_tensor_set_integer(signs, i, (ir_tensor_get(inputs, i) > 0) - (ir_tensor_get(inputs, i) < 0));
    for (int64_t i = 0, count = ir_tensor_count(&signs[WEIGHTS]); i < count; i++)
        ir_tensor_set_integer(&signs[WEIGHTS], i, ir_tensor_get_integer(&inputs[WEIGHTS], i) ? -1 : 1);
    ir_evaluate_convolution(context, node, signs, outputs);
    for (int i = 0; i < IR_COUNT(signs); i++) ir_tensor_release(context, &signs[i]);
}

static const ir_window_variant integer_window = {.channels_last = true, .is_integer = true};

/* clang-format off */
#define RESULT                                                                                                         \
    {"to", IR_INT, .required = true}, {"shift", IR_INT, .number = 0},                                                  \
    {"low", IR_INT, .number = INT8_MIN}, {"high", IR_INT, .number = UINT8_MAX}
/* clang-format on */

const ir_op ir_integer_ops[] = {
    /* QuantizeLinear and DequantizeLinear for 8 bits, with a scale and a zero point that broadcast. */
    {"aotc.Quantize", "x scale zero", .infer = infer_quantize, .evaluate = evaluate_quantize},
    {"aotc.Dequantize", "x scale zero", .classes = IR_CLASS_LAZY, .infer = infer_dequantize,
     .evaluate = evaluate_dequantize},
    /* aotc.Conv of x - x_zero, plus the bias, in int32. The weights of one channel span at most 256 values. Without
     * multipliers the result is that sum, as int32 or float32. With them it is zero + sum * multiplier / 2^shift,
     * rounded half up and limited to low..high; with a shift under 33, sum * 2^(33 - shift) must fit int32. */
    {"aotc.IntegerConv", "x w x_zero bias? multipliers?",
     IR_ATTRIBUTES(IR_CONVOLUTION_ATTRIBUTES, RESULT, {"zero", IR_INT, .number = 0}), .infer = infer_convolution,
     .evaluate = evaluate_convolution, .detail = &integer_window},
    /* MatMul of x - x_zero and w - w_zero, which have one rank. It ends as aotc.IntegerConv does, with one multiplier.
     */
    {"aotc.IntegerMatMul", "x w x_zero w_zero multipliers?", IR_ATTRIBUTES(RESULT, {"zero", IR_INT, .number = 0}),
     .infer = infer_product, .evaluate = evaluate_product},
    /* aotc.Conv of Sign(x), with weights of -1 where `negative` is true and 1 elsewhere. */
    {"aotc.BinaryConv", "x negative", IR_ATTRIBUTES(IR_CONVOLUTION_ATTRIBUTES), .infer = infer_binary,
     .evaluate = evaluate_binary, .detail = &integer_window},
    /* The terms times 1, a, b and a * b, summed in wrapping int32, shifted right and limited to low..high. */
    {"aotc.IntegerArithmetic", "a b", IR_ATTRIBUTES({"terms", IR_INTS, .required = true}, RESULT),
     .infer = infer_arithmetic, .evaluate = evaluate_arithmetic},
    /* The table's entry for the bits of each element. */
    {"aotc.Lookup", "x table", .infer = infer_lookup, .evaluate = evaluate_lookup},
    {"aotc.IntegerSoftmax", "x exponentials",
     IR_ATTRIBUTES({"one", IR_INT, .required = true}, {"zero", IR_INT, .number = 0}, {"to", IR_INT, .required = true}),
     IR_CLASS_LIBRARY, infer_softmax,
     .library = &(const ir_library_function){"rt_integer_softmax", rt_integer_softmax, NULL}},
    {0},
};
