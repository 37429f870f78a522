/* The reader and the driver as a library, on the project's own model. Run from the project's root. */
#include "tests/unit/support_context.h"

#include "driver/module/module.h"
#include "frontend/frontend.h"
#include "ir/verify.h"

#define MODEL "examples/digits/digits.onnx"

static void the_reader_gives_foreign_nodes_in_order(void **state) {
    ir_model *model = frontend_read(*state, &(frontend_source){frontend_map_file(*state, MODEL, MODEL), .path = MODEL});
    ir_verify(model->graph);
    assert_int_equal(model->inputs.count, 1);
    assert_int_equal(model->inputs.items[0].dtype, IR_FLOAT32);
    assert_int_equal(model->outputs.count, 1);
    int count = 0;
    IR_EACH_NODE (node, model->graph) count += ir_has_class(node, IR_CLASS_FOREIGN);
    assert_int_equal(count, model->source_node_count);
}

static void read_bytes(ir_context *context, void *bytes) {
    frontend_read(context, &(frontend_source){.bytes = *(frontend_bytes *)bytes});
}

static void a_file_cut_anywhere_is_refused(void **state) {
    frontend_bytes whole = frontend_map_file(*state, MODEL, MODEL);
    for (size_t length = 1; length < whole.length; length += length < 200 || length > whole.length - 200 ? 1 : 97) {
        ir_context *context = ir_context_create(NULL);
        frontend_bytes cut = {ir_copy(context, whole.data, length), length};
        assert_contains(failure_of(context, read_bytes, &cut), "truncated");
        ir_context_destroy(context);
    }
}

static void a_model_compiles_from_memory(void **state) {
    driver_options options = {.model_bytes = frontend_map_file(*state, MODEL, MODEL), .verify_ir = true};
    driver_report report;
    assert_int_equal(driver_compile(*state, &options, &report), IR_OK);
    assert_in_range(report.kernels, 1, report.source_nodes);
    assert_true(report.weight_bytes > 0 && report.workspace_bytes >= report.peak_live_bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(the_reader_gives_foreign_nodes_in_order),
        CONTEXT_TEST(a_file_cut_anywhere_is_refused),
        CONTEXT_TEST(a_model_compiles_from_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
