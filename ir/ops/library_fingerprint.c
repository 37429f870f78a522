/* The hash behind TensorFlow Lite's LSH_PROJECTION. */
#include "ir/ops/library.h"
#include "runtime_min/ops/fingerprint.h"

static void infer_fingerprint(ir_builder *builder, ir_node *node) {
    enum { LONGEST_ROW = RT_LONGEST_KEY - sizeof(float) };
    ir_check_dtype(builder, node, 0, 1 << IR_FLOAT32);
    ir_check_rank(builder, node, 0, 1, 1);
    ir_check_rank(builder, node, 1, 1, IR_MAX_RANK);
    const ir_type *x = ir_input_type(node, 1);
    if (size_high(ir_type_span(x, 1, x->rank)) > LONGEST_ROW / ir_dtype_bytes(x->dtype))
        ir_node_fail(builder->context, node, "cannot hash rows of over %d bytes, as those of %s are", LONGEST_ROW,
                     ir_type_text(builder->context, x));
    node->outputs[0]->type = (ir_type){IR_INT64, 2, {ir_input_type(node, 0)->dims[0], x->dims[0]}};
}

const ir_op ir_library_fingerprint_ops[] = {
    {.name = "aotc.Fingerprint", .inputs = "seeds x", .infer = infer_fingerprint, IR_LIBRARY(rt_fingerprint, NULL)},
    {0},
};
