#include "passes/quantize/table.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/base/suggest.h"
#include "ir/base/unicode.h"

#define HEADING "aotc-calibration"
#define VERSION "1"

static void write_layer(ir_buffer *text, const quantize_layer *layer) {
    const char *error = isfinite(layer->error) ? ir_format(text->context, "%.2f%%", 100 * layer->error) : "-";
    ir_buffer_printf(text, "%-5s %7s  %s\n", layer->is_int8 ? "int8" : "float", error, layer->name);
}

void quantize_write_table(ir_buffer *text, const quantize_plan *plan, uint64_t model_hash, const char *remark) {
    ir_buffer_printf(text, HEADING " " VERSION "\n# %s\nmodel %016" PRIx64 "\n", remark, model_hash);
    ir_buffer_append(
        text,
        "\n# Each layer's type, its RMS error when it alone is in int8, and its name. To keep one, write float.\n");
    for (int i = 0; i < plan->layers.count; i++) {
        ir_buffer_append(text, "layer ");
        write_layer(text, plan->layers.items[i]);
    }
    ir_buffer_append(text, "\n# The lowest and the highest value that int8 covers in each tensor.\n");
    for (int i = 0; i < plan->tensors.count; i++) {
        const quantize_tensor *tensor = plan->tensors.items[i];
        if (tensor->has_range)
            ir_buffer_printf(text, "range %15.9g %15.9g  %s\n", tensor->range.low, tensor->range.high, tensor->name);
    }
}

static int compare_errors(const void *left, const void *right) {
    const quantize_layer *a = *(quantize_layer *const *)left, *b = *(quantize_layer *const *)right;
    double first = isnan(a->error) ? -1 : a->error, second = isnan(b->error) ? -1 : b->error;
    return first != second ? (first < second) - (first > second) : strcmp(a->name, b->name);
}

void quantize_write_errors(ir_buffer *text, const quantize_plan *plan) {
    size_t count = (size_t)plan->layers.count;
    if (count == 0) return;
    quantize_layer **sorted = ir_copy(plan->context, plan->layers.items, count * sizeof(quantize_layer *));
    qsort((void *)sorted, count, sizeof(quantize_layer *), compare_errors);
    ir_buffer_append(text, "the error of each layer, when it alone is in int8:\n");
    for (size_t i = 0; i < count; i++) {
        ir_buffer_append(text, "  ");
        write_layer(text, sorted[i]);
    }
}

enum { MOST_WORDS = 4 };

typedef struct {
    quantize_plan *plan;
    uint64_t model_hash;
    const char *path;
    int line;
    bool has_heading;
    const char *words[MOST_WORDS + 1];
    int count;
} reader;

static _Noreturn void refuse(const reader *self, const char *format, ...) IR_PRINTF(2, 3);
static _Noreturn void refuse(const reader *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = ir_format_list(self->plan->context, format, arguments);
    va_end(arguments);
    ir_fail(self->plan->context, "%s:%d: %s", self->path, self->line, text);
}

static double read_number(const reader *self, const char *word, const char *unit) {
    char *end;
    double number = strtod(word, &end);
    if (end == word || strcmp(end, unit) != 0 || !(fabs(number) <= FLT_MAX))
        refuse(self, "\"%s\" is not a finite number%s%s", word, *unit ? " of " : "", unit);
    return number;
}

static _Noreturn void refuse_name(const reader *self, const char *kind) {
    const quantize_plan *plan = self->plan;
    ir_suggestion nearest = {.wrong = self->words[3]};
    bool is_layer = strcmp(kind, "layer") == 0;
    for (int i = 0; i < (is_layer ? plan->layers.count : plan->tensors.count); i++)
        ir_consider(&nearest, is_layer ? plan->layers.items[i]->name : plan->tensors.items[i]->name);
    refuse(self,
           "there is no %s %s to quantise\n  calibrate with the same --output, --const and rules as you compile with%s",
           kind, nearest.wrong, ir_suggestion_text(plan->context, &nearest));
}

