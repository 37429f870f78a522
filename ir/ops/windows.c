/* Convolutions and pools, in ONNX's layout and channels-last.
 *
 * In canonical form there is no auto_pad or output_shape, a convolution has no kernel_shape, no pad is negative, and
 * ceil_mode and count_include_pad are set only where they make a difference. */
#include "ir/ops/windows.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_AXES = IR_MAX_RANK - 2 };

typedef enum { NOT_SET, VALID, SAME_UPPER, SAME_LOWER } auto_pad;

/* One spatial axis. */
typedef struct {
    ir_size input, kernel, before, after;
    int64_t stride, dilation;
} window;

static const ir_window_variant *variant_of(const ir_node *node) {
    return node->op->detail;
}

static int first_spatial_axis(const ir_node *node) {
    return variant_of(node)->channels_last ? 1 : 2;
}

static int channel_axis(const ir_node *node) {
    return variant_of(node)->channels_last ? ir_input_type(node, 0)->rank - 1 : 1;
}

static ir_size extent(const window *axis) {
    return size_add(size_multiply(size_subtract(axis->kernel, size_of(1)), size_of(axis->dilation)), size_of(1));
}

static void check_list(ir_builder *builder, const ir_node *node, const char *name, int count, int64_t least) {
    const ir_attribute *list = ir_find_attribute(node, name);
    if (!list) return;
    if (list->count != count)
        ir_node_fail(builder->context, node, "%s has %d elements, but the input %s needs %d", name, list->count,
                     ir_type_text(builder->context, ir_input_type(node, 0)), count);
    for (int i = 0; i < count; i++) {
        ir_size size = ir_size_at(node, name, i);
        if (size_high(size) > INT32_MAX || !ir_require_at_least(builder, size, size_of(least)))
            ir_node_fail(builder->context, node, "%s holds %s, and must be from %" PRId64 " to %" PRId32, name,
                         size_text(builder->context, size), least, INT32_MAX);
    }
}

/* `weights` is NULL for a pool. */
static window window_of(const ir_node *node, const ir_type *input, const ir_type *weights, int axis) {
    int first_tap_axis = variant_of(node)->channels_last ? 0 : 2;
    return (window){.input = input->dims[first_spatial_axis(node) + axis],
                    .kernel = weights ? weights->dims[first_tap_axis + axis] : ir_size_at(node, "kernel_shape", axis),
                    .before = ir_size_at(node, "pads", axis),
                    .after = ir_size_at(node, "pads", input->rank - 2 + axis),
                    .stride = ir_int_at(node, "strides", axis),
                    .dilation = ir_int_at(node, "dilations", axis)};
}

/* Checks the attributes that all these operators share, and returns the number of spatial axes. */
static int read_windows(ir_builder *builder, ir_node *node, const ir_type *weights, window *axes) {
    ir_check_rank(builder, node, 0, variant_of(node)->is_integer ? 2 : 3, IR_MAX_RANK);
    int count = ir_input_type(node, 0)->rank - 2;
    ir_check_rank(builder, node, 1, count + 2, count + 2);
    check_list(builder, node, "kernel_shape", count, 1);
    check_list(builder, node, "strides", count, 1);
    check_list(builder, node, "dilations", count, 1);
    check_list(builder, node, "pads", 2 * count, 0);
    for (int axis = 0; axis < count; axis++) {
        axes[axis] = window_of(node, ir_input_type(node, 0), weights, axis);
        if (size_high(extent(&axes[axis])) > IR_MAX_TENSOR_BYTES ||
            !ir_require_at_least(builder, axes[axis].kernel, size_of(1)))
            ir_node_fail(builder->context, node, "the kernel is empty, or too large");
        if (weights && ir_find_attribute(node, "kernel_shape"))
            ir_unify(builder, node, axes[axis].kernel, ir_size_at(node, "kernel_shape", axis),
                     "the weights and kernel_shape");
    }
    if (weights) ir_remove_attribute(node, "kernel_shape");
    return count;
}

static auto_pad take_auto_pad(ir_builder *builder, ir_node *node) {
    static const char *const choices[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL};
    auto_pad mode = *ir_string(node, "auto_pad") ? ir_check_choice(builder->context, node, "auto_pad", choices) : 0;
    ir_remove_attribute(node, "auto_pad");
    return mode;
}

