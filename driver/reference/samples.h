/* A user's data, matched to a model's inputs and checked against them. */
#pragma once

#include "frontend/arrays.h"
#include "ir/model.h"

/* The array for the port at this position: the one of its name, else the one in its position, else, where the model has
 * only this port to fill and the sample only one array for it, that. NULL if there is none. */
const frontend_array *driver_find_array(frontend_arrays arrays, const ir_port *port, int position, int port_count,
                                        bool is_output);

/* The array in the port's type. Fails if that would change more than a float's precision. */
ir_tensor driver_convert_array(ir_context *context, const frontend_array *array, const ir_port *port, ir_dtype dtype);
/* Settles the sizes that are still negative, where a dimension such as `past + 1` has only one of them. */
void driver_solve_sizes(const ir_type *type, const ir_tensor *tensor, int64_t *sizes);

/* The samples at a path. An array may hold many, along a first axis of its own or along the batch. */
typedef struct driver_samples driver_samples;

/* Looks at them all. Fails, naming the file, if an input is missing, has a shape that the model was not compiled for,
 * or holds a NaN. A state that is missing is as after a reset. The model's inputs must have their types. */
driver_samples *driver_open_samples(const ir_model *model, const char *path);
int driver_sample_count(const driver_samples *samples);
const char *driver_sample_path(const driver_samples *samples, int index);
/* A tensor for each input, which can be given back with ir_tensor_release. */
ir_tensor *driver_read_sample(driver_samples *samples, int index);
