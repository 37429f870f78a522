/* What exporters' names say about a decoder with a key-value cache. */
#pragma once

#include "driver/compile.h"

/* A line for an error, with a command that is known to compile the model; or "" if it is no such decoder. */
const char *driver_suggest_decoder(const ir_model *model, const driver_options *options);