static void share_padding(window *axis, ir_size total, auto_pad mode) {
    total = size_max(total, size_of(0));
    ir_size half = size_divide(total, size_of(2));
    axis->before = mode == SAME_UPPER ? half : size_subtract(total, half);
    axis->after = size_subtract(total, axis->before);
}

/* Returns whether there is any padding. */
static bool write_pads(ir_builder *builder, ir_node *node, int count, const window *axes) {
    ir_size pads[2 * MOST_AXES];
    bool is_padded = false;
    for (int axis = 0; axis < count; axis++) {
        pads[axis] = axes[axis].before;
        pads[count + axis] = axes[axis].after;
        is_padded |= !size_is(axes[axis].before, 0) || !size_is(axes[axis].after, 0);
    }
    ir_set_attribute(builder->context, node, ir_sizes_attribute(builder->context, "pads", 2 * count, pads));
    return is_padded;
}

/* Rounding up adds a last window that sticks out, but never one that starts beyond the input. */
static ir_size window_count(const window *axis, bool rounds_up) {
    ir_size stride = size_of(axis->stride), to_end = size_add(axis->input, axis->before);
    ir_size slack = size_subtract(size_add(to_end, axis->after), extent(axis));
    if (!rounds_up) return size_add(size_divide(slack, stride), size_of(1));
    return size_min(size_add(size_divide_up(slack, stride), size_of(1)), size_divide_up(to_end, stride));
}

static void set_spatial_result(ir_builder *builder, ir_node *node, int axis, const window *along, ir_size size) {
    if (!ir_require_at_least(builder, size, size_min(along->input, size_of(1))))
        ir_shape_conflict(builder->context, node, "a dimension of %s is too small for a window of %s with these pads",
                          size_text(builder->context, along->input), size_text(builder->context, extent(along)));
    node->outputs[0]->type.dims[first_spatial_axis(node) + axis] = size;
}

static void apply_auto_pad(ir_builder *builder, ir_node *node, int count, window *axes) {
    auto_pad mode = take_auto_pad(builder, node);
    for (window *axis = axes; mode != NOT_SET && axis < axes + count; axis++) {
        ir_size stride = size_of(axis->stride);
        ir_size last = size_multiply(size_subtract(size_divide_up(axis->input, stride), size_of(1)), stride);
        share_padding(axis, mode == VALID ? size_of(0) : size_subtract(size_add(last, extent(axis)), axis->input),
                      mode);
    }
}

static void infer_channels(ir_builder *builder, ir_node *node) {
    const ir_type *input = ir_input_type(node, 0), *weights = ir_input_type(node, 1);
    const ir_window_variant *kind = variant_of(node);
    ir_size groups = size_of(ir_int(node, "group"));
    ir_size whole = weights->dims[kind->channels_last ? weights->rank - 1 : 0];
    ir_size per_group = weights->dims[kind->channels_last ? weights->rank - 2 : 1];
    if (groups.constant < 1 || groups.constant > INT32_MAX ||
        !ir_require_equal(builder, size_modulo(whole, groups), size_of(0)))
        ir_node_fail(builder->context, node, "the weights %s do not divide into %" PRId64 " groups",
                     ir_type_text(builder->context, weights), groups.constant);
    ir_size grouped = size_multiply(per_group, groups), made = kind->is_transposed ? grouped : whole;
    ir_unify(builder, node, input->dims[channel_axis(node)], kind->is_transposed ? whole : grouped,
             "the channel counts of the input and the weights");
    node->outputs[0]->type = *input;
    node->outputs[0]->type.dims[channel_axis(node)] = made;
    if (kind->is_integer) return;
    ir_check_rank(builder, node, 2, 1, 1);
    if (ir_input(node, 2))
        ir_unify(builder, node, made, ir_input_type(node, 2)->dims[0],
                 "the channel counts of the weights and the bias");
    ir_check_dtype(builder, node, 0, IR_NUMBER_TYPES);
    ir_check_same_dtype(builder, node, 0, 1);
    ir_check_same_dtype(builder, node, 0, 2);
}

