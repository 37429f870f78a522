/* ONNX's attributes. */
#include "frontend/onnx/reader.h"

#include <string.h>

/* The oldest files leave the kind to be told from the field that is set. */
static int kind_of(const Onnx__Attribute *source) {
    if (source->kind != ONNX_UNSTATED) return source->kind;
    if (source->has_real) return ONNX_FLOAT;
    if (source->has_integer) return ONNX_INT;
    if (source->text) return ONNX_STRING;
    if (source->tensor) return ONNX_TENSOR;
    if (source->has_graph) return ONNX_GRAPH;
    if (source->n_reals) return ONNX_FLOATS;
    return source->n_texts ? ONNX_STRINGS : ONNX_INTS;
}

static ir_attribute read_floats(ir_context *context, const Onnx__Attribute *source) {
    double *numbers = IR_NEW_ARRAY(context, double, source->n_reals);
    for (size_t i = 0; i < source->n_reals; i++) numbers[i] = source->reals[i];
    return (ir_attribute){source->name, IR_FLOATS, (int)source->n_reals, .floats = numbers};
}

static ir_attribute read_subgraph(onnx_reader *reader, const Onnx__Attribute *source, onnx_scope *scope,
                                  const char *subject) {
    const Onnx__Graph *graph = onnx_unpack(reader, &onnx__graph__descriptor, source->graph.data, source->graph.len);
    if (!graph) ir_fail(reader->context, "%s holds a damaged graph", subject);
    ir_release(reader->context, source->graph.data, source->graph.len);
    reader->budget += source->graph.len;
    return ir_graph_attribute(source->name, onnx_read_whole_graph(reader, graph, scope));
}

/* A tensor or a graph. */
static ir_attribute read_compound(onnx_reader *reader, const Onnx__Attribute *source, onnx_scope *scope,
                                  ir_origin owner) {
    const char *subject =
        ir_format(reader->context, "attribute \"%s\" of node \"%s\" (%s)", source->name, owner.name, owner.op);
    int kind = kind_of(source);
    if (kind == ONNX_GRAPH && source->graph.len) return read_subgraph(reader, source, scope, subject);
    if (kind == ONNX_TENSOR && source->tensor) {
        bool is_weights = strcmp(owner.op, "Constant") == 0 || source->tensor->data_type == ONNX_STRING_TYPE;
        ir_value *tensor = is_weights ? onnx_read_weights(reader, source->tensor, subject)
                                      : onnx_read_tensor(reader, source->tensor, subject);
        return (ir_attribute){source->name, IR_TENSOR, 1, .tensor = tensor};
    }
    if (kind == ONNX_SPARSE && source->sparse) {
        const char *name = strcmp(source->name, "sparse_value") == 0 ? "value" : source->name;
        return (ir_attribute){name, IR_TENSOR, 1, .tensor = onnx_read_sparse(reader, source->sparse, subject)};
    }
    ir_fail(reader->context, "%s is empty, or of a kind that no supported operator takes (number %d)", subject, kind);
}

bool onnx_read_attribute(onnx_reader *reader, const Onnx__Attribute *source, onnx_scope *scope, ir_origin owner,
                         ir_attribute *attribute) {
    ir_context *context = reader->context;
    const char *name = source->name;
    switch (kind_of(source)) {
    case ONNX_TYPE: return false;
    case ONNX_FLOAT: *attribute = ir_float_attribute(context, name, source->real); break;
    case ONNX_INT: *attribute = ir_int_attribute(context, name, source->integer); break;
    case ONNX_STRING: *attribute = ir_string_attribute(context, name, source->text ? source->text : ""); break;
    case ONNX_FLOATS: *attribute = read_floats(context, source); break;
    case ONNX_INTS:
        *attribute = (ir_attribute){name, IR_INTS, (int)source->n_integers, .ints = source->integers};
        break;
    case ONNX_STRINGS:
        *attribute =
            (ir_attribute){name, IR_STRINGS, (int)source->n_texts, .strings = (const char *const *)source->texts};
        break;
    default: *attribute = read_compound(reader, source, scope, owner);
    }
    return true;
}
