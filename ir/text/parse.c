#include "ir/text/text.h"

#include <stdlib.h>

#include "ir/base/limits.h"
#include "ir/base/map.h"
#include "ir/build.h"
#include "ir/size/parse.h"
#include "ir/tensor.h"
#include "ir/text/syntax.h"

typedef struct {
    ir_context *context;
    const char *start, *next;
    ir_map values;
    uint64_t seed; /* of the elements that are left out */
    int depth;
} parser;

/* A name being given to a value, perhaps with its type. */
typedef struct {
    const char *name;
    ir_type type;
} definition;

typedef IR_LIST(definition) definitions;
typedef IR_LIST(ir_value *) operands;

static _Noreturn void expected(const parser *state, const char *what) {
    int line = 1;
    for (const char *place = state->start; place < state->next; place++) line += *place == '\n';
    ir_fail(state->context, "line %d: expected %s before \"%.*s\"", line, what, (int)strcspn(state->next, "\n"),
            state->next);
}

/* The next character on this line that is not a space. */
static char peek(parser *state) {
    state->next += strspn(state->next, " \t\r");
    return *state->next;
}

static void skip_empty_lines(parser *state) {
    while (peek(state) == '\n' || peek(state) == '#')
        state->next += peek(state) == '#' ? strcspn(state->next, "\n") : 1;
}

static bool accept(parser *state, const char *token) {
    size_t length = strlen(token);
    if (!peek(state) || strncmp(state->next, token, length) != 0) return false;
    if (isalpha((unsigned char)*token) && ir_is_word_character(state->next[length])) return false;
    state->next += length;
    return true;
}

static void expect(parser *state, const char *token) {
    if (!accept(state, token)) expected(state, ir_format(state->context, "\"%s\"", token));
}

/* Moves to the next item of a list that has had `count` so far. Returns false, past the closing mark, at its end. */
static bool has_item(parser *state, int64_t count, const char *closing) {
    if (accept(state, closing)) return false;
    if (count) expect(state, ",");
    return true;
}

static const char *parse_string(parser *state) {
    ir_buffer text = {.context = state->context};
    for (expect(state, "\""); *state->next != '"';) {
        const char *next = state->next;
        if (!*next || *next == '\n') expected(state, "the end of the string");
        bool is_escape =
            next[0] == '\\' && next[1] == 'x' && isxdigit((unsigned char)next[2]) && isxdigit((unsigned char)next[3]);
        char character = is_escape ? (char)strtol((char[]){next[2], next[3], 0}, NULL, 16) : *next;
        ir_buffer_write(&text, &character, 1);
        state->next += is_escape ? 4 : 1;
    }
    state->next++;
    return ir_buffer_text(&text);
}

static const char *parse_word(parser *state) {
    if (peek(state) == '"') return parse_string(state);
    const char *start = state->next;
    while (ir_is_word_character(*state->next)) state->next++;
    if (state->next == start) expected(state, "a name");
    return ir_format(state->context, "%.*s", (int)(state->next - start), start);
}

static void move_past_number(parser *state, const char *end) {
    if (end == state->next) expected(state, "a number");
    state->next = end;
}

/* A uint64 comes as the int64 with the same bits. */
static int64_t parse_integer(parser *state) {
    char *end;
    int64_t number = peek(state) == '-' ? strtoll(state->next, &end, 10) : (int64_t)strtoull(state->next, &end, 10);
    move_past_number(state, end);
    return number;
}

static double parse_real(parser *state) {
    char *end;
    double number = strtod(state->next, &end);
    move_past_number(state, end);
    return number;
}

static bool find_symbol(void *context, const char *name, ir_size *size) {
    for (int i = 0; i < size_symbol_count(context); i++) {
        if (strcmp(size_symbol_at(context, i)->name, name) != 0) continue;
        *size = size_symbol_at(context, i)->size;
        return true;
    }
    return false;
}

static ir_size parse_size(parser *state) {
    const char *digits = state->next + strspn(state->next, " -"), *after = digits + strspn(digits, "0123456789");
    if (after != digits && *after && strchr(",]}", *after)) return size_of(parse_integer(state));
    ir_size size;
    const char *end = size_parse(&(size_names){state->context, find_symbol, state->context}, state->next, &size);
    if (!end) expected(state, "a size over declared names");
    state->next = end;
    return size;
}

static void parse_symbol(parser *state) {
    const char *name = parse_word(state);
    int64_t low = parse_integer(state);
    expect(state, "..");
    int64_t high = parse_integer(state), step = accept(state, "/") ? parse_integer(state) : 1;
    if (low > high || step < 1) expected(state, "a range that rises");
    size_source source = accept(state, "data") ? SIZE_FROM_DATA : SIZE_FROM_CALLER;
    ir_size known;
    if (!find_symbol(state->context, name, &known)) size_new_symbol(state->context, name, low, high, step, source);
}

