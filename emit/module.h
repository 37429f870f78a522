/* A module: one pair of generated files. It owns the weights, the kernels, the runtime, the workspace and the state.
 * Each of its entry points owns a schedule and the structs of its API. */
#pragma once

#include "emit/interface.h"

typedef struct {
    const char *name; /* see emit_interface */
    memory_plan *plan;
    struct script *sandbox;
    const emit_settings *settings;
} emit_entry;

/* A field of net_state: an array, or else a length. */
typedef struct {
    const char *name;
    const emit_interface *owner; /* the first entry point that reads it */
    const emit_tensor *array;
    const size_symbol *length;
    bool grows;      /* an array that is never read beyond its length */
    bool is_counter; /* a length that no array grows along */
} emit_state_field;

struct emit_module {
    ir_context *context;
    const emit_settings *settings;
    const kernel_options *options;
    IR_LIST(emit_interface *) entries;
    IR_LIST(emit_state_field) state; /* empty if there is none */
    emit_weights *weights;
    const emit_program *program;
};

/* Names everything, and writes the kernels and the schedules. */
emit_module *emit_module_create(ir_context *context, const emit_entry *entries, int count);

/* For text that has only the module's names. */
static inline const emit_interface *emit_any_entry(const emit_module *module) {
    return module->entries.items[0];
}

/* With the slack that lets the caller's have any alignment. */
int64_t emit_workspace_bytes(const emit_module *module);
/* The file names of the models, for a comment. */
const char *emit_model_names(const emit_module *module);
/* Writes one part of each extension. `part` is the offset of a function in emit_extension. */
void emit_extensions(ir_buffer *out, const emit_module *module, size_t part);

/* The whole header. Takes from the runtime the parts that callers must see. Returns the value of NET_FINGERPRINT. */
uint32_t emit_header(ir_buffer *out, const emit_module *module, emit_runtime *runtime);
/* The comment that opens it. */
void emit_manual(ir_buffer *out, const emit_module *module);
/* The prototypes of the functions that users' operators call. */
void emit_user_functions(ir_buffer *out, const emit_module *module, emit_runtime *runtime);
/* The definition of net_state_release, if any of them has a tear-down. */
void emit_release_function(ir_buffer *out, const emit_module *module);
/* Where a macro has a field's name, as Arduino's INPUT, these give the field a `_` from here on, and put the macro
 * back. */
void emit_hide_macros(ir_buffer *out, const emit_module *module);
void emit_restore_macros(ir_buffer *out, const emit_module *module);
/* All of the weights' declaration, or for embedded ones what comes before their rows. */
void emit_weights_opening(ir_buffer *out, const emit_module *module, emit_renaming renaming);
/* The definition of net_sizes. */
void emit_sizes_struct(ir_buffer *out, const emit_module *module, emit_renaming renaming);
/* For an entry point that is a stream: the macros of its timing; the statements of net_run that let an output take an
 * input's place; and the room that those need. */
void emit_stream_macros(ir_buffer *out, const emit_interface *interface);
void emit_stream_copies(ir_buffer *out, const emit_interface *interface);
int64_t emit_stream_spare_bytes(const emit_interface *interface);
/* One input's share of those. */
int64_t emit_block_room(const ir_port *input, const ir_type *type);
/* The functions that the header declares, with placeholder prefixes. */
void emit_run_functions(ir_buffer *out, const emit_module *module);
void emit_info_functions(ir_buffer *out, const emit_module *module);
