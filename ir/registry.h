/* What a context remembers about operators. Private to ir/op.c, ir/build.c and ir/broadcast.c. */
#pragma once

#include "ir/base/map.h"
#include "ir/op.h"

struct ir_op_registry {
    ir_map by_name;
    IR_LIST(const char *) names;
    ir_map foreign;      /* the latest foreign operator of each name */
    ir_map requirements; /* the latest Require node for each size that must not be negative */
    ir_map broadcasts;   /* what stands for each size that is a broadcast */
};

struct ir_op_registry *ir_registry(ir_context *context);
