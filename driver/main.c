/* The program: a subcommand, or else one compilation. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "driver/cli.h"

#define ENTRY(name) extern const cli_command name;
#include "registries/commands.inc"
#undef ENTRY

static const cli_command *const commands[] = {
#define ENTRY(name) &(name),
#include "registries/commands.inc"
#undef ENTRY
};

typedef struct {
    ir_context *context;
    int count;
    char **words;
    driver_report report;
    bool has_compiled;
    driver_options options;
} invocation;

static void print_help(ir_context *context) {
    ir_buffer help = {.context = context};
    ir_buffer_append(&help, "aotc compiles an ONNX model to one C file, which needs only libm.\n\n"
                            "usage: aotc MODEL.onnx -o NET.c [flags]\n");
    for (int i = 0; i < IR_COUNT(commands); i++)
        ir_buffer_printf(&help, "       aotc %s %s\n", commands[i]->name, commands[i]->usage);
    driver_describe_all_flags(&help);
    ir_buffer_append(&help, "\nExit status: 0 done, 1 the model or a rule is at fault, 2 bad usage.\n");
    fputs(ir_buffer_text(&help), stdout);
}

static void print_summary(const driver_options *options, const driver_report *report) {
    fprintf(stderr, "aotc: %s: %d node%s in, %d kernel%s out\n",
            options->output_path ? options->output_path : "no file written", report->source_nodes,
            report->source_nodes == 1 ? "" : "s", report->kernels, report->kernels == 1 ? "" : "s");
    fprintf(stderr, "  weights:   %" PRId64 " bytes\n", report->weight_bytes);
    fprintf(stderr, "  workspace: %" PRId64 " bytes (peak of live bytes: %" PRId64 ")\n", report->workspace_bytes,
            report->peak_live_bytes);
}

/* Whether the run has a result other than its files. */
static bool asks_a_question(const driver_options *options) {
    const rule_options *rules = &options->rules;
    return options->dump || options->time_passes || rules->explain || rules->report || rules->check;
}

static void run(void *argument) {
    invocation *state = argument;
    const driver_options *options = &state->options;
    driver_parse_words(state->context, state->count, (const char *const *)state->words, &state->options,
                       (driver_extra_flags){0});
    if (options->operands.count > 1) ir_fail_usage(state->context, "there are two models");
    if (state->options.wants_help) {
        print_help(state->context);
    } else if (state->options.wants_version) {
        puts("aotc " DRIVER_VERSION);
    } else if (!options->model_path || !(options->output_path || asks_a_question(options))) {
        ir_fail_usage(state->context,
                      "no %s was named\n  usage: aotc MODEL.onnx -o NET.c [flags]; aotc --help lists the flags",
                      options->model_path ? "output" : "model");
    } else {
        state->has_compiled = driver_compile(state->context, options, &state->report) == IR_OK;
        fputs(ir_buffer_text(&state->report.log), stdout);
        if (!state->has_compiled) ir_rethrow(state->context);
    }
}

int main(int count, char **words) {
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    signal(SIGXFSZ, SIG_IGN); /* a limit on the size of files is then an error like any other */
    for (int i = 0; count > 1 && i < IR_COUNT(commands); i++)
        if (strcmp(words[1], commands[i]->name) == 0) return cli_run_command(commands[i], count - 2, words + 2);
    invocation state = {ir_context_create(NULL), count - 1, .words = words + 1};
    if (!state.context) {
        fputs("aotc: error: out of memory\n", stderr);
        return CLI_FAILED;
    }
    ir_status status = ir_protect(state.context, run, &state);
    bool is_bad_usage = status == IR_ERROR_USAGE;
    int exit_status = cli_exit_status(is_bad_usage, status != IR_OK);
    for (int i = 0; i < state.context->notes.count && !is_bad_usage; i++)
        cli_print_message("note", NULL, state.context->notes.items[i]);
    if (status != IR_OK) cli_print_message("error", is_bad_usage ? NULL : state.report.culprit, state.context->message);
    if (state.has_compiled) print_summary(&state.options, &state.report);
    ir_context_destroy(state.context);
    return exit_status;
}
