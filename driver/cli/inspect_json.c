/* An inspection as JSON. docs/tools.md lists the fields. */
#include "driver/cli/inspect_json.h"

#include <inttypes.h>

#include "ir/base/map.h"
#include "ir/base/unicode.h"

void inspect_put_string(ir_buffer *out, const char *before, const char *text) {
    ir_buffer_printf(out, "%s\"", before);
    for (const char *next = text; *next;) {
        uint32_t code;
        int length = ir_decode_utf8(next, &code);
        if (length == 0)
            ir_buffer_append(out, "\\ufffd");
        else if (code < ' ' || strchr("\"\\<>&\x7f", *next))
            ir_buffer_printf(out, "\\u%04" PRIx32, code);
        else
            ir_buffer_write(out, next, (size_t)length);
        next += length ? length : 1;
    }
    ir_buffer_append(out, "\"");
}

void inspect_open_item(ir_buffer *out, int index) {
    ir_buffer_append(out, index ? ",\n  {" : "\n  {");
}

static void put_ports(ir_buffer *out, const inspection *facts, bool is_output) {
    const ir_model *model = facts->source;
    ir_buffer_printf(out, ",\n\"%s\": [", is_output ? "outputs" : "inputs");
    for (int i = 0; i < (is_output ? model->outputs.count : model->inputs.count); i++) {
        inspect_open_item(out, i);
        inspect_put_string(out, "\"name\": ", (is_output ? model->outputs.items : model->inputs.items)[i].name);
        inspect_put_string(out, ", \"type\": ", inspect_port_type(facts, is_output, i));
        ir_buffer_append(out, "}");
    }
    ir_buffer_append(out, "]");
}

void inspect_put_origins(ir_buffer *out, inspect_origins origins) {
    ir_buffer_append(out, ", \"nodes\": [");
    for (int i = 0; i < origins.count; i++) {
        inspect_put_string(out, i ? ", {\"name\": " : "{\"name\": ", origins.items[i].name);
        inspect_put_string(out, ", \"op\": ", origins.items[i].op);
        ir_buffer_append(out, "}");
    }
    ir_buffer_append(out, "]");
}

static void put_timing(ir_buffer *out, const inspect_timing *timing) {
    ir_buffer_printf(out, ", \"nanoseconds\": %.0f, \"arithmetic_limit\": %.0f, \"memory_limit\": %.0f",
                     timing->nanoseconds, timing->arithmetic_limit, timing->memory_limit);
}

static void put_rewrites(ir_buffer *out, const rule_set *rules) {
    const rule_deed *deed;
    ir_buffer_append(out, ",\n\"rewrites\": [");
    for (int i = 0; (deed = rules_deed(rules, i)); i++) {
        inspect_open_item(out, i);
        inspect_put_string(out, "\"rule\": ", deed->rule);
        if (deed->heir.name) inspect_put_string(out, ", \"into\": ", deed->heir.name);
        inspect_put_origins(out, (inspect_origins){deed->replaced.items, deed->replaced.count, deed->replaced.count});
        ir_buffer_append(out, "}");
    }
    ir_buffer_append(out, "]");
}

static void put_kernels(ir_buffer *out, const inspection *facts) {
    ir_buffer_append(out, ",\n\"kernels\": [");
    for (int i = 0; i < facts->kernels.count; i++) {
        const inspect_kernel *kernel = &facts->kernels.items[i];
        inspect_open_item(out, i);
        inspect_put_string(out, "\"name\": ", kernel->step->kernel);
        inspect_put_string(out, ", \"result\": ", kernel->result);
        ir_buffer_printf(out, ", \"flops\": %" PRId64 ", \"weight_bytes\": %" PRId64 ", \"workspace_bytes\": %" PRId64,
                         kernel->step->plan->flops, kernel->weight_bytes, kernel->workspace_bytes);
        if (facts->timing) put_timing(out, &kernel->timing);
        inspect_put_origins(out, kernel->origins);
        ir_buffer_append(out, "}");
    }
    ir_buffer_append(out, "]");
}

static void put_buffer(ir_buffer *out, ir_map *written, kernel_buffer *buffer, int kernel, bool is_scratch) {
    if (!buffer || buffer->storage != KERNEL_IN_WORKSPACE) return;
    buffer = memory_owner(buffer);
    if (!buffer->bytes || ir_map_find(written, &buffer, sizeof buffer)) return;
    inspect_open_item(out, (int)written->count);
    *ir_map_slot(written, ir_copy(out->context, &buffer, sizeof buffer), sizeof buffer) = buffer;
    ir_buffer_printf(out,
                     "\"offset\": %" PRId64 ", \"bytes\": %" PRId64
                     ", \"from\": %d, \"to\": %d, \"kernel\": %d, \"is_scratch\": %s}",
                     buffer->offset, buffer->bytes, buffer->first_step, buffer->last_step, kernel,
                     is_scratch ? "true" : "false");
}

static void put_buffers(ir_buffer *out, const inspection *facts) {
    ir_map written = {.context = out->context};
    ir_buffer_append(out, ",\n\"buffers\": [");
    for (int i = 0; i < facts->kernels.count; i++) {
        const kernel_plan *plan = facts->kernels.items[i].step->plan;
        for (int j = 0; j < plan->operands.count; j++)
            put_buffer(out, &written, plan->operands.items[j].view.buffer, i, false);
        put_buffer(out, &written, plan->scratch, i, true);
    }
    ir_buffer_append(out, "]");
}

void inspect_write_json(ir_buffer *out, const inspection *facts) {
    inspect_put_string(out, "{\"model\": ", facts->source->path);
    if (facts->problem) inspect_put_string(out, ",\n\"problem\": ", facts->problem);
    put_ports(out, facts, false);
    put_ports(out, facts, true);
    ir_buffer_append(out, ",\n\"operators\": [");
    for (int i = 0; i < facts->operators.count; i++) {
        const inspect_operator *used = &facts->operators.items[i];
        inspect_open_item(out, i);
        inspect_put_string(out, "\"name\": ", used->op->name);
        ir_buffer_printf(out, ", \"opset\": %d, \"count\": %d}", used->op->opset, used->count);
    }
    ir_buffer_append(out, "]");
    inspect_put_graph(out, facts, false);
    if (facts->run) {
        const driver_report *report = facts->run->report;
        ir_buffer_printf(out,
                         ",\n\"flops\": %" PRId64 ", \"weight_bytes\": %" PRId64 ", \"workspace_bytes\": %" PRId64
                         ", \"peak_live_bytes\": %" PRId64,
                         facts->flops, report->weight_bytes, report->workspace_bytes, report->peak_live_bytes);
        inspect_put_graph(out, facts, true);
        if (facts->timing) inspect_put_string(out, ",\n\"timing\": ", facts->timing);
        put_rewrites(out, facts->run->passes.rules);
        put_kernels(out, facts);
        put_buffers(out, facts);
    }
    ir_buffer_append(out, "}\n");
}
