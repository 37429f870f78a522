/* Orders the nodes so that long runs of bands can form, and for --optimize size so that less is alive.
 *
 * For that, of the nodes that are ready, the one that adds the fewest live bytes goes next. That order is kept if its
 * peak is lower than that of the model's own. A view counts as the value that it shows. */
#include "ir/op.h"
#include "kernels/options.h"
#include "passes/pass.h"

/* The search takes time in the square of this. */
enum { MOST_NODES = 3000 };

typedef struct {
    ir_node *node;
    IR_LIST(const ir_value *) inputs; /* with those that a fused node's body reads */
    bool is_done;
} task;

typedef struct {
    ir_graph *graph;
    IR_LIST(task) tasks;
    /* By value. */
    const ir_value **shown; /* the value that holds its elements; NULL if that is not in the workspace */
    int *readers_left;      /* of a value that holds elements */
    bool *is_made;
} ordering;

static void add_inputs(const ordering *state, task *added, const ir_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        if (input && input->producer && input->producer->graph == state->graph)
            IR_PUSH(state->graph->context, added->inputs, input);
    }
}

/* Nodes with effects, subgraphs or sizes that depend on data rely on their order in ways that no input shows. */
static bool list_tasks(ordering *state) {
    IR_EACH_NODE (node, state->graph) {
        if (ir_has_class(node, IR_CLASS_EFFECT) || ir_is(node, "If") || ir_is(node, "Loop")) return false;
        task added = {.node = node};
        add_inputs(state, &added, node);
        if (ir_has_class(node, IR_CLASS_GROUP))
            IR_EACH_NODE (inner, ir_subgraph(node, "body")) add_inputs(state, &added, inner);
        for (int i = 0; i < node->output_count; i++)
            state->shown[node->outputs[i]->id] =
                ir_has_class(node, IR_CLASS_VIEW) ? state->shown[ir_input(node, 0)->id] : node->outputs[i];
        IR_PUSH(state->graph->context, state->tasks, added);
    }
    for (int i = 0; i < size_symbol_count(state->graph->context); i++)
        if (size_symbol_at(state->graph->context, i)->source == SIZE_FROM_DATA) return false;
    return state->tasks.count <= MOST_NODES;
}

static int64_t bytes_made(const ordering *state, const task *next) {
    int64_t bytes = 0;
    for (int i = 0; i < next->node->output_count; i++) {
        const ir_value *result = next->node->outputs[i];
        if (state->shown[result->id] == result) bytes += ir_type_bytes(&result->type);
    }
    return bytes;
}

/* Adds `change` to the readers of each input, and returns the bytes of those that are left with none. */
static int64_t count_readers(const ordering *state, const task *reader, int change) {
    int64_t bytes = 0;
    for (int i = 0; i < reader->inputs.count; i++) {
        const ir_value *shown = state->shown[reader->inputs.items[i]->id];
        if (shown && (state->readers_left[shown->id] += change) == 0) bytes += ir_type_bytes(&shown->type);
    }
    return bytes;
}

static bool is_ready(const ordering *state, const task *next) {
    for (int i = 0; i < next->inputs.count; i++)
        if (!state->is_made[next->inputs.items[i]->id]) return false;
    return !next->is_done;
}

static task *cheapest(const ordering *state) {
    task *best = NULL;
    int64_t least = INT64_MAX;
    for (task *next = state->tasks.items; next < IR_END(state->tasks); next++) {
        if (!is_ready(state, next)) continue;
        int64_t growth = bytes_made(state, next) - count_readers(state, next, -1);
        count_readers(state, next, 1);
        if (growth < least) best = next, least = growth;
    }
    return best;
}

/* Returns the peak of the greedy order, which it writes to `order`; or with no `order`, that of the present one. */
static int64_t simulate(const ordering *state, ir_node **order) {
    for (int i = 0; i < state->tasks.count; i++) count_readers(state, &state->tasks.items[i], 1);
    int64_t live = 0, peak = 0;
    for (int i = 0; i < state->tasks.count; i++) {
        task *next = order ? cheapest(state) : &state->tasks.items[i];
        live += bytes_made(state, next);
        if (live > peak) peak = live;
        live -= count_readers(state, next, -1);
        if (!order) continue;
        order[i] = next->node;
        next->is_done = true;
        for (int result = 0; result < next->node->output_count; result++)
            state->is_made[next->node->outputs[result]->id] = true;
    }
    return peak;
}

static void order_for_memory(const pass_state *state) {
    ir_context *context = state->context;
    int values = context->value_count;
    ordering search = {state->model->graph,
                       {0},
                       IR_NEW_ARRAY(context, const ir_value *, values),
                       IR_NEW_ARRAY(context, int, values),
                       IR_NEW_ARRAY(context, bool, values)};
    if (!list_tasks(&search)) return;
    ir_node **order = IR_NEW_ARRAY(context, ir_node *, search.tasks.count);
    int64_t present = simulate(&search, NULL);
    if (simulate(&search, order) >= present) return;
    for (int i = 0; i < search.tasks.count; i++) {
        ir_node_detach(order[i]);
        ir_node_insert(order[i], search.graph->sink);
    }
}

/* A resize's tables depend on the sizes alone, and would stand between the layers of a run. */
static void lift_tables(ir_graph *graph) {
    for (ir_node *node = graph->first, *next; node != graph->sink; node = next) {
        next = node->next;
        if (node == graph->first || !ir_is(node, "aotc.ResizeTaps") || ir_input(node, 0)) continue;
        if (size_depends_on_data(ir_size_at(node, "lengths", 0)) ||
            size_depends_on_data(ir_size_at(node, "lengths", 1)))
            continue;
        ir_node_detach(node);
        ir_node_insert(node, graph->first);
    }
}

void pass_order(pass_state *state) {
    if (state->kernel_options->optimize_size) order_for_memory(state);
    lift_tables(state->model->graph);
}
