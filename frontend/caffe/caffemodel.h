/* Finding and reading the .caffemodel that goes with a prototxt. */
#pragma once

#include "frontend/caffe/layers.h"
#include "ir/base/map.h"

typedef struct {
    ir_context *context;
    const char *path; /* NULL if no file was found */
    const char *hint; /* then, what to tell the user */
    ir_map layers;    /* by name */
    IR_LIST(const char *) names;
} caffe_model_file;

typedef IR_LIST(ir_value *) caffe_values;

/* Whether the bytes start as a .caffemodel does. */
bool caffe_is_model_file(frontend_bytes bytes);
/* Reads the file that the user named, or else the one beside the prototxt, if there is one. */
caffe_model_file caffe_read_model_file(ir_model *model, const frontend_source *source);
/* A layer's weights, if the file has any, as float32 constants. */
caffe_values caffe_stored_blobs(const caffe_model_file *file, const caffe_layer *layer);
/* Fails unless a blob of this type has `count` numbers. */
void caffe_check_count(ir_context *context, const char *subject, const ir_type *type, int64_t count);
/* Why a layer has too few weights, and the cure. */
const char *caffe_missing_weights_text(const caffe_model_file *file, const char *layer);
