#include "passes/bands/stage.h"

#include <inttypes.h>
#include <math.h>

#include "ir/base/map.h"

enum { CALL_CYCLES = 40, MOST_HEIGHTS = 10 };

double band_byte_cycles(const kernel_plan *plan) {
    double bytes = 0;
    for (int i = 0; i < plan->operands.count; i++)
        if (plan->operands.items[i].reach.to) bytes += (double)ir_type_bytes(&plan->operands.items[i].type);
    return kernel_byte_cycles(plan->options->core, bytes);
}

/* Elementwise kernels follow the first tensor that another kernel could share with them. */
static int rows_axis(const kernel_plan *plan) {
    const ir_type *y = kernel_result_type(plan);
    for (int i = 0; plan->is_elementwise && i < plan->operands.count; i++) {
        const kernel_operand *operand = &plan->operands.items[i];
        if (operand->view.buffer->storage != KERNEL_IN_WORKSPACE || !ir_same_shape(&operand->type, y)) continue;
        int axis = 1;
        for (int next = 2; next < y->rank; next++) {
            bool is_longer = size_high(operand->view.strides[next]) > size_high(operand->view.strides[axis]);
            if (!size_is(y->dims[next], 1) && (is_longer || size_is(y->dims[axis], 1))) axis = next;
        }
        return axis;
    }
    return 1;
}

/* A sink's copies may overwrite a state or a loop's carried value, which earlier kernels must have read whole. */
static bool can_be_stage(const kernel_plan *plan) {
    if (!plan || !plan->band_step || plan->can_fail || plan->node == plan->node->graph->sink) return false;
    const ir_type *y = kernel_banded_type(plan);
    return y->rank >= (plan->is_elementwise ? 2 : 3) && ir_type_bytes(y) > 0 &&
           size_high(y->dims[rows_axis(plan)]) >= 2 * plan->band_step;
}

static bool divides(int64_t rows, ir_size extent) {
    return size_is(size_modulo(extent, size_of(rows)), 0);
}

/* A signal's rows are so short that a band of many of them is still small. Such bands share each pass over the weights,
 * which the other stages of a long run push out of the cache. */
static bool is_small_band(const kernel_plan *whole, const kernel_band *band) {
    enum { SMALL_BAND_CACHES = 4, LEAST_BANDS = 32 };
    const ir_type *y = kernel_banded_type(whole);
    if (y->rank != 3 || band_count(band) < LEAST_BANDS || whole->options->optimize_size || whole->options->micro)
        return false;
    int64_t row_bytes = ir_type_bytes(y) / size_high(band->extent) / size_high(band->images);
    return band->rows * row_bytes < SMALL_BAND_CACHES * whole->options->core->l1_bytes;
}

static bool saves_memory(const kernel_plan *plan) {
    return plan->options->optimize_size || plan->options->most_live_bytes;
}

/* Where the rows are an operand's dense axis, a band of fewer than a vector's lanes moves it an element at a time. */
static double scattered_cycles(const kernel_plan *whole, const kernel_band *band) {
    enum { ELEMENT_CYCLES = 2 };
    double cycles = 0;
    if (saves_memory(whole) || band->rows >= whole->options->lead->lanes) return 0;
    for (const kernel_operand *operand = whole->operands.items; operand < IR_END(whole->operands); operand++) {
        int axis = kernel_operand_axis(whole, operand, band->axis);
        if (axis < 0 || !size_is(operand->view.strides[axis], 1)) continue;
        cycles += ELEMENT_CYCLES * (double)size_high(ir_type_count(&operand->type)) / (double)band_count(band);
    }
    return cycles / (double)size_high(band->images);
}

/* Each doubling of a band must repay the larger rings: a little for speed, and a lot for least size. False if the
 * step is to stay whole, which only a measurement can favour. A stage holds an output's first rows back by about a
 * band, so one that `hurries` pays for its band's share of all the rows. */
