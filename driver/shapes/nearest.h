/* After a shape conflict: the search for the nearest sizes at which there is none. */
#pragma once

#include "driver/shapes/inputs.h"

/* Whether the model can be typed with these sizes in place of the choices. */
typedef bool driver_trial(void *user, const int64_t *sizes);

/* Lines to end the error with, or "" if nothing was found in a few seconds. */
const char *driver_nearest_sizes(ir_context *context, driver_choices choices, driver_trial *works, void *user);
