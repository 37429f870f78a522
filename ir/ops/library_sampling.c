/* The library operators that read an image at places which the data gives. */
#include "ir/ops/library.h"
#include "runtime_min/ops/sampling.h"

static void infer_grid_sample(ir_builder *builder, ir_node *node) {
    ir_type type = *ir_input_type(node, 0);
    const ir_type *grid = ir_input_type(node, 1);
    ir_check_choice(builder->context, node, "mode", IR_CHOICES("linear", "nearest", "cubic"));
    ir_check_choice(builder->context, node, "padding_mode", IR_CHOICES("zeros", "border", "reflection"));
    ir_check_dtype(builder, node, 0, IR_FLOAT_TYPES);
    ir_check_dtype(builder, node, 1, IR_FLOAT_TYPES);
    ir_check_rank(builder, node, 0, 3, IR_MAX_RANK);
    ir_check_rank(builder, node, 1, type.rank, type.rank);
    ir_unify(builder, node, grid->dims[type.rank - 1], size_of(type.rank - 2), "the coordinates and the spatial axes");
    type.dims[0] = ir_unify(builder, node, type.dims[0], grid->dims[0], "the batch sizes");
    for (int axis = 2; axis < type.rank; axis++) type.dims[axis] = grid->dims[axis - 1];
    node->outputs[0]->type = type;
}

static void infer_channels_last_sample(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, 1U << IR_FLOAT32);
    infer_grid_sample(builder, node);
    ir_type *type = &node->outputs[0]->type;
    for (int axis = 1; axis < type->rank - 1; axis++) type->dims[axis] = type->dims[axis + 1];
    type->dims[type->rank - 1] = ir_input_type(node, 0)->dims[type->rank - 1];
}

static int64_t grid_sample_scratch(const ir_node *node) {
    int bits_of_taps = strcmp(ir_string(node, "mode"), "cubic") == 0 ? 2 : 1;
    return (int64_t)sizeof(rt_sample_term) * RT_GRID_RUN << bits_of_taps * (ir_input_type(node, 0)->rank - 2);
}

/* Types the result of pooling each region, a row of `numbers`, to these sizes. */
static void infer_regions(ir_builder *builder, ir_node *node, int numbers, int64_t height, int64_t width) {
    const ir_type *x = ir_input_type(node, 0), *regions = ir_input_type(node, 1);
    ir_check_dtype(builder, node, 0, IR_FLOAT_TYPES);
    ir_check_dtype(builder, node, 1, IR_FLOAT_TYPES);
    ir_check_rank(builder, node, 0, 4, 4);
    ir_check_rank(builder, node, 1, 2, 2);
    ir_unify(builder, node, regions->dims[1], size_of(numbers), "the numbers in a region");
    if (height < 1 || width < 1)
        ir_node_fail(builder->context, node, "cannot pool to %lld by %lld", (long long)height, (long long)width);
    node->outputs[0]->type = (ir_type){x->dtype, 4, {regions->dims[0], x->dims[1], size_of(height), size_of(width)}};
}

static void infer_roi_align(ir_builder *builder, ir_node *node) {
    ir_check_choice(builder->context, node, "mode", IR_CHOICES("avg", "max"));
    ir_check_choice(builder->context, node, "coordinate_transformation_mode",
                    IR_CHOICES("half_pixel", "output_half_pixel"));
    infer_regions(builder, node, 4, ir_int(node, "output_height"), ir_int(node, "output_width"));
    ir_check_dtype(builder, node, 2, IR_INDEX_TYPES);
    ir_unify(builder, node, ir_input_type(node, 1)->dims[0], ir_type_count(ir_input_type(node, 2)),
             "the counts of regions and of batch indices");
}

static void infer_channels_last_align(ir_builder *builder, ir_node *node) {
    ir_check_choice(builder->context, node, "mode", IR_CHOICES("avg"));
    ir_check_dtype(builder, node, 0, 1U << IR_FLOAT32);
    infer_roi_align(builder, node);
    node->outputs[0]->type.dims[1] = ir_input_type(node, 0)->dims[3];
}

static int64_t roi_align_scratch(const ir_node *node) {
    return ir_scratch_for(node->outputs[0]->type.dims[1], sizeof(double));
}

#define ALIGN_ATTRIBUTES                                                                                               \
    IR_ATTRIBUTES({"coordinate_transformation_mode", IR_STRING, .text = "half_pixel"},                                 \
                  {"mode", IR_STRING, .text = "avg"}, {"output_height", IR_INT, .number = 1},                          \
                  {"output_width", IR_INT, .number = 1}, {"sampling_ratio", IR_INT, .number = 0},                      \
                  {"spatial_scale", IR_FLOAT, .number = 1})

static void infer_max_roi_pool(ir_builder *builder, ir_node *node) {
    if (ir_find_attribute(node, "pooled_shape")->count != 2)
        ir_node_fail(builder->context, node, "pooled_shape must be a height and a width");
    infer_regions(builder, node, 5, ir_int_at(node, "pooled_shape", 0), ir_int_at(node, "pooled_shape", 1));
}

static const ir_attribute_spec grid_attributes[] = {{"align_corners", IR_INT, .number = 0},
                                                    {"mode", IR_STRING, .text = "linear"},
                                                    {"padding_mode", IR_STRING, .text = "zeros"},
                                                    {0}};

const ir_op ir_library_sampling_ops[] = {
    {.name = "GridSample",
     .inputs = "x grid",
     .attributes = grid_attributes,
     .infer = infer_grid_sample,
     IR_LIBRARY(rt_grid_sample, grid_sample_scratch)},
    /* The channels of x and of the result come last. */
    {.name = "aotc.GridSample",
     .inputs = "x grid",
     .attributes = grid_attributes,
     .infer = infer_channels_last_sample,
     IR_LIBRARY(rt_grid_sample_channels_last, grid_sample_scratch)},
    {.name = "RoiAlign",
     .inputs = "x regions batch_indices",
     .attributes = ALIGN_ATTRIBUTES,
     .infer = infer_roi_align,
     IR_LIBRARY(rt_roi_align, roi_align_scratch)},
    /* The channels of x come last, and those of the result first. */
    {.name = "aotc.RoiAlign",
     .inputs = "x regions batch_indices",
     .attributes = ALIGN_ATTRIBUTES,
     .infer = infer_channels_last_align,
     IR_LIBRARY(rt_roi_align_channels_last, roi_align_scratch)},
    {.name = "MaxRoiPool",
     .inputs = "x regions",
     .attributes = IR_ATTRIBUTES({"pooled_shape", IR_INTS, .required = true}, {"spatial_scale", IR_FLOAT, .number = 1}),
     .infer = infer_max_roi_pool,
     IR_LIBRARY(rt_max_roi_pool, NULL)},
    {0},
};
