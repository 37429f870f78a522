/* Sequences as the rows of one tensor. Where the elements' shapes differ, the rows are padded on those axes, and a
 * second tensor holds each element's true dimensions. */
#include "passes/resolve/resolver.h"

static bool is_ragged(unsigned axes, int axis) {
    return axes >> axis & 1;
}

static void widen_for(resolver *self, resolve_form *form, const ir_type *type, int first_axis) {
    int rank = type->rank - first_axis;
    if (form->rank >= 0 && form->rank != rank) RESOLVE_FAIL(self, "the elements of the sequence differ in rank");
    for (int axis = 0; axis < rank; axis++) {
        ir_size dimension = type->dims[first_axis + axis], *room = &form->dims[axis];
        if (form->rank < 0) *room = dimension;
        if (size_equal(*room, dimension)) continue;
        *room = size_max(size_of(size_high(*room)), size_of(size_high(dimension)));
        form->ragged_axes |= 1U << axis;
    }
    form->rank = rank;
}

void resolve_widen_form(resolver *self, resolve_form *form, const resolve_item *sequence) {
    resolve_length(self, sequence);
    if (sequence->tensor) widen_for(self, form, &sequence->tensor->type, 1);
    for (int i = 0; i < sequence->element_count; i++) widen_for(self, form, &sequence->elements[i]->type, 0);
    form->ragged_axes |= sequence->ragged_axes;
}

/* What rows would hold in `extents`, if each had their full shape. */
static ir_value *full_extents(resolver *self, const ir_value *rows) {
    const ir_type *type = &rows->type;
    ir_value *shape = ir_size_vector(self->context, type->rank - 1, type->dims + 1);
    return ir_build_expand(&self->builder, shape, 2, (ir_size[]){type->dims[0], size_of(type->rank - 1)});
}

static ir_value *padded_to(resolver *self, ir_value *rows, const resolve_form *form) {
    for (int axis = 0; axis < form->rank; axis++) rows = resolve_pad(self, rows, axis + 1, form->dims[axis]);
    return rows;
}

const resolve_item *resolve_pack(resolver *self, int count, const resolve_item *const *sequences,
                                 const resolve_form *form) {
    IR_LIST(ir_value *) rows = {0}, extents = {0};
    for (int i = 0; i < count; i++) {
        const resolve_item *sequence = sequences[i];
        for (int j = sequence->tensor ? -1 : 0; j < sequence->element_count; j++) {
            ir_value *part = j < 0 ? sequence->tensor : resolve_unsqueeze(self, sequence->elements[j], 0);
            IR_PUSH(self->context, rows, padded_to(self, part, form));
            if (!form->ragged_axes) continue;
            IR_PUSH(self->context, extents, j < 0 && sequence->extents ? sequence->extents : full_extents(self, part));
        }
    }
    resolve_item packed = {.kind = RESOLVE_SEQUENCE};
    if (rows.count) packed.tensor = resolve_concat(self, rows.count, rows.items, 0);
    if (extents.count) packed.extents = resolve_concat(self, extents.count, extents.items, 0);
    if (extents.count) packed.ragged_axes = form->ragged_axes;
    return ir_copy(self->context, &packed, sizeof packed);
}

static ir_value *gather(resolver *self, ir_value *x, ir_value *indices, int axis) {
    ir_attribute along = ir_int_attribute(self->context, "axis", axis);
    return ir_build(&self->builder, "Gather", 2, (ir_value *[]){x, indices}, 1, &along);
}

static ir_value *count_up_to(resolver *self, ir_size count) {
    return RESOLVE_BUILD(self, "Range", resolve_integer(self, 0), resolve_size_scalar(self, count),
                         resolve_integer(self, 1));
}

/* The first `length` elements along an axis, where that is a tensor of one number. */
static ir_value *cut(resolver *self, ir_value *x, int axis, ir_value *length) {
    ir_value *start = ir_int_vector(self->context, 1, &(int64_t){0});
    ir_value *end = ir_build_reshape(&self->builder, length, 1, start->type.dims);
    return RESOLVE_BUILD(self, "Slice", x, start, end, ir_int_vector(self->context, 1, &(int64_t){axis}));
}

static void require_true(resolver *self, ir_value *condition) {
    resolve_require(self, ir_build_reshape(&self->builder, condition, 0, NULL), RT_ERROR_SIZE);
}

