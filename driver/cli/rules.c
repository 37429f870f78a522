/* `aotc rules`. */
#include <stdio.h>
#include <string.h>

#include "driver/cli/cli.h"
#include "passes/rules/tools.h"
#include "script/script.h"

static const char usage[] =
    "usage: aotc rules [PATH...]                 list the rules, with those of these files and folders\n"
    "       aotc rules --test [PATH...]          run their examples and misses; with no PATH, the built-in ones\n"
    "                  [--only TEXT]             of the rules whose name or file contains TEXT\n"
    "       aotc rules --operators [PATH...]     list the operators: name, kind, inputs, file and doc line\n"
    "       aotc rules --annotations [PATH...]   print definitions for the Lua language server\n";

typedef struct {
    ir_context *context;
    int argc;
    char **argv;
    rule_options options;
    const char *action, *only;
    ir_buffer out;
    bool failed;
} command;

static bool is_action(const char *argument) {
    static const char *const actions[] = {"--test", "--operators", "--annotations", "--help", "-h"};
    for (int i = 0; i < IR_COUNT(actions); i++)
        if (strcmp(argument, actions[i]) == 0) return true;
    return false;
}

/* The value of `--flag value` or `--flag=value` at *position, which moves past it; NULL for another argument. */
static const char *flag_value(const command *self, const char *flag, int *position) {
    const char *argument = self->argv[*position];
    size_t length = strlen(flag);
    if (strncmp(argument, flag, length) != 0 || (argument[length] && argument[length] != '=')) return NULL;
    if (argument[length]) return argument + length + 1;
    if (++*position == self->argc) ir_fail_usage(self->context, "%s needs a value", flag);
    return self->argv[*position];
}

static void read_arguments(command *self) {
    for (int i = 1; i < self->argc; i++) {
        const char *argument = self->argv[i], *only = flag_value(self, "--only", &i);
        const char *path = only ? NULL : flag_value(self, "--rules", &i);
        if (only) {
            self->only = only;
        } else if (path || argument[0] != '-') {
            IR_PUSH(self->context, self->options.paths, path ? path : argument);
        } else if (!is_action(argument)) {
            ir_fail_usage(self->context, "`aotc rules` has no flag %s\n  `aotc rules --help` lists them", argument);
        } else if (self->action[0]) {
            ir_fail_usage(self->context, "%s and %s do not go together", self->action, argument);
        } else {
            self->action = argument;
        }
    }
    if (self->only && strcmp(self->action, "--test") != 0) ir_fail_usage(self->context, "--only goes with --test");
}

static void run(void *argument) {
    command *self = argument;
    read_arguments(self);
    if (strcmp(self->action, "--help") == 0 || strcmp(self->action, "-h") == 0) {
        ir_buffer_append(&self->out, usage);
        return;
    }
    rule_set *rules = rules_load(script_create(self->context), &self->options);
    if (strcmp(self->action, "--test") == 0)
        self->failed = !rules_test(rules, self->only, &self->out);
    else if (strcmp(self->action, "--operators") == 0)
        rules_list_operators(rules, &self->out);
    else if (strcmp(self->action, "--annotations") == 0)
        rules_write_annotations(rules, &self->out);
    else
        rules_list(rules, &self->out);
}

static int cli_rules(int argc, char **argv) {
    ir_context *context = ir_context_create(NULL);
    if (!context) {
        (void)fputs("aotc: error: out of memory\n", stderr);
        return CLI_FAILED;
    }
    command self = {context, argc, argv, .action = "", .out = {.context = context}};
    ir_status status = ir_protect(context, run, &self);
    (void)fputs(ir_buffer_text(&self.out), stdout);
    int exit_status = cli_finish(context, status, NULL);
    ir_context_destroy(context);
    return exit_status == CLI_DONE && self.failed ? CLI_FAILED : exit_status;
}

const cli_command cli_rules_command = {"rules", "[--test] [PATH...]", "List the rules, or run their examples.",
                                       .main = cli_rules};
