/* Which of a prototxt's layers run in inference, and the part that each plays. */
#pragma once

#include "frontend/caffe/prototxt.h"
#include "frontend/frontend.h"

#define CAFFE_DOMAIN "caffe."

typedef enum {
    CAFFE_OPERATOR,
    CAFFE_INPUT,
    CAFFE_DATA,    /* would read a data set; its tops become inputs */
    CAFFE_SILENCE, /* keeps its bottoms from being outputs */
    CAFFE_REPORT,  /* a loss, an accuracy, or a writer of files */
} caffe_role;

typedef struct {
    const prototxt_field *block;
    const char *name, *type;
    int namesakes; /* how many earlier layers have its name */
    caffe_role role;
    const ir_op *definition; /* of caffe.TYPE, or NULL */
    prototxt_fields bottoms, tops;
} caffe_layer;

typedef IR_LIST(caffe_layer) caffe_layers;

/* The layers of the test phase, in order. If the user chose outputs, only the inputs and what those outputs need. */
caffe_layers caffe_running_layers(ir_context *context, const prototxt_field *net, const frontend_source *source);
