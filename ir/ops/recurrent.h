/* aotc.Recurrent(x, r, h, c?, reset_bias?, peepholes?, lengths?): one direction of an RNN, a GRU or an LSTM.
 *
 * x is [steps, batch, gates * size]: every step's input products with their biases, gate after gate in ONNX's order.
 * r is [size, gates * size], and the states h and c are [batch, size]. reset_bias is the part of a GRU's last bias that
 * linear_before_reset keeps apart. The results are y [steps, batch, size], in the order of x even with `reverse`, and
 * the last h and, of an LSTM, c. */
#pragma once

#include "ir/op.h"

/* 1, 3 or 4, as the attribute `cell` is "rnn", "gru" or "lstm". */
int ir_recurrent_gates(const ir_node *node);
/* Whether it is float32, with the default activations, and has no clip, input_forget, peepholes or lengths. */
bool ir_recurrent_is_plain(const ir_node *node);
