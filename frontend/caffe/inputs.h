/* The inputs that a prototxt declares, with their shapes. */
#pragma once

#include "frontend/caffe/layers.h"

typedef struct {
    const prototxt_field *field; /* that names it */
    ir_port port;
} caffe_input;

typedef IR_LIST(caffe_input) caffe_inputs;

/* From the network's own fields: `input`, with `input_dim` or `input_shape`. */
caffe_inputs caffe_net_inputs(ir_context *context, const prototxt_field *net);
/* One for each top of an Input layer or a data layer. */
caffe_inputs caffe_layer_inputs(ir_context *context, const caffe_layer *layer);
