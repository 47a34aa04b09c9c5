#include "tests/unit/support.h"

#include <string.h>

#include "common/document/overlay.h"

static void assert_overlay(const char *base, const char *overlay, const char *expected)
{
    SCOPED(buffer_release) struct buffer result = {0};
    assert_true(overlay_apply(base, strlen(base), overlay, "status", &result));
    assert_string_equal(buffer_text(&result), expected);
}

static void members_are_replaced_added_and_removed_in_place(void **state)
{
    (void)state;
    assert_overlay("{}", "{}", "{}");
    assert_overlay("{\"a\":1,\"b\":{\"c\":2,\"d\":[3,{}]},\"e\":4}",
                   "{\"f\":true,\"b\":{\"c\":null,\"g\":\"x\"},\"a\":null}",
                   "{\"b\":{\"d\":[3,{}],\"g\":\"x\"},\"e\":4,\"f\":true}");
    assert_overlay("{\"a\":null}", "{\"a\":{\"b\":null,\"c\":{\"d\":1}}}",
                   "{\"a\":{\"c\":{\"d\":1}}}");
}

static void the_whole_member_is_not_merged(void **state)
{
    (void)state;
    assert_overlay("{\"status\":{\"a\":1},\"spec\":{\"status\":{\"a\":1}}}",
                   "{\"status\":{\"b\":null},\"spec\":{\"status\":{\"b\":2}}}",
                   "{\"status\":{\"b\":null},\"spec\":{\"status\":{\"a\":1,\"b\":2}}}");
}

static void strings_are_only_text(void **state)
{
    (void)state;
    assert_overlay("{\"x\":\"},\\\"a\\\":{[\\\\\",\"é:\":\"ü\",\"a\":1}", "{\"a\":\"{\"}",
                   "{\"x\":\"},\\\"a\\\":{[\\\\\",\"é:\":\"ü\",\"a\":\"{\"}");
}

static void a_text_that_is_cut_off_is_refused(void **state)
{
    (void)state;
    const char base[] = "{\"a\":{\"b\":\"c\\\"}\"},\"d\":[{}]}";
    for (size_t length = 0; length < strlen(base); length++) {
        SCOPED(buffer_release) struct buffer result = {0};
        SCOPED_FREE char *part = memcpy(memory_allocate(length + 1), base, length);
        assert_false(overlay_apply(part, length, "{\"a\":{\"e\":1}}", NULL, &result));
    }
}

static void only_top_level_members_are_found(void **state)
{
    (void)state;
    const char text[] = "{\"a\":{\"b\":1},\"c\":[2]}";
    size_t length = 0;
    assert_memory_equal(overlay_find_member(text, strlen(text), "c", &length), "[2]", 3);
    assert_int_equal(length, 3);
    assert_null(overlay_find_member(text, strlen(text), "b", &length));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_are_replaced_added_and_removed_in_place),
        cmocka_unit_test(the_whole_member_is_not_merged),
        cmocka_unit_test(strings_are_only_text),
        cmocka_unit_test(only_top_level_members_are_found),
        cmocka_unit_test(a_text_that_is_cut_off_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
