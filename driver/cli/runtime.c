/* `aotc runtime`. */
#include "driver/cli/cli.h"

#include "driver/output.h"

static void write_runtime(cli_invocation *invocation) {
    const driver_options *options = &invocation->options;
    if (options->operands.count || !options->output_path)
        ir_fail_usage(invocation->context, "`aotc runtime` takes only an output: aotc runtime -o aotc_rt.c");
    ir_buffer source = {.context = invocation->context};
    emit_runtime_write_library(&source);
    driver_output *output = driver_output_open(invocation->context, options->output_path);
    emit_sink sink = driver_output_sink(output);
    sink.write(sink.user, source.data, source.length);
    driver_output_commit(&output, 1);
}

const cli_command cli_runtime_command = {
    .name = "runtime",
    .usage = "-o FILE.c",
    .summary = "Write the source of libaotc_rt, to build it for another machine.",
    .run = write_runtime,
    .model_is_optional = true,
};
