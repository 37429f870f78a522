/* A layer's settings as the attributes of its node. */
#pragma once

#include "frontend/caffe/layers.h"

/* Whether only training, or Caffe's own engines and tools, would read the field. */
bool caffe_is_beside_the_point(const prototxt_field *field);
/* Takes the fields inside the layer's `..._param` blocks, at any depth, and reads them as its definition declares.
 * Refuses a field that it does not declare, unless that is beside the point. */
void caffe_read_settings(ir_context *context, const caffe_layer *layer, ir_node *node);
