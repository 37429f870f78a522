/* A layer's weights: from the .caffemodel, or else from the prototxt itself. */
#pragma once

#include "frontend/caffe/caffemodel.h"

typedef struct {
    caffe_model_file file;
    ir_map shared; /* values, by the names under which layers share them */
} caffe_weights;

/* Appends a layer's weights, if it has any, as float32 constants. Those that the file lacks may be written in the
 * layer, or shared with an earlier one. Failing that, if they are needed, a constant `filler` gives one number for all.
 */
void caffe_append_weights(caffe_weights *weights, const caffe_layer *layer, bool are_needed, caffe_values *values);
