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
    RESOLVE_EITHER,  /* one of two items that have no common form */
} resolve_kind;

/* Never changes once made. A sequence is the rows of `tensor`, if there is one, followed by `elements`. */
typedef struct resolve_item {
    resolve_kind kind;
    ir_value *tensor;
    ir_value **elements;
    int element_count;
    const struct resolve_item *hidden; /* in a loop's body: stands for the earlier elements, which cannot be read */
    ir_value *is_present;              /* of an optional that may turn out empty at run time, or NULL */
    unsigned ragged_axes;              /* a bit for each axis of the elements on which the rows are padded */
    ir_value *extents;                 /* with any such axis: each row's own dimensions, as int64[rows, rank] */
    ir_value *condition;               /* of an either: the first option holds if this is true, and else the second */
    const struct resolve_item *options[2];
    ir_origin origin; /* of an either */
} resolve_item;

/* What is known inside one arm of a choice. */
typedef struct resolve_assumption {
    const ir_value *condition;
    bool holds;
    const struct resolve_assumption *outer;
} resolve_assumption;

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
    const resolve_assumption *assumed;
    bool lacks_bound;                  /* --max-size would have made sizes of an input of the node at hand */
    bool refuses_ragged;               /* the loop at hand had better be unrolled than have ragged sequences */
    bool keeps_ranks, has_split_ranks; /* a Squeeze may not make an either; one has */
} resolver;

/* An operator that this pass carries out itself. `inputs` has NULL for an omitted one. */
typedef struct {
    const char *name;
    int least_inputs; /* these many may not be omitted */
    void (*resolve)(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs);
} resolve_operator;

/* Each ends with a null name. */
extern const resolve_operator resolve_branch_operators[], resolve_loop_operators[], resolve_sequence_operators[],
    resolve_flex_operators[];

#define RESOLVE_FAIL(self, ...) ir_node_fail((self)->context, (self)->node, __VA_ARGS__)
#define RESOLVE_ITEMS(self, count) IR_NEW_ARRAY((self)->context, const resolve_item *, count)
/* Builds an operator that has one result, with its default attributes. */
#define RESOLVE_BUILD(self, op, ...)                                                                                   \
    ir_build(&(self)->builder, op, IR_COUNT(((ir_value *[]){__VA_ARGS__})), (ir_value *[]){__VA_ARGS__}, 0, NULL)

/* sweep.c */

/* NULL if the operator is left to the rule set. */
const resolve_operator *resolve_find_operator(const ir_op *foreign);
/* Builds the node at hand. Returns an item for each result, or NULL for one that it does not give. */
const resolve_item **resolve_call(resolver *self, const resolve_item *const *inputs);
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
static inline ir_value *resolve_integer(resolver *self, int64_t number) {
    return resolve_size_scalar(self, size_of(number));
}
ir_value *resolve_zeros(resolver *self, const ir_type *type);

/* Attributes of the node at hand, checked for their kind. */
const ir_attribute *resolve_attribute(resolver *self, const char *name, ir_attribute_kind kind);
int64_t resolve_int(resolver *self, const char *name, int index, int64_t fallback);
const ir_graph *resolve_subgraph(resolver *self, const char *name, int input_count, int output_count);

/* survey.c */

/* The model's own functions, by name. */
ir_map resolve_functions(const ir_model *model);

/* bounds.c */

typedef struct {
    double low, high;
} resolve_interval;

/* What the arithmetic that made a tensor shows of its elements. */
resolve_interval resolve_bounds(const ir_value *value);

/* read_sizes.c */

enum { RESOLVE_UNBOUNDED = -1 };

/* What becomes of a number that is read as a size, if it is not positive. */
typedef enum {
    RESOLVE_AS_LENGTH,   /* a negative one gives a status */
    RESOLVE_AS_LIMIT,    /* a negative one counts as 0 */
    RESOLVE_AS_SIGNED,   /* it stays what it is */
    RESOLVE_IF_POSITIVE, /* one that may be so is not read */
} resolve_reading;

/* A short tensor of integers again, made of sizes as far as there are bounds for them. The value may be NULL. */
ir_value *resolve_as_sizes(resolver *self, ir_value *value, resolve_reading reading);
/* Makes a size of one integer, which is known not to exceed `bound`. Returns false if nothing bounds it. */
bool resolve_read_size(resolver *self, ir_value *number, double bound, ir_size *size);

/* computed.c */

