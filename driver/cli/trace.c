#include "driver/cli/trace.h"

#include <math.h>

#include "ir/eval/eval.h"
#include "kernels/memory_plan.h"

/* Of a step in a loop. */
enum { TURNS_CHECKED = 4 };

/* The memory that holds an operand, as harness.c.in takes it. */
typedef struct {
    int64_t port, offset, bytes;
} region;

typedef struct {
    ir_context *context;
    const emit_interface *interface;
    double slack;
    cli_answer answer;
    const emit_step *step; /* the one that has begun, or NULL */
    ir_evaluator *evaluator;
    ir_tensor *operands;
    bool is_complete; /* all its operands were recorded */
    const char *difference;
} tracer;

/* The bytes are 0 for what the program cannot reach by a port, or need not record. */
static region region_of(const emit_interface *interface, const kernel_operand *operand) {
    kernel_buffer *buffer = operand->view.buffer;
    if (buffer->storage == KERNEL_IN_WORKSPACE) return (region){-1, memory_owner(buffer)->offset, buffer->bytes};
    bool is_output = buffer->storage == KERNEL_IN_OUTPUT;
    emit_tensors tensors = is_output ? interface->outputs : interface->inputs;
    for (int i = 0; buffer->storage != KERNEL_IN_KNOWN && i < tensors.count; i++)
        if (tensors.items[i].index == buffer->port)
            return (region){buffer->port + (is_output ? interface->model->inputs.count : 0), 0,
                            ir_type_bytes(tensors.items[i].type)};
    return (region){-1, 0, 0};
}

static cli_words describe_steps(const emit_interface *interface) {
    ir_context *context = interface->context;
    cli_words words = {0};
    IR_PUSH(context, words, interface->module->program->steps.count);
    for (int i = 0; i < interface->module->program->steps.count; i++) {
        const kernel_plan *plan = interface->module->program->steps.items[i].plan;
        IR_PUSH(context, words, TURNS_CHECKED);
        IR_PUSH(context, words, plan->operands.count);
        for (int j = 0; j < plan->operands.count; j++) {
            region place = region_of(interface, &plan->operands.items[j]);
            const int64_t fields[] = {place.port, place.offset, place.bytes, plan->operands.items[j].is_result};
            for (int k = 0; k < IR_COUNT(fields); k++) IR_PUSH(context, words, fields[k]);
        }
    }
    return words;
}

/* The operand's elements, gathered from the memory that holds it. No data if they do not all lie there. */
static ir_tensor gather(const tracer *self, const kernel_operand *operand, const void *memory, int64_t bytes) {
    ir_type type = ir_evaluator_type(self->evaluator, &operand->type);
    int64_t strides[IR_MAX_RANK], offset = ir_evaluator_size(self->evaluator, operand->view.offset);
    int64_t lowest = offset, highest = offset;
    for (int axis = 0; axis < type.rank; axis++) {
        int64_t dim = type.dims[axis].constant;
        if (dim < 0 || dim > size_high(operand->type.dims[axis])) return (ir_tensor){0};
        strides[axis] = ir_evaluator_size(self->evaluator, operand->view.strides[axis]);
        *(strides[axis] < 0 ? &lowest : &highest) += (dim - 1) * strides[axis];
    }
    ir_tensor tensor = ir_tensor_create(self->context, &type);
    if (ir_tensor_count(&tensor) == 0) return tensor;
    if (lowest < 0 || (highest + 1) * ir_dtype_bytes(type.dtype) > bytes) return (ir_tensor){0};
    ir_tensor source = {type, ir_copy(self->context, memory, (size_t)bytes)}; /* which aligns it */
    ir_tensor_copy_strided(&tensor, &source, offset, strides);
    ir_release(self->context, source.data, (size_t)bytes);
    return tensor;
}

static void read_record(tracer *self, bool is_after) {
    ir_context *context = self->context;
    for (int i = 0; i < self->interface->symbol_count || i == 0; i++) {
        int64_t number = cli_answer_word(context, &self->answer);
        if (i < self->interface->symbol_count) ir_evaluator_bind(self->evaluator, size_symbol_at(context, i), number);
    }
    const kernel_plan *plan = self->step->plan;
    for (int i = 0; i < plan->operands.count; i++) {
        const kernel_operand *operand = &plan->operands.items[i];
        if (operand->is_result != is_after) continue;
        int64_t bytes = region_of(self->interface, operand).bytes;
        const void *memory = cli_answer_take(context, &self->answer, bytes);
        const ir_value *known = operand->view.buffer->known;
        if (known && operand->value && ir_is_known(operand->value)) continue; /* the evaluator has the node's own */
        if (known) {
            memory = ir_evaluator_get(self->evaluator, known).data;
            bytes = ir_type_bytes(&known->type);
        }
        self->operands[i] = gather(self, operand, memory, bytes);
        self->is_complete = self->is_complete && self->operands[i].data;
    }
}

