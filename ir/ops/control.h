/* Control flow in the typed graph.
 *
 * If(condition) has the graphs then_branch and else_branch, which take no inputs. Where their outputs differ in a
 * dimension, the result has a symbol there: `symbols` lists these, and then_sizes and else_sizes their values.
 *
 * Loop(trip_count?, condition?, carried...) has a `body` from (iteration, condition, carried...) to (condition,
 * carried..., scanned...). Carried values keep their types. The results are the last carried values, then each scanned
 * value's rows. Without a condition input, the body's is ignored. `counter` is a symbol that holds the iteration while
 * the body runs. `iterations` is a symbol for the number of iterations made, and to go beyond its bound is a status.
 * Without it the trip count is known, and is that number.
 *
 * aotc.Fail ends the run with its `status`. */
#pragma once

#include "ir/op.h"

/* Where the carried values start among a Loop's inputs, and among those of its body. */
enum { IR_LOOP_FIRST_CARRIED = 2 };

static inline const char *ir_branch_name(bool is_then) {
    return is_then ? "then_branch" : "else_branch";
}
static inline const char *ir_branch_sizes_name(bool is_then) {
    return is_then ? "then_sizes" : "else_sizes";
}
static inline int ir_loop_carried_count(const ir_node *loop) {
    return ir_subgraph(loop, "body")->inputs.count - IR_LOOP_FIRST_CARRIED;
}
/* The symbol in a Loop's attribute `counter` or `iterations`, or NULL. */
const size_symbol *ir_loop_symbol(const ir_node *loop, const char *name);
/* Whether the size is the same in all iterations of the loop with this counter. The symbols that a body sets are all
 * newer than its counter. */
bool ir_size_is_invariant(ir_size size, const size_symbol *counter);
