/* The library operators at the ends of object detectors. */
#include "ir/ops/library.h"
#include "runtime_min/ops/detection.h"

/* Checks a float32 input, unless it is omitted, and requires its first dimensions to be these. */
static void check_operand(ir_builder *builder, const ir_node *node, int input, int rank, int count,
                          const ir_size *dims) {
    ir_check_dtype(builder, node, input, 1 << IR_FLOAT32);
    ir_check_rank(builder, node, input, rank, rank);
    for (int axis = 0; axis < count && ir_input(node, input); axis++)
        ir_unify(builder, node, dims[axis], ir_input_type(node, input)->dims[axis], "the sizes of the operands");
}

/* For one image, before the limit over all classes. */
static int64_t most_detections(const ir_node *node) {
    const ir_size *dims = ir_input_type(node, 1)->dims;
    return rt_most_detections(size_high(dims[1]), ir_int(node, "across_classes") ? 1 : size_high(dims[2]),
                              ir_int(node, "top_k"), ir_int(node, "keep_top_k"));
}

static void infer_detect(ir_builder *builder, ir_node *node) {
    const ir_size *offsets = ir_input_type(node, 0)->dims, *scores = ir_input_type(node, 1)->dims;
    ir_check_choice(builder->context, node, "coding", IR_CHOICES("center_size", "corner", "corner_size", "yolo"));
    check_operand(builder, node, 1, 3, 0, NULL);
    check_operand(builder, node, 0, 4, 2, scores);
    check_operand(builder, node, 2, 2, 2, (const ir_size[]){scores[1], size_of(4)});
    check_operand(builder, node, 3, 2, 2, (const ir_size[]){scores[1], size_of(4)});
    check_operand(builder, node, 4, 3, 3, (const ir_size[]){scores[0], scores[1], size_of(4)});
    if (!size_is(offsets[2], 1)) ir_unify(builder, node, offsets[2], scores[2], "the counts of classes");
    if (size_low(offsets[3]) < 4 || !ir_input(node, 2) != !ir_input(node, 3))
        ir_node_fail(builder->context, node, "needs four offsets for each box, and variances with its priors");
    ir_size each = size_of(rt_tighter_limit(most_detections(node), ir_int(node, "keep_top_k")));
    ir_size rows = ir_size_from_data(builder, "detections", size_high(size_multiply(scores[0], each)));
    node->outputs[0]->type = (ir_type){IR_FLOAT32, 2, {rows, size_of(7)}};
    if (node->output_count > 1) node->outputs[1]->type = (ir_type){IR_INT64, 1, {rows}};
}

static int64_t detect_scratch(const ir_node *node) {
    return ir_scratch_for(ir_input_type(node, 1)->dims[1], sizeof(rt_entry) + sizeof(int64_t)) +
           ir_scratch_for(size_of(most_detections(node)), sizeof(rt_entry) + sizeof(rt_detection));
}

static void infer_soft_suppression(ir_builder *builder, ir_node *node) {
    ir_size count = ir_input_type(node, 1)->dims[0];
    check_operand(builder, node, 1, 1, 0, NULL);
    check_operand(builder, node, 0, 2, 2, (const ir_size[]){count, size_of(4)});
    for (int i = 2; i < node->input_count; i++) ir_check_scalar(builder, node, i, 1 << IR_FLOAT32);
    ir_size kept = ir_size_from_data(builder, "selected", size_high(size_min(count, size_of(ir_int(node, "limit")))));
    node->outputs[0]->type = (ir_type){IR_INT64, 1, {kept}};
    node->outputs[1]->type = (ir_type){IR_FLOAT32, 1, {kept}};
}

static int64_t soft_suppression_scratch(const ir_node *node) {
    return ir_scratch_for(ir_input_type(node, 1)->dims[0], sizeof(rt_contender));
}

static void infer_sensitive_roi_pool(ir_builder *builder, ir_node *node) {
    const ir_size *x = ir_input_type(node, 0)->dims, *regions = ir_input_type(node, 1)->dims;
    check_operand(builder, node, 0, 4, 0, NULL);
    check_operand(builder, node, 1, 2, 2, (const ir_size[]){regions[0], size_of(5)});
    ir_size side = size_of(ir_int(node, "group_size")), bins = size_multiply(side, side);
    if (side.constant < 1) ir_node_fail(builder->context, node, "group_size must be at least 1");
    ir_size depth = size_divide(x[1], bins);
    ir_unify(builder, node, x[1], size_multiply(depth, bins), "the channels and a whole number for each bin");
    node->outputs[0]->type = (ir_type){IR_FLOAT32, 4, {regions[0], depth, side, side}};
}

const ir_op ir_library_detection_ops[] = {
    {.name = "aotc.Detect",
     .inputs = "offsets scores priors? variances? refinements?",
     .outputs = "rows priors?",
     .attributes = IR_ATTRIBUTES({"coding", IR_STRING, .text = "center_size"}, {"background", IR_INT, .number = -1},
                                 {"threshold", IR_FLOAT, .number = 0}, {"overlap", IR_FLOAT, .number = 0.5},
                                 {"eta", IR_FLOAT, .number = 1}, {"top_k", IR_INT, .number = -1},
                                 {"keep_top_k", IR_INT, .number = -1}, {"keep_in_class", IR_INT, .number = -1},
                                 {"across_classes", IR_INT, .number = 0}, {"clip", IR_INT, .number = 0}),
     .infer = infer_detect,
     IR_LIBRARY(rt_detect, detect_scratch)},
    {.name = "aotc.SoftSuppression",
     .inputs = "boxes scores overlap threshold sigma",
     .outputs = "indices scores",
     .attributes = IR_ATTRIBUTES({"limit", IR_INT, .required = true}),
     .infer = infer_soft_suppression,
     IR_LIBRARY(rt_soft_suppression, soft_suppression_scratch)},
    {.name = "aotc.SensitiveRoiPool",
     .inputs = "x regions",
     .attributes = IR_ATTRIBUTES({"group_size", IR_INT, .required = true}, {"spatial_scale", IR_FLOAT, .number = 1}),
     .infer = infer_sensitive_roi_pool,
     IR_LIBRARY(rt_sensitive_roi_pool, NULL)},
    {0},
};
