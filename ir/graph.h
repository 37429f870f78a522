/* The graph: values, nodes and attributes, and the few edits that keep their links right.
 *
 * Nodes stand in an order in which they can run. A subgraph reads the values of the graphs around it directly.
 * Values that are known at compile time have no producer, belong to no graph, and never change. */
#pragma once

#include "ir/type.h"

typedef struct ir_graph ir_graph;
typedef struct ir_node ir_node;
typedef struct ir_op ir_op;
typedef struct ir_value ir_value;

/* One input of a node, and a link in its value's list of uses. */
typedef struct ir_use {
    ir_value *value; /* NULL for an omitted optional input */
    ir_node *node;
    struct ir_use *next, **link;
} ir_use;

struct ir_value {
    int id;           /* below context->value_count: passes keep their tables in arrays */
    const char *name; /* the model's name for it, or NULL */
    ir_type type;
    ir_node *producer;
    ir_graph *input_of;   /* set in a graph's inputs */
    const void *data;     /* set in a constant */
    const ir_size *sizes; /* set in a small integer tensor of sizes, not all of them constant */
    ir_use *uses;
    int use_count;
};

typedef enum {
    IR_INT,
    IR_FLOAT,
    IR_STRING,
    IR_INTS,
    IR_FLOATS,
    IR_STRINGS,
    IR_SIZES,
    IR_TENSOR,
    IR_GRAPH,
} ir_attribute_kind;

static inline bool ir_kind_is_list(ir_attribute_kind kind) {
    return kind == IR_INTS || kind == IR_FLOATS || kind == IR_STRINGS || kind == IR_SIZES;
}

/* A single number or string is an array of one. The arrays are shared between nodes, and never change. */
typedef struct {
    const char *name;
    ir_attribute_kind kind;
    int count;
    union {
        const int64_t *ints;
        const double *floats;
        const char *const *strings;
        const ir_size *sizes;
        ir_value *tensor;
        ir_graph *graph;
    };
} ir_attribute;

/* The node of the source model that a node came from. */
typedef struct {
    const char *name; /* its own, or else its first result's */
    const char *op;
} ir_origin;

struct ir_node {
    int id; /* below context->node_count */
    const ir_op *op;
    ir_origin origin;
    int input_count, output_count, attribute_count;
    ir_use *inputs;
    ir_value **outputs;
    ir_attribute *attributes; /* only those that differ from their defaults: read them through ir/op.h */
    ir_graph *graph;          /* NULL until inserted, and after removal */
    ir_node *previous, *next;
    struct kernel_plan *kernel; /* set by kernel selection */
};

struct ir_graph {
    ir_context *context;
    ir_node *owner; /* the node whose attribute this is, or NULL */
    IR_LIST(ir_value *) inputs;
    ir_node *first;
    ir_node *sink;      /* always last: a Return node, so that being an output is a use like any other */
    bool is_for_halves; /* a branch that is taken just on the targets that compute in float16, as all its nodes do */
};

/* Every node but the sink. The body must not remove `node`. */
#define IR_EACH_NODE(node, graph)                                                                                      \
    for (ir_node * (node) = (graph)->first; (node) != (graph)->sink; (node) = (node)->next)
#define IR_EACH_USE(use, value) for (ir_use * (use) = (value)->uses; (use); (use) = (use)->next)

ir_graph *ir_graph_create(ir_context *context);
ir_value *ir_graph_add_input(ir_graph *graph, const char *name, const ir_type *type);
void ir_graph_set_outputs(ir_graph *graph, int count, ir_value *const *outputs);
/* Calls visit on each node but the sinks, in order, with subgraphs before their owner. It may remove that node. */
void ir_graph_walk(ir_graph *graph, void (*visit)(ir_node *node, void *user), void *user);

/* A value with nothing set but its type. */
ir_value *ir_value_create(ir_context *context, const ir_type *type);
/* `data` is not copied. */
ir_value *ir_constant(ir_context *context, const ir_type *type, const void *data);
/* An int64 or int32 tensor. A plain constant if every size is. */
ir_value *ir_size_tensor(ir_context *context, const ir_type *type, const ir_size *sizes);
static inline bool ir_is_known(const ir_value *value) {
    return value->data || value->sizes;
}
/* The one node that reads the value (perhaps several times), or NULL. */
ir_node *ir_only_reader(const ir_value *value);
void ir_replace_uses(ir_value *value, ir_value *replacement);

/* A node in no graph, with untyped results. Its inputs count it as a use from now on. */
ir_node *ir_node_create(ir_context *context, const ir_op *op, int input_count, ir_value *const *inputs,
                        int output_count);
void ir_node_insert(ir_node *node, ir_node *before);
/* Takes the node out of its graph, with its uses intact, so that it can be inserted elsewhere. */
void ir_node_detach(ir_node *node);
/* Detaches the node and drops its uses, with those of its subgraphs. */
void ir_node_remove(ir_node *node);
void ir_node_set_input(ir_node *node, int index, ir_value *value);
void ir_node_set_inputs(ir_context *context, ir_node *node, int count, ir_value *const *inputs);
/* NULL if omitted, or past the end. */
static inline ir_value *ir_input(const ir_node *node, int index) {
    return index < node->input_count ? node->inputs[index].value : NULL;
}
static inline int ir_use_index(const ir_use *use) {
    return (int)(use - use->node->inputs);
}
/* `node` itself or the owner of a subgraph around it, whichever stands directly in `graph`; else NULL. */
ir_node *ir_node_within(ir_node *node, const ir_graph *graph);
/* Whether a node that is not within the value's own graph reads it; and ir_replace_uses, for those nodes alone. */
bool ir_is_read_outside(const ir_value *value);
void ir_replace_outer_uses(ir_value *value, ir_value *replacement);

/* NULL if the node does not state it. */
const ir_attribute *ir_find_attribute(const ir_node *node, const char *name);
/* Adds or replaces. A graph attribute becomes the node's own. */
void ir_set_attribute(ir_context *context, ir_node *node, ir_attribute attribute);
void ir_remove_attribute(ir_node *node, const char *name);

/* These copy the numbers. */
ir_attribute ir_int_attribute(ir_context *context, const char *name, int64_t value);
ir_attribute ir_float_attribute(ir_context *context, const char *name, double value);
ir_attribute ir_string_attribute(ir_context *context, const char *name, const char *value);
ir_attribute ir_ints_attribute(ir_context *context, const char *name, int count, const int64_t *values);
ir_attribute ir_sizes_attribute(ir_context *context, const char *name, int count, const ir_size *values);
ir_attribute ir_graph_attribute(const char *name, ir_graph *graph);
