#include "emit/marks.h"

#include <inttypes.h>
#include <string.h>

/* Packed constants are read in words wider than their elements. */
enum { CONSTANT_ALIGNMENT = 8 };

static int64_t bytes_of(const schedule *out, const kernel_buffer *buffer) {
    const ir_model *model = out->memory->model;
    if (buffer->storage == KERNEL_IN_WORKSPACE) return buffer->bytes;
    if (buffer->storage == KERNEL_IN_KNOWN) return ir_type_bytes(&buffer->known->type);
    int input = buffer->storage == KERNEL_IN_INPUT ? buffer->port : -1;
    for (int i = 0; input < 0 && i < model->states.count; i++)
        if (model->states.items[i].output == buffer->port) input = model->states.items[i].input;
    return ir_type_bytes(input >= 0 ? &model->graph->inputs.items[input]->type
                                    : &ir_input(model->graph->sink, buffer->port)->type);
}

/* The kernel may be the one that finds such a size. */
static bool is_sized_by_data(const kernel_operand *operand) {
    for (int axis = 0; axis < operand->type.rank; axis++)
        if (size_depends_on_data(operand->type.dims[axis])) return true;
    return false;
}

/* A port that goes by rows is not handed over as a pointer to its elements. */
static bool is_marked(const schedule *out, const kernel_buffer *buffer) {
    const ir_model *model = out->memory->model;
    if (buffer->storage == KERNEL_IN_INPUT && model->inputs.items[buffer->port].goes_by_rows) return false;
    if (buffer->storage == KERNEL_IN_OUTPUT && model->outputs.items[buffer->port].goes_by_rows) return false;
    return out->links->marks_operands;
}

const char *schedule_operand(const schedule *out, const kernel_plan *plan, const kernel_operand *operand) {
    const kernel_view *view = &operand->view;
    ir_dtype dtype = operand->type.dtype;
    const char *pointer = schedule_pointer(out, view, dtype);
    if (!is_marked(out, view->buffer)) return pointer;
    bool is_packed = view->buffer->storage == KERNEL_IN_KNOWN && !plan->template_text;
    int rank = operand->is_result && !plan->template_text && is_sized_by_data(operand) ? -1 : operand->type.rank;
    ir_buffer text = {.context = out->context};
    ir_buffer_printf(&text, "(%s *)NET_OPERAND(%s, \"%s\", %d, %d, %d, %s, %" PRId64 ", %d", ir_dtype_c_name(dtype),
                     pointer, operand->name, operand->is_result, is_packed ? CONSTANT_ALIGNMENT : ir_dtype_bytes(dtype),
                     ir_dtype_bytes(dtype), schedule_size(out, view->offset), bytes_of(out, view->buffer), rank);
    for (int axis = 0; axis < rank; axis++)
        ir_buffer_printf(&text, ", %s, %s", schedule_size(out, operand->type.dims[axis]),
                         schedule_size(out, view->strides[axis]));
    ir_buffer_append(&text, ")");
    return ir_buffer_text(&text);
}

static const char *marked_whole(const schedule *out, schedule_marked_buffer buffer) {
    return ir_format(out->context, "(char *)NET_OPERAND(%s, \"%s\", %d, %d, 1, 0, %" PRId64 ", -1)", buffer.start,
                     buffer.name, buffer.is_written, KERNEL_ALIGNMENT, buffer.bytes);
}

static schedule_marked_buffer scratch_buffer(const schedule *out, const kernel_buffer *scratch) {
    return (schedule_marked_buffer){ir_format(out->context, "workspace + %" PRId64, scratch->offset), "scratch",
                                    scratch->bytes, true};
}

const char *schedule_scratch(const schedule *out, const kernel_buffer *scratch) {
    schedule_marked_buffer buffer = scratch_buffer(out, scratch);
    return out->links->marks_operands ? marked_whole(out, buffer) : buffer.start;
}

/* Buffers that start in one place are one. */
static const char *from_array(const schedule *out, schedule_run_marks *marks, schedule_marked_buffer buffer) {
    int index = 0;
    while (index < marks->buffers.count && strcmp(marks->buffers.items[index].start, buffer.start) != 0) index++;
    if (index == marks->buffers.count) IR_PUSH(out->context, marks->buffers, buffer);
    schedule_marked_buffer *known = &marks->buffers.items[index];
    known->is_written |= buffer.is_written;
    known->bytes = ir_max(known->bytes, buffer.bytes);
    return ir_format(out->context, "net_%s_buffers[%d]", marks->run, index);
}

const char *schedule_stage_operand(const schedule *out, schedule_run_marks *marks, const kernel_operand *operand) {
    const kernel_view *view = &operand->view;
    if (!is_marked(out, view->buffer) || view->buffer->storage == KERNEL_IN_KNOWN)
        return schedule_pointer(out, view, operand->type.dtype);
    schedule_marked_buffer buffer = {schedule_pointer(out, &(kernel_view){.buffer = view->buffer}, IR_UINT8),
                                     operand->name, bytes_of(out, view->buffer), operand->is_result};
    return ir_format(out->context, "(%s *)%s + %s", ir_dtype_c_name(operand->type.dtype),
                     from_array(out, marks, buffer), schedule_size(out, view->offset));
}

const char *schedule_stage_scratch(const schedule *out, schedule_run_marks *marks, const kernel_buffer *scratch) {
    schedule_marked_buffer buffer = scratch_buffer(out, scratch);
    return out->links->marks_operands ? from_array(out, marks, buffer) : buffer.start;
}

void schedule_declare_marks(const schedule *out, const schedule_run_marks *marks) {
    if (marks->buffers.count)
        ir_buffer_printf(&out->pool->runs, "static char *net_%s_buffers[%d];\n\n", marks->run, marks->buffers.count);
}

const char *schedule_marked_run(const schedule *out, const schedule_run_marks *marks, const char *call) {
    for (int i = marks->buffers.count - 1; i >= 0; i--)
        call = ir_format(out->context, "(net_%s_buffers[%d] = %s, %s)", marks->run, i,
                         marked_whole(out, marks->buffers.items[i]), call);
    return call;
}
