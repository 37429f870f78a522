/* Mutations that keep a file well formed, so that most inputs get past the parser to the passes. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "tests/fuzz/input.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t length, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t length, size_t capacity, unsigned seed);

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };
enum { MOST_FIELDS = 4096, MOST_DEPTH = 16, MOST_BYTES = 1 << 16, VARINT_BYTES = 10 };

/* Offsets into the input. The tag lies from start to length_start, and the length, if any, from there to value. */
typedef struct {
    size_t start, length_start, value, end;
    int kind, parent;
    bool is_message;
} field;

typedef struct {
    uint8_t *data;
    size_t length, capacity;
    uint64_t random;
    field fields[MOST_FIELDS];
    int count;
} message;

static size_t below(message *m, size_t bound) {
    m->random = m->random * 6364136223846793005u + 1442695040888963407u;
    return (size_t)(m->random >> 33) % bound;
}

static bool read_varint(const uint8_t *data, size_t *at, size_t end, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        *value |= (uint64_t)(data[*at] & 0x7f) << shift;
        if (data[(*at)++] < 0x80) return true;
    }
    return false;
}

static size_t write_varint(uint8_t *data, uint64_t value) {
    size_t length = 0;
    for (; value >= 0x80; value >>= 7) data[length++] = (uint8_t)(value | 0x80);
    data[length] = (uint8_t)value;
    return length + 1;
}

static bool read_field(const uint8_t *data, size_t at, size_t end, field *f) {
    uint64_t tag, number;
    f->start = at;
    if (!read_varint(data, &at, end, &tag) || tag < 8) return false;
    f->kind = (int)(tag & 7);
    f->length_start = f->value = at;
    switch (f->kind) {
    case FIXED32: f->end = at + 4; return f->end <= end;
    case FIXED64: f->end = at + 8; return f->end <= end;
    case VARINT: f->end = at; return read_varint(data, &f->end, end, &number);
    case DELIMITED:
        if (!read_varint(data, &f->value, end, &number) || number > end - f->value) return false;
        f->end = f->value + number;
        return true;
    default: return false;
    }
}

/* Lists the fields at every depth. Whatever parses as a message is taken for one. */
static bool list_fields(message *m, size_t at, size_t end, int parent, int depth) {
    int first = m->count;
    while (at < end && m->count < MOST_FIELDS) {
        int index = m->count++;
        field *f = &m->fields[index];
        if (!read_field(m->data, at, end, f)) {
            m->count = first;
            return false;
        }
        f->parent = parent;
        f->is_message =
            f->kind == DELIMITED && depth < MOST_DEPTH && list_fields(m, f->value, f->end, index, depth + 1);
        at = f->end;
    }
    return true;
}

/* Replaces a stretch of bytes inside the field `owner`, and mends the length of that field and of those around it. */
static void splice(message *m, int owner, size_t start, size_t end, const uint8_t *bytes, size_t length) {
    size_t old_length = m->length;
    if (old_length + length + (size_t)VARINT_BYTES * MOST_DEPTH > m->capacity) return;
    uint8_t number[VARINT_BYTES];
    for (;; owner = m->fields[owner].parent) {
        memmove(m->data + start + length, m->data + end, m->length - end);
        memcpy(m->data + start, bytes, length);
        m->length = m->length + length - (end - start);
        if (owner < 0) return;
        const field *f = &m->fields[owner];
        start = f->length_start;
        end = f->value;
        length = write_varint(number, f->end - f->value + m->length - old_length);
        bytes = number;
    }
}

static uint64_t awkward_number(message *m) {
    static const int64_t edges[] = {255, 65536, INT32_MAX, INT32_MIN, (int64_t)1 << 32, INT64_MAX, INT64_MIN};
    if (below(m, 4) > 0) return (uint64_t)below(m, below(m, 2) ? 8 : 28) - 2;
    return (uint64_t)edges[below(m, sizeof edges / sizeof *edges)];
}

/* Another field with the same tag, to lend its value: a name, an operator, a node or a type. */
static const field *relative(message *m, const field *f) {
    for (int tries = 0; tries < 32; tries++) {
        const field *other = &m->fields[below(m, (size_t)m->count)];
        if (other != f && other->is_message == f->is_message && m->data[other->start] == m->data[f->start])
            return other;
    }
    return f;
}

static void mutate_content(message *m, int index, uint8_t *scratch) {
    const field *f = &m->fields[index];
    size_t length = f->end - f->value;
    memcpy(scratch, m->data + f->value, length);
    if (length > 0 && length % 8 == 0 && below(m, 4) > 0) {
        uint64_t number = awkward_number(m);
        memcpy(scratch + 8 * below(m, length / 8), &number, 8);
    } else if (f->is_message || below(m, 2)) {
        const field *other = relative(m, f);
        length = other->end - other->value;
        memcpy(scratch, m->data + other->value, length);
    } else {
        length = LLVMFuzzerMutate(scratch, length, length + 16);
    }
    splice(m, index, f->value, f->end, scratch, length);
}

