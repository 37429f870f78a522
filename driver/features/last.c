/* --last: an output of which only the last position is wanted. The rules then move the Slice up past the work that it
 * makes needless. */
#include "driver/options/feature.h"

#include "ir/base/suggest.h"
#include "ir/build.h"

typedef IR_LIST(const char *) names;

static int find_output(const ir_model *model, const char *name) {
    ir_suggestion nearest = {.wrong = name};
    for (int i = 0; i < model->outputs.count; i++) {
        if (strcmp(model->outputs.items[i].name, name) == 0) return i;
        ir_consider(&nearest, model->outputs.items[i].name);
    }
    ir_fail_usage(model->context, "--last: the model has no output \"%s\"%s", name,
                  ir_suggestion_text(model->context, &nearest));
}

static void keep_last(ir_model *model, const char *name) {
    ir_context *context = model->context;
    int output = find_output(model, name);
    ir_value *whole = ir_input(model->graph->sink, output);
    int axis = whole->type.rank - 2;
    for (int i = 0; i < model->states.count; i++)
        if (model->states.items[i].output == output)
            ir_fail_usage(context, "--last %s: the output is part of the state", name);
    if (model->outputs.items[output].is_ragged)
        ir_fail_usage(context,
                      "--last %s: it is a sequence whose elements end at different places\n"
                      "  leave the flag out, and find each end in %s_shapes",
                      name, name);
    if (axis < 0 || size_low(whole->type.dims[axis]) < 1)
        ir_fail_usage(context, "--last %s: it is %s, and needs at least one position on its last axis but one", name,
                      ir_type_text(context, &whole->type));
    ir_size count = whole->type.dims[axis];
    ir_builder builder = {context, model->graph->sink,
                          whole->producer ? whole->producer->origin : (ir_origin){name, "Slice"}};
    ir_node_set_input(model->graph->sink, output,
                      ir_build_slice(&builder, whole, axis, size_subtract(count, size_of(1)), count));
}

static void edit(driver_run *run, void *settings) {
    const names *outputs = settings;
    for (int i = 0; i < outputs->count; i++) keep_last(run->passes.model, outputs->items[i]);
}

static const driver_flag flags[] = {
    {"--last", "OUTPUT", driver_read_item, 0, "compute only its last position, as of a prompt's logits",
     "Inputs and outputs"},
    {0},
};

const driver_feature last_feature = {flags, sizeof(names), .pass = "last", .edit = edit};
