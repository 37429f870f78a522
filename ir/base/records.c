#include "ir/base/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ir/base/unicode.h"

void ir_write_record_heading(ir_buffer *text, const ir_record_format *format, const char *remark, uint64_t model_hash) {
    ir_buffer_printf(text, "%s %s\n# %s\nmodel %016" PRIx64 "\n", format->heading, format->version, remark, model_hash);
}

void ir_refuse_record(const ir_records *records, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = ir_format_list(records->context, format, arguments);
    va_end(arguments);
    ir_fail(records->context, "%s:%d: %s", records->path, records->line, text);
}

bool ir_record_is(const ir_records *records, const char *word, int count) {
    return records->count == count && strcmp(records->words[0], word) == 0;
}

/* Ends the line at its LF, CRLF or CR, and returns the next line, or NULL. */
static char *cut_line(char *line) {
    char *end = strpbrk(line, "\r\n");
    if (!end) return NULL;
    char *next = end + 1 + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    return next;
}

static bool next_words(ir_records *records) {
    for (records->count = 0; records->rest && !records->count; records->line++) {
        char *line = records->rest, *after;
        records->rest = cut_line(line);
        for (char *word = strtok_r(line, " \t", &after); word && records->count <= IR_RECORD_WORDS;
             word = strtok_r(NULL, " \t", &after)) {
            if (*word == '#' && records->count != IR_RECORD_WORDS - 1) break;
            records->words[records->count++] = word;
        }
    }
    return records->count > 0;
}

void ir_open_records(ir_records *records, const char *text, size_t length) {
    const ir_record_format *format = records->format;
    char *content = ir_utf8_of_file(records->context, text, &length);
    records->rest = content && strlen(content) == length ? content : NULL;
    records->line = !records->rest;
    if (!next_words(records) || !ir_record_is(records, format->heading, 2))
        ir_refuse_record(records, "this is not a %s\n  make one with aotc %s", format->title, format->command);
    if (strcmp(records->words[1], format->version) != 0)
        ir_refuse_record(records, "the %s has version %s, and this aotc reads version %s\n  %s again", format->noun,
                         records->words[1], format->version, format->command);
}

bool ir_next_record(ir_records *records) {
    while (next_words(records) && ir_record_is(records, "model", 2))
        if (strtoull(records->words[1], NULL, 16) != records->model_hash)
            ir_refuse_record(
                records, "the %s was made for another model\n  %s again, or delete this line to use it all the same",
                records->format->noun, records->format->command);
    return records->count > 0;
}
