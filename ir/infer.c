#include "ir/infer.h"

#include <inttypes.h>

#include "ir/base/buffer.h"
#include "ir/base/map.h"

static const char *input_text(ir_context *context, const ir_node *node, int input) {
    return ir_format(context, "input %d (%s)", input, ir_input_name(context, node->op, input));
}

static const char *dtypes_text(ir_context *context, unsigned dtypes) {
    if (dtypes == IR_NUMBER_TYPES) return "a number type";
    if (dtypes == IR_FLOAT_TYPES) return "a float type";
    if (dtypes == IR_INTEGER_TYPES) return "an integer type";
    ir_buffer text = {.context = context};
    for (int dtype = 0; dtypes >> dtype; dtype++)
        if (dtypes >> dtype & 1) ir_buffer_printf(&text, "%s%s", text.length ? " or " : "", ir_dtype_name(dtype));
    return ir_buffer_text(&text);
}

void ir_check_dtype(ir_builder *builder, const ir_node *node, int input, unsigned dtypes) {
    const ir_value *value = ir_input(node, input);
    if (!value || dtypes >> value->type.dtype & 1) return;
    ir_node_fail(builder->context, node, "%s is %s, where %s is needed", input_text(builder->context, node, input),
                 ir_dtype_name(value->type.dtype), dtypes_text(builder->context, dtypes));
}

void ir_check_same_dtype(ir_builder *builder, const ir_node *node, int input, int other_input) {
    const ir_value *a = ir_input(node, input), *b = ir_input(node, other_input);
    if (!a || !b || a->type.dtype == b->type.dtype) return;
    ir_context *context = builder->context;
    ir_node_fail(context, node, "%s is %s, but %s is %s", input_text(context, node, input),
                 ir_dtype_name(a->type.dtype), input_text(context, node, other_input), ir_dtype_name(b->type.dtype));
}

void ir_check_rank(ir_builder *builder, const ir_node *node, int input, int least, int most) {
    const ir_value *value = ir_input(node, input);
    if (!value || (value->type.rank >= least && value->type.rank <= most)) return;
    ir_context *context = builder->context;
    bool too_few = value->type.rank < least;
    const char *limit = least == most ? "" : too_few ? "at least " : "at most ";
    ir_node_fail(context, node, "%s is %s, but its rank must be %s%d", input_text(context, node, input),
                 ir_type_text(context, &value->type), limit, too_few ? least : most);
}

void ir_check_result_rank(ir_builder *builder, const ir_node *node, int64_t rank) {
    if (rank > IR_MAX_RANK)
        ir_node_fail(builder->context, node, "the result has rank %" PRId64 ", and the limit is %d", rank, IR_MAX_RANK);
}

