#include "driver/cli/harness.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "driver/cli/data.h"
#include "driver/files/output.h"
#include "ir/base/embedded_find.h"
#include "ir/base/system.h"

/* Windows compilers add the extension in any case, and no other system minds it. */
#define PROGRAM "harness.exe"

static const char *const file_names[] = {"net.c",     "net.h", "net.bin", "binding.h",
                                         "harness.c", PROGRAM, "request", "answer"};

static const char *path_of(const cli_harness *harness, const char *name) {
    return ir_format(harness->context, "%s/%s", harness->folder, name);
}

static const char *make_folder(ir_context *context, const char *keep) {
    if (!keep) return system_make_scratch_folder(context, file_names, IR_COUNT(file_names));
    if (!system_make_folder(keep)) ir_fail(context, "cannot make %s: %s", keep, strerror(errno));
    return system_is_absolute(keep) ? keep : ir_format(context, "./%s", keep);
}

cli_harness *cli_harness_start(cli_invocation *invocation) {
    ir_context *context = invocation->context;
    driver_options *options = &invocation->options;
    if (options->output_path || options->name)
        ir_fail_usage(context, "this command takes no -o or --name\n  --keep FOLDER leaves the generated files");
    cli_harness *harness = IR_NEW(context, cli_harness);
    *harness = (cli_harness){context, .settings = invocation->settings};
    cli_data *data = cli_data_read(invocation, harness->settings->inputs);
    harness->folder = make_folder(context, harness->settings->keep);
    options->output_path = path_of(harness, "net.c");
    harness->run = driver_start(context, options, &invocation->report);
    driver_plan(harness->run, driver_reference_pass(harness->run));
    invocation->report.culprit = NULL;
    for (int i = 0; i < cli_data_count(data); i++) {
        driver_call call = cli_harness_blank_call(harness, NULL);
        cli_data_fill(data, i, harness->run->passes.model, &call);
        IR_PUSH(context, harness->calls, call);
    }
    return harness;
}

static const size_symbol *find_size(ir_context *context, const char *name) {
    ir_buffer names = {.context = context};
    for (int i = 0; i < size_symbol_count(context); i++) {
        const size_symbol *symbol = size_symbol_at(context, i);
        if (symbol->source != SIZE_FROM_CALLER) continue;
        if (strcmp(symbol->name, name) == 0) return symbol;
        ir_buffer_printf(&names, "%s%s", names.length ? ", " : "\n  the sizes: ", symbol->name);
    }
    ir_fail_usage(context, "--size: no size \"%s\" is chosen at run time%s", name, ir_buffer_text(&names));
}

driver_call cli_harness_blank_call(const cli_harness *harness, const char *label) {
    const ir_model *model = harness->run->passes.model;
    for (int i = 0; i < model->inputs.count; i++)
        if (model->inputs.items[i].is_string)
            ir_fail(harness->context,
                    "input \"%s\" holds strings, which this command cannot give it\n  call the model from C or Python",
                    model->inputs.items[i].name);
    driver_call call = driver_call_create(model, label);
    for (int i = 0; i < harness->settings->sizes.count; i++) {
        driver_setting setting = harness->settings->sizes.items[i];
        const size_symbol *symbol = find_size(harness->context, setting.name);
        char *end;
        long long number = strtoll(setting.value, &end, 10);
        if (end == setting.value || *end || number < symbol->low || number > symbol->high ||
            (number - symbol->low) % symbol->step)
            ir_fail_usage(harness->context, "--size %s=%s: that is not in its range, %" PRId64 "..%" PRId64 "/%" PRId64,
                          setting.name, setting.value, symbol->low, symbol->high, symbol->step);
        call.sizes[symbol->index] = number;
    }
    return call;
}

static void write_file(const cli_harness *harness, const char *name, const char *data, size_t length) {
    driver_write_file(harness->context, path_of(harness, name), data, length);
}

static void bind_call(ir_buffer *out, const emit_interface *interface) {
    ir_buffer_append(out, "#define HARNESS_READ_CALL");
    for (int i = 0; i < interface->sizes.count; i++)
        ir_buffer_printf(out, " \\\n    in.%s = read_word();",
                         interface->symbol_fields[interface->sizes.items[i]->index]);
    for (int i = 0; i < interface->inputs.count; i++) {
        const emit_tensor *input = &interface->inputs.items[i];
        ir_buffer_printf(out, " \\\n    in.%s = read_input(%d, %" PRId64 ");", input->field, input->index,
                         ir_type_bytes(input->type));
    }
    for (int i = 0; i < interface->outputs.count; i++) {
        const emit_tensor *output = &interface->outputs.items[i];
        ir_buffer_printf(out, " \\\n    out.%s = (void *)(ports[%d] = allocate(%" PRId64 "));", output->field,
                         interface->model->inputs.count + output->index, ir_type_bytes(output->type));
    }
}

