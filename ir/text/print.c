#include "ir/text/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "ir/base/map.h"
#include "ir/build.h"
#include "ir/text/syntax.h"

enum {
    MOST_INLINE = 10,  /* elements of a constant that is written where it is read */
    MOST_PRINTED = 64, /* elements of one that is written at all */
};

typedef struct {
    ir_context *context;
    ir_buffer *text;
    const char **labels; /* by value */
    ir_map taken;
    int next_number, depth;
} printer;

static void print_string(printer *state, const char *string) {
    ir_buffer_append(state->text, "\"");
    for (const unsigned char *next = (const unsigned char *)string; *next; next++) {
        bool is_plain = *next >= ' ' && *next != 0x7f && *next != '"' && *next != '\\';
        ir_buffer_printf(state->text, is_plain ? "%c" : "\\x%02x", *next);
    }
    ir_buffer_append(state->text, "\"");
}

/* Bare if it can be read back that way. */
static void print_word(printer *state, const char *word) {
    const char *end = word;
    while (ir_is_word_character(*end)) end++;
    if (*end || end == word)
        print_string(state, word);
    else
        ir_buffer_append(state->text, word);
}

/* The value's own name if it has one that is free; otherwise a number makes it so. */
static void print_label(printer *state, const ir_value *value) {
    if (!state->labels[value->id]) {
        const char *label = value->name;
        while (!label || ir_map_get(&state->taken, label))
            label = ir_format(state->context, "%s%s%d", value->name ? value->name : "", value->name ? "." : "",
                              state->next_number++);
        ir_map_set(&state->taken, label, state);
        state->labels[value->id] = label;
    }
    ir_buffer_append(state->text, "%");
    print_word(state, state->labels[value->id]);
}

/* The fewest digits that read back as the same number, and never those of an integer. */
static void print_real(printer *state, double number, bool is_single) {
    char digits[40];
    for (int precision = 6; precision <= 17; precision++) {
        (void)snprintf(digits, sizeof digits, "%.*g", precision, number);
        double read = strtod(digits, NULL);
        if (is_single ? (float)read == (float)number : read == number) break;
    }
    ir_buffer_printf(state->text, "%s%s", digits, strpbrk(digits, ".en") ? "" : ".0");
}

static void print_element(printer *state, const ir_value *value, int64_t index) {
    ir_dtype dtype = value->type.dtype;
    if (ir_dtype_is_float(dtype))
        print_real(state, ir_constant_number(value, index), dtype != IR_FLOAT64);
    else if (dtype == IR_UINT64)
        ir_buffer_printf(state->text, "%" PRIu64, ((const uint64_t *)value->data)[index]);
    else if (dtype == IR_INT64 && value->data)
        ir_buffer_printf(state->text, "%" PRId64, ((const int64_t *)value->data)[index]);
    else
        ir_buffer_append(state->text, size_text(state->context, ir_known_size(value, index)));
}

static void print_constant(printer *state, const ir_value *value) {
    int64_t count = ir_type_count(&value->type).constant;
    bool is_elided = value->data && count > MOST_PRINTED;
    ir_buffer_printf(state->text, "%s{%s", ir_type_text(state->context, &value->type), is_elided ? "..." : "");
    for (int64_t i = 0; i < count && !is_elided; i++) {
        if (i) ir_buffer_append(state->text, ",");
        print_element(state, value, i);
    }
    ir_buffer_append(state->text, "}");
}

static bool is_inline(const ir_value *value) {
    return ir_is_known(value) && ir_type_count(&value->type).constant <= MOST_INLINE;
}

static void start_line(printer *state) {
    ir_buffer_printf(state->text, "%*s", 2 * state->depth, "");
}

static void declare_constants(printer *state, const ir_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *value = ir_input(node, i);
        if (!value || !ir_is_known(value) || is_inline(value) || state->labels[value->id]) continue;
        start_line(state);
        print_label(state, value);
        ir_buffer_append(state->text, " = ");
        print_constant(state, value);
        ir_buffer_append(state->text, "\n");
    }
}

static void print_operands(printer *state, const ir_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *value = ir_input(node, i);
        if (i) ir_buffer_append(state->text, ", ");
        if (!value)
            ir_buffer_append(state->text, "_");
        else if (is_inline(value))
            print_constant(state, value);
        else
            print_label(state, value);
    }
}

static void print_definitions(printer *state, int count, ir_value *const *values) {
    for (int i = 0; i < count; i++) {
        if (i) ir_buffer_append(state->text, ", ");
        print_label(state, values[i]);
        if (values[i]->type.dtype != IR_UNTYPED)
            ir_buffer_printf(state->text, ": %s", ir_type_text(state->context, &values[i]->type));
    }
}

