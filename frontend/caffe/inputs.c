#include "frontend/caffe/inputs.h"

#include "ir/base/limits.h"

/* A rank of -1 leaves the shape to the user, and so does a null dimension its size. */
static caffe_input input_of(ir_context *context, const prototxt_field *name, const prototxt_field *const *dims,
                            int rank) {
    caffe_input input = {name, {prototxt_string(context, name), IR_FLOAT32, .rank = rank}};
    if (rank > IR_MAX_RANK) prototxt_fail(context, name, "the rank is over the limit of %d", IR_MAX_RANK);
    for (int axis = 0; axis < rank; axis++) {
        int64_t size = dims[axis] ? prototxt_integer(context, dims[axis]) : 0;
        input.port.dims[axis].size = size > 0 ? size : -1;
    }
    return input;
}

/* There may be a shape for each name, one for all, or none. */
static caffe_inputs inputs_of(ir_context *context, prototxt_fields names, prototxt_fields shapes) {
    if (shapes.count > 1 && shapes.count != names.count)
        prototxt_fail(context, shapes.items[0], "there are %d shapes for %d inputs", shapes.count, names.count);
    caffe_inputs inputs = {0};
    for (int i = 0; i < names.count; i++) {
        prototxt_fields dims = {.count = -1};
        if (shapes.count) dims = prototxt_dims(context, shapes.items[shapes.count > 1 ? i : 0]);
        IR_PUSH(context, inputs, input_of(context, names.items[i], dims.items, dims.count));
    }
    return inputs;
}

caffe_inputs caffe_net_inputs(ir_context *context, const prototxt_field *net) {
    prototxt_fields names = prototxt_all(context, net, "input"), dims = prototxt_all(context, net, "input_dim");
    if (!dims.count) return inputs_of(context, names, prototxt_all(context, net, "input_shape"));
    if (dims.count != 4 * names.count) prototxt_fail(context, dims.items[0], "each input needs four input_dim fields");
    caffe_inputs inputs = {0};
    for (int i = 0; i < names.count; i++)
        IR_PUSH(context, inputs, input_of(context, names.items[i], dims.items + 4 * i, 4));
    return inputs;
}

caffe_inputs caffe_layer_inputs(ir_context *context, const caffe_layer *layer) {
    const prototxt_field *settings = prototxt_find(context, layer->block, "input_param");
    if (!settings) settings = prototxt_find(context, layer->block, "dummy_data_param");
    prototxt_fields shapes = settings ? prototxt_all(context, settings, "shape") : (prototxt_fields){0};
    caffe_inputs inputs = inputs_of(context, layer->tops, shapes);
    const prototxt_field *memory = prototxt_find(context, layer->block, "memory_data_param");
    if (!memory || !inputs.count) return inputs;
    const prototxt_field *dims[] = {prototxt_find(context, memory, "batch_size"),
                                    prototxt_find(context, memory, "channels"),
                                    prototxt_find(context, memory, "height"), prototxt_find(context, memory, "width")};
    inputs.items[0] = input_of(context, layer->tops.items[0], dims, IR_COUNT(dims));
    return inputs;
}
