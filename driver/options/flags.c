#include "driver/options/flags.h"

#include "driver/options/feature.h"
#include "ir/base/map.h"
#include "ir/base/suggest.h"

static void read_optimize(ir_context *context, const driver_flag *flag, const char *value, void *field) {
    int choice;
    driver_read_choice(context, flag, value, &choice);
    *(bool *)field = choice == 1;
}

#define LAST_HEADING "The compiler itself"
#define OPTION(field) offsetof(driver_options, field)

static const driver_flag core_flags[] = {
    {"-o", "NET.c", driver_read_text, OPTION(output_path), .help = "write NET.c and NET.h",
     .heading = "Files and names"},
    {"--name", "NAME", driver_read_text, OPTION(name), .help = "prefix of every symbol (default: the output's stem)"},
    {"--rename", "OLD=NEW", driver_read_setting, OPTION(renames),
     .help = "the C name of an input, an output or a size"},
    {"--model-weights", "FILE", driver_read_text, OPTION(weights_path),
     .help = "a Caffe model's weights, if not beside it"},
    {"--signature", "KEY", driver_read_item, OPTION(signatures),
     .help = "a TFLite model's signature; several become entry points"},
    {"--weights", "embed|incbin|external", driver_read_choice, OPTION(weights),
     .help = "in NET.c, or in NET.bin for the assembler or the caller"},
    {"--runtime", "embed|link", driver_read_choice, OPTION(runtime),
     .help = "copy the rare operators into NET.c, or link libaotc_rt"},
    {"--firmware", NULL, driver_read_switch, OPTION(firmware),
     .help = "make NET.c's folder a library for Arduino, Zephyr and ESP-IDF"},
    {"--depfile", "FILE", driver_read_text, OPTION(depfile),
     .help = "list the files that were read, for make or ninja"},
    {"--shape", "INPUT=1,3,48,32..320", driver_read_setting, OPTION(shapes),
     .help = "an input's shape; a range is chosen at run time", .heading = "Inputs and outputs"},
    {"--dim", "SYMBOL=8|1..512", driver_read_setting, OPTION(dims),
     .help = "the same, by the model's name for a dimension"},
    {"--stream", "SIZE", driver_read_text, OPTION(stream),
     .help = "this size is time: take a block at a call, and remember the rest"},
    {"--plain-state", NULL, driver_read_switch, OPTION(plain_state),
     .help = "keep sliding caches in net_state as the model has them, not as rings"},
    {"--const", "INPUT=1,2|FILE.npy|SIZE..", driver_read_setting, OPTION(constants),
     .help = "fix an input's value, or count from a size"},
    {"--output", "TENSOR", driver_read_item, OPTION(outputs),
     .help = "make these tensors the outputs, and drop the rest"},
    {"--max-iterations", "N", driver_read_count, OPTION(max_iterations),
     .help = "bound a Loop that shows no bound of its own"},
    {"--max-size", "N", driver_read_count, OPTION(max_size),
     .help = "bound the sizes that the model computes from its data"},
    {"--target", "LIST", driver_read_text, OPTION(target),
     .help = "any (default), native, a core such as cortex-m4, or avx512,avx2,sse2,neon,wasm,rvv,helium,portable",
     .heading = "Code"},
    {"--optimize", "speed|size", read_optimize, OPTION(optimize_size), .help = "size: least flash and RAM"},
    {"--threads", "N", driver_read_count, OPTION(threads), .help = "the most threads that a call can use (default: 1)"},
    {"--strict-math", NULL, driver_read_switch, OPTION(strict_math),
     .help = "no inexact rules, Winograd or flushed denormals; libm's functions"},
    {"--rules", "PATH", driver_read_item, OPTION(rules.paths), .help = "add a Lua file, or a folder of them",
     .heading = "Rules"},
    {"--disable", "RULE", driver_read_item, OPTION(rules.disabled), .help = "switch off one rule"},
    {"--no-rules", NULL, driver_read_switch, OPTION(rules.only_required), .help = "switch off every optional rule"},
    {"--explain", "RULE", driver_read_text, OPTION(rules.explain),
     .help = "show where a rule fired, and where it nearly did"},
    {"--report-rules", NULL, driver_read_switch, OPTION(rules.report), .help = "show how often each rule fired"},
    {"--check-rules", NULL, driver_read_switch, OPTION(rules.check), .help = "check every rewrite numerically"},
    {"--dump", "STAGE|all", driver_read_text, OPTION(dump), .help = "print the IR after a pass",
     .heading = LAST_HEADING},
    {"--time-passes", NULL, driver_read_switch, OPTION(time_passes), .help = "print the time that each pass takes"},
    {"--verify-ir", NULL, driver_read_switch, OPTION(verify_ir), .help = "check the IR after each pass"},
    {"--help", NULL, driver_read_switch, OPTION(wants_help), .help = "print this"},
    {"--version", NULL, driver_read_switch, OPTION(wants_version), .help = "print the version"},
    {0},
};

