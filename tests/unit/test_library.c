/* libaotc, through its public header. */
#include "tests/unit/support_context.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "include/aotc.h"

#define MODEL "examples/digits/digits.onnx"

/* y = op(x, b), where x has an open dimension named "n". */
static aotc *binary_model(const aotc_allocator *allocator, const char *type) {
    aotc *compiler = aotc_create(allocator);
    aotc_set_flag(compiler, "--target", "portable");
    aotc_start_model(compiler, "binary", 21);
    aotc_tensor x = aotc_add_tensor(compiler, "x", AOTC_FLOAT32, 2, (int64_t[]){2, -1});
    aotc_tensor b = aotc_add_tensor(compiler, NULL, AOTC_FLOAT32, 0, NULL);
    aotc_tensor y = aotc_add_tensor(compiler, "y", AOTC_INFERRED, 0, NULL);
    aotc_name_dimension(compiler, x, 1, "n");
    aotc_set_constant(compiler, b, &(float){2}, sizeof(float));
    aotc_add_operator(compiler, &(aotc_operator){type, (aotc_tensor[]){x, b}, 2, &y, 1, .activation = AOTC_RELU6});
    aotc_mark_input(compiler, x);
    aotc_mark_output(compiler, y);
    return compiler;
}

static void a_compilation_can_be_mended_and_tried_again(void **state) {
    (void)state;
    aotc *compiler = binary_model(NULL, "Add");
    assert_int_equal(aotc_compile(compiler), AOTC_ERROR_MODEL);
    assert_contains(aotc_message(compiler), "binary: input \"x\" has no size for dimension 1 (n)");
    assert_null(aotc_file_content(compiler, AOTC_HEADER, NULL));
    aotc_set_flag(compiler, "--dim", "n=1..9");
    assert_int_equal(aotc_compile(compiler), AOTC_OK);
    assert_string_equal(aotc_message(compiler), "");
    assert_contains(aotc_file_content(compiler, AOTC_HEADER, NULL), "\"y\": float32[2, n]");
    assert_null(aotc_file_content(compiler, AOTC_WEIGHTS, NULL));
    assert_int_equal(aotc_summarize(compiler).kernels, 1);
    aotc_destroy(compiler);
}

static void users_operators_are_supported_once_added(void **state) {
    (void)state;
    aotc *compiler = binary_model(NULL, "my.Twice");
    assert_true(aotc_supports(compiler, "Conv") && aotc_supports(compiler, "com.microsoft.Gelu"));
    assert_false(aotc_supports(compiler, "my.Twice") || aotc_supports(compiler, "aotc.Conv"));
    aotc_add_rules(compiler, "mine",
                   "operator 'my.Twice' { inputs = 'a b', expand = function(n) return 2 * n.a * n.b end }");
    assert_true(aotc_supports(compiler, "my.Twice"));
    aotc_set_flag(compiler, "--dim", "n=3");
    assert_int_equal(aotc_compile(compiler), AOTC_OK);
    aotc_add_rules(compiler, "broken", "\nrule {");
    assert_int_equal(aotc_compile(compiler), AOTC_ERROR_MODEL);
    assert_contains(aotc_message(compiler), "broken:2");
    aotc_destroy(compiler);
}

static void assert_misuse(aotc *compiler, const char *message) {
    assert_int_equal(aotc_set_flag(compiler, "--no-rules", NULL), AOTC_ERROR_USAGE);
    assert_int_equal(aotc_compile(compiler), AOTC_ERROR_USAGE);
    assert_contains(aotc_message(compiler), message);
    aotc_destroy(compiler);
}

static void misuse_is_reported_and_sticks(void **state) {
    (void)state;
    aotc *compiler = aotc_create(NULL);
    assert_int_equal(aotc_add_tensor(compiler, "x", AOTC_FLOAT32, 0, NULL), 0);
    assert_misuse(compiler, "aotc_start_model first");
    aotc_set_constant(compiler = binary_model(NULL, "Add"), 2, "abc", 3);
    assert_misuse(compiler, "is given 3 bytes, but float32[] needs 4");
    aotc_mark_output(compiler = binary_model(NULL, "Add"), 99);
    assert_misuse(compiler, "there is no tensor 99");
    aotc_add_tensor(compiler = binary_model(NULL, "Add"), "x", AOTC_INFERRED, 0, NULL);
    assert_misuse(compiler, "\"x\" is taken");
    aotc_add_operator(compiler = binary_model(NULL, "Add"), &(aotc_operator){"Neg", NULL, .input_count = 1});
    assert_misuse(compiler, "list of inputs is null");
    aotc_set_flag(compiler = binary_model(NULL, "Add"), "--shapes", "x=1");
    assert_misuse(compiler, "did you mean \"--shape\"");
    aotc_load_file(compiler = binary_model(NULL, "Add"), MODEL);
    assert_misuse(compiler, "two models");
}