static void print_graph(printer *state, const ir_graph *graph);

static void print_item(printer *state, const ir_attribute *attribute, int index) {
    switch (attribute->kind) {
    case IR_INT:
    case IR_INTS: ir_buffer_printf(state->text, "%" PRId64, attribute->ints[index]); break;
    case IR_FLOAT:
    case IR_FLOATS: print_real(state, attribute->floats[index], false); break;
    case IR_STRING:
    case IR_STRINGS: print_string(state, attribute->strings[index]); break;
    case IR_SIZES: ir_buffer_append(state->text, size_text(state->context, attribute->sizes[index])); break;
    case IR_TENSOR: print_constant(state, attribute->tensor); break;
    case IR_GRAPH: print_graph(state, attribute->graph); break;
    }
}

static void print_content(printer *state, const ir_attribute *attribute) {
    const char *list = ir_list_keyword(attribute->kind);
    if (list) ir_buffer_printf(state->text, "%s[", attribute->kind == IR_SIZES || !attribute->count ? list : "");
    for (int i = 0; i < attribute->count; i++) {
        if (i) ir_buffer_append(state->text, ",");
        print_item(state, attribute, i);
    }
    if (list) ir_buffer_append(state->text, "]");
}

static void print_attribute(printer *state, const ir_attribute *attribute) {
    ir_buffer_append(state->text, " ");
    print_word(state, attribute->name);
    ir_buffer_append(state->text, "=");
    print_content(state, attribute);
}

const char *ir_attribute_text(ir_context *context, const ir_attribute *attribute) {
    if (attribute->kind == IR_GRAPH) return "graph";
    ir_buffer text = {.context = context};
    ir_attribute shown = *attribute;
    if (shown.count > 2 * IR_MAX_RANK) shown.count = MOST_INLINE;
    print_content(&(printer){context, .text = &text}, &shown);
    if (shown.count < attribute->count) ir_buffer_printf(&text, " and %d more", attribute->count - shown.count);
    return ir_buffer_text(&text) + (shown.kind == IR_SIZES ? strlen(ir_list_keyword(IR_SIZES)) : 0);
}

static void print_node(printer *state, const ir_node *node) {
    declare_constants(state, node);
    start_line(state);
    print_definitions(state, node->output_count, node->outputs);
    if (node->output_count) ir_buffer_append(state->text, " = ");
    print_word(state, node->op->name);
    if (ir_has_class(node, IR_CLASS_FOREIGN)) ir_buffer_printf(state->text, "@%d", node->op->opset);
    ir_buffer_append(state->text, "(");
    print_operands(state, node);
    ir_buffer_append(state->text, ")");
    for (int i = 0; i < node->attribute_count; i++) print_attribute(state, &node->attributes[i]);
    if (node->origin.name && node->origin.op) {
        ir_buffer_append(state->text, "  # ");
        print_string(state, node->origin.name);
        ir_buffer_append(state->text, " (");
        print_word(state, node->origin.op);
        ir_buffer_append(state->text, ")");
    }
    ir_buffer_append(state->text, "\n");
}

static void print_graph(printer *state, const ir_graph *graph) {
    ir_buffer_append(state->text, "graph(");
    print_definitions(state, graph->inputs.count, graph->inputs.items);
    ir_buffer_append(state->text, ") {\n");
    state->depth++;
    IR_EACH_NODE (node, graph) print_node(state, node);
    declare_constants(state, graph->sink);
    start_line(state);
    ir_buffer_append(state->text, graph->sink->input_count ? "return " : "return");
    print_operands(state, graph->sink);
    ir_buffer_append(state->text, "\n");
    state->depth--;
    start_line(state);
    ir_buffer_append(state->text, "}");
}

static void print_symbol(printer *state, const size_symbol *symbol) {
    ir_buffer_append(state->text, "size ");
    print_word(state, symbol->name);
    ir_buffer_printf(state->text, " %" PRId64 "..%" PRId64, symbol->low, symbol->high);
    if (symbol->step != 1) ir_buffer_printf(state->text, "/%" PRId64, symbol->step);
    ir_buffer_append(state->text, symbol->source == SIZE_FROM_DATA ? " data\n" : "\n");
}

void ir_print_graph(ir_buffer *text, const ir_graph *graph) {
    ir_context *context = graph->context;
    printer state = {context, text, IR_NEW_ARRAY(context, const char *, context->value_count),
                     .taken = {.context = context}};
    for (int i = 0; i < size_symbol_count(context); i++) print_symbol(&state, size_symbol_at(context, i));
    print_graph(&state, graph);
    ir_buffer_append(text, "\n");
}
