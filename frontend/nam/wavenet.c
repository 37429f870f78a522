/* NAM's WaveNet: arrays of residual layers, each of which also adds to a head. The weights lie in the order in which
 * they are used, but for those of a layer's FiLMs, which follow its others. */
#include "frontend/nam/reader.h"

/* What passes from layer to layer. The head has no value before the first. */
typedef struct {
    nam_signal x, head, condition;
} flow;

/* In the order of their weights. */
typedef enum {
    BEFORE_CONVOLUTION,
    AFTER_CONVOLUTION,
    BEFORE_MIXIN,
    AFTER_MIXIN,
    BEFORE_ACTIVATION,
    AFTER_ACTIVATION,
    AFTER_RESIDUAL,
    AFTER_HEAD,
} film_place;

static const char *const film_names[] = {"conv_pre_film",         "conv_post_film",      "input_mixin_pre_film",
                                         "input_mixin_post_film", "activation_pre_film", "activation_post_film",
                                         "layer1x1_post_film",    "head1x1_post_film"};

typedef struct {
    nam_reader *reader;
    nam_field array;
    int index, count;
    nam_signal condition;
    bool is_gated, is_blended;
    nam_filter convolution, mixin, residual, head; /* the last two have no channels if they are not active */
    int64_t film_weights;                          /* where the next FiLM's are */
} layer;

static nam_field setting(const layer *self, const char *name) {
    return nam_setting_of(nam_member(self->array, name), self->index, self->count);
}

static int64_t weight_count(nam_filter filter, int64_t inputs) {
    return filter.channels * (inputs / filter.groups * filter.taps + filter.has_bias);
}

static nam_filter pointwise(nam_field settings, bool is_usual, int64_t channels) {
    bool is_active = nam_flag(nam_member(settings, "active"), is_usual);
    return (nam_filter){is_active ? channels : 0, 1, 1, nam_size(nam_member(settings, "groups"), 1), true};
}

static void read_gating(layer *self) {
    nam_field field = setting(self, "gating_mode");
    const char *mode = field.json ? nam_text(field) : nam_flag(setting(self, "gated"), false) ? "gated" : "none";
    self->is_blended = strcmp(mode, "blended") == 0;
    self->is_gated = self->is_blended || strcmp(mode, "gated") == 0;
    if (!self->is_gated && strcmp(mode, "none") != 0) nam_fail(field, "must be \"none\", \"gated\" or \"blended\"");
}

static void read_filters(layer *self, int64_t channels) {
    int64_t narrow = nam_size(setting(self, "bottleneck"), channels), wide = narrow * (1 + self->is_gated);
    nam_field taps = setting(self, "kernel_sizes"), head = setting(self, "head1x1");
    self->convolution = (nam_filter){wide, nam_size(taps.json ? taps : setting(self, "kernel_size"), NAM_REQUIRED),
                                     nam_size(setting(self, "dilations"), NAM_REQUIRED),
                                     nam_size(setting(self, "groups_input"), 1), true};
    self->mixin = (nam_filter){wide, 1, 1, nam_size(setting(self, "groups_input_mixin"), 1), false};
    self->residual = pointwise(setting(self, "layer1x1"), true, channels);
    self->head = pointwise(head, false, nam_size(nam_member(head, "out_channels"), channels));
    self->film_weights = self->reader->taken + weight_count(self->convolution, channels) +
                         weight_count(self->mixin, self->condition.channels) + weight_count(self->residual, narrow) +
                         weight_count(self->head, narrow);
}

/* Scales, and perhaps shifts, each channel by a function of the condition. */
static nam_signal film(layer *self, film_place place, nam_signal x) {
    nam_field settings = setting(self, film_names[place]);
    if (!settings.json || json_is_false(settings.json) || !nam_flag(nam_member(settings, "active"), true)) return x;
    bool shifts = nam_flag(nam_member(settings, "shift"), true);
    nam_reader reader = *self->reader;
    reader.taken = self->film_weights;
    nam_signal made = nam_convolve(&reader, self->condition, pointwise(settings, true, x.channels * (1 + shifts)));
    self->film_weights = reader.taken;
    x = nam_binary(&reader, "Mul", x, shifts ? nam_half(&reader, made, 0) : made);
    return shifts ? nam_binary(&reader, "Add", x, nam_half(&reader, made, 1)) : x;
}

