#include "kernels/describe.h"

#include <inttypes.h>
#include <math.h>

#include "ir/singular.h"
#include "kernels/kinds/layer.h"
#include "script/binding.h"

/* Lua's hexadecimal integers wrap round, so this writes the lowest one too. */
static void put_integer(kernel_description *out, int64_t number) {
    ir_buffer_printf(&out->text, "%#" PRIx64 ",", (uint64_t)number);
}

static void put_float(kernel_description *out, double number) {
    if (isfinite(number))
        ir_buffer_printf(&out->text, "%a,", number);
    else
        ir_buffer_append(&out->text, isnan(number) ? "0/0," : number > 0 ? "1/0," : "-1/0,");
}

static void put_string(kernel_description *out, const char *before, const char *string, const char *after) {
    ir_buffer_printf(&out->text, "%s\"", before);
    for (const unsigned char *c = (const unsigned char *)string; *c; c++)
        ir_buffer_printf(&out->text, *c < ' ' || *c == '"' || *c == '\\' ? "\\%03d" : "%c", *c);
    ir_buffer_printf(&out->text, "\"%s", after);
}

static void put_size(kernel_description *out, ir_size size) {
    int number = 0;
    while (number < out->sizes.count && !size_equal(out->sizes.items[number], size)) number++;
    if (number == out->sizes.count && !size_is_constant(size)) IR_PUSH(out->plan->context, out->sizes, size);
    if (size_is_constant(size))
        put_integer(out, size.constant);
    else
        ir_buffer_printf(&out->text, "sizes[%d],", number + 1);
}

static void put_attribute(kernel_description *out, const ir_attribute *attribute) {
    ir_attribute_kind kind = attribute->kind;
    if (kind == IR_TENSOR || kind == IR_GRAPH) return;
    bool is_list = kind != IR_INT && kind != IR_FLOAT && kind != IR_STRING && attribute->count != KERNEL_ONE_SIZE;
    put_string(out, "[", attribute->name, is_list ? "]={" : "]=");
    for (int i = 0; i < (is_list ? attribute->count : 1); i++) {
        if (kind == IR_INT || kind == IR_INTS) put_integer(out, attribute->ints[i]);
        if (kind == IR_FLOAT || kind == IR_FLOATS) put_float(out, attribute->floats[i]);
        if (kind == IR_STRING || kind == IR_STRINGS) put_string(out, "", attribute->strings[i], ",");
        if (kind == IR_SIZES) put_size(out, attribute->sizes[i]);
    }
    if (is_list) ir_buffer_append(&out->text, "},");
}

/* The operator, its stated attributes, and the defaults of those that are not lists. */
static void put_operator(kernel_description *out, const ir_node *node) {
    put_string(out, "op=", node->op->name, ",attributes={");
    for (const ir_attribute_spec *spec = node->op->attributes; spec && spec->name; spec++) {
        const ir_attribute *stated = ir_find_attribute(node, spec->name);
        int64_t whole = spec->kind == IR_INT && !stated ? ir_int(node, spec->name) : 0;
        if (stated)
            put_attribute(out, stated);
        else if (spec->kind == IR_INT)
            put_attribute(out, &(ir_attribute){spec->name, IR_INT, 1, .ints = &whole});
        else if (spec->kind == IR_FLOAT)
            put_attribute(out, &(ir_attribute){spec->name, IR_FLOAT, 1, .floats = &spec->number});
        else if (spec->kind == IR_STRING && spec->text)
            put_attribute(out, &(ir_attribute){spec->name, IR_STRING, 1, .strings = &spec->text});
    }
    ir_buffer_append(&out->text, "},");
}

static void put_operand(kernel_description *out, const kernel_operand *operand) {
    const ir_type *type = operand->is_opaque ? &(ir_type){.dtype = operand->type.dtype} : &operand->type;
    ir_buffer_printf(&out->text, "{name=\"%s\",dtype=\"%s\",ctype=\"%s\",is_result=%s,is_side=%s,dims={", operand->name,
                     ir_dtype_name(type->dtype), ir_dtype_c_name(type->dtype), operand->is_result ? "true" : "false",
                     operand->is_side ? "true" : "false");
    for (int axis = 0; axis < type->rank; axis++) put_size(out, type->dims[axis]);
    ir_buffer_append(&out->text, "},strides={");
    for (int axis = 0; axis < type->rank; axis++)
        put_size(out, size_is(type->dims[axis], 1) ? size_of(0) : operand->view.strides[axis]);
    ir_buffer_append(&out->text, "},");
    if (operand->ring_rows && operand->reach.wraps)
        ir_buffer_printf(&out->text, "ring_rows=%" PRId64 ",ring_shift=%" PRId64, operand->ring_rows,
                         operand->ring_shift);
    ir_buffer_append(&out->text, "},");
}

