/* aotc.Recurrent(x, r, h, c?, reset_bias?, peepholes?, lengths?, projection?, projection_bias?): one
 * direction of an RNN, a GRU or an LSTM.
 *
 * x is [steps, batch, gates * size]: every step's input products with their biases, gate after gate in ONNX's order.
 * r is [size, gates * size], and the states h and c are [batch, size]. reset_bias is the part of a GRU's last bias that
 * linear_before_reset keeps apart. The results are y [steps, batch, size], in the order of x even with `reverse`, and
 * the last h and, of an LSTM, c.
 *
 * An LSTM may multiply each new h by a projection of [size, width]. Then h, y and the rows of r are that wide. `clip`
 * bounds the gates' sums, `cell_clip` c, and `projection_clip` the projected h; 0 means no bound. */
#pragma once

#include "ir/op.h"

/* 1, 3 or 4, as the attribute `cell` is "rnn", "gru" or "lstm". */
int ir_recurrent_gates(const ir_node *node);
/* Whether it is float32, with the default activations, and has no clips, input_forget, peepholes, lengths or
 * projection. */
bool ir_recurrent_is_plain(const ir_node *node);
