/* The table of flags, which both the parser and --help read. */
#include "driver/cli.h"

#include <errno.h>
#include <stdlib.h>

#include "ir/suggest.h"

typedef struct flag flag;

/* Stores a flag's value in its field of the request. */
typedef void flag_reader(ir_context *context, const flag *self, const char *value, void *field);

struct flag {
    const char *name;
    const char *value; /* how --help shows it; NULL for a switch */
    flag_reader *read;
    size_t offset;
    const char *help;
    const char *short_name;
};

static void read_switch(ir_context *context, const flag *self, const char *value, void *field) {
    if (value) ir_fail_usage(context, "%s takes no value", self->name);
    *(bool *)field = true;
}

static void read_text(ir_context *context, const flag *self, const char *value, void *field) {
    if (!*value) ir_fail_usage(context, "%s needs a value: %s %s", self->name, self->name, self->value);
    *(const char **)field = value;
}

static void read_count(ir_context *context, const flag *self, const char *value, void *field) {
    char *end;
    errno = 0;
    long long count = strtoll(value, &end, 10);
    if (errno || *end || count < 1)
        ir_fail_usage(context, "%s: \"%s\" is not a whole number above 0", self->name, value);
    *(int64_t *)field = count;
}

/* The value's place among the words that the help lists, with bars between them. */
static int read_choice(ir_context *context, const flag *self, const char *value) {
    int index = 0;
    for (const char *word = self->value; *word; word += *word == '|', index++) {
        size_t length = strcspn(word, "|");
        if (length == strlen(value) && strncmp(word, value, length) == 0) return index;
        word += length;
    }
    ir_fail_usage(context, "%s: \"%s\" is not one of %s", self->name, value, self->value);
}

static void read_weights(ir_context *context, const flag *self, const char *value, void *field) {
    *(emit_weights_mode *)field = (emit_weights_mode)read_choice(context, self, value);
}

static void read_optimize(ir_context *context, const flag *self, const char *value, void *field) {
    *(bool *)field = read_choice(context, self, value) == 1;
}

typedef IR_LIST(const char *) text_list;

static void read_item(ir_context *context, const flag *self, const char *value, void *field) {
    text_list list;
    memcpy(&list, field, sizeof list); /* each IR_LIST is a type of its own */
    const char *item;
    read_text(context, self, value, &item);
    for (int i = 0; i < list.count; i++)
        if (strcmp(list.items[i], item) == 0) return;
    IR_PUSH(context, list, item);
    memcpy(field, &list, sizeof list);
}

/* A name can hold any character, so the split is at the last `=`. */
static void read_setting(ir_context *context, const flag *self, const char *value, void *field) {
    driver_settings *settings = field;
    const char *equals = strrchr(value, '=');
    if (!equals)
        ir_fail_usage(context, "%s %s: there is no \"=\"\n  write %s %s", self->name, value, self->name, self->value);
    driver_setting setting = {ir_format(context, "%.*s", (int)(equals - value), value), equals + 1};
    for (int i = 0; i < settings->count; i++) {
        if (strcmp(settings->items[i].name, setting.name) != 0) continue;
        if (strcmp(settings->items[i].value, setting.value) == 0) return;
        ir_fail_usage(context, "%s gives \"%s\" two values: %s and %s", self->name, setting.name,
                      settings->items[i].value, setting.value);
    }
    IR_PUSH(context, *settings, setting);
}

#define OPTION(field) offsetof(cli_request, options.field)

