/* Resize, and the two operators that it is lowered to.
 *
 * In canonical form roi, scales and sizes cover every axis, only tf_crop_and_resize has a roi, and attributes that the
 * mode ignores are dropped. Where there are both sizes and scales, the first give the shape and the second the
 * positions: that is what keep_aspect_ratio_policy becomes, and the only form in which scales need not be constants. */
#include "runtime_min/ops/resize.h"

#include <inttypes.h>
#include <math.h>

#include "ir/eval/eval.h"
#include "ir/ops/library.h"

enum { ROI = 1, SCALES, SIZES };

typedef enum { NEAREST, LINEAR, CUBIC } resize_mode;

static resize_mode mode_of(ir_context *context, const ir_node *node) {
    return ir_check_choice(context, node, "mode", (const char *const[]){"nearest", "linear", "cubic", NULL});
}

static bool has_coordinates(const ir_node *node, const char *name) {
    return strcmp(ir_string(node, "coordinate_transformation_mode"), name) == 0;
}

static resize_mode infer_sampling(ir_builder *builder, ir_node *node) {
    static const char *const coordinates[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL};
    resize_mode mode = mode_of(builder->context, node);
    ir_check_choice(builder->context, node, "coordinate_transformation_mode", coordinates);
    if (mode != NEAREST) ir_remove_attribute(node, "nearest_mode");
    ir_check_choice(builder->context, node, "nearest_mode", roundings);
    if (mode != CUBIC) ir_remove_attribute(node, "cubic_coeff_a");
    if (!ir_infer_flag(builder, node, "antialias") || mode == NEAREST) ir_remove_attribute(node, "antialias");
    if (!ir_infer_flag(builder, node, "exclude_outside") || mode == NEAREST)
        ir_remove_attribute(node, "exclude_outside");
    return mode;
}

/* With antialiasing, a filter widens as the axis shrinks. */
static ir_size tap_count(ir_context *context, const ir_node *node, ir_size from, ir_size to, double scale) {
    resize_mode mode = mode_of(context, node);
    ir_size radius = size_of(mode == CUBIC ? 2 : 1), reach = radius;
    if (mode == NEAREST) return size_of(1);
    if (ir_int(node, "antialias"))
        reach = scale > 0 ? size_of((int64_t)fmin(ceil((double)radius.constant / scale), INT32_MAX))
                          : size_divide_up(size_multiply(radius, from), to);
    return size_multiply(size_of(2), size_max(reach, radius));
}

static void check_lengths(ir_builder *builder, const ir_node *node, ir_size from, ir_size to) {
    if (size_high(from) > INT32_MAX || size_high(to) > INT32_MAX)
        ir_node_fail(builder->context, node, "an axis of over %" PRId32 " elements cannot be resized", INT32_MAX);
    if (!ir_require_at_least(builder, from, size_max(size_min(to, size_of(1)), size_of(0))))
        ir_shape_conflict(builder->context, node, "an empty axis cannot be resized");
}

static void infer_taps(ir_builder *builder, ir_node *node) {
    infer_sampling(builder, node);
    ir_check_dtype(builder, node, 0, 1 << IR_FLOAT32);
    ir_check_scalar(builder, node, 1, 1 << IR_FLOAT32);
    bool has_region = !ir_input(node, 0) || size_is(ir_type_count(ir_input_type(node, 0)), 2);
    if (ir_find_attribute(node, "lengths")->count != 2 || !has_region || !(ir_float(node, "scale") >= 0))
        ir_node_fail(builder->context, node, "it takes two lengths, two ends of a region, and no negative scale");
    ir_size from = ir_size_at(node, "lengths", 0), to = ir_size_at(node, "lengths", 1);
    check_lengths(builder, node, from, to);
    ir_size taps = tap_count(builder->context, node, from, to, ir_float(node, "scale"));
    node->outputs[0]->type = (ir_type){IR_INT32, 2, {to, taps}};
    node->outputs[1]->type = (ir_type){IR_FLOAT32, 2, {to, taps}};
    node->outputs[2]->type = (ir_type){IR_BOOL, 1, {to}};
}

