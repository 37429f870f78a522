/* What the integer convolution shares with the others. */
#pragma once

#include "ir/infer.h"

/* The `detail` of an operator with a window. An integer convolution may have no spatial axes, and checks its own
 * element types and further inputs. */
typedef struct {
    bool channels_last, is_transposed, is_average, is_integer;
} ir_window_variant;

/* clang-format off */
#define IR_WINDOW_ATTRIBUTES                                                                                           \
    {"strides", IR_INTS, .number = 1}, {"dilations", IR_INTS, .number = 1}, {"pads", IR_SIZES, .number = 0},           \
    {"auto_pad", IR_STRING, .text = "NOTSET"}
#define IR_CONVOLUTION_ATTRIBUTES                                                                                      \
    {"kernel_shape", IR_INTS, .number = 0}, IR_WINDOW_ATTRIBUTES, {"group", IR_INT, .number = 1}
/* clang-format on */

void ir_infer_convolution(ir_builder *builder, ir_node *node);
/* The tensors are the input, the weights and the bias, of any element types. */
void ir_evaluate_convolution(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs);
