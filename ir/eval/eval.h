/* The reference evaluator: plain and slow. What would be a status in generated code is a failure here. */
#pragma once

#include "ir/op.h"
#include "ir/tensor.h"

/* An evaluator holds a number for each symbol and a tensor for each value. Until it is bound, a symbol has its highest
 * value. Values and symbols may be newer than the evaluator. */
ir_evaluator *ir_evaluator_create(ir_context *context);
ir_context *ir_evaluator_context(const ir_evaluator *evaluator);

void ir_evaluator_bind(ir_evaluator *evaluator, const size_symbol *symbol, int64_t number);
int64_t ir_evaluator_size(ir_evaluator *evaluator, ir_size size);
/* The static type that this one is for the symbols as they are bound. */
ir_type ir_evaluator_type(ir_evaluator *evaluator, const ir_type *type);

/* Gives a value its tensor, whose data is not copied. A dimension of the value that is a symbol binds that symbol. */
void ir_evaluator_set(ir_evaluator *evaluator, const ir_value *value, const ir_tensor *tensor);
/* Whether the value is known, or has been set or computed. */
bool ir_evaluator_has(const ir_evaluator *evaluator, const ir_value *value);
ir_tensor ir_evaluator_get(ir_evaluator *evaluator, const ir_value *value);

/* Computes a node's results from its inputs' tensors. They last as long as the context. */
void ir_evaluate_node(ir_evaluator *evaluator, const ir_node *node);
/* Runs a graph or a subgraph, with a tensor for each of its inputs and room for one for each of its outputs. The
 * outputs last as long as the context, and may share data with the inputs. What lies between is given back after its
 * last use. */
void ir_evaluate_graph(ir_evaluator *evaluator, const ir_graph *graph, const ir_tensor *inputs, ir_tensor *outputs);

/* Whether ir_evaluate_node can run this operator: a user's own function cannot be called from here. */
bool ir_op_can_evaluate(const ir_op *op);
/* For folding: computes a node whose inputs and attributes are all constant. */
void ir_evaluate_constants(ir_context *context, const ir_node *node, ir_tensor *outputs);