int ir_check_axis(ir_builder *builder, const ir_node *node, int64_t axis, int rank) {
    if (axis < -rank || axis >= rank)
        ir_node_fail(builder->context, node, "there is no axis %" PRId64 " in a tensor of rank %d", axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

int ir_infer_axis(ir_builder *builder, ir_node *node, const char *name, int rank) {
    int axis = ir_check_axis(builder, node, ir_int(node, name), rank);
    ir_set_attribute(builder->context, node, ir_int_attribute(builder->context, name, axis));
    return axis;
}

void ir_check_axes(ir_builder *builder, const ir_node *node, int count, int64_t *axes, int rank) {
    bool seen[IR_MAX_RANK] = {0};
    for (int i = 0; i < count; i++) {
        axes[i] = ir_check_axis(builder, node, axes[i], rank);
        if (seen[axes[i]]) ir_node_fail(builder->context, node, "axis %" PRId64 " is named twice", axes[i]);
        seen[axes[i]] = true;
    }
}

int ir_check_choice(ir_context *context, const ir_node *node, const char *name, const char *const *choices) {
    const char *value = ir_string(node, name);
    for (int i = 0; choices[i]; i++)
        if (strcmp(value, choices[i]) == 0) return i;
    ir_buffer list = {.context = context};
    for (int i = 0; choices[i]; i++) ir_buffer_printf(&list, "%s%s", i ? ", " : "", choices[i]);
    ir_node_fail(context, node, "attribute %s is \"%s\", which is none of: %s", name, value, ir_buffer_text(&list));
}

ir_size ir_unify(ir_builder *builder, const ir_node *node, ir_size a, ir_size b, const char *what) {
    if (!ir_require_equal(builder, a, b))
        ir_shape_conflict(builder->context, node, "%s differ: %s and %s", what, size_text(builder->context, a),
                          size_text(builder->context, b));
    return size_simpler(a, b);
}

/* Lists the model's inputs that a value is computed from. */
static const char *const_flags(ir_context *context, const ir_value *value) {
    IR_LIST(const ir_value *) pending = {0};
    ir_map seen = {.context = context};
    ir_buffer flags = {.context = context};
    IR_PUSH(context, pending, value);
    for (int next = 0; next < pending.count; next++) {
        value = pending.items[next];
        if (value->input_of && !value->input_of->owner && value->name)
            ir_buffer_printf(&flags, " --const %s=VALUE", value->name);
        for (int i = 0; value->producer && i < value->producer->input_count; i++) {
            ir_value *input = ir_input(value->producer, i);
            if (!input || ir_map_find(&seen, &input->id, sizeof input->id)) continue;
            *ir_map_slot(&seen, &input->id, sizeof input->id) = input;
            IR_PUSH(context, pending, input);
        }
    }
    return flags.length ? ir_format(context, "fix what it comes from:%s", ir_buffer_text(&flags))
                        : "fix the sizes that it comes from with --shape or --dim";
}

const ir_value *ir_known_input(ir_builder *builder, const ir_node *node, int input) {
    const ir_value *value = ir_input(node, input);
    if (!value || ir_is_known(value)) return value;
    ir_node_fail(builder->context, node, "%s decides a shape, but is only known at run time\n  %s",
                 input_text(builder->context, node, input), const_flags(builder->context, value));
}

const ir_value *ir_constant_input(ir_builder *builder, const ir_node *node, int input) {
    const ir_value *value = ir_known_input(builder, node, input);
    if (!value || value->data) return value;
    ir_node_fail(builder->context, node,
                 "%s must be a constant, but depends on a size that is chosen at run time\n"
                 "  fix that size with --shape or --dim",
                 input_text(builder->context, node, input));
}

int ir_input_sizes(ir_builder *builder, const ir_node *node, int input, int most, ir_size *sizes) {
    ir_check_dtype(builder, node, input, IR_INTEGER_TYPES);
    const ir_value *value = ir_known_input(builder, node, input);
    int64_t count = value ? ir_type_count(&value->type).constant : 0;
    if (count > most)
        ir_node_fail(builder->context, node, "%s has %" PRId64 " elements, and the most that it can have is %d",
                     input_text(builder->context, node, input), count, most);
    for (int i = 0; i < count; i++) sizes[i] = ir_known_size(value, i);
    return (int)count;
}

int ir_input_ints(ir_builder *builder, const ir_node *node, int input, int most, int64_t *numbers) {
    ir_constant_input(builder, node, input);
    ir_size *sizes = IR_NEW_ARRAY(builder->context, ir_size, most);
    int count = ir_input_sizes(builder, node, input, most, sizes);
    for (int i = 0; i < count; i++) numbers[i] = sizes[i].constant;
    return count;
}

void ir_infer_set_input(ir_builder *builder, ir_node *node, int input, ir_value *value) {
    if (input >= node->input_count) {
        ir_value **inputs = IR_NEW_ARRAY(builder->context, ir_value *, input + 1);
        for (int i = 0; i < node->input_count; i++) inputs[i] = ir_input(node, i);
        ir_node_set_inputs(builder->context, node, input + 1, inputs);
    }
    ir_node_set_input(node, input, value);
}

void ir_infer_set_sizes(ir_builder *builder, ir_node *node, int input, int count, const ir_size *sizes) {
    const ir_value *old = ir_input(node, input);
    bool same = old && ir_is_known(old) && ir_same_type(&old->type, &(ir_type){IR_INT64, 1, {size_of(count)}});
    for (int i = 0; same && i < count; i++) same = size_equal(ir_known_size(old, i), sizes[i]);
    if (!same) ir_infer_set_input(builder, node, input, ir_size_vector(builder->context, count, sizes));
}

void ir_infer_scalar(ir_builder *builder, ir_node *node, int input) {
    ir_value *value = ir_input(node, input);
    if (!value) return;
    if (!size_is(ir_type_count(&value->type), 1))
        ir_node_fail(builder->context, node, "%s is %s, where a single number is needed",
                     input_text(builder->context, node, input), ir_type_text(builder->context, &value->type));
    ir_node_set_input(node, input, ir_build_reshape(builder, value, 0, NULL));
}

bool ir_infer_flag(ir_builder *builder, ir_node *node, const char *name) {
    bool flag = ir_int(node, name) != 0;
    if (ir_int(node, name) != flag)
        ir_set_attribute(builder->context, node, ir_int_attribute(builder->context, name, 1));
    return flag;
}
