/* The check that a graph keeps the invariants of ir/graph.h. */
#pragma once

#include "ir/graph.h"

/* Fails with an internal error that names the first node to break one. Takes time in proportion to the graph. */
void ir_verify(const ir_graph *graph);
