#include "emit/program.h"

#include <inttypes.h>

#include "emit/names.h"
#include "emit/schedule.h"
#include "emit/tokens.h"
#include "ir/denormals.h"

typedef struct {
    ir_context *context;
    const kernel_options *options;
    emit_program *program;
    schedule_pool pool;
} writer;

typedef struct {
    const char *type, *name;
} parameter;

typedef IR_LIST(parameter) parameter_list;

static parameter_list parameters_of(ir_context *context, const schedule_function *function) {
    const kernel_plan *plan = function->plan;
    parameter_list list = {0};
    for (int i = 0; i < plan->operands.count; i++) {
        const kernel_operand *operand = &plan->operands.items[i];
        const char *type =
            ir_format(context, "%s%s *", operand->is_result ? "" : "const ", ir_dtype_c_name(operand->type.dtype));
        IR_PUSH(context, list, (parameter){type, operand->name});
    }
    if (plan->scratch_bytes) IR_PUSH(context, list, (parameter){"char *", "scratch"});
    if (function->takes_sizes) IR_PUSH(context, list, (parameter){"net_sizes *", "size"});
    if (kernel_takes_first_row(plan)) IR_PUSH(context, list, (parameter){"ptrdiff_t ", "first_row"});
    if (plan->band && plan->band->is_ragged) IR_PUSH(context, list, (parameter){"ptrdiff_t ", "row_count"});
    if (kernel_threads(plan) > 1) {
        IR_PUSH(context, list, (parameter){"ptrdiff_t ", "part"});
        IR_PUSH(context, list, (parameter){"ptrdiff_t ", "parts"});
    }
    return list;
}

static void write_signature(ir_buffer *text, const schedule_function *function, const char *declarator) {
    parameter_list list = parameters_of(text->context, function);
    ir_buffer_printf(text, "%s %s(", function->plan->can_fail ? "int" : "void", declarator);
    for (int i = 0; i < list.count; i++)
        ir_buffer_printf(text, "%s%s%s", i ? ", " : "", list.items[i].type, list.items[i].name);
    ir_buffer_append(text, ")");
}

static void write_comment(ir_buffer *text, const schedule_function *function) {
    enum { MOST_LISTED = 4 };
    for (int i = 0; i < function->sources.count && i < MOST_LISTED; i++)
        ir_buffer_printf(text, "%s%s", i ? "\n   " : "\n/* ",
                         emit_comment_text(text->context, function->sources.items[i]));
    if (function->sources.count > MOST_LISTED)
        ir_buffer_printf(text, "\n   and %d more", function->sources.count - MOST_LISTED);
    ir_buffer_append(text, " */\n");
}

static void write_function(writer *out, ir_buffer *text, const schedule_function *function,
                           const kernel_target *target) {
    ir_buffer body = {.context = out->context};
    kernel_template_render(function->templates, &body, function->plan, target);
    write_comment(text, function);
    ir_buffer_append(text, "VEC_KERNEL ");
    bool is_variant = schedule_is_per_target(function);
    write_signature(
        text, function,
        ir_format(out->context, "net_%s%s%s", function->name, is_variant ? "_" : "", is_variant ? target->name : ""));
    ir_buffer_append(text, target->lanes > 4 ? " {\n    RT_WIDE_VECTORS;\n" : " {\n");
    parameter_list list = parameters_of(out->context, function);
    for (int i = 0; i < list.count; i++)
        if (!emit_mentions(ir_buffer_text(&body), list.items[i].name))
            ir_buffer_printf(text, "    (void)%s;\n", list.items[i].name);
    ir_buffer_printf(text, "%s%s}\n", ir_buffer_text(&body), function->plan->can_fail ? "    return RT_OK;\n" : "");
    ir_release(out->context, body.data, body.capacity);
}

/* A target is left out where a better one is certain to run. NULL means always. */
static const char *condition_of(const writer *out, int index) {
    ir_buffer text = {.context = out->context};
    const kernel_target *const *targets = out->program->targets.items;
    if (targets[index]->can_build) ir_buffer_append(&text, targets[index]->can_build);
    for (int i = 0; i < index && !targets[index]->can_build; i++)
        if (!targets[i]->can_run) ir_buffer_printf(&text, "%s!%s", text.length ? " && " : "", targets[i]->can_build);
    return text.data;
}

static bool uses_words(const writer *out, unsigned words) {
    for (int i = 0; i < out->pool.functions.count; i++)
        if (out->pool.functions.items[i]->plan->words & words) return true;
    return false;
}

