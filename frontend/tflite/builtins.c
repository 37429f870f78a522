/* TensorFlow Lite's built-in operators: their names, and how their options become attributes. */
#include "frontend/tflite/reader.h"

#include <string.h>

/* In the order of their codes. */
static const char names[] =
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR "
    "FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC "
    "LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH "
    "SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER "
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE "
    "BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM "
    "ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE "
    "TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK "
    "LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL "
    "FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL "
    "REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND "
    "HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM "
    "BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS "
    "HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE "
    "ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU "
    "DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 "
    "UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE "
    "STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE "
    "STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE "
    "STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG "
    "STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT "
    "STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT "
    "STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA STABLEHLO_DOT_GENERAL "
    "STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE "
    "STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE ";

/* The fields of an operator's options, in order. b is a byte, i an int, q a long and f a float; I, Q and F are lists of
 * those; n is a list's length; s is a subgraph that combines two numbers; - is not read. */
static const struct {
    const char *operators, *fields;
} options[] = {
    {" ADD SUB MUL DIV L2_NORMALIZATION RNN ", "b:activation"},
    {" AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D ", "b:padding i:stride_w i:stride_h i:filter_w i:filter_h b:activation"},
    {" CONV_2D ", "b:padding i:stride_w i:stride_h b:activation i:dilation_w i:dilation_h"},
    {" DEPTHWISE_CONV_2D ", "b:padding i:stride_w i:stride_h - b:activation i:dilation_w i:dilation_h"},
    {" TRANSPOSE_CONV ", "b:padding i:stride_w i:stride_h b:activation"},
    {" CONV_3D CONV_3D_TRANSPOSE ",
     "b:padding i:stride_d i:stride_w i:stride_h b:activation i:dilation_d i:dilation_w i:dilation_h"},
    {" CONCATENATION ", "i:axis b:activation"},
    {" DEPTH_TO_SPACE SPACE_TO_DEPTH ", "i:block_size"},
    {" FULLY_CONNECTED ", "b:activation b:weights_format b:keep_dims - - n:quant_spec_bytes"},
    {" LOCAL_RESPONSE_NORMALIZATION ", "i:radius f:bias f:alpha f:beta"},
    {" LSTM ", "b:activation f:cell_clip f:projection_clip b:kernel_type"},
    {" UNIDIRECTIONAL_SEQUENCE_LSTM ", "b:activation f:cell_clip f:projection_clip - - b:is_diagonal"},
    {" BIDIRECTIONAL_SEQUENCE_LSTM ", "b:activation f:cell_clip f:projection_clip"},
    {" UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN ", "- b:activation"},
    {" SVDF ", "i:rank b:activation"},
    {" RESHAPE ", "I:new_shape"},
    {" RESIZE_BILINEAR ", "- - b:align_corners b:half_pixel_centers"},
    {" RESIZE_NEAREST_NEIGHBOR ", "b:align_corners b:half_pixel_centers"},
    {" SOFTMAX ", "f:beta"},
    {" GATHER ", "i:axis i:batch_dims"},
    {" MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL ", "b:keep_dims"},
    {" SQUEEZE ", "I:axes"},
    {" STRIDED_SLICE ", "i:begin_mask i:end_mask i:ellipsis_mask i:new_axis_mask i:shrink_mask b:offset"},
    {" PACK UNPACK ", "- i:axis"},
    {" ONE_HOT ", "i:axis"},
    {" LEAKY_RELU ", "f:alpha"},
    {" MIRROR_PAD ", "b:is_symmetric"},
    {" REVERSE_SEQUENCE ", "i:sequence_axis i:batch_axis"},
    {" BATCH_MATMUL ", "b:transposes_a b:transposes_b"},
    {" CUMSUM ", "b:exclusive b:reverse"},
    {" FAKE_QUANT ", "f:min f:max i:bits b:is_narrow"},
    {" BUCKETIZE ", "F:boundaries"},
    {" STABLEHLO_GATHER ", "Q:window_axes Q:dropped_axes Q:indexed_axes q:vector_axis Q:slice_sizes"},
    {" STABLEHLO_PAD ", "Q:before Q:after Q:between"},
    {" STABLEHLO_REDUCE_WINDOW ", "Q:window Q:strides Q:base_dilations Q:dilations Q:padding s:combiner"},
    {" STABLEHLO_SCATTER ", "- Q:window_axes Q:dropped_axes Q:indexed_axes q:vector_axis - s:combiner"},
    {" LSH_PROJECTION ", "b:kind"},
    {" EMBEDDING_LOOKUP_SPARSE ", "b:combiner"},
    {" GELU ", "b:approximate"},
};

