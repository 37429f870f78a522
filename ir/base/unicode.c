#include "ir/base/unicode.h"

#include <string.h>

#include "ir/base/system.h"

int ir_decode_utf8(const char *text, uint32_t *code) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8) return bytes[0] < 0x80;
    int length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    return *code >= smallest[length] && *code <= 0x10ffff && (*code < 0xd800 || *code > 0xdfff) ? length : 0;
}

bool ir_is_utf16(const void *data, size_t length) {
    return length >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0);
}

static char *utf8_of_utf16(ir_context *context, const void *data, size_t *length) {
    char *text = ir_allocate(context, *length / 2 * 3 + 1, 1);
    return system_utf8_of_utf16(context, data, length, text) ? text : NULL;
}

char *ir_utf8_of_file(ir_context *context, const void *data, size_t *length) {
    if (ir_is_utf16(data, *length)) return utf8_of_utf16(context, data, length);
    size_t mark = *length >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    *length -= mark;
    return memcpy(ir_allocate(context, *length + 1, 1), (const char *)data + mark, *length);
}
