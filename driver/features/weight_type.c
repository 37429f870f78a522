/* --weight-type. */
#include "driver/options/feature.h"

static void configure(driver_run *run, void *settings) {
    run->kernels.weight_type = *(const kernel_weight_type *)settings;
}

static const driver_flag flags[] = {
    {"--weight-type", "f32|f16|bf16|int8|int4", driver_read_choice, 0,
     "store weights small, and widen them in registers", "Code"},
    {0},
};

const driver_feature weight_type_feature = {
    .flags = flags, .settings_size = sizeof(kernel_weight_type), .configure = configure};