void ir_infer_convolution(ir_builder *builder, ir_node *node) {
    window axes[MOST_AXES];
    int count = read_windows(builder, node, ir_input_type(node, 1), axes);
    infer_channels(builder, node);
    apply_auto_pad(builder, node, count, axes);
    write_pads(builder, node, count, axes);
    for (int axis = 0; axis < count; axis++)
        set_spatial_result(builder, node, axis, &axes[axis], window_count(&axes[axis], false));
}

static void infer_transposed(ir_builder *builder, ir_node *node) {
    window axes[MOST_AXES];
    int count = read_windows(builder, node, ir_input_type(node, 1), axes);
    infer_channels(builder, node);
    const ir_attribute *shape = ir_find_attribute(node, "output_shape");
    int skipped = shape && shape->count == count + 2 ? 2 : 0;
    check_list(builder, node, "output_shape", skipped + count, 0);
    check_list(builder, node, "output_padding", count, 0);
    auto_pad mode = take_auto_pad(builder, node);
    int64_t extra[MOST_AXES];
    for (int axis = 0; axis < count; axis++) {
        window *along = &axes[axis];
        ir_size stretched = size_multiply(along->input, size_of(along->stride));
        extra[axis] = ir_int_at(node, "output_padding", axis);
        ir_size full = size_add(size_add(stretched, extent(along)), size_of(extra[axis] - along->stride));
        ir_size wanted = shape ? shape->sizes[skipped + axis] : mode == VALID ? full : stretched;
        ir_size excess = size_subtract(full, wanted);
        if (shape || mode != NOT_SET) share_padding(along, excess, mode);
        if (shape && size_is_constant(excess) && excess.constant < 0) {
            extra[axis] -= excess.constant;
            full = wanted;
        }
        ir_size size = size_subtract(full, size_add(along->before, along->after));
        if (shape) ir_unify(builder, node, size, wanted, "the result and output_shape");
        set_spatial_result(builder, node, axis, along, size);
    }
    ir_remove_attribute(node, "output_shape");
    ir_set_attribute(builder->context, node, ir_ints_attribute(builder->context, "output_padding", count, extra));
    write_pads(builder, node, count, axes);
}

static void infer_pool(ir_builder *builder, ir_node *node) {
    window axes[MOST_AXES];
    int count = read_windows(builder, node, NULL, axes);
    ir_check_dtype(builder, node, 0, variant_of(node)->is_average ? IR_FLOAT_TYPES : IR_NUMBER_TYPES);
    apply_auto_pad(builder, node, count, axes);
    bool is_padded = write_pads(builder, node, count, axes);
    bool rounds_up = ir_infer_flag(builder, node, "ceil_mode"), rounding_matters = false;
    node->outputs[0]->type = *ir_input_type(node, 0);
    for (int axis = 0; axis < count; axis++) {
        ir_size size = window_count(&axes[axis], rounds_up);
        rounding_matters |= !size_equal(size, window_count(&axes[axis], false));
        set_spatial_result(builder, node, axis, &axes[axis], size);
    }
    if (!rounding_matters) ir_remove_attribute(node, "ceil_mode");
    if (variant_of(node)->is_average && !(ir_infer_flag(builder, node, "count_include_pad") && is_padded))
        ir_remove_attribute(node, "count_include_pad");
}

/* The evaluator works channels-last and in double, one place of the result at a time. */
typedef struct {
    const ir_node *node;
    int count;
    window axes[MOST_AXES];
    ir_tensor input, weights, result;
    int64_t place[IR_MAX_RANK]; /* in the result: the batch, then the spatial axes */
} sweep;

static ir_tensor in_double(ir_context *context, const ir_tensor *tensor, const int64_t *permutation) {
    ir_tensor moved = ir_tensor_transpose(context, tensor, permutation);
    ir_tensor widened = ir_tensor_cast(context, &moved, IR_FLOAT64);
    ir_tensor_release(context, &moved);
    return widened;
}

