/* Weights in fewer bits than float32, for kernels to widen as they load them. */
#pragma once

#include "kernels/kernel.h"

/* Fewer weights than this are not worth any loss. */
enum { NARROW_LEAST_COUNT = 1024 };

/* A matrix whose element is code * scale + offset, with a scale and an offset for each column of each block of rows. */
typedef struct {
    const uint8_t *codes;          /* [rows, columns], one to a byte */
    const float *scales, *offsets; /* [rows / block_rows, columns] */
    int64_t block_rows;
    int bits; /* 4 or 8 */
} narrow_blocks;

/* A product in integers takes so many of the depth at a step. */
enum { NARROW_LEAST_RUN = 16 };

/* The weights of an aotc.BlockMatMul, or of an aotc.Columns that has scales. */
narrow_blocks narrow_blocks_of(const ir_node *node);
/* Whether a product in integers can take such weights. */
bool narrow_suits_integers(const narrow_blocks *blocks, int64_t rows, int64_t columns);

/* Whether there are enough of these weights, and none is too large for any narrow type. */
bool narrow_can_hold(const float *weights, int64_t count);
/* The same, and the options ask for a narrow type. */
bool narrow_applies(const kernel_options *options, const float *weights, int64_t count);
/* A float32 constant in 16 bits if the options ask for anything narrow, and else the constant itself. */
ir_value *narrow_to_half(ir_context *context, const kernel_options *options, ir_value *weights);
/* Symmetric int8 codes, with a scale for each of `count` lines. Element i of line j is at j * across + i * along. */
int8_t *narrow_to_int8(ir_context *context, const float *weights, int64_t count, int64_t length, int64_t across,
                       int64_t along, float *scales);
/* The same as one block, with a scale for each column. */
narrow_blocks narrow_to_bytes(ir_context *context, const float *weights, int64_t rows, int64_t columns);
/* Four bits. False if the rows do not divide into blocks of a useful size. */
bool narrow_to_int4(ir_context *context, const float *weights, int64_t rows, int64_t columns, narrow_blocks *blocks);
