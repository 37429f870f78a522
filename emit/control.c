/* Control flow and checks, as statements of the schedule. */
#include <inttypes.h>

#include "emit/schedule.h"
#include "ir/ops/control.h"

/* The one element of a value, as a C expression. */
static const char *scalar(const schedule *out, const ir_value *value) {
    if (value->type.dtype == IR_BOOL && value->data) return *(const uint8_t *)value->data ? "1" : "0";
    if (ir_is_known(value)) return schedule_size(out, ir_known_size(value, 0));
    return ir_format(out->context, "*(%s)", schedule_pointer(out, memory_view(out->memory, value), value->type.dtype));
}

static void write_branch(schedule *out, const ir_node *node, bool is_then) {
    schedule_graph(out, ir_subgraph(node, ir_branch_name(is_then)));
    const ir_attribute *symbols = ir_find_attribute(node, "symbols");
    for (int i = 0; symbols && i < symbols->count; i++)
        schedule_line(out, "%s = %s;", out->templates->fields[size_as_symbol(symbols->sizes[i])->index],
                      schedule_size(out, ir_size_at(node, ir_branch_sizes_name(is_then), i)));
}

static void write_if(schedule *out, const ir_node *node) {
    bool is_by_target = ir_subgraph(node, ir_branch_name(true))->is_for_halves;
    schedule_line(out, "if (%s) {", is_by_target ? "kernels->has_halves" : scalar(out, ir_input(node, 0)));
    write_branch(out, node, true);
    schedule_line(out, "} else {");
    write_branch(out, node, false);
    schedule_line(out, "}");
}

/* The body's condition input holds whether to go on: the memory plan copies the body's own answer there. */
static void write_loop(schedule *out, const ir_node *node) {
    const ir_graph *body = ir_subgraph(node, "body");
    const ir_value *trips = ir_input(node, 0), *condition = ir_input(node, 1), *again = ir_input(body->sink, 0);
    const size_symbol *iterations = ir_loop_symbol(node, "iterations");
    const char *turn = out->templates->fields[ir_loop_symbol(node, "counter")->index];
    const char *going = scalar(out, body->inputs.items[1]), *test = "1";
    if (trips) test = ir_format(out->context, "%s < %s", turn, scalar(out, trips));
    if (condition) {
        schedule_line(out, "%s = %s;", going, scalar(out, condition));
        test = trips ? ir_format(out->context, "%s && %s", test, going) : going;
    }
    schedule_line(out, "for (%s = 0; %s; %s++) {", turn, test, turn);
    if (iterations) schedule_line(out, "if (%s == %" PRId64 ") return RT_ERROR_SIZE;", turn, iterations->high);
    if (body->inputs.items[0]->uses) schedule_line(out, "%s = %s;", scalar(out, body->inputs.items[0]), turn);
    schedule_graph(out, body);
    if (condition && ir_is_known(again)) schedule_line(out, "%s = %s;", going, scalar(out, again));
    schedule_line(out, "}");
    if (iterations) schedule_line(out, "%s = %s;", out->templates->fields[iterations->index], turn);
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
