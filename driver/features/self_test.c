/* --self-test: a known-answer check inside the generated file, for the real board.
 *
 * It must cost little flash, and need no floating point of its own. So each input repeats a short table of elements in
 * a scrambled order, and a sample of each output is held to bounds on its bits, read as an ordered integer. */
#include <inttypes.h>
#include <math.h>

#include "driver/options/feature.h"
#include "driver/reference/reference.h"
#include "ir/base/numbers.h"

enum { TABLE_LENGTH = 32, MOST_SAMPLES = 64, SMALL_SIZE = 16, ALIGNMENT = 16 };

typedef struct {
    bool is_wanted;
    const ir_model *model;
    driver_call call;
    ir_tensor *tables;    /* by input */
    const double *slacks; /* by output */
} self_test;

/* The generated net_fill_input does the same. */
static void fill_from_table(ir_tensor *input, const ir_tensor *table) {
    size_t bytes = (size_t)ir_dtype_bytes(input->type.dtype);
    uint32_t state = 1;
    for (size_t i = 0, count = (size_t)ir_tensor_count(input); i < count; i++) {
        state = state * 1664525u + 1013904223u;
        memcpy((char *)input->data + i * bytes, (const char *)table->data + (state >> 27) * bytes, bytes);
    }
}

static void evaluate(void *argument) {
    self_test *test = argument;
    test->call.outputs = driver_evaluate(test->model, &test->call);
}

static void find_answer(const driver_run *run, void *settings) {
    self_test *test = settings;
    const ir_model *model = run->passes.model;
    test->call = driver_call_create(model, "--self-test");
    const ir_node *opaque = driver_opaque_node(model);
    if (opaque) ir_node_fail(run->context, opaque, "--self-test needs its answer: give the operator an `expand`");
    for (int i = 0; i < model->states.count; i++) {
        const ir_state *state = &model->states.items[i];
        if (state->axis >= 0 && size_low(model->graph->inputs.items[state->input]->type.dims[state->axis]) > 0)
            ir_fail_usage(run->context,
                          "--self-test starts from an empty state, and \"%s\" cannot be empty\n  give it a fixed shape",
                          model->inputs.items[state->input].name);
    }
    driver_call_complete(&test->call, model, SMALL_SIZE, 0);
    test->tables = IR_NEW_ARRAY(run->context, ir_tensor, model->inputs.count);
    uint64_t seed = 0;
    for (int i = 0; i < model->inputs.count; i++) {
        ir_type type = ir_type_of(test->call.inputs[i].type.dtype, 1, &(int64_t){TABLE_LENGTH});
        test->tables[i] = driver_random_input(run->context, &seed, model->graph->inputs.items[i], &type);
        if (!driver_is_state(model, i)) fill_from_table(&test->call.inputs[i], &test->tables[i]);
    }
    test->model = model;
    ir_status status = ir_protect(run->context, evaluate, test);
    if (status == IR_ERROR_MODEL)
        ir_fail(run->context, "%s\n  --self-test makes up its inputs: give --const to one that cannot be just anything",
                run->context->message);
    if (status != IR_OK) ir_rethrow(run->context);
    test->slacks = driver_slacks(run);
}

static int64_t aligned(int64_t bytes) {
    return ir_round_up(bytes, ALIGNMENT);
}

/* An output whose size depends on the data needs room for its bound. */
static int64_t output_bytes(const self_test *test, const emit_tensor *output) {
    int64_t bytes = ir_dtype_bytes(output->type->dtype);
    for (int axis = 0; axis < output->type->rank; axis++) {
        ir_size dim = output->type->dims[axis];
        bytes *= size_depends_on_data(dim) ? size_high(dim) : ir_tensor_dim(&test->call.outputs[output->index], axis);
    }
    return aligned(bytes);
}

static int64_t input_bytes(const self_test *test, const emit_tensor *input) {
    return aligned((int64_t)ir_tensor_bytes(&test->call.inputs[input->index]));
}

static const char *parameters(const emit_interface *interface) {
    return interface->settings->weights == EMIT_WEIGHTS_EXTERNAL ? "void *memory, const void *weights" : "void *memory";
}