static void write_target_section(writer *out, int index) {
    const kernel_target *target = out->program->targets.items[index];
    emit_section section = {
        target->name, target, "float", condition_of(out, index), out->options->strict_math, {.context = out->context}};
    ir_buffer table = {.context = out->context};
    if (uses_words(out, KERNEL_HALF_WORDS))
        ir_buffer_printf(&table, "    %d,\n", kernel_owner(target, KERNEL_HALF_WORDS) != NULL);
    for (int i = 0; i < out->pool.functions.count; i++) {
        const schedule_function *function = out->pool.functions.items[i];
        if (!schedule_is_per_target(function)) continue;
        const kernel_target *owner = kernel_owner(target, function->plan->words);
        if (owner == target) write_function(out, &section.text, function, target);
        ir_buffer_printf(&table, owner ? "    net_%s_%s,\n" : "    NULL,\n", function->name, owner ? owner->name : "");
    }
    ir_buffer_printf(&section.text, "\nstatic const net_kernels net_kernels_%s = {\n    %d,\n%s};\n", target->name,
                     index, ir_buffer_text(&table));
    IR_PUSH(out->context, out->program->sections, section);
}

static void write_scalar_section(writer *out, ir_dtype element) {
    emit_section section = {element ? ir_dtype_name(element) : "plain",
                            kernel_portable_target(),
                            element ? ir_dtype_c_name(element) : "float",
                            NULL,
                            true,
                            {.context = out->context}};
    for (int i = 0; i < out->pool.functions.count; i++) {
        const schedule_function *function = out->pool.functions.items[i];
        if (function->plan->element == element && !schedule_is_per_target(function))
            write_function(out, &section.text, function, kernel_portable_target());
    }
    if (section.text.length) IR_PUSH(out->context, out->program->sections, section);
}

static void keep_useful_targets(writer *out) {
    for (int i = 0; i < out->options->targets.count; i++) {
        const kernel_target *target = out->options->targets.items[i];
        if (!target->parent || uses_words(out, target->own_words)) IR_PUSH(out->context, out->program->targets, target);
    }
}

static void write_table_type(writer *out) {
    ir_buffer *text = &out->program->declarations;
    ir_buffer_append(text, "/* The vector kernels for one instruction set. */\ntypedef struct {\n    int target; /* "
                           "its place in net_info's list */\n");
    if (uses_words(out, KERNEL_HALF_WORDS)) ir_buffer_append(text, "    int has_halves;\n");
    for (int i = 0; i < out->pool.functions.count; i++) {
        const schedule_function *function = out->pool.functions.items[i];
        if (!schedule_is_per_target(function)) continue;
        ir_buffer_append(text, "    ");
        write_signature(text, function, ir_format(out->context, "(*%s)", function->name));
        ir_buffer_append(text, ";\n");
    }
    ir_buffer_append(text, "} net_kernels;\n");
}

static void write_choice(writer *out) {
    ir_buffer *text = &out->program->schedule;
    ir_buffer_append(text,
                     "static const net_kernels *net_choose_kernels(void) {\n    const net_kernels *best = NULL;\n");
    for (int i = out->program->targets.count - 1; i >= 0; i--) {
        const kernel_target *target = out->program->targets.items[i];
        const char *condition = condition_of(out, i);
        if (condition) ir_buffer_printf(text, "#if %s\n", condition);
        ir_buffer_append(text, target->can_run ? ir_format(out->context, "    if (%s) ", target->can_run) : "    ");
        ir_buffer_printf(text, "best = &net_kernels_%s;\n%s", target->name, condition ? "#endif\n" : "");
    }
    ir_buffer_append(text, "    return best;\n}\n\n");
}

static const char sharing[] =
    "/* One kernel's work, as the threads see it. */\n"
    "typedef struct {\n"
    "    const net_kernels *kernels;\n"
    "    net_sizes *size;\n"
    "    const void *const *operands;\n"
    "    int threads;\n"
    "    rt_share shares[%d];\n"
    "} net_job;\n\n"
    "static void net_share(const net_pool *pool, void (*task)(void *, int), const net_kernels *kernels,\n"
    "                      net_sizes *size, const void *const *operands) {\n"
    "    net_job job = {kernels, size, operands, 1, {{0, {0}}}};\n"
    "    if (pool) job.threads = (int)rt_max(1, rt_min(pool->threads, %d));\n"
    "    if (job.threads > 1) pool->run(pool->context, task, &job, job.threads);\n"
    "    else task(&job, 0);\n"
    "}\n\n";

