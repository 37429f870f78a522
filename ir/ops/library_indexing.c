/* The library operators that move or combine elements by position. */
#include "ir/ops/library.h"
#include "runtime_min/ops/indexing.h"

static void check_indices_fit(ir_builder *builder, ir_node *node) {
    const ir_type *data = ir_input_type(node, 0), *indices = ir_input_type(node, 1);
    ir_check_dtype(builder, node, 1, IR_INDEX_TYPES);
    ir_check_rank(builder, node, 1, data->rank, data->rank);
    int axis = ir_infer_axis(builder, node, "axis", data->rank);
    for (int i = 0; i < data->rank; i++)
        if (i != axis && !ir_require_at_least(builder, data->dims[i], indices->dims[i]))
            ir_node_fail(builder->context, node, "the indices, %s, are larger than the data, %s, on axis %d",
                         ir_type_text(builder->context, indices), ir_type_text(builder->context, data), i);
}

static void infer_gather_elements(ir_builder *builder, ir_node *node) {
    check_indices_fit(builder, node);
    node->outputs[0]->type = *ir_input_type(node, 1);
    node->outputs[0]->type.dtype = ir_input_type(node, 0)->dtype;
}

/* Checks a scatter's updates against the shape that the same gather would give. */
static void infer_scatter(ir_builder *builder, ir_node *node, const ir_type *gathered) {
    ir_check_choice(builder->context, node, "reduction", IR_CHOICES("none", "add", "mul", "max", "min"));
    ir_check_same_dtype(builder, node, 2, 0);
    ir_check_rank(builder, node, 2, gathered->rank, gathered->rank);
    for (int i = 0; i < gathered->rank; i++)
        ir_unify(builder, node, gathered->dims[i], ir_input_type(node, 2)->dims[i], "the places and the updates");
    node->outputs[0]->type = *ir_input_type(node, 0);
}

static void infer_scatter_elements(ir_builder *builder, ir_node *node) {
    check_indices_fit(builder, node);
    infer_scatter(builder, node, ir_input_type(node, 1));
}

/* The type of the slices that tuples of indices pick, after `batch_rank` shared axes. */
static ir_type gathered_slices(ir_builder *builder, ir_node *node, int64_t batch_rank) {
    const ir_type *data = ir_input_type(node, 0);
    ir_check_dtype(builder, node, 1, IR_INDEX_TYPES);
    ir_check_rank(builder, node, 1, 1, IR_MAX_RANK);
    ir_type result = *ir_input_type(node, 1);
    ir_size depth = result.dims[--result.rank];
    if (batch_rank < 0 || batch_rank > result.rank || !size_is_constant(depth) ||
        depth.constant > data->rank - batch_rank)
        ir_node_fail(builder->context, node, "the indices, %s, do not fit the data, %s, with %lld batch axes",
                     ir_type_text(builder->context, ir_input_type(node, 1)), ir_type_text(builder->context, data),
                     (long long)batch_rank);
    for (int i = 0; i < batch_rank; i++)
        result.dims[i] = ir_unify(builder, node, data->dims[i], result.dims[i], "the batch sizes");
    int first = (int)(batch_rank + depth.constant);
    ir_check_result_rank(builder, node, result.rank + data->rank - first);
    for (int i = first; i < data->rank; i++) result.dims[result.rank++] = data->dims[i];
    for (int i = result.rank; i < IR_MAX_RANK; i++) result.dims[i] = size_of(0);
    result.dtype = data->dtype;
    return result;
}

static void infer_gather_nd(ir_builder *builder, ir_node *node) {
    node->outputs[0]->type = gathered_slices(builder, node, ir_int(node, "batch_dims"));
}

static void infer_scatter_nd(ir_builder *builder, ir_node *node) {
    ir_type gathered = gathered_slices(builder, node, 0);
    infer_scatter(builder, node, &gathered);
}

static void infer_accumulate(ir_builder *builder, ir_node *node) {
    const ir_value *axis = ir_input(node, 1);
    ir_check_dtype(builder, node, 0, IR_NUMBER_TYPES);
    ir_check_scalar(builder, node, 1, IR_INDEX_TYPES);
    if (axis->data) ir_check_axis(builder, node, ir_known_size(axis, 0).constant, ir_input_type(node, 0)->rank);
    node->outputs[0]->type = *ir_input_type(node, 0);
}

