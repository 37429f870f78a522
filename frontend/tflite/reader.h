/* The inside of the TensorFlow Lite frontend.
 *
 * A built-in operator becomes the foreign operator tflite.NAME, and a custom one tflite.custom.NAME, both defined in
 * rules/tflite/. Tensors keep their stored types; what a definition needs to know about their quantisation goes
 * into attributes, which rules/lib/tflite.lua describes. Control flow becomes ONNX's, and variables the model's states.
 */
#pragma once

#include "frontend/frontend.h"
#include "frontend/tflite/flatbuffer.h"
#include "ir/base/map.h"

/* The numbers of the schema's fields. */
enum { TFLITE_MODEL_CODES = 1, TFLITE_MODEL_SUBGRAPHS = 2, TFLITE_MODEL_BUFFERS = 4, TFLITE_MODEL_SIGNATURES = 7 };
enum { TFLITE_SIGNATURE_INPUTS, TFLITE_SIGNATURE_OUTPUTS, TFLITE_SIGNATURE_KEY, TFLITE_SIGNATURE_SUBGRAPH = 4 };
enum { TFLITE_ALIAS_NAME, TFLITE_ALIAS_TENSOR };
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
    TFLITE_TENSOR_EXTERNAL_BUFFER = 10,
};

typedef IR_LIST(ir_value *) tflite_values;

/* An element type of the schema's. */
typedef struct {
    const char *name;
    ir_dtype dtype; /* IR_UNTYPED if no port or constant can have it */
    int bits;       /* 0 unless it is packed into less than a byte; aotc then holds it in one */
} tflite_element;

/* What lasts from one run to the next. */
typedef struct {
    const char *name;
    ir_type type;
    int64_t zero_point;
    ir_value *initial; /* a constant, or NULL */
    ir_value *value;   /* at this point of the main graph; NULL until it is read or written */
} tflite_variable;

typedef struct {
    tflite_variable *variable;
    ir_value *value;
} tflite_change;

/* A branch or a loop's body, with the variables that have a value of its own there. NULL stands for the main graph. */
typedef struct tflite_frame {
    struct tflite_frame *outer;
    ir_graph *graph;
    bool is_loop;
    IR_LIST(tflite_change) changes;
} tflite_frame;

typedef struct {
    flat_file file;
    ir_model *model;
    flat_vector codes, subgraphs, buffers;
    ir_map handles;                       /* by the names of variables */
    IR_LIST(tflite_variable *) variables; /* those that have a handle */
    IR_LIST(tflite_variable *) states;    /* those that are read before they are written */
    ir_value *has_started;                /* a state that is false in the first run, once one needs it */
    int64_t bytes_left;                   /* to allocate: a small file can name one large table many times */
} tflite_reader;

typedef struct {
    ir_value *value;
    tflite_variable *variable; /* if the tensor is a recurrent operator's state */
} tflite_binding;

/* One use of a subgraph. */
typedef struct {
    tflite_reader *reader;
    flat_table source;
    flat_vector tensors;
    tflite_binding *bindings; /* by tensor */
    ir_graph *graph;          /* takes the nodes */
    tflite_frame *frame;
    int depth;
} tflite_scope;

/* An operator of the file. */
typedef struct {
    tflite_scope *scope;
    ir_context *context;
    const char *builtin;
    flat_table options;
    flat_vector custom_options, inputs, outputs;
    ir_origin origin;
} tflite_operation;

/* builtins.c */

const char *tflite_builtin_name(ir_context *context, int64_t code);
void tflite_read_options(ir_node *node, const tflite_operation *self);

/* tensor.c. A `tensor` is an index in the scope, and is checked. */

