/* A Caffe network as foreign nodes. A layer of type T is the operator caffe.T, which rules/caffe/ or the user defines.
 * Its inputs are its bottoms and then its weights. */
#include "frontend/caffe/inputs.h"
#include "frontend/caffe/settings.h"
#include "frontend/caffe/weights.h"
#include "ir/op.h"

typedef struct {
    ir_context *context;
    ir_model *model;
    caffe_weights weights;
    ir_map blobs;    /* each name's latest value */
    ir_map operands; /* the names that some operator reads */
    ir_map silenced; /* for a name, the value that a Silence layer keeps from being an output */
    caffe_values results;
} caffe_reader;

static void add_input(caffe_reader *reader, const caffe_input *input) {
    const char *name = input->port.name;
    if (ir_map_get(&reader->blobs, name)) prototxt_fail(reader->context, input->field, "\"%s\" is defined twice", name);
    ir_map_set(&reader->blobs, name, ir_graph_add_input(reader->model->graph, name, &(ir_type){0}));
    IR_PUSH(reader->context, reader->model->inputs, input->port);
}

static void add_inputs(caffe_reader *reader, caffe_inputs inputs) {
    for (int i = 0; i < inputs.count; i++) add_input(reader, &inputs.items[i]);
}

/* Labels, which only losses read, are left out. */
static void add_data_inputs(caffe_reader *reader, const caffe_layer *layer) {
    caffe_inputs inputs = caffe_layer_inputs(reader->context, layer);
    bool transforms = prototxt_all(reader->context, layer->block, "transform_param").count > 0;
    for (int i = 0; i < inputs.count; i++) {
        const char *name = inputs.items[i].port.name;
        if (!ir_map_get(&reader->operands, name)) continue;
        add_input(reader, &inputs.items[i]);
        ir_note(reader->context, "the input \"%s\" takes the place of layer \"%s\" (%s)%s", name, layer->name,
                layer->type, transforms && i == 0 ? "; the caller must apply its transform_param" : "");
    }
}

static ir_value *read_bottom(caffe_reader *reader, const prototxt_field *bottom) {
    ir_context *context = reader->context;
    const char *name = prototxt_string(context, bottom);
    ir_value *value = ir_map_get(&reader->blobs, name);
    if (value) return value;
    ir_suggestion nearest = {.wrong = name};
    for (int i = 0; i < reader->model->inputs.count; i++) ir_consider(&nearest, reader->model->inputs.items[i].name);
    for (int i = 0; i < reader->results.count; i++)
        if (reader->results.items[i]->name) ir_consider(&nearest, reader->results.items[i]->name);
    prototxt_fail(context, bottom, "no input or earlier layer gives \"%s\"%s", name,
                  ir_suggestion_text(context, &nearest));
}

/* A layer that works in place takes the name over from the value that it reads. */
static void name_top(caffe_reader *reader, ir_value *value, const prototxt_field *top) {
    value->name = prototxt_string(reader->context, top);
    ir_value *earlier = ir_map_get(&reader->blobs, value->name);
    if (earlier && earlier->producer) earlier->name = NULL;
    ir_map_set(&reader->blobs, value->name, value);
    IR_PUSH(reader->context, reader->results, value);
}

static void add_node(caffe_reader *reader, const caffe_layer *layer) {
    ir_context *context = reader->context;
    if (!layer->tops.count) prototxt_fail(context, layer->block, "this layer has no top");
    const ir_op *definition = layer->definition;
    int least = definition ? ir_input_arity(definition).least : 0;
    caffe_values inputs = {0};
    for (int i = 0; i < layer->bottoms.count; i++)
        IR_PUSH(context, inputs, read_bottom(reader, layer->bottoms.items[i]));
    caffe_append_weights(&reader->weights, layer, inputs.count < least, &inputs);
    const char *op_name = definition ? definition->name : ir_format(context, CAFFE_DOMAIN "%s", layer->type);
    ir_node *node =
        ir_node_create(context, ir_op_foreign(context, op_name, 0), inputs.count, inputs.items, layer->tops.count);
    node->origin = (ir_origin){layer->name, layer->type};
    if (definition) caffe_read_settings(context, layer, node);
    if (inputs.count < least)
        prototxt_fail(context, layer->block, "layer \"%s\" (%s) lacks the bottom or weights \"%s\": %s", layer->name,
                      layer->type, ir_input_name(context, definition, inputs.count),
                      caffe_missing_weights_text(&reader->weights.file, layer->name));
    for (int i = 0; i < layer->tops.count; i++) name_top(reader, node->outputs[i], layer->tops.items[i]);
    ir_node_insert(node, reader->model->graph->sink);
    reader->model->source_node_count++;
}

