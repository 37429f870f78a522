/* Inputs of strings. One node turns them all into numbers, by a table of the strings that the model knows. */
#include <stdlib.h>

#include "passes/resolve/resolver.h"

typedef struct {
    const char *text;
    int64_t length, number;
} word;

/* As rt_compare_strings. */
static int compare_words(const void *left, const void *right) {
    const word *a = left, *b = right;
    if (a->length != b->length) return a->length < b->length ? -1 : 1;
    return strcmp(a->text, b->text);
}

/* Sets the first two inputs of an aotc.NumberStrings. */
static void make_table(const ir_model *model, ir_value **tables) {
    ir_context *context = model->context;
    int count = model->known_strings.count;
    word *words = IR_NEW_ARRAY(context, word, count);
    for (int i = 0; i < count; i++)
        words[i] = (word){model->known_strings.items[i], (int64_t)strlen(model->known_strings.items[i]), i};
    qsort(words, (size_t)count, sizeof *words, compare_words);
    ir_buffer text = {.context = context};
    int64_t(*entries)[3] = ir_allocate(context, (size_t)count, sizeof *entries);
    for (int i = 0; i < count; i++) {
        memcpy(entries[i], (int64_t[]){(int64_t)text.length, words[i].length, words[i].number}, sizeof *entries);
        ir_buffer_append(&text, words[i].text);
    }
    tables[0] = ir_constant(context, &(ir_type){IR_UINT8, 1, {size_of((int64_t)text.length)}}, ir_buffer_text(&text));
    tables[1] = ir_constant(context, &(ir_type){IR_INT64, 2, {size_of(count), size_of(3)}}, entries);
}

void resolve_string_inputs(resolver *self, ir_value **values) {
    const ir_model *model = self->model;
    ir_value **inputs = IR_NEW_ARRAY(self->context, ir_value *, 2 + model->inputs.count);
    int count = 0;
    for (int i = 0; i < model->inputs.count; i++)
        if (model->inputs.items[i].is_string && values[i]->type.dtype == IR_INT64) inputs[2 + count++] = values[i];
    if (count != model->string_input_count)
        ir_fail_usage(self->context, "--const and --type cannot take an input of strings");
    if (!count) return;
    make_table(model, inputs);
    ir_node *node =
        ir_node_create(self->context, ir_op_named(self->context, "aotc.NumberStrings"), 2 + count, inputs, count);
    node->origin = (ir_origin){inputs[2]->name, "input"};
    ir_value **numbers = ir_build_node(&self->builder, node);
    for (int i = 0; i < model->inputs.count; i++)
        if (model->inputs.items[i].is_string) values[i] = *numbers++;
}
