#include "driver/cli/harness.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "driver/cli/recording.h"
#include "driver/files/output.h"
#include "ir/base/embedded_find.h"
#include "ir/base/system.h"

/* Windows compilers add the extension in any case, and no other system minds it. */
#define PROGRAM "harness.exe"
#define PROGRAM_ASIDE "best.exe"
#define WEIGHTS "net.bin"
#define WEIGHTS_ASIDE "best.bin"

static const char *const file_names[] = {"net.c", "net.h",   WEIGHTS,  "binding.h",   "guards.h",   "harness.c",
                                         PROGRAM, "request", "answer", PROGRAM_ASIDE, WEIGHTS_ASIDE};

static const char *path_of(const cli_harness *harness, const char *name) {
    return ir_format(harness->context, "%s/%s", harness->folder, name);
}

const char *cli_harness_folder(ir_context *context, const char *keep) {
    if (!keep) return system_make_scratch_folder(context, file_names, IR_COUNT(file_names));
    if (!system_make_folder(keep)) ir_fail(context, "cannot make %s: %s", keep, strerror(errno));
    return system_is_absolute(keep) ? keep : ir_format(context, "./%s", keep);
}

cli_harness *cli_harness_create(cli_invocation *invocation) {
    ir_context *context = invocation->context;
    driver_options *options = &invocation->options;
    if (options->output_path || options->name)
        ir_fail_usage(context, "this command takes no -o or --name\n  --keep FOLDER leaves the generated files");
    cli_harness *harness = IR_NEW(context, cli_harness);
    *harness = (cli_harness){context, .settings = invocation->settings};
    harness->folder = cli_harness_folder(context, harness->settings->keep);
    options->output_path = path_of(harness, "net.c");
    harness->run = driver_start(context, options, &invocation->report);
    return harness;
}

