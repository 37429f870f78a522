#include "driver/features/tuning.h"

#include <stdlib.h>

#include "ir/base/records.h"

static const ir_record_format format = {"aotc-tuning", "1", "tuning file", "file", "tune"};

typedef struct {
    const char *path;
    kernel_options *kernels;
    driver_findings findings; /* they are the first of the run's forces */
} tuning_settings;

kernel_forces driver_forces_of(ir_context *context, driver_findings findings) {
    kernel_forces forces = {0};
    for (int i = 0; i < findings.count; i++) IR_PUSH(context, forces, findings.items[i].force);
    return forces;
}

/* A name is one word, so a blank, a control character or % is written as % and two hexadecimal digits. */
static void write_name(ir_buffer *text, const char *name) {
    for (const unsigned char *next = (const unsigned char *)name; *next; next++)
        ir_buffer_printf(text, *next <= ' ' || *next == '%' || *next == 0x7f ? "%%%02x" : "%c", *next);
}

static const char *read_name(const ir_records *records, const char *word) {
    ir_buffer name = {.context = records->context};
    while (*word) {
        char character = *word++;
        if (character == '%') {
            if (strspn(word, "0123456789abcdefABCDEF") < 2)
                ir_refuse_record(records,
                                 "in a node's name, two hexadecimal digits must follow %%\n  write %%25 for it");
            character = (char)strtol((char[]){word[0], word[1], '\0'}, NULL, 16);
            word += 2;
        }
        ir_buffer_write(&name, &character, 1);
    }
    return ir_buffer_text(&name);
}

void driver_write_tuning(ir_buffer *text, driver_findings findings, const char *remark, uint64_t model_hash) {
    ir_write_record_heading(text, &format, remark, model_hash);
    ir_buffer_append(text, "\n# The choice, the candidate to take, and the node. Any line may be deleted.\n");
    for (const driver_finding *found = findings.items; found < IR_END(findings); found++) {
        const kernel_force *force = &found->force;
        ir_buffer_printf(text, "choose %-9s %-16s ", kernel_subject_name(force->subject), force->candidate);
        write_name(text, force->node);
        if (found->saved_nanoseconds > 0) ir_buffer_printf(text, "  # saved %.3g us", found->saved_nanoseconds / 1e3);
        ir_buffer_append(text, "\n");
    }
    ir_buffer_append(text, "end\n");
}

/* A choice that this release does not know is only stale. */
static kernel_force read_force(const ir_records *records) {
    const char *const *words = records->words;
    if (!ir_record_is(records, "choose", 4))
        ir_refuse_record(records, "a line reads \"choose CHOICE CANDIDATE NODE\", and the last one \"end\"\n"
                                  "  mend or delete this one, or tune again");
    return (kernel_force){read_name(records, words[3]), kernel_subject_named(words[1]), words[2], false};
}

driver_findings driver_read_tuning(ir_context *context, const char *path, frontend_bytes text, uint64_t model_hash) {
    ir_records records = {context, &format, path, .model_hash = model_hash};
    driver_findings findings = {0};
    ir_open_records(&records, (const char *)text.data, text.length);
    while (ir_next_record(&records) && !ir_record_is(&records, "end", 1))
        IR_PUSH(context, findings, (driver_finding){read_force(&records), .line = records.line});
    if (!records.count) ir_refuse_record(&records, "the file is cut short, for it has no line \"end\"\n  tune again");
    if (ir_next_record(&records)) ir_refuse_record(&records, "this follows the line \"end\"\n  move it above that");
    return findings;
}

static void configure(driver_run *run, void *user) {
    tuning_settings *settings = user;
    settings->kernels = &run->kernels;
    ir_depend_on(run->context, settings->path); /* even if the compilation stops before it is read */
}

static void read_file(const driver_run *run, void *user) {
    tuning_settings *settings = user;
    ir_context *context = run->context;
    const char *culprit = run->report->culprit;
    run->report->culprit = NULL;
    frontend_bytes bytes = frontend_map_file(context, settings->path, settings->path);
    settings->findings = driver_read_tuning(context, settings->path, bytes, run->passes.model->hash);
    kernel_force_weakly(context, settings->kernels, driver_forces_of(context, settings->findings));
    run->report->culprit = culprit;
}

static void note_stale(const driver_run *run, void *user) {
    const tuning_settings *settings = user;
    int first = 0, count = 0;
    for (int i = settings->findings.count - 1; i >= 0; i--)
        if (!run->kernels.forces.items[i].is_used) first = i, count++;
    if (!count) return;
    ir_note(run->context,
            "%s:%d: this candidate is not on offer, so the line has no effect%s\n"
            "  tune again, with this aotc and the flags that you compile with",
            settings->path, settings->findings.items[first].line,
            count > 1 ? ir_format(run->context, "; %d of the %d lines are stale", count, settings->findings.count)
                      : "");
}

static const driver_flag flags[] = {
    {"--tuning", "FILE", driver_read_text, offsetof(tuning_settings, path), "take the choices that aotc tune measured",
     "Code"},
    {0},
};

const driver_feature tuning_feature = {flags, sizeof(tuning_settings), .configure = configure,
                                       .at_reference = read_file, .after_planning = note_stale};