static sweep start_sweep(ir_context *context, const ir_node *node, const ir_tensor *inputs, const ir_tensor *output) {
    const ir_window_variant *kind = variant_of(node);
    const ir_tensor *weights = node->input_count > 1 ? &inputs[1] : NULL;
    sweep state = {.node = node, .count = inputs->type.rank - 2};
    int64_t data_order[IR_MAX_RANK] = {0}, weight_order[IR_MAX_RANK];
    for (int axis = 0; axis < state.count; axis++) {
        state.axes[axis] = window_of(node, &inputs->type, weights ? &weights->type : NULL, axis);
        data_order[axis + 1] = first_spatial_axis(node) + axis;
        weight_order[axis] = kind->channels_last ? axis : axis + 2;
    }
    data_order[state.count + 1] = channel_axis(node);
    weight_order[state.count] = kind->channels_last ? state.count : !kind->is_transposed;
    weight_order[state.count + 1] = kind->channels_last ? state.count + 1 : kind->is_transposed;
    state.input = in_double(context, inputs, data_order);
    state.result = in_double(context, output, data_order);
    if (weights) state.weights = in_double(context, weights, weight_order);
    return state;
}

static void finish_sweep(ir_context *context, sweep *state, ir_tensor *output) {
    int64_t order[IR_MAX_RANK] = {0};
    for (int axis = 0; axis < state->count; axis++) order[first_spatial_axis(state->node) + axis] = axis + 1;
    order[channel_axis(state->node)] = state->count + 1;
    ir_tensor narrowed = ir_tensor_cast(context, &state->result, output->type.dtype);
    ir_tensor_transpose_into(output, &narrowed, order);
    ir_tensor_release(context, &narrowed);
    ir_tensor_release(context, &state->input);
    ir_tensor_release(context, &state->weights);
    ir_tensor_release(context, &state->result);
}

/* The channels of the input that a tap meets at the current place, or NULL if it meets none. */
static const double *tapped(const sweep *state, const int64_t *tap) {
    int64_t offset = state->place[0];
    for (int axis = 0; axis < state->count; axis++) {
        const window *along = &state->axes[axis];
        int64_t reach = tap[axis] * along->dilation - along->before.constant, place = state->place[axis + 1];
        bool is_transposed = variant_of(state->node)->is_transposed;
        if (is_transposed && (place - reach) % along->stride != 0) return NULL;
        int64_t source = is_transposed ? (place - reach) / along->stride : place * along->stride + reach;
        if (source < 0 || source >= along->input.constant) return NULL;
        offset = offset * along->input.constant + source;
    }
    return (const double *)state->input.data + offset * ir_tensor_dim(&state->input, state->count + 1);
}

/* One tap's weights are [C/group, M], or [C, M/group] in a transposed convolution. */
static void add_tap(const sweep *state, int64_t groups, const double *channels, const double *weights, double *sums) {
    int64_t taken = ir_tensor_dim(&state->input, state->count + 1) / groups;
    int64_t made = ir_tensor_dim(&state->result, state->count + 1) / groups;
    int64_t row_length = ir_tensor_dim(&state->weights, state->count + 1);
    int64_t group_stride = variant_of(state->node)->is_transposed ? taken * made : made;
    for (int64_t group = 0; group < groups; group++, sums += made) {
        for (int64_t i = 0; i < taken; i++) {
            const double *row = weights + group * group_stride + i * row_length, factor = *channels++;
            for (int64_t j = 0; j < made; j++) sums[j] += factor * row[j];
        }
    }
}

void ir_evaluate_convolution(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    if (ir_tensor_count(outputs) == 0) return;
    sweep state = start_sweep(context, node, inputs, outputs);
    int64_t groups = ir_int(node, "group"), channels = ir_tensor_dim(&state.result, state.count + 1);
    int64_t tap_size = ir_tensor_span(&state.weights, state.count, state.count + 2), tap[IR_MAX_RANK] = {0};
    double *sums = state.result.data;
    do {
        for (int64_t i = 0; node->input_count > 2 && inputs[2].data && i < channels; i++)
            sums[i] = ir_tensor_get(&inputs[2], i);
        const double *weights = state.weights.data;
        do {
            const double *source = tapped(&state, tap);
            if (source) add_tap(&state, groups, source, weights, sums);
            weights += tap_size;
        } while (tap_size && ir_index_next(&state.weights.type, state.count, tap));
        sums += channels;
    } while (ir_index_next(&state.result.type, state.count + 1, state.place));
    finish_sweep(context, &state, outputs);
}

