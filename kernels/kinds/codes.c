/* A weight is (code + shift) * scale, where a code is signed. Each row of the input is rounded in runs along the depth,
 * with a scale for each, so that an outlier spoils only its own run. A run lies within a block of the weights. */
#include "kernels/kinds/codes.h"

#include <math.h>

#include "kernels/band.h"
#include "runtime_min/half.h"

enum {
    QUAD = 4,             /* the codes of one dot product lie side by side */
    LONGEST_NIBBLES = 32, /* more would overflow sums of 16 bits */
    LONGEST_BYTES = 128,
    SCALE_UNIT = 256, /* scales are stored times this, which keeps small ones clear of float16's subnormals */
    TALLEST = 8,      /* every tile's height divides it */
};

typedef struct {
    int64_t depth, columns, padded_columns;
    int64_t run, runs, blocks;
} layout;

static layout layout_of(const ir_node *node) {
    narrow_blocks blocks = narrow_blocks_of(node);
    const ir_size *dims = ir_input(node, 1)->type.dims;
    layout form = {dims[0].constant, dims[1].constant, ir_round_up(dims[1].constant, KERNEL_PANEL),
                   .run = blocks.bits == 4 ? LONGEST_NIBBLES : LONGEST_BYTES};
    int64_t fewest = ir_divide_up(form.depth, form.run);
    form.blocks = form.depth / blocks.block_rows;
    if (form.blocks == 1) form.run = ir_round_up(ir_divide_up(form.depth, fewest), NARROW_LEAST_RUN);
    while (form.blocks > 1 && blocks.block_rows % form.run) form.run -= NARROW_LEAST_RUN;
    form.runs = ir_divide_up(form.depth, form.run);
    return form;
}

/* [panel][depth / 4][column][4] signed bytes. Nibbles stay unsigned, with two quads in four bytes, the earlier low. */
static void read_codes(kernel_plan *plan, const layout *form, const narrow_blocks *blocks) {
    int64_t per_byte = 8 / blocks->bits, panel_bytes = KERNEL_PANEL * form->run * form->runs / per_byte;
    int64_t bytes = form->padded_columns / KERNEL_PANEL * panel_bytes;
    uint8_t *packed = IR_NEW_ARRAY(plan->context, uint8_t, bytes);
    for (int64_t first = 0; first < form->columns; first += KERNEL_PANEL) {
        int64_t count = ir_min(KERNEL_PANEL, form->columns - first);
        for (int64_t k = 0; k < form->depth; k++) {
            const uint8_t *from = blocks->codes + k * form->columns + first;
            uint8_t *to = packed + first / KERNEL_PANEL * panel_bytes + k / QUAD / per_byte * QUAD * KERNEL_PANEL;
            int shift = per_byte == 2 && k / QUAD % 2 ? 4 : 0, flip = per_byte == 1 ? 0x80 : 0;
            for (int64_t i = 0; i < count; i++) to[i * QUAD + k % QUAD] |= (uint8_t)((from[i] ^ flip) << shift);
        }
    }
    kernel_read_array(plan, "w", per_byte == 1 ? IR_INT8 : IR_UINT8, bytes, packed);
}

static void read_scales(kernel_plan *plan, const float *scales, int64_t count) {
    uint16_t *halves = IR_NEW_ARRAY(plan->context, uint16_t, count);
    bool fit_halves = true;
    for (int64_t i = 0; fit_halves && i < count; i++) {
        halves[i] = rt_to_float16(scales[i]);
        fit_halves = rt_from_float16(halves[i]) == scales[i];
    }
    kernel_read_array(plan, "scales", fit_halves ? IR_FLOAT16 : IR_FLOAT32, count,
                      fit_halves ? (const void *)halves : scales);
}

/* Shifts that came from zero points are whole numbers, but for the rounding of their offsets. */
static void read_shifts(kernel_plan *plan, const float *shifts, int64_t count) {
    int8_t *bytes = IR_NEW_ARRAY(plan->context, int8_t, count);
    bool fit_bytes = true, are_zeros = true;
    for (int64_t i = 0; fit_bytes && i < count; i++) {
        fit_bytes = fabsf(shifts[i]) <= INT8_MAX && fabsf(shifts[i] - rintf(shifts[i])) < 1e-4F;
        bytes[i] = (int8_t)(fit_bytes ? lrintf(shifts[i]) : 1);
        are_zeros &= bytes[i] == 0;
    }
    if (!are_zeros)
        kernel_read_array(plan, "shifts", fit_bytes ? IR_INT8 : IR_FLOAT32, count,
                          fit_bytes ? (const void *)bytes : shifts);
}

