/* net_run and net_shapes, with every check on the caller, and the functions of the built-in pool. */
#include "emit/module.h"

#include <inttypes.h>

#include "emit/names.h"
#include "ir/op.h"

static const char *c_text(const emit_interface *interface, ir_size size) {
    return size_c_text(interface->context, size, interface->symbol_reads);
}

static ir_size bound_before_running(ir_size size) {
    return size_depends_on_data(size) ? size_of(size_high(size)) : size;
}

/* `read` is the field that holds the symbol's value. */
static void write_range_check(ir_buffer *out, const emit_interface *interface, const size_symbol *symbol,
                              const char *read) {
    const char *field = interface->symbol_fields[symbol->index];
    ir_buffer_printf(out, "    if (%s < %" PRId64 " || %s > %" PRId64, read, symbol->low, read, symbol->high);
    if (symbol->step > 1)
        ir_buffer_printf(out, " || %s %% %" PRId64 " != %" PRId64, read, symbol->step, symbol->low % symbol->step);
    ir_buffer_printf(out, ") return NET_ERROR_SIZE;\n    size->%s = (ptrdiff_t)%s;\n", field, read);
}

static void write_length_checks(ir_buffer *out, const emit_interface *interface) {
    if (interface->lengths.count) ir_buffer_append(out, "    if (!in->state) return NET_ERROR_NULL;\n");
    for (int i = 0; i < interface->lengths.count; i++)
        write_range_check(out, interface, interface->lengths.items[i].symbol,
                          ir_format(interface->context, "in->state->%s", interface->lengths.items[i].field));
    for (int i = 0; i < interface->lengths.count; i++) {
        emit_length length = interface->lengths.items[i];
        if (!length.state) continue;
        ir_buffer_printf(out, "    if (%s > %" PRId64 ") return NET_ERROR_FULL;\n",
                         c_text(interface, bound_before_running(length.grown)), length.symbol->high);
    }
}

/* The conditions that the graph puts on the caller's sizes alone. The schedule checks the others. */
static void write_requirements(ir_buffer *out, const emit_interface *interface) {
    ir_context *context = interface->context;
    ir_map written = {.context = context};
    IR_EACH_NODE (node, interface->model->graph) {
        if (!ir_is(node, "Require")) continue;
        ir_size low = ir_size_at(node, "low", 0), high = ir_size_at(node, "high", 0);
        if (size_depends_on_data(low) || size_depends_on_data(high)) continue;
        const char *fault = ir_format(context, "%s > %s", c_text(interface, low), c_text(interface, high));
        if (ir_map_get(&written, fault)) continue;
        ir_map_set(&written, fault, node);
        ir_buffer_printf(out, "    if (%s) return NET_ERROR_SIZE;", fault);
        if (node->origin.name)
            ir_buffer_printf(out, " /* for \"%s\" */", emit_comment_text(context, node->origin.name));
        ir_buffer_append(out, "\n");
    }
}

static void write_take_sizes(ir_buffer *out, const emit_interface *interface) {
    emit_for_entry(out, interface,
                   "/* Copies the caller's sizes, if the model can take them. */\n"
                   "static int entry_take_sizes(const entry_inputs *in, net_sizes *size) {\n");
    for (int i = 0; i < interface->sizes.count; i++) {
        const size_symbol *symbol = interface->sizes.items[i];
        write_range_check(out, interface, symbol,
                          ir_format(interface->context, "in->%s", interface->symbol_fields[symbol->index]));
    }
    write_length_checks(out, interface);
    write_requirements(out, interface);
    ir_buffer_append(out, "    return NET_OK;\n}\n\n");
}

static void write_shapes(ir_buffer *out, const emit_interface *interface, bool has_run) {
    for (int i = 0; i < interface->outputs.count; i++) {
        const emit_tensor *output = &interface->outputs.items[i];
        for (int axis = 0; output->shape_field && axis < output->type->rank; axis++) {
            ir_size dim = output->type->dims[axis];
            ir_buffer_printf(out, "    out->%s[%d] = %s;\n", output->shape_field, axis,
                             c_text(interface, has_run ? dim : bound_before_running(dim)));
        }
    }
}

/* Whether a call that has run has sizes to write down. */
static bool reports_sizes(const emit_interface *interface) {
    for (int i = 0; i < interface->outputs.count; i++)
        if (interface->outputs.items[i].shape_field) return true;
    return interface->lengths.count > 0;
}

static void write_opening(ir_buffer *out, const emit_interface *interface) {
    ir_buffer_append(out, "    net_sizes size[1] = {{0}};\n    if (!in || !out) return NET_ERROR_NULL;\n");
    if (interface->needed_field) ir_buffer_printf(out, "    out->%s = 0;\n", interface->needed_field);
    if (emit_has_ranges(interface))
        emit_for_entry(out, interface,
                       "    int verdict = entry_take_sizes(in, size);\n    if (verdict != NET_OK) return verdict;\n");
    else
        write_requirements(out, interface);
}

/* The initialisers of an array of rt_buffer. */
typedef struct {
    IR_LIST(const char *) rows;
    int written; /* those come first */
} buffer_list;

