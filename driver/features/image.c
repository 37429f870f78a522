#include "driver/features/image.h"

#include "ir/build.h"

/* A channel as a sum of a pixel's three components and a constant. */
typedef struct {
    double terms[4];
} mixture;

static bool is_yuv(const image_request *request) {
    return request->format == IMAGE_NV12 || request->format == IMAGE_NV21;
}

static bool is_narrow(const image_request *request) {
    return is_yuv(request) && (request->yuv == IMAGE_BT601 || request->yuv == IMAGE_BT709);
}

static int pixel_bytes(image_format format) {
    return format <= IMAGE_BGR ? 3 : format <= IMAGE_BGRA ? 4 : 1;
}

enum { RED, GREEN, BLUE, GREY };

static mixture mix_yuv(const image_request *request, int colour) {
    bool is_709 = request->yuv == IMAGE_BT709 || request->yuv == IMAGE_BT709_FULL;
    double red = is_709 ? 0.2126 : 0.299, blue = is_709 ? 0.0722 : 0.114, green = 1 - red - blue;
    double luma = is_narrow(request) ? 255.0 / 219 : 1, chroma = is_narrow(request) ? 255.0 / 224 : 1;
    double u = 2 * (1 - blue) * chroma * (const double[]){0, -blue / green, 1, 0}[colour];
    double v = 2 * (1 - red) * chroma * (const double[]){1, -red / green, 0, 0}[colour];
    double constant = -128 * (u + v) - (is_narrow(request) ? 16 * luma : 0);
    return request->format == IMAGE_NV12 ? (mixture){{luma, u, v, constant}} : (mixture){{luma, v, u, constant}};
}

static mixture mix(const image_request *request, int colour) {
    if (is_yuv(request)) return mix_yuv(request, colour);
    if (request->format == IMAGE_GREY) return (mixture){{1}};
    mixture rgb = {{colour == RED, colour == GREEN, colour == BLUE}};
    if (colour == GREY) rgb = (mixture){{0.299, 0.587, 0.114}};
    bool is_reversed = request->format == IMAGE_BGR || request->format == IMAGE_BGRA;
    return is_reversed ? (mixture){{rgb.terms[2], rgb.terms[1], rgb.terms[0]}} : rgb;
}

static ir_attribute colour_matrix(ir_context *context, const image_request *request, int channels) {
    double *matrix = IR_NEW_ARRAY(context, double, 4 * channels);
    for (int i = 0; i < channels; i++) {
        mixture row = mix(request, channels == 1 ? GREY : request->wants_bgr ? BLUE - i : i);
        for (int k = 0; k < 4; k++) matrix[4 * i + k] = (float)row.terms[k];
    }
    return (ir_attribute){"matrix", IR_FLOATS, 4 * channels, .floats = matrix};
}

typedef struct {
    ir_size size[2]; /* width and height */
    int channels;
    bool is_channels_last;
} picture;

static bool counts_channels(ir_size dim) {
    return size_is(dim, 1) || size_is(dim, 3);
}

static picture picture_of(ir_context *context, const ir_port *port, const ir_type *type) {
    if (type->dtype != IR_BOOL && (type->rank == 3 || (type->rank == 4 && size_is(type->dims[0], 1)))) {
        const ir_size *dims = type->dims + type->rank - 3;
        if (counts_channels(dims[0])) return (picture){{dims[2], dims[1]}, (int)dims[0].constant, false};
        if (counts_channels(dims[2])) return (picture){{dims[1], dims[0]}, (int)dims[2].constant, true};
    }
    ir_fail_usage(context,
                  "--image: input \"%s\" is %s, which is not one picture\n"
                  "  it must be [1,C,H,W], [1,H,W,C], [C,H,W] or [H,W,C], where C is 1 or 3",
                  port->name, ir_type_text(context, type));
}

static ir_size new_size(ir_context *context, const char *input, const char *what, int64_t most) {
    return size_new_symbol(context, ir_format(context, "%s_%s", input, what), 1, most, 1, SIZE_FROM_CALLER);
}

/* The last row needs no padding, so a plane may be a window that ends where a larger one does. */
static ir_type plane_type(ir_size rows, ir_size row_bytes, ir_size stride) {
    return (ir_type){IR_UINT8, 1, {size_add(size_multiply(size_subtract(rows, size_of(1)), stride), row_bytes)}};
}

static ir_port plane_port(const image_request *request, const char *name) {
    return (ir_port){name, IR_UINT8, 1, {{.size = -1}}, .goes_by_rows = request->by_rows};
}

static ir_size new_stride(ir_context *context, const ir_port *plane, ir_size row_bytes) {
    return plane->goes_by_rows ? row_bytes : new_size(context, plane->name, "stride", IMAGE_LONGEST_STRIDE);
}