cli_harness *cli_harness_start(cli_invocation *invocation) {
    cli_data *data = cli_data_read(invocation, ((const cli_harness_settings *)invocation->settings)->inputs);
    cli_harness *harness = cli_harness_create(invocation);
    driver_plan(harness->run, driver_reference_pass(harness->run));
    invocation->report.culprit = NULL;
    harness->sound = cli_data_sound(data);
    for (int i = 0; i < cli_data_count(data); i++) {
        driver_call call = cli_harness_blank_call(harness, NULL);
        cli_data_fill(data, i, harness->run->passes.model, &call);
        IR_PUSH(harness->context, harness->calls, call);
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
    driver_call call = driver_call_create(harness->run->passes.model, label);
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

driver_call cli_harness_timed_call(const cli_harness *harness) {
    if (harness->calls.count > 1)
        ir_note(harness->context, "there is data for %d calls; the first is timed", harness->calls.count);
    driver_call call = harness->calls.count ? harness->calls.items[0] : cli_harness_blank_call(harness, "the call");
    if (harness->run->passes.model->stream.name) return cli_first_block(harness, &call);
    driver_call_complete(&call, harness->run->passes.model, INT64_MAX, (uint64_t)harness->settings->seed);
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
        ir_buffer_printf(out, " \\\n    out.%s = room_for(%d, %" PRId64 ");", output->field,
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

/* Of an array that grows, only the length is restored. */
static void bind_state(ir_buffer *out, const emit_module *module) {
    ir_buffer_append(out, "#define HARNESS_HAS_STATE\n#define HARNESS_READ_STATE");
    for (int i = 0; i < module->state.count; i++)
        ir_buffer_printf(out, " \\\n    read_state_field(&in->state->%s);", module->state.items[i].name);
    ir_buffer_append(out, "\n#define HARNESS_RESTORE_STATE");
    for (int i = 0; i < module->state.count; i++) {
        const char *name = module->state.items[i].name;
        if (!module->state.items[i].grows)
            ir_buffer_printf(out, " \\\n    memcpy(&in->state->%s, &first_state->%s, sizeof first_state->%s);", name,
                             name, name);
    }
    ir_buffer_append(out, "\n");
}

static void copy_source(const cli_harness *harness, const char *name) {
    const embedded_file *source =
        embedded_find(embedded_scripts, ir_format(harness->context, "driver/cli/%s.in", name));
    write_file(harness, name, source->text, source->length);
}

static void write_sources(const cli_harness *harness) {
    const emit_interface *interface = harness->run->interface;
    ir_buffer binding = {.context = harness->context};
    ir_buffer_printf(&binding, "#define HARNESS_PORTS %d\n",
                     interface->model->inputs.count + interface->model->outputs.count);
    if (interface->states.count) bind_state(&binding, interface->module);
    bind_call(&binding, interface);
    bind_outputs(&binding, interface);
    ir_buffer_append(&binding, "\n");
    write_file(harness, "binding.h", binding.data, binding.length);
    copy_source(harness, "harness.c");
    copy_source(harness, "guards.h");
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
    run->settings.marks_operands = kind == CLI_HARNESS_TRACES;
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
    harness->lacks_compiler = !ending.has_started;
    if (ending.failure)
        ir_fail(context,
                "the C compiler, %s, %s\n  CC, CFLAGS, LDFLAGS and LDLIBS choose how it builds; --keep FOLDER leaves "
                "the files",
                compiler, ending.failure);
}

void cli_harness_set_aside(cli_harness *harness) {
    if (!system_rename(path_of(harness, PROGRAM), path_of(harness, PROGRAM_ASIDE)) ||
        !system_rename(path_of(harness, WEIGHTS), path_of(harness, WEIGHTS_ASIDE)))
        ir_fail(harness->context, "cannot rename the program in %s: %s", harness->folder, strerror(errno));
    harness->is_set_aside = true;
}

static void put_word(ir_buffer *request, int64_t word) {
    ir_buffer_write(request, (const char *)&word, sizeof word);
}

static void put_runs(ir_buffer *request, const void *data, int64_t count, int64_t bytes, int64_t stride) {
    put_word(request, count);
    put_word(request, bytes);
    put_word(request, stride);
    ir_buffer_write(request, data, (size_t)(count * bytes));
}

/* In the order of the state's fields. */
static void put_state(ir_buffer *request, const emit_interface *interface, const driver_call *call) {
    for (int i = 0; i < interface->lengths.count; i++) {
        const emit_length *length = &interface->lengths.items[i];
        put_runs(request, length->state ? &call->sizes[length->symbol->index] : &(int64_t){0}, 1, sizeof(int64_t), 0);
    }
    for (int i = 0; i < interface->states.count; i++) {
        const ir_state *state = &interface->model->states.items[i];
        if (state->input >= call->input_count) {
            int64_t bytes = ir_type_bytes(interface->states.items[i].type);
            put_runs(request, ir_allocate(interface->context, (size_t)bytes, 1), 1, bytes, 0);
            continue;
        }
        const ir_tensor *data = &call->inputs[state->input];
        int axis = state->axis < 0 ? 0 : state->axis;
        int64_t element = ir_dtype_bytes(data->type.dtype), stride = 0;
        if (state->axis >= 0)
            stride = size_high(interface->states.items[i].type->dims[axis]) *
                     ir_tensor_span(data, axis + 1, data->type.rank);
        put_runs(request, data->data, ir_tensor_span(data, 0, axis),
                 element * ir_tensor_span(data, axis, data->type.rank), element * stride);
    }
}

static ir_buffer request_for(const emit_interface *interface, const driver_call *call, cli_words extra) {
    ir_context *context = interface->context;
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
    put_state(&request, interface, call);
    for (int i = 0; i < extra.count; i++) put_word(&request, extra.items[i]);
    return request;
}

cli_answer cli_harness_run(const cli_harness *harness, const driver_call *call, cli_words extra) {
    ir_context *context = harness->context;
    ir_buffer request = request_for(harness->run->interface, call, extra);
    write_file(harness, "request", ir_buffer_text(&request), request.length);
    system_remove_file(path_of(harness, "answer")); /* an earlier one may still be mapped */
    write_file(harness, "answer", "", 0);

    const char *runner = harness->settings->runner;
    const char *command =
        ir_format(context, "%s %s %s %s %s", runner ? runner : "",
                  word_for(harness, harness->is_set_aside ? PROGRAM_ASIDE : PROGRAM), word_for(harness, "request"),
                  word_for(harness, "answer"), word_for(harness, harness->is_set_aside ? WEIGHTS_ASIDE : WEIGHTS));
    system_ending ending = system_run_command(context, command);
    if (!ending.has_started)
        ir_fail(context, "the program %s\n  one that is built for another machine needs a --runner that works",
                ending.failure);
    cli_answer answer = {.crash = ending.failure};
    answer.rest = frontend_map_file(context, path_of(harness, "answer"), "the program's answer");
    return answer;
}
