/* Sequences and optionals. A sequence stays a list of values for as long as its length and the positions in it are
 * constant. Otherwise it becomes the rows of one tensor. */
#include <math.h>

#include "passes/resolve/resolver.h"

ir_value *resolve_concat(resolver *self, int count, ir_value *const *parts, int axis) {
    ir_attribute attribute = ir_int_attribute(self->context, "axis", axis);
    return count == 1 ? parts[0] : ir_build(&self->builder, "Concat", count, parts, 1, &attribute);
}

ir_value *resolve_move_axis(resolver *self, ir_value *value, int from, int to) {
    int64_t permutation[IR_MAX_RANK];
    for (int axis = 0, next = 0; axis < value->type.rank; axis++) {
        if (next == from) next++;
        permutation[axis] = axis == to ? from : next++;
    }
    return ir_build_transpose(&self->builder, value, permutation);
}

ir_value *resolve_unsqueeze(resolver *self, ir_value *value, int axis) {
    const ir_type *type = &value->type;
    self->nodes_left--;
    ir_check_result_rank(&self->builder, self->node, type->rank + 1);
    ir_size dims[IR_MAX_RANK];
    for (int i = 0; i <= type->rank; i++) dims[i] = i == axis ? size_of(1) : type->dims[i - (i > axis)];
    return ir_build_reshape(&self->builder, value, type->rank + 1, dims);
}

ir_value *resolve_merge_axes(resolver *self, ir_value *value, int axis) {
    const ir_type *type = &value->type;
    ir_size dims[IR_MAX_RANK];
    for (int i = 0; i < type->rank - 1; i++)
        dims[i] = i == axis ? ir_type_span(type, i, i + 2) : type->dims[i + (i > axis)];
    return ir_build_reshape(&self->builder, value, type->rank - 1, dims);
}

ir_value *resolve_pad(resolver *self, ir_value *value, int axis, ir_size length) {
    ir_type rest = value->type;
    rest.dims[axis] = size_subtract(length, rest.dims[axis]);
    if (size_is(rest.dims[axis], 0)) return value;
    return resolve_concat(self, 2, (ir_value *[]){value, resolve_zeros(self, &rest)}, axis);
}

/* Lists are copied and taken apart element by element, which counts against the limit on expansion. */
static void check_list_length(resolver *self, int64_t count) {
    enum { ELEMENTS_PER_NODE = 64 };
    self->nodes_left -= count / ELEMENTS_PER_NODE;
    if (count > RESOLVE_MAX_ELEMENTS)
        RESOLVE_FAIL(self, "makes a sequence of more than %d separate tensors", RESOLVE_MAX_ELEMENTS);
}

const resolve_item *resolve_sequence(resolver *self, ir_value *rows, int count, ir_value **elements) {
    check_list_length(self, count);
    resolve_item sequence = {.kind = RESOLVE_SEQUENCE, .tensor = rows, .elements = elements, .element_count = count};
    return ir_copy(self->context, &sequence, sizeof sequence);
}

/* The same sequence with `removed` of its listed elements, from `position` on, replaced by `element` or by nothing. */
static const resolve_item *splice(resolver *self, const resolve_item *sequence, int position, int removed,
                                  ir_value *element) {
    resolve_item *result = ir_copy(self->context, sequence, sizeof *sequence);
    result->elements = IR_NEW_ARRAY(self->context, ir_value *, sequence->element_count + 1);
    result->element_count = 0;
    for (int i = 0; i < position; i++) result->elements[result->element_count++] = sequence->elements[i];
    if (element) result->elements[result->element_count++] = element;
    for (int i = position + removed; i < sequence->element_count; i++)
        result->elements[result->element_count++] = sequence->elements[i];
    check_list_length(self, result->element_count);
    return result;
}

static void check_sequence(resolver *self, const resolve_item *item) {
    if (item->kind != RESOLVE_SEQUENCE) RESOLVE_FAIL(self, "needs a sequence");
}

const resolve_item *resolve_append(resolver *self, const resolve_item *sequence, ir_value *element) {
    check_sequence(self, sequence);
    return splice(self, sequence, sequence->element_count, 0, element);
}

ir_size resolve_length(resolver *self, const resolve_item *sequence) {
    check_sequence(self, sequence);
    if (sequence->hidden) RESOLVE_FAIL(self, "reads a sequence that the loop around it changes");
    return size_add(sequence->tensor ? sequence->tensor->type.dims[0] : size_of(0), size_of(sequence->element_count));
}

