/* The program: a subcommand, or else one compilation through libaotc. */
#include <inttypes.h>
#include <stdio.h>

#include "driver/cli/cli.h"
#include "include/aotc.h"
#include "ir/base/system.h"

#define ENTRY(name) extern const cli_command name;
#include "registries/commands.inc"
#undef ENTRY

static const cli_command *const commands[] = {
#define ENTRY(name) &(name),
#include "registries/commands.inc"
#undef ENTRY
};

#define USAGE "usage: aotc MODEL -o NET.c [flags]"

/* Whether one of the flags, a list that ends with NULL, is among the words. */
static bool has_any(char *const *words, const char *const *flags) {
    for (; *words && strcmp(*words, "--") != 0; words++) {
        size_t length = strcspn(*words, "=");
        for (const char *const *flag = flags; *flag; flag++)
            if (strlen(*flag) == length && strncmp(*words, *flag, length) == 0) return true;
    }
    return false;
}

static int print_help(aotc *compiler) {
    const char *flags = aotc_describe_flags(compiler);
    printf("aotc compiles an ONNX, TFLite, Caffe or NAM model to one C file, which needs only libm.\n\n" USAGE "\n");
    printf("       aotc [NAME=]MODEL [NAME=]MODEL... -o NET.c [flags]\n");
    for (int i = 0; i < IR_COUNT(commands); i++) printf("       aotc %s %s\n", commands[i]->name, commands[i]->usage);
    printf("\nSubcommands, each with its own --help:\n");
    for (int i = 0; i < IR_COUNT(commands); i++) printf("  %-10s %s\n", commands[i]->name, commands[i]->summary);
    printf("%s\nExit status: 0 done, 1 the model or a rule is at fault or a check failed, 2 bad usage.\n",
           flags ? flags : "");
    return cli_exit_status(false, !flags);
}

static void print_summary(aotc_summary summary) {
    fprintf(stderr, "aotc: %s: %d node%s in, %d kernel%s out\n",
            summary.output_path ? summary.output_path : "no file written", summary.nodes, summary.nodes == 1 ? "" : "s",
            summary.kernels, summary.kernels == 1 ? "" : "s");
    fprintf(stderr, "  weights:   %" PRId64 " bytes\n", summary.weight_bytes);
    fprintf(stderr, "  workspace: %" PRId64 " bytes (peak of live bytes: %" PRId64 ")\n", summary.workspace_bytes,
            summary.peak_live_bytes);
}

static int compile(aotc *compiler) {
    aotc_status status = aotc_compile(compiler);
    bool is_bad_usage = status == AOTC_ERROR_USAGE;
    fputs(aotc_log(compiler), stdout);
    int exit_status = cli_exit_status(is_bad_usage, status != AOTC_OK);
    for (int i = 0; !is_bad_usage && aotc_note(compiler, i); i++)
        cli_print_message("note", NULL, aotc_note(compiler, i));
    if (status == AOTC_OK)
        print_summary(aotc_summarize(compiler));
    else
        cli_print_message("error", NULL, aotc_message(compiler));
    return exit_status;
}

static int run(aotc *compiler, int count, char **words) {
    static const char *const help[] = {"--help", "-h", NULL}, *const version[] = {"--version", NULL};
    static const char *const results[] = {
        "-o", "--dump", "--time-passes", "--explain", "--report-rules", "--check-rules", NULL};
    if (has_any(words, help)) return print_help(compiler);
    if (has_any(words, version)) return cli_exit_status(false, printf("aotc %s\n", aotc_version()) < 0);
    if (aotc_set_arguments(compiler, count, (const char *const *)words) != AOTC_OK || !count || has_any(words, results))
        return compile(compiler);
    cli_print_message("error", NULL, "no output was named\n  " USAGE "; aotc --help says more");
    return CLI_BAD_USAGE;
}

int main(int count, char **words) {
    system_start_program(&count, &words);
    if (count < 1) return CLI_BAD_USAGE;
    for (int i = 0; count > 1 && i < IR_COUNT(commands); i++)
        if (strcmp(words[1], commands[i]->name) == 0) return cli_run_command(commands[i], count - 2, words + 2);
    aotc *compiler = aotc_create(NULL);
    int exit_status = run(compiler, count - 1, words + 1);
    aotc_destroy(compiler);
    return exit_status;
}
