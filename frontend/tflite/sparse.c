/* TensorFlow Lite's sparse constants, made dense.
 *
 * The stored elements are the leaves of a tree. It has a level for each axis of the tensor, in any order, and then one
 * for each axis of a block. A level is dense, or lists the children of each of its parents as compressed rows do. */
#include "frontend/tflite/reader.h"

#include <string.h>

enum { SPARSITY_ORDER, SPARSITY_BLOCKED_AXES, SPARSITY_LEVELS };
enum { LEVEL_IS_SPARSE, LEVEL_SIZE, LEVEL_SEGMENTS, LEVEL_INDICES = 4 };

typedef struct {
    bool is_sparse;
    flat_vector segments, indices;
    int64_t size, stride; /* its indices are below `size`, and each step moves by `stride` elements */
} level;

typedef struct {
    const tflite_scope *scope;
    int64_t tensor;
    level levels[2 * IR_MAX_RANK];
    int level_count;
    frontend_bytes stored;
    uint8_t *dense;
    size_t width; /* of an element */
} tree;

static void check(const tree *self, bool holds) {
    if (holds) return;
    ir_fail(self->scope->graph->context,
            "%s has sparse data that does not fit its shape\n  download or export it again",
            tflite_subject(self->scope, self->tensor));
}

/* A union of vectors takes two fields: which of int32, uint16 and uint8 it holds, and a table around the vector. */
static flat_vector index_list(const tree *self, flat_table table, int field) {
    int64_t kind = flat_integer(table, field, 1);
    check(self, kind >= 1 && kind <= 3);
    return flat_list(flat_child(table, field + 1), 0, (size_t)8 >> kind);
}

/* An int32 that is negative comes out too large for any use. */
static int64_t index_at(flat_vector list, int64_t position) {
    return flat_integer_item(list, position) & (((int64_t)1 << (8 * list.width)) - 1);
}

/* The levels are read from the innermost, where the blocks are, and each takes its share of an axis. */
static void read_levels(tree *self, flat_table sparsity, const ir_type *type) {
    flat_vector order = flat_list(sparsity, SPARSITY_ORDER, 4), tables = flat_list(sparsity, SPARSITY_LEVELS, 4);
    flat_vector blocked_axes = flat_list(sparsity, SPARSITY_BLOCKED_AXES, 4);
    check(self, blocked_axes.count <= type->rank && order.count == type->rank + blocked_axes.count);
    int64_t sizes[IR_MAX_RANK], strides[IR_MAX_RANK];
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        sizes[axis] = type->dims[axis].constant;
        strides[axis] = axis + 1 < type->rank ? strides[axis + 1] * sizes[axis + 1] : 1;
    }
    self->level_count = order.count;
    for (int i = order.count - 1; i >= 0; i--) {
        flat_table table = flat_table_item(tables, i);
        bool is_in_block = i >= type->rank;
        int64_t axis = flat_integer_item(order, i);
        if (is_in_block) axis = flat_integer_item(blocked_axes, axis - type->rank);
        check(self, axis >= 0 && axis < type->rank);
        level *next = &self->levels[i];
        next->is_sparse = flat_integer(table, LEVEL_IS_SPARSE, 1) != 0;
        next->size = is_in_block || !next->is_sparse ? flat_integer(table, LEVEL_SIZE, 4) : sizes[axis];
        next->stride = strides[axis];
        check(self, next->size > 0 && sizes[axis] % next->size == 0);
        sizes[axis] /= next->size;
        strides[axis] *= next->size;
        if (!next->is_sparse) continue;
        next->segments = index_list(self, table, LEVEL_SEGMENTS);
        next->indices = index_list(self, table, LEVEL_INDICES);
    }
    for (int axis = 0; axis < type->rank; axis++) check(self, sizes[axis] == 1);
}

/* `node` counts among all the nodes at this depth, and `place` is where its first element goes. */
static void scatter(const tree *self, int depth, int64_t node, int64_t place) {
    tflite_spend(self->scope->reader, 1);
    if (depth == self->level_count) {
        check(self, (uint64_t)node < self->stored.length / self->width);
        memcpy(self->dense + (size_t)place * self->width, self->stored.data + (size_t)node * self->width, self->width);
        return;
    }
    const level *next = &self->levels[depth];
    check(self, node <= INT32_MAX);
    int64_t first = next->is_sparse ? index_at(next->segments, node) : node * next->size;
    int64_t end = next->is_sparse ? index_at(next->segments, node + 1) : first + next->size;
    for (int64_t child = first; child < end; child++) {
        int64_t index = next->is_sparse ? index_at(next->indices, child) : child - first;
        check(self, index < next->size);
        scatter(self, depth + 1, child, place + index * next->stride);
    }
}

frontend_bytes tflite_densify(const tflite_scope *scope, int64_t tensor, frontend_bytes stored) {
    ir_type type = tflite_type(scope, tensor);
    int64_t bytes = ir_type_bytes(&type);
    if (!bytes) return stored;
    tree self = {scope, tensor, .stored = stored, .width = (size_t)ir_dtype_bytes(type.dtype)};
    self.dense = tflite_allocate(scope->reader, bytes, 1);
    read_levels(&self, flat_child(tflite_table_of(scope, tensor), TFLITE_TENSOR_SPARSITY), &type);
    scatter(&self, 0, 0, 0);
    return (frontend_bytes){self.dense, (size_t)bytes};
}
