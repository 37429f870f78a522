/* Which axis of a tensor holds channels, as told by the convolutions and pools near it. For a graph that has been
 * typed, and still has ONNX's layout. */
#pragma once

#include "ir/graph.h"

/* These look downstream and upstream. They return -1 if nothing tells. */
int ir_channel_axis_by_readers(const ir_graph *graph, const ir_value *value);
int ir_channel_axis_by_writers(const ir_graph *graph, const ir_value *value);
