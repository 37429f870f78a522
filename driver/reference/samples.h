/* A user's data, matched to a model's inputs and checked against them. */
#pragma once

#include "frontend/arrays.h"
#include "ir/model.h"

/* The array for the port at this position: the one of its name, else the one in its position, else, where the model has
 * only this port and the sample only one array for it, that. NULL if there is none. */
const frontend_array *driver_find_array(frontend_arrays arrays, const ir_port *port, int position, int port_count,
                                        bool is_output);

/* A tensor for each input of a model whose inputs have their types. Fails, naming the file, if one is missing, has
 * another type or a shape that the model was not compiled for, or holds a NaN. Can be given back with
 * ir_tensor_release. */
ir_tensor *driver_read_sample(const ir_model *model, const char *path);
