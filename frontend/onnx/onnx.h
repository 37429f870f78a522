/* The ONNX reader. */
#pragma once

#include "frontend/frontend.h"

/* Fills in the model's graph, ports, functions and count of nodes. */
void onnx_read(ir_model *model, const frontend_source *source);