ir_value *resolve_trim(resolver *self, const resolve_item *packed, ir_value *row, ir_value *position) {
    for (int axis = 0; axis < row->type.rank; axis++)
        if (is_ragged(packed->ragged_axes, axis))
            row = cut(self, row, axis,
                      gather(self, gather(self, packed->extents, position, 0), resolve_integer(self, axis), 0));
    return row;
}

ir_value *resolve_even_rows(resolver *self, const resolve_item *sequence, int spared_axis) {
    ir_value *rows = sequence->tensor;
    for (int axis = 0; axis < rows->type.rank - 1; axis++) {
        if (axis == spared_axis || !is_ragged(sequence->ragged_axes, axis)) continue;
        ir_value *lengths = gather(self, sequence->extents, resolve_integer(self, axis), 1);
        ir_value *longest = RESOLVE_BUILD(self, "ReduceMax", lengths);
        require_true(self, RESOLVE_BUILD(self, "GreaterOrEqual", RESOLVE_BUILD(self, "ReduceMin", lengths), longest));
        rows = cut(self, rows, axis + 1, longest);
    }
    return rows;
}

ir_value *resolve_join_rows(resolver *self, const resolve_item *sequence, int axis) {
    ir_value *rows = resolve_even_rows(self, sequence, axis);
    ir_value *joined = resolve_merge_axes(self, resolve_move_axis(self, rows, 0, axis), axis);
    if (!is_ragged(sequence->ragged_axes, axis)) return joined;
    ir_value *lengths = resolve_unsqueeze(self, gather(self, sequence->extents, resolve_integer(self, axis), 1), 1);
    ir_value *is_real = RESOLVE_BUILD(self, "Less", count_up_to(self, rows->type.dims[axis + 1]), lengths);
    ir_value *places = RESOLVE_BUILD(self, "NonZero", resolve_merge_axes(self, is_real, 0));
    return gather(self, joined, resolve_merge_axes(self, places, 0), axis);
}

/* The extents of parts of x that have these lengths along one axis. */
static ir_value *extents_of_parts(resolver *self, const ir_value *x, int axis, ir_value *lengths) {
    int rank = x->type.rank;
    ir_value *is_cut = RESOLVE_BUILD(self, "Equal", count_up_to(self, size_of(rank)), resolve_integer(self, axis));
    return RESOLVE_BUILD(self, "Where", is_cut, resolve_unsqueeze(self, lengths, 1),
                         ir_size_vector(self->context, rank, x->type.dims));
}

const resolve_item *resolve_split_unevenly(resolver *self, ir_value *x, int axis, ir_value *lengths, ir_size room) {
    ir_size length = x->type.dims[axis];
    ir_value *total = resolve_size_scalar(self, length);
    require_true(self, RESOLVE_BUILD(self, "Equal", RESOLVE_BUILD(self, "ReduceSum", lengths), total));
    require_true(self, RESOLVE_BUILD(self, "GreaterOrEqual", RESOLVE_BUILD(self, "ReduceMin", lengths),
                                     resolve_integer(self, 0)));
    ir_value *starts =
        RESOLVE_BUILD(self, "Sub", RESOLVE_BUILD(self, "CumSum", lengths, resolve_integer(self, 0)), lengths);
    ir_value *places = RESOLVE_BUILD(self, "Add", resolve_unsqueeze(self, starts, 1), count_up_to(self, room));
    ir_value *source = resolve_pad(self, x, axis, size_add(length, size_of(1)));
    ir_value *rows = gather(self, source, RESOLVE_BUILD(self, "Min", places, total), axis);
    resolve_item parts = {.kind = RESOLVE_SEQUENCE,
                          .tensor = resolve_move_axis(self, rows, axis, 0),
                          .extents = extents_of_parts(self, x, axis, lengths),
                          .ragged_axes = 1U << axis};
    return ir_copy(self->context, &parts, sizeof parts);
}

ir_value *resolve_chunk_lengths(resolver *self, ir_size length, ir_size chunk) {
    ir_value *step = resolve_size_scalar(self, chunk);
    ir_value *starts = RESOLVE_BUILD(self, "Mul", count_up_to(self, size_divide_up(length, chunk)), step);
    return RESOLVE_BUILD(self, "Min", RESOLVE_BUILD(self, "Sub", resolve_size_scalar(self, length), starts), step);
}
