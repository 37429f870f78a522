/* libaotc: the compiler as a library. Link with `pkg-config --libs aotc`.
 *
 *     aotc *compiler = aotc_create(NULL);
 *     aotc_load_file(compiler, "model.onnx");
 *     aotc_set_flag(compiler, "--shape", "x=1,3,224,224");
 *     aotc_set_flag(compiler, "-o", "net.c");
 *     if (aotc_compile(compiler) != AOTC_OK) fprintf(stderr, "%s\n", aotc_message(compiler));
 *     aotc_destroy(compiler);
 *
 * Nothing here prints or exits. A failure of any call before aotc_compile sticks: later calls do nothing and return the
 * same status, so one check at the end is enough. Arguments are copied. A compiler serves one thread at a time, and
 * separate compilers share nothing. */
#ifndef AOTC_H
#define AOTC_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct aotc aotc;

typedef enum {
    AOTC_OK,
    AOTC_ERROR_MODEL, /* the model or a rule is at fault, or a file cannot be read or written */
    AOTC_ERROR_USAGE, /* a flag or an argument is */
    AOTC_ERROR_MEMORY
} aotc_status;

/* The source of all memory. `resize` works as realloc does, and a size of 0 frees. */
typedef struct {
    void *(*resize)(void *user, void *block, size_t size);
    void *user;
} aotc_allocator;

const char *aotc_version(void);

/* A null allocator means malloc. Returns NULL when out of memory, which the other functions take and report. */
aotc *aotc_create(const aotc_allocator *allocator);
void aotc_destroy(aotc *compiler);
/* Of the latest failure: what is wrong and where, then indented lines with the cure. "" if there was none. */
const char *aotc_message(const aotc *compiler);

/* ---- Options ---- */

/* Any flag of the command line's. `value` is NULL for one that takes none. */
aotc_status aotc_set_flag(aotc *compiler, const char *flag, const char *value);
/* A whole command line, without the program's name. A word that is not a flag is a model's path. */
aotc_status aotc_set_arguments(aotc *compiler, int count, const char *const *words);
/* The flags and their meanings, as text. NULL when out of memory. */
const char *aotc_describe_flags(aotc *compiler);
/* Rules and operators in Lua. Messages call the text `name`. For a file, set the flag --rules. */
aotc_status aotc_add_rules(aotc *compiler, const char *name, const char *text);

/* ---- A model from a file ---- */

/* The format is told from the content, and faults in that are reported by aotc_compile. */
aotc_status aotc_load_file(aotc *compiler, const char *path);
/* `path` may be NULL. It names the model in messages and comments, and other files of the model's lie beside it. */
aotc_status aotc_load_memory(aotc *compiler, const void *data, size_t size, const char *path);

/* ---- A model built by hand ---- */

/* ONNX's numbers. */
typedef enum {
    AOTC_INFERRED = 0,
    AOTC_FLOAT32 = 1,
    AOTC_UINT8 = 2,
    AOTC_INT8 = 3,
    AOTC_UINT16 = 4,
    AOTC_INT16 = 5,
    AOTC_INT32 = 6,
    AOTC_INT64 = 7,
    AOTC_BOOL = 9,
    AOTC_FLOAT16 = 10,
    AOTC_FLOAT64 = 11,
    AOTC_UINT32 = 12,
    AOTC_UINT64 = 13,
    AOTC_BFLOAT16 = 16
} aotc_type;

/* Above 0. As an operator's input, 0 is one that is left out. */
typedef int aotc_tensor;

typedef enum {
    AOTC_INT,
    AOTC_FLOAT,
    AOTC_STRING,
    AOTC_INTS,
    AOTC_FLOATS,
    AOTC_STRINGS,
    AOTC_TENSOR
} aotc_attribute_kind;

