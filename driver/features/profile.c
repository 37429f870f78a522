#include "driver/features/profile.h"

#include <inttypes.h>

#include "emit/names.h"
#include "kernels/kernel.h"

static void declare_counters(ir_buffer *out, const emit_interface *interface, void *unused) {
    (void)unused;
    int count = interface->module->program->steps.count;
    emit_prefixed(
        out, interface,
        "\n#define NET_STEP_COUNT %d\n"
        "\n/* Time by step, a step being one call of a kernel. Zero this, set the clock, and point in.profile at it.\n"
        " * Each run adds to the counters. Any unit will do: nanoseconds, or the CPU's cycles. */\n"
        "typedef struct {\n"
        "    uint64_t (*read_clock)(void);\n"
        "    uint64_t ticks[%d], calls[%d];\n"
        "} net_profile;\n",
        count, count + !count, count + !count);
}

static void declare_steps(ir_buffer *out, const emit_interface *interface, void *unused) {
    (void)unused;
    emit_prefixed(out, interface,
                  "\ntypedef struct {\n"
                  "    const char *kernel;   /* its function in the source */\n"
                  "    const char *source;   /* the model's nodes that it computes */\n"
                  "    int64_t flops, bytes; /* of one call at the largest sizes */\n"
                  "} net_step_info;\n"
                  "\n/* What a step of the profile is; null from NET_STEP_COUNT on. */\n"
                  "NET_API const net_step_info *net_step(int index);\n");
}

static void define_hook(ir_buffer *out, const emit_interface *interface, void *unused) {
    (void)interface, (void)unused;
    ir_buffer_append(
        out, "#ifndef NET_STEP\n"
             "#define NET_STEP(index, kernel, source, flops, bytes, call) do { \\\n"
             "    net_profile *const counters = in->profile && in->profile->read_clock ? in->profile : NULL; \\\n"
             "    const uint64_t started = counters ? counters->read_clock() : 0; \\\n"
             "    call; \\\n"
             "    if (counters) counters->ticks[index] += counters->read_clock() - started; \\\n"
             "    if (counters) counters->calls[index]++; \\\n"
             "} while (0)\n"
             "#endif\n\n");
}

static void define_steps(ir_buffer *out, const emit_interface *interface, void *unused) {
    (void)unused;
    ir_buffer_append(out, "\nNET_API const net_step_info *net_step(int index) {\n"
                          "    static const net_step_info steps[] = {\n");
    for (int i = 0; i < interface->module->program->steps.count; i++) {
        const emit_step *step = &interface->module->program->steps.items[i];
        ir_buffer_printf(out, "        {\"%s\", %s, %" PRId64 ", %" PRId64 "},\n", step->kernel,
                         ir_c_string_literal(out->context, step->source), step->plan->flops, step->bytes);
    }
    ir_buffer_append(out, "        {NULL, NULL, 0, 0},\n"
                          "    };\n"
                          "    return index >= 0 && index < NET_STEP_COUNT ? &steps[index] : NULL;\n"
                          "}\n");
}

static void add_counters(driver_run *run, void *unused) {
    (void)unused;
    emit_extension counters = {
        .declare_types = declare_counters,
        .declare = declare_steps,
        .prepare = define_hook,
        .define = define_steps,
        .input_field = "profile",
        .input_type = "net_profile *",
        .input_comment = "null for none",
        .is_for_module = true,
    };
    IR_PUSH(run->context, run->settings.extensions, counters);
}

static const driver_flag flags[] = {
    {"--profile", NULL, driver_read_switch, 0, "count each kernel's time, through in.profile", "Code"},
    {0},
};

const driver_feature driver_profile_feature = {flags, sizeof(bool), .configure = add_counters};
