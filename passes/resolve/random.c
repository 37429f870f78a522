/* Gives each aotc.Random the keys that make its numbers fresh: the caller's seed, which copy of its source node it is,
 * and the turn of each loop around it. */
#include "ir/ops/control.h"
#include "passes/resolve/resolver.h"

typedef struct {
    ir_model *model;
    ir_map copies; /* how many have been seen, by source node and stream */
} seeder;

/* An unrolled loop, or a function that is called twice, makes several nodes of one. */
static int64_t copy_number(seeder *self, const ir_node *node) {
    const char *source = ir_format(self->model->context, "%d %s", (int)ir_int(node, "stream"),
                                   node->origin.name ? node->origin.name : "");
    int64_t *count = ir_map_get(&self->copies, source);
    if (!count) ir_map_set(&self->copies, source, count = IR_NEW(self->model->context, int64_t));
    return (*count)++;
}

/* The seed travels as a symbol, which keeps the node from being folded. Nothing computes with it, so its range has one
 * use: the evaluator starts a symbol at its largest, and so draws the numbers of seed 0. */
static const size_symbol *new_seed(ir_context *context) {
    return size_as_symbol(size_new_symbol(context, "seed", -1, 0, 1, SIZE_FROM_DATA));
}

static void add_keys(ir_node *node, void *user) {
    seeder *self = user;
    if (!ir_is(node, "aotc.Random")) return;
    ir_context *context = self->model->context;
    if (!self->model->seed) self->model->seed = new_seed(context);
    IR_LIST(ir_size) keys = {0};
    IR_PUSH(context, keys, self->model->seed->size);
    IR_PUSH(context, keys, size_of(copy_number(self, node)));
    for (const ir_node *owner = node->graph->owner; owner; owner = owner->graph->owner)
        if (ir_is(owner, "Loop")) IR_PUSH(context, keys, ir_loop_symbol(owner, "counter")->size);
    ir_value *inputs[] = {ir_input(node, 0), ir_size_vector(context, keys.count, keys.items)};
    ir_node_set_inputs(context, node, IR_COUNT(inputs), inputs);
}

void resolve_random(ir_model *model) {
    ir_graph_walk(model->graph, add_keys, &(seeder){model, {.context = model->context}});
}
