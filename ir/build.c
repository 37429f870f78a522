#include "ir/build.h"

#include <inttypes.h>
#include <limits.h>

#include "ir/attribute.h"
#include "ir/base/buffer.h"
#include "ir/eval/eval.h"
#include "ir/registry.h"

#define SHAPE_CONFLICT "shape conflict: "

/* A fold may always make this many elements. More must come from inputs that have over half as many. */
enum { FREE_FOLD_COUNT = 1 << 18 };

static const char *node_text(ir_context *context, const ir_node *node) {
    const char *name = node->origin.name, *op = node->origin.op ? node->origin.op : node->op->name;
    if (strcmp(op, node->op->name) != 0) op = ir_format(context, "%s, in its %s", op, node->op->name);
    return name ? ir_format(context, "node \"%s\" (%s)", name, op) : op;
}

void ir_node_fail(ir_context *context, const ir_node *node, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *problem = ir_format_list(context, format, arguments);
    va_end(arguments);
    ir_fail(context, "%s: %s", node_text(context, node), problem);
}

void ir_shape_conflict(ir_context *context, const ir_node *node, const char *format, ...) {
    enum { MOST_LISTED = 8 };
    va_list arguments;
    va_start(arguments, format);
    const char *problem = ir_format_list(context, format, arguments);
    va_end(arguments);
    ir_buffer inputs = {.context = context};
    for (int i = 0; i < node->input_count && i < MOST_LISTED; i++) {
        const ir_value *input = ir_input(node, i);
        if (!input) continue;
        ir_buffer_printf(&inputs, "\n  input %d: %s", i, ir_type_text(context, &input->type));
        if (input->name) ir_buffer_printf(&inputs, " \"%s\"", input->name);
    }
    ir_node_fail(context, node, SHAPE_CONFLICT "%s%s", problem, ir_buffer_text(&inputs));
}

bool ir_is_shape_conflict(const ir_context *context) {
    return context->status == IR_ERROR_MODEL && strstr(context->message, SHAPE_CONFLICT);
}

static bool is_required(const ir_graph *graph, ir_size slack) {
    uint64_t key[] = {(uint64_t)slack.constant, (uintptr_t)slack.terms};
    const ir_node *twin = ir_map_find(&ir_registry(graph->context)->requirements, key, sizeof key);
    return size_low(slack) >= 0 || (twin && twin->graph == graph);
}

bool ir_is_required_equal(const ir_graph *graph, ir_size a, ir_size b) {
    return is_required(graph, size_subtract(a, b)) && is_required(graph, size_subtract(b, a));
}

bool ir_require_at_least(ir_builder *builder, ir_size a, ir_size b) {
    if (size_at_least(a, b)) return true;
    ir_size slack = size_subtract(a, b);
    if (size_high(slack) < 0) return false;
    if (is_required(builder->before->graph, slack)) return true;

    ir_context *context = builder->context;
    ir_node *node = ir_node_create(context, ir_op_named(context, "Require"), 0, NULL, 0);
    node->origin = builder->origin;
    ir_set_attribute(context, node, ir_sizes_attribute(context, "low", 1, &b));
    ir_set_attribute(context, node, ir_sizes_attribute(context, "high", 1, &a));
    ir_node_insert(node, builder->before);
    uint64_t key[] = {(uint64_t)slack.constant, (uintptr_t)slack.terms};
    *ir_map_slot(&ir_registry(context)->requirements, ir_copy(context, key, sizeof key), sizeof key) = node;
    return true;
}

bool ir_require_equal(ir_builder *builder, ir_size a, ir_size b) {
    if (size_equal(a, b)) return true;
    ir_size difference = size_subtract(a, b);
    if (size_low(difference) > 0 || size_high(difference) < 0) return false;
    return ir_require_at_least(builder, a, b) && ir_require_at_least(builder, b, a);
}

static void check_count(ir_context *context, const ir_node *node, const char *what, int count, ir_arity arity) {
    if (count >= arity.least && count <= arity.most) return;
    const char *limit = arity.least == arity.most ? "" : count < arity.least ? "at least " : "at most ";
    int allowed = count < arity.least ? arity.least : arity.most;
    ir_node_fail(context, node, "takes %s%d %s%s, not %d", limit, allowed, what, allowed == 1 ? "" : "s", count);
}

static void drop_omitted_tail(ir_node *node) {
    while (node->input_count > 0 && !ir_input(node, node->input_count - 1)) node->input_count--;
}

static void check_operands(ir_context *context, ir_node *node) {
    if (ir_input_arity(node->op).most != INT_MAX) drop_omitted_tail(node);
    check_count(context, node, "input", node->input_count, ir_input_arity(node->op));
    check_count(context, node, "result", node->output_count, ir_output_arity(node->op));
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        if (input ? input->type.dtype != IR_UNTYPED : ir_input_is_optional(node->op, i)) continue;
        ir_node_fail(context, node, "input %d (%s) %s", i, ir_input_name(context, node->op, i),
                     input ? "is not a tensor" : "is missing");
    }
}

void ir_check_bytes(ir_context *context, const ir_node *node, const ir_type *type, int64_t limit) {
    ir_size bytes = size_of(ir_dtype_bytes(type->dtype));
    /* An empty tensor is held to the limit too, so that its strides cannot overflow. */
    for (int axis = 0; axis < type->rank; axis++)
        if (size_high(type->dims[axis]) > 0) bytes = size_multiply(bytes, size_of(size_high(type->dims[axis])));
    if (bytes.constant > limit)
        ir_node_fail(context, node, "the result %s is larger than the limit of %" PRId64 " GiB%s",
                     ir_type_text(context, type), IR_MAX_TENSOR_BYTES >> 30,
                     ir_type_is_static(type) ? "" : "\n  give narrower ranges with --shape or --dim");
}

