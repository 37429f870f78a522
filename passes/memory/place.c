/* Gives each value a view, so that as little as possible is copied.
 *
 * A backward sweep hands out the places that are wanted (a graph's outputs, the parts of a Concat) to the values that
 * will fill them, through Reshape and Transpose. A forward sweep then makes each other view node an alias of its
 * input. Either happens only if every kernel that touches the value takes those strides; what is left is copied. */
#include "passes/memory/memory.h"
#include "passes/memory/view.h"

/* How far back a producer is sought that could write in the order that a Reshape needs. */
enum { LONGEST_VIEW_CHAIN = 6 };

typedef struct {
    memory_plan *plan;
    int *dense_axes; /* by value: the strictest demand on it */
} placer;

static void place_graph(const placer *state, ir_graph *graph, const kernel_view *homes);

static kernel_view *view_of(const placer *state, const ir_value *value) {
    return &state->plan->views[value->id];
}

static bool is_view(const ir_node *node) {
    return ir_has_class(node, IR_CLASS_VIEW) && !node->kernel;
}

static void note_demands(ir_node *node, void *user) {
    const placer *state = user;
    for (int i = 0; node->kernel && i < node->kernel->operands.count; i++) {
        const kernel_operand *operand = &node->kernel->operands.items[i];
        int *demand = &state->dense_axes[operand->value->id];
        if (operand->dense_axes > *demand) *demand = operand->dense_axes;
    }
    if (ir_is(node, "If") || ir_is(node, "Loop"))
        for (int i = 0; i < node->output_count; i++) state->dense_axes[node->outputs[i]->id] = KERNEL_DENSE;
}

static bool accepts(const placer *state, const ir_value *value, const kernel_view *view) {
    return view_is_dense(view, &value->type, state->dense_axes[value->id]);
}

static kernel_view new_dense(const placer *state, const ir_type *type) {
    return view_dense(memory_new_buffer(state->plan, ir_type_bytes(type)), type);
}

/* The value's view; a buffer of its own if it has none yet. */
static const kernel_view *settle(const placer *state, const ir_value *value) {
    kernel_view *view = view_of(state, value);
    if (!view->buffer) *view = new_dense(state, &value->type);
    return view;
}

static bool can_take(const placer *state, const ir_graph *graph, const ir_value *value, const kernel_view *view) {
    const ir_node *producer = value->producer;
    if (!producer || producer->graph != graph || view_of(state, value)->buffer) return false;
    return !ir_is(producer, "Slice") && !ir_is(producer, "Expand") && accepts(state, value, view);
}

static void offer(const placer *state, const ir_graph *graph, const ir_value *value, const kernel_view *view) {
    if (can_take(state, graph, value, view)) *view_of(state, value) = *view;
}

/* Moves a view of a Concat's result from one of its parts to the next. */
static void step_over(const ir_node *concat, int part, kernel_view *view) {
    int64_t axis = ir_int(concat, "axis");
    view->offset = size_add(view->offset, size_multiply(ir_input(concat, part)->type.dims[axis], view->strides[axis]));
}

/* Whether a kernel behind this view node could write whole rows such that the node's result is dense. */
static bool can_be_written_dense(const placer *state, const ir_node *node) {
    kernel_view view = view_dense(NULL, &node->outputs[0]->type), input;
    for (int length = 0; length < LONGEST_VIEW_CHAIN && view_backward(node, &view, &input); length++) {
        const ir_value *source = ir_input(node, 0);
        if (source->use_count > 1 || !can_take(state, node->graph, source, &input)) return false;
        node = source->producer;
        if (!is_view(node)) return node->kernel && view_is_dense(&input, &source->type, KERNEL_DENSE_ROWS);
        view = input;
    }
    return false;
}

/* Such a result is not laid out until its last size has been set, which may be after its first part is made. */
static bool is_sized_by_data(const ir_value *value) {
    for (int axis = 0; axis < value->type.rank; axis++)
        if (size_depends_on_data(value->type.dims[axis])) return true;
    return false;
}

static void hand_back(const placer *state, const ir_node *node) {
    if (ir_is(node, "Concat") && !is_sized_by_data(node->outputs[0])) {
        kernel_view part = *settle(state, node->outputs[0]);
        for (int i = 0; i < node->input_count; step_over(node, i++, &part))
            offer(state, node->graph, ir_input(node, i), &part);
    } else if (is_view(node)) {
        const ir_value *result = node->outputs[0];
        bool wants_dense = ir_is(node, "Reshape") ? ir_is(ir_input(node, 0)->producer, "Transpose")
                                                  : state->dense_axes[result->id] > KERNEL_DENSE_ROWS;
        if (wants_dense && can_be_written_dense(state, node)) settle(state, result);
        kernel_view input;
        if (view_of(state, result)->buffer && view_backward(node, view_of(state, result), &input))
            offer(state, node->graph, ir_input(node, 0), &input);
    }
}