static void silence(caffe_reader *reader, prototxt_fields bottoms) {
    for (int i = 0; i < bottoms.count; i++) {
        const char *name = prototxt_string(reader->context, bottoms.items[i]);
        ir_map_set(&reader->silenced, name, ir_map_get(&reader->blobs, name));
    }
}

static void add_layer(caffe_reader *reader, const caffe_layer *layer) {
    switch (layer->role) {
    case CAFFE_OPERATOR: add_node(reader, layer); break;
    case CAFFE_INPUT: add_inputs(reader, caffe_layer_inputs(reader->context, layer)); break;
    case CAFFE_DATA: add_data_inputs(reader, layer); break;
    case CAFFE_SILENCE: silence(reader, layer->bottoms); break;
    case CAFFE_REPORT: ir_note(reader->context, "leaving out layer \"%s\" (%s)", layer->name, layer->type); break;
    }
}

static ir_map operands_of(ir_context *context, caffe_layers layers) {
    ir_map operands = {.context = context};
    for (int i = 0; i < layers.count; i++) {
        caffe_layer *layer = &layers.items[i];
        for (int j = 0; layer->role == CAFFE_OPERATOR && j < layer->bottoms.count; j++)
            ir_map_set(&operands, prototxt_string(context, layer->bottoms.items[j]), layer);
    }
    return operands;
}

/* The outputs are the tops that no layer reads, in the order of their layers. */
static void choose_outputs(caffe_reader *reader) {
    caffe_values outputs = {0};
    for (int i = 0; i < reader->results.count; i++) {
        ir_value *value = reader->results.items[i];
        if (value->uses || !value->name || ir_map_get(&reader->silenced, value->name) == value) continue;
        IR_PUSH(reader->context, outputs, value);
        IR_PUSH(reader->context, reader->model->outputs, (ir_port){value->name, .rank = -1});
    }
    ir_graph_set_outputs(reader->model->graph, outputs.count, outputs.items);
}

static void read_network(ir_model *model, const frontend_source *source) {
    static const char *const net_fields[] = {"name",  "input",  "input_shape", "input_dim",
                                             "layer", "layers", "state",       NULL};
    ir_context *context = model->context;
    if (!prototxt_recognises(source->bytes))
        ir_fail(context, "the file holds a Caffe network's weights, but not all its settings\n"
                         "  give aotc the deploy prototxt, and name this file with --model-weights");
    const prototxt_field *net = prototxt_parse(context, source->bytes);
    PROTOTXT_EACH(field, net) {
        if (!caffe_is_beside_the_point(field)) prototxt_check_field(context, field, "a Caffe network", net_fields);
    }
    caffe_layers layers = caffe_running_layers(context, net, source);
    caffe_reader reader = {context,
                           model,
                           .weights = {caffe_read_model_file(model, source), .shared = {.context = context}},
                           .blobs = {.context = context},
                           .operands = operands_of(context, layers),
                           .silenced = {.context = context}};
    model->graph = ir_graph_create(context);
    add_inputs(&reader, caffe_net_inputs(context, net));
    for (int i = 0; i < layers.count; i++) add_layer(&reader, &layers.items[i]);
    if (!source->output_count) choose_outputs(&reader);
}

static bool recognises(frontend_bytes bytes) {
    return !frontend_is_json(bytes) && (prototxt_recognises(bytes) || caffe_is_model_file(bytes));
}

const frontend_format caffe_format = {recognises, .read = read_network};
