/* The arithmetic of views: where a tensor's elements are after, or before, an operator that only renumbers them. */
#pragma once

#include "kernels/kernel.h"

kernel_view view_dense(kernel_buffer *buffer, const ir_type *type);
/* Whether the last `axes` axes are dense. */
bool view_is_dense(const kernel_view *view, const ir_type *type, int axes);
bool view_equal(const kernel_view *a, const kernel_view *b, const ir_type *type);

/* The view of a view node's result, given that of its input. False if strides cannot express it. */
bool view_forward(const ir_node *node, const kernel_view *input, kernel_view *result);
/* The view that its input needs for the result to have this one. False if there is none. */
bool view_backward(const ir_node *node, const kernel_view *result, kernel_view *input);
