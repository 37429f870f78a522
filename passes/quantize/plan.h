/* What to quantise in a float graph, and how: its layers, the tensors around them, and the choices for each.
 *
 * Calibration fills in the choices from samples, and a table keeps them. Names are what ties a table to a graph. */
#pragma once

#include "ir/base/map.h"
#include "ir/graph.h"
#include "passes/quantize/histogram.h"

/* The pass after which graphs are calibrated and quantised. */
#define QUANTIZE_STAGE "simplify"

/* A convolution or a product with constant weights, or a lookup in a constant table. */
typedef struct {
    const char *name;
    ir_node *node;
    bool is_listed; /* in the table that was read */
    bool is_int8;
    double error; /* in its result with only this layer in int8, as a share of the result's RMS; NaN if unknown */
} quantize_layer;

/* A tensor that is in int8 for some choice of layers. */
typedef struct {
    const char *name;
    ir_value *value;
    bool has_range;
    quantize_range range;
} quantize_tensor;

typedef struct {
    ir_context *context;
    ir_graph *graph;
    IR_LIST(ir_node *) nodes; /* in running order, with those of subgraphs */
    IR_LIST(quantize_layer *) layers;
    IR_LIST(quantize_tensor *) tensors;
    ir_map layers_by_name, tensors_by_name;
    quantize_layer **layer_of;   /* by node */
    quantize_tensor **tensor_of; /* by value */
} quantize_plan;

/* Every layer starts in int8, and no tensor has a range. */
quantize_plan *quantize_plan_create(ir_graph *graph);

bool quantize_is_lookup(const quantize_layer *layer);
/* Whether the node only moves or picks elements, so that its result can keep its input's scale. */
bool quantize_keeps_scale(const ir_node *node);
/* By value: whether, with the layers as they are chosen now, it lies on a path from one int8 layer to another on which
 * everything can stay in integers. */
bool *quantize_integer_values(const quantize_plan *plan);
