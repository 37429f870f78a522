/* Element types and tensor types. */
#pragma once

#include "ir/size/size.h"

enum { IR_MAX_RANK = 10 };

/* ONNX's numbers. */
typedef enum {
    IR_UNTYPED = 0,
    IR_FLOAT32 = 1,
    IR_UINT8 = 2,
    IR_INT8 = 3,
    IR_UINT16 = 4,
    IR_INT16 = 5,
    IR_INT32 = 6,
    IR_INT64 = 7,
    IR_BOOL = 9,
    IR_FLOAT16 = 10,
    IR_FLOAT64 = 11,
    IR_UINT32 = 12,
    IR_UINT64 = 13,
    IR_BFLOAT16 = 16,
} ir_dtype;

typedef struct {
    ir_dtype dtype;
    int rank;
    ir_size dims[IR_MAX_RANK];
} ir_type;

/* Dense row-major data of a type whose dimensions are all constant. */
typedef struct {
    ir_type type;
    void *data;
} ir_tensor;

/* Whether aotc computes with ONNX's type of this number. The functions below need it to. */
bool ir_dtype_is_supported(int64_t number);
const char *ir_dtype_name(ir_dtype dtype);     /* "float32" */
const char *ir_dtype_c_name(ir_dtype dtype);   /* "float" */
ir_dtype ir_dtype_from_name(const char *name); /* IR_UNTYPED if unknown */
int ir_dtype_bytes(ir_dtype dtype);
bool ir_dtype_is_float(ir_dtype dtype);
bool ir_dtype_is_signed(ir_dtype dtype);
static inline bool ir_dtype_is_half(ir_dtype dtype) {
    return dtype == IR_FLOAT16 || dtype == IR_BFLOAT16;
}

ir_type ir_type_of(ir_dtype dtype, int rank, const int64_t *dims);
bool ir_type_is_static(const ir_type *type);
bool ir_same_shape(const ir_type *a, const ir_type *b);
bool ir_same_type(const ir_type *a, const ir_type *b);
/* The product of dimensions first..end-1. */
ir_size ir_type_span(const ir_type *type, int first, int end);
ir_size ir_type_count(const ir_type *type);
/* These two take each dimension at its largest. */
int64_t ir_type_most_elements(const ir_type *type);
int64_t ir_type_bytes(const ir_type *type);
/* In elements. */
void ir_dense_strides(const ir_type *type, ir_size *strides);
/* "float32[1,3,height,width]" */
const char *ir_type_text(ir_context *context, const ir_type *type);