static void infer_interpolate(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, IR_FLOAT_TYPES);
    ir_check_dtype(builder, node, 1, 1 << IR_INT32);
    ir_check_dtype(builder, node, 2, 1 << IR_FLOAT32);
    ir_check_rank(builder, node, 1, 2, 2);
    if (!ir_same_shape(ir_input_type(node, 1), ir_input_type(node, 2)) || size_low(ir_input_type(node, 1)->dims[1]) < 1)
        ir_node_fail(builder->context, node, "the indices and the weights must have one shape, with at least one tap");
    ir_type *result = &node->outputs[0]->type;
    *result = *ir_input_type(node, 0);
    int axis = ir_infer_axis(builder, node, "axis", result->rank);
    check_lengths(builder, node, result->dims[axis], ir_input_type(node, 1)->dims[0]);
    result->dims[axis] = ir_input_type(node, 1)->dims[0];
}

/* A single tap without weights copies its element. */
static void interpolate(const ir_tensor *x, int axis, const ir_tensor *indices, const ir_tensor *weights,
                        ir_tensor *y) {
    int64_t from = ir_tensor_dim(x, axis), to = ir_tensor_dim(y, axis), taps = ir_tensor_dim(indices, 1);
    int64_t inner = ir_tensor_span(x, axis + 1, x->type.rank);
    for (int64_t i = 0, count = ir_tensor_count(y); i < count; i++) {
        int64_t row = i / inner % to, first = i / inner / to * from * inner + i % inner;
        double sum = 0;
        for (int64_t tap = row * taps; tap < (row + 1) * taps; tap++) {
            int64_t source = first + rt_resize_index(ir_tensor_get(indices, tap), (double)from) * inner;
            if (weights)
                sum += ir_tensor_get(weights, tap) * ir_tensor_get(x, source);
            else
                ir_tensor_copy(y, i, x, source, 1);
        }
        if (weights) ir_tensor_set(y, i, sum);
    }
}

static void evaluate_interpolate(ir_context *context, const ir_node *node, const ir_tensor *inputs,
                                 ir_tensor *outputs) {
    (void)context;
    interpolate(&inputs[0], (int)ir_int(node, "axis"), &inputs[1], &inputs[2], outputs);
}

/* The length of a scaled axis. As in other runtimes, the product is rounded to single precision first. */
static int64_t scale_length(int64_t length, double scale) {
    return (int64_t)fmin(floor(rt_single((double)length * scale)), 0x1p62);
}

/* For a length that is chosen at run time, finds the fraction that gives the same over its whole range. */
static ir_size scale_size(ir_builder *builder, const ir_node *node, ir_size length, double scale) {
    enum { MOST_PARTS = 4096, MOST_LENGTHS = 1 << 24 };
    if (size_is_constant(length)) return size_of(scale_length(length.constant, scale));
    if (scale == floor(scale) && scale <= INT16_MAX) return size_multiply(length, size_of((int64_t)scale));
    int64_t parts = 1, low = size_low(length) > 0 ? size_low(length) : 0, high = size_high(length);
    while (parts <= MOST_PARTS && rt_single(rint(scale * (double)parts) / (double)parts) != scale) parts++;
    bool agrees = parts <= MOST_PARTS && scale <= INT16_MAX && high <= MOST_LENGTHS;
    int64_t times = agrees ? (int64_t)rint(scale * (double)parts) : 0;
    for (int64_t i = low; agrees && i <= high; i++) agrees = scale_length(i, scale) == i * times / parts;
    if (!agrees)
        ir_node_fail(builder->context, node,
                     "a scale of %g does not give a simple fraction of every size that %s can be\n"
                     "  fix that size with --shape or --dim",
                     scale, size_text(builder->context, length));
    return size_divide(size_multiply(length, size_of(times)), size_of(parts));
}

/* The axes that the inputs speak of. */
typedef struct {
    int count;
    int64_t axes[IR_MAX_RANK];
} axis_list;

static axis_list take_axes(ir_builder *builder, ir_node *node, int rank) {
    const ir_attribute *stated = ir_find_attribute(node, "axes");
    if (stated && stated->count > rank) ir_node_fail(builder->context, node, "it names more axes than the input has");
    if (stated && stated->count == 0) stated = NULL;
    axis_list list = {.count = stated ? stated->count : rank};
    for (int i = 0; i < list.count; i++) list.axes[i] = stated ? stated->ints[i] : i;
    ir_check_axes(builder, node, list.count, list.axes, rank);
    ir_remove_attribute(node, "axes");
    return list;
}

static void check_count(ir_builder *builder, const ir_node *node, int input, int count) {
    if (!ir_input(node, input) || !size_is(ir_type_count(ir_input_type(node, input)), count))
        ir_node_fail(builder->context, node, "%s must have %d elements",
                     ir_input_name(builder->context, node->op, input), count);
}

