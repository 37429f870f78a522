#include "driver/options/feature.h"

#define ENTRY(name) extern const driver_feature name;
#include "registries/features.inc"
#undef ENTRY

static const driver_feature *const features[] = {
#define ENTRY(name) &(name),
#include "registries/features.inc"
#undef ENTRY
    NULL,
};

const driver_feature *driver_feature_at(int index) {
    return features[index];
}

void *driver_feature_settings(ir_context *context, driver_options *options, const driver_feature *feature) {
    if (!options->feature_settings) options->feature_settings = IR_NEW_ARRAY(context, void *, IR_COUNT(features));
    int index = 0;
    while (features[index] && features[index] != feature) index++;
    if (!options->feature_settings[index])
        options->feature_settings[index] = ir_allocate(context, 1, feature->settings_size);
    return options->feature_settings[index];
}
