/* Files of tensors: NumPy's .npy and .npz, ONNX's .pb, WAV, and folders of these, such as ONNX's test data. */
#pragma once

#include "frontend/file.h"
#include "ir/base/folder.h"
#include "ir/type.h"

typedef struct {
    const char *label;   /* for messages: its file, and its name there if the file has several */
    const char *name;    /* its own, or that of its file in a folder; or NULL */
    int position;        /* the N of a file or an array called input_N, output_N or arr_N; else -1 */
    bool is_output;      /* called output_N */
    ir_tensor tensor;    /* can be given back with ir_tensor_release */
    int64_t sample_rate; /* 0 unless it is from a WAV file */
} frontend_array;

typedef IR_LIST(frontend_array) frontend_arrays;

/* The arrays in a file, or in the files directly inside a folder. */
frontend_arrays frontend_read_arrays(ir_context *context, const char *path);

/* The samples at a path, sorted, each a path for frontend_read_arrays: the files of arrays in a folder and the folders
 * that hold such files. A file, or a folder with an input_0.pb, is one sample. Fails if there is none. */
ir_paths frontend_list_samples(ir_context *context, const char *path);

/* The readers behind these, which append what they find. */
void npz_read(ir_context *context, const char *path, frontend_arrays *arrays);
void onnx_read_array(ir_context *context, const char *path, frontend_arrays *arrays);