ir_value *resolve_stack(resolver *self, const resolve_item *sequence) {
    resolve_length(self, sequence);
    ir_value **parts = IR_NEW_ARRAY(self->context, ir_value *, sequence->element_count + 1);
    int count = 0;
    if (sequence->tensor) parts[count++] = resolve_even_rows(self, sequence, -1);
    for (int i = 0; i < sequence->element_count; i++)
        parts[count++] = resolve_unsqueeze(self, sequence->elements[i], 0);
    return count ? resolve_concat(self, count, parts, 0) : NULL;
}

static ir_value *row_of(resolver *self, const resolve_item *sequence, ir_size position) {
    self->nodes_left--;
    ir_value *rows = sequence->tensor;
    ir_value *row = ir_build_slice(&self->builder, rows, 0, position, size_add(position, size_of(1)));
    row = ir_build_reshape(&self->builder, row, rows->type.rank - 1, rows->type.dims + 1);
    return resolve_trim(self, sequence, row, resolve_size_scalar(self, position));
}

/* The sequence as nothing but rows, so that any of them can be read. */
static const resolve_item *as_rows(resolver *self, const resolve_item *sequence) {
    resolve_form form = {.rank = -1};
    resolve_widen_form(self, &form, sequence);
    if (form.rank < 0) RESOLVE_FAIL(self, "reads an element of an empty sequence");
    if (self->refuses_ragged && form.ragged_axes != sequence->ragged_axes)
        RESOLVE_FAIL(self, "reads elements of different shapes");
    return resolve_pack(self, 1, &sequence, &form);
}

/* The position is taken to lie inside the sequence. */
ir_value *resolve_element(resolver *self, const resolve_item *sequence, ir_size position) {
    ir_size from_end = size_subtract(resolve_length(self, sequence), position);
    if (size_is_constant(from_end) && from_end.constant > 0 && from_end.constant <= sequence->element_count)
        return sequence->elements[sequence->element_count - from_end.constant];
    return row_of(self, as_rows(self, sequence), position);
}

static const resolve_item *as_list(resolver *self, const resolve_item *sequence) {
    ir_size length = resolve_length(self, sequence);
    if (!sequence->tensor) return sequence;
    if (!size_is_constant(length)) RESOLVE_FAIL(self, "needs a sequence whose length is known at compile time");
    check_list_length(self, length.constant);
    int count = (int)length.constant, row_count = count - sequence->element_count;
    ir_value **elements = IR_NEW_ARRAY(self->context, ir_value *, count);
    for (int i = 0; i < count; i++)
        elements[i] = i < row_count ? row_of(self, sequence, size_of(i)) : sequence->elements[i - row_count];
    return resolve_sequence(self, NULL, count, elements);
}

static const resolve_item *optional_input(const resolver *self, const resolve_item *const *inputs, int index) {
    return index < self->node->input_count ? inputs[index] : NULL;
}

static ir_value *position_value(resolver *self, const resolve_item *item) {
    ir_value *value = resolve_tensor(self, item);
    if (value->type.dtype == IR_INT32) item = resolve_item_of(self, ir_build_cast(&self->builder, value, IR_INT64));
    return resolve_scalar(self, item, IR_INT64, "the position");
}

/* A constant position counted from the start. `spare` is 1 where the end itself is a position. */
static ir_size checked_position(resolver *self, const ir_value *value, ir_size length, int spare) {
    if (!value->data)
        RESOLVE_FAIL(self, "the position must be known at compile time\n  if it is an input: --const INPUT=POSITION");
    ir_size given = ir_known_size(value, 0), position = given.constant < 0 ? size_add(given, length) : given;
    if (!ir_require_at_least(&self->builder, position, size_of(0)) ||
        !ir_require_at_least(&self->builder, size_add(length, size_of(spare - 1)), position))
        RESOLVE_FAIL(self, "position %s lies outside a sequence of %s", size_text(self->context, given),
                     size_text(self->context, length));
    return position;
}

static void sequence_construct(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    int count = self->node->input_count;
    ir_value **elements = IR_NEW_ARRAY(self->context, ir_value *, count);
    for (int i = 0; i < count; i++) elements[i] = resolve_tensor(self, inputs[i]);
    outputs[0] = resolve_sequence(self, NULL, count, elements);
}

static void sequence_length(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    outputs[0] = resolve_item_of(self, resolve_size_scalar(self, resolve_length(self, inputs[0])));
}

