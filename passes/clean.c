/* Removes duplicate nodes in one sweep forwards, then dead ones in one sweep backwards. */
#include "ir/base/map.h"
#include "ir/op.h"
#include "passes/pass.h"

/* Larger constants are weights, which the emitter stores once in any case. */
enum { MERGED_CONSTANT_BYTES = 1024 };

typedef struct {
    ir_context *context;
    ir_buffer key; /* spells out the value or the node at hand */
    ir_map constants, nodes;
    bool *is_merged;    /* by value: a known value that has been looked up */
    ir_node **definers; /* by symbol: the node that sets it */
    bool *is_mentioned; /* by symbol: in a node that is known to stay */
} cleaner;

static void spell(cleaner *self, const void *data, size_t count, size_t size) {
    ir_buffer_write(&self->key, (const char *)&count, sizeof count);
    if (count) ir_buffer_write(&self->key, data, count * size);
}

static void spell_number(cleaner *self, int number) {
    ir_buffer_write(&self->key, (const char *)&number, sizeof number);
}

static void spell_text(cleaner *self, const char *text) {
    ir_buffer_write(&self->key, text, strlen(text) + 1);
}

static void spell_type(cleaner *self, const ir_type *type) {
    spell_number(self, (int)type->dtype);
    spell(self, type->dims, (size_t)type->rank, sizeof *type->dims);
}

static void spell_attribute(cleaner *self, const ir_attribute *attribute) {
    size_t count = (size_t)attribute->count;
    spell_text(self, attribute->name);
    switch (attribute->kind) {
    case IR_INT:
    case IR_INTS: spell(self, attribute->ints, count, sizeof *attribute->ints); break;
    case IR_FLOAT:
    case IR_FLOATS: spell(self, attribute->floats, count, sizeof *attribute->floats); break;
    case IR_SIZES: spell(self, attribute->sizes, count, sizeof *attribute->sizes); break;
    case IR_STRING:
    case IR_STRINGS:
        spell_number(self, attribute->count);
        for (size_t i = 0; i < count; i++) spell_text(self, attribute->strings[i]);
        break;
    case IR_TENSOR: spell_number(self, attribute->tensor->id); break;
    case IR_GRAPH: spell_number(self, attribute->graph->sink->id); break;
    }
}

/* The place in `map` of what has been spelt since the last call. */
static void **slot_of_key(cleaner *self, ir_map *map) {
    size_t length = self->key.length;
    const void *key = self->key.data;
    self->key.length = 0;
    if (!ir_map_find(map, key, length)) key = ir_copy(self->context, key, length);
    return ir_map_slot(map, key, length);
}

static void merge_known_value(cleaner *self, ir_value *value) {
    if (!value || !ir_is_known(value) || self->is_merged[value->id]) return;
    self->is_merged[value->id] = true;
    if (ir_type_bytes(&value->type) > MERGED_CONSTANT_BYTES) return;
    size_t count = (size_t)ir_type_count(&value->type).constant;
    spell_type(self, &value->type);
    if (value->data)
        spell(self, value->data, count, (size_t)ir_dtype_bytes(value->type.dtype));
    else
        spell(self, value->sizes, count, sizeof *value->sizes);
    void **twin = slot_of_key(self, &self->constants);
    if (*twin)
        ir_replace_uses(value, *twin);
    else
        *twin = value;
}

/* The results' types are part of the key: nodes that set different symbols are not twins. */
static void spell_node(cleaner *self, const ir_node *node) {
    spell_text(self, node->op->name);
    spell_number(self, node->input_count);
    for (int i = 0; i < node->input_count; i++) spell_number(self, ir_input(node, i) ? ir_input(node, i)->id : -1);
    spell_number(self, node->output_count);
    for (int i = 0; i < node->output_count; i++) spell_type(self, &node->outputs[i]->type);
    for (int i = 0; i < node->attribute_count; i++) spell_attribute(self, &node->attributes[i]);
}

