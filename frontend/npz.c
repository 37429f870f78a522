/* NumPy's archives: zip files of .npy files, stored or compressed, with or without zip64's records. */
#define ZLIB_CONST
#include <limits.h>
#include <zlib.h>

#include "frontend/arrays.h"
#include "frontend/npy.h"
#include "ir/base/strings.h"

/* Each record's signature and size, and the places of the fields that are read. */
enum { END_SIGNATURE = 0x06054b50, END_SIZE = 22, END_COUNT = 10, END_DIRECTORY = 16 };
enum { LOCATOR_SIGNATURE = 0x07064b50, LOCATOR_SIZE = 20, LOCATOR_END = 8, WIDE_COUNT = 32, WIDE_DIRECTORY = 48 };
enum { ENTRY_SIGNATURE = 0x02014b50, ENTRY_SIZE = 46, ENTRY_METHOD = 10, ENTRY_CHECKSUM = 16, ENTRY_PACKED = 20 };
enum { ENTRY_LENGTH = 24, ENTRY_NAME = 28, ENTRY_EXTRA = 30, ENTRY_COMMENT = 32, ENTRY_MEMBER = 42 };
enum { MEMBER_SIZE = 30, MEMBER_NAME = 26, MEMBER_EXTRA = 28 };
enum { WIDE_FIELDS = 1, STORED = 0, LARGEST_RATIO = 1032 };

typedef struct {
    ir_context *context;
    const char *path;
    frontend_bytes bytes;
} archive;

static _Noreturn void refuse(const archive *self) {
    ir_fail(self->context, "%s is truncated or damaged, or is not a NumPy archive\n  write it with numpy.savez",
            self->path);
}

static frontend_bytes span_at(const archive *self, uint64_t place, uint64_t length) {
    if (place > self->bytes.length || length > self->bytes.length - place) refuse(self);
    return (frontend_bytes){self->bytes.data + place, (size_t)length};
}

static uint64_t number_at(const archive *self, uint64_t place, size_t width) {
    const unsigned char *data = span_at(self, place, width).data;
    uint64_t number = 0;
    while (width > 0) number = number << 8 | data[--width];
    return number;
}

static size_t find_end_record(const archive *self) {
    for (size_t back = END_SIZE; back <= self->bytes.length && back <= END_SIZE + UINT16_MAX; back++)
        if (number_at(self, self->bytes.length - back, 4) == END_SIGNATURE) return self->bytes.length - back;
    refuse(self);
}

/* Returns the place of the first entry. */
static uint64_t find_directory(const archive *self, uint64_t *count) {
    size_t end = find_end_record(self);
    bool is_wide = end >= LOCATOR_SIZE && number_at(self, end - LOCATOR_SIZE, 4) == LOCATOR_SIGNATURE;
    uint64_t wide_end = is_wide ? number_at(self, end - LOCATOR_SIZE + LOCATOR_END, 8) : 0;
    *count = is_wide ? number_at(self, wide_end + WIDE_COUNT, 8) : number_at(self, end + END_COUNT, 2);
    return is_wide ? number_at(self, wide_end + WIDE_DIRECTORY, 8) : number_at(self, end + END_DIRECTORY, 4);
}

/* Where an entry's zip64 numbers start, among its extra fields. Beyond the file if it has none. */
static uint64_t find_wide_fields(const archive *self, uint64_t entry) {
    uint64_t field = entry + ENTRY_SIZE + number_at(self, entry + ENTRY_NAME, 2);
    for (uint64_t end = field + number_at(self, entry + ENTRY_EXTRA, 2); field + 4 <= end;
         field += 4 + number_at(self, field + 2, 2))
        if (number_at(self, field, 2) == WIDE_FIELDS) return field + 4;
    return self->bytes.length;
}