static void declare(ir_buffer *out, const emit_interface *interface, void *user) {
    const self_test *test = user;
    int64_t bytes = ALIGNMENT + emit_workspace_bytes(interface->module);
    for (int i = 0; i < interface->inputs.count; i++) bytes += input_bytes(test, &interface->inputs.items[i]);
    for (int i = 0; i < interface->outputs.count; i++) bytes += output_bytes(test, &interface->outputs.items[i]);
    emit_prefixed(out, interface, "\n#define ENTRY_SELF_TEST_SIZE (%" PRId64, bytes);
    if (interface->states.count) emit_prefixed(out, interface, " + sizeof(net_state)");
    emit_prefixed(
        out, interface,
        ")\n#define NET_SELF_TEST_FAILED (-1)\n"
        "\n/* Runs the model on built-in inputs, and checks a sample of each output against aotc's reference.\n"
        " * It needs ENTRY_SELF_TEST_SIZE bytes, at any alignment, which can serve as the workspace afterwards.\n"
        " * Returns NET_OK, NET_SELF_TEST_FAILED, or a status of net_run. */\n"
        "NET_API int entry_self_test(%s);\n",
        parameters(interface));
}

static const char helpers[] =
    "\nstatic void *net_fill_input(char *input, size_t count, size_t bytes, const char *table) {\n"
    "    uint32_t state = 1;\n"
    "    for (size_t i = 0; i < count; i++) {\n"
    "        state = state * 1664525u + 1013904223u;\n"
    "        memcpy(input + i * bytes, table + (state >> 27) * bytes, bytes);\n"
    "    }\n"
    "    return input;\n"
    "}\n"
    "\n/* Each sample is an index and two bounds on the element's bits. Flipping the sign bit orders signed integers, "
    "and\n"
    " * flipping the others of a negative float orders floats. */\n"
    "static int net_is_within(const void *output, size_t bytes, uint64_t sign, int is_float, int count,\n"
    "                         const uint64_t (*samples)[3]) {\n"
    "    for (int i = 0; i < count; i++) {\n"
    "        uint64_t bits = 0;\n"
    "        memcpy(&bits, (const char *)output + (size_t)samples[i][0] * bytes, bytes);\n"
    "        bits ^= is_float && (bits & sign) ? sign | (sign - 1) : sign;\n"
    "        if (bits < samples[i][1] || bits > samples[i][2]) return 0;\n"
    "    }\n"
    "    return 1;\n"
    "}\n";

static uint64_t sign_bit(ir_dtype dtype) {
    return ir_dtype_is_float(dtype) || ir_dtype_is_signed(dtype) ? (uint64_t)1 << (8 * ir_dtype_bytes(dtype) - 1) : 0;
}

static uint64_t ordered_bits(const ir_tensor *tensor, int64_t index) {
    ir_dtype dtype = tensor->type.dtype;
    uint64_t bits = 0, sign = sign_bit(dtype);
    memcpy(&bits, (const char *)tensor->data + index * ir_dtype_bytes(dtype), (size_t)ir_dtype_bytes(dtype));
    return bits ^ (ir_dtype_is_float(dtype) && (bits & sign) ? sign | (sign - 1) : sign);
}

static void write_sample(ir_buffer *out, const ir_tensor *expected, int64_t index, double allowed) {
    uint64_t low = ordered_bits(expected, index), high = low;
    if (ir_dtype_is_float(expected->type.dtype)) {
        double element = ir_tensor_get(expected, index), storage = 0;
        ir_tensor bound = {{.dtype = expected->type.dtype}, &storage};
        ir_tensor_set(&bound, 0, element - allowed);
        low = ordered_bits(&bound, 0);
        ir_tensor_set(&bound, 0, element + allowed);
        high = ordered_bits(&bound, 0);
    } else {
        low -= low < (uint64_t)allowed ? low : (uint64_t)allowed;
        high += (uint64_t)allowed;
    }
    ir_buffer_printf(out, "            {%" PRId64 ", 0x%" PRIx64 "u, 0x%" PRIx64 "u},\n", index, low, high);
}

/* The samples are spread over the tensor, and the first is its largest element: most of some outputs is near zero. */
static void write_output_check(ir_buffer *out, const self_test *test, const emit_tensor *output) {
    const ir_tensor *expected = &test->call.outputs[output->index];
    ir_dtype dtype = expected->type.dtype;
    for (int axis = 0; output->shape_field && axis < expected->type.rank; axis++)
        ir_buffer_printf(out, "    if (out.%s[%d] != %" PRId64 ") return NET_SELF_TEST_FAILED;\n", output->shape_field,
                         axis, ir_tensor_dim(expected, axis));
    int64_t count = ir_tensor_count(expected), peak = 0;
    double largest = ir_largest_finite(expected);
    while (peak < count && fabs(ir_tensor_get(expected, peak)) != largest) peak++;
    if (peak == count) return;

    int written = 0;
    ir_buffer_append(out, "    {\n        static const uint64_t samples[][3] = {\n");
    for (int64_t i = -1, spread = count < MOST_SAMPLES ? count : MOST_SAMPLES; i < spread; i++) {
        int64_t stride = count / spread, index = i < 0 ? peak : i * count / spread + i * 7919 % stride;
        double element = ir_tensor_get(expected, index);
        if (!isfinite(element)) continue;
        write_sample(out, expected, index, ir_allowed_error(dtype, test->slacks[output->index], element, largest));
        written++;
    }
    ir_buffer_printf(out,
                     "        };\n"
                     "        if (!net_is_within(out.%s, %d, 0x%" PRIx64
                     "u, %d, %d, samples)) return NET_SELF_TEST_FAILED;\n"
                     "    }\n",
                     output->field, ir_dtype_bytes(dtype), sign_bit(dtype), ir_dtype_is_float(dtype), written);
}

