/* The reader and the driver as a library, on the project's own model. Run from the project's root. */
#include "tests/unit/support_context.h"

#include <stdlib.h>

#include "driver/compile.h"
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

typedef struct {
    int64_t requests, first_refused, blocks;
} failing_memory;

static void *resize_or_refuse(void *user, void *block, size_t size) {
    failing_memory *memory = user;
    if (!size) {
        memory->blocks -= block != NULL;
        free(block);
        return NULL;
    }
    if (memory->requests++ >= memory->first_refused) return NULL;
    memory->blocks += block == NULL;
    return realloc(block, size);
}

static ir_status compile_with(failing_memory *memory) {
    ir_context *context = ir_context_create(&(ir_allocator){resize_or_refuse, memory});
    driver_report report;
    ir_status status = IR_ERROR_MEMORY;
    if (context)
        status = driver_compile(context, &(driver_options){.model_path = MODEL, .target = "portable"}, &report);
    ir_context_destroy(context);
    assert_int_equal(memory->blocks, 0);
    return status;
}

/* Lua makes most of the requests, so they are sampled, but for those at either end. */
static void running_out_of_memory_is_an_error_and_no_leak(void **state) {
    (void)state;
    enum { ENDS = 20, SAMPLES = 60 };
    failing_memory plenty = {.first_refused = INT64_MAX};
    assert_int_equal(compile_with(&plenty), IR_OK);
    int64_t stride = plenty.requests / SAMPLES + 1, last_end = plenty.requests - ENDS;
    for (int64_t n = 0; n < plenty.requests; n++)
        if (n < ENDS || n >= last_end || n % stride == 0)
            assert_int_equal(compile_with(&(failing_memory){.first_refused = n}), IR_ERROR_MEMORY);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(the_reader_gives_foreign_nodes_in_order),
        CONTEXT_TEST(a_file_cut_anywhere_is_refused),
        CONTEXT_TEST(a_model_compiles_from_memory),
        CONTEXT_TEST(running_out_of_memory_is_an_error_and_no_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
