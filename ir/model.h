/* A model: its graph, and what the source file says about the graph's edges.
 *
 * A frontend delivers a graph of foreign nodes in running order, with only its constants typed. The driver then types
 * the inputs from their declarations and the options, and the first pass replaces the graph by a typed one. */
#pragma once

#include "ir/graph.h"

typedef struct {
    int64_t size;     /* -1 if not given */
    const char *name; /* the model's symbol for it, or NULL */
} ir_declared_dim;

/* An input or an output. */
typedef struct {
    const char *name;
    ir_dtype dtype; /* IR_UNTYPED if not declared */
    int rank;       /* -1 if not declared */
    ir_declared_dim dims[IR_MAX_RANK];
    IR_LIST(const char *) labels; /* the classes along its last axis, if the model names them */
    double scale; /* 0 unless the tensor is quantised: a real number is scale * (element - zero_point) */
    int64_t zero_point;
    bool is_sequence, is_optional; /* of an input, as the file declares it. A sequence's first axis is its length. */
    bool is_ragged;                /* a sequence whose elements' shapes are in another port */
    bool is_string; /* of an input: its int64 elements stand for net_string, which only aotc.NumberStrings reads */
    bool has_time;  /* in a stream: it is a block */
    int time_axis;
    bool goes_by_rows; /* the caller may give a function in place of the array */
} ir_port;

/* An output that is the next call's input. The two leave the API's structs, and share one array of the state, which has
 * room for the input at its largest. */
typedef struct {
    int input, output; /* indices of ports */
    int axis; /* along which it grows, or -1. The input's dimension there is a symbol whose range starts at 0. */
    /* In a module, states with one number above 0 are one array, and likewise have one length along their axes. */
    int shared_array, shared_length;
    bool is_write_only; /* its input only gives the array's shape */
} ir_state;

/* A size that the state keeps. It starts at 0, and each call adds `step`, as far as the limit or modulo it. */
typedef struct {
    const size_symbol *symbol;
    ir_size step;
    int64_t limit;
    bool wraps;
} ir_counter;

/* What --stream asks for, and what comes of it. Times count elements of the size that it names. */
typedef struct {
    const char *name;          /* of that size; NULL unless the model is a stream */
    const size_symbol *symbol; /* a whole recording's length; after the pass `stream` a block's, or NULL if fixed */
    int64_t low, high, step;   /* of a block */
    ir_size block;
    int64_t delay, lead;     /* the zeros that the outputs start with; those that the inputs are taken to follow */
    int64_t receptive_field; /* 0 if it has no end */
    double sample_rate;      /* 0 unless the file states one */
} ir_stream;

/* A size of the caller's that takes only some of its symbol's range. */
typedef struct {
    const size_symbol *symbol;
    const int64_t *values; /* rising */
    int count;
} ir_size_list;

typedef struct ir_attribute_reference {
    ir_node *node;
    const char *name, *callers_name;
} ir_attribute_reference;

/* A function local to the model. In its body an attribute may stand for one of the caller's. */
typedef struct {
    const char *name; /* as its callers' operator is named */
    ir_graph *body;
    IR_LIST(ir_attribute) defaults;
    IR_LIST(ir_attribute_reference) references;
} ir_function;

typedef struct {
    ir_context *context;
    const char *path;
    uint64_t hash; /* of the model as it was read */
    ir_graph *graph;
    IR_LIST(ir_port) inputs;         /* in step with graph->inputs */
    IR_LIST(ir_port) outputs;        /* in step with the inputs of graph->sink */
    IR_LIST(ir_port) dropped_inputs; /* the file's other inputs, which the outputs that were chosen do not need */
    IR_LIST(ir_state) states;
    IR_LIST(ir_size_list) size_lists;
    IR_LIST(const char *) known_strings; /* the graph knows an input's string by its place here */
    int string_input_count;
    IR_LIST(ir_function) functions;
    int64_t max_iterations; /* the user's bound on a Loop that shows none of its own, or 0 */
    int64_t max_size;       /* the user's bound on sizes that are computed from the data, or 0 */
    int source_node_count;
    bool has_data_dependent_sizes; /* an operator of the source model has; set by the first pass */
    const size_symbol *seed;       /* the caller's seed for the random operators, or NULL if there are none; likewise */
    ir_stream stream;
    IR_LIST(ir_counter) counters;
    bool has_plain_state; /* no cache may become a ring */
} ir_model;

/* A new state, which the graph passes on as it is until its output is set. */
ir_state ir_model_add_state(ir_model *model, const char *name, const ir_type *type);
/* The value of such a counter before the call. Equal counters are one. */
ir_size ir_model_counter(ir_model *model, ir_size step, int64_t limit, bool wraps);
/* Its value after the call. */
ir_size ir_counter_next(const ir_counter *counter);
