/* From a flag's text to its field, for each kind of value. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "driver/options/flags.h"

void driver_read_switch(ir_context *context, const driver_flag *flag, const char *value, void *field) {
    if (value) ir_fail_usage(context, "%s takes no value", flag->name);
    *(bool *)field = true;
}

void driver_read_text(ir_context *context, const driver_flag *flag, const char *value, void *field) {
    if (!*value) ir_fail_usage(context, "%s needs a value: %s %s", flag->name, flag->name, flag->value);
    *(const char **)field = value;
}

void driver_read_count(ir_context *context, const driver_flag *flag, const char *value, void *field) {
    char *end;
    errno = 0;
    long long count = strtoll(value, &end, 10);
    if (errno || *end || count < 1)
        ir_fail_usage(context, "%s: \"%s\" is not a whole number above 0", flag->name, value);
    *(int64_t *)field = count;
}

void driver_read_number(ir_context *context, const driver_flag *flag, const char *value, void *field) {
    char *end;
    double number = strtod(value, &end);
    if (*end || !(number > 0) || !isfinite(number))
        ir_fail_usage(context, "%s: \"%s\" is not a number above 0", flag->name, value);
    *(double *)field = number;
}

void driver_read_choice(ir_context *context, const driver_flag *flag, const char *value, void *field) {
    int index = 0;
    for (const char *word = flag->value; *word; word += *word == '|', index++) {
        size_t length = strcspn(word, "|");
        if (length == strlen(value) && strncmp(word, value, length) == 0) {
            *(int *)field = index;
            return;
        }
        word += length;
    }
    ir_fail_usage(context, "%s: \"%s\" is not one of %s", flag->name, value, flag->value);
}

typedef IR_LIST(const char *) text_list;

void driver_read_item(ir_context *context, const driver_flag *flag, const char *value, void *field) {
    text_list list;
    memcpy(&list, field, sizeof list); /* each IR_LIST is a type of its own */
    const char *item;
    driver_read_text(context, flag, value, &item);
    for (int i = 0; i < list.count; i++)
        if (strcmp(list.items[i], item) == 0) return;
    IR_PUSH(context, list, item);
    memcpy(field, &list, sizeof list);
}

/* A name can hold any character, so the split is at the last `=`. */
void driver_read_setting(ir_context *context, const driver_flag *flag, const char *value, void *field) {
    driver_settings *settings = field;
    const char *equals = strrchr(value, '=');
    if (!equals)
        ir_fail_usage(context, "%s %s: there is no \"=\"\n  write %s %s", flag->name, value, flag->name, flag->value);
    driver_setting setting = {ir_format(context, "%.*s", (int)(equals - value), value), equals + 1};
    for (int i = 0; i < settings->count; i++) {
        if (strcmp(settings->items[i].name, setting.name) != 0) continue;
        if (strcmp(settings->items[i].value, setting.value) == 0) return;
        ir_fail_usage(context, "%s gives \"%s\" two values: %s and %s", flag->name, setting.name,
                      settings->items[i].value, setting.value);
    }
    IR_PUSH(context, *settings, setting);
}
