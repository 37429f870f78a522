/* The .nam files of Neural Amp Modeler. A model is always a stream, from "x" to "y", whose time is "n". */
#include <inttypes.h>

#include "frontend/frontend.h"
#include "frontend/nam/reader.h"
#include "ir/base/strings.h"

enum { LONGEST_WARM_UP = 1 << 18, HIGHEST_RATE = 384000 };

static void check_version(nam_field field) {
    const char *version = nam_text(field);
    if (!ir_starts_with(version, "0.5.") && !ir_starts_with(version, "0.6.") && !ir_starts_with(version, "0.7."))
        nam_fail(field, "is \"%s\", and aotc reads NAM's versions 0.5 to 0.7\n  export the model again", version);
}

/* A container's models go from the lightest to the best, which is the one that the player starts with. */
static nam_field best_of(nam_field container) {
    nam_field models = nam_member(container, "submodels");
    int count = nam_count(models);
    if (count > 1) ir_note(container.context, "taking the last and largest of the %d models in %s", count, models.path);
    return nam_member(nam_item(models, count - 1), "model");
}

static void read_rate(ir_model *model, nam_field field) {
    double rate = nam_number(field, 0);
    if (rate > HIGHEST_RATE) nam_fail(field, "is over the limit of %d", HIGHEST_RATE);
    if (rate > 0 && model->stream.sample_rate == 0) model->stream.sample_rate = rate;
}

nam_signal nam_model(ir_model *model, nam_field file, nam_signal x) {
    nam_field architecture = nam_member(file, "architecture"), config = nam_member(file, "config");
    const char *name = nam_text(architecture);
    check_version(nam_member(file, "version"));
    read_rate(model, nam_member(file, "sample_rate"));
    if (strcmp(name, "SlimmableContainer") == 0) return nam_model(model, best_of(config), x);
    if (strcmp(name, "WaveNet") != 0 && strcmp(name, "LSTM") != 0)
        nam_fail(architecture, "is \"%s\", and aotc reads only WaveNet, LSTM and SlimmableContainer", name);
    nam_reader reader = {model->context, model, nam_member(file, "weights"), .place = config.path};
    nam_signal y = (strcmp(name, "LSTM") == 0 ? nam_lstm : nam_wavenet)(&reader, config, x);
    if (reader.taken != nam_count(reader.weights))
        nam_fail(reader.weights, "has %d numbers, but the config needs %" PRId64, nam_count(reader.weights),
                 reader.taken);
    return y;
}

static ir_port port_of(const char *name, int64_t channels) {
    return (ir_port){name, IR_FLOAT32, 3, .dims = {{.size = 1}, {.size = channels}, {-1, "n"}}};
}

static void read_file(ir_model *model, const frontend_source *source) {
    ir_context *context = model->context;
    if (source->weights_path) ir_fail_usage(context, "--model-weights: a .nam file holds its own weights");
    nam_field file = nam_parse(context, source->bytes);
    if (!nam_member(file, "architecture").json)
        ir_fail(context, "the file is JSON, but no model of Neural Amp Modeler: it has no \"architecture\"\n"
                         "  give aotc an .onnx, .tflite, .prototxt or .nam file");
    model->graph = ir_graph_create(context);
    model->stream.name = "n";
    int64_t channels = nam_size(nam_member(nam_member(file, "config"), "in_channels"), 1);
    ir_value *input = ir_graph_add_input(model->graph, "x", &(ir_type){0});
    ir_node *pad = nam_node(&(nam_reader){context, model, .place = "warm-up"}, "Pad", 2, (ir_value *[]){input, NULL});
    nam_signal y = nam_model(model, file, (nam_signal){pad->outputs[0], channels, 0});
    if (y.lost > LONGEST_WARM_UP)
        ir_fail(context, "the model looks back %" PRId64 " samples, over the limit of %d", y.lost, LONGEST_WARM_UP);
    ir_node_set_input(pad, 1, ir_int_vector(context, 6, (int64_t[]){0, 0, y.lost, 0, 0, 0}));
    y.value->name = "y";
    ir_graph_set_outputs(model->graph, 1, &y.value);
    IR_PUSH(context, model->inputs, port_of("x", channels));
    IR_PUSH(context, model->outputs, port_of("y", y.channels));
}

const frontend_format nam_format = {frontend_is_json, .read = read_file};
