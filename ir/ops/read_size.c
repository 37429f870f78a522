/* The operator that turns a number in the data into a size: the length of its result. */
#include "runtime_min/ops/read_size.h"

#include "ir/ops/library.h"

static void infer_read_size(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, IR_INTEGER_TYPES);
    int64_t index = ir_int(node, "index");
    if (index < 0 || index >= size_low(ir_type_count(ir_input_type(node, 0))))
        ir_node_fail(builder->context, node, "index lies outside the input");
    node->outputs[0]->type = (ir_type){IR_BOOL, 1, {ir_size_from_data(builder, "computed", ir_int(node, "most"))}};
}

const ir_op ir_read_size_ops[] = {
    {"aotc.ReadSize", "x",
     IR_ATTRIBUTES({"index", IR_INT, .number = 0}, {"most", IR_INT, .required = true}, {"clamps", IR_INT, .number = 0}),
     .infer = infer_read_size, IR_LIBRARY(rt_read_size, NULL)},
    {0},
};