static void write_input(ir_buffer *out, const self_test *test, const emit_tensor *input, int64_t offset) {
    const ir_tensor *table = &test->tables[input->index];
    if (table->type.dtype != input->type->dtype)
        ir_fail(out->context, "--self-test cannot go with a flag that changes the type of \"%s\"", input->port->name);
    ir_buffer_printf(out, "    in.%s = (const %s *)net_fill_input(start + %" PRId64 ", %" PRId64 ", %d,", input->field,
                     ir_dtype_c_name(table->type.dtype), offset, ir_tensor_count(&test->call.inputs[input->index]),
                     ir_dtype_bytes(table->type.dtype));
    for (size_t i = 0, bytes = ir_tensor_bytes(table); i < bytes; i++)
        ir_buffer_printf(out, "%s\\%03o%s", i % 16 ? "" : "\n        \"", ((const uint8_t *)table->data)[i],
                         i % 16 == 15 ? "\"" : "");
    ir_buffer_append(out, ");\n");
}

static void define(ir_buffer *out, const emit_interface *interface, void *user) {
    const self_test *test = user;
    emit_for_entry(out, interface,
                   "%s\nNET_API int entry_self_test(%s) {\n"
                   "    entry_inputs in;\n    entry_outputs out;\n"
                   "    if (!memory) return NET_ERROR_NULL;\n"
                   "    char *start = (char *)memory + (%d - (uintptr_t)memory %% %d);\n"
                   "    memset(&in, 0, sizeof in);\n    memset(&out, 0, sizeof out);\n"
                   "    (void)net_fill_input, (void)net_is_within;\n",
                   interface == emit_any_entry(interface->module) ? helpers : "", parameters(interface), ALIGNMENT,
                   ALIGNMENT);
    int64_t offset = 0;
    for (int i = 0; i < interface->inputs.count; i++) {
        write_input(out, test, &interface->inputs.items[i], offset);
        offset += input_bytes(test, &interface->inputs.items[i]);
    }
    for (int i = 0; i < interface->sizes.count; i++) {
        int index = interface->sizes.items[i]->index;
        ir_buffer_printf(out, "    in.%s = %" PRId64 ";\n", interface->symbol_fields[index], test->call.sizes[index]);
    }
    for (int i = 0; i < interface->outputs.count; i++) {
        const emit_tensor *output = &interface->outputs.items[i];
        ir_buffer_printf(out, "    out.%s = (%s *)(void *)(start + %" PRId64 ");\n", output->field,
                         ir_dtype_c_name(output->type->dtype), offset);
        offset += output_bytes(test, output);
    }
    if (interface->settings->weights == EMIT_WEIGHTS_EXTERNAL) ir_buffer_append(out, "    in.weights = weights;\n");
    if (interface->states.count)
        ir_buffer_printf(out,
                         "    in.state = (net_state *)(void *)(start + %" PRId64 ");\n    net_state_reset(in.state);\n",
                         offset);
    emit_for_entry(out, interface,
                   "    int status = entry_run(start + %" PRId64
                   "%s, &in, &out);\n    if (status != NET_OK) return status;\n",
                   offset, interface->states.count ? " + sizeof(net_state)" : "");
    for (int i = 0; i < interface->outputs.count; i++) write_output_check(out, test, &interface->outputs.items[i]);
    ir_buffer_append(out, "    return NET_OK;\n}\n");
}

static void add_test(driver_run *run, void *settings) {
    IR_PUSH(run->context, run->settings.extensions,
            (emit_extension){.declare = declare, .define = define, .user = settings});
}

static const driver_flag flags[] = {
    {"--self-test", NULL, driver_read_switch, offsetof(self_test, is_wanted), "add a known-answer check, net_self_test",
     "Code"},
    {0},
};

const driver_feature driver_self_test_feature = {flags, sizeof(self_test), .configure = add_test,
                                                 .at_reference = find_answer};
