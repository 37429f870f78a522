#include "ir/model_hash.h"

#include "ir/base/map.h"
#include "ir/op.h"

/* A value's hash covers all that it is computed from, so neither inner names nor the order of nodes count. */
typedef struct {
    ir_context *context;
    uint64_t *values; /* by value; 0 for a constant that has not been read yet */
} hasher;

static uint64_t with_number(uint64_t hash, uint64_t number) {
    return ir_hash(hash, &number, sizeof number);
}

static uint64_t with_text(uint64_t hash, const char *text) {
    return ir_hash(hash, text, strlen(text));
}

static uint64_t hash_value(const hasher *state, const ir_value *value) {
    if (!value) return 0;
    if (value->data && !state->values[value->id]) {
        uint64_t type = with_text(0, ir_type_text(state->context, &value->type));
        state->values[value->id] = ir_hash(type, value->data, (size_t)ir_type_bytes(&value->type));
    }
    return state->values[value->id];
}

static uint64_t hash_graph(const hasher *state, const ir_graph *graph, uint64_t depth);

static uint64_t hash_attribute(const hasher *state, const ir_attribute *attribute, uint64_t depth) {
    uint64_t hash = with_text(attribute->kind, attribute->name);
    for (int i = 0; i < attribute->count; i++) {
        switch (attribute->kind) {
        case IR_INT:
        case IR_INTS: hash = ir_hash(hash, &attribute->ints[i], sizeof(int64_t)); break;
        case IR_FLOAT:
        case IR_FLOATS: hash = ir_hash(hash, &attribute->floats[i], sizeof(double)); break;
        case IR_STRING:
        case IR_STRINGS: hash = with_text(hash, attribute->strings[i]); break;
        case IR_SIZES: hash = with_text(hash, size_text(state->context, attribute->sizes[i])); break;
        case IR_TENSOR: hash = with_number(hash, hash_value(state, attribute->tensor)); break;
        case IR_GRAPH: hash = with_number(hash, hash_graph(state, attribute->graph, depth + 1)); break;
        }
    }
    return hash;
}

static uint64_t hash_node(const hasher *state, const ir_node *node, uint64_t depth) {
    uint64_t hash = with_text((uint64_t)node->op->opset, node->op->name), attributes = 0;
    for (int i = 0; i < node->input_count; i++) hash = with_number(hash, hash_value(state, ir_input(node, i)));
    for (int i = 0; i < node->attribute_count; i++) attributes += hash_attribute(state, &node->attributes[i], depth);
    return with_number(with_number(hash, attributes), (uint64_t)node->output_count);
}

static uint64_t hash_graph(const hasher *state, const ir_graph *graph, uint64_t depth) {
    for (int i = 0; i < graph->inputs.count; i++)
        state->values[graph->inputs.items[i]->id] = with_number(depth, (uint64_t)i);
    IR_EACH_NODE (node, graph) {
        uint64_t hash = hash_node(state, node, depth);
        for (int i = 0; i < node->output_count; i++)
            state->values[node->outputs[i]->id] = with_number(hash, (uint64_t)i);
    }
    return hash_node(state, graph->sink, depth);
}

uint64_t ir_model_hash(const ir_model *model) {
    hasher state = {model->context, IR_NEW_ARRAY(model->context, uint64_t, model->context->value_count)};
    uint64_t hash = hash_graph(&state, model->graph, 0);
    for (int i = 0; i < model->functions.count; i++)
        hash = with_number(with_text(hash, model->functions.items[i].name),
                           hash_graph(&state, model->functions.items[i].body, 0));
    for (int i = 0; i < model->inputs.count; i++)
        hash = with_number(with_text(hash, model->inputs.items[i].name), model->inputs.items[i].dtype);
    for (int i = 0; i < model->outputs.count; i++) hash = with_text(hash, model->outputs.items[i].name);
    return hash;
}