static void infer_region(ir_builder *builder, ir_node *node, const axis_list *list, int rank) {
    if (!has_coordinates(node, "tf_crop_and_resize")) {
        ir_infer_set_input(builder, node, ROI, NULL);
        ir_remove_attribute(node, "extrapolation_value");
        return;
    }
    check_count(builder, node, ROI, 2 * list->count);
    ir_check_rank(builder, node, ROI, 1, 1);
    ir_context *context = builder->context;
    ir_value *region = ir_build_cast(builder, ir_input(node, ROI), IR_FLOAT32);
    int64_t sources[2 * IR_MAX_RANK];
    bool is_complete = list->count == rank;
    for (int i = 0; i < 2 * rank; i++) sources[i] = 2 * list->count + i / rank;
    for (int i = 0; i < 2 * list->count; i++) sources[i / list->count * rank + list->axes[i % list->count]] = i;
    for (int i = 0; i < list->count; i++) is_complete &= list->axes[i] == i;
    if (!is_complete) {
        static const float whole_axis[] = {0, 1};
        ir_value *parts[] = {region, ir_constant(context, &(ir_type){IR_FLOAT32, 1, {size_of(2)}}, whole_axis)};
        ir_attribute axis = ir_int_attribute(context, "axis", 0);
        region = ir_build_binary(builder, "Gather", ir_build(builder, "Concat", 2, parts, 1, &axis),
                                 ir_int_vector(context, 2 * rank, sources));
    }
    ir_node_set_input(node, ROI, region);
}

static void read_scales(ir_builder *builder, const ir_node *node, const axis_list *list, float *scales) {
    check_count(builder, node, SCALES, list->count);
    const ir_value *stated = ir_constant_input(builder, node, SCALES);
    for (int i = 0; i < list->count; i++) {
        float scale = (float)ir_constant_number(stated, i);
        if (!(scale > 0) || isinf(scale)) ir_node_fail(builder->context, node, "a scale is %g", scale);
        scales[list->axes[i]] = scale;
    }
}

/* The same for scales that are only known as the model runs. */
static ir_value *spread_scales(ir_builder *builder, const ir_node *node, const axis_list *list, int rank) {
    check_count(builder, node, SCALES, list->count);
    ir_check_dtype(builder, node, SCALES, 1 << IR_FLOAT32);
    ir_value *parts[IR_MAX_RANK];
    bool is_complete = list->count == rank;
    for (int i = 0; i < list->count; i++) is_complete &= list->axes[i] == i;
    if (is_complete) return ir_build_reshape(builder, ir_input(node, SCALES), 1, &(ir_size){.constant = rank});
    for (int axis = 0; axis < rank; axis++) parts[axis] = ir_scalar(builder->context, IR_FLOAT32, 1);
    for (int i = 0; i < list->count; i++) parts[list->axes[i]] = ir_build_element(builder, ir_input(node, SCALES), i);
    for (int axis = 0; axis < rank; axis++)
        parts[axis] = ir_build_reshape(builder, parts[axis], 1, &(ir_size){.constant = 1});
    ir_attribute along = ir_int_attribute(builder->context, "axis", 0);
    return ir_build(builder, "Concat", rank, parts, 1, &along);
}

/* Returns whether the sizes were changed to keep the aspect ratio, by the scales that it then sets. */
static bool read_sizes(ir_builder *builder, ir_node *node, const axis_list *list, float *scales, ir_size *dims) {
    enum { STRETCH, NOT_LARGER };
    int policy = ir_check_choice(builder->context, node, "keep_aspect_ratio_policy",
                                 (const char *const[]){"stretch", "not_larger", "not_smaller", NULL});
    ir_size sizes[IR_MAX_RANK];
    check_count(builder, node, SIZES, list->count);
    ir_input_sizes(builder, node, SIZES, list->count, sizes);
    double scale = NAN;
    for (int i = 0; policy != STRETCH && i < list->count; i++) {
        ir_size dim = dims[list->axes[i]];
        if (!size_is_constant(dim) || !size_is_constant(sizes[i]) || dim.constant < 1 || sizes[i].constant < 1)
            ir_node_fail(builder->context, node,
                         "keeping the aspect ratio needs fixed sizes above 0\n  fix them with --shape or --dim");
        scale =
            (policy == NOT_LARGER ? fmin : fmax)(scale, rt_single((double)sizes[i].constant / (double)dim.constant));
    }
    for (int i = 0; i < list->count; i++) {
        ir_size *dim = &dims[list->axes[i]];
        if (policy != STRETCH) scales[list->axes[i]] = (float)scale;
        *dim = policy == STRETCH ? sizes[i] : size_of(llround(fmin(rt_single((double)dim->constant * scale), 0x1p62)));
    }
    return policy != STRETCH;
}

