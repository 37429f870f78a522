/* libaotc: the compiler's life, its options, and compiling. */
#include "driver/library/library.h"

#include <assert.h>

#include "driver/module/module.h"
#include "driver/options/flags.h"
#include "ir/base/system.h"

static_assert((int)AOTC_ERROR_MODEL == (int)IR_ERROR_MODEL && (int)AOTC_ERROR_USAGE == (int)IR_ERROR_USAGE &&
                  (int)AOTC_ERROR_MEMORY == (int)IR_ERROR_MEMORY,
              "statuses pass through as they are");

const char *aotc_version(void) {
    return DRIVER_VERSION;
}

aotc *aotc_create(const aotc_allocator *allocator) {
    ir_context *context = ir_context_create(allocator ? &(ir_allocator){allocator->resize, allocator->user} : NULL);
    aotc *compiler = context ? context->allocator.resize(context->allocator.user, NULL, sizeof *compiler) : NULL;
    if (compiler)
        *compiler = (aotc){context, .message = ""};
    else
        ir_context_destroy(context);
    return compiler;
}

void aotc_destroy(aotc *compiler) {
    if (!compiler) return;
    ir_allocator allocator = compiler->context->allocator;
    ir_context_destroy(compiler->compilation);
    ir_context_destroy(compiler->probe);
    ir_context_destroy(compiler->context);
    allocator.resize(allocator.user, compiler, 0);
}

const char *aotc_message(const aotc *compiler) {
    return compiler ? compiler->message : "out of memory";
}

typedef struct {
    aotc *compiler;
    library_action *action;
    const void *argument;
    ir_context *context;
    ir_status status;
} call;

static void run_call(void *user) {
    const call *self = user;
    self->action(self->compiler, self->argument);
}

static void run_protected(void *user) {
    call *self = user;
    self->status = ir_protect(self->context, run_call, self);
}

/* The caller's locale must not reach the numbers and names that aotc reads and writes. */
static aotc_status protect(ir_context *context, call action) {
    action.context = context;
    if (!context || !system_run_in_c_locale(run_protected, &action)) {
        action.compiler->message = aotc_message(NULL);
        return AOTC_ERROR_MEMORY;
    }
    if (action.status != IR_OK) action.compiler->message = context->message;
    return (aotc_status)action.status;
}

aotc_status library_do(aotc *compiler, library_action *action, const void *argument) {
    if (!compiler) return AOTC_ERROR_MEMORY;
    if (compiler->status == AOTC_OK)
        compiler->status = protect(compiler->context, (call){compiler, action, .argument = argument});
    return compiler->status;
}

void library_claim_model(aotc *compiler, const char *path) {
    if (compiler->model_path || compiler->model_bytes.data)
        ir_fail_usage(
            compiler->context,
            "there are two models, \"%s\" and \"%s\"\n  several models are files, which aotc_set_arguments names",
            compiler->model_path ? compiler->model_path : "", path ? path : "");
    compiler->model_path = path ? ir_format(compiler->context, "%s", path) : NULL;
}

static void forget_probe(aotc *compiler) {
    ir_context_destroy(compiler->probe);
    compiler->probe = NULL;
}

typedef struct {
    int count;
    const char *const *items;
} word_list;

/* Each list of words is parsed apart from the others, so that a `--` in one ends only its own flags. */
static void set_arguments(aotc *compiler, const void *argument) {
    ir_context *context = compiler->context;
    const word_list *given = argument;
    int first = compiler->words.count, operands = compiler->parsed.operands.count;
    for (int i = 0; i < given->count; i++) {
        if (!given->items || !given->items[i]) ir_fail_usage(context, "a flag is null");
        IR_PUSH(context, compiler->words, ir_format(context, "%s", given->items[i]));
    }
    if (given->count <= 0) return;
    driver_parse_words(context, given->count, compiler->words.items + first, &compiler->parsed,
                       (driver_extra_flags){0});
    for (int i = first; i < compiler->words.count; i++)
        if (strcmp(compiler->words.items[i], "--") == 0) compiler->words.count = i;
    if (!operands && compiler->parsed.operands.count) library_claim_model(compiler, compiler->parsed.model_path);
    forget_probe(compiler);
}

aotc_status aotc_set_arguments(aotc *compiler, int count, const char *const *words) {
    return library_do(compiler, set_arguments, &(word_list){count, words});
}

static void set_flag(aotc *compiler, const void *argument) {
    const driver_setting *flag = argument;
    if (!flag->name || flag->name[0] != '-') ir_fail_usage(compiler->context, "a flag's name starts with a dash");
    const char *word = flag->value ? ir_format(compiler->context, "%s=%s", flag->name, flag->value) : flag->name;
    set_arguments(compiler, &(word_list){1, &word});
}

aotc_status aotc_set_flag(aotc *compiler, const char *flag, const char *value) {
    return library_do(compiler, set_flag, &(driver_setting){flag, value});
}

static void describe_flags(aotc *compiler, const void *argument) {
    ir_buffer *help = *(ir_buffer *const *)argument;
    help->context = compiler->context;
    driver_describe_all_flags(help);
}

const char *aotc_describe_flags(aotc *compiler) {
    ir_buffer *help = &(ir_buffer){0};
    return library_do(compiler, describe_flags, &help) == AOTC_OK ? help->data : NULL;
}

