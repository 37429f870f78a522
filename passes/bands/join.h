/* Makes a run that has been timed part of the plan. */
#pragma once

#include "passes/bands/run.h"

/* One kernel takes the place of the run's last step, the others are left out, and the rings' buffers shrink. */
void band_join(memory_plan *plan, const band_run *run);
