/* The layers' weights: from the .caffemodel that goes with a prototxt, or else from the prototxt itself. */
#pragma once

#include "frontend/caffe/layers.h"
#include "ir/map.h"

typedef struct {
    ir_context *context;
    const char *path; /* NULL if no file was found */
    const char *hint; /* then, what to tell the user */
    ir_map layers;    /* by name */
    IR_LIST(const char *) names;
    ir_map shared; /* values, by the names under which layers share them */
} caffe_weights;

typedef IR_LIST(ir_value *) caffe_values;

/* Whether the bytes start as a .caffemodel does. */
bool caffe_is_weights_file(frontend_bytes bytes);
/* Reads the file that the user named, or else the one beside the prototxt, if there is one. */
caffe_weights caffe_read_weights(ir_model *model, const frontend_source *source);
/* Appends a layer's weights, if it has any, as float32 constants. Those that the file lacks may be written in the
 * layer, or shared with an earlier one. Failing that, if they are needed, a constant `filler` gives one number for all.
 */
void caffe_append_weights(caffe_weights *weights, const caffe_layer *layer, bool are_needed, caffe_values *values);
/* Why a layer has too few weights, and the cure. */
const char *caffe_missing_weights_text(const caffe_weights *weights, const char *layer);
