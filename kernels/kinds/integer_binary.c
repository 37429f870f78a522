/* A convolution of signs with weights of 1 and -1. */
#include "kernels/kinds/integer.h"

/* Each column's weights become bits, in whole words for each tap. The scratch memory takes two words for each word of
 * channels, in the whole input and in one patch. */
void integer_select_binary(kernel_plan *plan) {
    window_shape shape = window_shape_of(plan);
    plan->template_name = "binary";
    integer_plan(plan);
    window_read(plan, KERNEL_DENSE);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    int64_t channels = shape.channels.constant, columns = shape.filters.constant;
    int64_t taps = ir_type_span(&shape.w->type, 0, shape.count).constant;
    int64_t word_bits = ir_round_up(channels, 32) % 64 ? 32 : 64, tap_bits = ir_round_up(channels, word_bits);
    uint8_t *bits = IR_NEW_ARRAY(plan->context, uint8_t, columns * taps * tap_bits / 8);
    const uint8_t *negative = shape.w->data;
    for (int64_t row = 0; row < taps * channels; row++) {
        for (int64_t column = 0; column < columns; column++) {
            int64_t bit = (column * taps + row / channels) * tap_bits + row % channels;
            bits[bit / 8] |= (uint8_t)((*negative++ != 0) << bit % 8);
        }
    }
    kernel_read_array(plan, "w", word_bits == 64 ? IR_UINT64 : IR_UINT32, columns * taps * tap_bits / word_bits, bits);
    kernel_set_int(plan, "word_bits", word_bits);
    plan->scratch_bytes = (size_high(ir_type_span(&shape.x->type, 0, shape.count + 1)) + taps) * tap_bits / 4;
    plan->flops = kernel_product_flops(plan, size_of(taps * channels));
    plan->has_tasks = false;
    plan->band_step = 0;
}