/* Counts work or memory against what the file's size allows. */
void tflite_spend(tflite_reader *reader, int64_t bytes);
void *tflite_allocate(tflite_reader *reader, int64_t count, size_t size);
flat_table tflite_table_of(const tflite_scope *scope, int64_t tensor);
tflite_binding *tflite_binding_of(const tflite_scope *scope, int64_t tensor);
const char *tflite_tensor_name(const tflite_scope *scope, int64_t tensor);
/* For messages: tensor "name". */
const char *tflite_subject(const tflite_scope *scope, int64_t tensor);
tflite_element tflite_element_of(const tflite_scope *scope, int64_t tensor);
ir_type tflite_type(const tflite_scope *scope, int64_t tensor);
ir_port tflite_port(const tflite_scope *scope, int64_t tensor);
/* Whether it is a recurrent operator's state. */
bool tflite_is_state(const tflite_scope *scope, int64_t tensor);
/* What the tensor holds at this point: NULL for -1, which stands for an omitted input. */
ir_value *tflite_value(const tflite_scope *scope, int64_t tensor);

/* constant.c and sparse.c */

ir_value *tflite_constant(const tflite_scope *scope, int64_t tensor);
bool tflite_is_all_zeros(const ir_value *value);
frontend_bytes tflite_densify(const tflite_scope *scope, int64_t tensor, frontend_bytes stored);

/* quantisation.c */

/* 0 unless the tensor has just one. */
double tflite_only_scale(const tflite_scope *scope, int64_t tensor);
int64_t tflite_zero_point(const tflite_scope *scope, int64_t tensor);
/* The real values of a constant that is quantised in blocks; any other as it is. */
ir_value *tflite_unblocked(const tflite_scope *scope, int64_t tensor, ir_value *constant);
/* Gives the node its operands' quantisation and types. `tensors` has its inputs, then its results. */
void tflite_describe_operands(const tflite_scope *scope, ir_node *node, const int64_t *tensors);

/* variable.c */

tflite_variable *tflite_new_variable(ir_context *context, const char *name);
/* The first tensor that meets a variable gives it its type. */
void tflite_type_variable(const tflite_scope *scope, tflite_variable *variable, int64_t tensor);
ir_value *tflite_current(tflite_reader *reader, tflite_frame *frame, tflite_variable *variable);
void tflite_assign(tflite_reader *reader, tflite_frame *frame, tflite_variable *variable, ir_value *value);
/* Once a frame has ended: assigns a value for each of its changes, in the frame around it. */
void tflite_take_changes(tflite_reader *reader, const tflite_frame *frame, ir_value *const *values);

/* graph.c */

tflite_scope tflite_open(tflite_reader *reader, int64_t subgraph, ir_graph *graph, int depth);
/* Appends the nodes of the scope's subgraph, whose inputs have been bound. */
void tflite_read_operators(tflite_scope *scope);
/* The name of the one operator that a subgraph applies to its two inputs; "REPLACE" if it returns the second, and else
 * "OTHER". */
const char *tflite_combiner(const tflite_operation *self, int64_t subgraph);
_Noreturn void tflite_refuse(const tflite_operation *self, const char *problem);
ir_node *tflite_add_node(ir_graph *graph, ir_origin origin, const char *name, int input_count, ir_value *const *inputs,
                         int output_count);
/* A node for a definition. `tensors` has its inputs, then its results. */
ir_node *tflite_add_defined_node(const tflite_operation *self, ir_graph *graph, const char *name,
                                 const int64_t *tensors, int input_count, int output_count);
void tflite_bind_result(const tflite_operation *self, int64_t tensor, ir_value *value);

/* control.c */

ir_graph *tflite_graph_with_inputs(ir_context *context, int count);
ir_node *tflite_add_choice(ir_graph *graph, ir_origin origin, ir_value *condition, ir_graph *then, ir_graph *otherwise);

/* The operators that are more than a node for a definition, in control.c, variable.c and recurrent.c. */
typedef void tflite_operator_reader(const tflite_operation *self);
tflite_operator_reader tflite_read_if, tflite_read_while, tflite_read_composite, tflite_read_call_once;
tflite_operator_reader tflite_read_handle, tflite_read_variable, tflite_read_assignment;
tflite_operator_reader tflite_read_sequence_lstm, tflite_read_bidirectional_lstm;
tflite_operator_reader tflite_read_sequence_rnn, tflite_read_bidirectional_rnn;