static void merge_node(ir_node *node, void *user) {
    cleaner *self = user;
    for (int i = 0; i < node->input_count; i++) merge_known_value(self, ir_input(node, i));
    if (ir_has_class(node, IR_CLASS_EFFECT)) return;
    spell_node(self, node);
    void **slot = slot_of_key(self, &self->nodes);
    ir_node *twin = *slot;
    if (!twin || !ir_node_within(node, twin->graph)) {
        *slot = node;
        return;
    }
    for (int i = 0; i < node->output_count; i++) ir_replace_uses(node->outputs[i], twin->outputs[i]);
    ir_node_remove(node);
}

/* Calls visit on each size in the node's results and attributes, and returns whether any call returned true. */
static bool any_own_size(cleaner *self, ir_node *node, bool (*visit)(cleaner *self, ir_node *node, ir_size size)) {
    bool any = false;
    for (int i = 0; i < node->output_count; i++) {
        const ir_type *type = &node->outputs[i]->type;
        for (int axis = 0; axis < type->rank; axis++) any |= visit(self, node, type->dims[axis]);
    }
    for (int i = 0; i < node->attribute_count; i++) {
        const ir_attribute *attribute = &node->attributes[i];
        if (attribute->kind != IR_SIZES) continue;
        for (int j = 0; j < attribute->count; j++) any |= visit(self, node, attribute->sizes[j]);
    }
    return any;
}

/* A symbol that depends on the data is set by the first node to state it. */
static bool claim_symbol(cleaner *self, ir_node *node, ir_size size) {
    const size_symbol *symbol = size_as_symbol(size);
    if (symbol && symbol->source == SIZE_FROM_DATA && !self->definers[symbol->index])
        self->definers[symbol->index] = node;
    return false;
}

static void claim_symbols(ir_node *node, void *user) {
    any_own_size(user, node, claim_symbol);
}

static bool sets_needed_symbol(cleaner *self, ir_node *node, ir_size size) {
    const size_symbol *symbol = size_as_symbol(size);
    return symbol && self->definers[symbol->index] == node && self->is_mentioned[symbol->index];
}

static bool mention(cleaner *self, ir_node *node, ir_size size) {
    (void)node;
    size_mark_symbols(size, self->is_mentioned);
    return false;
}

static void mention_size_tensors(cleaner *self, ir_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        if (!input || !input->sizes) continue;
        int64_t count = ir_type_count(&input->type).constant;
        for (int64_t j = 0; j < count; j++) mention(self, node, input->sizes[j]);
    }
}

static bool has_effect(const ir_node *node) {
    for (int i = 0; i < node->attribute_count; i++) {
        if (node->attributes[i].kind != IR_GRAPH) continue;
        IR_EACH_NODE (inner, node->attributes[i].graph) {
            if (has_effect(inner)) return true;
        }
    }
    return ir_has_class(node, IR_CLASS_EFFECT);
}

static bool is_live(cleaner *self, ir_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i]->uses) return true;
    return any_own_size(self, node, sets_needed_symbol) || has_effect(node);
}

static void remove_dead_nodes(cleaner *self, ir_graph *graph) {
    for (ir_node *node = graph->sink, *previous; node; node = previous) {
        previous = node->previous;
        if (node != graph->sink && !is_live(self, node)) {
            ir_node_remove(node);
            continue;
        }
        any_own_size(self, node, mention);
        mention_size_tensors(self, node);
        for (int i = 0; i < node->attribute_count; i++)
            if (node->attributes[i].kind == IR_GRAPH) remove_dead_nodes(self, node->attributes[i].graph);
    }
}

void pass_clean(pass_state *state) {
    ir_context *context = state->context;
    cleaner self = {
        .context = context,
        .key = {.context = context},
        .constants = {.context = context},
        .nodes = {.context = context},
        .is_merged = IR_NEW_ARRAY(context, bool, context->value_count),
        .definers = IR_NEW_ARRAY(context, ir_node *, size_symbol_count(context)),
        .is_mentioned = IR_NEW_ARRAY(context, bool, size_symbol_count(context)),
    };
    ir_graph_walk(state->model->graph, merge_node, &self);
    ir_graph_walk(state->model->graph, claim_symbols, &self);
    remove_dead_nodes(&self, state->model->graph);
}
