/* The operator table. Each family file in ir/ops/ holds its operators' rows beside their code, in an array
 * `const ir_op ir_FAMILY_ops[]` that ends with a null name. The build finds these arrays by that spelling.
 *
 * An operator has one meaning, that of the newest opset, and its nodes have one canonical form, which inference
 * establishes: no negative axes, no auto_pad, and no attribute stated that has its default value. */
#pragma once

#include <string.h>

#include "ir/graph.h"
#include "runtime_min/call.h"

typedef struct ir_builder ir_builder;
typedef struct ir_evaluator ir_evaluator;

typedef enum {
    IR_CLASS_ELEMENTWISE = 1 << 0, /* one result, each element from the same element of the broadcast inputs */
    IR_CLASS_COMMUTATIVE = 1 << 1,
    IR_CLASS_VIEW = 1 << 2, /* only renumbers the elements of its first input */
    IR_CLASS_REDUCTION = 1 << 3,
    IR_CLASS_LIBRARY = 1 << 4, /* runs as a call into runtime_min */
    IR_CLASS_EFFECT = 1 << 5,  /* never folded, merged with its twin, or removed for want of readers */
    IR_CLASS_FOREIGN = 1 << 6, /* as a file spells it; gone after the first pass */
    IR_CLASS_LAZY = 1 << 7,    /* constant inputs do not fold it: a rule does, once others have had a look */
    IR_CLASS_GROUP = 1 << 8,   /* the nodes of its body run as one kernel */
} ir_class;

typedef struct {
    const char *name;
    ir_attribute_kind kind;
    double number;    /* the default; in a list of integers or sizes, that of every element */
    const char *text; /* the default of a string */
    bool required;
    bool keeps_default; /* it is not dropped for having the default value, as where a list's length has a meaning */
} ir_attribute_spec;

/* The C function behind an operator of IR_CLASS_LIBRARY. */
typedef struct {
    const char *name;                              /* "rt_top_k"; without that prefix, the user's own function */
    int (*call)(const rt_call *call);              /* NULL for the user's */
    int64_t (*scratch_bytes)(const ir_node *node); /* at the largest sizes; may be NULL */
} ir_library_function;

struct ir_op {
    const char *name;   /* with its domain, unless that is ONNX's default: "Conv", "com.microsoft.Gelu" */
    const char *inputs; /* their names: "x w b?", "parts..." */
    const ir_attribute_spec *attributes; /* ends with a null name; may be NULL */
    unsigned classes;
    /* Checks the node, makes it canonical, and types its results. */
    void (*infer)(ir_builder *builder, ir_node *node);
    /* The reference. An omitted input has null data. The results come typed and allocated at their largest. */
    void (*evaluate)(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs);
    const void *detail;  /* whatever else the family wants to know about this operator */
    int opset;           /* of a foreign operator; 0 if its format has none */
    const char *outputs; /* spelt like the inputs; NULL means one, and "" none */
    /* After inference: a value that can stand for the node's one result, or NULL. May be NULL itself. */
    ir_value *(*fold)(ir_builder *builder, ir_node *node);
    /* In place of `evaluate`, for an operator with subgraphs. It makes the result tensors itself. */
    void (*execute)(ir_evaluator *evaluator, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs);
    const ir_library_function *library; /* in place of `evaluate` */
    uint64_t singular_inputs; /* of a user's expression: a bit for each input that reaches a pole or a step in it */
};

/* NULL if there is none. */
const ir_op *ir_op_find(ir_context *context, const char *name);
/* For names that aotc itself spells: the operator must exist. */
const ir_op *ir_op_named(ir_context *context, const char *name);
/* Adds an operator, or replaces the one of its name. */
void ir_op_register(ir_context *context, const ir_op *op);
/* What a frontend puts in a node: nothing but a name and the opset that gives it meaning. */
const ir_op *ir_op_foreign(ir_context *context, const char *name, int opset);
/* For messages: "Conv (opset 13)". */
const char *ir_op_title(ir_context *context, const ir_op *foreign);

/* The operators in order of registration, for listings. */
int ir_op_count(ir_context *context);
const ir_op *ir_op_at(ir_context *context, int index);
/* NULL if the operator has no such attribute. */
const ir_attribute_spec *ir_op_attribute(const ir_op *op, const char *name);

/* What a list of names like "x w b?" allows. */
typedef struct {
    int least, most; /* `most` is INT_MAX after "..." */
} ir_arity;

ir_arity ir_input_arity(const ir_op *op);
ir_arity ir_output_arity(const ir_op *op);
/* The name of an input, without its marks. */
const char *ir_input_name(ir_context *context, const ir_op *op, int index);
/* Whether the input may be omitted: its name ends in "?", or in "?...". */
bool ir_input_is_optional(const ir_op *op, int index);

static inline bool ir_is(const ir_node *node, const char *op_name) {
    return node && strcmp(node->op->name, op_name) == 0;
}
/* Each of the names stands between two spaces: " Add Sub ". */
static inline bool ir_is_among(const ir_node *node, const char *names) {
    const char *name = node->op->name;
    for (const char *at = *name ? strstr(names, name) : NULL; at; at = strstr(at + 1, name))
        if (at[-1] == ' ' && at[strlen(name)] == ' ') return true;
    return false;
}
static inline bool ir_has_class(const ir_node *node, unsigned classes) {
    return node && (node->op->classes & classes);
}

/* A node's attribute, or its default. */
int64_t ir_int(const ir_node *node, const char *name);
double ir_float(const ir_node *node, const char *name);
const char *ir_string(const ir_node *node, const char *name);
int64_t ir_int_at(const ir_node *node, const char *name, int index);
ir_size ir_size_at(const ir_node *node, const char *name, int index);
ir_graph *ir_subgraph(const ir_node *node, const char *name);
