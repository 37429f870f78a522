/* The one operator that reads the caller's strings. The graph types them as int64, and the evaluator cannot run it. */
#include "ir/ops/library.h"

enum { FIRST_STRINGS = 2 };

static void infer_number_strings(ir_builder *builder, ir_node *node) {
    if (node->output_count != node->input_count - FIRST_STRINGS)
        ir_node_fail(builder->context, node, "needs a result for each tensor of strings");
    for (int i = 0; i < node->output_count; i++) node->outputs[i]->type = *ir_input_type(node, FIRST_STRINGS + i);
}

static int64_t slots_scratch(const ir_node *node) {
    enum { STRING_BYTES = 16 }; /* on any target */
    int64_t bytes = 0;
    for (int i = 0; i < node->output_count; i++)
        bytes += 2 * ir_scratch_for(ir_type_count(&node->outputs[i]->type), STRING_BYTES);
    return bytes;
}

const ir_op ir_library_strings_ops[] = {
    {.name = "aotc.NumberStrings",
     .inputs = "text entries strings...",
     .outputs = "numbers...",
     .classes = IR_CLASS_LIBRARY,
     .infer = infer_number_strings,
     .library = &(const ir_library_function){"rt_number_strings", NULL, slots_scratch}},
    {0},
};
