/* Control flow and checks, as statements of the schedule. */
#include <inttypes.h>

#include "emit/schedule.h"

/* The one element of a value, as a C expression. */
static const char *scalar(const schedule *out, const ir_value *value) {
    if (value->type.dtype == IR_BOOL && value->data) return *(const uint8_t *)value->data ? "1" : "0";
    if (ir_is_known(value)) return schedule_size(out, ir_known_size(value, 0));
    return ir_format(out->context, "*(%s)", schedule_pointer(out, memory_view(out->memory, value), value->type.dtype));
}

static void write_branch(schedule *out, const ir_node *node, const char *branch, const char *sizes) {
    schedule_graph(out, ir_subgraph(node, branch));
    const ir_attribute *symbols = ir_find_attribute(node, "symbols");
    for (int i = 0; symbols && i < symbols->count; i++)
        schedule_line(out, "%s = %s;", out->templates->fields[size_as_symbol(symbols->sizes[i])->index],
                      schedule_size(out, ir_size_at(node, sizes, i)));
}

static void write_if(schedule *out, const ir_node *node) {
    schedule_line(out, "if (%s) {", scalar(out, ir_input(node, 0)));
    write_branch(out, node, "then_branch", "then_sizes");
    schedule_line(out, "} else {");
    write_branch(out, node, "else_branch", "else_sizes");
    schedule_line(out, "}");
}

/* The body's condition input holds whether to go on: the memory plan copies the body's own answer there. */
static void write_loop(schedule *out, const ir_node *node) {
    const ir_graph *body = ir_subgraph(node, "body");
    const ir_value *trips = ir_input(node, 0), *condition = ir_input(node, 1), *again = ir_input(body->sink, 0);
    const size_symbol *iteration = size_as_symbol(ir_size_at(node, "counter", 0));
    const char *turn = out->templates->fields[iteration->index], *going = scalar(out, body->inputs.items[1]);
    schedule_line(out, "%s = %s;", going, condition ? scalar(out, condition) : "1");
    schedule_line(out, "for (%s = 0; %s; %s++) {", turn, condition ? going : "1", turn);
    if (trips) schedule_line(out, "if (%s >= %s) break;", turn, scalar(out, trips));
    schedule_line(out, "if (%s > %" PRId64 ") return RT_ERROR_SIZE;", turn, iteration->high);
    schedule_line(out, "%s = %s;", scalar(out, body->inputs.items[0]), turn);
    schedule_graph(out, body);
    if (ir_is_known(again)) schedule_line(out, "%s = %s;", going, scalar(out, again));
    schedule_line(out, "}");
    int carried = body->inputs.count - 2;
    const size_symbol *count =
        node->output_count > carried ? size_as_symbol(node->outputs[carried]->type.dims[0]) : NULL;
    if (count && count->source == SIZE_FROM_DATA)
        schedule_line(out, "%s = %s;", out->templates->fields[count->index], turn);
}

/* net_run makes the checks that depend on the caller's sizes alone. */
static void write_require(schedule *out, const ir_node *node) {
    ir_size low = ir_size_at(node, "low", 0), high = ir_size_at(node, "high", 0);
    if (node->graph->owner || size_depends_on_data(low) || size_depends_on_data(high))
        schedule_line(out, "if (%s > %s) return RT_ERROR_SIZE;", schedule_size(out, low), schedule_size(out, high));
}

void schedule_control(schedule *out, const ir_node *node) {
    if (ir_is(node, "If")) write_if(out, node);
    if (ir_is(node, "Loop")) write_loop(out, node);
    if (ir_is(node, "Require")) write_require(out, node);
    if (ir_is(node, "aotc.Fail")) schedule_line(out, "return %" PRId64 ";", ir_int(node, "status"));
}
