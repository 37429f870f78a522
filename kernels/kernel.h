/* Kernel plans: what selection decides about a node, and what its template is then given.
 *
 * A kind of kernel is a row in a table, a `select` function in kernels/kinds/ that fills in a plan, and a template in
 * kernels/templates/ (docs/kernels.md tells how to write one). */
#pragma once

#include "ir/base/numbers.h"
#include "ir/build.h"
#include "kernels/choice.h"

typedef enum { KERNEL_IN_WORKSPACE, KERNEL_IN_INPUT, KERNEL_IN_OUTPUT, KERNEL_IN_KNOWN } kernel_storage;

typedef struct kernel_buffer {
    kernel_storage storage;
    int port;                     /* which input or output */
    const ir_value *known;        /* a constant or a tensor of sizes */
    int64_t bytes, offset;        /* in the workspace */
    int first_step, last_step;    /* it is live through both; -1 if never */
    int64_t ring_rows;            /* if it holds only an image's latest rows: so many for each thread */
    struct kernel_buffer *reused; /* a buffer that it overwrites in place, and that stands for both from then on */
} kernel_buffer;

/* Where a tensor's elements are. Offset and strides count elements. */
typedef struct {
    kernel_buffer *buffer;
    ir_size offset;
    ir_size strides[IR_MAX_RANK];
} kernel_view;

/* A kernel's demand on an operand: how many of its last axes must be dense. */
enum { KERNEL_ANY_STRIDES = 0, KERNEL_DENSE_ROWS = 1, KERNEL_DENSE = IR_MAX_RANK };

/* Which rows of an operand make a band of the result. Rows are the axis after the batch, and the result's rows from
 * `first` to `end` read those from first * from / to + before to end * from / to + after. */
typedef struct {
    int64_t from, to; /* 0 if every band reads the whole operand */
    int64_t before, after;
    bool wraps; /* the template finds these rows itself, from `first_row`; else it is given the band's as the operand */
} kernel_reach;

#define KERNEL_SAME_ROWS ((kernel_reach){1, 1, 0, 0, false})

typedef struct {
    const char *name; /* in the template, and of the C parameter */
    ir_value *value;  /* NULL in a copy, which is made with its views */
    ir_type type;
    int dense_axes;
    bool is_result;
    bool is_written_last; /* a result that is stored only once every other operand has been read */
    bool is_opaque;       /* the template is not told its shape, so kernels that differ only there share a function */
    bool is_side;         /* read by the elementwise operators */
    kernel_reach reach;
    kernel_view view;                 /* set by the memory plan */
    ir_size image_stride, row_stride; /* in a stage: how far it moves with the image, and with each of its rows */
    int64_t ring_rows, ring_shift;    /* in a ring, its row r is at (r + ring_shift) % ring_rows */
} kernel_operand;

typedef struct {
    ir_attribute value;
    const kernel_target *target; /* NULL for all */
} kernel_parameter;

typedef struct kernel_plan {
    ir_context *context;
    const kernel_options *options;
    ir_node *node;   /* in the graph: the anchor itself, or the aotc.Fused around it */
    ir_node *anchor; /* the operator that the kernel is for; NULL in a map */
    IR_LIST(kernel_operand) operands;
    IR_LIST(kernel_parameter) parameters;
    IR_LIST(kernel_choice) choices;
    kernel_targets targets; /* those that it is written for */

    const char *template_name; /* kernels/templates/<name>.c.in; it also names the C function */
    const char *template_text; /* in place of that file, for a user's kernel */
    /* What `vec` holds. float32 kernels are written for each target, others once with one lane. Starts as the type of
     * the anchor's first result; IR_UNTYPED suits plain C. */
    ir_dtype element;
    unsigned words;           /* the families that it uses, of those that a target may refine */
    bool can_fail;            /* the template may `return` a status other than RT_OK */
    bool has_tasks;           /* the template's outer loop is each_task, so that threads can share it */
    bool has_light_tasks;     /* a run of them costs little to start, so a thread's share can be cut into pieces */
    bool can_work_in_place;   /* each result is stored once, after the same element of each side was read */
    int64_t scratch_bytes;    /* for each thread, at the largest sizes; `char *scratch` is aligned to 64 */
    int64_t most_patch_bytes; /* unless 0, of a tile of bytes, for each step of its depth */
    int64_t flops;            /* at the largest sizes; decides whether threads pay */
    double cycles;            /* an estimate for one call on the lead target, with its data in L2 */
    /* Sets all that depends on the result's size, on threads or on a target: blocking, tiles, scratch and `cycles`. It
     * runs again for each height of band that is tried. May be NULL. */
    void (*fit)(struct kernel_plan *plan);
    const void *detail; /* for `fit` */

    int64_t band_step;        /* a band's rows are a multiple of this; 0 if it cannot run by bands */
    bool is_elementwise;      /* so any axis can be the rows */
    bool counts_input_rows;   /* its bands are of x, and it gives its result with the last */
    bool is_sequential;       /* its bands come in order, on one thread, are told `first_row`, and keep the scratch */
    bool calls_for_rows;      /* it hands rows to the caller's function, which should have no need of them all */
    struct kernel_band *band; /* set in a stage */
    /* A run of stages has no template. Its operands are theirs, but for those in its rings. */
    IR_LIST(struct kernel_plan *) stages;
    IR_LIST(kernel_buffer *) rings;

    kernel_buffer *scratch;   /* set by the memory plan */
    struct kernel_plan *next; /* a node that is only copies may have several */
} kernel_plan;

