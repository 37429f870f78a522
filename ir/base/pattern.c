#include "ir/base/pattern.h"

#include <string.h>

const char *ir_match_pattern(ir_context *context, const char *pattern, const char *name) {
    const char *star = strchr(pattern, '*');
    if (!star) return strcmp(pattern, name) == 0 ? "" : NULL;
    size_t before = (size_t)(star - pattern), after = strlen(star + 1), length = strlen(name);
    if (length < before + after || strncmp(name, pattern, before) != 0 || strcmp(name + length - after, star + 1) != 0)
        return NULL;
    return ir_format(context, "%.*s", (int)(length - before - after), name + before);
}

const char *ir_fill_pattern(ir_context *context, const char *pattern, const char *part) {
    const char *star = strchr(pattern, '*');
    return star ? ir_format(context, "%.*s%s%s", (int)(star - pattern), pattern, part, star + 1) : pattern;
}
