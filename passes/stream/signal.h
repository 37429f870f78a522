/* Turning an offline graph into one that takes a block at a time. Private to this folder.
 *
 * The offline graph is typed for a long input. Each of its values that has an axis of time becomes a signal: a block
 * of it at each call, which lags behind the input by so many of its own elements. */
#pragma once

#include "ir/base/numbers.h"
#include "ir/infer.h"
#include "ir/model.h"

typedef struct {
    ir_value *now; /* this call's block */
    int axis;      /* of time; -1 in a value that has none */
    /* Element j of the stream is element j - lag of the offline value. So with a positive lag the first elements mean
     * nothing, and with a negative one the first offline elements come before any input. */
    int64_t lag;
    ir_value *past;        /* those elements; just one, if they are all alike */
    ir_value *centred;     /* now - past, where that is at hand */
    bool is_steady;        /* the same at all times, and so at any lag */
    double oldest, newest; /* how long before an element's own time lie the inputs that it depends on */
    bool is_cleared;       /* the elements that mean nothing have been replaced */
} stream_signal;

/* What has become of an offline value. */
typedef struct {
    stream_signal signal;
    const char *refusal; /* why it cannot be streamed, which matters only once it is needed */
    bool is_fixed;       /* it depends on no input: a position, a mask or a constant */
    ir_tensor probed;    /* of a mask: its elements at some length, once they were needed */
    bool is_final;       /* it is only known at the end of time, as a recurrent layer's last state is */
} stream_fact;

typedef struct {
    ir_context *context;
    ir_model *model;
    ir_builder builder;
    const size_symbol *whole; /* the offline length */
    int64_t far;              /* a value of it that every stride divides */
    ir_size block;
    int64_t step, lead; /* as in ir_stream */
    stream_fact *facts; /* by offline value */
    int value_count;
    const ir_node *node; /* the one at hand */
} streamer;

/* An operator's way to stream. It sets the signals of the node's results. */
typedef void stream_handler(streamer *self, const ir_node *node);

/* convert.c */

/* These fail, naming the node at hand. The usual cure is to end the model before it. */
_Noreturn void stream_refuse_with_cure(const streamer *self, const char *reason, const char *cure);
_Noreturn void stream_refuse(const streamer *self, const char *reason);
/* Fails if the value cannot be streamed. An omitted one has no block. */
stream_signal stream_signal_of(streamer *self, const ir_value *value);
void stream_set(streamer *self, const ir_value *value, stream_signal signal);
bool stream_is_fixed(const streamer *self, const ir_value *value);
/* The offline node again, over other inputs, with some attributes replaced. Constants are folded, however large. */
ir_value **stream_repeat(streamer *self, const ir_node *node, ir_value *const *inputs, int count,
                         const ir_attribute *attributes);

/* lengths.c: offline sizes, as the length grows without bound. */

/* Sets `far`, `step` and `lead`. */
void stream_measure(streamer *self);
/* The first axis of an offline type that grows with time, or -1; and how many do. */
int stream_axis_of(const streamer *self, const ir_type *type);
int stream_axis_count(const streamer *self, const ir_type *type);
/* Its value when the offline length is `length`, with other symbols at their highest. */
int64_t stream_size_at(const streamer *self, ir_size size, int64_t length);
/* By how much an offline size grows with each step. */
int64_t stream_growth(const streamer *self, ir_size size);
/* Refuses a size that is not the same for every length. */
int64_t stream_constant(const streamer *self, ir_size size);
/* A block's length, for an offline one. */
ir_size stream_block_length(const streamer *self, ir_size size);
/* By how much an offline length exceeds the sum of its blocks. */
int64_t stream_excess(const streamer *self, ir_size size);

/* timing.c: looking back and waiting. */

static inline ir_size stream_length(const stream_signal *signal) {
    return signal->now->type.dims[signal->axis];
}
static inline bool stream_has_plain_past(const stream_signal *signal) {
    return !signal->past || size_is(signal->past->type.dims[signal->axis], 1);
}
/* The time that one element stands for, in elements of the input. */
double stream_period(const streamer *self, const stream_signal *signal);
/* Evaluates a value that depends on constants alone. Any other is returned as it is. */
ir_value *stream_fold(streamer *self, ir_value *value);
/* Whether the value is a constant, or a view of one, whose elements are all this number. */
bool stream_is_all(const ir_value *value, double number);
ir_value *stream_concat(streamer *self, int axis, ir_value *a, ir_value *b);
/* `value`, broadcast to the shape of a block that has this length. */
ir_value *stream_spread(streamer *self, const stream_signal *like, ir_value *value, ir_size length);
/* Some elements of the past, counted from the offline start. */
ir_value *stream_past(streamer *self, const stream_signal *signal, int64_t start, int64_t end);
/* Whether each of `length` places along an axis comes before `limit`, if the first is `step` later with each call. */
ir_value *stream_is_early(streamer *self, ir_size step, int64_t limit, ir_size length, int rank, int axis);
/* The block, with the `count` elements before it; or without its first -count. */
ir_value *stream_recall(streamer *self, const stream_signal *signal, int64_t count);
/* The same signal, at a lag that is no less. */
stream_signal stream_delay(streamer *self, stream_signal signal, int64_t lag);
/* Puts `filler` in the place of the elements that mean nothing. It broadcasts, or ends where those end. */
stream_signal stream_clear(streamer *self, stream_signal signal, ir_value *filler);
/* The same with zeros, unless it has been done. Those elements may be NaN, which a weight of 0 or Winograd's
 * transforms would spread to their neighbours. */
stream_signal stream_tame(streamer *self, stream_signal signal);
/* The signal of an offline value that starts with `count` more elements: a constant, or a tensor of that length. */
stream_signal stream_pad(streamer *self, stream_signal signal, int64_t count, ir_value *filler);
/* The same for a border of Pad's mode "edge" or "reflect". */
stream_signal stream_pad_with_copies(streamer *self, stream_signal signal, int64_t count, bool reflects);
/* The signal of an offline value that lacks the first `count` elements. */
stream_signal stream_crop(streamer *self, stream_signal signal, int64_t count);

/* A value that each call hands to the next. */
typedef struct {
    ir_value *value;
    int output;
} stream_carry;

stream_carry stream_carry_in(streamer *self, const stream_signal *clock, ir_value *initial);
void stream_carry_out(streamer *self, stream_carry carry, ir_value *next);

/* windows.c */

/* An operator whose result i comes from the inputs i * stride to i * stride + extent. */
typedef struct stream_window {
    int64_t extent, stride;
    int64_t spread; /* if above 1, each place gives so many results */
    /* Computes it for all the places that lie in x. */
    ir_value *(*apply)(streamer *self, const struct stream_window *window, ir_value *x);
    const ir_node *node;
    int axis, result_axis;
    const void *detail;
} stream_window;

stream_signal stream_slide(streamer *self, stream_signal signal, const stream_window *window);
stream_handler stream_convolution, stream_transposed, stream_pool, stream_resize;

/* positions.c: values that depend on no input. */

/* Its elements, at an offline length for which its first axis of time is at least so long. */
ir_tensor stream_probe(streamer *self, const ir_value *value, int64_t length);
/* The signal of a table's first elements, if those are evenly spaced. */
stream_signal stream_count(streamer *self, const ir_value *result, ir_value *table, int axis, int64_t start);
stream_handler stream_frames, stream_overlap_add;

/* operators.c, recurrences.c and attention.c */

stream_handler stream_operator, stream_pointwise, stream_recurrent, stream_accumulate, stream_attention;
