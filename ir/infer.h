/* The checks that operator families share. Each fails with a message that names the node. */
#pragma once

#include "ir/broadcast.h"
#include "ir/tensor.h"

/* A row's attribute list, without its end mark. */
#define IR_ATTRIBUTES(...) ((const ir_attribute_spec[]){__VA_ARGS__, {0}})

/* Sets of element types. */
enum {
    IR_FLOAT_TYPES = 1 << IR_FLOAT16 | 1 << IR_BFLOAT16 | 1 << IR_FLOAT32 | 1 << IR_FLOAT64,
    IR_INDEX_TYPES = 1 << IR_INT32 | 1 << IR_INT64,
    IR_INTEGER_TYPES = IR_INDEX_TYPES | 1 << IR_INT8 | 1 << IR_INT16 | 1 << IR_UINT8 | 1 << IR_UINT16 | 1 << IR_UINT32 |
                       1 << IR_UINT64,
    IR_NUMBER_TYPES = IR_FLOAT_TYPES | IR_INTEGER_TYPES,
    IR_BOOL_TYPES = 1 << IR_BOOL,
    IR_ALL_TYPES = IR_NUMBER_TYPES | IR_BOOL_TYPES,
};

static inline const ir_type *ir_input_type(const ir_node *node, int input) {
    return &node->inputs[input].value->type;
}

/* These three let an omitted input pass. */
void ir_check_dtype(ir_builder *builder, const ir_node *node, int input, unsigned dtypes);
void ir_check_same_dtype(ir_builder *builder, const ir_node *node, int input, int other_input);
void ir_check_rank(ir_builder *builder, const ir_node *node, int input, int least, int most);
/* Fails if a result would have more than IR_MAX_RANK dimensions. */
void ir_check_result_rank(ir_builder *builder, const ir_node *node, int64_t rank);

/* Counts a negative axis from the end, and checks it. */
int ir_check_axis(ir_builder *builder, const ir_node *node, int64_t axis, int rank);
/* The same for an attribute, which is rewritten. */
int ir_infer_axis(ir_builder *builder, ir_node *node, const char *name, int rank);
/* The place of a string attribute's value among `choices`, which end with NULL. */
int ir_check_choice(ir_context *context, const ir_node *node, const char *name, const char *const *choices);

/* Requires two sizes to be equal, and returns the simpler. `what` names them in the plural: "the channel counts". */
ir_size ir_unify(ir_builder *builder, const ir_node *node, ir_size a, ir_size b, const char *what);

/* An input that decides a shape. If it is only known at run time, the failure names --const. */
const ir_value *ir_known_input(ir_builder *builder, const ir_node *node, int input);
/* The same where sizes chosen at run time will not do. */
const ir_value *ir_constant_input(ir_builder *builder, const ir_node *node, int input);
/* Reads a known integer input of at most `most` elements. Returns their count, which is 0 if it is omitted. */
int ir_input_sizes(ir_builder *builder, const ir_node *node, int input, int most, ir_size *sizes);
int ir_input_ints(ir_builder *builder, const ir_node *node, int input, int most, int64_t *numbers);
/* Makes each of the axes non-negative, and checks that none repeats. */
void ir_check_axes(ir_builder *builder, const ir_node *node, int count, int64_t *axes, int rank);
/* Sets an input, which may lie past the node's last. */
void ir_infer_set_input(ir_builder *builder, ir_node *node, int input, ir_value *value);
/* The same with an int64 vector, unless the input is that vector already. */
void ir_infer_set_sizes(ir_builder *builder, ir_node *node, int input, int count, const ir_size *sizes);
/* Checks that an input, unless omitted, has one element, and gives it rank 0. */
void ir_infer_scalar(ir_builder *builder, ir_node *node, int input);
/* Makes an integer attribute 0 or 1, and returns it. */
bool ir_infer_flag(ir_builder *builder, ir_node *node, const char *name);
