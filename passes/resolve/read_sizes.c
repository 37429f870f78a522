/* Shapes that a model computes from its data, such as the length of an utterance. Each such number becomes a bounded
 * size that is read as the model runs. */
#include "ir/eval/symbolic.h"
#include "passes/resolve/resolver.h"

enum { MOST_ELEMENTS = 2 * IR_MAX_RANK, MOST_STEPS = 64 };

static bool decides_shape(const ir_node *node, int input) {
    static const struct {
        const char *op;
        int input;
    } table[] = {{"ConstantOfShape", 0}, {"Expand", 1},  {"OneHot", 1}, {"Pad", 1},   {"Range", 0},
                 {"Range", 1},           {"Reshape", 1}, {"Resize", 3}, {"Split", 1}, {"Tile", 1}};
    for (int i = 0; i < IR_COUNT(table); i++)
        if (table[i].input == input && ir_is(node, table[i].op)) return true;
    return false;
}

static bool is_short(const ir_value *value) {
    return ir_type_is_static(&value->type) && ir_type_count(&value->type).constant <= MOST_ELEMENTS;
}

static bool is_integer(const ir_value *value) {
    return IR_INTEGER_TYPES >> value->type.dtype & 1;
}

/* An element that is read twice is one size, so shapes that come from it are provably equal. */
static ir_size read_element(resolver *self, ir_value *value, int64_t index, int64_t most) {
    for (const ir_use *use = value->uses; use; use = use->next)
        if (ir_is(use->node, "aotc.ReadSize") && ir_int(use->node, "index") == index &&
            ir_node_within(self->builder.before, use->node->graph))
            return use->node->outputs[0]->type.dims[0];
    ir_attribute attributes[] = {ir_int_attribute(self->context, "index", index),
                                 ir_int_attribute(self->context, "most", most)};
    return ir_build(&self->builder, "aotc.ReadSize", 1, &value, IR_COUNT(attributes), attributes)->type.dims[0];
}

static ir_value *read_elements(resolver *self, ir_value *value) {
    int64_t most = resolve_upper_bound(value), given = self->model->max_size;
    if (given && (most == RESOLVE_UNBOUNDED || given < most)) most = given;
    if (most == RESOLVE_UNBOUNDED || !is_integer(value)) return value;
    ir_size sizes[MOST_ELEMENTS];
    for (int i = 0; i < ir_type_count(&value->type).constant; i++) sizes[i] = read_element(self, value, i, most);
    ir_type type = value->type;
    type.dtype = IR_INT64;
    return ir_build_cast(&self->builder, ir_size_tensor(self->context, &type, sizes), value->type.dtype);
}

/* Whether the node only puts a shape together from its inputs. Arithmetic on single numbers is left to run, since its
 * operands need not be sizes. */
static bool assembles_shape(const ir_node *node) {
    if (!node) return false;
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        if (input && (!is_short(input) || ir_dtype_is_float(input->type.dtype))) return false;
    }
    if (ir_has_class(node, IR_CLASS_VIEW) || ir_is(node, "Concat") || ir_is(node, "Cast")) return true;
    return ir_is(node, "Where") || ir_is(node, "Equal");
}

/* Builds the value again from sizes, as far as there are bounds for them. */
static ir_value *from_sizes(resolver *self, ir_value *value, int *steps_left) {
    if (!value || ir_is_known(value) || !is_short(value) || --*steps_left < 0) return value;
    const ir_node *node = value->producer;
    if (!assembles_shape(node)) return read_elements(self, value);
    ir_value **inputs = IR_NEW_ARRAY(self->context, ir_value *, node->input_count);
    bool has_changed = false;
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = from_sizes(self, ir_input(node, i), steps_left);
        has_changed |= inputs[i] != ir_input(node, i);
    }
    ir_value *rebuilt = value;
    if (has_changed)
        rebuilt = ir_build(&self->builder, node->op->name, node->input_count, inputs, node->attribute_count,
                           node->attributes);
    return ir_is_known(rebuilt) ? rebuilt : read_elements(self, rebuilt);
}

ir_value *resolve_shape_input(resolver *self, int input, ir_value *value) {
    ir_size size;
    if (!decides_shape(self->node, input) || ir_as_size(self->context, value, &size)) return value;
    return from_sizes(self, value, &(int){MOST_STEPS});
}
