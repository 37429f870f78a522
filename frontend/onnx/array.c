/* A file that holds one ONNX tensor. */
#include "frontend/arrays.h"
#include "frontend/onnx/reader.h"
#include "ir/tensor.h"

void onnx_read_array(ir_context *context, const char *path, frontend_arrays *arrays) {
    enum { LARGEST_GROWTH = 16, LEAST_BUDGET = 1 << 20 };
    frontend_source source = {.bytes = frontend_map_file(context, path, path), .path = path};
    ir_model owner = {.context = context};
    onnx_reader reader = {context, &owner, &source,
                          .budget = LEAST_BUDGET + LARGEST_GROWTH * (uint64_t)source.bytes.length};
    reader.external_files.context = context;
    const Onnx__Tensor *stored =
        onnx_unpack(&reader, &onnx__tensor__descriptor, source.bytes.data, source.bytes.length);
    if (!stored || !stored->data_type) ir_fail(context, "%s is truncated or damaged, or is not an ONNX tensor", path);
    ir_tensor tensor = ir_tensor_of(onnx_read_tensor(&reader, stored, path));
    tensor.data = ir_copy(context, tensor.data, ir_tensor_bytes(&tensor));
    IR_PUSH(context, *arrays, (frontend_array){path, *stored->name ? stored->name : NULL, .tensor = tensor});
}
