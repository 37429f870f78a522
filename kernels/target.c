#include <string.h>

#include "ir/base/buffer.h"
#include "kernels/options.h"

/* The best first. */
static const kernel_target targets[] = {
    {"avx512", "RT_HAS_AVX512", "rt_cpu_has_avx512()", .lanes = 16, .registers = 32, .has_fma = true},
    {"avx2", "RT_HAS_AVX2", "rt_cpu_has_avx2()", .lanes = 8, .registers = 16, .has_fma = true},
    {"sse2", "RT_HAS_SSE2", NULL, .lanes = 4, .registers = 16},
    {"neon", "RT_HAS_NEON", NULL, .lanes = 4, .registers = 32, .has_fma = true, .hoists_loads = true},
    {"wasm", "RT_HAS_WASM", NULL, .lanes = 4, .registers = 16},
    {"portable", NULL, NULL, .lanes = 1, .registers = 16},
};

const kernel_target *kernel_portable_target(void) {
    return &targets[IR_COUNT(targets) - 1];
}

static const char *native_name(void) {
#if defined(__x86_64__) && defined(__GNUC__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq"))
        return "avx512";
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? "avx2" : "sse2";
#elif defined(__ARM_NEON)
    return "neon";
#else
    return "portable";
#endif
}

/* The set of targets that a name stands for, a bit for each. */
static unsigned targets_named(ir_context *context, const char *name) {
    if (strcmp(name, "any") == 0) return ~0U;
    if (strcmp(name, "native") == 0) name = native_name();
    ir_buffer known = {.context = context};
    for (int i = 0; i < IR_COUNT(targets); i++) {
        if (strcmp(targets[i].name, name) == 0) return 1U << i;
        ir_buffer_printf(&known, "%s%s", i ? ", " : "", targets[i].name);
    }
    ir_fail_usage(context, "--target: there is no target \"%s\"\n  use any, native, or a comma list of: %s", name,
                  ir_buffer_text(&known));
}

void kernel_choose_targets(ir_context *context, kernel_options *options, const char *list) {
    unsigned chosen = 0;
    for (const char *name = list ? list : "any";; name++) {
        size_t length = strcspn(name, ",");
        chosen |= targets_named(context, ir_format(context, "%.*s", (int)length, name));
        name += length;
        if (!*name) break;
    }
    options->target_count = 0;
    for (int i = 0; i < IR_COUNT(targets); i++)
        if (chosen & (1U << i)) options->targets[options->target_count++] = &targets[i];
    if (options->optimize_size && chosen == ~0U) {
        /* One variant for each kind of machine: none that has to be chosen at run time. */
        options->target_count = 0;
        for (int i = 0; i < IR_COUNT(targets); i++)
            if (!targets[i].can_run) options->targets[options->target_count++] = &targets[i];
    }
}
