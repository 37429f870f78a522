/* Giving a model's inputs their types, from its declarations and the options. */
#pragma once

#include "driver/compile.h"

/* Types the inputs, and replaces those that the options make constant. Returns the dimensions that the options fix.
 * `trial`, unless NULL, holds another size for each of those. */
driver_choices driver_type_inputs(ir_model *model, const driver_options *options, const int64_t *trial);

/* The part of that which follows --shape and --dim. `implied` holds the shapes that constant values bring along. */
driver_choices driver_size_inputs(ir_model *model, const driver_options *options, driver_settings implied,
                                  const int64_t *trial);

/* The index of the input that a flag names, or -1 for one that --output has dropped. Fails if there is neither. */
int driver_find_input(const ir_model *model, const char *flag, const char *name);
