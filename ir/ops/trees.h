/* Turns trees as ai.onnx.ml lists them into the tables that runtime_min/ops/forest.h walks. */
#pragma once

#include "ir/build.h"

/* Checks the lists of an aotc.Trees node, and builds the aotc.Forest that computes the same. */
ir_value *ir_build_forest(ir_builder *builder, ir_node *trees);