static bool starts_type(parser *state) {
    if (!isalpha((unsigned char)peek(state))) return false;
    parser ahead = *state;
    return ir_dtype_from_name(parse_word(&ahead)) != IR_UNTYPED && *ahead.next == '[';
}

static ir_type parse_type(parser *state) {
    if (!starts_type(state)) expected(state, "a type");
    ir_type type = {.dtype = ir_dtype_from_name(parse_word(state))};
    for (expect(state, "["); has_item(state, type.rank, "]"); type.rank++) {
        if (type.rank == IR_MAX_RANK) expected(state, "\"]\"");
        type.dims[type.rank] = parse_size(state);
    }
    return type;
}

static void fill_with_seeded(parser *state, ir_tensor *tensor) {
    for (int64_t i = 0, count = ir_tensor_count(tensor); i < count; i++) {
        state->seed = ir_hash(state->seed, &i, sizeof i);
        double unit = (double)(state->seed >> 11) * 0x1p-53;
        ir_tensor_set(tensor, i, ir_dtype_is_float(tensor->type.dtype) ? 2 * unit - 1 : unit < 0.5);
    }
}

static ir_value *parse_elements(parser *state, ir_tensor *tensor) {
    ir_dtype dtype = tensor->type.dtype;
    int64_t count = ir_tensor_count(tensor);
    ir_size *sizes = dtype == IR_INT64 || dtype == IR_INT32 ? IR_NEW_ARRAY(state->context, ir_size, count) : NULL;
    for (int64_t i = 0; i < count; i++) {
        if (i) expect(state, ",");
        if (sizes)
            sizes[i] = parse_size(state);
        else if (ir_dtype_is_float(dtype))
            ir_tensor_set(tensor, i, parse_real(state));
        else
            ir_tensor_set_integer(tensor, i, parse_integer(state));
    }
    expect(state, "}");
    return sizes ? ir_size_tensor(state->context, &tensor->type, sizes)
                 : ir_constant(state->context, &tensor->type, tensor->data);
}

static ir_value *parse_constant(parser *state) {
    ir_type type = parse_type(state);
    if (!ir_type_is_static(&type) || ir_type_bytes(&type) < 0) expected(state, "a constant of fixed shape");
    ir_tensor tensor = ir_tensor_create(state->context, &type);
    expect(state, "{");
    if (!accept(state, "...}")) return parse_elements(state, &tensor);
    fill_with_seeded(state, &tensor);
    return ir_constant(state->context, &type, tensor.data);
}

static ir_value *parse_operand(parser *state) {
    if (accept(state, "_")) return NULL;
    if (peek(state) != '%') return parse_constant(state);
    parser before = *state;
    expect(state, "%");
    ir_value *value = ir_map_get(&state->values, parse_word(state));
    if (!value) expected(&before, "a value that has been defined");
    return value;
}

static definitions parse_definitions(parser *state, const char *closing) {
    definitions list = {0};
    while (has_item(state, list.count, closing)) {
        expect(state, "%");
        definition next = {.name = parse_word(state)};
        if (accept(state, ":")) next.type = parse_type(state);
        IR_PUSH(state->context, list, next);
    }
    return list;
}

/* A label that is only a number is not a name of the model's. */
static void define(parser *state, const char *label, ir_value *value) {
    ir_map_set(&state->values, label, value);
    if (!value->name && label[strspn(label, "0123456789")]) value->name = label;
}

/* The kind of list that would start with the next item. */
static ir_attribute_kind kind_by_item(parser *state) {
    if (peek(state) == '"') return IR_STRINGS;
    const char *after = state->next + strspn(state->next, "-0123456789");
    return *after == '.' || isalpha((unsigned char)*after) ? IR_FLOATS : IR_INTS;
}

static ir_attribute parse_items(parser *state, ir_attribute_kind kind, bool is_list) {
    IR_LIST(int64_t) ints = {0};
    IR_LIST(double) floats = {0};
    IR_LIST(const char *) strings = {0};
    IR_LIST(ir_size) sizes = {0};
    int count = 0;
    for (; is_list ? has_item(state, count, "]") : count == 0; count++) {
        if (kind == IR_INTS) IR_PUSH(state->context, ints, parse_integer(state));
        if (kind == IR_FLOATS) IR_PUSH(state->context, floats, parse_real(state));
        if (kind == IR_STRINGS) IR_PUSH(state->context, strings, parse_string(state));
        if (kind == IR_SIZES) IR_PUSH(state->context, sizes, parse_size(state));
    }
    switch (kind) {
    case IR_INTS: return (ir_attribute){NULL, is_list ? kind : IR_INT, count, .ints = ints.items};
    case IR_FLOATS: return (ir_attribute){NULL, is_list ? kind : IR_FLOAT, count, .floats = floats.items};
    case IR_STRINGS: return (ir_attribute){NULL, is_list ? kind : IR_STRING, count, .strings = strings.items};
    default: return (ir_attribute){NULL, kind, count, .sizes = sizes.items};
    }
}