enum { RESOLVE_SHAPE_INPUTS = 4 };

/* Makes sizes of the inputs of the node at hand that decide a shape. `inputs` has at least RESOLVE_SHAPE_INPUTS
 * places, and may gain an input. Returns the node's result if it has built that too, and else NULL. */
const resolve_item *resolve_computed_shapes(resolver *self, ir_value **inputs);

/* ports.c. Both add ports to the model, in place of those of an earlier sweep. */

/* Gives the builder's graph the model's inputs, and returns an item for each. */
const resolve_item **resolve_inputs(resolver *self);
void resolve_outputs(resolver *self, const resolve_item *const *items);

/* string_inputs.c */

/* `values` has one for each of the model's inputs. Those of strings are replaced by their numbers. */
void resolve_string_inputs(resolver *self, ir_value **values);

/* labels.c */

/* Gives the model's outputs that hold a classifier's scores the names of the classes. */
void resolve_labels(ir_model *model, const ir_graph *typed);

/* random.c */

/* Takes the model with its typed graph. */
void resolve_random(ir_model *model);

/* states.c */

/* Takes the model with its typed graph. */
void resolve_states(ir_model *model);

/* branch.c */

/* Builds one arm of a choice, and returns its items. */
typedef const resolve_item **(*resolve_arm)(void *user, bool is_then);

typedef enum {
    RESOLVE_OF_ONE_FORM, /* both arms must be typed, and agree in rank */
    RESOLVE_OF_BRANCHES, /* an arm that cannot be typed becomes a status, and other ranks make an either */
    RESOLVE_OF_OPTIONS,  /* so do known values that differ, which may yet decide shapes */
} resolve_choice_kind;

/* `count` items that are those of one arm or the other. */
const resolve_item **resolve_choice(resolver *self, ir_value *condition, int count, resolve_arm arm, void *user,
                                    resolve_choice_kind kind);

/* Makes the run end with the status unless the condition holds. */
void resolve_require(resolver *self, ir_value *condition, int status);

/* either.c */

/* Whether a choice around the builder's place has settled the condition, and if so how. */
bool resolve_is_assumed(resolver *self, const ir_value *condition, bool *holds);
/* Builds the node at hand for each option of one input. */
const resolve_item **resolve_each_option(resolver *self, const resolve_item *const *inputs, int position);
/* An item in place of an either, or a failure. Any other item, or NULL, comes back as it is. */
const resolve_item *resolve_settle(resolver *self, const resolve_item *item);
/* The result of the Squeeze at hand if its rank depends on a size, and else NULL. */
const resolve_item *resolve_squeeze(resolver *self, ir_value **inputs);

/* ragged.c */

/* A shape that holds any element of some sequences. Start with a rank of -1. */
typedef struct {
    int rank;
    ir_size dims[IR_MAX_RANK];
    unsigned ragged_axes;
} resolve_form;

void resolve_widen_form(resolver *self, resolve_form *form, const resolve_item *sequence);
/* The sequences one after another, as nothing but rows of that form. It has no tensor if they are empty lists. */
const resolve_item *resolve_pack(resolver *self, int count, const resolve_item *const *sequences,
                                 const resolve_form *form);
/* The row at an int64 position, without its padding. */
ir_value *resolve_trim(resolver *self, const resolve_item *packed, ir_value *row, ir_value *position);
/* The rows without their padding, which they must share, on all axes of the elements but one, or -1. */
ir_value *resolve_even_rows(resolver *self, const resolve_item *sequence, int spared_axis);
/* The rows concatenated along an axis of theirs. */
ir_value *resolve_join_rows(resolver *self, const resolve_item *sequence, int axis);
/* Cuts x into parts of these int64 lengths, none of which is above `room`. */
const resolve_item *resolve_split_unevenly(resolver *self, ir_value *x, int axis, ir_value *lengths, ir_size room);
/* The lengths of whole chunks, and of what is left. */
ir_value *resolve_chunk_lengths(resolver *self, ir_size length, ir_size chunk);

/* sequence.c */

const resolve_item *resolve_sequence(resolver *self, ir_value *rows, int count, ir_value **elements);
const resolve_item *resolve_append(resolver *self, const resolve_item *sequence, ir_value *element);
ir_size resolve_length(resolver *self, const resolve_item *sequence);
/* A sequence's elements as the rows of one tensor, for which they need one shape. NULL if it is an empty list. */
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
