#include "kernels/kernel.h"

#include <math.h>

#include "kernels/kinds/kinds.h"

/* Waking the other threads costs about as much as this much arithmetic. */
enum { FLOPS_WORTH_SHARING = 400000 };

const kernel_kind *kernel_kind_of(const ir_node *node) {
    static const kernel_kind *const families[] = {kernel_user_kinds,    kernel_port_kinds, kernel_integer_kinds,
                                                  kernel_product_kinds, kernel_row_kinds,  kernel_stream_kinds,
                                                  kernel_lookup_kinds};
    for (int i = 0; i < IR_COUNT(families); i++)
        for (const kernel_kind *kind = families[i]; kind->select; kind++)
            if ((!kind->ops || ir_is_among(node, kind->ops)) && (!kind->takes || kind->takes(node))) return kind;
    return NULL;
}

static void add_operand(kernel_plan *plan, kernel_operand operand) {
    if (!operand.value) return;
    operand.type = operand.value->type;
    if (operand.is_result || operand.is_side) operand.reach = KERNEL_SAME_ROWS;
    IR_PUSH(plan->context, plan->operands, operand);
}

void kernel_read(kernel_plan *plan, const char *name, ir_value *value, int dense_axes) {
    add_operand(plan, (kernel_operand){.name = name, .value = value, .dense_axes = dense_axes});
}

void kernel_write(kernel_plan *plan, const char *name, int result, int dense_axes) {
    ir_value *value = result < plan->node->output_count ? plan->node->outputs[result] : NULL;
    add_operand(plan, (kernel_operand){.name = name, .value = value, .dense_axes = dense_axes, .is_result = true});
}

void kernel_read_array(kernel_plan *plan, const char *name, ir_dtype dtype, int64_t count, const void *data) {
    ir_type type = ir_type_of(dtype, 1, &count);
    kernel_read(plan, name, ir_constant(plan->context, &type, data), KERNEL_DENSE);
}

const kernel_operand *kernel_operand_named(const kernel_plan *plan, const char *name) {
    for (int i = 0; i < plan->operands.count; i++)
        if (strcmp(plan->operands.items[i].name, name) == 0) return &plan->operands.items[i];
    return NULL;
}

const ir_type *kernel_result_type(const kernel_plan *plan) {
    const kernel_operand *y = kernel_operand_named(plan, "y");
    return y ? &y->type : &plan->anchor->outputs[0]->type;
}

int kernel_choose(kernel_plan *plan, kernel_choice *choice) {
    kernel_decide(plan->options, plan->node->origin.name, choice);
    int place = 0;
    while (place < plan->choices.count && (plan->choices.items[place].subject != choice->subject ||
                                           plan->choices.items[place].target != choice->target))
        place++;
    if (place == plan->choices.count) IR_PUSH(plan->context, plan->choices, *choice);
    plan->choices.items[place] = *choice;
    return choice->taken;
}

void kernel_set_for(kernel_plan *plan, const kernel_target *target, ir_attribute parameter) {
    for (int i = 0; i < plan->parameters.count; i++) {
        kernel_parameter *old = &plan->parameters.items[i];
        if (old->target != target || strcmp(old->value.name, parameter.name) != 0) continue;
        old->value = parameter;
        return;
    }
    IR_PUSH(plan->context, plan->parameters, (kernel_parameter){parameter, target});
}

void kernel_set(kernel_plan *plan, ir_attribute parameter) {
    kernel_set_for(plan, NULL, parameter);
}

void kernel_set_int(kernel_plan *plan, const char *name, int64_t value) {
    kernel_set(plan, ir_int_attribute(plan->context, name, value));
}

void kernel_set_size(kernel_plan *plan, const char *name, ir_size value) {
    ir_attribute parameter = ir_sizes_attribute(plan->context, name, 1, &value);
    parameter.count = KERNEL_ONE_SIZE;
    kernel_set(plan, parameter);
}

void kernel_set_sizes(kernel_plan *plan, const char *name, int count, const ir_size *values) {
    kernel_set(plan, ir_sizes_attribute(plan->context, name, count, values));
}

int kernel_threads(const kernel_plan *plan) {
    bool pays = plan->has_tasks && !plan->can_fail && !plan->band && plan->flops >= FLOPS_WORTH_SHARING;
    return pays && plan->options->threads > 1 ? plan->options->threads : 1;
}

ir_dtype kernel_element_of(const ir_node *node) {
    ir_dtype element = node->outputs[0]->type.dtype;
    for (int i = 0; element == IR_BOOL && i < node->input_count; i++)
        if (ir_input(node, i)) element = ir_input(node, i)->type.dtype;
    if (ir_dtype_is_half(element)) return IR_FLOAT32;
    return element == IR_BOOL ? IR_UNTYPED : element;
}

/* Whether an elementwise operator's input is written into the code, rather than being an operand. Infinities, NaNs,
 * subnormals and -0 stay data, which -ffast-math cannot see and so cannot change. */
