/* --rows: inputs that come from a function of the caller's, and outputs that go to one, a band of rows at a time. */
#include "driver/features/rows.h"

#include "driver/options/feature.h"
#include "ir/base/suggest.h"
#include "kernels/memory_plan.h"

typedef IR_LIST(const char *) name_list;

extern const driver_feature rows_feature;

bool driver_goes_by_rows(const driver_run *run, const char *name) {
    const name_list *names = driver_given_settings(run->options, &rows_feature);
    for (int i = 0; names && i < names->count; i++)
        if (strcmp(names->items[i], name) == 0) return true;
    return false;
}

/* Rows lie along the first axis that is longer than 1. */
static ir_type in_rows(const ir_type *type) {
    int axis = 0;
    while (axis < type->rank && size_is(type->dims[axis], 1)) axis++;
    if (axis == type->rank) return ir_type_of(type->dtype, 3, (int64_t[]){1, 1, 1});
    return (ir_type){type->dtype, 3, {size_of(1), type->dims[axis], ir_type_span(type, axis + 1, type->rank)}};
}

static ir_value *build_rows(ir_builder *builder, const char *op, ir_value *value, const ir_type *type) {
    ir_attribute shape = ir_sizes_attribute(builder->context, "shape", type->rank, type->dims);
    return ir_build(builder, op, 1, &value, 1, &shape);
}

static ir_node *first_reader(ir_graph *graph, const ir_value *value) {
    IR_EACH_NODE (node, graph)
        IR_EACH_USE (use, value)
            if (ir_node_within(use->node, graph) == node) return node;
    return graph->sink;
}

/* Each node stands next to the kernel that it serves, so that the two can be in one run. */
static void read_by_rows(ir_model *model, int index) {
    ir_value *input = model->graph->inputs.items[index];
    ir_builder builder = {model->context, first_reader(model->graph, input), {model->inputs.items[index].name, "Rows"}};
    ir_type type = in_rows(&input->type);
    ir_value *rows = build_rows(&builder, "aotc.ReadRows", input, &type);
    ir_replace_uses(input, ir_build_reshape(&builder, rows, input->type.rank, input->type.dims));
    ir_node_set_input(rows->producer, 0, input);
}

static void write_by_rows(ir_model *model, int index) {
    ir_node *sink = model->graph->sink;
    ir_value *output = ir_input(sink, index);
    const ir_node *writer = output->producer;
    ir_builder builder = {model->context, writer ? writer->next : sink, {model->outputs.items[index].name, "Rows"}};
    ir_type type = in_rows(&output->type);
    ir_value *rows = ir_build_reshape(&builder, output, type.rank, type.dims);
    ir_node_set_input(sink, index, build_rows(&builder, "aotc.WriteRows", rows, &output->type));
}

static void check_port(const ir_model *model, const ir_port *port, bool is_output, int index) {
    bool is_state = false;
    for (int i = 0; i < model->states.count; i++)
        is_state |= (is_output ? model->states.items[i].output : model->states.items[i].input) == index;
    if (is_state || port->is_string)
        ir_fail_usage(model->context, "--rows: \"%s\" %s, so it cannot go by rows", port->name,
                      is_state ? "is part of the state" : "holds strings");
}

/* A camera's frame goes by rows already. */
static void attach(ir_model *model, const char *name) {
    ir_suggestion nearest = {.wrong = name};
    for (int i = 0; i < model->inputs.count + model->outputs.count; i++) {
        bool is_output = i >= model->inputs.count;
        int index = is_output ? i - model->inputs.count : i;
        ir_port *port = is_output ? &model->outputs.items[index] : &model->inputs.items[index];
        ir_consider(&nearest, port->name);
        if (strcmp(port->name, name) != 0) continue;
        check_port(model, port, is_output, index);
        if (!port->goes_by_rows) (is_output ? write_by_rows : read_by_rows)(model, index);
        port->goes_by_rows = true;
        return;
    }
    ir_fail_usage(model->context, "--rows: the model has no input or output \"%s\"%s", name,
                  ir_suggestion_text(model->context, &nearest));
}

static void attach_all(driver_run *run, void *settings) {
    const name_list *names = settings;
    for (int i = 0; i < names->count; i++) attach(run->passes.model, names->items[i]);
}

static void note_if_whole(const kernel_plan *plan) {
    enum { WORTH_A_NOTE = 1024 };
    for (int i = 0; i < plan->stages.count; i++) note_if_whole(plan->stages.items[i]);
    if (!plan->calls_for_rows) return;
    const kernel_buffer *buffer = kernel_operand_named(plan, plan->counts_input_rows ? "x" : "y")->view.buffer;
    if (buffer->storage == KERNEL_IN_WORKSPACE && !buffer->ring_rows && buffer->bytes >= WORTH_A_NOTE)
        ir_note(plan->context,
                "--rows: the workspace holds all of \"%s\", since the layer beside it cannot run by those rows\n"
                "  a picture, or a signal of several channels, needs a batch of 1 and --layout %s=nhwc",
                plan->node->origin.name, plan->node->origin.name);
}

static void note_whole_tensors(const driver_run *run, void *settings) {
    (void)settings;
    IR_EACH_NODE (node, run->passes.model->graph)
        for (const kernel_plan *plan = node->kernel; plan; plan = plan->next) note_if_whole(plan);
}

static const driver_flag flags[] = {
    {"--rows", "TENSOR", driver_read_item, 0, "it comes from, or goes to, a function of the caller's, by bands of rows",
     "Inputs and outputs"},
    {0},
};

const driver_feature rows_feature = {flags, sizeof(name_list), .pass = "rows", .edit = attach_all,
                                     .after_planning = note_whole_tensors};
