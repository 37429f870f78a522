/* --profile: counters for each kernel, in the user's own program. */
#pragma once

#include "driver/options/feature.h"

extern const driver_feature driver_profile_feature;
