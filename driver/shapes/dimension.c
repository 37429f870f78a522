#include "driver/shapes/dimension.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ir/base/limits.h"
#include "ir/base/strings.h"
#include "ir/size/parse.h"
#include "ir/type.h"

/* Moves past a number, if there is one. */
static bool take_number(const char **text, int64_t *number) {
    if (!isdigit((unsigned char)**text)) return false;
    char *end;
    *number = strtoll(*text, &end, 10);
    *text = end;
    return true;
}

static bool take_mark(const char **text, const char *mark) {
    if (!ir_starts_with(*text, mark)) return false;
    *text += strlen(mark);
    return true;
}

static bool parse_numbers(driver_dimension *dimension) {
    const char *next = dimension->text;
    if (!take_number(&next, &dimension->low)) return false;
    dimension->high = dimension->low;
    if (!take_mark(&next, "..")) return !*next;
    dimension->kind = DIMENSION_RANGE;
    if (!take_number(&next, &dimension->high)) return false;
    return (!take_mark(&next, "/") || take_number(&next, &dimension->step)) && !*next;
}

static bool note_name(void *has_name, const char *name, ir_size *size) {
    *(bool *)has_name = true;
    *size = size_of(1);
    return !strstr(name, "..");
}

static bool is_expression(ir_context *context, const char *text) {
    bool has_name = false;
    ir_size ignored;
    const char *end = size_parse(&(size_names){context, note_name, &has_name}, text, &ignored);
    return end && !*end && has_name;
}

driver_dimension driver_parse_dimension(ir_context *context, const char *flag, const char *text) {
    const char *colon = strrchr(text, ':');
    driver_dimension dimension = {flag, .text = colon ? colon + 1 : text, .step = 1};
    if (colon && colon != text) dimension.name = ir_format(context, "%.*s", (int)(colon - text), text);
    dimension.text += strspn(dimension.text, " ");
    if (!parse_numbers(&dimension)) {
        if (!is_expression(context, dimension.text))
            ir_fail_usage(
                context,
                "%s: \"%s\" is not a size\n"
                "  write a number (224), a range (32..640, 32..640/32 or width:32..640), or a sum (width+1),\n"
                "  with commas between the dimensions of a shape",
                flag, text);
        return (driver_dimension){flag, dimension.name, dimension.text, .kind = DIMENSION_DERIVED};
    }
    if (dimension.high > IR_MAX_TENSOR_BYTES || dimension.step > IR_MAX_TENSOR_BYTES)
        ir_fail_usage(context, "%s: %s is over the limit of %" PRId64 " GiB for a tensor", flag, text,
                      IR_MAX_TENSOR_BYTES >> 30);
    if (dimension.low > dimension.high) ir_fail_usage(context, "%s: the range %s ends before it starts", flag, text);
    if (dimension.step == 0) ir_fail_usage(context, "%s: the range %s has a step of 0", flag, text);
    int64_t excess = (dimension.high - dimension.low) % dimension.step;
    dimension.high -= excess;
    if (excess) ir_note(context, "%s: the steps of %s end at %" PRId64, flag, text, dimension.high);
    return dimension;
}

/* A comma inside parentheses does not end an item. */
static int item_length(const char *text) {
    int length = 0;
    for (int depth = 0; text[length] && (depth > 0 || text[length] != ','); length++)
        depth += (text[length] == '(') - (text[length] == ')');
    return length;
}

int driver_parse_shape(ir_context *context, const char *flag, const char *text, driver_dimension *dims) {
    if (!*text) return 0;
    for (int rank = 0; rank < IR_MAX_RANK; text++) {
        int length = item_length(text);
        dims[rank++] = driver_parse_dimension(context, flag, ir_format(context, "%.*s", length, text));
        text += length;
        if (!*text) return rank;
    }
    ir_fail_usage(context, "%s: the rank is over the limit of %d", flag, IR_MAX_RANK);
}

bool driver_same_extent(const driver_dimension *a, const driver_dimension *b) {
    if (a->kind != b->kind) return false;
    if (a->kind == DIMENSION_DERIVED) return strcmp(a->text, b->text) == 0;
    return a->low == b->low && a->high == b->high && a->step == b->step;
}
