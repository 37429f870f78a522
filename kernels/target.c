#include <math.h>
#include <string.h>

#include "ir/base/buffer.h"
#include "kernels/options.h"
#include "runtime_min/cpu.h"
#include "runtime_min/cpu_arm.h"

#define BUILDS_IF(condition) .can_build = #condition, .builds_here = (condition)
#define RUNS_IF(function) .can_run = #function "()", .runs_here = (function)

static const kernel_core application_core = {16 << 10, 224 << 10, 8 << 20, .l3_rate = 12, .memory_rate = 5};
/* Cores with AVX-512 have an L2 of 1 MiB or more, but for a few with half of that. */
static const kernel_core large_core = {16 << 10, 448 << 10, 8 << 20, .l3_rate = 12, .memory_rate = 5};
/* Small Arm cores have 128 KiB of L2 or little more to themselves, and seldom much behind it. */
static const kernel_core small_core = {16 << 10, 64 << 10, 512 << 10, .l3_rate = 12, .memory_rate = 5};

#define AVX512 .lanes = 16, .registers = 32, .rate = 32, .has_fma = true, .finds_zeros = true, .core = &large_core
#define AVX2 .lanes = 8, .registers = 16, .rate = 16, .has_fma = true, .finds_zeros = true, .core = &application_core

// clang-format off
#define ARM .registers = 32, .has_fma = true, .core = &application_core, .rank = 1, \
    .hoists_loads = true, .has_lanes = true
#define NEON ARM, .lanes = 4, .rate = 8, .has_shorts = true

static const kernel_target avx512 = {
    "avx512", BUILDS_IF(RT_HAS_AVX512), RUNS_IF(rt_cpu_has_avx512), AVX512,
    .dot = {{1, 2, 4}, .patch_bytes = 1, .patch_bias = 128, .widens = true, .has_pairs = true}, .rank = 2};
static const kernel_target avx512vnni = {
    "avx512vnni", BUILDS_IF(RT_HAS_AVX512), RUNS_IF(rt_cpu_has_avx512vnni), AVX512,
    .dot = {{1, 1, 0}, .patch_bytes = 1, .patch_bias = 128},
    .rank = 2, .parent = &avx512, .own_words = KERNEL_DOT_WORDS};
static const kernel_target avx2 = {
    "avx2", BUILDS_IF(RT_HAS_AVX2), RUNS_IF(rt_cpu_has_avx2), AVX2,
    .dot = {{2, 2, 1}, .patch_bytes = 2, .widens = true, .has_pairs = true}};
static const kernel_target avxvnni = {
    "avxvnni", BUILDS_IF(RT_HAS_AVXVNNI), RUNS_IF(rt_cpu_has_avxvnni), AVX2,
    .dot = {{1, 1, 0}, .patch_bytes = 1, .patch_bias = 128},
    .parent = &avx2, .own_words = KERNEL_DOT_WORDS};
static const kernel_target sse2 = {
    "sse2", BUILDS_IF(RT_HAS_SSE2), .lanes = 4, .registers = 16, .rate = 4, .core = &application_core,
    .dot = {{2, 2, 1}, .patch_bytes = 2, .widens = true}, .rank = 3};
static const kernel_target neon = {"neon", BUILDS_IF(RT_HAS_NEON), NEON,
    .dot = {{2, 2, 0}, .patch_bytes = 1, .widens = true}};
/* Stands in for it in a file for 32-bit cores alone. */
static const kernel_target neon_of_armv7 = {
    "neon", BUILDS_IF(RT_HAS_NEON), .lanes = 4, .registers = 16, .rate = 4, .most_sums = 8, .has_fma = true,
    .has_shorts = true, .core = &application_core, .dot = {{2, 2, 2}, .patch_bytes = 1, .widens = true}};
static const kernel_target neondot = {
    "neondot", BUILDS_IF(RT_HAS_NEONDOT), RUNS_IF(rt_cpu_has_neondot), NEON,
    .dot = {{1, 1, 0}, .patch_bytes = 1, .patch_groups = 4},
    .parent = &neon, .own_words = KERNEL_DOT_WORDS};
static const kernel_target neonhalf = {
    "neonhalf", BUILDS_IF(RT_HAS_NEONHALF), RUNS_IF(rt_cpu_has_neonhalf), ARM, .lanes = 8, .rate = 16,
    .parent = &neondot, .own_words = KERNEL_HALF_WORDS};
static const kernel_target neoni8mm = {
    "neoni8mm", BUILDS_IF(RT_HAS_NEONI8MM), RUNS_IF(rt_cpu_has_neoni8mm), NEON,
    .dot = {{1, 2, 1}, .patch_bytes = 1, .pairs_rows = true}, .parent = &neonhalf, .own_words = KERNEL_MATRIX_WORDS};
static const kernel_target wasm = {
    "wasm", BUILDS_IF(RT_HAS_WASM), .lanes = 4, .registers = 16, .rate = 4, .core = &application_core,
    .most_sums = 8, .has_shorts = true, .dot = {{2, 2, 1}, .patch_bytes = 2, .widens = true}, .rank = 4};
static const kernel_target rvv = {
    "rvv", BUILDS_IF(RT_HAS_RVV), .lanes = 8, .registers = 16, .rate = 4, .has_fma = true, .core = &application_core,
    .dot = {{0, 4, 2}, .patch_bytes = 1}, .rank = 5};