static void read_layer(const reader *self) {
    quantize_layer *layer = ir_map_get(&self->plan->layers_by_name, self->words[3]);
    if (!layer) refuse_name(self, "layer");
    if (layer->is_listed) refuse(self, "layer %s is listed twice", layer->name);
    layer->is_listed = true;
    layer->is_int8 = strcmp(self->words[1], "int8") == 0;
    if (!layer->is_int8 && strcmp(self->words[1], "float") != 0)
        refuse(self, "a layer is int8 or float, not \"%s\"", self->words[1]);
    layer->error = strcmp(self->words[2], "-") == 0 ? NAN : read_number(self, self->words[2], "%") / 100;
}

static void read_range(const reader *self) {
    quantize_tensor *tensor = ir_map_get(&self->plan->tensors_by_name, self->words[3]);
    if (!tensor) refuse_name(self, "tensor");
    if (tensor->has_range) refuse(self, "the range of %s is listed twice", tensor->name);
    double low = read_number(self, self->words[1], ""), high = read_number(self, self->words[2], "");
    if (low > high) refuse(self, "the range starts above its end");
    tensor->has_range = true;
    tensor->range = (quantize_range){fmin(low, 0), fmax(high, 0)};
}

static bool starts(const reader *self, const char *word, int count) {
    return self->count == count && strcmp(self->words[0], word) == 0;
}

static void check_heading(const reader *self) {
    if (!starts(self, HEADING, 2)) refuse(self, "this is not a calibration table\n  make one with aotc calibrate");
    if (strcmp(self->words[1], VERSION) != 0)
        refuse(self, "the table has version %s, and this aotc reads version " VERSION "\n  calibrate again",
               self->words[1]);
}

static void read_line(reader *self) {
    if (!self->has_heading) {
        check_heading(self);
        self->has_heading = true;
    } else if (starts(self, "model", 2)) {
        if (strtoull(self->words[1], NULL, 16) != self->model_hash)
            refuse(
                self,
                "the table was made for another model\n  calibrate again, or delete this line to use it all the same");
    } else if (starts(self, "layer", 4)) {
        read_layer(self);
    } else if (starts(self, "range", 4)) {
        read_range(self);
    } else {
        refuse(self, "a line reads \"layer int8|float ERROR NAME\" or \"range LOW HIGH NAME\"");
    }
}

/* A name may start with #, so a comment starts only where a line does, or after all its words. */
static void split_words(reader *self, char *line) {
    char *rest;
    self->count = 0;
    for (char *word = strtok_r(line, " \t", &rest); word && self->count <= MOST_WORDS;
         word = strtok_r(NULL, " \t", &rest)) {
        if (*word == '#' && self->count != MOST_WORDS - 1) break;
        self->words[self->count++] = word;
    }
}

/* Ends the line at its LF, CRLF or CR, and returns the next line, or NULL. */
static char *cut_line(char *line) {
    char *end = strpbrk(line, "\r\n");
    if (!end) return NULL;
    char *next = end + 1 + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    return next;
}

void quantize_read_table(quantize_plan *plan, uint64_t model_hash, const char *path, const char *text, size_t length) {
    reader self = {plan, model_hash, path, .line = 1};
    char *line = ir_utf8_of_file(plan->context, text, &length);
    if (!line || strlen(line) != length)
        refuse(&self, "this is not a calibration table\n  make one with aotc calibrate");
    for (char *rest; line; line = rest, self.line += line != NULL) {
        rest = cut_line(line);
        split_words(&self, line);
        if (self.count > 0) read_line(&self);
    }
    if (!self.has_heading) check_heading(&self);
    for (int i = 0; i < plan->layers.count; i++)
        if (!plan->layers.items[i]->is_listed)
            refuse(&self, "the table ends with no line for layer %s\n  calibrate again, or add: layer float - %s",
                   plan->layers.items[i]->name, plan->layers.items[i]->name);
}
