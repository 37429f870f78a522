#include "driver/shapes/dimension.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ir/base/limits.h"
#include "ir/base/numbers.h"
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

static void insert_in_order(ir_context *context, driver_dimension *dimension, int64_t number) {
    int place = 0;
    while (place < dimension->listed.count && dimension->listed.items[place] < number) place++;
    if (place < dimension->listed.count && dimension->listed.items[place] == number) return;
    IR_PUSH(context, dimension->listed, number);
    int64_t *items = dimension->listed.items;
    memmove(items + place + 1, items + place, (size_t)(dimension->listed.count - 1 - place) * sizeof *items);
    items[place] = number;
}

/* A list is the range with the longest step that holds all of it. */
static bool parse_list(ir_context *context, driver_dimension *dimension) {
    const char *next = dimension->text;
    do {
        int64_t number;
        if (!take_number(&next, &number)) return false;
        insert_in_order(context, dimension, number);
    } while (take_mark(&next, "|"));
    dimension->kind = DIMENSION_RANGE;
    dimension->low = dimension->listed.items[0];
    dimension->high = dimension->listed.items[dimension->listed.count - 1];
    dimension->step = ir_max(dimension->high - dimension->low, 1);
    for (int i = 1; i < dimension->listed.count; i++)
        dimension->step = ir_common_factor(dimension->step, dimension->listed.items[i] - dimension->low);
    return !*next;
}

static bool parse_numbers(ir_context *context, driver_dimension *dimension) {
    if (strchr(dimension->text, '|')) return parse_list(context, dimension);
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
    if (!parse_numbers(context, &dimension)) {
        if (!is_expression(context, dimension.text))
            ir_fail_usage(
                context,
                "%s: \"%s\" is not a size\n"
                "  write a number (224), a range (32..640, 32..640/32 or width:32..640), a list (224|320|640)\n"
                "  or a sum (width+1), with commas between the dimensions of a shape",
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
    if (a->listed.count != b->listed.count) return false;
    for (int i = 0; i < a->listed.count; i++)
        if (a->listed.items[i] != b->listed.items[i]) return false;
    return a->low == b->low && a->high == b->high && a->step == b->step;
}
