/* An entry point's API: what its inputs, outputs and sizes are called in C. */
#pragma once

#include "emit/program.h"
#include "emit/runtime.h"
#include "emit/weights.h"
#include "kernels/options.h"

typedef struct {
    const char *from, *to;
} emit_rename;

typedef struct emit_interface emit_interface;
typedef struct emit_module emit_module;

typedef void emit_writer(ir_buffer *out, const emit_interface *interface, void *user);

/* More text for the files, from a feature. Any of the functions may be NULL. */
typedef struct {
    /* These go into the header, before the API's structs and after its functions. Write them with emit_prefixed. */
    emit_writer *declare_types, *declare;
    /* These go into the source, before the schedule and after the API. They are renamed, and can use the runtime. */
    emit_writer *prepare, *define;
    void *user;
    /* A last field of net_inputs, or NULLs. The type is renamed: "net_profile *". */
    const char *input_field, *input_type, *input_comment;
    bool is_for_module; /* every entry point has it, and its text is written once */
} emit_extension;

/* What the user chose about the generated files. Entry points differ only in the renames and the extensions. */
typedef struct {
    const char *prefix;       /* of every symbol: "net" */
    const char *header_name;  /* as the source includes it */
    const char *weights_name; /* of the file beside the source, unless the weights are embedded */
    const char *weights_path; /* where the assembler finds that file */
    const char *generator;    /* "aotc 1.0" */
    emit_weights_mode weights;
    emit_runtime_mode runtime;
    IR_LIST(emit_rename) renames;
    IR_LIST(emit_extension) extensions;
    bool marks_operands; /* see emit_links */
} emit_settings;

typedef struct {
    const ir_port *port;
    const ir_type *type;
    int index; /* among the model's inputs or outputs */
    const char *field;
    const char *macro;                      /* the part after the prefix: "IN_IMAGE" */
    const char *rows_field, *context_field; /* NULL unless it goes by rows */
    const char *shape_field;                /* NULL if the tensor's shape is not reported */
} emit_tensor;

typedef struct {
    emit_tensor *items;
    int count;
} emit_tensors;

/* A field of net_state that counts along the axis on which some of its arrays grow, or is one of a stream's counters.
 */
typedef struct {
    const size_symbol *symbol;
    ir_size grown;         /* its value after a call */
    const ir_state *state; /* one of those arrays; NULL for a counter */
    const char *field;
} emit_length;

struct emit_interface {
    ir_context *context;
    const emit_module *module;
    const char *name; /* NULL for a module's one entry point, whose names have only the prefix */
    const ir_model *model;
    const emit_settings *settings;
    const kernel_options *options;
    emit_tensors inputs, outputs; /* those that the caller handles */
    emit_tensors states;          /* the input of each of the model's states */
    IR_LIST(emit_length) lengths;
    IR_LIST(const size_symbol *) sizes; /* those that the caller chooses */
    int symbol_count;
    const char **symbol_fields; /* by symbol: its field in net_sizes, and in net_inputs if it is there */
    const char **symbol_reads;  /* by symbol: "size->field" */
    const char *needed_field;   /* of net_outputs, if --max-size bounds a size */
};

typedef struct {
    const char *name, *text; /* "ERROR_SIZE" */
} emit_status;

/* By number. Ends with a null name. */
extern const emit_status emit_statuses[];

/* Names everything. Fails as bad usage if a rename cannot be followed. */
emit_interface *emit_interface_create(const emit_module *module, const char *name, const memory_plan *plan,
                                      const emit_settings *settings);

/* Whether a larger --max-size could let the symbol be larger. */
static inline bool emit_is_bounded_by_flag(const emit_interface *interface, const size_symbol *symbol) {
    return interface->model->max_size && symbol->source == SIZE_FROM_DATA && symbol->high >= interface->model->max_size;
}

static inline bool emit_has_ranges(const emit_interface *interface) {
    return interface->sizes.count || interface->lengths.count;
}

static inline bool emit_any_by_rows(emit_tensors tensors) {
    while (tensors.count && !tensors.items[tensors.count - 1].rows_field) tensors.count--;
    return tensors.count > 0;
}

/* Like ir_buffer_printf, but in the format, comments included, each `net_` and `NET_` becomes the module's prefix, and
 * each `entry_` and `ENTRY_` the entry point's. */
void emit_prefixed(ir_buffer *out, const emit_interface *interface, const char *format, ...) IR_PRINTF(3, 4);
/* The same for text that is yet to be renamed: the module's prefix stays `net`. */
void emit_for_entry(ir_buffer *out, const emit_interface *interface, const char *format, ...) IR_PRINTF(3, 4);
/* What `entry` becomes, given the module's prefix. */
const char *emit_entry_prefix(const emit_interface *interface, const char *prefix);

/* The C type of a tensor's elements, as the caller has them. */
const char *emit_element_type(const emit_interface *interface, const emit_tensor *tensor);
/* A tensor's name, type and shape, in terms of the fields that the caller sets, for a comment. */
const char *emit_describe_tensor(const emit_interface *interface, const emit_tensor *tensor);
