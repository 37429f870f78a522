/* NumPy's archives: zip files of .npy files, stored or compressed. */
#include <string.h>

#include "frontend/arrays.h"
#include "frontend/inflate.h"
#include "frontend/npy.h"

/* Each record's signature and size, and the places of the fields that are read. */
enum { END_SIGNATURE = 0x06054b50, END_SIZE = 22, END_COUNT = 10, END_DIRECTORY = 16 };
enum { ENTRY_SIGNATURE = 0x02014b50, ENTRY_SIZE = 46, ENTRY_METHOD = 10, ENTRY_CHECKSUM = 16, ENTRY_PACKED = 20 };
enum { ENTRY_LENGTH = 24, ENTRY_NAME = 28, ENTRY_EXTRA = 30, ENTRY_COMMENT = 32, ENTRY_MEMBER = 42 };
enum { MEMBER_SIZE = 30, MEMBER_NAME = 26, MEMBER_EXTRA = 28 };
enum { STORED = 0, DEFLATED = 8, LARGEST_RATIO = 1032 };

typedef struct {
    ir_context *context;
    const char *path;
    frontend_bytes bytes;
} archive;

static _Noreturn void refuse(const archive *self) {
    ir_fail(self->context,
            "%s is truncated or damaged, or is not a NumPy archive under 2 GiB\n  write it with numpy.savez",
            self->path);
}

static frontend_bytes span_at(const archive *self, size_t place, size_t length) {
    if (place > self->bytes.length || length > self->bytes.length - place) refuse(self);
    return (frontend_bytes){self->bytes.data + place, length};
}

static size_t number_at(const archive *self, size_t place, size_t width) {
    const unsigned char *data = span_at(self, place, width).data;
    size_t number = 0;
    while (width > 0) number = number << 8 | data[--width];
    return number;
}

static size_t find_end_record(const archive *self) {
    for (size_t back = END_SIZE; back <= self->bytes.length && back <= END_SIZE + UINT16_MAX; back++)
        if (number_at(self, self->bytes.length - back, 4) == END_SIGNATURE) return self->bytes.length - back;
    refuse(self);
}

static uint32_t checksum_of(frontend_bytes bytes) {
    uint32_t table[256], sum = UINT32_MAX;
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++) table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
    }
    for (size_t i = 0; i < bytes.length; i++) sum = sum >> 8 ^ table[(sum ^ bytes.data[i]) & 0xff];
    return ~sum;
}

static ir_tensor read_member(const archive *self, size_t entry, const char *label) {
    size_t member = number_at(self, entry + ENTRY_MEMBER, 4), length = number_at(self, entry + ENTRY_LENGTH, 4);
    size_t start =
        member + MEMBER_SIZE + number_at(self, member + MEMBER_NAME, 2) + number_at(self, member + MEMBER_EXTRA, 2);
    size_t method = number_at(self, entry + ENTRY_METHOD, 2);
    frontend_bytes content = span_at(self, start, number_at(self, entry + ENTRY_PACKED, 4));
    unsigned char *unpacked = NULL;
    if (method != STORED) {
        if (method != DEFLATED || length / LARGEST_RATIO > content.length) refuse(self);
        unpacked = ir_allocate(self->context, length, 1);
        if (!frontend_inflate(content, unpacked, length)) refuse(self);
        content = (frontend_bytes){unpacked, length};
    }
    if (checksum_of(content) != number_at(self, entry + ENTRY_CHECKSUM, 4)) refuse(self);
    ir_tensor tensor = npy_parse(self->context, label, content);
    if (unpacked) ir_release(self->context, unpacked, length);
    return tensor;
}

void npz_read(ir_context *context, const char *path, frontend_arrays *arrays) {
    static const char extension[] = ".npy";
    archive self = {context, path, frontend_map_file(context, path, path)};
    size_t end = find_end_record(&self), entry = number_at(&self, end + END_DIRECTORY, 4);
    for (size_t left = number_at(&self, end + END_COUNT, 2); left > 0; left--) {
        frontend_bytes file_name = span_at(&self, entry + ENTRY_SIZE, number_at(&self, entry + ENTRY_NAME, 2));
        if (number_at(&self, entry, 4) != ENTRY_SIGNATURE || file_name.length < strlen(extension)) refuse(&self);
        const char *name =
            ir_format(context, "%.*s", (int)(file_name.length - strlen(extension)), (const char *)file_name.data);
        const char *label = ir_format(context, "\"%s\" in %s", name, path);
        frontend_array array = {label, name, .tensor = read_member(&self, entry, label)};
        IR_PUSH(context, *arrays, array);
        entry += ENTRY_SIZE + file_name.length + number_at(&self, entry + ENTRY_EXTRA, 2) +
                 number_at(&self, entry + ENTRY_COMMENT, 2);
    }
}
