#include "frontend/inflate.h"

#include <string.h>

enum { LONGEST_CODE = 15, LITERAL_SYMBOLS = 288, DISTANCE_SYMBOLS = 32, END_OF_BLOCK = 256 };

typedef struct {
    frontend_bytes stream;
    size_t bits_read;
    unsigned char *result;
    size_t written, length;
    bool is_damaged;
} inflater;

/* A canonical Huffman code: how many codes there are of each length, and the symbols in the order of their codes. */
typedef struct {
    int counts[LONGEST_CODE + 1];
    int symbols[LITERAL_SYMBOLS];
} code;

static unsigned read_bits(inflater *self, int count) {
    unsigned number = 0;
    for (int i = 0; i < count; i++, self->bits_read++) {
        self->is_damaged |= self->bits_read / 8 >= self->stream.length;
        if (self->is_damaged) return 0;
        number |= (self->stream.data[self->bits_read / 8] >> self->bits_read % 8 & 1U) << i;
    }
    return number;
}

static void make_code(code *made, const unsigned char *lengths, int count) {
    int filled = 0;
    *made = (code){.counts = {0}};
    for (int length = 1; length <= LONGEST_CODE; length++) {
        for (int symbol = 0; symbol < count; symbol++) {
            if (lengths[symbol] != length) continue;
            made->counts[length]++;
            made->symbols[filled++] = symbol;
        }
    }
}

/* `offset` is the code so far, less the first code of its length. */
static int read_symbol(inflater *self, const code *alphabet) {
    int offset = 0, shorter = 0;
    for (int length = 1; length <= LONGEST_CODE; length++) {
        offset = 2 * offset + (int)read_bits(self, 1);
        if (offset < alphabet->counts[length]) return alphabet->symbols[shorter + offset];
        offset -= alphabet->counts[length];
        shorter += alphabet->counts[length];
    }
    self->is_damaged = true;
    return 0;
}

static void write_byte(inflater *self, unsigned byte) {
    self->is_damaged |= self->written == self->length;
    if (!self->is_damaged) self->result[self->written++] = (unsigned char)byte;
}

/* Lengths and distances are coded alike: each `group` of symbols after the first two has one more extra bit. */
static size_t read_amount(inflater *self, int symbol, int group) {
    if (symbol < 2 * group) return (size_t)symbol;
    int extra = symbol / group - 1;
    return ((size_t)(group + symbol % group) << extra) + read_bits(self, extra);
}

static void read_match(inflater *self, int symbol, const code *distances) {
    enum { SHORTEST = 3, LONGEST = 258, LONGEST_SYMBOL = 285 };
    size_t length = symbol == LONGEST_SYMBOL ? LONGEST : SHORTEST + read_amount(self, symbol - END_OF_BLOCK - 1, 4);
    size_t distance = 1 + read_amount(self, read_symbol(self, distances), 2);
    self->is_damaged |= symbol > LONGEST_SYMBOL || distance > self->written;
    for (; length > 0 && !self->is_damaged; length--) write_byte(self, self->result[self->written - distance]);
}

/* `lengths` has the literals' code lengths, and then the distances'. */
static void read_coded_block(inflater *self, const unsigned char *lengths, int literal_count, int distance_count) {
    code literals, distances;
    make_code(&literals, lengths, literal_count);
    make_code(&distances, lengths + literal_count, distance_count);
    for (int symbol; (symbol = read_symbol(self, &literals)) != END_OF_BLOCK && !self->is_damaged;) {
        if (symbol < END_OF_BLOCK)
            write_byte(self, (unsigned)symbol);
        else
            read_match(self, symbol, &distances);
    }
}

static void read_stored_block(inflater *self) {
    self->bits_read = (self->bits_read + 7) / 8 * 8;
    unsigned length = read_bits(self, 16), complement = read_bits(self, 16);
    self->is_damaged |= (length ^ complement) != 0xffff;
    for (; length > 0 && !self->is_damaged; length--) write_byte(self, read_bits(self, 8));
}

static void read_fixed_block(inflater *self) {
    unsigned char lengths[LITERAL_SYMBOLS + DISTANCE_SYMBOLS];
    for (int i = 0; i < IR_COUNT(lengths); i++)
        lengths[i] = i < 144 ? 8 : i < END_OF_BLOCK ? 9 : i < 280 ? 7 : i < LITERAL_SYMBOLS ? 8 : 5;
    read_coded_block(self, lengths, LITERAL_SYMBOLS, DISTANCE_SYMBOLS);
}

static void read_code_lengths(inflater *self, unsigned char *lengths, int count) {
    enum { REPEAT_LAST = 16, FEW_ZEROS };
    static const int order[] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
    unsigned char own_lengths[IR_COUNT(order)] = {0};
    for (int i = 0, stated = 4 + (int)read_bits(self, 4); i < stated; i++)
        own_lengths[order[i]] = (unsigned char)read_bits(self, 3);
    code alphabet;
    make_code(&alphabet, own_lengths, IR_COUNT(order));
    for (int filled = 0; filled < count && !self->is_damaged;) {
        int symbol = read_symbol(self, &alphabet);
        int repeats = symbol < REPEAT_LAST    ? 1
                      : symbol == REPEAT_LAST ? 3 + (int)read_bits(self, 2)
                      : symbol == FEW_ZEROS   ? 3 + (int)read_bits(self, 3)
                                              : 11 + (int)read_bits(self, 7);
        self->is_damaged |= repeats > count - filled || (symbol == REPEAT_LAST && filled == 0);
        if (self->is_damaged) return;
        int length = symbol < REPEAT_LAST ? symbol : symbol == REPEAT_LAST ? lengths[filled - 1] : 0;
        memset(lengths + filled, length, (size_t)repeats);
        filled += repeats;
    }
}

static void read_dynamic_block(inflater *self) {
    unsigned char lengths[LITERAL_SYMBOLS + DISTANCE_SYMBOLS] = {0};
    int literal_count = END_OF_BLOCK + 1 + (int)read_bits(self, 5);
    int distance_count = 1 + (int)read_bits(self, 5);
    read_code_lengths(self, lengths, literal_count + distance_count);
    read_coded_block(self, lengths, literal_count, distance_count);
}

bool frontend_inflate(frontend_bytes stream, unsigned char *result, size_t length) {
    static void (*const readers[])(inflater *) = {read_stored_block, read_fixed_block, read_dynamic_block};
    inflater self = {.stream = stream, .length = length};
    self.result = result;
    for (bool is_last = false; !is_last && !self.is_damaged;) {
        is_last = read_bits(&self, 1);
        unsigned kind = read_bits(&self, 2);
        if (kind >= (unsigned)IR_COUNT(readers)) return false;
        readers[kind](&self);
    }
    return !self.is_damaged && self.written == length;
}
