/* The matrix product, for the operators that are forms of it. */
#pragma once

#include "ir/infer.h"

/* Checks the shapes of the first two inputs, and gives the result its own, with the first one's element type. */
void ir_infer_product(ir_builder *builder, ir_node *node);
/* Of the first two inputs. Integers are summed in 64 bits. */
void ir_evaluate_product(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs);
