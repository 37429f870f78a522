/* `aotc runtime`. */
#include "driver/cli/cli.h"

#include "driver/files/output.h"

static void write_runtime(cli_invocation *invocation) {
    const driver_options *options = &invocation->options;
    if (options->operands.count || !options->output_path)
        ir_fail_usage(invocation->context, "`aotc runtime` takes only an output: aotc runtime -o aotc_rt.c");
    ir_buffer source = {.context = invocation->context};
    emit_runtime_write_library(&source);
    driver_write_file(invocation->context, options->output_path, source.data, source.length);
}

const cli_command cli_runtime_command = {
    .name = "runtime",
    .usage = "-o FILE.c",
    .summary = "Write the source of libaotc_rt, to build it for another machine.",
    .run = write_runtime,
    .model_is_optional = true,
};
