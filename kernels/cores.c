#include "kernels/cores.h"

#include <string.h>

#include "ir/base/buffer.h"

static const kernel_micro thumb_1 = {{12, 12}, 4, 300, false, 6, 28}, risc_v = {{6, 12}, 6, 230, false, 4.5, 9};
static const kernel_micro thumb_2 = {{6, 8}, 6, 160, false, 3.5, 8}, dsp = {{3, 2.5}, 5, 84, false, 2, 4};
static const kernel_micro helium = {{3, 2.5}, 5, 9, true, 1, 3};

static const kernel_named_core cores[] = {
    {" cortex-m0 cortex-m0plus cortex-m23 ", "portable", .micro = &thumb_1},
    {" cortex-m3 ", "portable", .micro = &thumb_2},
    {" cortex-m4 cortex-m7 cortex-m33 ", "portable", .micro = &dsp},
    {" cortex-m52 cortex-m55 cortex-m85 ", "heliumhalf", .micro = &helium},
    {" rv32 ", "portable", .micro = &risc_v},
    {" armv7 cortex-a5 cortex-a7 cortex-a8 cortex-a9 cortex-a15 cortex-a17 cortex-a32 ", "neon", .is_armv7 = true,
     .has_small_caches = true},
    {" cortex-a35 cortex-a53 ", "neon", .has_small_caches = true},
    {" cortex-a57 cortex-a72 cortex-a73 ", "neon", .micro = NULL},
    {" cortex-a55 ", "neonhalf", .has_small_caches = true},
    {" cortex-a75 cortex-a76 cortex-a77 cortex-a78 cortex-x1 neoverse-n1 ", "neonhalf", .micro = NULL},
    {" cortex-a510 cortex-a520 ", "neoni8mm", .has_small_caches = true},
    {" cortex-a710 cortex-a715 cortex-a720 neoverse-n2 neoverse-v1 neoverse-v2 ", "neoni8mm", .micro = NULL},
};

const kernel_named_core *kernel_core_named(ir_context *context, const char *name) {
    for (int i = 0; i < IR_COUNT(cores) && !strchr(name, ' '); i++)
        if (strstr(cores[i].names, ir_format(context, " %s ", name))) return &cores[i];
    return NULL;
}

const char *kernel_core_names(ir_context *context) {
    ir_buffer names = {.context = context};
    for (int i = 0; i < IR_COUNT(cores); i++) ir_buffer_printf(&names, "\n   %s", cores[i].names);
    return ir_buffer_text(&names);
}
