#include "emit/names.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "ir/base/buffer.h"
#include "ir/base/strings.h"
#include "ir/base/unicode.h"

/* Generated headers depend on this list: a word that is added to it renames a field in somebody's program. */
static const char reserved_words[] =
    /* fields that flags add */
    " state pool weights"
    /* C */
    " alignas alignof asm auto bool break case char const constexpr continue default do double else enum extern false"
    " float for goto if inline int long nullptr register restrict return short signed sizeof static static_assert"
    " struct switch thread_local true typedef typeof typeof_unqual union unsigned void volatile while _Alignas _Alignof"
    " _Atomic _BitInt _Bool _Complex _Decimal32 _Decimal64 _Decimal128 _Float16 _Float32 _Float32x _Float64 _Float64x"
    " _Float128 _Generic _Imaginary _Nonnull _Noreturn _Nullable _Pragma _Static_assert _Thread_local"
    /* C++ */
    " and and_eq bitand bitor catch char8_t char16_t char32_t class co_await co_return co_yield compl concept"
    " const_cast consteval constinit decltype delete dynamic_cast explicit export friend mutable namespace new noexcept"
    " not not_eq operator or or_eq private protected public reinterpret_cast requires static_cast template this throw"
    " try typeid typename using virtual wchar_t xor xor_eq"
    /* the types of fields */
    " int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t size_t ptrdiff_t"
    /* macros of the standard library */
    " assert complex errno imaginary math_errhandling noreturn offsetof stderr stdin stdout BUFSIZ EDOM EOF ERANGE"
    " HUGE HUGE_VAL HUGE_VALF HUGE_VALL I INFINITY M_E M_LN2 M_LN10 M_LOG2E M_LOG10E M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI"
    " M_SQRT2 M_SQRT1_2 MAXFLOAT NAN NDEBUG NULL"
    /* macros of platforms */
    " cdecl far hyper i386 interface linux max min mips near pascal small sparc sun unix BIG_ENDIAN BYTE_ORDER CONST"
    " DEBUG DELETE DOMAIN ERROR FALSE FAR IN LITTLE_ENDIAN MAX MIN NEAR OPTIONAL OUT OVERFLOW TRUE UNDERFLOW VOID WIN32"
    " _LP64 _WIN32 _WIN64 ";

/* Families of macros in the headers that generated code includes. */
static const char *const reserved_starts[] = {
    "CHAR_", "DBL_",  "EXIT_",    "FLT_",  "FP_",   "INT_",   "INT8_",   "INT16_",  "INT32_",  "INT64_",
    "LONG_", "RAND_", "PTRDIFF_", "SIZE_", "UINT_", "UINT8_", "UINT16_", "UINT32_", "UINT64_", "_MM_",
};

static bool is_letter_or_digit(char character) {
    return (unsigned char)character < 0x80 && isalnum((unsigned char)character);
}

const char *emit_identifier(ir_context *context, const char *name) {
    char *identifier = ir_allocate(context, strlen(name) + 2, 1), *end = identifier;
    if (!*name || isdigit((unsigned char)*name)) *end++ = '_';
    for (; *name; name++) {
        if (is_letter_or_digit(*name))
            *end++ = *name;
        else if (end == identifier || end[-1] != '_')
            *end++ = '_';
    }
    return identifier;
}

bool emit_is_identifier(const char *text) {
    if (!*text || isdigit((unsigned char)*text)) return false;
    while (is_letter_or_digit(*text) || *text == '_') text++;
    return !*text;
}

const char *emit_upper_case(ir_context *context, const char *text) {
    char *upper = ir_format(context, "%s", text);
    for (char *next = upper; *next; next++) *next = (char)toupper((unsigned char)*next);
    return upper;
}

static bool is_reserved_word(const char *identifier) {
    size_t length = strlen(identifier);
    for (const char *found = reserved_words; (found = strstr(found + 1, identifier));)
        if (found[-1] == ' ' && found[length] == ' ') return true;
    return false;
}

static bool has_lower_case(const char *text) {
    while (*text && !islower((unsigned char)*text)) text++;
    return *text != '\0';
}

bool emit_is_reserved(const char *identifier, const char *prefix) {
    if (is_reserved_word(identifier)) return true;
    size_t length = strlen(prefix);
    bool has_prefix = strncasecmp(identifier, prefix, length) == 0 && identifier[length] == '_';
    if (has_lower_case(identifier))
        return has_prefix && (!strcmp(identifier + length, "_inputs") || !strcmp(identifier + length, "_outputs") ||
                              !strcmp(identifier + length, "_pool") || !strcmp(identifier + length, "_state"));
    for (int i = 0; i < IR_COUNT(reserved_starts); i++)
        if (ir_starts_with(identifier, reserved_starts[i])) return true;
    return has_prefix;
}

const char *emit_take_name(ir_map *taken, const char *identifier) {
    int *last_number = ir_map_get(taken, identifier);
    const char *name = identifier, *separator = identifier[strlen(identifier) - 1] == '_' ? "" : "_";
    while (last_number && ir_map_get(taken, name))
        name = ir_format(taken->context, "%s%s%d", identifier, separator, ++*last_number);
    ir_map_set(taken, name, ir_copy(taken->context, &(int){1}, sizeof(int)));
    return name;
}

/* The length of the UTF-8 sequence that starts here if it is a visible character, else 0. Characters that change the
 * direction of text are not: they can make code read as other code. */
static size_t visible_sequence(const unsigned char *text) {
    uint32_t code;
    int length = ir_decode_utf8((const char *)text, &code);
    bool is_control = code < 0xa0 || code == 0x61c || (code >= 0x200b && code <= 0x200f) ||
                      (code >= 0x2028 && code <= 0x202e) || (code >= 0x2060 && code <= 0x206f) || code == 0xfeff;
    return is_control ? 0 : (size_t)length;
}

/* Two question marks could start a trigraph. */
static bool is_safe_in_comment(const unsigned char *start, const unsigned char *next) {
    unsigned char before = next == start ? ' ' : next[-1];
    if (*next == '*') return before != '/' && next[1] != '/';
    if (*next == '?') return before != '?';
    return *next >= ' ' && *next <= '~' && *next != '\\';
}

const char *emit_comment_text(ir_context *context, const char *text) {
    ir_buffer comment = {.context = context};
    const unsigned char *start = (const unsigned char *)text;
    for (const unsigned char *next = start; *next;) {
        size_t length = is_safe_in_comment(start, next) ? 1 : visible_sequence(next);
        if (length)
            ir_buffer_write(&comment, (const char *)next, length);
        else
            ir_buffer_printf(&comment, "\\x%02x", *next);
        next += length ? length : 1;
    }
    return ir_buffer_text(&comment);
}
