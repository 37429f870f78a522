/* --arithmetic. */
#include "driver/options/feature.h"

static void configure(driver_run *run, void *settings) {
    run->kernels.arithmetic = *(const kernel_arithmetic *)settings;
    run->kernels.keeps_floats = run->kernels.arithmetic == ARITHMETIC_FLOAT32;
}

static const driver_flag flags[] = {
    {"--arithmetic", "f32|f16|int8", driver_read_choice, 0, "leave to compute with fewer bits, for speed", "Code"},
    {0},
};

const driver_feature arithmetic_feature = {
    .flags = flags, .settings_size = sizeof(kernel_arithmetic), .configure = configure};
