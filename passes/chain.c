/* Joins kernels into chains. The chain runs where its last stage stood, and the other nodes are left with no kernel. */
#include "kernels/kinds/chain.h"
#include "passes/pass.h"

static kernel_plan *stage_before(const kernel_plan *window) {
    const ir_value *input = ir_input(window->anchor, 0);
    const ir_node *producer = input->producer;
    if (!producer || input->use_count != 1 || producer->graph != window->node->graph) return NULL;
    return chain_pays(window, producer->kernel, input) ? producer->kernel : NULL;
}

static kernel_plan *stage_after(const kernel_plan *window) {
    const ir_value *result = window->node->outputs[0];
    if (result->use_count != 1 || ir_use_index(result->uses) != 0) return NULL;
    kernel_plan *reader = ir_node_within(result->uses->node, window->node->graph)->kernel;
    return reader && reader->anchor == result->uses->node && chain_pays(window, reader, result) ? reader : NULL;
}

static void chain_round(ir_node *node, void *user) {
    (void)user;
    kernel_plan *window = node->kernel;
    if (!chain_is_centre(window)) return;
    kernel_plan *before = stage_before(window), *after = stage_after(window);
    if (!before && !after) return;
    kernel_plan *chain = chain_plan(before, window, after);
    for (int i = 0; i < chain->stages.count; i++) chain->stages.items[i]->node->kernel = NULL;
    chain->node->kernel = chain;
}

void pass_chain(pass_state *state) {
    ir_graph_walk(state->model->graph, chain_round, NULL);
}
