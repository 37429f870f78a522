/* How an operator that is a plain C function is called, by generated code and by the reference evaluator alike. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What such a function returns. The numbers are those of the generated API's statuses. */
enum { RT_OK = 0, RT_ERROR_SIZE = 3, RT_ERROR_INDEX = 5, RT_ERROR_VALUE = 7 };

/* Dense and row-major. The element type has ONNX's number. An omitted input has null data. */
typedef struct {
    void *data;
    int dtype, rank;
    int64_t dims[10];
} rt_tensor;

/* The field that suits its kind is set. A single number is an array of one; a list that is left out has none. */
typedef struct {
    int count;
    const int64_t *ints;
    const double *floats;
    const char *text;
} rt_attribute;

typedef struct {
    const rt_tensor *inputs;
    rt_tensor *outputs; /* a dimension that depends on the data comes as its bound, and the function sets it */
    const rt_attribute *attributes; /* in the order in which the operator declares them */
    void *scratch;
    int input_count, output_count;
} rt_call;
