/* --state: pairs of an output and the input that it feeds in the next call. */
#include "driver/features/state.h"

#include "driver/options/feature.h"
#include "driver/shapes/inputs.h"
#include "ir/base/pattern.h"

static void add_state(ir_model *model, int output, const char *input_name) {
    int input = driver_find_input(model, "--state", input_name);
    if (input < 0) ir_fail_usage(model->context, "--state: no output needs the input \"%s\"", input_name);
    for (int i = 0; i < model->states.count; i++)
        if (model->states.items[i].input == input || model->states.items[i].output == output)
            ir_fail_usage(model->context, "--state: \"%s\" or \"%s\" is part of a state already",
                          model->outputs.items[output].name, input_name);
    IR_PUSH(model->context, model->states, (ir_state){input, output, .axis = -1});
}

static _Noreturn void refuse_pattern(const ir_model *model, const char *pattern) {
    enum { MOST_LISTED = 12 };
    ir_buffer names = {.context = model->context};
    for (int i = 0; i < model->outputs.count && i < MOST_LISTED; i++)
        ir_buffer_printf(&names, "%s \"%s\"", i ? "," : "", model->outputs.items[i].name);
    ir_fail_usage(model->context, "--state OUTPUT=INPUT: the model has no output \"%s\"\n  its outputs:%s%s", pattern,
                  ir_buffer_text(&names), model->outputs.count > MOST_LISTED ? ", ..." : "");
}

static void add_states(ir_model *model, const driver_settings *pairs) {
    for (const driver_setting *pair = pairs->items; pair < IR_END(*pairs); pair++) {
        int earlier = model->states.count;
        for (int output = 0; output < model->outputs.count; output++) {
            const char *part = ir_match_pattern(model->context, pair->name, model->outputs.items[output].name);
            if (part) add_state(model, output, ir_fill_pattern(model->context, pair->value, part));
        }
        if (model->states.count == earlier) refuse_pattern(model, pair->name);
    }
}

/* Whoever renames a state means to use its field. */
static void pair_ports(driver_run *run, void *settings) {
    ir_model *model = run->passes.model;
    add_states(model, settings);
    for (int i = 0; i < model->states.count; i++)
        if (driver_setting_named(run->options->renames, model->inputs.items[model->states.items[i].input].name))
            model->has_plain_state = true;
}

/* One output may go to the inputs of several entry points. */
static void read_pair(ir_context *context, const driver_flag *flag, const char *value, void *field) {
    driver_settings *pairs = field, given = {0};
    driver_read_setting(context, flag, value, &given);
    const char *known = driver_setting_named(*pairs, given.items->name);
    if (!known || strcmp(known, given.items->value) != 0) IR_PUSH(context, *pairs, *given.items);
}

static const driver_flag state_flags[] = {
    {"--state", "OUTPUT=INPUT", read_pair, 0, "keep this output in net_state, as the next call's input; takes *",
     "Inputs and outputs"},
    {0},
};

const driver_feature state_feature = {
    .flags = state_flags, .settings_size = sizeof(driver_settings), .pass = "state", .edit = pair_ports};

void driver_pair_ports(ir_model *model, const driver_options *options) {
    const driver_settings *pairs = driver_given_settings(options, &state_feature);
    if (pairs) add_states(model, pairs);
}
