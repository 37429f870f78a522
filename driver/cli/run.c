/* aotc run: arrays in, arrays out. */
#include <errno.h>

#include "driver/cli/harness.h"
#include "driver/files/output.h"
#include "emit/names.h"
#include "frontend/npy.h"
#include "ir/base/system.h"

/* NumPy has no bfloat16. */
static ir_tensor as_numpy_holds_it(ir_context *context, const ir_tensor *tensor) {
    if (tensor->type.dtype != IR_BFLOAT16) return *tensor;
    ir_type type = tensor->type;
    type.dtype = IR_FLOAT32;
    ir_tensor wide = ir_tensor_create(context, &type);
    for (int64_t i = 0; i < ir_tensor_count(&wide); i++) ir_tensor_set(&wide, i, ir_tensor_get(tensor, i));
    return wide;
}

static void write_outputs(const cli_harness *harness, const cli_answer *answer, ir_buffer *log) {
    ir_context *context = harness->context;
    const emit_tensors outputs = harness->run->interface->outputs;
    const char *folder = harness->settings->output_folder;
    if (!system_make_folder(folder)) ir_fail(context, "cannot make %s: %s", folder, strerror(errno));
    driver_file *files = IR_NEW_ARRAY(context, driver_file, outputs.count);
    ir_buffer lines = {.context = context};
    for (int i = 0; i < outputs.count; i++) {
        const char *path = ir_format(context, "%s/%s.npy", folder, outputs.items[i].field);
        ir_tensor tensor = as_numpy_holds_it(context, &answer->outputs[outputs.items[i].index]);
        ir_buffer content = npy_header(context, &tensor);
        ir_buffer_write(&content, tensor.data, ir_tensor_bytes(&tensor));
        files[i] = (driver_file){path, content.data, content.length, NULL};
        ir_buffer_printf(&lines, "%s: \"%s\" %s\n", path, emit_comment_text(context, outputs.items[i].port->name),
                         ir_type_text(context, &tensor.type));
    }
    driver_write_files(context, files, outputs.count);
    ir_buffer_append(log, ir_buffer_text(&lines));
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
    driver_call_complete(&call, model, INT64_MAX, 0);
    cli_harness_build(harness, CLI_HARNESS_PLAIN);
    cli_answer answer = cli_harness_run(harness, &call, (cli_words){0});
    const char *problem = cli_harness_read_result(harness, &answer);
    if (problem) ir_fail(context, "%s", problem);
    write_outputs(harness, &answer, &invocation->report.log);
}

static const driver_flag flags[] = {
    CLI_HARNESS_FLAGS,
    {"-o", "FOLDER", driver_read_text, offsetof(cli_harness_settings, output_folder),
     "takes a .npy file for each output", NULL},
    {0},
};

const cli_command cli_run_model_command = {
    "run", "MODEL [DATA] -o FOLDER [flags]", "Build the model with $CC, and run it on arrays from files.",
    flags, sizeof(cli_harness_settings),     .run = run};