static void note_fractional_corners(ir_builder *builder, const ir_node *node, ir_size from, ir_size to, double scale) {
    if (!has_coordinates(node, "align_corners") || !size_is_constant(from) || !size_is_constant(to)) return;
    if (rt_single((double)from.constant * scale) != (double)to.constant)
        ir_note(builder->context, "Resize with align_corners aligns the result's last element, as ONNX Runtime and "
                                  "PyTorch do; ONNX's reference differs where a scale gives no whole size");
}

static void infer_resize(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, infer_sampling(builder, node) == NEAREST ? IR_ALL_TYPES : IR_NUMBER_TYPES);
    for (int i = ROI; i < node->input_count; i++)
        if (ir_input(node, i) && size_is(ir_type_count(ir_input_type(node, i)), 0)) ir_node_set_input(node, i, NULL);
    const ir_type *input = ir_input_type(node, 0);
    ir_type *result = &node->outputs[0]->type;
    *result = *input;
    axis_list list = take_axes(builder, node, input->rank);
    infer_region(builder, node, &list, input->rank);

    float *scales = IR_NEW_ARRAY(builder->context, float, input->rank);
    for (int axis = 0; axis < input->rank; axis++) scales[axis] = 1;
    bool has_sizes = ir_input(node, SIZES), has_scales = ir_input(node, SCALES);
    if (!has_sizes && !has_scales) ir_node_fail(builder->context, node, "it needs scales or sizes");
    if (has_sizes && has_scales && !ir_input(node, SCALES)->data) {
        ir_node_set_input(node, SCALES, spread_scales(builder, node, &list, input->rank));
        has_scales = false;
    }
    if (has_scales) read_scales(builder, node, &list, scales);
    if (has_sizes) has_scales |= read_sizes(builder, node, &list, scales, result->dims);
    ir_remove_attribute(node, "keep_aspect_ratio_policy");
    for (int axis = 0; axis < input->rank; axis++) {
        if (!has_sizes) result->dims[axis] = scale_size(builder, node, input->dims[axis], scales[axis]);
        if (has_scales) note_fractional_corners(builder, node, input->dims[axis], result->dims[axis], scales[axis]);
        check_lengths(builder, node, input->dims[axis], result->dims[axis]);
    }
    if (has_sizes) ir_infer_set_sizes(builder, node, SIZES, result->rank, result->dims);
    if (has_scales)
        ir_infer_set_input(builder, node, SCALES,
                           ir_constant(builder->context, &(ir_type){IR_FLOAT32, 1, {size_of(input->rank)}}, scales));
}

enum { INDICES, WEIGHTS, INSIDE, TABLE_COUNT };

/* Evaluates an aotc.ResizeTaps for one axis of a Resize. */
static void make_tables(ir_context *context, const ir_node *resize, const ir_tensor *inputs, int axis, ir_size to,
                        ir_tensor *tables) {
    ir_size lengths[] = {inputs->type.dims[axis], to};
    double scale = ir_input(resize, SCALES) ? ir_tensor_get(&inputs[SCALES], axis) : 0;
    float ends[] = {0, 1};
    for (int i = 0; ir_input(resize, ROI) && i < 2; i++)
        ends[i] = (float)ir_tensor_get(&inputs[ROI], i * inputs->type.rank + axis);
    ir_value *region =
        ir_constant(context, &(ir_type){IR_FLOAT32, 1, {size_of(2)}}, ir_copy(context, ends, sizeof ends));
    ir_graph *graph = ir_graph_create(context);
    ir_node *node = ir_node_create(context, ir_op_named(context, "aotc.ResizeTaps"), 1, &region, TABLE_COUNT);
    for (int i = 0; i < resize->attribute_count; i++) ir_set_attribute(context, node, resize->attributes[i]);
    ir_set_attribute(context, node, ir_sizes_attribute(context, "lengths", 2, lengths));
    ir_set_attribute(context, node, ir_float_attribute(context, "scale", scale));
    infer_taps(&(ir_builder){context, graph->sink, resize->origin}, node);
    ir_evaluate_constants(context, node, tables);
}

