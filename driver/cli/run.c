/* aotc run: arrays in, arrays out. */
#include <errno.h>

#include "driver/cli/recording.h"
#include "driver/files/output.h"
#include "emit/names.h"
#include "frontend/npy.h"
#include "frontend/wav.h"
#include "ir/base/numbers.h"
#include "ir/base/system.h"

/* NumPy has no bfloat16. */
static ir_tensor as_numpy_holds_it(ir_context *context, const ir_tensor *tensor) {
    return tensor->type.dtype == IR_BFLOAT16 ? ir_tensor_cast(context, tensor, IR_FLOAT32) : *tensor;
}

/* A stream's output is a sound if its input was one, and it has few channels at a whole multiple of that rate. */
static ir_buffer as_sound(const cli_harness *harness, const emit_tensor *output, ir_tensor tensor) {
    enum { MOST_CHANNELS = 8 };
    const ir_model *model = harness->run->passes.model;
    int axis = output->port->time_axis;
    if (!harness->sound.input || !output->port->has_time || tensor.type.dtype != IR_FLOAT32) return (ir_buffer){0};
    int64_t outer = ir_tensor_span(&tensor, 0, axis), inner = ir_tensor_span(&tensor, axis + 1, tensor.type.rank);
    int64_t taken = cli_samples_in(harness, model->stream.high), given = size_high(output->type->dims[axis]);
    int64_t frames = ir_tensor_dim(&tensor, axis);
    if (given < taken || given % taken || outer * inner < 1 || outer * inner > MOST_CHANNELS) return (ir_buffer){0};
    tensor.type = ir_type_of(IR_FLOAT32, 3, (int64_t[]){outer, frames, inner});
    tensor = ir_tensor_transpose(harness->context, &tensor, (int64_t[]){0, 2, 1});
    tensor.type = ir_type_of(IR_FLOAT32, 2, (int64_t[]){outer * inner, frames});
    return wav_file(harness->context, &tensor, harness->sound.sample_rate * (given / taken));
}

static void write_outputs(const cli_harness *harness, const cli_answer *answer, ir_buffer *log) {
    ir_context *context = harness->context;
    const emit_tensors outputs = harness->run->interface->outputs;
    const char *folder = harness->settings->output_folder;
    if (!system_make_folder(folder)) ir_fail(context, "cannot make %s: %s", folder, strerror(errno));
    driver_file *files = IR_NEW_ARRAY(context, driver_file, outputs.count);
    ir_buffer lines = {.context = context};
    for (int i = 0; i < outputs.count; i++) {
        ir_tensor tensor = as_numpy_holds_it(context, &answer->outputs[outputs.items[i].index]);
        ir_buffer content = as_sound(harness, &outputs.items[i], tensor);
        const char *path = ir_format(context, "%s/%s.%s", folder, outputs.items[i].field, content.data ? "wav" : "npy");
        if (!content.data) {
            content = npy_header(context, &tensor);
            ir_buffer_write(&content, tensor.data, ir_tensor_bytes(&tensor));
        }
        files[i] = (driver_file){path, content.data, content.length, NULL};
        ir_buffer_printf(&lines, "%s: \"%s\" %s\n", path, emit_comment_text(context, outputs.items[i].port->name),
                         ir_type_text(context, &tensor.type));
    }
    driver_write_files(context, files, outputs.count);
    ir_buffer_append(log, ir_buffer_text(&lines));
}

static const char *run_once(cli_harness *harness, driver_call *call, cli_answer *answer) {
    driver_call_complete(call, harness->run->passes.model, INT64_MAX, 0);
    cli_harness_build(harness, CLI_HARNESS_PLAIN);
    *answer = cli_harness_run(harness, call, (cli_words){0});
    return cli_harness_read_result(harness, answer);
}

/* Zeros follow the recording until the delay is over, and the outputs are moved back by it. */
static const char *run_stream(cli_harness *harness, driver_call *recording, cli_answer *answer) {
    const ir_model *model = harness->run->passes.model;
    const ir_stream *stream = &model->stream;
    driver_call first = cli_first_block(harness, recording);
    int64_t end = stream->delay + cli_recording_length(model, recording);
    cli_words blocks = {0};
    for (int64_t done = 0; done < end; done += blocks.items[blocks.count - 1]) {
        int64_t left = stream->low + ir_round_up(ir_max(end - done - stream->low, 0), stream->step);
        IR_PUSH(harness->context, blocks, ir_min(left, stream->high));
    }
    cli_harness_build(harness, CLI_HARNESS_PLAIN);
    const char *problem = cli_play(harness, recording, &first, blocks, answer);
    emit_tensors outputs = harness->run->interface->outputs;
    for (const emit_tensor *output = outputs.items; !problem && output < IR_END(outputs); output++) {
        ir_tensor *tensor = &answer->outputs[output->index];
        int axis = output->port->time_axis;
        if (output->port->has_time)
            *tensor =
                cli_excerpt(harness->context, tensor, axis, cli_elements_in(model, output->type, axis, stream->delay),
                            cli_elements_in(model, output->type, axis, end));
    }
    return problem;
}

static void run(cli_invocation *invocation) {
    ir_context *context = invocation->context;
    if (!((const cli_harness_settings *)invocation->settings)->output_folder)
        ir_fail_usage(context, "no folder was named for the outputs\n  add -o FOLDER");
    cli_harness *harness = cli_harness_start(invocation);
    const ir_model *model = harness->run->passes.model;
    if (harness->calls.count > 1)
        ir_fail_usage(context, "there is data for %d calls, and run makes one", harness->calls.count);
    driver_call call = harness->calls.count ? harness->calls.items[0] : cli_harness_blank_call(harness, "the call");
    for (int i = 0; i < model->inputs.count; i++)
        if (!call.inputs[i].data && !driver_is_state(model, i))
            ir_fail_usage(context, "input \"%s\" has no data\n  add --input %s=FILE.npy", model->inputs.items[i].name,
                          model->inputs.items[i].name);
    cli_answer answer;
    const char *problem = (model->stream.name ? run_stream : run_once)(harness, &call, &answer);
    if (problem) ir_fail(context, "%s", problem);
    write_outputs(harness, &answer, &invocation->report.log);
}

static const driver_flag flags[] = {
    CLI_HARNESS_FLAGS,
    {"-o", "FOLDER", driver_read_text, offsetof(cli_harness_settings, output_folder),
     "takes a .npy or .wav file for each output", NULL},
    {0},
};

const cli_command cli_run_model_command = {
    "run", "MODEL [DATA] -o FOLDER [flags]", "Build the model with $CC, and run it on arrays from files.",
    flags, sizeof(cli_harness_settings),     .run = run};
