#include "emit/schedule.h"

#include <inttypes.h>

#include "emit/marks.h"
#include "emit/names.h"
#include "emit/weights.h"

void schedule_line(schedule *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *line = ir_format_list(out->context, format, arguments);
    va_end(arguments);
    if (line[0] == '}') out->depth--;
    ir_buffer_printf(&out->text, "%*s%s\n", 4 * out->depth, "", line);
    if (line[strlen(line) - 1] == '{') out->depth++;
}

const char *schedule_size(const schedule *out, ir_size size) {
    return size_c_text(out->context, size, out->templates->fields);
}

/* A tensor of sizes is an array literal, made anew at each call. */
static const char *sizes_literal(const schedule *out, const ir_value *value) {
    const char *type = ir_dtype_c_name(value->type.dtype);
    ir_buffer text = {.context = out->context};
    ir_buffer_printf(&text, "RT_ARRAY(%s", type);
    for (int64_t i = 0; i < ir_type_count(&value->type).constant; i++)
        ir_buffer_printf(&text, ", (%s)%s", type, schedule_size(out, value->sizes[i]));
    ir_buffer_append(&text, ")");
    return ir_buffer_text(&text);
}

static const char *buffer_start(const schedule *out, kernel_buffer *buffer, ir_dtype dtype) {
    const char *type = ir_dtype_c_name(dtype);
    const ir_value *known = buffer->known;
    switch (buffer->storage) {
    case KERNEL_IN_INPUT: return out->links->inputs[buffer->port];
    case KERNEL_IN_OUTPUT: return out->links->outputs[buffer->port];
    case KERNEL_IN_WORKSPACE:
        return ir_format(out->context, "(%s *)(workspace + %" PRId64 ")", type, memory_owner(buffer)->offset);
    case KERNEL_IN_KNOWN: break;
    }
    if (known->sizes) return sizes_literal(out, known);
    int64_t offset = emit_weights_add(out->pool->weights, known->data, (size_t)ir_type_bytes(&known->type));
    return ir_format(out->context, "(const %s *)(weights + %" PRId64 ")", type, offset);
}

const char *schedule_pointer(const schedule *out, const kernel_view *view, ir_dtype dtype) {
    const char *start = buffer_start(out, view->buffer, dtype);
    return size_is(view->offset, 0) ? start
                                    : ir_format(out->context, "%s + %s", start, schedule_size(out, view->offset));
}

const char *schedule_callee(const schedule_function *function, const char *table) {
    ir_context *context = function->plan->context;
    if (schedule_is_per_target(function)) return ir_format(context, "%s->%s", table, function->name);
    return ir_format(context, "net_%s", function->name);
}

/* Appends the source nodes that a kernel covers, and returns how many are named by now. */
static int name_sources(ir_buffer *text, const kernel_plan *plan, int named) {
    enum { MOST_NAMED = 8, LONGEST_NAME = 80 };
    for (int i = 0; i < plan->stages.count; i++) named = name_sources(text, plan->stages.items[i], named);
    if (plan->stages.count) return named;
    const ir_node *first =
        ir_has_class(plan->node, IR_CLASS_GROUP) ? ir_subgraph(plan->node, "body")->first : plan->node;
    const char *latest = NULL;
    for (const ir_node *node = first; node && named < MOST_NAMED; node = first == plan->node ? NULL : node->next) {
        if (!node->origin.name || (latest && strcmp(latest, node->origin.name) == 0)) continue;
        latest = node->origin.name;
        ir_buffer_printf(text, "%s%.*s %.*s", named++ ? ", " : "", LONGEST_NAME, node->origin.op, LONGEST_NAME, latest);
    }
    return named;
}

/* Those nodes, and the shapes of the kernel's first operand and first result. */
static const char *source_of(const schedule *out, const kernel_plan *plan) {
    ir_buffer text = {.context = out->context};
    int named = name_sources(&text, plan, 0);
    if (!named) ir_buffer_append(&text, "output");
    for (int is_result = 0; is_result < 2; is_result++) {
        const kernel_operand *operand = plan->operands.items, *end = operand + plan->operands.count;
        while (operand < end && operand->is_result != is_result) operand++;
        if (operand < end)
            ir_buffer_printf(&text, "%s%.200s", is_result ? " -> " : ": ", ir_type_text(out->context, &operand->type));
    }
    return ir_buffer_text(&text);
}

