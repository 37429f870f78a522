/* aotc.Image(pixels, chroma?): a camera frame's bytes as float32 [1, channels, height, width], from 0 to 255.
 *
 * A pixel has three components: its first bytes, or with a chroma plane its own byte and that plane's pair, which
 * serves 2x2 pixels. The first component is raised to `black`. Each channel is then a row of `matrix` times the
 * components and 1, clamped to 0..255. That picture is scaled to `size` as `fit` says (runtime_min/image.h), and what
 * it leaves uncovered is `fill`. `frame` and `size` are a width and a height; `strides` has each plane's, in bytes.
 * With `is_channels_last` the result is [1, height, width, channels]. `by_rows` says that the planes go by rows. */
#include "runtime_min/image.h"

#include <math.h>

#include "ir/infer.h"

enum { TERMS = 4 };

static void check_count(ir_builder *builder, const ir_node *node, const char *name, int count) {
    if (ir_find_attribute(node, name)->count != count)
        ir_node_fail(builder->context, node, "%s must have %d elements", name, count);
}

static void check_at_least(ir_builder *builder, const ir_node *node, ir_size size, ir_size least, const char *what) {
    if (!ir_require_at_least(builder, size, least)) ir_node_fail(builder->context, node, "%s is too small", what);
}

static void check_plane(ir_builder *builder, const ir_node *node, int plane, ir_size rows, ir_size row_bytes) {
    ir_check_dtype(builder, node, plane, 1 << IR_UINT8);
    ir_check_rank(builder, node, plane, 1, 1);
    ir_size stride = ir_size_at(node, "strides", plane);
    ir_size bytes = size_add(size_multiply(size_subtract(rows, size_of(1)), stride), row_bytes);
    check_at_least(builder, node, stride, row_bytes, "a stride");
    check_at_least(builder, node, ir_input_type(node, plane)->dims[0], bytes, "a plane");
}

static void infer_image(ir_builder *builder, ir_node *node) {
    int64_t pixel_bytes = ir_int(node, "pixel_bytes"), fit = ir_int(node, "fit");
    int terms = ir_find_attribute(node, "matrix")->count;
    if (pixel_bytes < 1 || pixel_bytes > (ir_input(node, 1) ? 1 : 4) || fit < 0 || fit > RT_FIT_CORNER)
        ir_node_fail(builder->context, node, "pixel_bytes or fit is out of range");
    check_count(builder, node, "matrix", terms == TERMS ? TERMS : 3 * TERMS);
    check_count(builder, node, "frame", 2);
    check_count(builder, node, "size", 2);
    check_count(builder, node, "strides", ir_input(node, 1) ? 2 : 1);
    for (int axis = 0; axis < 2; axis++) {
        check_at_least(builder, node, ir_size_at(node, "frame", axis), size_of(1), "the frame");
        check_at_least(builder, node, ir_size_at(node, "size", axis), size_of(1), "the input");
    }

    ir_size width = ir_size_at(node, "frame", 0), height = ir_size_at(node, "frame", 1), two = size_of(2);
    check_plane(builder, node, 0, height, size_multiply(width, size_of(pixel_bytes)));
    if (ir_input(node, 1))
        check_plane(builder, node, 1, size_divide_up(height, two), size_multiply(size_divide_up(width, two), two));
    ir_size channels = size_of(terms / TERMS), rows = ir_size_at(node, "size", 1),
            columns = ir_size_at(node, "size", 0);
    node->outputs[0]->type = ir_int(node, "is_channels_last")
                                 ? (ir_type){IR_FLOAT32, 4, {size_of(1), rows, columns, channels}}
                                 : (ir_type){IR_FLOAT32, 4, {size_of(1), channels, rows, columns}};
}

typedef struct {
    const uint8_t *pixels, *chroma;
    int64_t stride, chroma_stride, pixel_bytes, black;
} frame;

static double colour_at(const frame *source, const double *weights, int64_t row, int64_t column) {
    const uint8_t *pixel = source->pixels + row * source->stride + column * source->pixel_bytes;
    double sum = weights[0] * fmax(pixel[0], (double)source->black) + weights[3];
    for (int i = 1; i < 3 && i < source->pixel_bytes; i++) sum += weights[i] * pixel[i];
    int64_t pair = row / 2 * source->chroma_stride + column / 2 * 2;
    if (source->chroma) sum += weights[1] * source->chroma[pair] + weights[2] * source->chroma[pair + 1];
    return fmin(fmax(sum, 0), 255);
}

static double blend_row(const frame *source, const double *weights, int64_t row, rt_image_tap across) {
    double before = colour_at(source, weights, row, across.before);
    return before + across.share * (colour_at(source, weights, row, across.after) - before);
}

static void evaluate_image(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context;
    bool has_chroma = ir_input(node, 1) != NULL;
    const frame source = {inputs[0].data,
                          has_chroma ? inputs[1].data : NULL,
                          ir_size_at(node, "strides", 0).constant,
                          has_chroma ? ir_size_at(node, "strides", 1).constant : 0,
                          ir_int(node, "pixel_bytes"),
                          ir_int(node, "black")};
    int64_t frame_width = ir_size_at(node, "frame", 0).constant, frame_height = ir_size_at(node, "frame", 1).constant;
    int64_t width = ir_size_at(node, "size", 0).constant, height = ir_size_at(node, "size", 1).constant;
    bool is_last = ir_int(node, "is_channels_last");
    rt_image_axis columns = rt_image_fit((int)ir_int(node, "fit"), frame_width, width, frame_height, height);
    rt_image_axis rows = rt_image_fit((int)ir_int(node, "fit"), frame_height, height, frame_width, width);
    const double *matrix = ir_find_attribute(node, "matrix")->floats, fill = ir_float(node, "fill");
    for (int64_t i = 0, count = ir_tensor_count(outputs); i < count; i++) {
        const double *weights = matrix + i / (width * height) * TERMS;
        rt_image_tap across = rt_image_tap_at(columns, i % width), down = rt_image_tap_at(rows, i / width % height);
        double upper = blend_row(&source, weights, down.before, across);
        double value = upper + down.share * (blend_row(&source, weights, down.after, across) - upper);
        int64_t area = width * height, place = is_last ? i % area * (count / area) + i / area : i;
        ir_tensor_set(outputs, place, across.share < 0 || down.share < 0 ? fill : value);
    }
}

const ir_op ir_image_ops[] = {
    {"aotc.Image", "pixels chroma?",
     IR_ATTRIBUTES({"frame", IR_SIZES, .required = true}, {"strides", IR_SIZES, .required = true},
                   {"size", IR_SIZES, .required = true}, {"matrix", IR_FLOATS, .required = true},
                   {"pixel_bytes", IR_INT, .number = 1}, {"black", IR_INT, .number = 0}, {"fit", IR_INT, .number = 0},
                   {"fill", IR_FLOAT, .number = 0}, {"is_channels_last", IR_INT, .number = 0},
                   {"by_rows", IR_INT, .number = 0}),
     .infer = infer_image, .evaluate = evaluate_image},
    {0},
};
