/* Optimum, onnxruntime-genai and PyTorch's exporter name a decoder's inputs alike, but leave their sizes open, and say
 * nothing of how those depend on each other. The flags that the names suggest are tried before they are offered. */
#include "driver/shapes/decoder.h"

#include "driver/options/flags.h"
#include "driver/ports.h"
#include "driver/shapes/unsized.h"
#include "ir/base/map.h"
#include "ir/base/pattern.h"
#include "ir/base/strings.h"

#define TOKENS "1..128"
#define CAPACITY "0..1024"

typedef struct {
    const char *outputs, *inputs;
} cache_names;

typedef struct {
    const ir_model *model;
    const driver_options *options;
    const cache_names *cache;
    const char *past, *tokens; /* the model's names for the lengths of the cache and of a call */
    const char *head_size;     /* for any other dimension of the cache that is open */
    IR_LIST(const char *) words;
    ir_map sized; /* the names of dimensions that have a flag */
} guess;

static const ir_port *input_named(const ir_model *model, const char *name) {
    int index = driver_input_named(model, name);
    return index < 0 ? NULL : &model->inputs.items[index];
}

/* The input that an output becomes in the next call, or NULL. */
static const ir_port *next_input(const ir_model *model, const cache_names *cache, const ir_port *output) {
    const char *part = ir_match_pattern(model->context, cache->outputs, output->name);
    return part ? input_named(model, ir_fill_pattern(model->context, cache->inputs, part)) : NULL;
}

/* Of the open dimensions after the batch, the one that says "past", or else the first. */
static const char *growing_name(const ir_port *port) {
    const char *found = NULL;
    for (int axis = 1; port && axis < port->rank; axis++) {
        const char *name = port->dims[axis].name;
        if (name && (!found || strstr(name, "past"))) found = name;
    }
    return found;
}

static bool find_cache(guess *self) {
    static const cache_names conventions[] = {
        {"present.*", "past_key_values.*"}, {"present_*", "past_*"}, {"present*", "past*"}, {"new_*", "*"}};
    const ir_model *model = self->model;
    for (self->cache = conventions; self->cache < conventions + IR_COUNT(conventions); self->cache++)
        for (int i = 0; i < model->outputs.count; i++)
            if ((self->past = growing_name(next_input(model, self->cache, &model->outputs.items[i])))) return true;
    return false;
}

static void add_flag(guess *self, const char *flag, const char *name, const char *value) {
    ir_context *context = self->model->context;
    IR_PUSH(context, self->words, flag);
    IR_PUSH(context, self->words, value ? ir_format(context, "%s=%s", name, value) : name);
}

static void add_size(guess *self, const char *name, const char *value) {
    if (!name || ir_map_get(&self->sized, name)) return;
    ir_map_set(&self->sized, name, self);
    add_flag(self, "--dim", name, value);
}

static bool is_cache(const guess *self, const ir_port *input) {
    return ir_match_pattern(self->model->context, self->cache->inputs, input->name) && input->rank > 2;
}

static void add_sizes(guess *self) {
    const ir_model *model = self->model;
    const ir_port *mask = input_named(model, "attention_mask");
    add_size(self, self->tokens, TOKENS);
    add_size(self, self->past, CAPACITY);
    const char *total = ir_format(model->context, "%s+%s", self->past, self->tokens);
    if (mask && mask->rank == 2 && mask->dims[1].name && !ir_map_get(&self->sized, mask->dims[1].name))
        add_flag(self, "--shape", mask->name, ir_format(model->context, "1,%s", total));
    for (const ir_port *port = model->inputs.items; port < IR_END(model->inputs); port++)
        for (int axis = 0; is_cache(self, port) && axis < port->rank; axis++)
            add_size(self, port->dims[axis].name, axis ? self->head_size : "1");
}

static void choose_words(guess *self) {
    const ir_model *model = self->model;
    ir_context *context = model->context;
    const char *counting = ir_format(context, "%s..", self->past);
    const driver_setting derived[] = {
        {"attention_mask", "1"}, {"position_ids", counting}, {"cache_position", counting}, {"use_cache_branch", "1"}};
    self->words.count = 0;
    self->sized = (ir_map){.context = context};
    add_sizes(self);
    add_flag(self, "--state", self->cache->outputs, self->cache->inputs);
    for (int i = 0; i < IR_COUNT(derived); i++)
        if (input_named(model, derived[i].name)) add_flag(self, "--const", derived[i].name, derived[i].value);
    if (driver_output_named(model, "logits") >= 0) add_flag(self, "--last", "logits", NULL);
}

typedef struct {
    ir_context *context;
    const guess *tried;
} trial;

static void type_model(void *argument) {
    const trial *self = argument;
    const driver_options *given = self->tried->options;
    driver_report report = {.log = {.context = self->context}};
    driver_options options = {given->model_path, given->model_bytes, .rules = given->rules, .skip_nearest_sizes = true};
    driver_parse_words(self->context, self->tried->words.count, self->tried->words.items, &options,
                       (driver_extra_flags){0});
    driver_plan(driver_start(self->context, &options, &report), "last");
}

static bool works(const guess *self) {
    ir_context *context = ir_context_create(&self->model->context->allocator);
    bool is_typed = context && ir_protect(context, type_model, &(trial){context, self}) == IR_OK;
    if (context) ir_context_destroy(context);
    return is_typed;
}

static const char *command_text(const guess *self) {
    ir_buffer text = {.context = self->model->context};
    ir_buffer_append(&text, "\n  it is a decoder with a cache, which this compiles:\n    aotc");
    driver_write_word(&text, self->options->model_path);
    ir_buffer_append(&text, " -o net.c --weights incbin");
    for (int i = 0; i < self->words.count; i++) driver_write_word(&text, self->words.items[i]);
    return ir_buffer_text(&text);
}

static bool uses_head_size(const guess *self) {
    for (int i = 0; i < self->words.count; i++)
        if (ir_ends_with(self->words.items[i], ir_format(self->model->context, "=%s", self->head_size))) return true;
    return false;
}

const char *driver_suggest_decoder(const ir_model *model, const driver_options *options) {
    static const char *const head_sizes[] = {"64", "128", "80",  "96",  "256", "32",
                                             "48", "112", "160", "192", "16",  "8"};
    guess self = {model, options, .tokens = growing_name(input_named(model, "input_ids"))};
    if (!self.tokens) self.tokens = growing_name(input_named(model, "inputs_embeds"));
    if (!self.tokens || !options->model_path || options->skip_nearest_sizes || !find_cache(&self)) return "";
    for (int i = 0; i < IR_COUNT(head_sizes) && (i == 0 || uses_head_size(&self)); i++) {
        self.head_size = head_sizes[i];
        choose_words(&self);
        if (works(&self)) return command_text(&self);
    }
    return "";
}