const char *tflite_builtin_name(ir_context *context, int64_t code) {
    const char *name = code < 0 ? "" : names;
    for (int64_t i = 0; i < code && *name; i++) name = strchr(name, ' ') + 1;
    return *name ? ir_format(context, "%.*s", (int)strcspn(name, " "), name)
                 : ir_format(context, "BUILTIN_%d", (int)code);
}

static ir_attribute read_integers(tflite_reader *reader, flat_vector list, const char *name) {
    int64_t *integers = tflite_allocate(reader, list.count, sizeof *integers);
    for (int i = 0; i < list.count; i++) integers[i] = flat_integer_item(list, i);
    return (ir_attribute){name, IR_INTS, list.count, .ints = integers};
}

static ir_attribute read_reals(tflite_reader *reader, flat_vector list, const char *name) {
    double *reals = tflite_allocate(reader, list.count, sizeof *reals);
    for (int i = 0; i < list.count; i++) reals[i] = flat_float_item(list, i);
    return (ir_attribute){name, IR_FLOATS, list.count, .floats = reals};
}

static ir_attribute read_field(const tflite_operation *self, int field, char kind, const char *name) {
    switch (kind) {
    case 'b': return ir_int_attribute(self->context, name, flat_integer(self->options, field, 1));
    case 'i': return ir_int_attribute(self->context, name, flat_integer(self->options, field, 4));
    case 'n': return ir_int_attribute(self->context, name, flat_list(self->options, field, 1).count);
    case 'q': return ir_int_attribute(self->context, name, flat_integer(self->options, field, 8));
    case 's':
        return ir_string_attribute(self->context, name, tflite_combiner(self, flat_integer(self->options, field, 4)));
    case 'f': return ir_float_attribute(self->context, name, flat_float(self->options, field));
    case 'F': return read_reals(self->scope->reader, flat_list(self->options, field, 4), name);
    default: return read_integers(self->scope->reader, flat_list(self->options, field, kind == 'Q' ? 8 : 4), name);
    }
}

/* A custom operator's options are a FlexBuffers map, or else a C struct, which is given as its 32-bit words. */
static void read_custom_options(ir_node *node, const tflite_operation *self) {
    flat_vector bytes = self->custom_options, words = {bytes.file, bytes.place, 4, bytes.count / 4};
    if (!flat_read_flexible_map(node, bytes) && words.count)
        ir_set_attribute(self->context, node, read_integers(self->scope->reader, words, "words"));
}

/* A field that is absent gives no attribute: the definitions have the schema's defaults. */
void tflite_read_options(ir_node *node, const tflite_operation *self) {
    ir_context *context = self->context;
    read_custom_options(node, self);
    const char *word = ir_format(context, " %s ", self->builtin), *fields = "";
    for (int i = 0; i < IR_COUNT(options); i++)
        if (strstr(options[i].operators, word)) fields = options[i].fields;
    for (int field = 0; *fields; field++) {
        int length = (int)strcspn(fields, " ");
        if (*fields != '-' && flat_has(self->options, field)) {
            const char *name = ir_format(context, "%.*s", length - 2, fields + 2);
            ir_set_attribute(context, node, read_field(self, field, *fields, name));
        }
        fields += length + (fields[length] == ' ');
    }
}
