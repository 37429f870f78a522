#include "ir/attribute.h"

#include <math.h>

#include "ir/base/buffer.h"
#include "ir/build.h"

static const char *const kind_names[] = {
    [IR_INT] = "an integer",           [IR_FLOAT] = "a number",           [IR_STRING] = "a string",
    [IR_INTS] = "a list of integers",  [IR_FLOATS] = "a list of numbers", [IR_STRINGS] = "a list of strings",
    [IR_SIZES] = "a list of integers", [IR_TENSOR] = "a tensor",          [IR_GRAPH] = "a graph",
};

static ir_attribute_kind list_kind(ir_attribute_kind kind) {
    return kind == IR_INT ? IR_INTS : kind == IR_FLOAT ? IR_FLOATS : kind == IR_STRING ? IR_STRINGS : kind;
}

static bool get_integer(const ir_attribute *attribute, int index, int64_t *number) {
    switch (list_kind(attribute->kind)) {
    case IR_INTS: *number = attribute->ints[index]; return true;
    case IR_SIZES: *number = attribute->sizes[index].constant; return size_is_constant(attribute->sizes[index]);
    case IR_FLOATS:
        if (!(fabs(attribute->floats[index]) < 0x1p63)) return false;
        *number = (int64_t)attribute->floats[index];
        return (double)*number == attribute->floats[index];
    default: return false;
    }
}

/* Converts between the kinds of list, by way of integers. */
static bool convert_elements(ir_context *context, ir_attribute *attribute, ir_attribute_kind kind) {
    if (kind != IR_INTS && kind != IR_FLOATS && kind != IR_SIZES) return attribute->count == 0;
    int64_t *ints = IR_NEW_ARRAY(context, int64_t, attribute->count);
    for (int i = 0; i < attribute->count; i++)
        if (!get_integer(attribute, i, &ints[i])) return false;
    attribute->ints = ints;
    if (kind == IR_FLOATS) {
        double *floats = IR_NEW_ARRAY(context, double, attribute->count);
        for (int i = 0; i < attribute->count; i++) floats[i] = (double)ints[i];
        attribute->floats = floats;
    } else if (kind == IR_SIZES) {
        ir_size *sizes = IR_NEW_ARRAY(context, ir_size, attribute->count);
        for (int i = 0; i < attribute->count; i++) sizes[i] = size_of(ints[i]);
        attribute->sizes = sizes;
    }
    return true;
}

static bool convert(ir_context *context, ir_attribute *attribute, ir_attribute_kind kind) {
    if (attribute->kind == kind) return true;
    if (!ir_kind_is_list(list_kind(kind)) || !ir_kind_is_list(list_kind(attribute->kind))) return false;
    if (!ir_kind_is_list(kind) && attribute->count != 1) return false;
    if (list_kind(attribute->kind) != list_kind(kind) && !convert_elements(context, attribute, list_kind(kind)))
        return false;
    attribute->kind = kind;
    return true;
}

static _Noreturn void fail_unknown(ir_context *context, const ir_node *node, const char *name) {
    ir_buffer known = {.context = context};
    for (const ir_attribute_spec *spec = node->op->attributes; spec && spec->name; spec++)
        ir_buffer_printf(&known, "%s%s", known.length ? ", " : "", spec->name);
    ir_node_fail(context, node, "unknown attribute \"%s\"\n  %s takes: %s", name, node->op->name,
                 known.length ? ir_buffer_text(&known) : "none");
}

void ir_check_attributes(ir_context *context, ir_node *node) {
    int kept = 0;
    for (int i = 0; i < node->attribute_count; i++) {
        ir_attribute attribute = node->attributes[i];
        const ir_attribute_spec *spec = ir_op_attribute(node->op, attribute.name);
        if (!spec) fail_unknown(context, node, attribute.name);
        if (!convert(context, &attribute, spec->kind))
            ir_node_fail(context, node, "attribute \"%s\" must be %s", spec->name, kind_names[spec->kind]);
        if (!ir_kind_is_list(spec->kind) || attribute.count > 0 || spec->required || spec->keeps_default)
            node->attributes[kept++] = attribute;
    }
    node->attribute_count = kept;
    for (const ir_attribute_spec *spec = node->op->attributes; spec && spec->name; spec++)
        if (spec->required && !ir_find_attribute(node, spec->name))
            ir_node_fail(context, node, "attribute \"%s\" is missing", spec->name);
}

static bool is_default(const ir_attribute *attribute, const ir_attribute_spec *spec) {
    if (spec->required || spec->keeps_default) return false;
    switch (attribute->kind) {
    /* Files hold single precision, where 0.01 is not quite 0.01. */
    case IR_FLOAT: return attribute->floats[0] == spec->number || attribute->floats[0] == (float)spec->number;
    case IR_STRING: return spec->text && strcmp(attribute->strings[0], spec->text) == 0;
    case IR_INT:
    case IR_INTS:
    case IR_SIZES:
        for (int i = 0; i < attribute->count; i++) {
            int64_t number;
            if (!get_integer(attribute, i, &number) || (double)number != spec->number) return false;
        }
        return true;
    default: return false;
    }
}

void ir_tidy_attributes(ir_node *node) {
    int placed = 0;
    for (const ir_attribute_spec *spec = node->op->attributes; spec && spec->name; spec++) {
        const ir_attribute *found = ir_find_attribute(node, spec->name);
        if (!found || is_default(found, spec)) continue;
        ir_attribute attribute = *found;
        node->attributes[found - node->attributes] = node->attributes[placed];
        node->attributes[placed++] = attribute;
    }
    node->attribute_count = placed;
}

static rt_attribute call_attribute(ir_context *context, const ir_node *node, const ir_attribute_spec *spec) {
    const ir_attribute *stated = ir_find_attribute(node, spec->name);
    int count = stated ? stated->count : !ir_kind_is_list(spec->kind);
    switch (spec->kind) {
    case IR_INT:
    case IR_INTS:
    case IR_SIZES: {
        int64_t *ints = IR_NEW_ARRAY(context, int64_t, count);
        for (int i = 0; i < count; i++) ints[i] = size_high(ir_size_at(node, spec->name, i));
        return (rt_attribute){count, .ints = count ? ints : NULL};
    }
    case IR_FLOAT:
    case IR_FLOATS: return (rt_attribute){count, .floats = !count ? NULL : stated ? stated->floats : &spec->number};
    case IR_STRING: return (rt_attribute){count, .text = ir_string(node, spec->name)};
    default: return (rt_attribute){0};
    }
}

rt_attribute *ir_call_attributes(ir_context *context, const ir_node *node, int *count) {
    const ir_attribute_spec *specs = node->op->attributes;
    for (*count = 0; specs && specs[*count].name;) ++*count;
    rt_attribute *attributes = IR_NEW_ARRAY(context, rt_attribute, *count);
    for (int i = 0; i < *count; i++) attributes[i] = call_attribute(context, node, &specs[i]);
    return attributes;
}
