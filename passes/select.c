/* Gives each node that computes a kernel plan. Views, Concat and control flow get their copies from the memory plan. */
#include "kernels/kernel.h"
#include "passes/pass.h"

static bool needs_no_kernel(const ir_node *node) {
    static const char *const names[] = {"Reshape", "Transpose", "Slice",   "Expand",   "Concat",
                                        "If",      "Loop",      "Require", "aotc.Fail"};
    for (int i = 0; i < IR_COUNT(names); i++)
        if (ir_is(node, names[i])) return true;
    return false;
}

static void select_graph(const pass_state *state, ir_graph *graph) {
    IR_EACH_NODE (node, graph) {
        if (ir_is(node, "aotc.Fused") || kernel_kind_of(node)) {
            node->kernel = kernel_select(state->kernel_options, node);
            continue;
        }
        if (!needs_no_kernel(node))
            ir_node_fail(state->context, node,
                         "no kernel computes %s\n  a rule that lowers it may be disabled or replaced", node->op->name);
        for (int i = 0; i < node->attribute_count; i++)
            if (node->attributes[i].kind == IR_GRAPH) select_graph(state, node->attributes[i].graph);
    }
}

void pass_select(pass_state *state) {
    select_graph(state, state->model->graph);
}