/* The function that one thread runs. Each thread has a floating-point mode of its own. */
static void write_part(writer *out, const schedule_function *function) {
    ir_buffer *text = &out->program->schedule;
    const kernel_plan *plan = function->plan;
    parameter_list list = parameters_of(out->context, function);
    ir_buffer_printf(text,
                     "static void net_%s_part(void *argument, int thread) {\n    net_job *job = (net_job *)argument;\n",
                     function->name);
    ir_buffer_printf(text, "    const rt_float_mode mode = rt_enter_float_mode(%d);\n", !out->program->keeps_denormals);
    int pieces = plan->has_light_tasks ? KERNEL_PIECES : 1;
    ir_buffer_printf(text, "    for (int part; (part = rt_take_piece(job->shares, thread, job->threads, %d)) >= 0;)\n",
                     pieces);
    ir_buffer_printf(text, "        %s(", schedule_callee(function, "job->kernels"));
    for (int i = 0; i < plan->operands.count; i++)
        ir_buffer_printf(text, "(%s)job->operands[%d], ", list.items[i].type, i);
    if (plan->scratch)
        ir_buffer_printf(text, "(char *)job->operands[%d] + (ptrdiff_t)thread * %" PRId64 ", ", plan->operands.count,
                         kernel_scratch_stride(plan));
    ir_buffer_printf(text, "%spart, job->threads * %d);\n    rt_restore_float_mode(mode);\n}\n\n",
                     function->takes_sizes ? "job->size, " : "", pieces);
}

static void write_parts(writer *out) {
    bool shares = out->pool.shares_runs;
    for (int i = 0; i < out->pool.functions.count; i++)
        shares |= kernel_threads(out->pool.functions.items[i]->plan) > 1;
    if (shares) ir_buffer_printf(&out->program->schedule, sharing, out->options->threads, out->options->threads);
    for (int i = 0; i < out->pool.functions.count; i++)
        if (kernel_threads(out->pool.functions.items[i]->plan) > 1) write_part(out, out->pool.functions.items[i]);
    ir_buffer_append(&out->program->schedule, ir_buffer_text(&out->pool.runs));
}

static const char step_hook[] = "/* Define this to watch or time each step. */\n"
                                "#ifndef NET_STEP\n"
                                "#define NET_STEP(index, kernel, source, flops, bytes, call) call\n"
                                "#endif\n";

static const char *const *symbol_fields(ir_context *context, const emit_links *links) {
    const char **fields = IR_NEW_ARRAY(context, const char *, size_symbol_count(context));
    for (int i = 0; i < size_symbol_count(context); i++)
        fields[i] = size_symbol_at(context, i)->source == SIZE_FROM_BAND
                        ? "row_count"
                        : ir_format(context, "size->%s", links->symbols[i]);
    return fields;
}

static void write_schedule(ir_buffer *text, schedule_pool *pool, const emit_links *links) {
    ir_context *context = links->plan->context;
    kernel_templates *templates = kernel_templates_create(context, links->sandbox, symbol_fields(context, links));
    schedule body = {context, links, links->plan, templates, pool, {.context = context}, .depth = 1};
    schedule_graph(&body, links->plan->model->graph);
    ir_buffer_printf(text,
                     "\nstatic int %s_schedule(const net_kernels *kernels, const %s_inputs *in, %s_outputs *out, "
                     "net_sizes *size,\n"
                     "                        const char *weights, char *workspace) {\n"
                     "    int status = RT_OK;\n"
                     "    (void)kernels, (void)in, (void)out, (void)size, (void)weights, (void)workspace;\n"
                     "%s    return status;\n}\n",
                     links->stem, links->stem, links->stem, ir_buffer_text(&body.text));
}

static void write_sections(writer *out) {
    keep_useful_targets(out);
    write_table_type(out);
    for (int i = out->program->targets.count - 1; i >= 0; i--) write_target_section(out, i); /* parents first */
    for (ir_dtype element = IR_UNTYPED; element <= IR_BFLOAT16; element++)
        if (element == IR_UNTYPED || ir_dtype_is_supported(element)) write_scalar_section(out, element);
}

emit_program *emit_program_create(ir_context *context, const emit_links *entries, int count,
                                  struct emit_weights *weights) {
    emit_program *program = IR_NEW(context, emit_program);
    program->declarations.context = program->schedule.context = context;
    writer out = {context,
                  entries[0].plan->options,
                  program,
                  {weights, .by_description.context = context, .runs.context = context}};
    ir_buffer schedules = {.context = context};
    for (const emit_links *entry = entries; entry < entries + count; entry++)
        program->keeps_denormals |=
            entry->plan->options->strict_math || ir_relies_on_denormals(entry->plan->model->graph);
    out.pool.keeps_denormals = program->keeps_denormals;
    for (int i = 0; i < count; i++) {
        const memory_plan *plan = entries[i].plan;
        write_schedule(&schedules, &out.pool, &entries[i]);
        if (plan->workspace_bytes > program->workspace_bytes) program->workspace_bytes = plan->workspace_bytes;
        if (plan->peak_live_bytes > program->peak_live_bytes) program->peak_live_bytes = plan->peak_live_bytes;
    }
    write_sections(&out);
    write_choice(&out);
    write_parts(&out);
    ir_buffer_printf(&program->schedule, "%s%s", step_hook, ir_buffer_text(&schedules));
    program->steps = out.pool.steps;
    return program;
}