/* A row with only its help is a heading. */
static const flag flags[] = {
    {.help = "Files and names"},
    {"-o", "NET.c", read_text, OPTION(output_path), .help = "write NET.c and NET.h"},
    {"--name", "NAME", read_text, OPTION(name), .help = "prefix of every symbol (default: the output's stem)"},
    {"--rename", "OLD=NEW", read_setting, OPTION(renames), .help = "the C name of an input, an output or a size"},
    {"--weights", "embed|incbin|external", read_weights, OPTION(weights),
     .help = "in NET.c, or in NET.bin for the assembler or the caller"},
    {.help = "Inputs and outputs"},
    {"--shape", "INPUT=1,3,48,32..320", read_setting, OPTION(shapes),
     .help = "an input's shape; a range is chosen at run time"},
    {"--dim", "SYMBOL=8|1..512", read_setting, OPTION(dims), .help = "the same, by the model's name for a dimension"},
    {"--const", "INPUT=1,2|FILE.npy", read_setting, OPTION(constants), .help = "fix an input's value"},
    {"--output", "TENSOR", read_item, OPTION(outputs), .help = "make these tensors the outputs, and drop the rest"},
    {"--max-iterations", "N", read_count, OPTION(max_iterations),
     .help = "bound a Loop that shows no bound of its own"},
    {.help = "Code"},
    {"--target", "LIST", read_text, OPTION(target), .help = "any (default), native, or avx512,avx2,sse2,neon,portable"},
    {"--optimize", "speed|size", read_optimize, OPTION(optimize_size), .help = "size: least flash and RAM"},
    {"--threads", "N", read_count, OPTION(threads), .help = "the most threads that a call can use (default: 1)"},
    {"--strict-math", NULL, read_switch, OPTION(strict_math),
     .help = "no Winograd, no flushed denormals, libm's functions"},
    {.help = "Rules"},
    {"--rules", "PATH", read_item, OPTION(rules.paths), .help = "add a Lua file, or a folder of them"},
    {"--disable", "RULE", read_item, OPTION(rules.disabled), .help = "switch off one rule"},
    {"--no-rules", NULL, read_switch, OPTION(rules.only_required), .help = "switch off every optional rule"},
    {"--explain", "RULE", read_text, OPTION(rules.explain), .help = "show where a rule fired, and where it nearly did"},
    {"--report-rules", NULL, read_switch, OPTION(rules.report), .help = "show how often each rule fired"},
    {"--check-rules", NULL, read_switch, OPTION(rules.check), .help = "check every rewrite numerically"},
    {.help = "The compiler itself"},
    {"--dump", "STAGE|all", read_text, OPTION(dump), .help = "print the IR after a pass"},
    {"--time-passes", NULL, read_switch, OPTION(time_passes), .help = "print the time that each pass takes"},
    {"--verify-ir", NULL, read_switch, OPTION(verify_ir), .help = "check the IR after each pass"},
    {"--help", NULL, read_switch, offsetof(cli_request, wants_help), "print this", "-h"},
    {"--version", NULL, read_switch, offsetof(cli_request, wants_version), .help = "print the version"},
};

void cli_write_flags(ir_buffer *help) {
    for (const flag *row = flags; row < flags + IR_COUNT(flags); row++) {
        if (!row->name) {
            ir_buffer_printf(help, "\n%s:\n", row->help);
            continue;
        }
        const char *usage = ir_format(help->context, "%s %s", row->name, row->value ? row->value : "");
        ir_buffer_printf(help, "  %-32s %s\n", usage, row->help);
    }
}

static const flag *find_flag(ir_context *context, const char *name) {
    ir_suggestion nearest = {.wrong = name};
    for (const flag *row = flags; row < flags + IR_COUNT(flags); row++) {
        if (!row->name) continue;
        if (strcmp(row->name, name) == 0 || (row->short_name && strcmp(row->short_name, name) == 0)) return row;
        if (row->name[1] == '-') ir_consider(&nearest, row->name);
    }
    ir_fail_usage(context, "there is no flag %s%s", name,
                  nearest.best ? ir_suggestion_text(context, &nearest) : "\n  aotc --help lists them");
}

/* Reads the flag that `words` starts with, and returns how many words it took. */
static int take_flag(ir_context *context, int count, char **words, cli_request *request) {
    const char *equals = strchr(words[0], '='), *value = equals ? equals + 1 : NULL;
    const flag *found = find_flag(context, ir_format(context, "%.*s", (int)strcspn(words[0], "="), words[0]));
    bool takes_next = found->value && !value;
    if (takes_next && (count < 2 || strncmp(words[1], "--", 2) == 0))
        ir_fail_usage(context, "%s needs a value: %s %s", found->name, found->name, found->value);
    found->read(context, found, takes_next ? words[1] : value, (char *)request + found->offset);
    return 1 + takes_next;
}

static void take_model(ir_context *context, const char *word, driver_options *options) {
    if (options->model_path)
        ir_fail_usage(context,
                      "there are two models, \"%s\" and \"%s\"\n  aotc compiles one at a time, and -o names the output",
                      options->model_path, word);
    options->model_path = word;
}

void cli_parse(ir_context *context, int count, char **words, cli_request *request) {
    bool flags_have_ended = false;
    for (int i = 0; i < count;) {
        if (flags_have_ended || words[i][0] != '-') {
            take_model(context, words[i++], &request->options);
        } else if (strcmp(words[i], "--") == 0) {
            flags_have_ended = true;
            i++;
        } else {
            i += take_flag(context, count - i, words + i, request);
        }
    }
}