/* Evaluates the nodes of a run that a value needs. Fails if one reads what was not recorded. */
static void evaluate_through(tracer *self, const ir_value *value) {
    if (!value || ir_is_known(value) || ir_evaluator_has(self->evaluator, value)) return;
    ir_node *node = value->producer;
    if (!node || node->graph != self->step->plan->node->graph) ir_fail(self->context, "an input of the run is missing");
    for (int i = 0; i < node->input_count; i++) evaluate_through(self, ir_input(node, i));
    const ir_graph *body = ir_has_class(node, IR_CLASS_GROUP) ? ir_subgraph(node, "body") : NULL;
    for (const ir_node *inner = body ? body->first : NULL; inner; inner = inner->next)
        for (int i = 0; i < inner->input_count; i++)
            if (ir_input(inner, i) && !(ir_input(inner, i)->producer && ir_input(inner, i)->producer->graph == body))
                evaluate_through(self, ir_input(inner, i));
    ir_evaluate_node(self->evaluator, node);
}

/* A copy has no values, and its result must equal its first operand. */
static void check_step(void *argument) {
    tracer *self = argument;
    const kernel_plan *plan = self->step->plan;
    bool is_copy = !plan->stages.count && !plan->operands.items[0].value;
    for (int i = 0; !is_copy && i < plan->operands.count; i++)
        if (!plan->operands.items[i].is_result && plan->operands.items[i].value && self->operands[i].data)
            ir_evaluator_set(self->evaluator, plan->operands.items[i].value, &self->operands[i]);
    for (int i = 0; plan->stages.count && i < plan->operands.count; i++) {
        const kernel_operand *operand = &plan->operands.items[i];
        if (operand->is_result && !operand->value)
            ir_fail(self->context, "a result of the run is only part of a value");
        if (operand->is_result) evaluate_through(self, operand->value);
    }
    if (!is_copy && !plan->stages.count) ir_evaluate_node(self->evaluator, plan->node);
    for (int i = 0; !self->difference && i < plan->operands.count; i++) {
        const kernel_operand *operand = &plan->operands.items[i];
        if (!operand->is_result || (operand->value && operand->value->input_of)) continue; /* or a layer's ring */
        ir_tensor expected = is_copy ? self->operands[0] : ir_evaluator_get(self->evaluator, operand->value);
        /* One step may round the other way. */
        bool is_narrow = ir_dtype_bytes(expected.type.dtype) <= 2;
        ir_comparison how = {.slack = is_copy ? IR_FINE_SLACK : fmax(self->slack, is_narrow ? 1e-2 : 0)};
        self->difference = ir_compare_tensors(self->context, &how, &expected, &self->operands[i]);
        if (!is_copy && !plan->stages.count) ir_release(self->context, expected.data, ir_tensor_bytes(&expected));
    }
}

static void finish_step(tracer *self, cli_trace_verdict *verdict) {
    ir_status status = self->is_complete ? ir_protect(self->context, check_step, self) : IR_ERROR_MODEL;
    if (status == IR_ERROR_MEMORY) ir_rethrow(self->context);
    if (status != IR_OK && !verdict->unchecked_count++) verdict->unchecked = self->step;
    if (self->difference) *verdict = (cli_trace_verdict){.culprit = self->step, .reason = self->difference};
    for (int i = 0; i < self->step->plan->operands.count; i++)
        if (self->operands[i].data)
            ir_release(self->context, self->operands[i].data, ir_tensor_bytes(&self->operands[i]));
    self->step = NULL;
}

static void begin_step(tracer *self, int64_t index) {
    if (index >= self->interface->module->program->steps.count)
        ir_fail(self->context, "the program's trace is damaged");
    self->step = &self->interface->module->program->steps.items[index];
    self->evaluator = ir_evaluator_create(self->context);
    self->operands = IR_NEW_ARRAY(self->context, ir_tensor, self->step->plan->operands.count);
    self->is_complete = true;
}

cli_trace_verdict cli_trace(const cli_harness *harness, const driver_call *call) {
    ir_context *context = harness->context;
    tracer self = {context, .interface = harness->run->interface, .slack = driver_weight_slack(harness->run)};
    self.answer = cli_harness_run(harness, call, describe_steps(self.interface));
    cli_trace_verdict verdict = {0};
    const emit_step *last = NULL;
    while (!verdict.culprit && self.answer.rest.length) {
        int64_t index = cli_answer_word(context, &self.answer);
        if (index < 0) break;
        bool is_after = cli_answer_word(context, &self.answer) != 0;
        if (!is_after) begin_step(&self, index);
        if (!self.step) ir_fail(context, "the program's trace is damaged");
        last = self.step;
        read_record(&self, is_after);
        if (is_after) finish_step(&self, &verdict);
    }
    if (!verdict.culprit && self.step && self.answer.crash)
        return (cli_trace_verdict){.culprit = self.step,
                                   .reason = ir_format(context, "the program %s there", self.answer.crash)};
    if (verdict.culprit || self.answer.crash || !last || !last->plan->can_fail) return verdict;
    cli_answer_word(context, &self.answer); /* the self-test's status */
    if (cli_answer_word(context, &self.answer) != 0)
        return (cli_trace_verdict){.culprit = last, .reason = "it is the last that ran before the status"};
    return verdict;
}
