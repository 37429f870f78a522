/* The inside of the TensorFlow Lite frontend.
 *
 * A built-in operator becomes the foreign operator tflite.NAME, and a custom one tflite.custom.NAME, both defined in
 * rules/operators/. Tensors keep their stored types; what a definition needs to know about their quantisation goes
 * into attributes, which rules/lib/tflite.lua describes. Control flow becomes ONNX's, and variables the model's states.
 */
#pragma once

#include "frontend/frontend.h"
#include "frontend/tflite/flatbuffer.h"
#include "ir/map.h"

enum { TFLITE_ONNX_OPSET = 21 }; /* of the nodes that are ONNX's */

/* The numbers of the schema's fields. */
enum { TFLITE_MODEL_CODES = 1, TFLITE_MODEL_SUBGRAPHS = 2, TFLITE_MODEL_BUFFERS = 4 };
enum { TFLITE_GRAPH_TENSORS, TFLITE_GRAPH_INPUTS, TFLITE_GRAPH_OUTPUTS, TFLITE_GRAPH_OPERATORS };
enum {
    TFLITE_TENSOR_SHAPE,
    TFLITE_TENSOR_TYPE,
    TFLITE_TENSOR_BUFFER,
    TFLITE_TENSOR_NAME,
    TFLITE_TENSOR_QUANTIZATION,
    TFLITE_TENSOR_IS_VARIABLE,
    TFLITE_TENSOR_SPARSITY,
    TFLITE_TENSOR_SIGNATURE,
};

/* What lasts from one run to the next. */
typedef struct {
    const char *name;
    ir_value *initial; /* a constant, or NULL */
    ir_value *value;   /* at this point of the run; NULL until it is read or written */
} tflite_variable;

typedef struct {
    flat_file file;
    ir_model *model;
    flat_vector codes, subgraphs, buffers;
    ir_map variables_by_name;
    IR_LIST(tflite_variable *) states; /* the variables that are read before they are written */
    ir_value *has_started;             /* a state that is false in the first run, once one needs it */
    int64_t bytes_left;                /* to allocate: a small file can name one large table many times */
    bool is_initialising;
} tflite_reader;

typedef struct {
    ir_value *value;
    tflite_variable *variable; /* that it is, or is a handle to */
} tflite_binding;

/* One use of a subgraph. */
typedef struct {
    tflite_reader *reader;
    flat_table source;
    flat_vector tensors;
    tflite_binding *bindings; /* by tensor */
    ir_graph *graph;          /* takes the nodes */
    int depth;
} tflite_scope;

/* An operator of the file. */
typedef struct {
    tflite_scope *scope;
    ir_context *context;
    const char *builtin;
    flat_table table, options;
    flat_vector inputs, outputs;
    ir_origin origin;
} tflite_operation;

/* tflite_builtins.c */

const char *tflite_builtin_name(ir_context *context, int64_t code);
void tflite_read_options(ir_node *node, const char *builtin, flat_table table);

/* tflite_tensor.c: these take a tensor's index in the scope, and check it. */

void tflite_spend(tflite_reader *reader, int64_t bytes);
void *tflite_allocate(tflite_reader *reader, int64_t count, size_t size);
tflite_binding *tflite_binding_of(const tflite_scope *scope, int64_t tensor);
const char *tflite_tensor_name(const tflite_scope *scope, int64_t tensor);
ir_port tflite_port(const tflite_scope *scope, int64_t tensor);
/* What the tensor holds at this point: NULL for -1, which stands for an omitted input. */
ir_value *tflite_value(const tflite_scope *scope, int64_t tensor);
ir_type tflite_type(const tflite_scope *scope, int64_t tensor);
int64_t tflite_zero_point(const tflite_scope *scope, int64_t tensor);
/* Gives the node its operands' quantisation and its results' types. `tensors` has its inputs, then its results. */
void tflite_describe_operands(const tflite_scope *scope, ir_node *node, const int64_t *tensors);

/* tflite_variable.c */

tflite_variable *tflite_new_variable(ir_context *context, const char *name);
/* The variable's value at this point. `tensor` gives its type. */
ir_value *tflite_read_variable(const tflite_scope *scope, tflite_variable *variable, int64_t tensor);

/* tflite_graph.c */

tflite_scope tflite_open(tflite_reader *reader, int64_t subgraph, ir_graph *graph, int depth);
/* Appends the nodes of the scope's subgraph, whose inputs have been bound. */
void tflite_read_operators(tflite_scope *scope);

_Noreturn void tflite_refuse(const tflite_operation *self, const char *problem);
ir_node *tflite_add_node(const tflite_operation *self, ir_graph *graph, const char *name, int input_count,
                         ir_value *const *inputs, int output_count);
void tflite_bind_result(const tflite_operation *self, int64_t tensor, ir_value *value);
ir_graph *tflite_graph_with_inputs(ir_context *context, int count);
/* A node for a definition. `tensors` has its inputs, then its results. */
ir_node *tflite_add_defined_node(const tflite_operation *self, ir_graph *graph, const char *name,
                                 const int64_t *tensors, int input_count, int output_count);
bool tflite_is_variable(const tflite_operation *self, int64_t tensor);

/* tflite_recurrent.c */

void tflite_read_sequence_lstm(const tflite_operation *self);
void tflite_read_bidirectional_lstm(const tflite_operation *self);
void tflite_read_sequence_rnn(const tflite_operation *self);
void tflite_read_bidirectional_rnn(const tflite_operation *self);