/* Both are [panel][block][column], in the fewest bits that lose nothing. */
static void read_factors(kernel_plan *plan, const layout *form, const narrow_blocks *blocks) {
    int64_t count = form->padded_columns * form->blocks;
    float *scales = IR_NEW_ARRAY(plan->context, float, count), *shifts = IR_NEW_ARRAY(plan->context, float, count);
    for (int64_t block = 0, from = 0; block < form->blocks; block++) {
        for (int64_t column = 0; column < form->columns; column++, from++) {
            int64_t to = (column / KERNEL_PANEL * form->blocks + block) * KERNEL_PANEL + column % KERNEL_PANEL;
            double scale = blocks->scales[from];
            scales[to] = (float)(scale * SCALE_UNIT);
            shifts[to] = scale == 0 ? 0 : (float)(blocks->offsets[from] / scale + (1 << (blocks->bits - 1)));
        }
    }
    read_scales(plan, scales, count);
    read_shifts(plan, shifts, count);
}

void codes_read_weights(kernel_plan *plan) {
    narrow_blocks blocks = narrow_blocks_of(plan->anchor);
    layout form = layout_of(plan->anchor);
    read_codes(plan, &form, &blocks);
    read_factors(plan, &form, &blocks);
    kernel_set_int(plan, "run", form.run);
    kernel_set_int(plan, "runs", form.runs);
    kernel_set_int(plan, "blocks", form.blocks);
    kernel_set_int(plan, "panel", KERNEL_PANEL);
    kernel_set_int(plan, "scale_unit", SCALE_UNIT);
}

static bool has_wide_notes(const kernel_target *target) {
    return target->dot.patch_groups > 0;
}

/* A row's bytes, and the numbers that the template keeps for each run. */
static int64_t row_bytes_for(const layout *form, const kernel_target *target) {
    int64_t notes = has_wide_notes(target) ? 2 + 2 * target->lanes : 3;
    return ir_round_up(form->runs * (form->run + notes * (int64_t)sizeof(float)), NARROW_LEAST_RUN);
}

/* Scratch holds a block of rounded rows. Each block is a pass over the weights, so it is as tall as L2 allows. */
static void fit(kernel_plan *plan) {
    layout form = layout_of(plan->anchor);
    const ir_type *y = kernel_result_type(plan);
    const kernel_target *lead = plan->options->lead;
    int64_t rows = ir_max(size_high(ir_type_span(y, 0, y->rank - 1)), 1);
    int64_t row_bytes = row_bytes_for(&form, lead);
    int64_t most =
        plan->options->optimize_size ? 1 : ir_max(plan->options->core->l2_bytes / row_bytes, 2 * (int64_t)TALLEST);
    int64_t passes = ir_divide_up(rows, most);
    int64_t block_rows = rows == 1 ? 1 : ir_round_up(ir_divide_up(rows, passes), TALLEST);
    for (int i = 0; i < plan->targets.count; i++) {
        const kernel_target *target = plan->targets.items[i];
        kernel_set_for(plan, target, ir_int_attribute(plan->context, "has_wide_notes", has_wide_notes(target)));
        kernel_set_for(plan, target, ir_int_attribute(plan->context, "row_bytes", row_bytes_for(&form, target)));
        row_bytes = ir_max(row_bytes, row_bytes_for(&form, target));
    }
    kernel_set_int(plan, "block_rows", block_rows);
    kernel_set_int(plan, "column_groups", kernel_threads(plan));
    plan->scratch_bytes = block_rows * row_bytes;
    plan->cycles /= 2;
}

void codes_select_product(kernel_plan *plan) {
    plan->template_name = "codes_product";
    plan->words = KERNEL_DOT_WORDS;
    plan->has_tasks = plan->can_work_in_place = true;
    plan->flops = kernel_product_flops(plan, ir_input(plan->anchor, 1)->type.dims[0]);
    plan->fit = fit;
    kernel_read(plan, "x", ir_input(plan->anchor, 0), KERNEL_ANY_STRIDES);
    codes_read_weights(plan);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    kernel_allow_bands(plan, "x", KERNEL_SAME_ROWS);
    kernel_set(plan, ir_ints_attribute(plan->context, "heights", 0, NULL));
}