/* Table 0 is the core's, and each feature's follows. NULL past the last. */
static const driver_flag *table_at(int index) {
    const driver_feature *feature = index ? driver_feature_at(index - 1) : NULL;
    return feature ? feature->flags : index ? NULL : core_flags;
}

static void describe_flag(ir_buffer *help, const driver_flag *row) {
    const char *usage = ir_format(help->context, "%s %s", row->name, row->value ? row->value : "");
    ir_buffer_printf(help, "  %-31s  %s\n", usage, row->help);
}

void driver_describe_flags(ir_buffer *help, const driver_flag *rows) {
    for (; rows && rows->name; rows++) describe_flag(help, rows);
}

static void describe_part(ir_buffer *help, const char *heading) {
    ir_buffer_printf(help, "\n%s:\n", heading);
    bool is_inside = false;
    for (int i = 0; table_at(i); i++) {
        for (const driver_flag *row = table_at(i); row->name; row++) {
            if (row->heading) is_inside = strcmp(row->heading, heading) == 0;
            if (is_inside) describe_flag(help, row);
        }
    }
}

void driver_describe_all_flags(ir_buffer *help) {
    ir_map described = {.context = help->context};
    ir_map_set(&described, LAST_HEADING, help);
    for (int i = 0; table_at(i); i++) {
        for (const driver_flag *row = table_at(i); row->name; row++) {
            if (!row->heading || ir_map_get(&described, row->heading)) continue;
            ir_map_set(&described, row->heading, help);
            describe_part(help, row->heading);
        }
    }
    describe_part(help, LAST_HEADING);
}

static const driver_flag *find_row(const driver_flag *rows, ir_suggestion *nearest) {
    for (; rows && rows->name; rows++) {
        if (strcmp(rows->name, nearest->wrong) == 0) return rows;
        if (rows->name[1] == '-') ir_consider(nearest, rows->name);
    }
    return NULL;
}

/* Returns the flag's row, with the struct that it fills. */
static driver_extra_flags find_flag(ir_context *context, const char *name, driver_options *options,
                                    driver_extra_flags extra) {
    ir_suggestion nearest = {.wrong = strcmp(name, "-h") == 0 ? "--help" : name};
    const driver_flag *row = find_row(extra.rows, &nearest);
    if (row) return (driver_extra_flags){row, extra.settings};
    for (int i = 0; table_at(i); i++) {
        row = find_row(table_at(i), &nearest);
        if (row)
            return (driver_extra_flags){row, i ? driver_feature_settings(context, options, driver_feature_at(i - 1))
                                               : options};
    }
    ir_fail_usage(context, "there is no flag %s%s", name,
                  nearest.best ? ir_suggestion_text(context, &nearest) : "\n  aotc --help lists them");
}

/* Reads the flag that `words` starts with, and returns how many words it took. */
static int take_flag(ir_context *context, int count, const char *const *words, driver_options *options,
                     driver_extra_flags extra) {
    const char *equals = strchr(words[0], '='), *value = equals ? equals + 1 : NULL;
    const char *name = ir_format(context, "%.*s", (int)strcspn(words[0], "="), words[0]);
    driver_extra_flags found = find_flag(context, name, options, extra);
    const driver_flag *flag = found.rows;
    bool takes_next = flag->value && !value;
    if (takes_next && (count < 2 || strncmp(words[1], "--", 2) == 0))
        ir_fail_usage(context, "%s needs a value: %s %s", flag->name, flag->name, flag->value);
    if (takes_next) value = words[1];
    flag->read(context, flag, value, (char *)found.settings + flag->offset);
    IR_PUSH(context, options->given, (driver_given){flag, value});
    return 1 + takes_next;
}

void driver_parse_words(ir_context *context, int count, const char *const *words, driver_options *options,
                        driver_extra_flags extra) {
    bool flags_have_ended = false;
    for (int i = 0; i < count;) {
        if (flags_have_ended || words[i][0] != '-') {
            if (!options->operands.count) options->model_path = words[i];
            IR_PUSH(context, options->operands, words[i]);
            i++;
        } else if (strcmp(words[i], "--") == 0) {
            flags_have_ended = true;
            i++;
        } else {
            i += take_flag(context, count - i, words + i, options, extra);
        }
    }
}
