/* The text form of a graph, for dumps and for tests that start in the middle of the pipeline.
 *
 *     size width 32..320/32
 *     graph(%x: float32[1,width]) {
 *       %w = float32[64,64]{...}
 *       %y: float32[width,1] = Transpose(%x) perm=[1,0]  # "node_7" (Transpose)
 *       %z = Clip(%y, _, float32[]{6.0})
 *       return %z
 *     }
 *
 * A size that a node sets ends in `data`. `_` is an omitted input, and `Conv@13` a foreign operator. An attribute is a
 * number, a string, a list of those, `sizes[...]`, a constant or a graph; an empty list is `ints[]`, `floats[]` or
 * `strings[]`. The elements of a large constant are not printed. */
#pragma once

#include "ir/base/buffer.h"
#include "ir/graph.h"

void ir_print_graph(ir_buffer *text, const ir_graph *graph);
/* An attribute's content, for people: a long list is cut short, and a graph is left out. */
const char *ir_attribute_text(ir_context *context, const ir_attribute *attribute);

/* Results whose types are left out are inferred, and may fold. `{...}` gives seeded numbers: from -1 to 1 for floats,
 * else 0 or 1. A size that the context already has is used as it is. */
ir_graph *ir_parse_graph(ir_context *context, const char *text);
