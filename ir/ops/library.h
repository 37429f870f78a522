/* What the families of library operators share. Their functions are in runtime_min/ops/, and read the attributes in the
 * order of the row. */
#pragma once

#include "ir/infer.h"

/* The end of a row: the function, and what gives the size of its scratch memory, or NULL. */
#define IR_LIBRARY(function, scratch_bytes)                                                                            \
    .classes = IR_CLASS_LIBRARY, .library = &(const ir_library_function) {                                             \
#function, function, scratch_bytes                                                                             \
    }

#define IR_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Room for `count` items at the largest sizes. */
static inline int64_t ir_scratch_for(ir_size count, size_t item_bytes) {
    return size_high(size_multiply(count, size_of((int64_t)item_bytes)));
}

/* A size up to `most` that the function sets. */
static inline ir_size ir_size_from_data(ir_builder *builder, const char *name, int64_t most) {
    return most > 0 ? size_new_symbol(builder->context, name, 0, most, 1, SIZE_FROM_DATA) : size_of(0);
}

/* Checks that an input, unless it is omitted, is one number of one of these types. */
static inline void ir_check_scalar(ir_builder *builder, const ir_node *node, int input, unsigned dtypes) {
    ir_check_dtype(builder, node, input, dtypes);
    if (ir_input(node, input) && !size_is(ir_type_count(ir_input_type(node, input)), 1))
        ir_node_fail(builder->context, node, "input \"%s\" must be one number, not %s",
                     ir_input_name(builder->context, node->op, input),
                     ir_type_text(builder->context, ir_input_type(node, input)));
}