static void bind_outputs(ir_buffer *out, const emit_interface *interface) {
    ir_buffer_append(out, "\n#define HARNESS_WRITE_OUTPUTS");
    for (int i = 0; i < interface->outputs.count; i++) {
        const emit_tensor *output = &interface->outputs.items[i];
        const char *dims = output->shape_field ? ir_format(out->context, "out.%s", output->shape_field)
                                               : ir_format(out->context, "net_info()->outputs[%d].shape", i);
        ir_buffer_printf(out, " \\\n    write_output(out.%s, %d, %d, %s);", output->field,
                         ir_dtype_bytes(output->type->dtype), output->type->rank, dims);
    }
}

static void write_sources(const cli_harness *harness) {
    const emit_interface *interface = harness->run->interface;
    ir_buffer binding = {.context = harness->context};
    ir_buffer_printf(&binding, "#define HARNESS_PORTS %d\n",
                     interface->model->inputs.count + interface->model->outputs.count);
    if (interface->states.count) ir_buffer_append(&binding, "#define HARNESS_HAS_STATE\n");
    bind_call(&binding, interface);
    bind_outputs(&binding, interface);
    ir_buffer_append(&binding, "\n");
    write_file(harness, "binding.h", binding.data, binding.length);
    const embedded_file *source = embedded_find(embedded_scripts, "driver/cli/harness.c.in");
    write_file(harness, "harness.c", source->text, source->length);
}

static const char *word_for(const cli_harness *harness, const char *name) {
    return system_quoted(harness->context, path_of(harness, name));
}

/* As in make, each variable is a piece of the command. */
static const char *piece(ir_context *context, const char *variable, const char *otherwise) {
    const char *value = system_variable(context, variable);
    return value ? value : otherwise;
}

void cli_harness_build(cli_harness *harness, cli_harness_kind kind) {
    static const char *const switches[] = {"", "-DHARNESS_TRACES", "-DHARNESS_TIMES"};
    driver_run *run = harness->run;
    run->report->culprit = run->options->model_path;
    driver_plan(run, NULL);
    driver_emit(run);
    driver_write(run->options, run->files);
    write_sources(harness);
    ir_context *context = harness->context;
    const char *compiler = *piece(context, "CC", "") ? piece(context, "CC", "") : system_usual_compiler;
    const char *command = ir_format(
        context, "%s %s %s -I%s %s -o %s %s %s -lm%s", compiler, piece(context, "CFLAGS", "-O2"), switches[kind],
        system_quoted(context, harness->folder), word_for(harness, "harness.c"), word_for(harness, PROGRAM),
        piece(context, "LDFLAGS", ""), piece(context, "LDLIBS", ""), run->kernels.threads > 1 ? " -pthread" : "");
    system_ending ending = system_run_command(context, command);
    if (ending.failure)
        ir_fail(context,
                "the C compiler, %s, %s\n  CC, CFLAGS, LDFLAGS and LDLIBS choose how it builds; --keep FOLDER leaves "
                "the files",
                compiler, ending.failure);
}

static void put_word(ir_buffer *request, int64_t word) {
    ir_buffer_write(request, (const char *)&word, sizeof word);
}

cli_answer cli_harness_run(const cli_harness *harness, const driver_call *call, cli_words extra) {
    ir_context *context = harness->context;
    const emit_interface *interface = harness->run->interface;
    ir_buffer request = {.context = context};
    for (int i = 0; i < interface->sizes.count; i++) put_word(&request, call->sizes[interface->sizes.items[i]->index]);
    for (int i = 0; i < interface->inputs.count; i++) {
        const emit_tensor *input = &interface->inputs.items[i];
        const ir_tensor *data = &call->inputs[input->index];
        if (data->type.dtype != input->type->dtype || (int64_t)ir_tensor_bytes(data) > ir_type_bytes(input->type))
            ir_fail(context, "this command cannot go with a flag that changes the type of \"%s\"", input->port->name);
        put_word(&request, (int64_t)ir_tensor_bytes(data));
        ir_buffer_write(&request, data->data, ir_tensor_bytes(data));
    }
    for (int i = 0; i < extra.count; i++) put_word(&request, extra.items[i]);
    write_file(harness, "request", ir_buffer_text(&request), request.length);
    system_remove_file(path_of(harness, "answer")); /* an earlier one may still be mapped */
    write_file(harness, "answer", "", 0);

    const char *runner = harness->settings->runner;
    const char *command =
        ir_format(context, "%s %s %s %s %s", runner ? runner : "", word_for(harness, PROGRAM),
                  word_for(harness, "request"), word_for(harness, "answer"), word_for(harness, "net.bin"));
    system_ending ending = system_run_command(context, command);
    if (!ending.has_started)
        ir_fail(context, "the program %s\n  one that is built for another machine needs a --runner that works",
                ending.failure);
    cli_answer answer = {.crash = ending.failure};
    answer.rest = frontend_map_file(context, path_of(harness, "answer"), "the program's answer");
    return answer;
}