static const kernel_target helium = {
    "helium", BUILDS_IF(RT_HAS_HELIUM), .lanes = 4, .registers = 8, .rate = 2, .has_fma = true, .has_scalars = true,
    .core = &application_core, .dot = {{0, 4, 1}, .patch_bytes = 1}, .rank = 6};
static const kernel_target heliumhalf = {
    "heliumhalf", BUILDS_IF(RT_HAS_HELIUM), .lanes = 8, .registers = 8, .rate = 4, .has_fma = true, .has_scalars = true,
    .core = &application_core, .rank = 6, .parent = &helium, .own_words = KERNEL_HALF_WORDS};
/* Its dot product is sized for a Cortex-M4, where the pointers share the registers. */
static const kernel_target portable = {
    "portable", .builds_here = true, .lanes = 1, .registers = 16, .rate = 1, .core = &application_core,
    .dot = {{2, 2, 6}, .patch_bytes = 2}, .rank = 7};
// clang-format on

/* The best first. */
static const kernel_target *const targets[] = {&avx512vnni, &avx512,     &avxvnni, &avx2,    &sse2,
                                               &neoni8mm,   &neonhalf,   &neondot, &neon,    &wasm,
                                               &rvv,        &heliumhalf, &helium,  &portable};

const kernel_target *kernel_portable_target(void) {
    return &portable;
}

/* Data that is used once can have the whole of L2, which is twice a kernel's share. */
double kernel_byte_cycles(const kernel_core *core, double bytes) {
    double beyond_l2 = 1 - 2 * (double)core->l2_bytes / fmax(bytes, 1),
           beyond_l3 = 1 - (double)core->l3_bytes / fmax(bytes, 1);
    return fmax(beyond_l2, 0) / core->l3_rate + fmax(beyond_l3, 0) * (1 / core->memory_rate - 1 / core->l3_rate);
}

static const kernel_target *native_target(void) {
    const kernel_target *const *best = targets;
    while ((*best)->runs_here ? !(*best)->runs_here() : !(*best)->builds_here) best++;
    return *best;
}

/* NULL stands for all. */
static const kernel_target *target_named(ir_context *context, const char *name) {
    if (strcmp(name, "any") == 0) return NULL;
    if (strcmp(name, "native") == 0) return native_target();
    ir_buffer known = {.context = context};
    for (int i = 0; i < IR_COUNT(targets); i++) {
        if (strcmp(targets[i]->name, name) == 0) return targets[i];
        ir_buffer_printf(&known, "%s%s", i ? ", " : "", targets[i]->name);
    }
    ir_fail_usage(
        context,
        "--target: there is no target \"%s\"\n  use any, native, or a comma list of: %s\n  or of these cores:%s", name,
        ir_buffer_text(&known), kernel_core_names(context));
}

const kernel_target *kernel_owner(const kernel_target *target, unsigned words) {
    while (target->parent && !(target->own_words & words)) target = target->parent;
    return words & KERNEL_HALF_WORDS & ~target->own_words ? NULL : target;
}

const kernel_target *kernel_half_target(const kernel_options *options) {
    for (int i = 0; i < options->targets.count; i++)
        if (options->targets.items[i]->own_words & KERNEL_HALF_WORDS) return options->targets.items[i];
    return NULL;
}

static const kernel_target *family_of(const kernel_target *target) {
    return kernel_owner(target, 0);
}

static bool descends_from(const kernel_target *target, const kernel_target *ancestor) {
    while (target && target != ancestor) target = target->parent;
    return target != NULL;
}

/* A core has its best target and that one's ancestors. A microcontroller has plain C too, so that its file can be
 * tested on any machine. For least size, "any" is one target for each kind of machine: none that has to be chosen at
 * run time. Returns the core, if the name is one's. */
static const kernel_named_core *choose_named(ir_context *context, kernel_options *options, const char *name,
                                             bool *is_chosen) {
    const kernel_named_core *core = kernel_core_named(context, name);
    const kernel_target *named = target_named(context, core ? core->target : name);
    if (core && core->micro && !options->micro) options->micro = core->micro;
    for (int i = 0; i < IR_COUNT(targets); i++) {
        if (core) is_chosen[i] |= descends_from(named, targets[i]) || (core->micro && targets[i] == &portable);
        if (!core && named) is_chosen[i] |= family_of(named) == family_of(targets[i]);
        if (!named) is_chosen[i] |= !(options->optimize_size && targets[i]->can_run);
    }
    return core;
}

void kernel_choose_targets(ir_context *context, kernel_options *options, const char *list) {
    bool is_chosen[IR_COUNT(targets)] = {false};
    bool is_armv7 = true, is_small = true;
    for (const char *name = list;; name++) {
        size_t length = strcspn(name, ",");
        const kernel_named_core *core =
            choose_named(context, options, ir_format(context, "%.*s", (int)length, name), is_chosen);
        is_armv7 &= core && core->is_armv7;
        is_small &= core && core->has_small_caches;
        name += length;
        if (!*name) break;
    }
    for (int i = 0; i < IR_COUNT(targets); i++) {
        if (!is_chosen[i]) continue;
        const kernel_target *target = is_armv7 ? &neon_of_armv7 : targets[i];
        IR_PUSH(context, options->targets, target);
        if (!options->lead || target->rank <= options->lead->rank) options->lead = target;
    }
    options->core = is_small ? &small_core : options->lead->core;
}
