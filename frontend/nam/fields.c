#include "frontend/nam/fields.h"

#include <float.h>
#include <math.h>

#include "ir/base/unicode.h"

enum { LARGEST_SIZE = 1 << 16 };

static void release(void *json) {
    json_decref(json);
}

nam_field nam_parse(ir_context *context, frontend_bytes bytes) {
    const char *text = ir_utf8_of_file(context, bytes.data, &bytes.length);
    if (!text) ir_fail(context, "the text is in UTF-16, and ends within a character\n  copy it again");
    json_error_t error;
    json_t *root = json_loadb(text, bytes.length, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    if (!root)
        ir_fail(context, "line %d, column %d: the file is not valid JSON: %s\n  download or export it again",
                error.line, error.column, error.text);
    ir_defer(context, release, root);
    return (nam_field){context, root, ""};
}

void nam_fail(nam_field field, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *problem = ir_format_list(field.context, format, arguments);
    va_end(arguments);
    ir_fail(field.context, "%s %s", field.path, problem);
}

static void expect(nam_field field, bool is_right, const char *kind) {
    if (!field.json) nam_fail(field, "is missing; it must be %s", kind);
    if (!is_right) nam_fail(field, "must be %s", kind);
}

static nam_field field_of(nam_field parent, const json_t *json, const char *path) {
    return (nam_field){parent.context, json_is_null(json) ? NULL : json, path};
}

nam_field nam_member(nam_field object, const char *name) {
    if (object.json) expect(object, json_is_object(object.json), "an object");
    return field_of(object, json_object_get(object.json, name),
                    ir_format(object.context, "%s%s%s", object.path, *object.path ? "." : "", name));
}

int nam_count(nam_field list) {
    size_t count = json_array_size(list.json);
    expect(list, count > 0 && count <= INT32_MAX, "a list that is not empty");
    return (int)count;
}

nam_field nam_item(nam_field list, int index) {
    return field_of(list, json_array_get(list.json, (size_t)index),
                    ir_format(list.context, "%s[%d]", list.path, index));
}

nam_field nam_setting_of(nam_field setting, int index, int count) {
    if (!json_is_array(setting.json)) return setting;
    if (nam_count(setting) != count) nam_fail(setting, "has %d items, for %d layers", nam_count(setting), count);
    return nam_item(setting, index);
}

const char *nam_text(nam_field field) {
    expect(field, json_is_string(field.json), "a string");
    return json_string_value(field.json);
}

static bool is_float(const json_t *json) {
    return json_is_number(json) && fabs(json_number_value(json)) <= FLT_MAX;
}

double nam_number(nam_field field, double usual) {
    if (!field.json && usual != NAM_REQUIRED) return usual;
    expect(field, is_float(field.json), "a number that float32 holds");
    return json_number_value(field.json);
}

bool nam_flag(nam_field field, int usual) {
    if (!field.json && usual != NAM_REQUIRED) return usual;
    expect(field, json_is_boolean(field.json), "true or false");
    return json_is_true(field.json);
}

int64_t nam_size(nam_field field, int64_t usual) {
    if (!field.json && usual != NAM_REQUIRED) return usual;
    double number = json_number_value(field.json);
    expect(field, number >= 1 && number <= LARGEST_SIZE && number == floor(number), "a whole number from 1 to 65536");
    return (int64_t)number;
}

float *nam_floats(nam_field list, int64_t first, int64_t count) {
    if (first + count > nam_count(list))
        nam_fail(list, "has only %d numbers, and the config needs more", nam_count(list));
    float *numbers = IR_NEW_ARRAY(list.context, float, count);
    for (int64_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(list.json, (size_t)(first + i));
        numbers[i] = (float)(is_float(item) ? json_number_value(item)
                                            : nam_number(nam_item(list, (int)(first + i)), NAM_REQUIRED));
    }
    return numbers;
}