/* Returns the source, from malloc, or NULL. */
static void *compile_digits(void *unused) {
    (void)unused;
    aotc *compiler = aotc_create(NULL);
    aotc_load_file(compiler, MODEL);
    char *source = aotc_compile(compiler) == AOTC_OK ? strdup(aotc_file_content(compiler, AOTC_SOURCE, NULL)) : NULL;
    aotc_destroy(compiler);
    return source;
}

static void compilers_work_on_separate_threads(void **state) {
    (void)state;
    pthread_t threads[4];
    for (int i = 0; i < IR_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, compile_digits, NULL), 0);
    char *expected = compile_digits(NULL);
    assert_non_null(expected);
    for (int i = 0; i < IR_COUNT(threads); i++) {
        void *source;
        assert_int_equal(pthread_join(threads[i], &source), 0);
        assert_true(source && strcmp(source, expected) == 0);
        free(source);
    }
    free(expected);
}

typedef struct {
    size_t smallest; /* of the requests that are counted */
    int64_t requests, first_refused, blocks;
} failing_memory;

static void *resize_or_refuse(void *user, void *block, size_t size) {
    failing_memory *memory = user;
    if (!size) {
        memory->blocks -= block != NULL;
        free(block);
        return NULL;
    }
    memory->requests += size >= memory->smallest;
    if (memory->requests > memory->first_refused) return NULL;
    memory->blocks += block == NULL;
    return realloc(block, size);
}

static aotc_status compile_with(failing_memory *memory, bool is_built) {
    aotc_allocator allocator = {resize_or_refuse, memory};
    aotc *compiler = is_built ? binary_model(&allocator, "Mul") : aotc_create(&allocator);
    aotc_set_arguments(compiler, 2,
                       is_built ? (const char *[]){"--dim", "n=4"} : (const char *[]){MODEL, "--target=portable"});
    if (is_built) aotc_supports(compiler, "Mul");
    aotc_status status = aotc_compile(compiler);
    if (status == AOTC_OK && !aotc_file_content(compiler, AOTC_SOURCE, NULL)) status = AOTC_ERROR_MEMORY;
    if (status != AOTC_OK) assert_string_equal(aotc_message(compiler), "out of memory");
    aotc_destroy(compiler);
    assert_int_equal(memory->blocks, 0);
    return status;
}

/* Makes memory run out at up to `most` evenly spread requests, among those of some size. */
static void run_out(bool is_built, size_t smallest, int64_t most) {
    failing_memory plenty = {smallest, .first_refused = INT64_MAX};
    assert_int_equal(compile_with(&plenty, is_built), AOTC_OK);
    for (int64_t n = 0; n < plenty.requests; n += plenty.requests / most + 1)
        assert_int_equal(compile_with(&(failing_memory){smallest, .first_refused = n}, is_built), AOTC_ERROR_MEMORY);
}

/* Every request of the arenas is refused in turn. Lua makes tens of thousands of small ones, which are sampled. */
static void running_out_of_memory_is_an_error_and_no_leak(void **state) {
    (void)state;
    enum { ARENA_BYTES = 16 * 1024, SAMPLES = 25 };
    for (int is_built = 0; is_built < 2; is_built++) {
        run_out(is_built, ARENA_BYTES, INT64_MAX);
        run_out(is_built, 0, SAMPLES);
    }
    assert_int_equal(compile_with(&(failing_memory){.first_refused = 1}, true), AOTC_ERROR_MEMORY);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_compilation_can_be_mended_and_tried_again),
        cmocka_unit_test(users_operators_are_supported_once_added),
        cmocka_unit_test(misuse_is_reported_and_sticks),
        cmocka_unit_test(compilers_work_on_separate_threads),
        cmocka_unit_test(running_out_of_memory_is_an_error_and_no_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
