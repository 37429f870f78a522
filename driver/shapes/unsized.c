#include "driver/shapes/unsized.h"

#include <string.h>

#include "emit/names.h"
#include "ir/base/buffer.h"

static bool is_wanted(const driver_unsized *input, int axis) {
    return !input->known[axis] && !input->is_derived[axis];
}

static void describe(ir_buffer *out, const driver_unsized *input) {
    const ir_port *port = input->port;
    if (port->rank < 0) {
        ir_buffer_printf(out, "input \"%s\" has no shape", port->name);
        return;
    }
    int axes[IR_MAX_RANK], count = 0, named = 0;
    for (int axis = 0; axis < port->rank; axis++) {
        if (input->known[axis]) continue;
        axes[count++] = axis;
        named += port->dims[axis].name != NULL;
    }
    ir_buffer_printf(out, "input \"%s\" has no size for dimension%s ", port->name, count > 1 ? "s" : "");
    for (int i = 0; i < count; i++)
        ir_buffer_printf(out, "%s%d", i == 0 ? "" : i == count - 1 ? " and " : ", ", axes[i]);
    for (int i = 0; i < count && named; i++) {
        const char *name = port->dims[axes[i]].name;
        ir_buffer_printf(out, "%s%s%s", i ? ", " : " (", name ? name : "unnamed", i == count - 1 ? ")" : "");
    }
}

void driver_write_word(ir_buffer *out, const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/=@";
    const char *quote = word[strspn(word, plain)] ? "'" : "";
    ir_buffer_printf(out, " %s", quote);
    for (; *word; word++) ir_buffer_printf(out, *word == '\'' ? "%c\\''" : "%c", *word);
    ir_buffer_append(out, quote);
}

static void write_flag(ir_buffer *out, const char *flag, const char *name, const char *value) {
    driver_write_word(out, flag);
    driver_write_word(out, ir_format(out->context, "%s=%s", name, value));
}

static const char *placeholder(ir_context *context, const char *name, int axis, bool is_range) {
    if (is_range) return "MIN..MAX";
    return name ? emit_upper_case(context, emit_identifier(context, name)) : ir_format(context, "DIM%d", axis);
}

static void write_shape_flag(ir_buffer *out, const driver_unsized *input, bool is_range) {
    const ir_port *port = input->port;
    ir_buffer shape = {.context = out->context};
    if (port->rank < 0) ir_buffer_append(&shape, is_range ? "MIN..MAX,MIN..MAX,..." : "DIM0,DIM1,...");
    for (int axis = 0; axis < port->rank; axis++) {
        const char *name = port->dims[axis].name, *text = input->known[axis];
        if (!text) text = input->is_derived[axis] ? name : placeholder(out->context, name, axis, is_range);
        ir_buffer_printf(&shape, "%s%s", axis ? "," : "", text);
    }
    write_flag(out, "--shape", port->name, ir_buffer_text(&shape));
}

static bool names_all_wanted(const driver_unsized *input) {
    for (int axis = 0; axis < input->port->rank; axis++)
        if (is_wanted(input, axis) && !input->port->dims[axis].name) return false;
    return input->port->rank >= 0;
}

/* Where several inputs lack sizes, they tend to share them, and --dim says each once. */
static void write_flags(ir_buffer *out, const driver_unsized *inputs, int count, bool is_range) {
    ir_map written = {.context = out->context};
    for (const driver_unsized *input = inputs; input < inputs + count; input++) {
        if (count == 1 || !names_all_wanted(input)) {
            write_shape_flag(out, input, is_range);
            continue;
        }
        for (int axis = 0; axis < input->port->rank; axis++) {
            const char *name = input->port->dims[axis].name;
            if (!is_wanted(input, axis) || ir_map_get(&written, name)) continue;
            ir_map_set(&written, name, out);
            write_flag(out, "--dim", name, placeholder(out->context, name, axis, is_range));
        }
    }
}

void driver_refuse_unsized(ir_context *context, const driver_unsized *inputs, int count, const char *advice) {
    enum { MOST_DESCRIBED = 8 };
    ir_buffer message = {.context = context};
    for (int i = 0; i < count && i < MOST_DESCRIBED; i++) {
        ir_buffer_append(&message, i ? "\n  " : "");
        describe(&message, &inputs[i]);
    }
    if (count > MOST_DESCRIBED) ir_buffer_printf(&message, "\n  and likewise %d more", count - MOST_DESCRIBED);
    if (*advice) ir_fail(context, "%s%s", ir_buffer_text(&message), advice);
    ir_buffer_append(&message, "\n  fix them:       ");
    write_flags(&message, inputs, count, false);
    ir_buffer_append(&message, "\n  or give ranges: ");
    write_flags(&message, inputs, count, true);
    ir_fail(context, "%s", ir_buffer_text(&message));
}
