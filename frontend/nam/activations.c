/* NAM's activations. A file gives one as a name, or as an object with a `type` and its parameters. */
#include "frontend/nam/reader.h"
#include "ir/base/suggest.h"

#define USUAL_SLOPE 0.01

static double parameter(nam_field settings, const char *name, double usual) {
    return nam_number(nam_member(settings, name), usual);
}

static nam_signal clip(nam_reader *self, nam_signal x, double low, double high) {
    ir_value *inputs[] = {x.value, ir_scalar(self->context, IR_FLOAT32, low),
                          ir_scalar(self->context, IR_FLOAT32, high)};
    x.value = nam_node(self, "Clip", IR_COUNT(inputs), inputs)->outputs[0];
    return x;
}

static nam_signal hard_tanh(nam_reader *self, nam_field settings, nam_signal x) {
    (void)settings;
    return clip(self, x, -1, 1);
}

static nam_signal silu(nam_reader *self, nam_field settings, nam_signal x) {
    (void)settings;
    return nam_binary(self, "Mul", x, nam_unary(self, "Sigmoid", x));
}

static nam_signal leaky_relu(nam_reader *self, nam_field settings, nam_signal x) {
    double slope = parameter(settings, "negative_slope", USUAL_SLOPE);
    x = nam_unary(self, "LeakyRelu", x);
    ir_set_attribute(self->context, x.value->producer, ir_float_attribute(self->context, "alpha", slope));
    return x;
}

static nam_signal prelu(nam_reader *self, nam_field settings, nam_signal x) {
    nam_field list = nam_member(settings, "negative_slopes");
    if (!list.json || nam_member(settings, "negative_slope").json) return leaky_relu(self, settings, x);
    int64_t count = nam_count(list);
    if (count != 1 && count != x.channels) nam_fail(list, "must have one number, or one for each channel");
    ir_value *slopes = nam_tensor(self, nam_floats(list, 0, count), 2, (int64_t[]){count, 1});
    return nam_binary(self, "PRelu", x, (nam_signal){slopes, x.channels, x.lost});
}

static nam_signal leaky_hard_tanh(nam_reader *self, nam_field settings, nam_signal x) {
    nam_signal inside = clip(self, x, parameter(settings, "min_val", -1), parameter(settings, "max_val", 1));
    nam_signal beyond = nam_binary(self, "Sub", x, inside);
    nam_signal below = nam_with_number(self, "Min", beyond, 0), above = nam_with_number(self, "Max", beyond, 0);
    below = nam_with_number(self, "Mul", below, parameter(settings, "min_slope", USUAL_SLOPE));
    above = nam_with_number(self, "Mul", above, parameter(settings, "max_slope", USUAL_SLOPE));
    return nam_binary(self, "Add", inside, nam_binary(self, "Add", below, above));
}

static nam_signal line(nam_reader *self, nam_signal x, double slope, double offset) {
    return nam_with_number(self, "Add", nam_with_number(self, "Mul", x, slope), offset);
}

/* A model that names this quotient was trained with it, so tanh cannot stand in. */
static nam_signal fast_tanh(nam_reader *self, nam_field settings, nam_signal x) {
    (void)settings;
    const double a = 2.45550750702956, b = 0.893229853513558, c = 0.821226666969744, d = 2.44506634652299,
                 e = 0.814642734961073;
    nam_signal size = nam_unary(self, "Abs", x), square = nam_binary(self, "Mul", x, x);
    nam_signal top = nam_binary(self, "Mul", line(self, size, c, b), square);
    top = nam_binary(self, "Add", top, line(self, size, a, a));
    nam_signal bottom = nam_binary(self, "Mul", line(self, size, e, 1), size);
    bottom = nam_binary(self, "Mul", nam_with_number(self, "Add", square, d), bottom);
    top = nam_binary(self, "Mul", x, top);
    return nam_binary(self, "Div", top, nam_with_number(self, "Add", bottom, d));
}

static const struct {
    const char *name, *op;
    nam_signal (*apply)(nam_reader *self, nam_field settings, nam_signal x);
} activations[] = {
    {"Tanh", .op = "Tanh"},
    {"ReLU", .op = "Relu"},
    {"Sigmoid", .op = "Sigmoid"},
    {"Softsign", .op = "Softsign"},
    {"Hardswish", .op = "HardSwish"},
    {"Hardtanh", .apply = hard_tanh},
    {"Fasttanh", .apply = fast_tanh},
    {"SiLU", .apply = silu},
    {"LeakyReLU", .apply = leaky_relu},
    {"PReLU", .apply = prelu},
    {"LeakyHardtanh", .apply = leaky_hard_tanh},
    {"LeakyHardTanh", .apply = leaky_hard_tanh},
};

nam_signal nam_activate(nam_reader *self, nam_field activation, nam_signal x) {
    bool has_settings = json_is_object(activation.json);
    nam_field settings = {self->context, has_settings ? activation.json : NULL, activation.path};
    ir_suggestion nearest = {.wrong = nam_text(has_settings ? nam_member(activation, "type") : activation)};
    for (int i = 0; i < IR_COUNT(activations); i++) {
        if (strcmp(activations[i].name, nearest.wrong) == 0)
            return activations[i].op ? nam_unary(self, activations[i].op, x) : activations[i].apply(self, settings, x);
        ir_consider(&nearest, activations[i].name);
    }
    nam_fail(activation, "is \"%s\", which aotc does not know%s", nearest.wrong,
             ir_suggestion_text(self->context, &nearest));
}