/* Adds a copy to the node's kernels, unless the elements are there already. The list is built backwards. */
static void copy(const placer *state, ir_node *node, const ir_type *type, const kernel_view *from,
                 const kernel_view *to) {
    if (view_equal(from, to, type) || ir_type_bytes(type) == 0) return;
    kernel_plan *added = kernel_copy(state->plan->options, node, type, from, to);
    added->next = node->kernel;
    node->kernel = added;
}

static void copy_value(const placer *state, ir_node *node, const ir_value *value, const kernel_view *to) {
    copy(state, node, &value->type, memory_view(state->plan, value), to);
}

static void place_view(const placer *state, ir_node *node) {
    const ir_value *source = ir_input(node, 0), *result = node->outputs[0];
    const kernel_view *input = memory_view(state->plan, source);
    kernel_view alias, reshaped;
    bool has_alias = view_forward(node, input, &alias);
    if (has_alias && !view_of(state, result)->buffer && accepts(state, result, &alias)) *view_of(state, result) = alias;
    const kernel_view *home = settle(state, result);
    if (has_alias) {
        copy(state, node, &result->type, &alias, home);
    } else if (view_backward(node, home, &reshaped)) {
        copy(state, node, &source->type, input, &reshaped);
    } else {
        kernel_view between = new_dense(state, &source->type);
        reshaped = view_dense(between.buffer, &result->type);
        copy(state, node, &result->type, &reshaped, home);
        copy(state, node, &source->type, input, &between);
    }
}

static void place_operands(const placer *state, kernel_plan *kernel) {
    for (int i = 0; i < kernel->operands.count; i++) {
        kernel_operand *operand = &kernel->operands.items[i];
        operand->view = operand->is_result ? *settle(state, operand->value) : *memory_view(state->plan, operand->value);
    }
}

/* The same memory as a dense view, for a tensor of another shape. */
static kernel_view dense_at(const kernel_view *place, const ir_type *type) {
    kernel_view view = view_dense(place->buffer, type);
    view.offset = place->offset;
    return view;
}