static bool is_literal(const ir_value *value) {
    if (!value->data || !size_is(ir_type_count(&value->type), 1)) return false;
    double number = ir_constant_number(value, 0);
    if (number == 0) return !signbit(number);
    return ir_dtype_is_float(value->type.dtype) ? fabs(number) > 1e-37 && isfinite(number) : fabs(number) < INT32_MAX;
}

const kernel_operand *kernel_side(const kernel_plan *plan, const ir_value *value) {
    for (int i = 0; i < plan->operands.count; i++)
        if (plan->operands.items[i].is_side && plan->operands.items[i].value == value) return &plan->operands.items[i];
    return NULL;
}

/* Makes an operand of each value that the body's elementwise nodes take from outside it. */
static void read_sides(kernel_plan *plan, const ir_graph *body) {
    int count = 0;
    IR_EACH_NODE (node, body) {
        if (node == plan->anchor) continue;
        plan->flops += kernel_largest(node->outputs[0]) * 4;
        for (int i = 0; i < node->input_count; i++) {
            ir_value *value = ir_input(node, i);
            if (!value || is_literal(value) || kernel_side(plan, value)) continue;
            if (value->producer && value->producer->graph == body) continue;
            add_operand(plan, (kernel_operand){
                                  .name = ir_format(plan->context, "in%d", ++count), .value = value, .is_side = true});
        }
    }
}

static kernel_plan *new_plan(const kernel_options *options, ir_node *node) {
    return ir_copy(node->graph->context, &(kernel_plan){node->graph->context, options, .node = node},
                   sizeof(kernel_plan));
}

/* A kernel in float16 is planned for the one target that runs it. */
static void compute_in_halves(kernel_plan *plan) {
    kernel_options *options = ir_copy(plan->context, plan->options, sizeof *options);
    options->lead = kernel_half_target(options);
    plan->options = options;
    plan->words = KERNEL_HALF_WORDS;
}

void kernel_fit(kernel_plan *plan) {
    plan->targets = (kernel_targets){0};
    if (!kernel_is_per_target(plan)) IR_PUSH(plan->context, plan->targets, kernel_portable_target());
    for (int i = 0; kernel_is_per_target(plan) && i < plan->options->targets.count; i++) {
        const kernel_target *target = plan->options->targets.items[i];
        if (kernel_owner(target, plan->words) == target) IR_PUSH(plan->context, plan->targets, target);
    }
    plan->cycles = (double)plan->flops / 2 / plan->options->lead->rate;
    if (plan->fit) plan->fit(plan);
}

static void plan_map(kernel_plan *plan, const char *name, ir_dtype element, const ir_type *type) {
    plan->template_name = name;
    plan->element = plan->words & KERNEL_HALF_WORDS ? IR_FLOAT16 : element;
    plan->has_tasks = plan->can_work_in_place = plan->is_elementwise = true;
    plan->band_step = 1;
    plan->flops = size_high(ir_type_count(type)) * 8;
}

kernel_plan *kernel_select(const kernel_options *options, ir_node *node) {
    kernel_plan *plan = new_plan(options, node);
    if (node->graph->is_for_halves) compute_in_halves(plan);
    const ir_graph *body = ir_is(node, "aotc.Fused") ? ir_subgraph(node, "body") : NULL;
    ir_node *first = body ? body->first : node;
    if (body && ir_has_class(first, IR_CLASS_ELEMENTWISE)) {
        ir_dtype element = kernel_element_of(body->sink->previous);
        plan_map(plan, "map", element ? element : IR_UINT8, &node->outputs[0]->type);
        kernel_write(plan, "y", 0, KERNEL_ANY_STRIDES);
    } else {
        plan->anchor = first;
        plan->element = first->output_count ? first->outputs[0]->type.dtype : IR_UNTYPED;
        kernel_kind_of(first)->select(plan);
    }
    if (body) read_sides(plan, body);
    kernel_fit(plan);
    return plan;
}

kernel_plan *kernel_copy(const kernel_options *options, ir_node *node, const ir_type *type, const kernel_view *from,
                         const kernel_view *to) {
    kernel_plan *plan = new_plan(options, node);
    ir_type bits = *type;
    if (type->dtype == IR_BOOL) bits.dtype = IR_UINT8;
    if (node->graph->is_for_halves && type->dtype == IR_FLOAT16)
        compute_in_halves(plan);
    else if (ir_dtype_is_half(type->dtype))
        bits.dtype = IR_UINT16;
    plan_map(plan, "copy", bits.dtype, type);
    plan->can_work_in_place = false;
    IR_PUSH(plan->context, plan->operands,
            (kernel_operand){.name = "in1", .type = bits, .is_side = true, .reach = KERNEL_SAME_ROWS, .view = *from});
    IR_PUSH(plan->context, plan->operands,
            (kernel_operand){.name = "y", .type = bits, .is_result = true, .reach = KERNEL_SAME_ROWS, .view = *to});
    kernel_fit(plan);
    return plan;
}