static void sequence_at(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    ir_size length = resolve_length(self, inputs[0]);
    ir_value *position = position_value(self, inputs[1]), *element;
    if (position->data) {
        element = resolve_element(self, inputs[0], checked_position(self, position, length, 0));
    } else {
        const resolve_item *rows = as_rows(self, inputs[0]);
        element = resolve_trim(self, rows, RESOLVE_BUILD(self, "Gather", rows->tensor, position), position);
    }
    outputs[0] = resolve_item_of(self, element);
}

static void sequence_insert(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    ir_value *element = resolve_tensor(self, inputs[1]);
    if (!optional_input(self, inputs, 2)) {
        outputs[0] = resolve_append(self, inputs[0], element);
        return;
    }
    const resolve_item *list = as_list(self, inputs[0]);
    ir_size position = checked_position(self, position_value(self, inputs[2]), size_of(list->element_count), 1);
    outputs[0] = splice(self, list, (int)position.constant, 0, element);
}

static void sequence_erase(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    const resolve_item *list = as_list(self, inputs[0]), *given = optional_input(self, inputs, 1);
    ir_value *value = given ? position_value(self, given) : ir_scalar(self->context, IR_INT64, -1);
    ir_size position = checked_position(self, value, size_of(list->element_count), 0);
    outputs[0] = splice(self, list, (int)position.constant, 1, NULL);
}

static void concat_from_sequence(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    const resolve_item *sequence = inputs[0];
    resolve_length(self, sequence);
    if (!sequence->tensor && !sequence->element_count) RESOLVE_FAIL(self, "the sequence is empty");
    int rank = sequence->tensor ? sequence->tensor->type.rank - 1 : sequence->elements[0]->type.rank;
    bool is_new = resolve_int(self, "new_axis", 0, 0) != 0;
    int axis = ir_check_axis(&self->builder, self->node, resolve_int(self, "axis", 0, 0), rank + is_new);

    ir_value **parts = IR_NEW_ARRAY(self->context, ir_value *, sequence->element_count + 1);
    int count = 0;
    if (sequence->tensor)
        parts[count++] = is_new ? resolve_move_axis(self, resolve_even_rows(self, sequence, -1), 0, axis)
                                : resolve_join_rows(self, sequence, axis);
    for (int i = 0; i < sequence->element_count; i++) {
        ir_value *element = sequence->elements[i];
        if (element->type.rank != rank) RESOLVE_FAIL(self, "the elements of the sequence differ in rank");
        parts[count++] = is_new ? resolve_unsqueeze(self, element, axis) : element;
    }
    outputs[0] = resolve_item_of(self, resolve_concat(self, count, parts, axis));
}

static const resolve_item *split_by_lengths(resolver *self, ir_value *x, int axis, const ir_value *lengths) {
    int64_t count = ir_type_count(&lengths->type).constant;
    check_list_length(self, count);
    ir_value **parts = IR_NEW_ARRAY(self->context, ir_value *, count);
    ir_size start = size_of(0);
    self->nodes_left -= count;
    for (int i = 0; i < count; i++) {
        ir_size length = ir_known_size(lengths, i), end = size_add(start, length);
        if (!ir_require_at_least(&self->builder, length, size_of(0))) RESOLVE_FAIL(self, "a length is negative");
        parts[i] = ir_build_slice(&self->builder, x, axis, start, end);
        start = end;
    }
    ir_unify(&self->builder, self->node, start, x->type.dims[axis], "the sum of the parts and the axis's length");
    return resolve_sequence(self, NULL, (int)count, parts);
}

/* Whole chunks become rows, and a shorter last one follows them. */
static const resolve_item *split_into_chunks(resolver *self, ir_value *x, int axis, ir_size chunk) {
    if (!ir_require_at_least(&self->builder, chunk, size_of(1)))
        RESOLVE_FAIL(self, "the length of a part must be positive");
    ir_size length = x->type.dims[axis], count = size_divide(length, chunk), end = size_multiply(count, chunk);
    ir_size rest = size_subtract(length, end);
    if (!size_is_constant(rest))
        return resolve_split_unevenly(self, x, axis, resolve_chunk_lengths(self, length, chunk), chunk);
    ir_value *whole = ir_build_slice(&self->builder, x, axis, size_of(0), end);
    ir_type type = resolve_unsqueeze(self, whole, axis)->type;
    type.dims[axis] = count;
    type.dims[axis + 1] = chunk;
    ir_value *rows = resolve_move_axis(self, ir_build_reshape(&self->builder, whole, type.rank, type.dims), axis, 0);
    const resolve_item *sequence = resolve_sequence(self, rows, 0, NULL);
    if (size_is(rest, 0)) return sequence;
    return resolve_append(self, sequence, ir_build_slice(&self->builder, x, axis, end, length));
}

