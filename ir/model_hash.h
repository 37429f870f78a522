/* A model's identity. */
#pragma once

#include "ir/model.h"

/* Of the ports' names and types, the nodes and the weights, and of nothing that only a file's encoding decides. */
uint64_t ir_model_hash(const ir_model *model);