/* A field that is all ones stands for the next of the zip64 numbers. */
static uint64_t take_field(const archive *self, uint64_t place, uint64_t *wide) {
    uint64_t number = number_at(self, place, 4);
    if (number != UINT32_MAX) return number;
    *wide += 8;
    return number_at(self, *wide - 8, 8);
}

/* zlib counts in 32 bits, so it is fed by pieces. */
static uInt take_piece(size_t *left) {
    uInt piece = *left < UINT_MAX ? (uInt)*left : UINT_MAX;
    *left -= piece;
    return piece;
}

static unsigned char *unpack(const archive *self, frontend_bytes packed, size_t length) {
    unsigned char *content = ir_allocate(self->context, length, 1);
    z_stream stream = {.next_in = packed.data, .next_out = content};
    int status = inflateInit2(&stream, -MAX_WBITS);
    while (status == Z_OK) {
        if (!stream.avail_in) stream.avail_in = take_piece(&packed.length);
        if (!stream.avail_out) stream.avail_out = take_piece(&length);
        status = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    if (status == Z_MEM_ERROR) ir_fail_memory(self->context);
    if (status != Z_STREAM_END || stream.avail_out || length) refuse(self);
    return content;
}

static ir_tensor read_member(const archive *self, uint64_t entry, const char *label, const char *name) {
    uint64_t wide = find_wide_fields(self, entry);
    uint64_t length = take_field(self, entry + ENTRY_LENGTH, &wide);
    uint64_t packed_length = take_field(self, entry + ENTRY_PACKED, &wide);
    uint64_t member = take_field(self, entry + ENTRY_MEMBER, &wide), method = number_at(self, entry + ENTRY_METHOD, 2);
    uint64_t start =
        member + MEMBER_SIZE + number_at(self, member + MEMBER_NAME, 2) + number_at(self, member + MEMBER_EXTRA, 2);
    frontend_bytes content = span_at(self, start, packed_length);
    unsigned char *unpacked = NULL;
    if (method != STORED) {
        if (method != Z_DEFLATED || length / LARGEST_RATIO > content.length || length > SIZE_MAX) refuse(self);
        unpacked = unpack(self, content, (size_t)length);
        content = (frontend_bytes){unpacked, (size_t)length};
    }
    if (crc32_z(0, content.data, content.length) != number_at(self, entry + ENTRY_CHECKSUM, 4)) refuse(self);
    ir_tensor tensor = npy_parse_if_numbers(self->context, label, name, content);
    if (unpacked) ir_release(self->context, unpacked, content.length);
    return tensor;
}

/* An archiver may have added files of its own, such as macOS's ._x.npy. */
static void read_entry(const archive *self, uint64_t entry, frontend_bytes file_name, frontend_arrays *arrays) {
    char *name = ir_format(self->context, "%.*s", (int)file_name.length, (const char *)file_name.data);
    if (!ir_ends_with(name, ".npy") || ir_starts_with(name, "__MACOSX/")) return;
    *strrchr(name, '.') = '\0';
    const char *label = ir_format(self->context, "\"%s\" in %s", name, self->path);
    frontend_array array = {label, name, .tensor = read_member(self, entry, label, name)};
    if (array.tensor.data) IR_PUSH(self->context, *arrays, array);
}

void npz_read(ir_context *context, const char *path, frontend_arrays *arrays) {
    archive self = {context, path, frontend_map_file(context, path, path)};
    for (uint64_t left, entry = find_directory(&self, &left); left > 0; left--) {
        if (number_at(&self, entry, 4) != ENTRY_SIGNATURE) refuse(&self);
        frontend_bytes file_name = span_at(&self, entry + ENTRY_SIZE, number_at(&self, entry + ENTRY_NAME, 2));
        read_entry(&self, entry, file_name, arrays);
        entry += ENTRY_SIZE + file_name.length + number_at(&self, entry + ENTRY_EXTRA, 2) +
                 number_at(&self, entry + ENTRY_COMMENT, 2);
    }
}