/* Replaces the input by its planes, and returns their picture as float32 [1,C,H,W]. */
static ir_value *convert(ir_builder *builder, ir_model *model, const image_request *request, const picture *wanted) {
    ir_context *context = model->context;
    const char *name = model->inputs.items[request->input].name;
    ir_size frame[2] = {size_of(request->width), size_of(request->height)}, strides[2], two = size_of(2);
    if (!request->width) {
        frame[0] = new_size(context, name, "width", IMAGE_LONGEST_SIDE);
        frame[1] = new_size(context, name, "height", IMAGE_LONGEST_SIDE);
    }
    ir_size row_bytes = size_multiply(frame[0], size_of(pixel_bytes(request->format)));
    model->inputs.items[request->input] = plane_port(request, name);
    strides[0] = new_stride(context, &model->inputs.items[request->input], row_bytes);
    ir_type type = plane_type(frame[1], row_bytes, strides[0]);
    ir_value *planes[2] = {ir_graph_add_input(model->graph, name, &type)};
    model->graph->inputs.items[request->input] = planes[0];
    model->graph->inputs.count--;

    int count = is_yuv(request) && wanted->channels == 3 ? 2 : 1;
    if (count == 2) {
        ir_port port = plane_port(request, ir_format(context, "%s_chroma", name));
        row_bytes = size_multiply(size_divide_up(frame[0], two), two);
        strides[1] = new_stride(context, &port, row_bytes);
        type = plane_type(size_divide_up(frame[1], two), row_bytes, strides[1]);
        planes[1] = ir_graph_add_input(model->graph, port.name, &type);
        IR_PUSH(context, model->inputs, port);
    }
    const ir_attribute attributes[] = {
        ir_sizes_attribute(context, "frame", 2, frame),
        ir_sizes_attribute(context, "strides", count, strides),
        ir_sizes_attribute(context, "size", 2, wanted->size),
        colour_matrix(context, request, wanted->channels),
        ir_int_attribute(context, "pixel_bytes", pixel_bytes(request->format)),
        ir_int_attribute(context, "black", is_narrow(request) ? 16 : 0),
        ir_int_attribute(context, "fit", request->fit),
        ir_float_attribute(context, "fill", request->fill),
        ir_int_attribute(context, "is_channels_last", request->saves_memory),
        ir_int_attribute(context, "by_rows", request->by_rows),
    };
    ir_value *made = ir_build(builder, "aotc.Image", count, planes, IR_COUNT(attributes), attributes);
    return request->saves_memory ? ir_build_transpose(builder, made, (const int64_t[]){0, 3, 1, 2}) : made;
}

static ir_value *per_channel(ir_context *context, int count, const double *numbers, bool inverted) {
    float *data = IR_NEW_ARRAY(context, float, count);
    for (int i = 0; i < count; i++) data[i] = (float)(inverted ? 1 / numbers[i] : numbers[i]);
    ir_type type = ir_type_of(IR_FLOAT32, 3, (int64_t[]){count, 1, 1});
    return ir_constant(context, &type, data);
}

/* Ordinary operators, so that the rules fold them into the first layer where they can. */
static ir_value *normalise(ir_builder *builder, const image_request *request, ir_value *value) {
    ir_context *context = builder->context;
    if (request->mean_count)
        value = ir_build_binary(builder, "Sub", value, per_channel(context, request->mean_count, request->mean, false));
    if (!request->deviation_count) return value;
    return ir_build_binary(builder, "Mul", value,
                           per_channel(context, request->deviation_count, request->deviation, true));
}

/* To the input's own type. An integer is quantised as the port says, rounded and saturated. */
static ir_value *narrow(ir_builder *builder, const ir_port *port, ir_dtype dtype, ir_value *value) {
    ir_context *context = builder->context;
    if (ir_dtype_is_float(dtype)) return ir_build_cast(builder, value, dtype);
    if (port->scale != 0) value = ir_build_binary(builder, "Div", value, ir_scalar(context, IR_FLOAT32, port->scale));
    value = ir_build(builder, "Round", 1, &value, 0, NULL);
    if (port->zero_point)
        value = ir_build_binary(builder, "Add", value, ir_scalar(context, IR_FLOAT32, (double)port->zero_point));
    /* Beyond 24 bits, floats are not whole numbers apart. */
    int bits = ir_dtype_bytes(dtype) > 2 ? 24 : 8 * ir_dtype_bytes(dtype);
    int least = ir_dtype_is_signed(dtype) ? -(1 << (bits - 1)) : 0;
    ir_value *bounded[] = {value, ir_scalar(context, IR_FLOAT32, least),
                           ir_scalar(context, IR_FLOAT32, least + (1 << bits) - 1)};
    return ir_build_cast(builder, ir_build(builder, "Clip", 3, bounded, 0, NULL), dtype);
}

void image_attach(ir_model *model, const image_request *request) {
    ir_context *context = model->context;
    ir_port port = model->inputs.items[request->input];
    ir_value *input = model->graph->inputs.items[request->input];
    picture wanted = picture_of(context, &port, &input->type);
    if (request->mean_count > wanted.channels || request->deviation_count > wanted.channels)
        ir_fail_usage(context, "--mean and --std take one number for input \"%s\", which has one channel", port.name);

    ir_builder builder = {context, model->graph->first, {port.name, "Image"}};
    ir_value *value = normalise(&builder, request, convert(&builder, model, request, &wanted));
    value = narrow(&builder, &port, input->type.dtype, value);
    if (wanted.is_channels_last) value = ir_build_transpose(&builder, value, (const int64_t[]){0, 2, 3, 1});
    ir_replace_uses(input, ir_build_reshape(&builder, value, input->type.rank, input->type.dims));
}
