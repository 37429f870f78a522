/* libaotc: models built by hand. */
#include "driver/library/library.h"

#include <limits.h>

#include "ir/base/strings.h"
#include "passes/resolve/resolver.h"
#include "script/script.h"

/* The arguments of any of the calls, and where its answer goes. */
typedef struct {
    const char *name;
    aotc_tensor tensor;
    aotc_type type;
    int number; /* an opset, a rank or an axis */
    const void *data;
    size_t size;
    int *answer;
} arguments;

static frontend_builder *builder_of(const aotc *compiler) {
    if (!compiler->builder) ir_fail_usage(compiler->context, "no model is being built\n  call aotc_start_model first");
    return compiler->builder;
}

static void start_model(aotc *compiler, const void *argument) {
    const arguments *given = argument;
    library_claim_model(compiler, given->name ? given->name : "a model");
    compiler->builder = builder_create(compiler->context, given->number);
    compiler->opset = given->number;
}

aotc_status aotc_start_model(aotc *compiler, const char *name, int opset) {
    return library_do(compiler, start_model, &(arguments){name, .number = opset});
}

static void add_tensor(aotc *compiler, const void *argument) {
    const arguments *given = argument;
    *given->answer = builder_add_tensor(builder_of(compiler), given->name, given->type, given->number, given->data);
}

aotc_tensor aotc_add_tensor(aotc *compiler, const char *name, aotc_type type, int rank, const int64_t *dims) {
    aotc_tensor tensor = 0;
    library_do(compiler, add_tensor, &(arguments){name, .type = type, .number = rank, .data = dims, .answer = &tensor});
    return tensor;
}

static void name_dimension(aotc *compiler, const void *argument) {
    const arguments *given = argument;
    builder_name_dimension(builder_of(compiler), given->tensor, given->number, given->name);
}

aotc_status aotc_name_dimension(aotc *compiler, aotc_tensor tensor, int axis, const char *name) {
    return library_do(compiler, name_dimension, &(arguments){name, tensor, .number = axis});
}

static void set_constant(aotc *compiler, const void *argument) {
    const arguments *given = argument;
    builder_set_constant(builder_of(compiler), given->tensor, given->data, given->size);
}

aotc_status aotc_set_constant(aotc *compiler, aotc_tensor tensor, const void *data, size_t size) {
    return library_do(compiler, set_constant, &(arguments){.tensor = tensor, .data = data, .size = size});
}

static void add_operator(aotc *compiler, const void *op) {
    builder_add_operator(builder_of(compiler), op);
}

aotc_status aotc_add_operator(aotc *compiler, const aotc_operator *op) {
    return library_do(compiler, add_operator, op);
}

static void mark_input(aotc *compiler, const void *tensor) {
    builder_mark(builder_of(compiler), *(const aotc_tensor *)tensor, false);
}

aotc_status aotc_mark_input(aotc *compiler, aotc_tensor tensor) {
    return library_do(compiler, mark_input, &tensor);
}

static void mark_output(aotc *compiler, const void *tensor) {
    builder_mark(builder_of(compiler), *(const aotc_tensor *)tensor, true);
}

aotc_status aotc_mark_output(aotc *compiler, aotc_tensor tensor) {
    return library_do(compiler, mark_output, &tensor);
}

typedef struct {
    aotc *compiler;
    const arguments *given;
} question;

static void ask_rules(void *user) {
    const question *self = user;
    aotc *compiler = self->compiler;
    ir_context *context = compiler->probe;
    if (!compiler->probe_rules)
        compiler->probe_rules = rules_load(script_create(context), &library_options(compiler, context)->rules);
    const char *type = ir_format(context, "%s", self->given->name);
    const ir_op *op =
        ir_op_foreign(context, type, builder_opset_of(type, compiler->builder ? compiler->opset : INT_MAX));
    bool is_internal = ir_starts_with(type, "aotc.");
    *self->given->answer =
        !is_internal && (resolve_find_operator(op) || rules_know_operator(compiler->probe_rules, op));
}

static void supports(aotc *compiler, const void *argument) {
    if (!compiler->probe) {
        compiler->probe = ir_context_create(&compiler->context->allocator);
        compiler->probe_rules = NULL;
    }
    if (!compiler->probe) ir_fail_memory(compiler->context);
    compiler->context->status = ir_protect(compiler->probe, ask_rules, &(question){compiler, argument});
    compiler->context->message = compiler->probe->message;
    if (compiler->context->status != IR_OK) ir_rethrow(compiler->context);
}

int aotc_supports(aotc *compiler, const char *type) {
    int answer = 0;
    if (type) library_do(compiler, supports, &(arguments){type, .answer = &answer});
    return answer;
}