static nam_signal activate(const layer *self, nam_signal z) {
    nam_reader *reader = self->reader;
    if (!self->is_gated) return nam_activate(reader, setting(self, "activation"), z);
    nam_field secondary = setting(self, "secondary_activation");
    nam_signal plain = nam_half(reader, z, 0), gate = nam_half(reader, z, 1);
    nam_signal active = nam_activate(reader, setting(self, "activation"), plain);
    gate = secondary.json ? nam_activate(reader, secondary, gate) : nam_unary(reader, "Sigmoid", gate);
    if (!self->is_blended) return nam_binary(reader, "Mul", active, gate);
    return nam_binary(reader, "Add", plain, nam_binary(reader, "Mul", nam_binary(reader, "Sub", active, plain), gate));
}

static void add_layer(layer *self, flow *signals) {
    nam_reader *reader = self->reader;
    read_gating(self);
    read_filters(self, signals->x.channels);
    nam_signal z = nam_convolve(reader, film(self, BEFORE_CONVOLUTION, signals->x), self->convolution);
    z = film(self, AFTER_CONVOLUTION, z);
    self->condition = nam_crop(reader, self->condition, z.lost);
    nam_signal mixed = nam_convolve(reader, film(self, BEFORE_MIXIN, self->condition), self->mixin);
    z = film(self, BEFORE_ACTIVATION, nam_binary(reader, "Add", z, film(self, AFTER_MIXIN, mixed)));
    z = film(self, AFTER_ACTIVATION, activate(self, z));
    if (self->residual.channels) {
        /* The player has this FiLM's weights in any layer, but applies it only in a blended one. */
        nam_signal change = nam_convolve(reader, z, self->residual), filmed = film(self, AFTER_RESIDUAL, change);
        signals->x = nam_binary(reader, "Add", signals->x, self->is_blended ? filmed : change);
    }
    if (self->head.channels) z = film(self, AFTER_HEAD, nam_convolve(reader, z, self->head));
    signals->head = signals->head.value ? nam_binary(reader, "Add", signals->head, z) : z;
    reader->taken = self->film_weights;
}

static nam_filter head_filter(nam_field array) {
    nam_field head = nam_member(array, "head");
    if (!head.json)
        return (nam_filter){nam_size(nam_member(array, "head_size"), NAM_REQUIRED),
                            .has_bias = nam_flag(nam_member(array, "head_bias"), NAM_REQUIRED)};
    return (nam_filter){nam_size(nam_member(head, "out_channels"), NAM_REQUIRED),
                        nam_size(nam_member(head, "kernel_size"), NAM_REQUIRED),
                        nam_size(nam_member(head, "head_dilation"), 1),
                        .has_bias = nam_flag(nam_member(head, "bias"), NAM_REQUIRED)};
}

static void add_array(nam_reader *reader, nam_field array, flow *signals) {
    nam_check_channels(nam_member(array, "input_size"), signals->x);
    nam_check_channels(nam_member(array, "condition_size"), signals->condition);
    reader->place = array.path;
    nam_filter widening = {.channels = nam_size(nam_member(array, "channels"), NAM_REQUIRED)};
    signals->x = nam_convolve(reader, signals->x, widening);
    int count = nam_count(nam_member(array, "dilations"));
    for (int i = 0; i < count; i++) {
        reader->place = ir_format(reader->context, "%s, layer %d", array.path, i);
        add_layer(&(layer){reader, array, i, count, .condition = signals->condition}, signals);
    }
    reader->place = ir_format(reader->context, "%s, head", array.path);
    signals->head = nam_convolve(reader, signals->head, head_filter(array));
}

static nam_signal add_last_head(nam_reader *reader, nam_field head, nam_signal x) {
    nam_field taps = nam_member(head, "kernel_sizes");
    reader->place = head.path;
    for (int i = 0, count = nam_count(taps); i < count; i++) {
        int64_t channels = nam_size(nam_member(head, i + 1 < count ? "channels" : "out_channels"), NAM_REQUIRED);
        x = nam_activate(reader, nam_member(head, "activation"), x);
        x = nam_convolve(reader, x,
                         (nam_filter){channels, nam_size(nam_item(taps, i), NAM_REQUIRED), .has_bias = true});
    }
    return x;
}

nam_signal nam_wavenet(nam_reader *self, nam_field config, nam_signal x) {
    nam_field arrays = nam_member(config, "layers"), conditioner = nam_member(config, "condition_dsp");
    flow signals = {x, .condition = conditioner.json ? nam_model(self->model, conditioner, x) : x};
    for (int i = 0; i < nam_count(arrays); i++) add_array(self, nam_item(arrays, i), &signals);
    nam_signal y = nam_with_number(self, "Mul", signals.head, *nam_take(self, 1));
    return nam_member(config, "head").json ? add_last_head(self, nam_member(config, "head"), y) : y;
}