static void check_result(ir_builder *builder, const ir_node *node, const ir_type *type) {
    ir_context *context = builder->context;
    for (int axis = 0; axis < type->rank; axis++)
        if (!ir_require_at_least(builder, type->dims[axis], size_of(0)))
            ir_shape_conflict(context, node, "the result %s has a negative dimension", ir_type_text(context, type));
    ir_check_bytes(context, node, type, IR_MAX_UNSTORED_BYTES);
}

static bool attributes_are_constant(const ir_node *node) {
    for (int i = 0; i < node->attribute_count; i++) {
        const ir_attribute *attribute = &node->attributes[i];
        for (int j = 0; attribute->kind == IR_SIZES && j < attribute->count; j++)
            if (!size_is_constant(attribute->sizes[j])) return false;
    }
    return true;
}

static bool is_foldable(const ir_node *node) {
    if (ir_has_class(node, IR_CLASS_EFFECT | IR_CLASS_LAZY) || node->op->execute || !ir_op_can_evaluate(node->op))
        return false;
    int64_t given = 0, made = 0;
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        if (input && !input->data) return false;
        /* The latest use comes first in a value's list, so an input that is repeated counts once. */
        if (input && input->uses == &node->inputs[i]) given += ir_type_most_elements(&input->type);
    }
    for (int i = 0; i < node->output_count; i++) {
        const ir_type *type = &node->outputs[i]->type;
        for (int axis = 0; axis < type->rank; axis++)
            if (!size_is_constant(type->dims[axis]) && !ir_node_sets_dimension(node, i, axis)) return false;
        made += ir_type_most_elements(type);
    }
    return attributes_are_constant(node) && (made <= FREE_FOLD_COUNT || made < 2 * given);
}

ir_value **ir_fold_constants(ir_context *context, const ir_node *node) {
    if (!is_foldable(node)) return NULL;
    ir_tensor *tensors = IR_NEW_ARRAY(context, ir_tensor, node->output_count);
    ir_value **results = IR_NEW_ARRAY(context, ir_value *, node->output_count);
    ir_evaluate_constants(context, node, tensors);
    for (int i = 0; i < node->output_count; i++) results[i] = ir_constant(context, &tensors[i].type, tensors[i].data);
    return results;
}

/* What stands for the node's results, or NULL if it has to run. */
static ir_value **fold(ir_builder *builder, ir_node *node) {
    ir_context *context = builder->context;
    ir_value *simpler = node->op->fold ? node->op->fold(builder, node) : NULL;
    if (simpler) return ir_copy(context, &simpler, sizeof simpler);
    return ir_fold_constants(context, node);
}

typedef struct {
    ir_builder *builder;
    ir_node *node;
    ir_value **folded;
} attempt;

static void infer_and_fold(void *argument) {
    attempt *state = argument;
    ir_builder *builder = state->builder;
    ir_node *node = state->node;
    if (!node->op->infer) ir_node_fail(builder->context, node, "this operator cannot be built directly");
    check_operands(builder->context, node);
    ir_check_attributes(builder->context, node);
    node->op->infer(builder, node);
    ir_tidy_attributes(node);
    if (ir_input_arity(node->op).most != INT_MAX) drop_omitted_tail(node);
    for (int i = 0; i < node->output_count; i++) check_result(builder, node, &node->outputs[i]->type);
    state->folded = fold(builder, node);
}

ir_value **ir_build_node(ir_builder *builder, ir_node *node) {
    if (!node->origin.name && !node->origin.op) node->origin = builder->origin;
    ir_builder own = {builder->context, builder->before, node->origin};
    attempt state = {&own, node, NULL};
    ir_status status = ir_protect(builder->context, infer_and_fold, &state);
    if (status != IR_OK || state.folded) ir_node_remove(node);
    if (status != IR_OK) ir_rethrow(builder->context);
    if (state.folded) return state.folded;
    ir_node_insert(node, builder->before);
    return node->outputs;
}

ir_value *ir_build(ir_builder *builder, const char *op, int input_count, ir_value *const *inputs, int attribute_count,
                   const ir_attribute *attributes) {
    ir_node *node = ir_node_create(builder->context, ir_op_named(builder->context, op), input_count, inputs, 1);
    for (int i = 0; i < attribute_count; i++) ir_set_attribute(builder->context, node, attributes[i]);
    return ir_build_node(builder, node)[0];
}

static bool any_mentions(int64_t count, const ir_size *sizes, const size_symbol *symbol) {
    for (int64_t i = 0; i < count; i++)
        if (size_mentions(sizes[i], symbol)) return true;
    return false;
}

bool ir_node_sets_dimension(const ir_node *node, int output, int axis) {
    const size_symbol *symbol = size_as_symbol(node->outputs[output]->type.dims[axis]);
    if (!symbol || symbol->source != SIZE_FROM_DATA) return false;
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        if (!input) continue;
        if (any_mentions(input->type.rank, input->type.dims, symbol)) return false;
        if (input->sizes && any_mentions(ir_type_count(&input->type).constant, input->sizes, symbol)) return false;
    }
    for (int i = 0; i < node->attribute_count; i++) {
        const ir_attribute *attribute = &node->attributes[i];
        if (attribute->kind == IR_SIZES && any_mentions(attribute->count, attribute->sizes, symbol)) return false;
    }
    return true;
}