static bool choose_height(band_stage *stage, bool hurries) {
    enum { HURRY = 8 };
    kernel_plan *whole = stage->whole;
    const kernel_plan *tried[MOST_HEIGHTS];
    kernel_choice choice = {.subject = KERNEL_BAND};
    kernel_band band = stage->band;
    double penalty = 1;
    for (band.rows = whole->band_step; choice.candidates.count < MOST_HEIGHTS && band_count(&band) > 1;
         band.rows *= 2) {
        kernel_plan *plan = kernel_stage(whole, &band, size_of(band.rows));
        kernel_fit(plan);
        plan->cycles += scattered_cycles(whole, &band);
        tried[choice.candidates.count] = plan;
        double cycles =
            (plan->cycles + CALL_CYCLES) * (double)band_count(&band) * (divides(band.rows, band.extent) ? 1 : 1.05);
        if (hurries) cycles *= 1 + HURRY / (double)band_count(&band);
        kernel_offer(whole->context, &choice, cycles * penalty, "%" PRId64, band.rows);
        penalty *= is_small_band(whole, &band) ? 0.98 : saves_memory(whole) ? 1.4 : 1.04;
    }
    kernel_offer(whole->context, &choice, HUGE_VAL, "whole");
    if (kernel_choose(whole, &choice) == choice.candidates.count - 1) return false;
    const kernel_plan *taken = tried[choice.taken];
    stage->band.rows = taken->band->rows;
    stage->band.is_ragged = !divides(stage->band.rows, band.extent);
    stage->band_cycles = taken->cycles + CALL_CYCLES;
    stage->scratch_bytes = taken->scratch_bytes;
    return true;
}

/* The lowest or the highest offset in an operand's first row, or -1 if a stride may have either sign. */
static ir_size row_bound(const kernel_operand *operand, int rows_axis, bool is_highest) {
    ir_size offset = operand->view.offset;
    for (int axis = 1; axis < operand->type.rank; axis++) {
        ir_size stride = operand->view.strides[axis], steps = size_subtract(operand->type.dims[axis], size_of(1));
        bool goes_back = size_low(stride) < 0;
        if (goes_back && (axis == rows_axis || size_high(stride) > 0)) return size_of(-1);
        if (axis != rows_axis && goes_back != is_highest) offset = size_add(offset, size_multiply(steps, stride));
    }
    return offset;
}

/* Which row of this length an offset lies in, or -1 if that depends on the sizes. */
static int64_t row_of(ir_size offset, ir_size pitch) {
    if (size_low(offset) < 0 || size_high(pitch) <= 0) return -1;
    int64_t row = size_high(offset) / size_high(pitch);
    ir_size within = size_subtract(offset, size_multiply(pitch, size_of(row)));
    return size_low(within) >= 0 && size_at_least(pitch, size_add(within, size_of(1))) ? row : -1;
}

/* The stride of the operand's rows, if they follow each other in memory. Else 0. */
static ir_size row_stride(const band_stage *stage, const kernel_operand *operand) {
    int axis = kernel_operand_axis(stage->whole, operand, stage->band.axis);
    if (axis != stage->band.axis) return size_of(0);
    ir_size stride = operand->view.strides[axis];
    int64_t row = row_of(row_bound(operand, axis, false), stride);
    return row >= 0 && row == row_of(row_bound(operand, axis, true), stride) ? stride : size_of(0);
}

/* Whether the buffer is one image after another, for this operand as for its first, whose first row ends in `last`. */
static bool keeps_to_its_image(const band_access *access, const kernel_band *band, int64_t scale, int64_t last) {
    const kernel_operand *operand = access->operand;
    ir_size stride = access->tensor->accesses.items[0]->operand->view.strides[0], pitch = access->tensor->pitch;
    if (size_is(band->images, 1)) return true;
    ir_size rows = size_divide(stride, pitch), used = size_multiply(operand->type.dims[band->axis], size_of(scale));
    return !size_is(operand->type.dims[0], 1) && size_equal(operand->view.strides[0], stride) &&
           size_equal(size_multiply(rows, pitch), stride) &&
           size_at_least(rows, size_add(used, size_of(last + 1 - scale)));
}

/* The parts of a Concat along the channels share their rows, but no element. */
static void locate_channels(band_access *access) {
    const kernel_operand *operand = access->operand;
    ir_size pixel = size_of(access->tensor->pixel), first = size_modulo(operand->view.offset, pixel);
    int64_t count = 1;
    access->channels = pixel.constant;
    for (int axis = 0; axis < operand->type.rank; axis++) {
        if (size_is(operand->view.strides[axis], 1))
            count += size_high(operand->type.dims[axis]) - 1;
        else if (!size_is(operand->type.dims[axis], 1) && !divides(pixel.constant, operand->view.strides[axis]))
            return;
    }
    if (size_is_constant(first) && first.constant + count <= pixel.constant)
        access->channel = first.constant, access->channels = count;
}