/* gcc's time is quadratic in the stores of one function. */
enum { MOST_BUFFERS_AT_ONCE = 48 };

static void list_tensors(buffer_list *list, const emit_interface *interface, emit_tensors tensors, const char *side) {
    for (int i = 0; i < tensors.count; i++) {
        const ir_type *type = tensors.items[i].type;
        ir_size bytes = size_of(ir_dtype_bytes(type->dtype));
        for (int axis = 0; axis < type->rank; axis++)
            bytes = size_multiply(bytes, bound_before_running(type->dims[axis]));
        const char *length = ir_format(interface->context, "(size_t)%s", c_text(interface, bytes));
        const char *row = ir_format(interface->context, "%s->%s, %s", side, tensors.items[i].field,
                                    size_is_constant(bytes) ? c_text(interface, bytes) : length);
        const char *function = tensors.items[i].rows_field;
        if (function) /* the array is then not needed */
            row =
                ir_format(interface->context, "%s->%s ? (const void *)&%s->%s : (const void *)%s->%s, %s->%s ? 1 : %s",
                          side, function, side, function, side, tensors.items[i].field, side, function, length);
        IR_PUSH(interface->context, list->rows, row);
    }
}

static buffer_list buffers_of(const emit_interface *interface) {
    buffer_list list = {0};
    IR_PUSH(interface->context, list.rows, "workspace, NET_WORKSPACE_SIZE");
    if (interface->states.count) IR_PUSH(interface->context, list.rows, "in->state, sizeof(net_state)");
    list_tensors(&list, interface, interface->outputs, "out");
    list.written = list.rows.count;
    list_tensors(&list, interface, interface->inputs, "in");
    if (interface->settings->weights == EMIT_WEIGHTS_EXTERNAL)
        IR_PUSH(interface->context, list.rows, "in->weights, NET_WEIGHTS_SIZE");
    return list;
}

static void write_buffer_array(ir_buffer *out, const char *name, const buffer_list *list, int first) {
    ir_buffer_printf(out, "    const rt_buffer %s[] = {\n", name);
    for (int i = first; i < list->rows.count && i < first + MOST_BUFFERS_AT_ONCE; i++)
        ir_buffer_printf(out, "        {%s},\n", list->rows.items[i]);
    ir_buffer_append(out, "    };\n");
}

static void write_buffer_listers(ir_buffer *out, const emit_interface *interface, const buffer_list *list) {
    for (int first = 0; list->rows.count > MOST_BUFFERS_AT_ONCE && first < list->rows.count;
         first += MOST_BUFFERS_AT_ONCE) {
        emit_for_entry(out, interface,
                       "static RT_NOINLINE void entry_list_buffers_%d(rt_buffer *buffers, void *workspace, "
                       "const entry_inputs *in, const entry_outputs *out, const net_sizes *size) {\n",
                       first);
        write_buffer_array(out, "some", list, first);
        ir_buffer_printf(out,
                         "    (void)workspace, (void)in, (void)out, (void)size;\n    memcpy(buffers + %d, some, sizeof "
                         "some);\n}\n\n",
                         first);
    }
}

/* An output may start just where an input's block does. */
static void write_overlap_check_of_stream(ir_buffer *out, const emit_interface *interface, const buffer_list *list) {
    uint64_t blocks = 0;
    for (int i = 0; i < interface->inputs.count && i < 64; i++)
        blocks |= (uint64_t)interface->inputs.items[i].port->has_time << i;
    ir_buffer_printf(
        out, "    if (rt_any_overlap_but_in_place(buffers, %d, %d, %d, %#" PRIx64 ")) return NET_ERROR_OVERLAP;\n",
        list->written - interface->outputs.count, list->written, list->rows.count, blocks);
    emit_stream_copies(out, interface);
}

static void write_buffer_checks(ir_buffer *out, const emit_interface *interface, const buffer_list *list) {
    bool is_external = interface->settings->weights == EMIT_WEIGHTS_EXTERNAL;
    int count = list->rows.count;
    ir_buffer_append(out, "\n    /* First those that are written. */\n");
    if (count <= MOST_BUFFERS_AT_ONCE)
        write_buffer_array(out, "buffers", list, 0);
    else
        ir_buffer_printf(out, "    rt_buffer buffers[%d];\n", count);
    for (int first = 0; count > MOST_BUFFERS_AT_ONCE && first < count; first += MOST_BUFFERS_AT_ONCE)
        emit_for_entry(out, interface, "    entry_list_buffers_%d(buffers, workspace, in, out, size);\n", first);
    ir_buffer_printf(out, "    if (rt_any_null(buffers, %d)) return NET_ERROR_NULL;\n", count);
    if (interface->settings->weights == EMIT_WEIGHTS_EMBED) {
        ir_buffer_append(out, "    const char *weights = (const char *)&net_weights;\n");
    } else {
        ir_buffer_printf(
            out,
            "    const char *weights = %s;\n"
            "    if ((uintptr_t)weights %% 8 || strncmp(weights, \"%s\", %d) != 0) return NET_ERROR_WEIGHTS;\n",
            is_external ? "(const char *)in->weights" : "net_weights",
            emit_weights_fingerprint(interface->module->weights), EMIT_FINGERPRINT_LENGTH);
    }
    if (emit_stream_spare_bytes(interface))
        write_overlap_check_of_stream(out, interface, list);
    else
        ir_buffer_printf(out, "    if (rt_any_overlap(buffers, %d, %d)) return NET_ERROR_OVERLAP;\n", list->written,
                         count);
}

