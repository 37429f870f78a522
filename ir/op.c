#include "ir/op.h"

#include <assert.h>
#include <limits.h>

#include "ir/registry.h"

#define FAMILY(rows) extern const ir_op rows[];
#include "ir/families.inc"
#undef FAMILY

static const ir_op *const families[] = {
#define FAMILY(rows) rows,
#include "ir/families.inc"
#undef FAMILY
};

static void add(ir_context *context, struct ir_op_registry *registry, const ir_op *op) {
    const ir_op *old = ir_map_get(&registry->by_name, op->name);
    ir_map_set(&registry->by_name, op->name, (void *)op);
    if (!old) IR_PUSH(context, registry->names, op->name);
}

struct ir_op_registry *ir_registry(ir_context *context) {
    if (context->ops) return context->ops;
    struct ir_op_registry *registry = IR_NEW(context, struct ir_op_registry);
    registry->by_name.context = registry->foreign.context = registry->requirements.context = context;
    registry->broadcasts.context = context;
    for (int i = 0; i < IR_COUNT(families); i++)
        for (const ir_op *op = families[i]; op->name; op++) add(context, registry, op);
    context->ops = registry;
    return registry;
}

const ir_op *ir_op_find(ir_context *context, const char *name) {
    return ir_map_get(&ir_registry(context)->by_name, name);
}

const ir_op *ir_op_named(ir_context *context, const char *name) {
    const ir_op *op = ir_op_find(context, name);
    if (!op) ir_fail(context, "there is no operator %s", name);
    return op;
}

void ir_op_register(ir_context *context, const ir_op *op) {
    add(context, ir_registry(context), op);
}

const ir_op *ir_op_foreign(ir_context *context, const char *name, int opset) {
    ir_map *foreign = &ir_registry(context)->foreign;
    ir_op *op = ir_map_get(foreign, name);
    if (op && op->opset == opset) return op;
    op = IR_NEW(context, ir_op);
    *op = (ir_op){.name = ir_format(context, "%s", name),
                  .inputs = "inputs?...",
                  .outputs = "results?...",
                  .classes = IR_CLASS_FOREIGN,
                  .opset = opset};
    ir_map_set(foreign, op->name, op);
    return op;
}

int ir_op_count(ir_context *context) {
    return ir_registry(context)->names.count;
}

const ir_op *ir_op_at(ir_context *context, int index) {
    return ir_op_find(context, ir_registry(context)->names.items[index]);
}

/* One word of a list like "x w b?". */
typedef struct {
    const char *name, *next;
    int length;
    bool is_optional, repeats;
} word;

static word read_word(const char *text) {
    size_t length = strcspn(text, " ?."), whole = strcspn(text, " ");
    return (word){text, text + whole + (text[whole] == ' '), (int)length, text[length] == '?',
                  whole > 0 && text[whole - 1] == '.'};
}

static word word_at(const char *names, int index) {
    word found = read_word(names ? names : "");
    for (; index > 0 && !found.repeats; index--) found = read_word(found.next);
    return found;
}

static ir_arity arity_of(const char *names) {
    ir_arity arity = {0, 0};
    for (word found = word_at(names, 0); found.length; found = read_word(found.next)) {
        arity.most++;
        if (!found.is_optional) arity.least = arity.most;
        if (found.repeats) return (ir_arity){arity.least, INT_MAX};
    }
    return arity;
}

ir_arity ir_input_arity(const ir_op *op) {
    return arity_of(op->inputs);
}

ir_arity ir_output_arity(const ir_op *op) {
    return arity_of(op->outputs ? op->outputs : "y");
}

const char *ir_input_name(ir_context *context, const ir_op *op, int index) {
    word found = word_at(op->inputs, index);
    return ir_format(context, "%.*s", found.length, found.name);
}

bool ir_input_is_optional(const ir_op *op, int index) {
    return word_at(op->inputs, index).is_optional;
}

const ir_attribute_spec *ir_op_attribute(const ir_op *op, const char *name) {
    for (const ir_attribute_spec *spec = op->attributes; spec && spec->name; spec++)
        if (strcmp(spec->name, name) == 0) return spec;
    return NULL;
}

static const ir_attribute_spec *spec_of(const ir_node *node, const char *name) {
    const ir_attribute_spec *spec = ir_op_attribute(node->op, name);
    assert(spec && "the operator has no such attribute");
    return spec;
}

ir_size ir_size_at(const ir_node *node, const char *name, int index) {
    const ir_attribute *attribute = ir_find_attribute(node, name);
    if (!attribute) return size_of((int64_t)spec_of(node, name)->number);
    assert(index < attribute->count);
    return attribute->kind == IR_SIZES ? attribute->sizes[index] : size_of(attribute->ints[index]);
}

int64_t ir_int_at(const ir_node *node, const char *name, int index) {
    ir_size size = ir_size_at(node, name, index);
    assert(size_is_constant(size));
    return size.constant;
}

int64_t ir_int(const ir_node *node, const char *name) {
    return ir_int_at(node, name, 0);
}

double ir_float(const ir_node *node, const char *name) {
    const ir_attribute *attribute = ir_find_attribute(node, name);
    return attribute ? attribute->floats[0] : spec_of(node, name)->number;
}

const char *ir_string(const ir_node *node, const char *name) {
    const ir_attribute *attribute = ir_find_attribute(node, name);
    const char *text = attribute ? attribute->strings[0] : spec_of(node, name)->text;
    return text ? text : "";
}

ir_graph *ir_subgraph(const ir_node *node, const char *name) {
    const ir_attribute *attribute = ir_find_attribute(node, name);
    return attribute ? attribute->graph : NULL;
}

const char *ir_op_title(ir_context *context, const ir_op *foreign) {
    return foreign->opset ? ir_format(context, "%s (opset %d)", foreign->name, foreign->opset) : foreign->name;
}
