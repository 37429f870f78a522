#include "emit/weights.h"

#include <inttypes.h>
#include <string.h>

#include "ir/base/map.h"
#include "ir/base/numbers.h"

enum {
    CACHE_LINE = 64,
    WIDEST_ELEMENT = 8,
    /* At four characters a byte, a row's text fits one page of gcc's collector. Longer rows leave it larger blocks,
     * which it then searches through whenever it wants a page: minutes, for 100 MB of weights. */
    LONGEST_ROW = 1000,
};

typedef struct {
    const void *data;
    size_t bytes;
    int64_t offset;
} piece;

struct emit_weights {
    ir_context *context;
    IR_LIST(piece *) pieces;
    ir_map by_content;
    bool has_fingerprint;
    uint64_t hash;
    int64_t bytes;
};

emit_weights *emit_weights_create(ir_context *context, emit_weights_mode mode) {
    emit_weights *weights = IR_NEW(context, emit_weights);
    weights->context = weights->by_content.context = context;
    weights->has_fingerprint = mode != EMIT_WEIGHTS_EMBED;
    weights->bytes = weights->has_fingerprint ? EMIT_FINGERPRINT_LENGTH : 0;
    return weights;
}

int64_t emit_weights_add(emit_weights *weights, const void *data, size_t bytes) {
    if (!bytes) return 0;
    void **slot = ir_map_slot(&weights->by_content, data, bytes);
    if (*slot) return ((const piece *)*slot)->offset;
    int64_t alignment = bytes < CACHE_LINE ? WIDEST_ELEMENT : CACHE_LINE;
    piece *added = *slot = IR_NEW(weights->context, piece);
    *added = (piece){data, bytes, ir_round_up(weights->bytes, alignment)};
    IR_PUSH(weights->context, weights->pieces, added);
    weights->bytes = added->offset + (int64_t)bytes;
    if (weights->has_fingerprint) weights->hash = ir_hash(weights->hash, data, bytes);
    return added->offset;
}

int64_t emit_weights_bytes(const emit_weights *weights) {
    return weights->bytes;
}

const char *emit_weights_fingerprint(const emit_weights *weights) {
    return ir_format(weights->context, "aotc%016" PRIx64, weights->hash);
}

void emit_weights_write_binary(const emit_weights *weights, emit_sink sink) {
    static const char padding[CACHE_LINE];
    int64_t written = 0;
    if (weights->has_fingerprint) {
        sink.write(sink.user, emit_weights_fingerprint(weights), EMIT_FINGERPRINT_LENGTH);
        written = EMIT_FINGERPRINT_LENGTH;
    }
    for (int i = 0; i < weights->pieces.count; i++) {
        const piece *next = weights->pieces.items[i];
        sink.write(sink.user, padding, (size_t)(next->offset - written));
        sink.write(sink.user, next->data, next->bytes);
        written = next->offset + (int64_t)next->bytes;
    }
}

/* The rows are of even length, so that the last one wastes next to nothing. */
emit_rows emit_weights_rows(const emit_weights *weights) {
    if (!weights->bytes) return (emit_rows){1, 1};
    int64_t count = ir_divide_up(weights->bytes, LONGEST_ROW);
    return (emit_rows){count, ir_divide_up(weights->bytes, count)};
}

/* How a byte is written in a string literal. */
typedef struct {
    char text[4];
    unsigned char length;
} spelling;

typedef struct {
    emit_sink sink;
    spelling spellings[2][256]; /* before any other character, and before a digit */
    const char *closing;
    size_t row_length, filled;
    unsigned char row[LONGEST_ROW + 1];
    char line[4 * LONGEST_ROW + 16];
} row_writer;

static spelling spell(int byte, bool before_digit) {
    if (byte == '"' || byte == '\\' || byte == '?') return (spelling){{'\\', (char)byte}, 2};
    if (byte >= ' ' && byte <= '~') return (spelling){{(char)byte}, 1};
    spelling octal = {{'\\'}, 1};
    for (int shift = 6; shift >= 0; shift -= 3)
        if (before_digit || shift == 0 || byte >> shift) octal.text[octal.length++] = (char)('0' + (byte >> shift & 7));
    return octal;
}

static void flush_row(row_writer *writer) {
    static const char opening[] = "    \"";
    char *end = writer->line;
    memcpy(end, opening, sizeof opening);
    end += strlen(opening);
    writer->row[writer->filled] = 0;
    for (size_t i = 0; i < writer->filled; i++) {
        bool before_digit = (unsigned)(writer->row[i + 1] - '0') < 10;
        const spelling *next = &writer->spellings[before_digit][writer->row[i]];
        memcpy(end, next->text, sizeof next->text);
        end += next->length;
    }
    writer->sink.write(writer->sink.user, writer->line, (size_t)(end - writer->line));
    writer->sink.write(writer->sink.user, writer->closing, strlen(writer->closing));
    writer->filled = 0;
}

static void fill_rows(void *user, const void *data, size_t bytes) {
    row_writer *writer = user;
    for (const char *next = data; bytes;) {
        size_t room = writer->row_length - writer->filled, taken = bytes < room ? bytes : room;
        memcpy(writer->row + writer->filled, next, taken);
        writer->filled += taken;
        next += taken;
        bytes -= taken;
        if (taken == room) flush_row(writer);
    }
}

void emit_weights_write_rows(const emit_weights *weights, const char *row_end, emit_sink sink) {
    row_writer *writer = IR_NEW(weights->context, row_writer);
    writer->sink = sink;
    writer->closing = ir_format(weights->context, "\" %s\n", row_end);
    writer->row_length = (size_t)emit_weights_rows(weights).length;
    for (int byte = 0; byte < 256; byte++) {
        writer->spellings[0][byte] = spell(byte, false);
        writer->spellings[1][byte] = spell(byte, true);
    }
    emit_weights_write_binary(weights, (emit_sink){fill_rows, writer});
    if (writer->filled || !weights->bytes) flush_row(writer);
}