/* How many of a window's taps lie before position `end` of the input. */
static int64_t taps_before(const window *along, int64_t place, int64_t end) {
    int64_t distance = end - (place * along->stride - along->before.constant);
    int64_t taps = distance <= 0 ? 0 : (distance + along->dilation - 1) / along->dilation;
    return taps < along->kernel.constant ? taps : along->kernel.constant;
}

static void pool_place(const sweep *state, bool counts_padding, double *results) {
    bool is_average = variant_of(state->node)->is_average;
    int64_t channels = ir_tensor_dim(&state->result, state->count + 1);
    int64_t first[MOST_AXES], index[MOST_AXES] = {0}, tap[MOST_AXES];
    ir_type inside = {.rank = state->count};
    double divisor = 1;
    for (int axis = 0; axis < state->count; axis++) {
        const window *along = &state->axes[axis];
        int64_t place = state->place[axis + 1], end = along->input.constant;
        first[axis] = taps_before(along, place, 0);
        inside.dims[axis] = size_of(taps_before(along, place, end) - first[axis]);
        divisor *= (double)(counts_padding ? taps_before(along, place, end + along->after.constant)
                                           : inside.dims[axis].constant);
    }
    for (int64_t i = 0; i < channels; i++) results[i] = is_average ? 0 : -INFINITY;
    for (int64_t left = ir_type_count(&inside).constant; left > 0; left--, ir_index_next(&inside, inside.rank, index)) {
        for (int axis = 0; axis < state->count; axis++) tap[axis] = first[axis] + index[axis];
        const double *source = tapped(state, tap);
        for (int64_t i = 0; i < channels; i++)
            results[i] = is_average ? results[i] + source[i] / divisor : fmax(results[i], source[i]);
    }
}

static void evaluate_pool(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    if (ir_tensor_count(outputs) == 0) return;
    sweep state = start_sweep(context, node, inputs, outputs);
    bool counts_padding = variant_of(node)->is_average && ir_int(node, "count_include_pad");
    double *results = state.result.data;
    do {
        pool_place(&state, counts_padding, results);
        results += ir_tensor_dim(&state.result, state.count + 1);
    } while (ir_index_next(&state.result.type, state.count + 1, state.place));
    finish_sweep(context, &state, outputs);
}

#define POOL                                                                                                           \
    {"kernel_shape", IR_INTS, .required = true}, IR_WINDOW_ATTRIBUTES, {                                               \
        "ceil_mode", IR_INT, .number = 0                                                                               \
    }
#define VARIANT(...) .detail = (&(const ir_window_variant){__VA_ARGS__})

static const ir_attribute_spec convolution[] = {IR_CONVOLUTION_ATTRIBUTES, {0}};
static const ir_attribute_spec transposed[] = {
    IR_CONVOLUTION_ATTRIBUTES, {"output_padding", IR_INTS, .number = 0}, {"output_shape", IR_SIZES, .number = 0}, {0}};
static const ir_attribute_spec max_pool[] = {POOL, {0}};
static const ir_attribute_spec average_pool[] = {POOL, {"count_include_pad", IR_INT, .number = 0}, {0}};

const ir_op ir_window_ops[] = {
    {"Conv", "x w b?", convolution, 0, ir_infer_convolution, ir_evaluate_convolution, VARIANT(0)},
    {"ConvTranspose", "x w b?", transposed, 0, infer_transposed, ir_evaluate_convolution,
     VARIANT(.is_transposed = true)},
    {"MaxPool", "x", max_pool, 0, infer_pool, evaluate_pool, VARIANT(0)},
    {"AveragePool", "x", average_pool, 0, infer_pool, evaluate_pool, VARIANT(.is_average = true)},
    {"aotc.Conv", "x w", convolution, 0, ir_infer_convolution, ir_evaluate_convolution, VARIANT(.channels_last = true)},
    {"aotc.MaxPool", "x", max_pool, 0, infer_pool, evaluate_pool, VARIANT(.channels_last = true)},
    {"aotc.AveragePool", "x", average_pool, 0, infer_pool, evaluate_pool,
     VARIANT(.channels_last = true, .is_average = true)},
    {0},
};
