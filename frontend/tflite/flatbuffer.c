#include "frontend/tflite/flatbuffer.h"

#include <limits.h>
#include <string.h>

#include "ir/base/limits.h"

enum { LONGEST_TEXT = 1024 };

static _Noreturn void fail_damaged(const flat_file *file) {
    ir_fail(file->context, "the file is cut short or damaged: it points outside itself\n  download or export it again");
}

const uint8_t *flat_bytes(const flat_file *file, uint64_t place, uint64_t count) {
    if (place > file->bytes.length || count > file->bytes.length - place) fail_damaged(file);
    return file->bytes.data + place;
}

uint64_t flat_unsigned_at(const flat_file *file, size_t place, size_t width) {
    uint64_t number = 0;
    if (width == 0 || width > sizeof number) fail_damaged(file);
    memcpy(&number, flat_bytes(file, place, width), width);
    return number;
}

int64_t flat_signed_at(const flat_file *file, size_t place, size_t width) {
    uint64_t number = flat_unsigned_at(file, place, width), sign = (uint64_t)1 << (8 * width - 1);
    return (int64_t)((number ^ sign) - sign);
}

double flat_float_at(const flat_file *file, size_t place, size_t width) {
    float single;
    double wide;
    if (width != sizeof single && width != sizeof wide) fail_damaged(file);
    memcpy(width == sizeof single ? (void *)&single : (void *)&wide, flat_bytes(file, place, width), width);
    return width == sizeof single ? single : wide;
}

/* Offsets only point forwards, so no chain of them has a cycle. */
static size_t follow(const flat_file *file, size_t place) {
    uint64_t target = place + flat_unsigned_at(file, place, 4);
    flat_bytes(file, target, 4);
    return (size_t)target;
}

flat_table flat_root(const flat_file *file) {
    return (flat_table){file, follow(file, 0)};
}

/* 0 if it is absent. */
static size_t place_of(flat_table table, int field) {
    if (!table.place) return 0;
    uint64_t directory = table.place - (uint64_t)flat_signed_at(table.file, table.place, 4);
    flat_bytes(table.file, directory, 4);
    size_t entry = 4 + 2 * (size_t)field;
    if (entry + 2 > flat_unsigned_at(table.file, (size_t)directory, 2)) return 0;
    size_t offset = (size_t)flat_unsigned_at(table.file, (size_t)directory + entry, 2);
    return offset ? table.place + offset : 0;
}

bool flat_has(flat_table table, int field) {
    return place_of(table, field) != 0;
}

int64_t flat_integer(flat_table table, int field, size_t width) {
    size_t place = place_of(table, field);
    return place ? flat_signed_at(table.file, place, width) : 0;
}

double flat_float(flat_table table, int field) {
    size_t place = place_of(table, field);
    return place ? flat_float_at(table.file, place, sizeof(float)) : 0;
}

flat_table flat_child(flat_table table, int field) {
    size_t place = place_of(table, field);
    return (flat_table){table.file, place ? follow(table.file, place) : 0};
}

flat_vector flat_list(flat_table table, int field, size_t width) {
    size_t start = flat_child(table, field).place;
    uint64_t count = start ? flat_unsigned_at(table.file, start, 4) : 0;
    if (count > INT_MAX) fail_damaged(table.file);
    flat_bytes(table.file, start + 4, count * width);
    return (flat_vector){table.file, start + 4, width, (int)count};
}

/* Ends early at a NUL. */
static const char *text_at(const flat_file *file, size_t place, uint64_t length) {
    int kept = length < LONGEST_TEXT ? (int)length : LONGEST_TEXT;
    return ir_format(file->context, "%.*s", kept, (const char *)flat_bytes(file, place, length));
}

const char *flat_text(flat_table table, int field) {
    flat_vector letters = flat_list(table, field, 1);
    return text_at(table.file, letters.place, (uint64_t)letters.count);
}

static size_t place_of_item(flat_vector vector, int64_t index) {
    if (index < 0 || index >= vector.count) fail_damaged(vector.file);
    return vector.place + (size_t)index * vector.width;
}

int64_t flat_integer_item(flat_vector vector, int64_t index) {
    return flat_signed_at(vector.file, place_of_item(vector, index), vector.width);
}

double flat_float_item(flat_vector vector, int64_t index) {
    return flat_float_at(vector.file, place_of_item(vector, index), vector.width);
}

flat_table flat_table_item(flat_vector vector, int64_t index) {
    return (flat_table){vector.file, follow(vector.file, place_of_item(vector, index))};
}

/* In FlexBuffers, offsets point backwards, and a type byte also gives the width of what its value points to. */
enum { FLEX_INT = 1, FLEX_UINT = 2, FLEX_FLOAT = 3, FLEX_STRING = 5, FLEX_MAP = 9, FLEX_BOOL = 26 };

static size_t follow_back(const flat_file *file, size_t place, size_t width) {
    uint64_t offset = flat_unsigned_at(file, place, width);
    if (offset > place) fail_damaged(file);
    return place - (size_t)offset;
}

static void read_flexible_value(ir_node *node, const char *name, const flat_file *file, size_t place, size_t width,
                                unsigned type) {
    ir_context *context = file->context;
    if (type >> 2 == FLEX_INT) {
        ir_set_attribute(context, node, ir_int_attribute(context, name, flat_signed_at(file, place, width)));
    } else if (type >> 2 == FLEX_UINT || type >> 2 == FLEX_BOOL) {
        ir_set_attribute(context, node, ir_int_attribute(context, name, (int64_t)flat_unsigned_at(file, place, width)));
    } else if (type >> 2 == FLEX_FLOAT) {
        ir_set_attribute(context, node, ir_float_attribute(context, name, flat_float_at(file, place, width)));
    } else if (type >> 2 == FLEX_STRING) {
        size_t start = follow_back(file, place, width), length_width = (size_t)1 << (type & 3);
        const char *text = text_at(file, start, flat_unsigned_at(file, start - length_width, length_width));
        ir_set_attribute(context, node, ir_string_attribute(context, name, text));
    }
}

bool flat_read_flexible_map(ir_node *node, flat_vector bytes) {
    size_t length = (size_t)bytes.count;
    const flat_file own = {bytes.file->context, {bytes.file->bytes.data + bytes.place, length}}, *file = &own;
    if (length < 3 || own.bytes.data[length - 2] >> 2 != FLEX_MAP) return false;
    size_t root_width = own.bytes.data[length - 1], width = (size_t)1 << (own.bytes.data[length - 2] & 3);
    size_t values = follow_back(file, length - 2 - root_width, root_width);
    uint64_t count = flat_unsigned_at(file, values - width, width);
    size_t keys = follow_back(file, values - 3 * width, width);
    size_t key_width = (size_t)flat_unsigned_at(file, values - 2 * width, width);
    if (count > IR_MAX_ATTRIBUTES) fail_damaged(file);
    for (size_t i = 0; i < count; i++) {
        size_t key = follow_back(file, keys + i * key_width, key_width);
        unsigned type = (unsigned)flat_unsigned_at(file, values + (size_t)count * width + i, 1);
        read_flexible_value(node, text_at(file, key, length - key), file, values + i * width, width, type);
    }
    return true;
}
