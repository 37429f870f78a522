/* Checking a stream, in random blocks, against the model that it was made from. */
#include <inttypes.h>

#include "driver/cli/recording.h"
#include "driver/cli/verify.h"
#include "driver/reference/samples.h"
#include "ir/base/numbers.h"

/* The offline model gets this much more input than the stream, so that what it does at its end plays no part. */
enum { MARGIN = 32 };

/* Long enough for every ring to fill and wrap round. */
static driver_call seeded_recording(const cli_harness *harness, const driver_call *first) {
    const ir_model *model = harness->run->passes.model;
    const ir_stream *stream = &model->stream;
    int64_t length = ir_round_up(stream->delay + stream->receptive_field + 3 * stream->high + 200, stream->high);
    uint64_t seed = (uint64_t)harness->settings->seed;
    driver_call recording = *first;
    recording.inputs = ir_copy(harness->context, first->inputs, (size_t)first->input_count * sizeof *first->inputs);
    for (int i = 0; i < first->input_count; i++) {
        const ir_value *input = model->graph->inputs.items[i];
        int axis = model->inputs.items[i].time_axis;
        if (!model->inputs.items[i].has_time) continue;
        ir_type type = first->inputs[i].type;
        type.dims[axis] = size_of(cli_elements_in(model, &input->type, axis, length));
        recording.inputs[i] = driver_random_input(harness->context, &seed, input, &type);
    }
    return recording;
}

/* The shortest and the longest come often. They end before the recording does. */
static cli_words random_blocks(const cli_harness *harness, int64_t length, int64_t *total) {
    const ir_stream *stream = &harness->run->passes.model->stream;
    uint64_t random = (uint64_t)harness->settings->seed;
    cli_words blocks = {0};
    for (*total = 0; *total + stream->low <= length; *total += blocks.items[blocks.count - 1]) {
        random = ir_hash(random, total, sizeof *total);
        int64_t steps = (ir_min(stream->high, length - *total) - stream->low) / stream->step;
        int64_t drawn = (int64_t)(random >> 32) % (steps + 1), choices[] = {0, steps, drawn % 9, drawn};
        IR_PUSH(harness->context, blocks, stream->low + stream->step * choices[random >> 24 & 3]);
    }
    return blocks;
}

/* The evaluator's answer for the model as its file has it. The tensors last as long as `context`. */
static const ir_tensor *offline_answer(ir_context *context, const cli_harness *harness, const driver_call *recording,
                                       const driver_call *first, int64_t total) {
    const ir_model *model = harness->run->passes.model;
    driver_options *options = ir_copy(context, harness->run->options, sizeof *options);
    int64_t lead = model->stream.lead, end = total + ir_round_up(MARGIN + 2 * model->stream.step, model->stream.step);
    options->offline_length = lead + end;
    options->dump = NULL;
    int note_count = harness->context->notes.count;
    driver_run *run = driver_start(context, options, harness->run->report);
    driver_plan(run, driver_reference_pass(run));
    harness->context->notes.count = note_count; /* the stream had the same ones */
    driver_call call = driver_call_create(run->passes.model, recording->label);
    for (int i = 0; i < call.input_count; i++) {
        const ir_type *type = &model->graph->inputs.items[i]->type;
        int axis = model->inputs.items[i].time_axis;
        call.inputs[i] = first->inputs[i];
        if (model->inputs.items[i].has_time)
            call.inputs[i] =
                cli_excerpt(context, &recording->inputs[i], axis, -cli_elements_in(model, type, axis, lead),
                            cli_elements_in(model, type, axis, end));
        driver_solve_sizes(&run->passes.model->graph->inputs.items[i]->type, &call.inputs[i], call.sizes);
    }
    driver_call_complete(&call, run->passes.model, INT64_MAX, 0);
    return driver_evaluate(run->passes.model, &call);
}

/* What the stream should give, for an offline output that lacks the first `lead` of time. It has none of that either.
 */
static void line_up(const cli_harness *harness, const emit_tensor *output, int64_t lead, ir_tensor *expected,
                    ir_tensor *actual) {
    const ir_model *model = harness->run->passes.model;
    int axis = output->port->time_axis;
    if (expected->type.rank != actual->type.rank) return;
    int64_t delay = cli_elements_in(model, output->type, axis, model->stream.delay);
    int64_t start = lead ? delay + cli_elements_in(model, output->type, axis, lead) : 0,
            end = ir_tensor_dim(actual, axis);
    *actual = cli_excerpt(harness->context, actual, axis, ir_min(start, end), end);
    *expected = cli_excerpt(harness->context, expected, axis, lead ? 0 : -delay,
                            ir_tensor_dim(actual, axis) - (lead ? 0 : delay));
}

static bool verify_recording(const cli_harness *harness, const driver_call *given, const driver_call *first,
                             const double *slacks, ir_buffer *log) {
    const ir_model *model = harness->run->passes.model;
    driver_call recording = cli_recording_length(model, given) ? *given : seeded_recording(harness, first);
    int64_t total;
    cli_words blocks = random_blocks(harness, cli_recording_length(model, &recording), &total);
    if (total <= model->stream.delay) ir_fail(harness->context, "%s is too short to give any output", given->label);
    ir_buffer_printf(log, "%s, %s = %" PRId64 " in %d random blocks, against the offline model:\n", given->label,
                     model->stream.name, total, blocks.count);
    cli_answer answer;
    const char *problem = cli_play(harness, &recording, first, blocks, &answer);
    if (problem) ir_buffer_printf(log, "  WRONG: %s\n", problem);
    if (problem) return false;
    const ir_tensor *offline = offline_answer(ir_context_create_child(harness->context, "the offline model"), harness,
                                              &recording, first, total);
    emit_tensors outputs = harness->run->interface->outputs;
    ir_tensor *expected = IR_NEW_ARRAY(harness->context, ir_tensor, model->outputs.count);
    for (const emit_tensor *output = outputs.items; output < IR_END(outputs); output++) {
        if (!output->port->has_time) continue;
        bool is_given = given->outputs[output->index].data != NULL;
        expected[output->index] = (is_given ? given->outputs : offline)[output->index];
        line_up(harness, output, is_given ? model->stream.lead : 0, &expected[output->index],
                &answer.outputs[output->index]);
    }
    return cli_compare_outputs(harness, slacks, expected, answer.outputs, log);
}

bool cli_verify_stream(cli_harness *harness, ir_buffer *log) {
    const double *slacks = driver_slacks(harness->run);
    if (!harness->calls.count)
        IR_PUSH(harness->context, harness->calls, cli_harness_blank_call(harness, "seeded input"));
    cli_harness given = *harness;
    driver_call *firsts = IR_NEW_ARRAY(harness->context, driver_call, given.calls.count);
    for (int i = 0; i < given.calls.count; i++) firsts[i] = cli_first_block(harness, &given.calls.items[i]);
    memset(&harness->calls, 0, sizeof harness->calls);
    cli_add_seeded_calls(harness);
    bool is_right = cli_verify_calls(harness, log);
    for (int i = 0; is_right && i < given.calls.count; i++)
        is_right = verify_recording(harness, &given.calls.items[i], &firsts[i], slacks, log);
    return is_right;
}
