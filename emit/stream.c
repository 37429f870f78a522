/* What a stream adds to the interface: its timing in the header, and buffers that are processed in place. */
#include <inttypes.h>

#include "emit/module.h"
#include "ir/base/numbers.h"
#include "kernels/kernel.h"

void emit_stream_macros(ir_buffer *out, const emit_interface *interface) {
    const ir_stream *stream = &interface->model->stream;
    if (!stream->name) return;
    emit_prefixed(out, interface,
                  "\n/* The model is a stream. These count elements of time, as a block's length does. */\n"
                  "#define ENTRY_STREAM_MAX_BLOCK %" PRId64 "\n"
                  "#define ENTRY_STREAM_STEP %" PRId64 " /* a block is a multiple of this */\n"
                  "#define ENTRY_STREAM_DELAY %" PRId64 " /* the outputs start with zeros for so long */\n"
                  "#define ENTRY_STREAM_LEAD %" PRId64 " /* the inputs are taken to follow so many zeros */\n"
                  "#define ENTRY_STREAM_RECEPTIVE_FIELD %" PRId64 " /* %s */\n",
                  stream->high, stream->low < stream->high ? ir_common_factor(stream->low, stream->step) : stream->high,
                  stream->delay, stream->lead, stream->receptive_field,
                  stream->receptive_field ? "an output depends on at most so many inputs" : "it has no end");
    if (stream->sample_rate > 0)
        emit_prefixed(out, interface, "#define ENTRY_STREAM_SAMPLE_RATE %.9g /* that it was made for */\n",
                      stream->sample_rate);
}

int64_t emit_block_room(const ir_port *input, const ir_type *type) {
    return input->has_time && !input->is_string ? ir_round_up(ir_type_bytes(type), KERNEL_ALIGNMENT) : 0;
}

static int64_t room_for(const emit_tensor *input) {
    return emit_block_room(input->port, input->type);
}

int64_t emit_stream_spare_bytes(const emit_interface *interface) {
    int64_t bytes = 0;
    for (int i = 0; i < interface->inputs.count; i++) bytes += room_for(&interface->inputs.items[i]);
    return bytes;
}

void emit_stream_copies(ir_buffer *out, const emit_interface *interface) {
    int64_t offset = ir_round_up(interface->module->program->workspace_bytes, KERNEL_ALIGNMENT);
    if (!emit_stream_spare_bytes(interface)) return;
    emit_for_entry(
        out, interface,
        "\n    /* A block that an output is to replace is read from a copy, at the end of the workspace. */\n"
        "    entry_inputs copied = *in;\n");
    for (const emit_tensor *input = interface->inputs.items; input < IR_END(interface->inputs); input++) {
        if (!room_for(input)) continue;
        ir_buffer_printf(out, "    if (in->%s && (", input->field);
        for (int i = 0; i < interface->outputs.count; i++)
            ir_buffer_printf(out, "%s(const void *)in->%s == out->%s", i ? " || " : "", input->field,
                             interface->outputs.items[i].field);
        ir_buffer_printf(out,
                         "))\n        copied.%s = (const %s *)memcpy(rt_align(workspace) + %" PRId64
                         ", in->%s, (size_t)%s * sizeof *in->%s);\n",
                         input->field, ir_dtype_c_name(input->type->dtype), offset, input->field,
                         size_c_text(interface->context, ir_type_count(input->type), interface->symbol_reads),
                         input->field);
        offset += room_for(input);
    }
    ir_buffer_append(out, "    in = &copied;\n");
}