static void mutate_field(message *m, int index) {
    uint8_t scratch[MOST_BYTES + 16];
    const field *f = &m->fields[index];
    size_t choice = below(m, 10);
    if (choice < 2) { /* remove it, or repeat it */
        memcpy(scratch, m->data + f->start, f->end - f->start);
        splice(m, f->parent, f->start, choice ? f->start : f->end, scratch, choice * (f->end - f->start));
    } else if (f->kind == VARINT) {
        splice(m, f->parent, f->value, f->end, scratch, write_varint(scratch, awkward_number(m)));
    } else if (f->kind == DELIMITED) {
        mutate_content(m, index, scratch);
    } else {
        m->data[f->end - 1 - below(m, 2)] = (uint8_t)below(m, 256); /* a float's sign or exponent */
    }
}

static void mutate_protocol_buffer(message *m) {
    if (m->length > MOST_BYTES || !list_fields(m, 0, m->length, -1, 0) || m->count == 0) {
        if (m->capacity > 0) m->length = LLVMFuzzerMutate(m->data, m->length, m->capacity);
        return;
    }
    size_t index = below(m, (size_t)m->count);
    if (m->fields[index].is_message) index = below(m, (size_t)m->count); /* numbers and names matter more */
    mutate_field(m, (int)index);
}

/* Nothing moves, so that the offsets stay right. Small words are the counts, indices and options. */
static void mutate_flat_buffer(message *m) {
    uint32_t word, number = (uint32_t)awkward_number(m);
    size_t at, tries = below(m, 8);
    do {
        at = 4 * below(m, m->length / 4);
        memcpy(&word, m->data + at, 4);
    } while (word + 2 > 256 && tries-- > 0);
    if (below(m, 4) > 0) {
        memcpy(m->data + at, &number, 4);
    } else {
        m->data[at + below(m, 4)] = (uint8_t)(below(m, 2) ? number : below(m, 256));
    }
}

/* Gives one `name: value` of a text a number, or the value of another. A zero byte ends the text. */
static void mutate_text(message *m, size_t length) {
    const char *text = (const char *)m->data;
    const char *target = strstr(text + below(m, length), ": "), *lender = strstr(text + below(m, length), ": ");
    if (!target || !lender) return;
    char value[64];
    size_t start = (size_t)(target - text) + 2;
    if (target[2] == lender[2] || below(m, 8) == 0) {
        snprintf(value, sizeof value, "%.*s", (int)strcspn(lender + 2, " \n,}"), lender + 2);
    } else {
        snprintf(value, sizeof value, "%lld", (long long)awkward_number(m));
    }
    splice(m, -1, start, start + strcspn(text + start, " \n,}"), (const uint8_t *)value, strlen(value));
}

/* Changes the words, and leaves the model whole. */
static void mutate_command(message *m) {
    uint8_t words[MOST_BYTES];
    size_t start = strlen(FUZZ_COMMAND), end = fuzz_model_start(m->data, m->length) - 1, length = end - start;
    if (end <= start || length + 32 > sizeof words) return;
    memcpy(words, m->data + start, length);
    length = LLVMFuzzerMutate(words, length, length + 32);
    if (!memchr(words, 0, length)) splice(m, -1, start, end, words, length);
}

static bool has_no_structure(const uint8_t *data, size_t length) {
    return fuzz_starts_with(data, length, FUZZ_TUNING) || fuzz_starts_with(data, length, FUZZ_SOUND) ||
           fuzz_starts_with(data, length, FUZZ_ARRAY) || fuzz_starts_with(data, length, FUZZ_ARCHIVE);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t length, size_t capacity, unsigned seed) {
    message m = {.data = data, .length = length, .capacity = capacity, .random = seed};
    size_t weights = fuzz_weights_start(data, length);
    if (below(&m, 8) == 0 || has_no_structure(data, length)) return LLVMFuzzerMutate(data, length, capacity);
    if (fuzz_starts_with(data, length, FUZZ_COMMAND)) {
        mutate_command(&m);
    } else if (length >= 8 && memcmp(data + 4, "TFL3", 4) == 0) {
        mutate_flat_buffer(&m);
    } else if (length > 0 && length < capacity && data[0] == '{') {
        data[m.length++] = 0;
        mutate_text(&m, length);
        m.length--;
    } else if (weights && below(&m, 5) > 0) {
        mutate_text(&m, weights - 1);
    } else {
        m.data += weights, m.length -= weights, m.capacity -= weights;
        mutate_protocol_buffer(&m);
        m.length += weights;
    }
    return m.length;
}
