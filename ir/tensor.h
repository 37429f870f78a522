/* Tensors in the compiler's memory, and their elements in every type. */
#pragma once

#include "ir/graph.h"

/* Zeroed. The type must be static. */
ir_tensor ir_tensor_create(ir_context *context, const ir_type *type);
/* A constant's own data, which must not be written. */
ir_tensor ir_tensor_of(const ir_value *constant);
int64_t ir_tensor_count(const ir_tensor *tensor);
size_t ir_tensor_bytes(const ir_tensor *tensor);

static inline int64_t ir_tensor_dim(const ir_tensor *tensor, int axis) {
    return tensor->type.dims[axis].constant;
}
/* The product of dimensions first..end-1. */
static inline int64_t ir_tensor_span(const ir_tensor *tensor, int first, int end) {
    return ir_type_span(&tensor->type, first, end).constant;
}

/* Elements by their row-major index, converted as Cast does: floats round to nearest even, or towards zero on their way
 * to an integer, and integers wrap. A uint64 travels as the int64 with the same bits. */
double ir_tensor_get(const ir_tensor *tensor, int64_t index);
int64_t ir_tensor_get_integer(const ir_tensor *tensor, int64_t index);
void ir_tensor_set(ir_tensor *tensor, int64_t index, double number);
void ir_tensor_set_integer(ir_tensor *tensor, int64_t index, int64_t number);

/* Copies elements bit for bit between tensors of one element type. */
void ir_tensor_copy(ir_tensor *result, int64_t to, const ir_tensor *source, int64_t from, int64_t count);
/* Fills `result` from the elements of `source` at offset + the sum of index[axis] * strides[axis]. */
void ir_tensor_copy_strided(ir_tensor *result, const ir_tensor *source, int64_t offset, const int64_t *strides);
/* Strides that read the tensor as if it were broadcast to a rank that is no less than its own. */
void ir_tensor_broadcast_strides(const ir_tensor *tensor, int rank, int64_t *strides);

/* Steps a row-major index over the first `rank` dimensions. Returns false when it has wrapped round to zeros. */
bool ir_index_next(const ir_type *type, int rank, int64_t *index);
int64_t ir_index_offset(int rank, const int64_t *index, const int64_t *strides);

/* New tensors, to be given back with ir_tensor_release. */
ir_tensor ir_tensor_cast(ir_context *context, const ir_tensor *tensor, ir_dtype dtype);
ir_tensor ir_tensor_transpose(ir_context *context, const ir_tensor *tensor, const int64_t *permutation);
ir_tensor ir_tensor_expand(ir_context *context, const ir_tensor *tensor, const ir_type *shape);
/* Only for a tensor that still has the size that it was made with. */
void ir_tensor_release(ir_context *context, ir_tensor *tensor);

/* The same, into a result that is there already. */
void ir_tensor_cast_into(ir_tensor *result, const ir_tensor *tensor);
void ir_tensor_transpose_into(ir_tensor *result, const ir_tensor *tensor, const int64_t *permutation);
void ir_tensor_expand_into(ir_tensor *result, const ir_tensor *tensor);
