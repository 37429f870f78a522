#include "frontend/caffe/prototxt.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void prototxt_fail(ir_context *context, const prototxt_field *field, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *problem = ir_format_list(context, format, arguments);
    va_end(arguments);
    ir_fail(context, "line %d, column %d: %s", field->line, field->column, problem);
}

bool prototxt_is(const prototxt_field *field, const char *name) {
    return strcmp(field->name, name) == 0;
}

bool prototxt_is_among(const prototxt_field *field, const char *const *names) {
    while (*names && !prototxt_is(field, *names)) names++;
    return *names;
}

void prototxt_refuse_field(ir_context *context, const prototxt_field *field, const char *owner,
                           const ir_suggestion *nearest) {
    prototxt_fail(context, field, "%s has no field \"%s\" that aotc knows%s", owner, field->name,
                  ir_suggestion_text(context, nearest));
}

void prototxt_check_field(ir_context *context, const prototxt_field *field, const char *owner,
                          const char *const *names) {
    if (prototxt_is_among(field, names)) return;
    ir_suggestion nearest = {.wrong = field->name};
    while (*names) ir_consider(&nearest, *names++);
    prototxt_refuse_field(context, field, owner, &nearest);
}

prototxt_fields prototxt_all(ir_context *context, const prototxt_field *block, const char *name) {
    prototxt_fields found = {0};
    PROTOTXT_EACH(field, block) {
        if (prototxt_is(field, name)) IR_PUSH(context, found, field);
    }
    return found;
}

const prototxt_field *prototxt_find(ir_context *context, const prototxt_field *block, const char *name) {
    const prototxt_field *found = NULL;
    PROTOTXT_EACH(field, block) {
        if (!prototxt_is(field, name)) continue;
        if (found) prototxt_fail(context, field, "\"%s\" was already given on line %d", name, found->line);
        found = field;
    }
    return found;
}

static _Noreturn void refuse_value(ir_context *context, const prototxt_field *field, const char *wanted) {
    const char *article = field->kind == PROTOTXT_STRING ? "the string " : "";
    prototxt_fail(context, field, "\"%s\" must be %s, not %s%s", field->name, wanted, article,
                  field->kind == PROTOTXT_BLOCK ? "a block" : ir_format(context, "\"%s\"", field->text));
}

const prototxt_field *prototxt_block(ir_context *context, const prototxt_field *field) {
    if (field->kind != PROTOTXT_BLOCK) refuse_value(context, field, "a block in braces");
    return field;
}

prototxt_fields prototxt_dims(ir_context *context, const prototxt_field *field) {
    PROTOTXT_EACH(dim, prototxt_block(context, field)) {
        prototxt_check_field(context, dim, "a shape", PROTOTXT_NAMES("dim"));
    }
    return prototxt_all(context, field, "dim");
}

const char *prototxt_string(ir_context *context, const prototxt_field *field) {
    if (field->kind == PROTOTXT_BLOCK) refuse_value(context, field, "a string");
    return field->text;
}

int64_t prototxt_integer(ir_context *context, const prototxt_field *field) {
    static const char *const truths[] = {"false", "true", "False", "True", "f", "t"};
    if (field->kind == PROTOTXT_WORD) {
        for (int i = 0; i < IR_COUNT(truths); i++)
            if (strcmp(field->text, truths[i]) == 0) return i % 2;
        char *end;
        errno = 0;
        long long number = strtoll(field->text, &end, 0);
        if (!*end && !errno && number >= INT32_MIN && number <= UINT32_MAX) return number;
    }
    refuse_value(context, field, "a whole number of 32 bits, or true or false");
}

float prototxt_float(ir_context *context, const prototxt_field *field) {
    if (field->kind == PROTOTXT_WORD) {
        char *end;
        float number = strtof(field->text, &end);
        if (end != field->text && !end[*end == 'f' || *end == 'F']) return number;
    }
    refuse_value(context, field, "a number");
}
