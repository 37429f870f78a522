/* What the files of the ONNX reader share. protobuf-c's types go no further. */
#pragma once

#include "frontend/onnx.pb-c.h"
#include "frontend/onnx/onnx.h"
#include "ir/base/map.h"

/* The kinds of attribute. */
enum {
    ONNX_UNSTATED = 0,
    ONNX_FLOAT = 1,
    ONNX_INT = 2,
    ONNX_STRING = 3,
    ONNX_TENSOR = 4,
    ONNX_GRAPH = 5,
    ONNX_FLOATS = 6,
    ONNX_INTS = 7,
    ONNX_STRINGS = 8,
    ONNX_SPARSE = 11,
    ONNX_TYPE = 13,
};

/* The element type that aotc holds as places in a dictionary. */
enum { ONNX_STRING_TYPE = 8 };

/* Integers of under 8 bits that have been read as bytes. */
typedef struct {
    const ir_value *value; /* the initializer, or the Constant's result */
    const char *subject, *type_name;
} onnx_widened;

typedef struct {
    ir_context *context;
    ir_model *model;
    const frontend_source *source;
    uint64_t budget;       /* bytes that unpacking may still take */
    int64_t sparse_bytes;  /* made dense so far */
    ir_map external_files; /* location to frontend_bytes */
    ir_map opsets;         /* domain to Onnx__Opset */
    ir_function *function; /* the one being read, or NULL */
    ir_map function_opsets;
    IR_LIST(onnx_widened) widened;
    ir_map dictionaries; /* by value: the strings that its elements stand for */
} onnx_reader;

/* The message that the bytes hold, or NULL if they are malformed. */
void *onnx_unpack(onnx_reader *reader, const ProtobufCMessageDescriptor *descriptor, const void *data, size_t length);

/* "domain.Op", or "Op" in the default domain. */
const char *onnx_operator_name(ir_context *context, const char *domain, const char *op, const char *overload);
/* The version of a domain that the graph or function being read imports. */
int onnx_opset(const onnx_reader *reader, const char *domain);

/* Fails, naming the type, unless aotc has it. */
ir_dtype onnx_dtype(ir_context *context, const char *subject, int32_t number);
ir_value *onnx_read_tensor(onnx_reader *reader, const Onnx__Tensor *tensor, const char *subject);
ir_value *onnx_read_sparse(onnx_reader *reader, const Onnx__Sparse *sparse, const char *subject);

/* The names that a graph can see. */
typedef struct onnx_scope onnx_scope;

/* The graph's inputs are those of `source` that have no initializer, in order. `outer` is NULL at the top. */
ir_graph *onnx_read_graph(onnx_reader *reader, const Onnx__Graph *source, onnx_scope *outer, size_t output_count,
                          const char *const *outputs);
/* The same, with the outputs that the graph itself lists. */
ir_graph *onnx_read_whole_graph(onnx_reader *reader, const Onnx__Graph *source, onnx_scope *outer);
/* Gives the model a port for each input and output of its graph, which has been read from `source`. */
void onnx_read_ports(onnx_reader *reader, const Onnx__Graph *source);

/* Returns false for a kind of attribute that means nothing to inference. `owner` names its node in messages. */
bool onnx_read_attribute(onnx_reader *reader, const Onnx__Attribute *source, onnx_scope *scope, ir_origin owner,
                         ir_attribute *attribute);
/* As onnx_read_tensor, but integers of 2 and 4 bits are widened to 8 bits, and strings are read. */
ir_value *onnx_read_weights(onnx_reader *reader, const Onnx__Tensor *tensor, const char *subject);
/* Fails if any of those has a reader to which the width would matter. */
void onnx_check_widened(const onnx_reader *reader);

ir_value *onnx_read_strings(onnx_reader *reader, const Onnx__Tensor *tensor, const char *subject);
/* Once the model is read: leaves nothing in it that knows of strings, but the labels of its outputs. */
void onnx_number_strings(onnx_reader *reader);