static void add_rules(aotc *compiler, const void *argument) {
    ir_context *context = compiler->context;
    const rule_text *rules = argument;
    if (!rules->name || !rules->text) ir_fail_usage(context, "the rules, or their name, are null");
    IR_PUSH(context, compiler->rule_texts,
            (rule_text){ir_format(context, "%s", rules->name), ir_format(context, "%s", rules->text)});
    forget_probe(compiler);
}

aotc_status aotc_add_rules(aotc *compiler, const char *name, const char *text) {
    return library_do(compiler, add_rules, &(rule_text){name, text});
}

static void load_file(aotc *compiler, const void *path) {
    if (!path) ir_fail_usage(compiler->context, "the model's path is null");
    library_claim_model(compiler, path);
    frontend_map_file(compiler->context, path, path);
}

aotc_status aotc_load_file(aotc *compiler, const char *path) {
    return library_do(compiler, load_file, path);
}

static void load_memory(aotc *compiler, const void *argument) {
    const frontend_source *source = argument;
    if (!source->bytes.data) ir_fail_usage(compiler->context, "the model's bytes are null");
    library_claim_model(compiler, source->path);
    compiler->model_bytes =
        (frontend_bytes){ir_copy(compiler->context, source->bytes.data, source->bytes.length), source->bytes.length};
}

aotc_status aotc_load_memory(aotc *compiler, const void *data, size_t size, const char *path) {
    return library_do(compiler, load_memory, &(frontend_source){{data, size}, .path = path});
}

driver_options *library_options(const aotc *compiler, ir_context *context) {
    driver_options *options = IR_NEW(context, driver_options);
    driver_parse_words(context, compiler->words.count, compiler->words.items, options, (driver_extra_flags){0});
    for (int i = 0; i < compiler->rule_texts.count; i++)
        IR_PUSH(context, options->rules.texts, compiler->rule_texts.items[i]);
    return options;
}

static void run_stages(void *user) {
    aotc *compiler = user;
    ir_context *context = compiler->compilation;
    if (!compiler->model_path && !compiler->model_bytes.data)
        ir_fail_usage(context, "no model was named\n  usage: aotc MODEL -o NET.c [flags]");
    driver_options *options = library_options(compiler, context);
    options->model_path = compiler->model_path;
    options->operands = compiler->parsed.operands;
    options->model_bytes = compiler->builder ? builder_pack(compiler->builder, context) : compiler->model_bytes;
    compiler->result = driver_compile_all(context, options, &compiler->report);
}

static void compile(aotc *compiler, const void *argument) {
    (void)argument;
    ir_context *context = compiler->compilation;
    ir_status status = ir_protect(context, run_stages, compiler);
    if (status == IR_ERROR_MODEL && compiler->report.culprit)
        ir_fail(context, "%s: %s", compiler->report.culprit, context->message);
    if (status != IR_OK) ir_rethrow(context);
}

aotc_status aotc_compile(aotc *compiler) {
    if (!compiler) return AOTC_ERROR_MEMORY;
    if (compiler->status != AOTC_OK) return compiler->status;
    ir_context_destroy(compiler->compilation);
    compiler->compilation = ir_context_create(&compiler->context->allocator);
    compiler->report = (driver_report){.log = {.context = compiler->compilation}};
    compiler->result = NULL;
    compiler->message = "";
    memset(compiler->contents, 0, sizeof compiler->contents);
    return protect(compiler->compilation, (call){compiler, compile, .argument = NULL});
}

static void append_bytes(void *buffer, const void *data, size_t bytes) {
    ir_buffer_write(buffer, data, bytes);
}

static void gather_content(aotc *compiler, const void *argument) {
    aotc_file file = *(const aotc_file *)argument;
    const emit_files *files = compiler->result;
    ir_buffer content = {.context = compiler->compilation};
    if (file == AOTC_HEADER) content = files->header;
    if (file == AOTC_SOURCE) emit_write_source(files, (emit_sink){append_bytes, &content});
    if (file == AOTC_WEIGHTS && files->module->settings->weights != EMIT_WEIGHTS_EMBED)
        emit_weights_write_binary(files->module->weights, (emit_sink){append_bytes, &content});
    compiler->contents[file] = content;
}

const char *aotc_file_content(aotc *compiler, aotc_file file, size_t *size) {
    if (size) *size = 0;
    if (!compiler || !compiler->result || (unsigned)file > AOTC_WEIGHTS) return NULL;
    if (!compiler->contents[file].data)
        protect(compiler->compilation, (call){compiler, gather_content, .argument = &file});
    if (size) *size = compiler->contents[file].length;
    return compiler->contents[file].data;
}

const char *aotc_note(const aotc *compiler, int index) {
    const ir_context *context = compiler ? compiler->compilation : NULL;
    return context && index >= 0 && index < context->notes.count ? context->notes.items[index] : NULL;
}

const char *aotc_log(const aotc *compiler) {
    return compiler ? ir_buffer_text(&compiler->report.log) : "";
}

aotc_summary aotc_summarize(const aotc *compiler) {
    if (!compiler || !compiler->result) return (aotc_summary){0};
    const driver_report *report = &compiler->report;
    return (aotc_summary){compiler->parsed.output_path, report->source_nodes,    report->kernels,
                          report->weight_bytes,         report->workspace_bytes, report->peak_live_bytes};
}
