/* `aotc rules`. */
#include "driver/cli/examples.h"
#include "script/script.h"

typedef struct {
    bool tests, lists_operators, writes_annotations;
    const char *only;
    cli_example_runner examples;
} rules_settings;

static void run(cli_invocation *invocation) {
    ir_context *context = invocation->context;
    rules_settings *settings = invocation->settings;
    driver_options *options = &invocation->options;
    if (settings->tests + settings->lists_operators + settings->writes_annotations > 1)
        ir_fail_usage(context, "--test, --operators and --annotations do not go together");
    if (settings->only && !settings->tests) ir_fail_usage(context, "--only goes with --test");
    if (settings->examples.takes_all && !settings->tests) ir_fail_usage(context, "--build-all goes with --test");
    for (int i = 0; i < options->operands.count; i++)
        IR_PUSH(context, options->rules.paths, options->operands.items[i]);

    rule_set *rules = rules_load(script_create(context), &options->rules);
    settings->examples.invocation = invocation;
    ir_buffer *out = &invocation->report.log;
    if (settings->tests)
        invocation->has_failed = !rules_test(rules, settings->only, cli_example_test(&settings->examples), out);
    else if (settings->lists_operators)
        rules_list_operators(rules, out);
    else if (settings->writes_annotations)
        rules_write_annotations(rules, out);
    else
        rules_list(rules, out);
}

static const driver_flag flags[] = {
    {"--test", NULL, driver_read_switch, offsetof(rules_settings, tests),
     "run the examples and misses in each PATH, or else the built-in ones", "Flags"},
    {"--only", "TEXT", driver_read_text, offsetof(rules_settings, only),
     "of the rules whose name or file contains TEXT", NULL},
    {"--build-all", NULL, driver_read_switch, offsetof(rules_settings, examples.takes_all),
     "build every example with $CC, not only those with your templates", NULL},
    {"--runner", "COMMAND", driver_read_text, offsetof(rules_settings, examples.harness.runner),
     "run what is built through this, such as an emulator", NULL},
    {"--operators", NULL, driver_read_switch, offsetof(rules_settings, lists_operators),
     "list the operators: name, kind, inputs, file and doc line", NULL},
    {"--annotations", NULL, driver_read_switch, offsetof(rules_settings, writes_annotations),
     "print definitions for the Lua language server", NULL},
    {0},
};

const cli_command cli_rules_command = {
    .name = "rules",
    .usage = "[--test] [PATH...]",
    .summary = "List the rules, with those of these files and folders, or run their examples.",
    .flags = flags,
    .settings_size = sizeof(rules_settings),
    .run = run,
    .model_is_optional = true,
};
