/* The inside of the first pass. It walks the frontend's graph and builds a typed one, keeping for each source value an
 * item that says what the value has become. Functions, sequences and optionals exist only as items: none is left in
 * the typed graph. */
#pragma once

#include "ir/base/limits.h"
#include "ir/base/map.h"
#include "ir/infer.h"
#include "passes/rules.h"

enum {
    RESOLVE_MAX_DEPTH = 2 * IR_MAX_NESTING, /* of subgraphs and function calls together */
    RESOLVE_MAX_EXPANSION = 400000,         /* nodes that inlining and unrolling may add */
    RESOLVE_MAX_ELEMENTS = 4096,            /* of a sequence held as a list, and iterations of an unrolled loop */
};

typedef enum {
    RESOLVE_TENSOR,
    RESOLVE_SEQUENCE,
    RESOLVE_NOTHING, /* an empty optional; one with an element is just that element */
} resolve_kind;

/* Never changes once made. A sequence is the rows of `tensor`, if there is one, followed by `elements`. */
typedef struct resolve_item {
    resolve_kind kind;
    ir_value *tensor;
    ir_value **elements;
    int element_count;
    const struct resolve_item *hidden; /* in a loop's body: stands for the earlier elements, which cannot be read */
    ir_value *is_present;              /* of an optional that may turn out empty at run time, or NULL */
} resolve_item;

typedef struct {
    ir_context *context;
    ir_model *model;
    rule_set *rules;
    ir_builder builder;
    const resolve_item **items; /* by source value */
    ir_map functions;
    const ir_node *node; /* the source node at hand */
    int depth;
    int64_t nodes_left;
    bool is_over_limit; /* such a failure is never recovered from */
} resolver;

/* An operator that this pass carries out itself. `inputs` has NULL for an omitted one. */
typedef struct {
    const char *name;
    int least_inputs; /* these many may not be omitted */
    void (*resolve)(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs);
} resolve_operator;

/* Each ends with a null name. */
extern const resolve_operator resolve_branch_operators[], resolve_loop_operators[], resolve_sequence_operators[];

#define RESOLVE_FAIL(self, ...) ir_node_fail((self)->context, (self)->node, __VA_ARGS__)
#define RESOLVE_ITEMS(self, count) IR_NEW_ARRAY((self)->context, const resolve_item *, count)

/* sweep.c */

/* NULL if the operator is left to the rule set. */
const resolve_operator *resolve_find_operator(const ir_op *foreign);
/* Builds a source graph at the builder's place, from an item for each input. Returns one for each output. */
const resolve_item **resolve_graph(resolver *self, const ir_graph *source, const resolve_item *const *inputs);
/* Calls build with the builder at the end of `graph`. Returns false if the model was at fault there; the failure is
 * then still in the context. */
bool resolve_try(resolver *self, ir_graph *graph, void (*build)(void *user), void *user);

const resolve_item *resolve_item_of(resolver *self, ir_value *tensor);
/* The item's tensor, or a failure. */
ir_value *resolve_tensor(resolver *self, const resolve_item *item);
/* The same for a tensor of one element of this type, which is returned with rank 0. */
ir_value *resolve_scalar(resolver *self, const resolve_item *item, ir_dtype dtype, const char *role);
ir_value *resolve_size_scalar(resolver *self, ir_size size);
ir_value *resolve_zeros(resolver *self, const ir_type *type);

/* Attributes of the node at hand, checked for their kind. */
const ir_attribute *resolve_attribute(resolver *self, const char *name, ir_attribute_kind kind);
int64_t resolve_int(resolver *self, const char *name, int index, int64_t fallback);
const ir_graph *resolve_subgraph(resolver *self, const char *name, int input_count, int output_count);

/* survey.c */

/* The model's own functions, by name. */
ir_map resolve_functions(const ir_model *model);

/* bounds.c */

enum { RESOLVE_UNBOUNDED = -1 };

/* A number, at least 0, that no element of an integer tensor exceeds, if the arithmetic that made it shows one. */
int64_t resolve_upper_bound(const ir_value *value);

/* read_sizes.c */

/* An input of the node at hand. If it decides a shape and depends on the data, it is made of sizes where it can be. */
ir_value *resolve_shape_input(resolver *self, int input, ir_value *value);

/* labels.c */

/* Gives the model's outputs that hold a classifier's scores the names of the classes. */
void resolve_labels(resolver *self);

/* states.c */

/* Takes the model with its typed graph. */
void resolve_states(ir_model *model);

/* branch.c */

/* Builds one arm of a choice, and returns its items. */
typedef const resolve_item **(*resolve_arm)(void *user, bool is_then);
/* `count` items that are those of one arm or the other. If `may_fail`, an arm that cannot be typed becomes a status. */
const resolve_item **resolve_choice(resolver *self, ir_value *condition, int count, resolve_arm arm, void *user,
                                    bool may_fail);

/* Makes the run end with a status unless the condition holds. */
void resolve_require(resolver *self, ir_value *condition);

/* sequence.c */

const resolve_item *resolve_sequence(resolver *self, ir_value *rows, int count, ir_value **elements);
const resolve_item *resolve_append(resolver *self, const resolve_item *sequence, ir_value *element);
ir_size resolve_length(resolver *self, const resolve_item *sequence);
/* A sequence's elements as the rows of one tensor, or NULL if it is an empty list. */
ir_value *resolve_stack(resolver *self, const resolve_item *sequence);
ir_value *resolve_element(resolver *self, const resolve_item *sequence, ir_size position);
ir_value *resolve_concat(resolver *self, int count, ir_value *const *parts, int axis);
ir_value *resolve_move_axis(resolver *self, ir_value *value, int from, int to);
/* Gives the value a new axis of length 1. */
ir_value *resolve_unsqueeze(resolver *self, ir_value *value, int axis);
/* Makes one axis of this one and the next. */
ir_value *resolve_merge_axes(resolver *self, ir_value *value, int axis);
/* Lengthens an axis with zeros. */
ir_value *resolve_pad(resolver *self, ir_value *value, int axis, ir_size length);
