/* Generated code flushes denormal numbers to zero, unless the model shows that it relies on them. */
#pragma once

#include "ir/graph.h"

/* Whether the graph has a denormal constant that matters, as in Log(x + 1e-40), or takes the logarithm or the inverse
 * of an exponential with no guard between them, as in Log(Softmax(x)). */
bool ir_relies_on_denormals(ir_graph *graph);