/* A symbol may be a signed number plus a shift, so only its excess counts. */
static void write_size_needed(ir_buffer *out, const emit_interface *interface) {
    for (int i = 0; i < interface->symbol_count; i++) {
        const size_symbol *symbol = size_symbol_at(interface->context, i);
        if (!emit_is_bounded_by_flag(interface, symbol)) continue;
        int64_t shift = symbol->high - interface->model->max_size;
        ir_buffer_printf(out, "    if (%s > %" PRId64 ") out->%s = %s;\n", interface->symbol_reads[i], symbol->high,
                         interface->needed_field, c_text(interface, size_subtract(symbol->size, size_of(shift))));
    }
}

static void write_run(ir_buffer *out, const emit_interface *interface) {
    buffer_list buffers = buffers_of(interface);
    write_buffer_listers(out, interface, &buffers);
    emit_for_entry(out, interface,
                   "NET_API int entry_run(void *workspace, const entry_inputs *in, entry_outputs *out) {\n");
    write_opening(out, interface);
    write_buffer_checks(out, interface, &buffers);
    if (interface->model->seed) {
        const char *field = interface->symbol_fields[interface->model->seed->index];
        ir_buffer_printf(out, "    size->%s = (int64_t)in->%s;\n", field, field);
    }
    ir_buffer_append(out, "    const net_kernels *kernels = net_choose_kernels();\n"
                          "    if (!kernels) return NET_ERROR_CPU;\n\n");
    ir_buffer_printf(out, "    rt_float_mode mode = rt_enter_float_mode(%d);\n",
                     !interface->module->program->keeps_denormals);
    emit_for_entry(out, interface,
                   "    int status = entry_schedule(kernels, in, out, size, weights, rt_align(workspace));\n");
    ir_buffer_append(out, "    rt_restore_float_mode(mode);\n");
    write_size_needed(out, interface);
    if (reports_sizes(interface)) ir_buffer_append(out, "    if (status != NET_OK) return status;\n");
    write_shapes(out, interface, true);
    for (int i = 0; i < interface->lengths.count; i++) {
        emit_length length = interface->lengths.items[i];
        ir_buffer_printf(out, "    in->state->%s = %s;\n", length.field, c_text(interface, length.grown));
    }
    ir_buffer_append(out, "    return status;\n}\n\n");
}

static void write_shapes_function(ir_buffer *out, const emit_interface *interface) {
    emit_for_entry(out, interface, "NET_API int entry_shapes(const entry_inputs *in, entry_outputs *out) {\n");
    write_opening(out, interface);
    write_shapes(out, interface, false);
    ir_buffer_append(out, "    return NET_OK;\n}\n\n");
}

/* An array that grows is never read beyond its length, so it need not be cleared. */
static void write_reset(ir_buffer *out, const emit_module *module) {
    ir_buffer_append(out, "NET_API void net_state_reset(net_state *state) {\n    if (!state) return;\n");
    for (int i = 0; i < module->state.count; i++) {
        const emit_state_field *field = &module->state.items[i];
        if (field->length)
            ir_buffer_printf(out, "    state->%s = 0;\n", field->name);
        else if (!field->grows)
            ir_buffer_printf(out, "    memset(state->%s, 0, sizeof state->%s);\n", field->name, field->name);
    }
    ir_buffer_append(out, "}\n\n");
}

static void write_pool_functions(ir_buffer *out) {
    ir_buffer_append(out,
                     "typedef char net_threads_have_room[sizeof(net_threads) >= sizeof(rt_thread_pool) ? 1 : -1];\n\n"
                     "NET_API const net_pool *net_threads_start(net_threads *threads, int count) {\n"
                     "    return threads ? rt_thread_pool_start((rt_thread_pool *)(void *)threads, count) : NULL;\n"
                     "}\n\n"
                     "NET_API void net_threads_stop(net_threads *threads) {\n"
                     "    if (threads) rt_thread_pool_stop((rt_thread_pool *)(void *)threads);\n"
                     "}\n\n");
}

void emit_run_functions(ir_buffer *out, const emit_module *module) {
    for (int i = 0; i < module->entries.count; i++) {
        const emit_interface *interface = module->entries.items[i];
        if (emit_has_ranges(interface)) write_take_sizes(out, interface);
        write_run(out, interface);
        if (emit_has_ranges(interface)) write_shapes_function(out, interface);
    }
    if (module->state.count) write_reset(out, module);
    emit_release_function(out, module);
    if (module->options->threads > 1) write_pool_functions(out);
}
