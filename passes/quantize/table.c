#include "passes/quantize/table.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/base/records.h"
#include "ir/base/suggest.h"

static const ir_record_format format = {"aotc-calibration", "1", "calibration table", "table", "calibrate"};

static void write_layer(ir_buffer *text, const quantize_layer *layer) {
    const char *error = isfinite(layer->error) ? ir_format(text->context, "%.2f%%", 100 * layer->error) : "-";
    ir_buffer_printf(text, "%-5s %7s  %s\n", layer->is_int8 ? "int8" : "float", error, layer->name);
}

void quantize_write_table(ir_buffer *text, const quantize_plan *plan, uint64_t model_hash, const char *remark) {
    ir_write_record_heading(text, &format, remark, model_hash);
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

static double read_number(const ir_records *self, const char *word, const char *unit) {
    char *end;
    double number = strtod(word, &end);
    if (end == word || strcmp(end, unit) != 0 || !(fabs(number) <= FLT_MAX))
        ir_refuse_record(self, "\"%s\" is not a finite number%s%s", word, *unit ? " of " : "", unit);
    return number;
}

static _Noreturn void refuse_name(const quantize_plan *plan, const ir_records *self, const char *kind) {
    ir_suggestion nearest = {.wrong = self->words[3]};
    bool is_layer = strcmp(kind, "layer") == 0;
    for (int i = 0; i < (is_layer ? plan->layers.count : plan->tensors.count); i++)
        ir_consider(&nearest, is_layer ? plan->layers.items[i]->name : plan->tensors.items[i]->name);
    ir_refuse_record(
        self,
        "there is no %s %s to quantise\n  calibrate with the same --output, --const and rules as you compile with%s",
        kind, nearest.wrong, ir_suggestion_text(plan->context, &nearest));
}

static void read_layer(quantize_plan *plan, const ir_records *self) {
    quantize_layer *layer = ir_map_get(&plan->layers_by_name, self->words[3]);
    if (!layer) refuse_name(plan, self, "layer");
    if (layer->is_listed) ir_refuse_record(self, "layer %s is listed twice", layer->name);
    layer->is_listed = true;
    layer->is_int8 = strcmp(self->words[1], "int8") == 0;
    if (!layer->is_int8 && strcmp(self->words[1], "float") != 0)
        ir_refuse_record(self, "a layer is int8 or float, not \"%s\"", self->words[1]);
    layer->error = strcmp(self->words[2], "-") == 0 ? NAN : read_number(self, self->words[2], "%") / 100;
}

static void read_range(quantize_plan *plan, const ir_records *self) {
    quantize_tensor *tensor = ir_map_get(&plan->tensors_by_name, self->words[3]);
    if (!tensor) refuse_name(plan, self, "tensor");
    if (tensor->has_range) ir_refuse_record(self, "the range of %s is listed twice", tensor->name);
    double low = read_number(self, self->words[1], ""), high = read_number(self, self->words[2], "");
    if (low > high) ir_refuse_record(self, "the range starts above its end");
    tensor->has_range = true;
    tensor->range = (quantize_range){fmin(low, 0), fmax(high, 0)};
}

void quantize_read_table(quantize_plan *plan, uint64_t model_hash, const char *path, const char *text, size_t length) {
    ir_records records = {plan->context, &format, path, .model_hash = model_hash};
    ir_open_records(&records, text, length);
    while (ir_next_record(&records)) {
        if (ir_record_is(&records, "layer", 4))
            read_layer(plan, &records);
        else if (ir_record_is(&records, "range", 4))
            read_range(plan, &records);
        else
            ir_refuse_record(&records, "a line reads \"layer int8|float ERROR NAME\" or \"range LOW HIGH NAME\"");
    }
    for (int i = 0; i < plan->layers.count; i++)
        if (!plan->layers.items[i]->is_listed)
            ir_refuse_record(&records,
                             "the table ends with no line for layer %s\n  calibrate again, or add: layer float - %s",
                             plan->layers.items[i]->name, plan->layers.items[i]->name);
}