static ir_graph *parse_graph(parser *state);

static ir_attribute parse_attribute_value(parser *state) {
    if (accept(state, "graph")) return ir_graph_attribute(NULL, parse_graph(state));
    if (starts_type(state)) return (ir_attribute){NULL, IR_TENSOR, 1, .tensor = parse_constant(state)};
    for (ir_attribute_kind kind = IR_INT; kind <= IR_GRAPH; kind++) {
        if (!ir_list_keyword(kind) || !accept(state, ir_list_keyword(kind))) continue;
        expect(state, "[");
        return parse_items(state, kind, true);
    }
    bool is_list = accept(state, "[");
    return parse_items(state, kind_by_item(state), is_list);
}

static const ir_op *parse_operator(parser *state) {
    parser before = *state;
    const char *name = parse_word(state);
    if (accept(state, "@")) return ir_op_foreign(state->context, name, (int)parse_integer(state));
    const ir_op *op = ir_op_find(state->context, name);
    if (!op) expected(&before, "an operator of the table");
    return op;
}

/* Any other comment is left for skip_empty_lines. */
static void parse_origin(parser *state, ir_origin *origin) {
    if (!accept(state, "# \"")) return;
    state->next--;
    origin->name = parse_string(state);
    expect(state, "(");
    origin->op = parse_word(state);
    expect(state, ")");
}

static void parse_node(parser *state, ir_graph *graph, definitions results) {
    ir_context *context = state->context;
    const ir_op *op = parse_operator(state);
    operands inputs = {0};
    for (expect(state, "("); has_item(state, inputs.count, ")");) IR_PUSH(context, inputs, parse_operand(state));
    ir_node *node = ir_node_create(context, op, inputs.count, inputs.items, results.count);
    while (peek(state) && !strchr("\n#", peek(state))) {
        const char *name = parse_word(state);
        expect(state, "=");
        ir_attribute attribute = parse_attribute_value(state);
        attribute.name = name;
        ir_set_attribute(context, node, attribute);
    }
    node->origin = (ir_origin){results.count ? results.items[0].name : op->name, op->name};
    parse_origin(state, &node->origin);
    ir_value **outputs = node->outputs;
    if (results.count && results.items[0].type.dtype == IR_UNTYPED && !ir_has_class(node, IR_CLASS_FOREIGN)) {
        outputs = ir_build_node(&(ir_builder){context, graph->sink, node->origin}, node);
    } else {
        for (int i = 0; i < results.count; i++) outputs[i]->type = results.items[i].type;
        ir_node_insert(node, graph->sink);
    }
    for (int i = 0; i < results.count; i++) define(state, results.items[i].name, outputs[i]);
}

static void parse_statement(parser *state, ir_graph *graph) {
    definitions results = peek(state) == '%' ? parse_definitions(state, "=") : (definitions){0};
    if (results.count == 1 && starts_type(state))
        define(state, results.items[0].name, parse_constant(state));
    else
        parse_node(state, graph, results);
}

static void parse_outputs(parser *state, ir_graph *graph) {
    operands outputs = {0};
    for (bool more = peek(state) && !strchr("\n#}", peek(state)); more; more = accept(state, ","))
        IR_PUSH(state->context, outputs, parse_operand(state));
    ir_graph_set_outputs(graph, outputs.count, outputs.items);
}

/* Starts after the word `graph`. */
static ir_graph *parse_graph(parser *state) {
    if (state->depth++ > IR_MAX_NESTING) expected(state, "fewer graphs inside one another");
    ir_graph *graph = ir_graph_create(state->context);
    expect(state, "(");
    definitions inputs = parse_definitions(state, ")");
    for (int i = 0; i < inputs.count; i++)
        define(state, inputs.items[i].name, ir_graph_add_input(graph, NULL, &inputs.items[i].type));
    expect(state, "{");
    for (skip_empty_lines(state); !accept(state, "return"); skip_empty_lines(state)) parse_statement(state, graph);
    parse_outputs(state, graph);
    skip_empty_lines(state);
    expect(state, "}");
    state->depth--;
    return graph;
}

ir_graph *ir_parse_graph(ir_context *context, const char *text) {
    parser state = {context, text, text, .values = {.context = context}};
    for (skip_empty_lines(&state); accept(&state, "size"); skip_empty_lines(&state)) parse_symbol(&state);
    expect(&state, "graph");
    ir_graph *graph = parse_graph(&state);
    skip_empty_lines(&state);
    if (peek(&state)) expected(&state, "the end of the text");
    return graph;
}
