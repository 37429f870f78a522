/* Reading the text files that a command writes for one model, and that people may edit: a heading with a version, a
 * line with the model's hash, and lines of words. A comment runs from # to the end of its line, but a
 * record's last word is a name, which may start with #. */
#pragma once

#include "ir/base/buffer.h"

enum { IR_RECORD_WORDS = 4 };

typedef struct {
    const char *heading, *version;
    const char *title, *noun, *command; /* for messages: "calibration table", "table", "calibrate" */
} ir_record_format;

typedef struct {
    ir_context *context;
    const ir_record_format *format;
    const char *path;
    uint64_t model_hash;
    char *rest;
    int line, count;
    const char *words[IR_RECORD_WORDS + 1];
} ir_records;

void ir_write_record_heading(ir_buffer *text, const ir_record_format *format, const char *remark, uint64_t model_hash);

/* Fails unless the text starts with the heading. `records` has its first four fields set. */
void ir_open_records(ir_records *records, const char *text, size_t length);
/* Sets the words of the next line that has any, or returns false. Fails at another model's hash. */
bool ir_next_record(ir_records *records);
/* Whether the line has this first word, and so many in all. */
bool ir_record_is(const ir_records *records, const char *word, int count);
/* Fails with the file and the line. */
_Noreturn void ir_refuse_record(const ir_records *records, const char *format, ...) IR_PRINTF(2, 3);
