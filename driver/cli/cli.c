#include "driver/cli/cli.h"

#include <stdio.h>

#include "ir/base/system.h"

/* Messages quote names from the model, which must not be able to send commands to a terminal. */
static void print_safely(const char *text) {
    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        bool is_control = (*next < ' ' && *next != '\n' && *next != '\t') || *next == 0x7f;
        fprintf(stderr, is_control ? "\\x%02x" : "%c", *next);
    }
}

void cli_print_message(const char *kind, const char *culprit, const char *text) {
    fprintf(stderr, "aotc: %s: ", kind);
    if (culprit) print_safely(culprit);
    if (culprit) fputs(": ", stderr);
    print_safely(text);
    fputc('\n', stderr);
}

void cli_draw_progress(const char *activity, int done, int total) {
    enum { WIDTH = 40 };
    if (!system_errors_go_to_terminal()) return;
    fprintf(stderr, "\r%s [", activity);
    for (int64_t i = 0; i < WIDTH; i++) fputc(i * total < (int64_t)done * WIDTH ? '#' : '.', stderr);
    fprintf(stderr, "] %d/%d", done, total);
}

void cli_end_progress(void) {
    if (system_errors_go_to_terminal()) fputc('\n', stderr);
}

int cli_exit_status(bool is_bad_usage, bool has_failed) {
    bool has_printed = fflush(stdout) == 0 && !ferror(stdout);
    if (!has_printed) cli_print_message("error", NULL, "cannot write to the standard output");
    return is_bad_usage ? CLI_BAD_USAGE : has_failed || !has_printed ? CLI_FAILED : CLI_DONE;
}

/* Prints the context's notes, and its message after a failure, and returns the exit status. */
static int finish(const ir_context *context, ir_status status, const char *culprit) {
    bool is_bad_usage = status == IR_ERROR_USAGE;
    int exit_status = cli_exit_status(is_bad_usage, status != IR_OK);
    for (int i = 0; i < context->notes.count && !is_bad_usage; i++)
        cli_print_message("note", NULL, context->notes.items[i]);
    if (status != IR_OK) cli_print_message("error", is_bad_usage ? NULL : culprit, context->message);
    return exit_status;
}

typedef struct {
    const cli_command *command;
    int count;
    char **words;
    cli_invocation invocation;
} command_run;

static void parse_and_run(void *argument) {
    command_run *self = argument;
    const cli_command *command = self->command;
    cli_invocation *invocation = &self->invocation;
    invocation->settings = ir_allocate(invocation->context, 1, command->settings_size);
    driver_parse_words(invocation->context, self->count, (const char *const *)self->words, &invocation->options,
                       (driver_extra_flags){command->flags, invocation->settings});
    if (invocation->options.wants_help) {
        ir_buffer *help = &invocation->report.log;
        ir_buffer_printf(help, "usage: aotc %s %s\n  %s\n\n", command->name, command->usage, command->summary);
        driver_describe_flags(help, command->flags);
        ir_buffer_append(help, "\nIt also takes the flags of a compilation, which aotc --help lists.\n");
    } else if (invocation->options.model_path || command->model_is_optional) {
        command->run(invocation);
    } else {
        ir_fail_usage(invocation->context, "no model was named\n  usage: aotc %s %s", command->name, command->usage);
    }
}

int cli_run_command(const cli_command *command, int count, char **words) {
    ir_context *context = ir_context_create(NULL);
    if (!context) {
        cli_print_message("error", NULL, "out of memory");
        return CLI_FAILED;
    }
    command_run self = {command, count, words, {context, .report = {.log = {.context = context}}}};
    ir_status status = ir_protect(context, parse_and_run, &self);
    fputs(ir_buffer_text(&self.invocation.report.log), stdout);
    int exit_status = finish(context, status, self.invocation.report.culprit);
    if (exit_status == CLI_DONE && self.invocation.has_failed) exit_status = CLI_FAILED;
    ir_context_destroy(context);
    return exit_status;
}
