/* An LV2 plug-in around a stream of one channel. */
#include <lv2/core/lv2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "amp.h"

#if AMP_STREAM_STEP != 1
#error "a host's blocks have any length, so the model must take any: it needs a range from 1, and no strides"
#endif

/* As in manifest.ttl.in. */
enum { INPUT, OUTPUT, LATENCY, PORT_COUNT };

typedef struct {
    amp_state state;
    char workspace[AMP_WORKSPACE_SIZE];
    float *ports[PORT_COUNT];
} plugin;

static int is_mono(const amp_tensor_info *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++) count *= tensor->shape[axis];
    return count == AMP_STREAM_MAX_BLOCK;
}

static LV2_Handle instantiate(const LV2_Descriptor *descriptor, double rate, const char *bundle,
                              const LV2_Feature *const *features) {
    (void)rate, (void)bundle, (void)features;
#ifdef AMP_STREAM_SAMPLE_RATE
    if (rate != AMP_STREAM_SAMPLE_RATE)
        fprintf(stderr, "%s was made for %g Hz, and will sound wrong at %g\n", PLUGIN_URI, 1.0 * AMP_STREAM_SAMPLE_RATE,
                rate);
#endif
    if (is_mono(amp_info()->inputs) && is_mono(amp_info()->outputs)) return calloc(1, sizeof(plugin));
    fprintf(stderr, "%s: the model must take one channel and give one\n", descriptor->URI);
    return NULL;
}

static void connect_port(LV2_Handle handle, uint32_t port, void *data) {
    if (port < PORT_COUNT) ((plugin *)handle)->ports[port] = data;
}

/* One run on silence has the system map every page, so that the first callback takes no longer than the rest. */
static void activate(LV2_Handle handle) {
    plugin *self = handle;
    float silence[AMP_STREAM_MAX_BLOCK] = {0};
    amp_inputs in = {.x = silence, .n = AMP_STREAM_MAX_BLOCK, .state = &self->state};
    amp_run(self->workspace, &in, &(amp_outputs){.y = silence});
    amp_state_reset(&self->state);
}

/* The host may give one buffer for both ports. */
static void run(LV2_Handle handle, uint32_t count) {
    plugin *self = handle;
    for (uint32_t done = 0; done < count; done += AMP_STREAM_MAX_BLOCK) {
        uint32_t block = count - done < AMP_STREAM_MAX_BLOCK ? count - done : AMP_STREAM_MAX_BLOCK;
        amp_inputs in = {.x = self->ports[INPUT] + done, .n = block, .state = &self->state};
        amp_outputs out = {.y = self->ports[OUTPUT] + done};
        if (amp_run(self->workspace, &in, &out) != AMP_OK) memset(out.y, 0, block * sizeof *out.y);
    }
    if (self->ports[LATENCY]) *self->ports[LATENCY] = AMP_STREAM_DELAY;
}

LV2_SYMBOL_EXPORT const LV2_Descriptor *lv2_descriptor(uint32_t index) {
    static const LV2_Descriptor descriptor = {PLUGIN_URI, instantiate, connect_port, activate, run, NULL, free, NULL};
    return index == 0 ? &descriptor : NULL;
}
