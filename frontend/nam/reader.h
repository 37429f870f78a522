/* A model of Neural Amp Modeler as ONNX's operators, over a whole recording. Private to this folder.
 *
 * NAM's player feeds a model silence before the first sample. Here the input is padded with that silence, and no
 * convolution is, so --stream works out the warm state as it compiles. */
#pragma once

#include "frontend/nam/fields.h"
#include "ir/build.h"
#include "ir/model.h"

/* [1, channels, time]. It lacks the first `lost` moments of the padded input. */
typedef struct {
    ir_value *value;
    int64_t channels, lost;
} nam_signal;

typedef struct {
    ir_context *context;
    ir_model *model;
    nam_field weights;
    int64_t taken;     /* of those */
    const char *place; /* names the nodes that are being made */
} nam_reader;

typedef struct {
    int64_t channels, taps, dilation, groups; /* the last three may be left 0, for 1 */
    bool has_bias;
} nam_filter;

/* nam.c: an object with an architecture, a config and weights. */
nam_signal nam_model(ir_model *model, nam_field file, nam_signal x);

/* wavenet.c and lstm.c */
nam_signal nam_wavenet(nam_reader *self, nam_field config, nam_signal x);
nam_signal nam_lstm(nam_reader *self, nam_field config, nam_signal x);

/* activations.c */
nam_signal nam_activate(nam_reader *self, nam_field activation, nam_signal x);

/* nodes.c */

ir_node *nam_node(nam_reader *self, const char *op, int count, ir_value *const *inputs);
/* The next weights of the file. */
float *nam_take(nam_reader *self, int64_t count);
ir_value *nam_tensor(nam_reader *self, const float *numbers, int rank, const int64_t *dims);
nam_signal nam_unary(nam_reader *self, const char *op, nam_signal x);
/* Over the moments that both have. */
nam_signal nam_binary(nam_reader *self, const char *op, nam_signal a, nam_signal b);
nam_signal nam_with_number(nam_reader *self, const char *op, nam_signal x, double number);
/* The first or the second half of the channels. */
nam_signal nam_half(nam_reader *self, nam_signal x, int half);
/* Without the moments before `lost`. */
nam_signal nam_crop(nam_reader *self, nam_signal x, int64_t lost);
/* Takes its weights from the file. */
nam_signal nam_convolve(nam_reader *self, nam_signal x, nam_filter filter);
/* Fails unless the field states the signal's channels. */
void nam_check_channels(nam_field stated, nam_signal x);
