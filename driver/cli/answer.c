/* Reading what the harness's program answers. harness.c.in writes it. */
#include <inttypes.h>

#include "driver/cli/harness.h"

const void *cli_answer_take(ir_context *context, cli_answer *answer, int64_t bytes) {
    if (bytes < 0 || (uint64_t)bytes > answer->rest.length) ir_fail(context, "the program's answer is cut short");
    answer->rest.data += bytes;
    answer->rest.length -= (size_t)bytes;
    return answer->rest.data - bytes;
}

int64_t cli_answer_word(ir_context *context, cli_answer *answer) {
    int64_t word;
    memcpy(&word, cli_answer_take(context, answer, sizeof word), sizeof word);
    return word;
}

ir_tensor cli_answer_output(ir_context *context, cli_answer *answer, const emit_tensor *output) {
    ir_type type = *output->type;
    for (int axis = 0; axis < type.rank; axis++) {
        int64_t dim = cli_answer_word(context, answer);
        if (dim < 0 || dim > size_high(type.dims[axis]))
            ir_fail(context, "the program gives \"%s\" a dimension of %" PRId64, output->port->name, dim);
        type.dims[axis] = size_of(dim);
    }
    return (ir_tensor){type, (void *)cli_answer_take(context, answer, ir_type_bytes(&type))};
}

const char *cli_status_problem(ir_context *context, int status) {
    for (int i = 1; emit_statuses[i].name; i++)
        if (status == i)
            return ir_format(context, "net_run returned NET_%s: %s", emit_statuses[i].name, emit_statuses[i].text);
    return status ? ir_format(context, "net_run returned %d", status) : NULL;
}

const char *cli_harness_read_result(const cli_harness *harness, cli_answer *answer) {
    enum { TARGET_BYTES = 32 };
    ir_context *context = harness->context;
    const emit_interface *interface = harness->run->interface;
    if (answer->crash) return ir_format(context, "the program %s", answer->crash);
    cli_answer_word(context, answer);
    answer->self_test_status = (int)cli_answer_word(context, answer);
    answer->status = (int)cli_answer_word(context, answer);
    answer->target =
        ir_format(context, "%.*s", TARGET_BYTES, (const char *)cli_answer_take(context, answer, TARGET_BYTES));
    if (answer->status) return cli_status_problem(context, answer->status);
    answer->outputs = IR_NEW_ARRAY(context, ir_tensor, interface->model->outputs.count);
    for (int i = 0; i < interface->outputs.count; i++) {
        ir_tensor output = cli_answer_output(context, answer, &interface->outputs.items[i]);
        output.data = ir_copy(context, output.data, ir_tensor_bytes(&output));
        answer->outputs[interface->outputs.items[i].index] = output;
    }
    return NULL;
}
