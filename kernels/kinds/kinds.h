/* The families of kernel kinds. Each list ends with a null `select`. */
#pragma once

#include "kernels/band.h"

static inline bool kernel_gives_floats(const ir_node *node) {
    return node->outputs[0]->type.dtype == IR_FLOAT32;
}

void forest_select(kernel_plan *plan);
bool fourier_takes(const ir_node *node);
void fourier_select(kernel_plan *plan);
bool recurrent_takes(const ir_node *node);
void recurrent_select(kernel_plan *plan);

extern const kernel_kind kernel_product_kinds[]; /* matrix products, convolutions and pools */
extern const kernel_kind kernel_row_kinds[];     /* reductions, softmax, norms, attention and recurrent cells */
extern const kernel_kind kernel_stream_kinds[];  /* rings, and the layers that keep their own */
extern const kernel_kind kernel_lookup_kinds[];  /* gathers, interpolation, forests and library calls */
extern const kernel_kind kernel_port_kinds[];    /* camera input, and rows from and to the caller */
extern const kernel_kind kernel_user_kinds[];    /* users' own templates */
extern const kernel_kind kernel_integer_kinds[]; /* 8-bit arithmetic */
