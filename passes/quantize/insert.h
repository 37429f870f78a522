/* Turning a plan into QuantizeLinear and DequantizeLinear nodes, which the rules then make integer kernels of. */
#pragma once

#include "passes/pass.h"
#include "passes/quantize/plan.h"

/* Rewrites the graph, and runs the rules of the plan's stage again. */
void quantize_insert(pass_state *state, const quantize_plan *plan);

/* Builds, before a layer's node, what it would give with its input and its weights in int8. */
ir_value *quantize_build_alone(pass_state *state, const quantize_plan *plan, const quantize_layer *layer);
