/* What is done to a model's inputs and outputs, whatever its format. */
#pragma once

#include "ir/model.h"

/* Makes the named tensors the outputs, unless they are already, and drops the nodes and inputs that they do not need.
 */
void frontend_select_outputs(ir_model *model, int count, const char *const *names);
/* Fails unless there is an output, and the numbers of ports are within the limit. */
void frontend_check_ports(const ir_model *model);
/* Gives a port that has no scale that of the DequantizeLinear after it, or the QuantizeLinear before it. */
void frontend_find_quantization(ir_model *model);
