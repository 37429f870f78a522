/* An ONNX file as a whole: unpacking, opsets and functions. */
#include "frontend/onnx/reader.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "frontend/protobuf.h"
#include "ir/base/limits.h"

void *onnx_unpack(onnx_reader *reader, const ProtobufCMessageDescriptor *descriptor, const void *data, size_t length) {
    frontend_unpacker unpacker = {reader->context, reader->budget};
    void *message = frontend_unpack(&unpacker, descriptor, data, length);
    reader->budget = unpacker.budget;
    return message;
}

/* Moves past a variable-length number. At the end of the bytes, gives what there is of it. */
static uint64_t read_varint(frontend_bytes bytes, size_t *place) {
    uint64_t number = 0;
    for (int shift = 0; shift < 63 && *place < bytes.length; shift += 7) {
        unsigned byte = bytes.data[(*place)++];
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) break;
    }
    return number;
}

/* The length that the file's outermost fields call for, as far as they make sense. */
static uint64_t expected_length(frontend_bytes bytes) {
    enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };
    size_t place = 0;
    while (place < bytes.length) {
        uint64_t wire_type = read_varint(bytes, &place) & 7, number = read_varint(bytes, &place);
        if (wire_type == WIRE_NUMBER) continue;
        if (wire_type != WIRE_BYTES || number > IR_MAX_FILE_BYTES) break;
        if (number > bytes.length - place) return place + number;
        place += number;
    }
    return place;
}

static _Noreturn void refuse_malformed(ir_context *context, frontend_bytes bytes) {
    enum { IR_VERSION_TAG = 0x08 }; /* every exporter writes this field first */
    if (bytes.data[0] != IR_VERSION_TAG) ir_fail(context, "the file is not an ONNX model");
    uint64_t expected = expected_length(bytes);
    if (expected > bytes.length)
        ir_fail(context,
                "the file is truncated: it has %zu bytes of at least %" PRIu64 "\n  download or export it again",
                bytes.length, expected);
    ir_fail(context, "the file is truncated or damaged, or is not an ONNX model\n  download or export it again");
}

static const char *canonical_domain(const char *domain) {
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

const char *onnx_operator_name(ir_context *context, const char *domain, const char *op, const char *overload) {
    domain = canonical_domain(domain);
    if (!*domain && !*overload) return op;
    return ir_format(context, "%s%s%s%s%s", domain, *domain ? "." : "", op, *overload ? ":" : "", overload);
}

/* An operator may have changed its meaning since, and nothing in the file would show it. */
static void note_if_newer(ir_context *context, const Onnx__Opset *opset) {
    static const struct {
        const char *domain, *title;
        int newest;
    } known[] = {{"", "ONNX", 29},
                 {"ai.onnx.ml", "ai.onnx.ml", 5},
                 {"ai.onnx.preview", "ai.onnx.preview", 1},
                 {"com.microsoft", "com.microsoft", 1}};
    for (int i = 0; i < IR_COUNT(known); i++)
        if (strcmp(canonical_domain(opset->domain), known[i].domain) == 0 && opset->version > known[i].newest)
            ir_note(context,
                    "the model uses opset %" PRId64 " of %s, and the newest that aotc knows is %d\n"
                    "  its operators are taken to mean what they did then: compare the answers, or export it for %d",
                    opset->version, known[i].title, known[i].newest, known[i].newest);
}

static void import_opsets(ir_map *versions, size_t count, Onnx__Opset *const *opsets) {
    for (size_t i = 0; i < count; i++) {
        if (opsets[i]->version < 1 || opsets[i]->version > INT_MAX) continue;
        note_if_newer(versions->context, opsets[i]);
        ir_map_set(versions, canonical_domain(opsets[i]->domain), opsets[i]);
    }
}

int onnx_opset(const onnx_reader *reader, const char *domain) {
    domain = canonical_domain(domain);
    const Onnx__Opset *opset = reader->function ? ir_map_get(&reader->function_opsets, domain) : NULL;
    if (!opset) opset = ir_map_get(&reader->opsets, domain);
    if (opset) return (int)opset->version;
    if (!*domain)
        ir_fail(reader->context, "the model names no ONNX opset, so its operators have no meaning\n"
                                 "  the file may be truncated: download or export it again");
    return 1;
}

/* A function's body as a graph would be written. */
static Onnx__Graph function_body(ir_context *context, const Onnx__Function *source) {
    Onnx__Graph body = {.n_nodes = source->n_nodes, .nodes = source->nodes, .n_inputs = source->n_inputs};
    body.inputs = IR_NEW_ARRAY(context, Onnx__Port *, body.n_inputs);
    for (size_t i = 0; i < body.n_inputs; i++) {
        body.inputs[i] = IR_NEW(context, Onnx__Port);
        body.inputs[i]->name = source->inputs[i];
    }
    return body;
}

static void read_function(onnx_reader *reader, const Onnx__Function *source) {
    ir_context *context = reader->context;
    ir_function function = {.name = onnx_operator_name(context, source->domain, source->name, source->overload)};
    reader->function_opsets = (ir_map){.context = context};
    import_opsets(&reader->function_opsets, source->n_opsets, source->opsets);
    reader->function = &function;
    Onnx__Graph body = function_body(context, source);
    function.body = onnx_read_graph(reader, &body, NULL, source->n_outputs, (const char *const *)source->outputs);
    for (size_t i = 0; i < source->n_defaults; i++) {
        ir_attribute attribute;
        if (onnx_read_attribute(reader, source->defaults[i], NULL, (ir_origin){function.name, "function"}, &attribute))
            IR_PUSH(context, function.defaults, attribute);
    }
    reader->function = NULL;
    IR_PUSH(context, reader->model->functions, function);
}

void onnx_read(ir_model *model, const frontend_source *source) {
    ir_context *context = model->context;
    if (source->bytes.length > IR_MAX_FILE_BYTES)
        ir_fail(context, "the file is over the 2 GiB that an ONNX file can hold\n"
                         "  keep the weights apart: onnx.save(model, path, save_as_external_data=True)");
    onnx_reader reader = {context, model, source,
                          .budget = frontend_unpacker_for(context, source->bytes.length).budget};
    reader.external_files.context = reader.opsets.context = reader.dictionaries.context = context;
    const Onnx__Model *file = onnx_unpack(&reader, &onnx__model__descriptor, source->bytes.data, source->bytes.length);
    if (!file || !file->graph) refuse_malformed(context, source->bytes);
    import_opsets(&reader.opsets, file->n_opsets, file->opsets);
    model->graph = source->output_count
                       ? onnx_read_graph(&reader, file->graph, NULL, (size_t)source->output_count, source->outputs)
                       : onnx_read_whole_graph(&reader, file->graph, NULL);
    onnx_read_ports(&reader, file->graph);
    for (size_t i = 0; i < file->n_functions; i++) read_function(&reader, file->functions[i]);
    onnx_number_strings(&reader);
}
