#include "kernels/kinds/narrow.h"

#include <math.h>

#include "ir/tensor.h"

narrow_blocks narrow_blocks_of(const ir_node *node) {
    const ir_value *codes = ir_input(node, 1), *scales = ir_input(node, 2);
    return (narrow_blocks){codes->data, scales->data, ir_input(node, 3)->data,
                           codes->type.dims[0].constant / scales->type.dims[0].constant, (int)ir_int(node, "bits")};
}

/* It keeps each offset as a multiple of its scale. */
bool narrow_suits_integers(const narrow_blocks *blocks, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows / blocks->block_rows * columns; i++) {
        float scale = fabsf(blocks->scales[i]);
        if (!(scale < 1e30F && fabsf(blocks->offsets[i]) <= 1e6F * scale)) return false;
    }
    return columns > 0 && (blocks->block_rows == rows || blocks->block_rows % NARROW_LEAST_RUN == 0);
}

bool narrow_can_hold(const float *weights, int64_t count) {
    const float largest_float16 = 65504;
    for (int64_t i = 0; i < count; i++)
        if (!(fabsf(weights[i]) <= largest_float16)) return false;
    return count >= NARROW_LEAST_COUNT;
}

bool narrow_applies(const kernel_options *options, const float *weights, int64_t count) {
    return options->weight_type != WEIGHTS_FLOAT32 && narrow_can_hold(weights, count);
}

ir_value *narrow_to_half(ir_context *context, const kernel_options *options, ir_value *weights) {
    if (weights->type.dtype != IR_FLOAT32 || !narrow_applies(options, weights->data, kernel_largest(weights)))
        return weights;
    ir_tensor wide = ir_tensor_of(weights);
    ir_tensor half =
        ir_tensor_cast(context, &wide, options->weight_type == WEIGHTS_BFLOAT16 ? IR_BFLOAT16 : IR_FLOAT16);
    return ir_constant(context, &half.type, half.data);
}

int8_t *narrow_to_int8(ir_context *context, const float *weights, int64_t count, int64_t length, int64_t across,
                       int64_t along, float *scales) {
    int8_t *codes = IR_NEW_ARRAY(context, int8_t, count * length);
    for (int64_t line = 0; line < count; line++) {
        double largest = 0;
        for (int64_t i = 0; i < length; i++) largest = fmax(largest, fabsf(weights[line * across + i * along]));
        scales[line] = (float)(largest / INT8_MAX);
        for (int64_t i = 0, at = line * across; largest > 0 && i < length; i++, at += along)
            codes[at] = (int8_t)lrint(weights[at] / largest * INT8_MAX);
    }
    return codes;
}

narrow_blocks narrow_to_bytes(ir_context *context, const float *weights, int64_t rows, int64_t columns) {
    float *scales = IR_NEW_ARRAY(context, float, columns), *offsets = IR_NEW_ARRAY(context, float, columns);
    uint8_t *codes = (uint8_t *)narrow_to_int8(context, weights, columns, rows, 1, columns, scales);
    for (int64_t i = 0; i < rows * columns; i++) codes[i] ^= 0x80;
    for (int64_t i = 0; i < columns; i++) offsets[i] = INT8_MIN * scales[i];
    return (narrow_blocks){codes, scales, offsets, rows, 8};
}

/* The 16 codes span the block's own range. */
static void block_to_int4(const float *weights, int64_t rows, int64_t stride, uint8_t *codes, float *scale,
                          float *offset) {
    double low = weights[0], high = low;
    for (int64_t row = 1; row < rows; row++) {
        low = fmin(low, weights[row * stride]);
        high = fmax(high, weights[row * stride]);
    }
    *scale = (float)((high - low) / 15);
    *offset = (float)low;
    for (int64_t row = 0; high > low && row < rows; row++)
        codes[row * stride] = (uint8_t)lrint((weights[row * stride] - low) / (high - low) * 15);
}

bool narrow_to_int4(ir_context *context, const float *weights, int64_t rows, int64_t columns, narrow_blocks *blocks) {
    enum { LEAST_BLOCK = 32, MOST_BLOCK = 128 };
    int64_t block = LEAST_BLOCK;
    while (block <= MOST_BLOCK && rows % block) block += 2;
    if (block > MOST_BLOCK) return false;
    uint8_t *codes = IR_NEW_ARRAY(context, uint8_t, rows * columns);
    float *scales = IR_NEW_ARRAY(context, float, rows / block * columns),
          *offsets = IR_NEW_ARRAY(context, float, rows / block * columns);
    for (int64_t i = 0; i < rows / block * columns; i++) {
        int64_t start = i / columns * block * columns + i % columns;
        block_to_int4(weights + start, block, columns, codes + start, &scales[i], &offsets[i]);
    }
    *blocks = (narrow_blocks){codes, scales, offsets, block, 4};
    return true;
}