static void infer_arg_extreme(ir_builder *builder, ir_node *node) {
    const ir_type *x = ir_input_type(node, 0);
    int axis = ir_infer_axis(builder, node, "axis", x->rank);
    if (!ir_require_at_least(builder, x->dims[axis], size_of(1)))
        ir_node_fail(builder->context, node, "axis %d of %s is empty", axis, ir_type_text(builder->context, x));
    ir_type result = {.dtype = IR_INT64};
    for (int i = 0; i < x->rank; i++)
        if (i != axis || ir_int(node, "keepdims")) result.dims[result.rank++] = i == axis ? size_of(1) : x->dims[i];
    node->outputs[0]->type = result;
}

static void infer_nonzero(ir_builder *builder, ir_node *node) {
    const ir_type *x = ir_input_type(node, 0);
    ir_size found = ir_size_from_data(builder, "nonzero", size_high(ir_type_count(x)));
    node->outputs[0]->type = (ir_type){IR_INT64, 2, {size_of(x->rank ? x->rank : 1), found}};
}

static void infer_bit_cast(ir_builder *builder, ir_node *node) {
    ir_type type = *ir_input_type(node, 0);
    int64_t to = ir_int(node, "to");
    if (!ir_dtype_is_supported(to) || ir_dtype_bytes((ir_dtype)to) != ir_dtype_bytes(type.dtype))
        ir_node_fail(builder->context, node, "type %lld is not a supported one of the same width as %s", (long long)to,
                     ir_dtype_name(type.dtype));
    type.dtype = (ir_dtype)to;
    node->outputs[0]->type = type;
}

static const ir_attribute_spec accumulate_attributes[] = {
    {"exclusive", IR_INT, .number = 0}, {"reverse", IR_INT, .number = 0}, {0}};

static const ir_attribute_spec arg_attributes[] = {
    {"axis", IR_INT, .number = 0}, {"keepdims", IR_INT, .number = 1}, {"select_last_index", IR_INT, .number = 0}, {0}};

const ir_op ir_library_indexing_ops[] = {
    {.name = "GatherElements",
     .inputs = "data indices",
     .attributes = IR_ATTRIBUTES({"axis", IR_INT, .number = 0}),
     .infer = infer_gather_elements,
     IR_LIBRARY(rt_gather_elements, NULL)},
    {.name = "ScatterElements",
     .inputs = "data indices updates",
     .attributes = IR_ATTRIBUTES({"axis", IR_INT, .number = 0}, {"reduction", IR_STRING, .text = "none"}),
     .infer = infer_scatter_elements,
     IR_LIBRARY(rt_scatter_elements, NULL)},
    {.name = "GatherND",
     .inputs = "data indices",
     .attributes = IR_ATTRIBUTES({"batch_dims", IR_INT, .number = 0}),
     .infer = infer_gather_nd,
     IR_LIBRARY(rt_gather_nd, NULL)},
    {.name = "ScatterND",
     .inputs = "data indices updates",
     .attributes = IR_ATTRIBUTES({"reduction", IR_STRING, .text = "none"}),
     .infer = infer_scatter_nd,
     IR_LIBRARY(rt_scatter_nd, NULL)},
    {.name = "CumSum",
     .inputs = "x axis",
     .attributes = accumulate_attributes,
     .infer = infer_accumulate,
     IR_LIBRARY(rt_cumulative_sum, NULL)},
    {.name = "CumProd",
     .inputs = "x axis",
     .attributes = accumulate_attributes,
     .infer = infer_accumulate,
     IR_LIBRARY(rt_cumulative_product, NULL)},
    {.name = "ArgMax",
     .inputs = "x",
     .attributes = arg_attributes,
     .infer = infer_arg_extreme,
     IR_LIBRARY(rt_arg_max, NULL)},
    {.name = "ArgMin",
     .inputs = "x",
     .attributes = arg_attributes,
     .infer = infer_arg_extreme,
     IR_LIBRARY(rt_arg_min, NULL)},
    {.name = "NonZero", .inputs = "x", .infer = infer_nonzero, IR_LIBRARY(rt_nonzero, NULL)},
    {.name = "BitCast",
     .inputs = "x",
     .attributes = IR_ATTRIBUTES({"to", IR_INT, .required = true}),
     .infer = infer_bit_cast,
     IR_LIBRARY(rt_bit_cast, NULL)},
    {0},
};
