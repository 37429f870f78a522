/* Builds a small NHWC network by hand, and compiles it to C.
 *
 *     cc build_network.c $(pkg-config --cflags --libs aotc) -o build_network
 *     ./build_network -o net.c
 *
 * Any other flag of aotc's can follow. */
#include <aotc.h>
#include <stdio.h>

enum { SIDE = 16, COLOURS = 3, FEATURES = 8, CLASSES = 4, OPSET = 21 };

/* A real program has trained weights. These follow a simple pattern. */
static aotc_tensor weights(aotc *compiler, const char *name, int rank, const int64_t *dims) {
    float data[FEATURES * 3 * 3 * COLOURS];
    size_t count = 1;
    for (int axis = 0; axis < rank; axis++) count *= (size_t)dims[axis];
    for (size_t i = 0; i < count; i++) data[i] = (float)(i % 7) / 8 - 0.25f;
    aotc_tensor tensor = aotc_add_tensor(compiler, name, AOTC_FLOAT32, rank, dims);
    aotc_set_constant(compiler, tensor, data, count * sizeof *data);
    return tensor;
}

/* Adds an operator with one result, and returns that. */
static aotc_tensor layer(aotc *compiler, const char *name, aotc_operator op) {
    aotc_tensor result = aotc_add_tensor(compiler, name, AOTC_INFERRED, 0, NULL);
    op.name = name;
    op.outputs = &result;
    op.output_count = 1;
    aotc_add_operator(compiler, &op);
    return result;
}

static void build(aotc *compiler) {
    aotc_start_model(compiler, "tiny classifier", OPSET);
    aotc_tensor image = aotc_add_tensor(compiler, "image", AOTC_FLOAT32, 4, (int64_t[]){1, SIDE, SIDE, COLOURS});
    aotc_mark_input(compiler, image);

    aotc_tensor filter = weights(compiler, "filter", 4, (int64_t[]){FEATURES, 3, 3, COLOURS});
    aotc_tensor bias = weights(compiler, "bias", 1, (int64_t[]){FEATURES});
    aotc_attribute pads = {"pads", AOTC_INTS, .count = 4, .integers = (int64_t[]){1, 1, 1, 1}};
    aotc_tensor features = layer(compiler, "features",
                                 (aotc_operator){"Conv", (aotc_tensor[]){image, filter, bias}, 3, .attributes = &pads,
                                                 .attribute_count = 1, .activation = AOTC_RELU, .layout = AOTC_NHWC});
    aotc_tensor pooled =
        layer(compiler, "pooled", (aotc_operator){"GlobalAveragePool", &features, 1, .layout = AOTC_NHWC});
    aotc_tensor flat = layer(compiler, "flat", (aotc_operator){"Flatten", &pooled, .input_count = 1});

    aotc_tensor dense = weights(compiler, "dense", 2, (int64_t[]){FEATURES, CLASSES});
    aotc_tensor logits =
        layer(compiler, "logits", (aotc_operator){"MatMul", (aotc_tensor[]){flat, dense}, .input_count = 2});
    aotc_mark_output(compiler, layer(compiler, "scores", (aotc_operator){"Softmax", &logits, .input_count = 1}));
}

int main(int count, char **words) {
    aotc *compiler = aotc_create(NULL);
    build(compiler);
    aotc_set_arguments(compiler, count - 1, (const char *const *)words + 1);
    aotc_status status = aotc_compile(compiler); /* also reports the first failure of any call above */
    if (status == AOTC_OK)
        printf("%d kernels\n", aotc_summarize(compiler).kernels);
    else
        fprintf(stderr, "%s\n", aotc_message(compiler));
    aotc_destroy(compiler);
    return status != AOTC_OK;
}