static void locate_rows(band_access *access, band_stage *stage) {
    const kernel_operand *operand = access->operand;
    ir_size pitch = access->tensor->pitch, stride = row_stride(stage, operand);
    int64_t scale = size_high(stride) / ir_max(size_high(pitch), 1), rows = stage->band.rows;
    int64_t first = row_of(row_bound(operand, stage->band.axis, false), pitch);
    int64_t last = row_of(row_bound(operand, stage->band.axis, true), pitch);
    if (!scale || !size_equal(stride, size_multiply(pitch, size_of(scale))) || first < 0 || last < 0) return;
    kernel_reach reach = operand->reach;
    int64_t own_rows = rows / reach.to * reach.from;
    access->is_in_rows = keeps_to_its_image(access, &stage->band, scale, last);
    access->scale = scale, access->shift = first / scale, access->advance = own_rows * scale;
    access->first = first + reach.before * scale, access->last = last + (own_rows + reach.after - 1) * scale;
    access->ring_multiple = reach.wraps || rows == 1 ? scale : access->advance;
    if (!reach.wraps && rows > 1 && access->shift % own_rows >= reach.from) stage->band.is_ragged = true;
    locate_channels(access);
}

/* A buffer's rows are the shortest that any stage steps by. */
static void find_rows(band_tensor *tensor, band_stage *stages) {
    int bytes = ir_dtype_bytes(tensor->accesses.items[0]->operand->type.dtype);
    for (int i = 0; i < tensor->accesses.count; i++) {
        const kernel_operand *operand = tensor->accesses.items[i]->operand;
        ir_size stride = row_stride(&stages[tensor->accesses.items[i]->step], operand);
        if (ir_dtype_bytes(operand->type.dtype) != bytes) return;
        if (size_high(stride) > 0 && (size_is(tensor->pitch, 0) || size_high(stride) < size_high(tensor->pitch)))
            tensor->pitch = stride;
        for (int axis = 0; axis < operand->type.rank; axis++) {
            int64_t step = size_is(operand->type.dims[axis], 1) ? 0 : size_high(operand->view.strides[axis]);
            if (step > 1 && (!tensor->pixel || step < tensor->pixel)) tensor->pixel = step;
        }
    }
    tensor->row_bytes = size_high(tensor->pitch) * bytes, tensor->pixel = ir_max(tensor->pixel, 1);
    for (int i = 0; i < tensor->accesses.count; i++)
        locate_rows(tensor->accesses.items[i], &stages[tensor->accesses.items[i]->step]);
}

typedef struct {
    ir_map by_buffer;
    IR_LIST(band_tensor *) list;
} tensor_set;

static void add_accesses(band_stage *stage, int step, tensor_set *tensors) {
    ir_context *context = stage->whole->context;
    for (int i = 0; i < stage->whole->operands.count; i++) {
        const kernel_operand *operand = &stage->whole->operands.items[i];
        if (kernel_operand_axis(stage->whole, operand, stage->band.axis) < 0 && !stage->whole->calls_for_rows)
            stage->weight_bytes += ir_type_bytes(&operand->type);
        if (operand->view.buffer->storage == KERNEL_IN_KNOWN) continue;
        void **slot = ir_map_slot(&tensors->by_buffer, &operand->view.buffer, sizeof operand->view.buffer);
        if (!*slot) {
            *slot = ir_copy(context, &(band_tensor){.buffer = operand->view.buffer}, sizeof(band_tensor));
            IR_PUSH(context, tensors->list, *slot);
        }
        band_access *access = ir_copy(context, &(band_access){*slot, step, .operand = operand}, sizeof *access);
        IR_PUSH(context, access->tensor->accesses, access);
        IR_PUSH(context, stage->accesses, access);
    }
}

static bool gives_rows(const memory_steps *steps) {
    for (int step = 0; step < steps->count; step++)
        if (steps->items[step] && ir_is(steps->items[step]->node, "aotc.WriteRows")) return true;
    return false;
}

band_stage *band_find_stages(ir_context *context, const memory_steps *steps, bool is_eager) {
    band_stage *stages = IR_NEW_ARRAY(context, band_stage, steps->count);
    tensor_set tensors = {.by_buffer.context = context};
    bool hurries = gives_rows(steps);
    for (int step = 0; step < steps->count; step++) {
        kernel_plan *plan = steps->items[step];
        if (!can_be_stage(plan) || (!is_eager && band_byte_cycles(plan) == 0)) continue;
        int axis = rows_axis(plan);
        const ir_size *dims = kernel_banded_type(plan)->dims;
        stages[step] = (band_stage){plan, .band = {axis, dims[axis], .images = dims[0]}};
        if (choose_height(&stages[step], hurries))
            add_accesses(&stages[step], step, &tensors);
        else
            stages[step].whole = NULL;
    }
    for (int i = 0; i < tensors.list.count; i++) find_rows(tensors.list.items[i], stages);
    return stages;
}
