/* One description for Loop, Scan and SequenceMap, and the two ways to build it. */
#pragma once

#include "passes/resolve/resolver.h"

/* The body takes the iteration and the condition (if it counts), the carried items, then one for each of `sources`.
 * It gives the condition (if it counts), the carried items, then the scanned tensors. */
typedef struct {
    resolver *resolver;
    const ir_graph *body;
    bool counts;
    ir_value *trip_count; /* an int64 scalar, or NULL */
    ir_value *condition;  /* a bool scalar */
    const resolve_item *const *carried;
    const resolve_item *const *sources; /* a sequence hands out one element at a time; a tensor is passed whole */
    int carried_count, source_count, scanned_count;
} resolve_loop;

/* Builds the body once. Returns the condition, the carried items and the scanned ones. */
const resolve_item **resolve_iteration(const resolve_loop *loop, ir_size iteration, const resolve_item *const *carried);

/* Builds a Loop node, or fails if the loop has no such form. Returns the last carried items, then a sequence for each
 * scanned tensor. `most` starts as a bound on the iterations or as INT64_MAX, and may be lowered, even by a failure. */
const resolve_item **resolve_rolled_loop(const resolve_loop *loop, int64_t *most);
