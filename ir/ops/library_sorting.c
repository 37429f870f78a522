/* The library operators that rank elements. */
#include "ir/ops/library.h"
#include "runtime_min/ops/sorting.h"

/* A k that is only known at run time gives a size that depends on the data. */
static void infer_top_k(ir_builder *builder, ir_node *node) {
    ir_type type = *ir_input_type(node, 0);
    int axis = ir_infer_axis(builder, node, "axis", type.rank);
    ir_check_scalar(builder, node, 1, IR_INDEX_TYPES);
    if (ir_is_known(ir_input(node, 1))) {
        ir_size k = ir_known_size(ir_input(node, 1), 0);
        if (!ir_require_at_least(builder, k, size_of(0)) || !ir_require_at_least(builder, type.dims[axis], k))
            ir_node_fail(builder->context, node, "cannot take %s elements from axis %d of %s",
                         size_text(builder->context, k), axis, ir_type_text(builder->context, &type));
        type.dims[axis] = k;
    } else {
        type.dims[axis] = ir_size_from_data(builder, "k", size_high(type.dims[axis]));
    }
    node->outputs[0]->type = type;
    type.dtype = IR_INT64;
    node->outputs[1]->type = type;
}

static int64_t top_k_scratch(const ir_node *node) {
    return ir_scratch_for(node->outputs[0]->type.dims[ir_int(node, "axis")], sizeof(rt_entry));
}

static void infer_unique(ir_builder *builder, ir_node *node) {
    ir_type type = *ir_input_type(node, 0);
    int axis = ir_infer_axis(builder, node, "axis", type.rank);
    node->outputs[2]->type = (ir_type){IR_INT64, 1, {type.dims[axis]}};
    type.dims[axis] = ir_size_from_data(builder, "unique", size_high(type.dims[axis]));
    node->outputs[0]->type = type;
    node->outputs[1]->type = node->outputs[3]->type = (ir_type){IR_INT64, 1, {type.dims[axis]}};
}

static int64_t unique_scratch(const ir_node *node) {
    return ir_scratch_for(node->outputs[2]->type.dims[0], sizeof(rt_entry));
}

static void infer_suppression(ir_builder *builder, ir_node *node) {
    const ir_type *boxes = ir_input_type(node, 0), *scores = ir_input_type(node, 1);
    for (int i = 0; i < 2; i++) {
        ir_check_dtype(builder, node, i, 1 << IR_FLOAT32);
        ir_check_rank(builder, node, i, 3, 3);
        ir_check_scalar(builder, node, 3 + i, 1 << IR_FLOAT32);
    }
    ir_check_scalar(builder, node, 2, IR_INDEX_TYPES);
    ir_unify(builder, node, boxes->dims[0], scores->dims[0], "the batch sizes");
    ir_unify(builder, node, boxes->dims[1], scores->dims[2], "the counts of boxes and of scores");
    ir_unify(builder, node, boxes->dims[2], size_of(4), "the numbers in a box");
    const ir_value *limit = ir_input(node, 2);
    ir_size each = limit ? scores->dims[2] : size_of(0);
    if (limit && ir_is_known(limit)) each = size_min(each, ir_known_size(limit, 0));
    ir_size kept = ir_size_from_data(builder, "selected", size_high(size_multiply(ir_type_span(scores, 0, 2), each)));
    node->outputs[0]->type = (ir_type){IR_INT64, 2, {kept, size_of(3)}};
}

static int64_t suppression_scratch(const ir_node *node) {
    return ir_scratch_for(ir_input_type(node, 1)->dims[2], sizeof(rt_entry) + sizeof(rt_kept_box));
}

const ir_op ir_library_sorting_ops[] = {
    {.name = "TopK",
     .inputs = "x k",
     .outputs = "values indices",
     .attributes = IR_ATTRIBUTES({"axis", IR_INT, .number = -1}, {"largest", IR_INT, .number = 1},
                                 {"sorted", IR_INT, .number = 1}),
     .infer = infer_top_k,
     IR_LIBRARY(rt_top_k, top_k_scratch)},
    {.name = "aotc.Unique",
     .inputs = "x",
     .outputs = "values indices inverse counts",
     .attributes = IR_ATTRIBUTES({"axis", IR_INT, .number = 0}, {"sorted", IR_INT, .number = 1}),
     .infer = infer_unique,
     IR_LIBRARY(rt_unique, unique_scratch)},
    {.name = "NonMaxSuppression",
     .inputs = "boxes scores limit? iou_threshold? score_threshold?",
     .attributes = IR_ATTRIBUTES({"center_point_box", IR_INT, .number = 0}),
     .infer = infer_suppression,
     IR_LIBRARY(rt_non_max_suppression, suppression_scratch)},
    {0},
};