static void describe_range(const size_symbol *symbol, void *description) {
    ir_buffer_printf(description, " %" PRId64 "..%" PRId64 "/%" PRId64, symbol->low, symbol->high, symbol->step);
}

/* Each entry point has symbols of its own, so a size is told by its text and their ranges. */
schedule_function *schedule_function_for(schedule *out, kernel_plan *plan) {
    kernel_description key = kernel_describe(plan, NULL);
    for (int i = 0; i < key.sizes.count; i++) {
        ir_buffer_printf(&key.text, "\n%s", schedule_size(out, key.sizes.items[i]));
        size_visit_symbols(key.sizes.items[i], describe_range, &key.text);
    }
    schedule_pool *pool = out->pool;
    void **slot = ir_map_slot(&pool->by_description, key.text.data, key.text.length);
    if (!*slot) {
        const char *name = ir_format(out->context, "%s_%d", plan->template_name, pool->functions.count + 1);
        schedule_function *function = *slot = IR_NEW(out->context, schedule_function);
        *function = (schedule_function){name, plan, out->templates, .takes_sizes = key.sizes.count > 0};
        IR_PUSH(out->context, pool->functions, function);
    }
    IR_PUSH(out->context, ((schedule_function *)*slot)->sources, source_of(out, plan));
    return *slot;
}

static const char *arguments_of(const schedule *out, const kernel_plan *plan) {
    ir_buffer text = {.context = out->context};
    for (int i = 0; i < plan->operands.count; i++) {
        const kernel_operand *operand = &plan->operands.items[i];
        ir_buffer_printf(&text, "%s%s", i ? ", " : "", schedule_operand(out, plan, operand));
    }
    if (plan->scratch) ir_buffer_printf(&text, ", %s", schedule_scratch(out, plan->scratch));
    return ir_buffer_text(&text);
}

static const char *call_of(const schedule *out, const schedule_function *function, const kernel_plan *plan) {
    const char *arguments = arguments_of(out, plan);
    if (kernel_threads(plan) > 1)
        return ir_format(out->context, "net_share(in->pool, net_%s_part, kernels, size, RT_ARRAY(const void *, %s))",
                         function->name, arguments);
    return ir_format(out->context, "%s%s(%s%s)", plan->can_fail ? "status = " : "",
                     schedule_callee(function, "kernels"), arguments, function->takes_sizes ? ", size" : "");
}

static void schedule_kernel(schedule *out, kernel_plan *plan) {
    int64_t bytes = 0;
    bool has_work = plan->can_fail;
    for (int i = 0; i < plan->operands.count; i++) {
        const kernel_operand *operand = &plan->operands.items[i];
        bytes += ir_type_bytes(&operand->type);
        has_work = has_work || (operand->is_result && !size_is(ir_type_count(&operand->type), 0));
    }
    if (!has_work) return;
    const schedule_function *function = plan->stages.count ? NULL : schedule_function_for(out, plan);
    const char *name = function ? function->name : ir_format(out->context, "bands_%d", out->pool->steps.count + 1);
    const char *source = source_of(out, plan);
    schedule_line(out, "NET_STEP(%d, \"%s\", %s, %" PRId64 ", %" PRId64 ",", out->pool->steps.count, name,
                  ir_c_string_literal(out->context, source), plan->flops, bytes);
    schedule_line(out, "         %s);", function ? call_of(out, function, plan) : schedule_run(out, plan, name));
    IR_PUSH(out->context, out->pool->steps, (emit_step){name, source, plan, bytes});
    if (plan->can_fail) schedule_line(out, "if (status != RT_OK) return status;");
}

void schedule_graph(schedule *out, const ir_graph *graph) {
    for (const ir_node *node = graph->first; node; node = node->next) {
        for (kernel_plan *plan = node->kernel; plan; plan = plan->next) schedule_kernel(out, plan);
        schedule_control(out, node);
    }
}