/* A side's name, a literal, or the number of the step that makes it, where 0 is the anchor. */
static void put_step_input(kernel_description *out, const ir_graph *body, const ir_value *value) {
    const kernel_operand *side = value ? kernel_side(out->plan, value) : NULL;
    if (!value) {
        ir_buffer_append(&out->text, "false,");
    } else if (side) {
        put_string(out, "", side->name, ",");
    } else if (value->data) {
        ir_buffer_append(&out->text, "{");
        put_float(out, ir_constant_number(value, 0));
        ir_buffer_printf(&out->text, "dtype=\"%s\"},", ir_dtype_name(value->type.dtype));
    } else {
        int step = out->plan->anchor == body->first ? 0 : 1;
        for (const ir_node *node = body->first; node != value->producer; node = node->next) step++;
        put_integer(out, step);
    }
}

/* Marks a node that a template could compute more quickly by rounding otherwise, where it must not. */
static void put_delicacy(kernel_description *out, const ir_node *node) {
    bool has_short_cut = ir_is_among(node, " Add aotc.AveragePool ");
    IR_EACH_USE (use, node->outputs[0]) has_short_cut |= ir_is(node, "Mul") && ir_is_among(use->node, " Add Sub ");
    if (has_short_cut && (out->plan->options->strict_math || ir_reaches_singularity(node->outputs[0])))
        ir_buffer_append(&out->text, "is_delicate=true,");
}

static void put_first_channel(kernel_description *out, const ir_node *slice) {
    ir_size starts[IR_MAX_RANK];
    int64_t steps[IR_MAX_RANK];
    ir_slice_ranges(slice, starts, steps);
    ir_buffer_printf(&out->text, "first=%" PRId64 ",", starts[slice->outputs[0]->type.rank - 1].constant);
}

/* What a layer's steps have besides. */
static void put_layer_step(kernel_description *out, const ir_node *node) {
    const ir_node *sink = node->graph->sink;
    ir_buffer_printf(&out->text, "width=%" PRId64 ",", layer_width(node->outputs[0]));
    if (ir_is(node, "Slice")) put_first_channel(out, node);
    for (int i = 0; i < sink->input_count; i++)
        if (ir_input(sink, i) == node->outputs[0]) ir_buffer_printf(&out->text, "result=\"out%d\",", i + 1);
}

static void put_steps(kernel_description *out, const ir_graph *body) {
    IR_EACH_NODE (node, body) {
        if (node == out->plan->anchor) continue;
        ir_buffer_printf(&out->text, "{dtype=\"%s\",", ir_dtype_name(node->outputs[0]->type.dtype));
        if (ir_is_among(node, " aotc.History aotc.Conv "))
            put_string(out, "op=", node->op->name, ","); /* their attributes are a layer's data */
        else
            put_operator(out, node);
        if (ir_is(body->owner, "aotc.Layer")) put_layer_step(out, node);
        put_delicacy(out, node);
        const script_operator *defined = script_operator_of(node->op);
        if (defined) ir_buffer_printf(&out->text, "terms={%s},", defined->expression);
        ir_buffer_append(&out->text, "inputs={");
        for (int i = 0; i < (ir_has_class(node, IR_CLASS_VIEW) ? 1 : node->input_count); i++)
            put_step_input(out, body, ir_input(node, i));
        ir_buffer_append(&out->text, "}},");
    }
}

kernel_description kernel_describe(const kernel_plan *plan, const kernel_target *target) {
    kernel_description out = {plan, .text.context = plan->context};
    ir_buffer_printf(&out.text, "{template=\"%s\",element=\"%s\",threads=%d,", plan->template_name,
                     ir_dtype_name(plan->element), kernel_threads(plan));
    if (plan->template_text) put_string(&out, "template_text=", plan->template_text, ",");
    if (plan->anchor) put_operator(&out, plan->anchor);
    if (plan->anchor && plan->anchor->output_count) put_delicacy(&out, plan->anchor);
    for (int i = 0; i < plan->parameters.count; i++) {
        const kernel_parameter *parameter = &plan->parameters.items[i];
        if (!target || !parameter->target || parameter->target == target) put_attribute(&out, &parameter->value);
    }
    ir_buffer_append(&out.text, "operands={");
    for (int i = 0; i < plan->operands.count; i++) put_operand(&out, &plan->operands.items[i]);
    ir_buffer_append(&out.text, "},steps={");
    if (ir_has_class(plan->node, IR_CLASS_GROUP)) put_steps(&out, ir_subgraph(plan->node, "body"));
    ir_buffer_append(&out.text, "}}");
    return out;
}