/* Integers are rounded to the nearest that their type has. */
static void store_rounded(ir_tensor *result, const ir_tensor *exact) {
    ir_dtype dtype = result->type.dtype;
    double above = ldexp(1, 8 * ir_dtype_bytes(dtype) - ir_dtype_is_signed(dtype));
    for (int64_t i = 0, count = ir_tensor_count(result); i < count; i++) {
        double x = ir_tensor_get(exact, i);
        if (!ir_dtype_is_float(dtype)) x = fmax(fmin(rint(x), above - 1), ir_dtype_is_signed(dtype) ? -above : 0);
        ir_tensor_set(result, i, x);
    }
}

static void extrapolate(ir_tensor *result, int axis, const ir_tensor *inside, double value) {
    int64_t inner = ir_tensor_span(result, axis + 1, result->type.rank), length = ir_tensor_dim(result, axis);
    for (int64_t i = 0, count = ir_tensor_count(result); i < count; i++)
        if (!ir_tensor_get_integer(inside, i / inner % length)) ir_tensor_set(result, i, value);
}

static void evaluate_resize(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    if (ir_tensor_count(outputs) == 0) return;
    bool copies = mode_of(context, node) == NEAREST, crops = ir_input(node, ROI);
    ir_tensor x = ir_tensor_cast(context, inputs, copies ? inputs->type.dtype : IR_FLOAT64);
    ir_tensor tables[IR_MAX_RANK][TABLE_COUNT];
    for (int axis = 0; axis < x.type.rank; axis++) {
        ir_type type = x.type;
        type.dims[axis] = outputs->type.dims[axis];
        bool is_scaled = ir_input(node, SCALES) && ir_tensor_get(&inputs[SCALES], axis) != 1;
        if (!crops && !is_scaled && ir_same_shape(&type, &x.type)) continue;
        make_tables(context, node, inputs, axis, type.dims[axis], tables[axis]);
        ir_tensor y = ir_tensor_create(context, &type);
        interpolate(&x, axis, &tables[axis][INDICES], copies ? NULL : &tables[axis][WEIGHTS], &y);
        ir_tensor_release(context, &x);
        x = y;
    }
    (copies ? ir_tensor_cast_into : store_rounded)(outputs, &x);
    for (int axis = 0; crops && axis < x.type.rank; axis++)
        extrapolate(outputs, axis, &tables[axis][INSIDE], ir_float(node, "extrapolation_value"));
    ir_tensor_release(context, &x);
}

#define SAMPLING                                                                                                       \
    {"mode", IR_STRING, .text = "nearest"}, {"coordinate_transformation_mode", IR_STRING, .text = "half_pixel"},       \
        {"nearest_mode", IR_STRING, .text = "round_prefer_floor"}, {"cubic_coeff_a", IR_FLOAT, .number = -0.75},       \
        {"exclude_outside", IR_INT, .number = 0}, {                                                                    \
        "antialias", IR_INT, .number = 0                                                                               \
    }

const ir_op ir_resize_ops[] = {
    {"Resize", "x roi? scales? sizes?",
     IR_ATTRIBUTES(SAMPLING, {"extrapolation_value", IR_FLOAT, .number = 0}, {"axes", IR_INTS, .keeps_default = true},
                   {"keep_aspect_ratio_policy", IR_STRING, .text = "stretch"}),
     .infer = infer_resize, .evaluate = evaluate_resize},
    /* The tables for one axis. A scale of 0 stands for the ratio of the lengths, which are the input's and the
       result's. The input `scale` overrides the attribute. */
    {"aotc.ResizeTaps", "roi? scale?",
     IR_ATTRIBUTES({"lengths", IR_SIZES, .required = true}, {"scale", IR_FLOAT, .number = 0}, SAMPLING),
     IR_CLASS_LIBRARY, infer_taps, .outputs = "indices weights inside",
     .library = &(const ir_library_function){"rt_resize_taps", rt_resize_taps, NULL}},
    /* Along the axis, y[i] is the sum of weights[i, tap] * x[indices[i, tap]]. Indices are clamped to the axis. */
    {"aotc.Interpolate", "x indices weights", IR_ATTRIBUTES({"axis", IR_INT, .required = true}),
     .infer = infer_interpolate, .evaluate = evaluate_interpolate},
    {0},
};
