/* --state. */
#pragma once

#include "driver/compile.h"

/* Pairs the ports of a model that is only being looked at, as a compilation with these options would. */
void driver_pair_ports(ir_model *model, const driver_options *options);