static void place_branch(const placer *state, const ir_node *node, ir_graph *branch) {
    kernel_view *homes = IR_NEW_ARRAY(state->plan->context, kernel_view, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        homes[i] = dense_at(settle(state, node->outputs[i]), &ir_input(branch->sink, i)->type);
    place_graph(state, branch, homes);
}

/* A carried value lives in the Loop's result. The body writes its next value elsewhere, as the old one may still be
 * read, and that is copied back last. Scan values go straight to their row. */
static void place_loop(const placer *state, ir_node *node) {
    ir_graph *body = ir_subgraph(node, "body");
    int carried = body->inputs.count - 2, count = body->sink->input_count;
    ir_size iteration = ir_size_at(node, "counter", 0);
    kernel_view *homes = IR_NEW_ARRAY(state->plan->context, kernel_view, count);
    for (int i = 0; i < 2; i++) settle(state, body->inputs.items[i]);
    for (int i = 0; i < node->output_count; i++) {
        const ir_type *type = &ir_input(body->sink, i + 1)->type;
        kernel_view result = dense_at(settle(state, node->outputs[i]), type);
        if (i < carried) {
            *view_of(state, body->inputs.items[i + 2]) = result;
            copy_value(state, node, ir_input(node, i + 2), &result);
            homes[i + 1] = new_dense(state, type);
            copy(state, body->sink, type, &homes[i + 1], &result);
        } else {
            result.offset = size_add(result.offset, size_multiply(iteration, ir_type_count(type)));
            homes[i + 1] = result;
        }
    }
    homes[0] = new_dense(state, &ir_input(body->sink, 0)->type);
    if (!ir_is_known(ir_input(body->sink, 0)) && ir_input(body->sink, 0) != body->inputs.items[1])
        copy(state, body->sink, &ir_input(body->sink, 0)->type, &homes[0], view_of(state, body->inputs.items[1]));
    else
        homes[0].buffer = NULL;
    place_graph(state, body, homes);
}

static void place_node(const placer *state, ir_node *node) {
    if (ir_is(node, "aotc.Append")) *view_of(state, node->outputs[0]) = *view_of(state, ir_input(node, 0));
    if (node->kernel) {
        place_operands(state, node->kernel);
    } else if (is_view(node)) {
        place_view(state, node);
    } else if (ir_is(node, "Concat")) {
        kernel_view part = *settle(state, node->outputs[0]);
        for (int i = 0; i < node->input_count; step_over(node, i++, &part))
            copy_value(state, node, ir_input(node, i), &part);
    } else if (ir_is(node, "If")) {
        place_branch(state, node, ir_subgraph(node, "then_branch"));
        place_branch(state, node, ir_subgraph(node, "else_branch"));
    } else if (ir_is(node, "Loop")) {
        place_loop(state, node);
    }
    for (int i = 0; i < node->output_count; i++) settle(state, node->outputs[i]);
}

/* `homes` has the view in which each output is wanted; one with no buffer is not wanted. */
static void place_graph(const placer *state, ir_graph *graph, const kernel_view *homes) {
    ir_node *sink = graph->sink;
    for (int i = 0; i < sink->input_count; i++)
        if (homes[i].buffer) offer(state, graph, ir_input(sink, i), &homes[i]);
    for (const ir_node *node = sink->previous; node; node = node->previous) hand_back(state, node);
    IR_EACH_NODE (node, graph) place_node(state, node);
    for (int i = sink->input_count - 1; i >= 0; i--)
        if (homes[i].buffer) copy_value(state, sink, ir_input(sink, i), &homes[i]);
}

static kernel_view port_view(ir_context *context, kernel_storage storage, int port, const ir_value *value) {
    kernel_buffer *buffer = IR_NEW(context, kernel_buffer);
    *buffer = (kernel_buffer){storage, .port = port, .first_step = -1, .last_step = -1};
    return view_dense(buffer, &value->type);
}

/* A state that grows has the strides of its largest size, so that its elements never move. */
static void lay_out_state(kernel_view *view, const ir_value *input, int axis) {
    ir_type room = input->type;
    if (axis >= 0) room.dims[axis] = size_of(size_high(room.dims[axis]));
    *view = view_dense(view->buffer, &room);
}

/* Whether the output, laid out in the state, starts with the input just where that lies already. */
static bool keeps_old_elements(const ir_value *input, const ir_value *output, const kernel_view *old) {
    kernel_view view = *old, earlier;
    for (int length = 0; output != input; length++) {
        const ir_node *node = output->producer;
        if (!node || length == 2 * LONGEST_VIEW_CHAIN) return false;
        if (!ir_is(node, "Concat")) {
            if (!is_view(node) || !view_backward(node, &view, &earlier)) return false;
            view = earlier;
        }
        output = ir_input(node, 0);
    }
    return view_equal(&view, old, &input->type);
}

/* Unless a state is only appended to, its next value is staged in the workspace: `home` moves there, and a copy back
 * goes on the sink. The lifetimes will show whether that is needed, and how soon it can run. */
static void place_state(const placer *state, ir_graph *graph, ir_state ports, kernel_view *home) {
    memory_plan *plan = state->plan;
    const ir_value *input = graph->inputs.items[ports.input], *output = ir_input(graph->sink, ports.output);
    kernel_view *old = view_of(state, input);
    lay_out_state(old, input, ports.axis);
    lay_out_state(home, input, ports.axis);
    if (keeps_old_elements(input, output, old)) {
        home->buffer = old->buffer;
        return;
    }
    kernel_view final = *home;
    home->buffer = memory_new_buffer(plan, ir_type_bytes(&input->type));
    const kernel_plan *earlier = graph->sink->kernel;
    copy(state, graph->sink, &output->type, home, &final);
    if (graph->sink->kernel != earlier)
        IR_PUSH(plan->context, plan->staged_states,
                (memory_staged_state){old->buffer, home->buffer, final.buffer, graph->sink->kernel});
}

/* Gives a state a dense copy, if a kernel cannot read it where it is. Returns the list of such copies. */
static kernel_plan *gather_if_needed(const placer *state, ir_graph *graph, const ir_value *input, kernel_plan *others) {
    kernel_view *view = view_of(state, input), stored = *view;
    if (accepts(state, input, view)) return others;
    *view = new_dense(state, &input->type);
    kernel_plan *added = kernel_copy(state->plan->options, graph->first, &input->type, &stored, view);
    added->next = others;
    return added;
}

void memory_place(memory_plan *plan, const ir_model *model) {
    ir_context *context = plan->context;
    ir_graph *graph = model->graph;
    placer state = {plan, IR_NEW_ARRAY(context, int, plan->value_count)};
    ir_graph_walk(graph, note_demands, &state);
    for (int i = 0; i < graph->inputs.count; i++)
        *view_of(&state, graph->inputs.items[i]) = port_view(context, KERNEL_IN_INPUT, i, graph->inputs.items[i]);
    kernel_view *homes = IR_NEW_ARRAY(context, kernel_view, graph->sink->input_count);
    for (int i = 0; i < graph->sink->input_count; i++)
        homes[i] = port_view(context, KERNEL_IN_OUTPUT, i, ir_input(graph->sink, i));
    kernel_plan *gathers = NULL;
    for (int i = 0; i < model->states.count; i++) {
        ir_state ports = model->states.items[i];
        place_state(&state, graph, ports, &homes[ports.output]);
        gathers = gather_if_needed(&state, graph, graph->inputs.items[ports.input], gathers);
    }
    place_graph(&state, graph, homes);
    while (gathers) {
        kernel_plan *next = gathers->next;
        gathers->next = graph->first->kernel;
        graph->first->kernel = gathers;
        gathers = next;
    }
}
