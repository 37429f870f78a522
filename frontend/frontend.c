#include "frontend/frontend.h"

#include <inttypes.h>
#include <string.h>

#include "frontend/onnx/onnx.h"
#include "frontend/ports.h"
#include "ir/base/limits.h"
#include "ir/model_hash.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "aotc uses the numbers in a model file as they lie, so it needs a little-endian host"
#endif

#define ENTRY(name) extern const frontend_format name;
#include "registries/formats.inc"
#undef ENTRY

static const frontend_format *const formats[] = {
#define ENTRY(name) &(name),
#include "registries/formats.inc"
#undef ENTRY
    NULL,
};

/* A format that aotc does not read, told by some bytes at a fixed place. */
typedef struct {
    size_t offset;
    const char *magic;
    const char *what, *cure;
} signature;

#define EXPORT_FROM_TORCH "load it in PyTorch and export it: torch.onnx.export(model, example_inputs, \"model.onnx\")"
#define UNPACK "unpack it, and give aotc the .onnx file inside"
#define DOWNLOAD_AGAIN "a download may have saved the page about the model: fetch the raw file"

static const signature other_formats[] = {
    {0, "\x80\x02\x8a\x0a", "a PyTorch checkpoint", EXPORT_FROM_TORCH},
    {0, "\x80\x02", "a Python pickle, such as a PyTorch checkpoint", EXPORT_FROM_TORCH},
    {0, "\x80\x03", "a Python pickle, such as a PyTorch checkpoint", EXPORT_FROM_TORCH},
    {0, "\x80\x04", "a Python pickle, such as a PyTorch checkpoint", EXPORT_FROM_TORCH},
    {0, "\x80\x05", "a Python pickle, such as a PyTorch checkpoint", EXPORT_FROM_TORCH},
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch checkpoint",
     "if it is a checkpoint, " EXPORT_FROM_TORCH "\n  otherwise " UNPACK},
    {0, "\x1f\x8b", "a gzip archive", UNPACK},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model", "convert it with tf2onnx"},
    {0, "GGUF", "a GGUF file", "export the original model to ONNX"},
    {0, "\x93NUMPY", "a NumPy array", "to fix an input's value with it, use --const INPUT=FILE.npy"},
    {0, "<!DOCTYPE", "a web page", DOWNLOAD_AGAIN},
    {0, "<!doctype", "a web page", DOWNLOAD_AGAIN},
    {0, "<html", "a web page", DOWNLOAD_AGAIN},
    {4, "ORTM", "in ONNX Runtime's own format", "give aotc the .onnx file that it was made from"},
};

void frontend_refuse_lfs_pointer(ir_context *context, frontend_bytes bytes, const char *subject) {
    if (frontend_has_at(bytes, 0, "version https://git-lfs"))
        ir_fail(context, "%s is a Git LFS pointer, which stands in for the real one\n  fetch it with: git lfs pull",
                subject);
}

static void refuse_other_formats(ir_context *context, frontend_bytes bytes) {
    if (!bytes.length) ir_fail(context, "the file is empty\n  download or export it again");
    frontend_refuse_lfs_pointer(context, bytes, "the file");
    for (int i = 0; i < IR_COUNT(other_formats); i++) {
        const signature *format = &other_formats[i];
        if (frontend_has_at(bytes, format->offset, format->magic))
            ir_fail(context, "the file is %s, not an ONNX model\n  %s", format->what, format->cure);
    }
    /* The high half of a 64-bit length, and the start of the JSON that it measures. */
    static const char safetensors[] = {0, 0, 0, 0, '{', '"'};
    if (bytes.length > 4 + sizeof safetensors && memcmp(bytes.data + 4, safetensors, sizeof safetensors) == 0)
        ir_fail(context, "the file holds safetensors weights, not an ONNX model\n  " EXPORT_FROM_TORCH);
}

static void read_file(ir_model *model, const frontend_source *source) {
    const frontend_format *const *format = formats;
    while (*format && !(*format)->recognises(source->bytes)) format++;
    if (source->signature && !(*format && (*format)->has_signatures))
        ir_fail_usage(model->context, "--signature: only a TFLite model has signatures");
    if (*format) {
        (*format)->read(model, source);
        return;
    }
    refuse_other_formats(model->context, source->bytes);
    if (source->weights_path)
        ir_fail_usage(model->context, "--model-weights: an ONNX model names its external data itself");
    onnx_read(model, source);
}

ir_model *frontend_read(ir_context *context, const frontend_source *source) {
    ir_model *model = IR_NEW(context, ir_model);
    model->context = context;
    model->path = source->path;

    read_file(model, source);
    if (source->output_count) frontend_select_outputs(model, source->output_count, source->outputs);
    frontend_check_ports(model);
    frontend_find_quantization(model);
    model->hash = ir_model_hash(model);
    return model;
}

ir_type frontend_checked_type(ir_context *context, const char *subject, ir_dtype dtype, size_t rank,
                              const int64_t *dims) {
    if (rank > IR_MAX_RANK) ir_fail(context, "%s has rank %zu, over the limit of %d", subject, rank, IR_MAX_RANK);
    int64_t bytes = ir_dtype_bytes(dtype);
    for (size_t axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0) ir_fail(context, "%s has a negative dimension, %" PRId64, subject, dims[axis]);
        if (dims[axis] > IR_MAX_TENSOR_BYTES / bytes)
            ir_fail(context, "%s is over the limit of %" PRId64 " GiB for a tensor", subject,
                    IR_MAX_TENSOR_BYTES >> 30);
        if (dims[axis]) bytes *= dims[axis]; /* an empty tensor's strides must not overflow either */
    }
    return ir_type_of(dtype, (int)rank, dims);
}
