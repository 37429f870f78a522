/* What a TensorFlow Lite tensor's stored numbers stand for, as attributes of the nodes that read and write it. */
#include "frontend/tflite/reader.h"

#include <string.h>

enum { FIELD_SCALES = 2, FIELD_ZEROS, FIELD_DETAILS_KIND, FIELD_DETAILS, FIELD_AXIS };
enum { DETAILS_OF_BLOCKS = 2 };
enum { BLOCKS_SCALES, BLOCKS_ZEROS, BLOCKS_SIZE, BLOCKS_SHAPE };

/* Real numbers have none, whatever the file says; nor has an omitted input. */
static flat_table quantisation_of(const tflite_scope *scope, int64_t tensor) {
    ir_dtype dtype = tensor < 0 ? IR_UNTYPED : tflite_element_of(scope, tensor).dtype;
    if (dtype == IR_UNTYPED || dtype == IR_BOOL || ir_dtype_is_float(dtype))
        return (flat_table){&scope->reader->file, 0};
    return flat_child(tflite_table_of(scope, tensor), TFLITE_TENSOR_QUANTIZATION);
}

/* A tensor that is quantised in blocks has none here: its value is real already. */
static flat_vector scales_of(flat_table quantisation) {
    if (flat_integer(quantisation, FIELD_DETAILS_KIND, 1)) quantisation.place = 0;
    return flat_list(quantisation, FIELD_SCALES, 4);
}

static int64_t zero_point(flat_table quantisation, int index) {
    flat_vector zeros = flat_list(quantisation, FIELD_ZEROS, 8);
    return zeros.count ? flat_integer_item(zeros, zeros.count > 1 ? index : 0) : 0;
}

double tflite_only_scale(const tflite_scope *scope, int64_t tensor) {
    flat_vector scales = scales_of(quantisation_of(scope, tensor));
    return scales.count == 1 ? flat_float_item(scales, 0) : 0;
}

int64_t tflite_zero_point(const tflite_scope *scope, int64_t tensor) {
    return zero_point(quantisation_of(scope, tensor), 0);
}

static _Noreturn void refuse_details(const tflite_scope *scope, int64_t tensor) {
    ir_fail(scope->graph->context,
            "%s is quantised in a way that is not supported\n  quantise by tensor or by channel, or weights in blocks "
            "along their last axis",
            tflite_subject(scope, tensor));
}

ir_value *tflite_unblocked(const tflite_scope *scope, int64_t tensor, ir_value *constant) {
    ir_context *context = scope->graph->context;
    flat_table quantisation = quantisation_of(scope, tensor), blocks = flat_child(quantisation, FIELD_DETAILS);
    int64_t kind = flat_integer(quantisation, FIELD_DETAILS_KIND, 1);
    if (!kind) return constant;
    if (kind != DETAILS_OF_BLOCKS || flat_list(blocks, BLOCKS_SHAPE, 4).count) refuse_details(scope, tensor);
    int64_t zeros = flat_integer(blocks, BLOCKS_ZEROS, 4);
    ir_value *inputs[] = {constant, tflite_constant(scope, flat_integer(blocks, BLOCKS_SCALES, 4)),
                          zeros > 0 ? tflite_constant(scope, zeros) : NULL};
    ir_node *node = tflite_add_node(scope->graph, (ir_origin){constant->name, "tflite.DEQUANTIZE"}, "tflite.blocks",
                                    IR_COUNT(inputs), inputs, 1);
    ir_set_attribute(context, node, ir_int_attribute(context, "block_size", flat_integer(blocks, BLOCKS_SIZE, 4)));
    return node->outputs[0];
}

static void set_list(ir_node *node, const char *name, int count, const int64_t *numbers) {
    ir_set_attribute(node->graph->context, node, (ir_attribute){name, IR_INTS, count, .ints = numbers});
}

static void describe_types(const tflite_scope *scope, ir_node *node, const int64_t *tensors) {
    ir_context *context = scope->graph->context;
    const char **types = tflite_allocate(scope->reader, node->output_count, sizeof *types);
    for (int i = 0; i < node->output_count; i++) {
        int64_t tensor = tensors[node->input_count + i];
        if (flat_integer(quantisation_of(scope, tensor), FIELD_DETAILS_KIND, 1)) refuse_details(scope, tensor);
        types[i] = tflite_element_of(scope, tensor).name;
    }
    ir_set_attribute(context, node, (ir_attribute){"result_types", IR_STRINGS, node->output_count, .strings = types});
    IR_LIST(int64_t) complex_inputs = {0};
    for (int i = 0; i < node->input_count; i++)
        if (tensors[i] >= 0 && strcmp(tflite_element_of(scope, tensors[i]).name, "complex64") == 0)
            IR_PUSH(context, complex_inputs, i + 1);
    if (complex_inputs.count) set_list(node, "complex_inputs", complex_inputs.count, complex_inputs.items);
}

void tflite_describe_operands(const tflite_scope *scope, ir_node *node, const int64_t *tensors) {
    tflite_reader *reader = scope->reader;
    int count = node->input_count + node->output_count;
    int64_t *counts = tflite_allocate(reader, count, sizeof *counts), total = 0;
    int64_t *axes = tflite_allocate(reader, count, sizeof *axes);
    describe_types(scope, node, tensors);
    for (int i = 0; i < count; i++) {
        total += counts[i] = scales_of(quantisation_of(scope, tensors[i])).count;
        axes[i] = flat_integer(quantisation_of(scope, tensors[i]), FIELD_AXIS, 4);
    }
    if (!total) return;
    if (total > INT32_MAX) ir_fail(scope->graph->context, "an operator has too many scales");

    double *scales = tflite_allocate(reader, total, sizeof *scales);
    int64_t *zeros = tflite_allocate(reader, total, sizeof *zeros);
    for (int i = 0, next = 0; i < count; i++) {
        flat_table quantisation = quantisation_of(scope, tensors[i]);
        for (int j = 0; j < counts[i]; j++, next++) {
            scales[next] = flat_float_item(scales_of(quantisation), j);
            zeros[next] = zero_point(quantisation, j);
        }
    }
    ir_set_attribute(scope->graph->context, node, (ir_attribute){"scales", IR_FLOATS, (int)total, .floats = scales});
    set_list(node, "zero_points", (int)total, zeros);
    set_list(node, "scale_counts", count, counts);
    set_list(node, "scale_axes", count, axes);
}