typedef struct {
    const char *ops; /* as ir_is_among takes them */
    void (*select)(kernel_plan *plan);
    bool takes_epilogue;                /* it has one result, which the template stores through y:store */
    bool (*takes)(const ir_node *node); /* a further condition, or the only one */
} kernel_kind;

/* NULL if no kernel computes this node. */
const kernel_kind *kernel_kind_of(const ir_node *node);

/* Each declares an operand. A null value is skipped. Any constant will do for kernel_read, so packed weights are
 * just a new one. kernel_write takes the index of one of the anchor's results; the main one must be named "y". */
void kernel_read(kernel_plan *plan, const char *name, ir_value *value, int dense_axes);
void kernel_write(kernel_plan *plan, const char *name, int result, int dense_axes);
void kernel_read_array(kernel_plan *plan, const char *name, ir_dtype dtype, int64_t count, const void *data);
/* NULL if there is none. */
const kernel_operand *kernel_operand_named(const kernel_plan *plan, const char *name);

/* The type of y; or before that is declared, of the anchor's first result. */
const ir_type *kernel_result_type(const kernel_plan *plan);
/* Decides, keeps the choice for the dumps, and returns the candidate's place. */
int kernel_choose(kernel_plan *plan, kernel_choice *choice);

/* The count of an IR_SIZES parameter that is one size, not a list. */
enum { KERNEL_ONE_SIZE = -1 };

/* Each sets a parameter of the template. */
void kernel_set(kernel_plan *plan, ir_attribute parameter);
void kernel_set_for(kernel_plan *plan, const kernel_target *target, ir_attribute parameter);
void kernel_set_int(kernel_plan *plan, const char *name, int64_t value);
void kernel_set_size(kernel_plan *plan, const char *name, ir_size value);
void kernel_set_sizes(kernel_plan *plan, const char *name, int count, const ir_size *values);

/* Whether the kernel is written over the targets' vocabularies, and not once in plain C. */
static inline bool kernel_is_per_target(const kernel_plan *plan) {
    return plan->element == IR_FLOAT32 || plan->words & KERNEL_HALF_WORDS;
}
/* The most elements that a value has. */
static inline int64_t kernel_largest(const ir_value *value) {
    return size_high(ir_type_count(&value->type));
}
/* Of a result whose every element sums so many products. */
static inline int64_t kernel_product_flops(const kernel_plan *plan, ir_size depth) {
    return size_high(size_multiply(size_of(kernel_largest(plan->anchor->outputs[0]) * 2), depth));
}
/* Of the workspace, once net_run has skipped up to this many bytes of it, and of each buffer in it. */
enum { KERNEL_ALIGNMENT = 64 };
/* Scratch rounded up so that every thread's share is aligned. */
static inline int64_t kernel_scratch_stride(const kernel_plan *plan) {
    return ir_round_up(plan->scratch_bytes, KERNEL_ALIGNMENT);
}
/* Threads that are early take over such pieces from one that is late. */
enum { KERNEL_PIECES = 8 };
/* Among how many threads the kernel's tasks are shared. */
int kernel_threads(const kernel_plan *plan);

/* The type in which an elementwise node computes, with bool as 0 or 1 of it; IR_UNTYPED if it sees only bool. */
ir_dtype kernel_element_of(const ir_node *node);
/* The operand through which the elementwise operators read a value, or NULL. */
const kernel_operand *kernel_side(const kernel_plan *plan, const ir_value *value);

/* Plans an aotc.Fused node, or a node that has a kind. */
kernel_plan *kernel_select(const kernel_options *options, ir_node *node);
/* Plans a copy that `node` needs. */
kernel_plan *kernel_copy(const kernel_options *options, ir_node *node, const ir_type *type, const kernel_view *from,
                         const kernel_view *to);
/* Runs the plan's `fit`. */
void kernel_fit(kernel_plan *plan);