/* Set the field that suits the kind, and for a list its count. */
typedef struct {
    const char *name;
    aotc_attribute_kind kind;
    int64_t integer;
    float real;
    const char *text;
    int count;
    const int64_t *integers;
    const float *reals;
    const char *const *texts;
    aotc_tensor tensor; /* a constant */
} aotc_attribute;

typedef enum {
    AOTC_NO_ACTIVATION,
    AOTC_RELU,
    AOTC_RELU6,
    AOTC_SIGMOID,
    AOTC_TANH,
    AOTC_HARD_SWISH,
    AOTC_GELU
} aotc_activation;

/* For an operator that wants channels first, such as a convolution or a pool: the layout of its first input and first
 * result. A convolution's weights follow suit: with AOTC_NHWC they are [outputs, height, width, inputs / group]. */
typedef enum { AOTC_CHANNELS_FIRST = 0, AOTC_NWC = 3, AOTC_NHWC = 4, AOTC_NDHWC = 5 } aotc_layout;

/* Operators have ONNX's names and meanings, with their domain in front if they have one: "com.microsoft.Gelu". */
typedef struct {
    const char *type;
    const aotc_tensor *inputs;
    int input_count;
    const aotc_tensor *outputs;
    int output_count;
    const aotc_attribute *attributes;
    int attribute_count;
    aotc_activation activation; /* on the first result */
    aotc_layout layout;
    const char *name; /* for messages and comments; may be NULL */
} aotc_operator;

/* `name` stands where a file's name would. `opset`, at least 6, is the version of ONNX that gives operators their
 * meaning. */
aotc_status aotc_start_model(aotc *compiler, const char *name, int opset);
/* Inputs and constants need their type and shape; for any other tensor pass AOTC_INFERRED, 0 and NULL. An input's
 * dimension of -1 is left to --shape. `name` may be NULL. Returns 0 after a failure. */
aotc_tensor aotc_add_tensor(aotc *compiler, const char *name, aotc_type type, int rank, const int64_t *dims);
/* Names an input's dimension of -1, for --dim. Equal names are one size. */
aotc_status aotc_name_dimension(aotc *compiler, aotc_tensor tensor, int axis, const char *name);
/* Dense and row-major. `size` is in bytes. */
aotc_status aotc_set_constant(aotc *compiler, aotc_tensor tensor, const void *data, size_t size);
/* Operators may come in any order. Their inputs and attributes are checked by aotc_compile. */
aotc_status aotc_add_operator(aotc *compiler, const aotc_operator *op);
/* The generated structs have their fields in the order of these calls. */
aotc_status aotc_mark_input(aotc *compiler, aotc_tensor tensor);
aotc_status aotc_mark_output(aotc *compiler, aotc_tensor tensor);
/* 1 if there is an operator of this name, built in or in the rules added so far; else, or after a failure, 0. */
int aotc_supports(aotc *compiler, const char *type);

/* ---- Compiling ---- */

/* Writes the files if the flag -o was set. A failure here does not stick: add a flag, and try again. */
aotc_status aotc_compile(aotc *compiler);

/* What follows is about the latest aotc_compile, and is valid until the next. */

typedef enum { AOTC_SOURCE, AOTC_HEADER, AOTC_WEIGHTS } aotc_file;

/* The content of net.c, net.h or net.bin, followed by a NUL. NULL if there is no such file, or no memory for it.
 * `size` may be NULL. */
const char *aotc_file_content(aotc *compiler, aotc_file file, size_t *size);
/* Remarks for the user, one by one. NULL past the last. */
const char *aotc_note(const aotc *compiler, int index);
/* The dumps and reports that flags asked for. */
const char *aotc_log(const aotc *compiler);

typedef struct {
    const char *output_path; /* NULL if no file was written */
    int nodes, kernels;
    int64_t weight_bytes, workspace_bytes, peak_live_bytes;
} aotc_summary;

/* Zeros after a failure. */
aotc_summary aotc_summarize(const aotc *compiler);

#ifdef __cplusplus
}
#endif

#endif
