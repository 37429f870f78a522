/* A model's inputs and outputs, as flags name them and messages show them. */
#pragma once

#include "ir/model.h"

/* The index of the port, or -1. */
int driver_input_named(const ir_model *model, const char *name);
int driver_output_named(const ir_model *model, const char *name);
/* The dimensions that the file declares, as in "batch,3,?". */
const char *driver_declared_shape(ir_context *context, const ir_port *port);