/* The number, if the value is one positive constant repeated; else 0. */
static int64_t repeated_number(const ir_value *value) {
    while (ir_has_class(value->producer, IR_CLASS_VIEW) || ir_is_index_cast(value->producer))
        value = ir_input(value->producer, 0);
    bool is_one_number = value->data && size_is(ir_type_count(&value->type), 1);
    return is_one_number && ir_constant_number(value, 0) > 0 ? ir_known_size(value, 0).constant : 0;
}

static const resolve_item *split_as_given(resolver *self, ir_value *x, int axis, ir_value *split) {
    if (!(IR_INDEX_TYPES >> split->type.dtype & 1) || split->type.rank > 1)
        RESOLVE_FAIL(self, "split must be an integer or a list of them");
    if (ir_is_known(split))
        return split->type.rank ? split_by_lengths(self, x, axis, split)
                                : split_into_chunks(self, x, axis, ir_known_size(split, 0));
    ir_size length = x->type.dims[axis], longest = size_of(repeated_number(split));
    if (split->type.rank && longest.constant) {
        ir_size total = size_multiply(split->type.dims[0], longest);
        ir_unify(&self->builder, self->node, total, length, "the sum of the parts and the axis's length");
        return split_into_chunks(self, ir_build_slice(&self->builder, x, axis, size_of(0), total), axis, longest);
    }
    ir_value *lengths = ir_build_cast(&self->builder, split, IR_INT64);
    ir_value *most = RESOLVE_BUILD(self, "Clip", RESOLVE_BUILD(self, "ReduceMax", lengths), resolve_integer(self, 0),
                                   resolve_size_scalar(self, size_max(length, size_of(1))));
    if (!resolve_read_size(self, most, INFINITY, &longest)) RESOLVE_FAIL(self, "the parts are too long");
    return split->type.rank ? resolve_split_unevenly(self, x, axis, lengths, longest)
                            : split_into_chunks(self, x, axis, longest);
}

static void split_to_sequence(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    ir_value *x = resolve_tensor(self, inputs[0]);
    int axis = ir_check_axis(&self->builder, self->node, resolve_int(self, "axis", 0, 0), x->type.rank);
    if (optional_input(self, inputs, 1))
        outputs[0] = split_as_given(self, x, axis, resolve_tensor(self, inputs[1]));
    else if (resolve_int(self, "keepdims", 0, 1))
        outputs[0] = split_into_chunks(self, x, axis, size_of(1));
    else
        outputs[0] = resolve_sequence(self, resolve_move_axis(self, x, axis, 0), 0, NULL);
}

static void identity(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    (void)self;
    outputs[0] = inputs[0];
}

static void optional(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    static const resolve_item nothing = {.kind = RESOLVE_NOTHING};
    outputs[0] = optional_input(self, inputs, 0) ? inputs[0] : &nothing;
}

static void optional_has_element(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    const resolve_item *item = optional_input(self, inputs, 0);
    ir_value *answer = ir_scalar(self->context, IR_BOOL, item && item->kind != RESOLVE_NOTHING);
    outputs[0] = resolve_item_of(self, item && item->is_present ? item->is_present : answer);
}

static void optional_get_element(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    if (inputs[0]->kind == RESOLVE_NOTHING) RESOLVE_FAIL(self, "the optional is empty");
    resolve_item *element = ir_copy(self->context, inputs[0], sizeof *element);
    if (element->is_present) resolve_require(self, element->is_present, RT_ERROR_VALUE);
    element->is_present = NULL;
    outputs[0] = element;
}

const resolve_operator resolve_sequence_operators[] = {
    {"Identity", 1, identity},
    {"SequenceEmpty", 0, sequence_construct},
    {"SequenceConstruct", 1, sequence_construct},
    {"SequenceLength", 1, sequence_length},
    {"SequenceAt", 2, sequence_at},
    {"SequenceInsert", 2, sequence_insert},
    {"SequenceErase", 1, sequence_erase},
    {"ConcatFromSequence", 1, concat_from_sequence},
    {"SplitToSequence", 1, split_to_sequence},
    {"Optional", 0, optional},
    {"OptionalHasElement", 0, optional_has_element},
    {"OptionalGetElement", 1, optional_get_element},
    {0},
};
