/* A model's names in C, the renaming of placeholders, and the parts of the runtime. */
#include "tests/unit/support_context.h"

#include <string.h>

#include "emit/names.h"
#include "emit/runtime.h"

static void names_become_identifiers(void **state) {
    static const char *const cases[][2] = {
        {"image", "image"},
        {"input.1", "input_1"},
        {"onnx::Conv_0", "onnx_Conv_0"},
        {"/a/b", "_a_b"},
        {"a__b", "a_b"},
        {"473", "_473"},
        {"", "_"},
        {"gr\xc3\xb6\xc3\x9f"
         "e",
         "gr_e"},
    };
    for (int i = 0; i < IR_COUNT(cases); i++) assert_string_equal(emit_identifier(*state, cases[i][0]), cases[i][1]);
}

static void keywords_and_macros_are_reserved(void **state) {
    (void)state;
    static const char *const reserved[] = {"state",  "int",       "class",  "near",      "errno",
                                           "_WIN64", "INT64_MAX", "NET_OK", "net_inputs"};
    static const char *const unreserved[] = {"in", "stat", "integer", "_", "net_input", "NETWORK", "Int", "output"};
    for (int i = 0; i < IR_COUNT(reserved); i++) assert_true(emit_is_reserved(reserved[i], "net"));
    for (int i = 0; i < IR_COUNT(unreserved); i++) assert_false(emit_is_reserved(unreserved[i], "net"));
}

static void collisions_gain_a_number(void **state) {
    static const char *const cases[][2] = {{"a", "a"},       {"a_3", "a_3"},   {"a", "a_2"},     {"a", "a_4"},
                                           {"a_2", "a_2_2"}, {"int_", "int_"}, {"int_", "int_2"}};
    ir_map taken = {.context = *state};
    for (int i = 0; i < IR_COUNT(cases); i++) assert_string_equal(emit_take_name(&taken, cases[i][0]), cases[i][1]);
}

static void names_cannot_leave_a_comment_or_a_string(void **state) {
    assert_string_equal(emit_comment_text(*state, "a*/b/*c\n\\?\?/"), "a\\x2a/b/\\x2ac\\x0a\\x5c?\\x3f/");
    assert_string_equal(emit_comment_text(*state, "2*w/h \xe5\x85\xa5"), "2*w/h \xe5\x85\xa5");
    assert_string_equal(emit_comment_text(*state, "\xe2\x80\xae\xe5\x85"), "\\xe2\\x80\\xae\\xe5\\x85");
    assert_string_equal(ir_c_string_literal(*state, "\"\\?\n1\xff"), "\"\\\"\\\\\\?\\0121\\377\"");
}

static const char *renamed(ir_context *context, const char *text, const char *prefix) {
    ir_buffer out = {.context = context};
    emit_renamed(&out, (emit_span){text, strlen(text)}, (emit_renaming){prefix, "avx2", NULL});
    return ir_buffer_text(&out);
}

static void placeholders_take_the_prefix_once(void **state) {
    static const char text[] = "vec vec_add(VEC_LANES, rt_min, RT_OK, net_run, NET_OK, vector, sqrt_x)";
    assert_string_equal(renamed(*state, text, "my"),
                        "my_avx2_vec my_avx2_add(MY_AVX2_LANES, my_rt_min, MY_RT_OK, my_run, MY_OK, vector, sqrt_x)");
    assert_string_equal(renamed(*state, "net_run rt_run", "rt"), "rt_run rt_rt_run");
}

static void comments_strings_and_fields_keep_their_names(void **state) {
    static const char text[] = "/* net_a */ \"\\\" net_b\" '\"' in->net_c out.vec // rt_d";
    assert_string_equal(renamed(*state, text, "my"), text);
}

static void only_the_parts_in_use_are_copied(void **state) {
    static const char kernel[] = "vec_load_strided(rt_min) /* rt_max */";
    emit_runtime *shared = emit_runtime_create(*state, EMIT_RUNTIME_EMBED);
    emit_runtime *section = emit_runtime_for_section(shared, &(emit_section){.target = kernel_portable_target()});
    emit_runtime_use(section, (emit_span){kernel, strlen(kernel)});
    ir_buffer out = {.context = *state};
    emit_runtime_write(&out, shared, (emit_renaming){"my", NULL, NULL});
    emit_runtime_write(&out, section, (emit_renaming){"my", "c", NULL});
    assert_contains(out.data, "#define MY_RT_INLINE");
    assert_contains(out.data, "ptrdiff_t my_rt_min(");
    assert_contains(out.data, "my_c_vec my_c_load_part(");
    assert_null(strstr(out.data, "my_rt_max"));
    assert_null(strstr(out.data, "my_c_store"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(names_become_identifiers),          CONTEXT_TEST(keywords_and_macros_are_reserved),
        CONTEXT_TEST(collisions_gain_a_number),          CONTEXT_TEST(names_cannot_leave_a_comment_or_a_string),
        CONTEXT_TEST(placeholders_take_the_prefix_once), CONTEXT_TEST(comments_strings_and_fields_keep_their_names),
        CONTEXT_TEST(only_the_parts_in_use_are_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
