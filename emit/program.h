/* The computing part of a generated file: its kernels for every target, and each entry point's schedule.
 *
 * The text is written with the placeholder prefixes of runtime_min, and with `net_` and `NET_` for the model's own,
 * and is renamed when the file is put together. */
#pragma once

#include "ir/base/buffer.h"
#include "kernels/memory_plan.h"

struct emit_weights;
struct script;

/* An entry point: its plan, and how its schedule reaches what lies outside it. */
typedef struct {
    memory_plan *plan;
    struct script *sandbox;
    const char *stem;           /* of its own names: "net", or "net_encoder" */
    const char *const *inputs;  /* a C expression for each input's pointer: "in->image" */
    const char *const *outputs; /* likewise: "out->boxes" */
    const char *const *symbols; /* a C identifier for each symbol, by index: a ptrdiff_t field of net_sizes */
    /* Puts each pointer of a step in NET_OPERAND(pointer, name, is_written, alignment, element_bytes, offset,
     * buffer_bytes, rank, dimension, stride, ...). With a rank of -1 the kernel may touch all of the buffer. */
    bool marks_operands;
} emit_links;

/* Kernels written over one vocabulary. */
typedef struct {
    const char *name; /* what `vec` is renamed by: "avx2", "int64" */
    const kernel_target *target;
    const char *element;   /* VEC_ELEMENT's value, for the portable vocabulary */
    const char *condition; /* the section goes under this #if; NULL for always */
    bool uses_libm;        /* vector/math_libm.h in place of vector/math.h */
    ir_buffer text;
} emit_section;

/* One call of a kernel. */
typedef struct {
    const char *kernel, *source; /* its function's name, and what it computes, for people */
    const struct kernel_plan *plan;
    int64_t bytes; /* of all its operands */
} emit_step;

typedef IR_LIST(emit_step) emit_steps;

typedef struct {
    ir_buffer declarations; /* goes before the sections */
    kernel_targets targets; /* those that were asked for, but for any whose own words no kernel uses */
    IR_LIST(emit_section) sections;
    /* Goes after them, and defines
     *   static const net_kernels *net_choose_kernels(void);     NULL on a CPU with none of the targets; has ->target
     * and for each entry point, by its stem,
     *   static int net_schedule(const net_kernels *kernels, const net_inputs *in, net_outputs *out, net_sizes *size,
     *                           const char *weights, char *workspace);
     * The caller sets and checks the sizes that it was given, and aligns the workspace to 64 bytes. */
    ir_buffer schedule;
    emit_steps steps;                         /* by their number in NET_STEP */
    int64_t workspace_bytes, peak_live_bytes; /* the most of any entry point, without slack for alignment */
    bool keeps_denormals;
} emit_program;

/* The entry points share equal kernels and weights. Their plans agree on the targets and the threads. */
emit_program *emit_program_create(ir_context *context, const emit_links *entries, int count,
                                  struct emit_weights *weights);
