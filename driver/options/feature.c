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

static int index_of(const driver_feature *feature) {
    int index = 0;
    while (features[index] && features[index] != feature) index++;
    return index;
}

void *driver_given_settings(const driver_options *options, const driver_feature *feature) {
    return options->feature_settings ? options->feature_settings[index_of(feature)] : NULL;
}

void *driver_feature_settings(ir_context *context, driver_options *options, const driver_feature *feature) {
    if (!options->feature_settings) options->feature_settings = IR_NEW_ARRAY(context, void *, IR_COUNT(features));
    int index = index_of(feature);
    if (!options->feature_settings[index])
        options->feature_settings[index] = ir_allocate(context, 1, feature->settings_size);
    return options->feature_settings[index];
}
