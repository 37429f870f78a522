/* Shapes that a model computes from its data, such as the length of an utterance. Each such number becomes a bounded
 * size that is read as the model runs. */
#include "ir/eval/symbolic.h"
#include "passes/resolve/resolver.h"

enum { MOST_ELEMENTS = 2 * IR_MAX_RANK, MOST_STEPS = 64 };

static bool is_short(const ir_value *value) {
    return ir_type_is_static(&value->type) && ir_type_count(&value->type).constant <= MOST_ELEMENTS;
}

static bool is_integer(const ir_value *value) {
    return IR_INTEGER_TYPES >> value->type.dtype & 1;
}

/* A node in sight that has read this element already. */
static const ir_node *earlier_reader(const resolver *self, const ir_value *value, int64_t index) {
    const ir_node *earliest = NULL;
    IR_EACH_USE (use, value)
        if (ir_is(use->node, "aotc.ReadSize") && ir_int(use->node, "index") == index &&
            ir_node_within(self->builder.before, use->node->graph))
            earliest = use->node;
    return earliest;
}

/* An element that is read twice is one size, so shapes that come from it are provably equal. */
static ir_size read_element(resolver *self, ir_value *value, int64_t index, int64_t most, bool clamps) {
    const ir_node *earlier = earlier_reader(self, value, index);
    if (earlier && (clamps || !ir_int(earlier, "clamps"))) return earlier->outputs[0]->type.dims[0];
    ir_attribute attributes[] = {ir_int_attribute(self->context, "index", index),
                                 ir_int_attribute(self->context, "most", most),
                                 ir_int_attribute(self->context, "clamps", clamps)};
    ir_size size = ir_build(&self->builder, "aotc.ReadSize", 1, &value, IR_COUNT(attributes), attributes)->type.dims[0];
    if (!earlier) return size;
    ir_require_at_least(&self->builder, size, earlier->outputs[0]->type.dims[0]); /* keeps the check of the sign */
    return earlier->outputs[0]->type.dims[0];
}

/* The lesser of a bound and --max-size, or RESOLVE_UNBOUNDED. */
static int64_t limited(resolver *self, double bound) {
    int64_t given = self->model->max_size;
    if (given && !(bound < (double)given)) return given;
    self->lacks_bound |= !(bound <= INT32_MAX);
    return bound <= INT32_MAX ? (int64_t)(bound > 0 ? bound : 0) : RESOLVE_UNBOUNDED;
}

bool resolve_read_size(resolver *self, ir_value *number, double bound, ir_size *size) {
    if (ir_as_size(self->context, number, size)) return true;
    double high = resolve_bounds(number).high;
    int64_t most = limited(self, high < bound ? high : bound);
    if (most != RESOLVE_UNBOUNDED) *size = read_element(self, number, 0, most, false);
    return most != RESOLVE_UNBOUNDED;
}

/* Whether a run with a negative element has been ruled out. */
static bool was_checked(const resolver *self, const ir_value *value) {
    for (int i = 0; i < ir_type_count(&value->type).constant; i++) {
        const ir_node *earlier = earlier_reader(self, value, i);
        if (!earlier || ir_int(earlier, "clamps")) return false;
    }
    return true;
}

static ir_value *read_elements(resolver *self, ir_value *value, resolve_reading reading) {
    if (!is_integer(value)) return value;
    resolve_interval bounds = resolve_bounds(value);
    if (bounds.low > 0 || was_checked(self, value)) reading = RESOLVE_AS_LENGTH;
    int64_t most = limited(self, bounds.high), shift = reading == RESOLVE_AS_SIGNED ? limited(self, -bounds.low) : 0;
    if (reading == RESOLVE_IF_POSITIVE || most == RESOLVE_UNBOUNDED) return value;
    if (shift == RESOLVE_UNBOUNDED) shift = 0;
    ir_value *source = value;
    if (shift)
        source = RESOLVE_BUILD(self, "Add", ir_build_cast(&self->builder, value, IR_INT64),
                               resolve_size_scalar(self, size_of(shift)));
    bool clamps = reading == RESOLVE_AS_LIMIT && bounds.low < 0;
    ir_size sizes[MOST_ELEMENTS];
    for (int i = 0; i < ir_type_count(&value->type).constant; i++)
        sizes[i] = size_subtract(read_element(self, source, i, most + shift, clamps), size_of(shift));
    ir_type type = value->type;
    type.dtype = IR_INT64;
    return ir_build_cast(&self->builder, ir_size_tensor(self->context, &type, sizes), value->type.dtype);
}

/* Whether the node only puts a shape together from its inputs. Arithmetic on single numbers is left to run, since its
 * operands need not be sizes. Where and Equal are how exporters replace a -1 in a shape that they put together. */
static bool assembles_shape(const ir_node *node, resolve_reading reading) {
    if (!node) return false;
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        if (input && (!is_short(input) || ir_dtype_is_float(input->type.dtype))) return false;
    }
    if (ir_has_class(node, IR_CLASS_VIEW) || ir_is(node, "Concat")) return true;
    if (reading != RESOLVE_AS_LENGTH) return ir_is_index_cast(node);
    if (!ir_is(node, "Where")) return ir_is(node, "Cast") || ir_is(node, "Equal");
    return ir_is_known(ir_input(node, 2)) || assembles_shape(ir_input(node, 2)->producer, reading);
}

/* Builds the value again from sizes, as far as there are bounds for them. */
static ir_value *from_sizes(resolver *self, ir_value *value, resolve_reading reading, int *steps_left) {
    if (!value || ir_is_known(value) || !is_short(value) || --*steps_left < 0) return value;
    const ir_node *node = value->producer;
    if (!assembles_shape(node, reading)) return read_elements(self, value, reading);
    ir_value **inputs = IR_NEW_ARRAY(self->context, ir_value *, node->input_count);
    bool has_changed = false;
    for (int i = 0; i < node->input_count; i++) {
        bool is_moved = i == 0 || !ir_has_class(node, IR_CLASS_VIEW);
        inputs[i] = is_moved ? from_sizes(self, ir_input(node, i), reading, steps_left) : ir_input(node, i);
        has_changed |= inputs[i] != ir_input(node, i);
    }
    ir_value *rebuilt = value;
    if (has_changed)
        rebuilt = ir_build(&self->builder, node->op->name, node->input_count, inputs, node->attribute_count,
                           node->attributes);
    return ir_is_known(rebuilt) ? rebuilt : read_elements(self, rebuilt, reading);
}

ir_value *resolve_as_sizes(resolver *self, ir_value *value, resolve_reading reading) {
    ir_size size;
    if (!value || ir_as_size(self->context, value, &size)) return value;
    return from_sizes(self, value, reading, &(int){MOST_STEPS});
}
