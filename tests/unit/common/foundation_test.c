#include "tests/unit/support.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/text.h"

static void error_gains_context_and_keeps_its_field(void **state)
{
    (void)state;
    struct error error;
    assert_int_equal(error_field(&error, "spec.replicas", "must be %d or more", 1), -1);
    error_wrap(&error, "job.yaml");
    assert_string_equal(error.message, "job.yaml: spec.replicas: must be 1 or more");
    assert_string_equal(error.field, "spec.replicas");
    assert_int_equal(error_http_code(error.kind), 422);
}

static void text_is_cut_between_characters(void **state)
{
    (void)state;
    char small[4];
    text_store(small, sizeof small, "ab\xc3\xa9");
    assert_string_equal(small, "ab");
}

static void paths_make_and_remove_members(void **state)
{
    (void)state;
    json_auto_t *root = test_json("{'a':1}");
    tree_set_string(root, "x", "a", "b.c");
    tree_remove(root, "missing", "member");
    assert_json(root, "{'a':{'b.c':'x'}}");
    assert_string_equal(tree_string(root, "a", "other"), "");
    assert_int_equal(tree_integer(root, 7, "a", "b.c"), 7);
}

static void loops_honour_break(void **state)
{
    (void)state;
    json_auto_t *root = test_json("{'a':[1,2,3],'b':2}");
    int visits = 0;
    TREE_EACH_ITEM (item, tree_get(root, "a"))
        if (++visits == 2)
            break;
    TREE_EACH_MEMBER (key, value, root)
        if (++visits == 3)
            break;
    assert_int_equal(visits, 3);
}

static void deep_or_repeated_json_is_refused(void **state)
{
    (void)state;
    enum {
        LEVELS = TREE_DEPTH_LIMIT + 1
    };
    char deep[2 * LEVELS];
    memset(deep, '[', LEVELS);
    memset(deep + LEVELS, ']', LEVELS);
    struct error error;
    assert_null(tree_parse(deep, sizeof deep, &error));
    assert_contains(error.message, "nested deeper");
    const char *repeated = "{\"a\":1,\n\"a\":2}";
    assert_null(tree_parse(repeated, strlen(repeated), &error));
    assert_contains(error.message, "line 2");
}

static void times_and_durations_round_trip(void **state)
{
    (void)state;
    int64_t value = 0;
    assert_true(clock_parse("2001-09-09T03:46:40.25+02:00", &value));
    assert_int_equal(value, INT64_C(1000000000250));
    assert_string_equal(clock_format(value).text, "2001-09-09T01:46:40Z");
    assert_true(clock_parse_duration("1h30m", &value));
    assert_string_equal(clock_format_duration(value).text, "90m");
    assert_string_equal(clock_format_duration(200 * CLOCK_SECOND).text, "3m20s");
    const char *const refused[] = {"", "15", "m", "-1s", "1e3s", "1..2s", "9999999999d"};
    for (size_t index = 0; index < COUNT_OF(refused); index++)
        assert_false(clock_parse_duration(refused[index], &value));
}

static void base64_round_trips(void **state)
{
    (void)state;
    SCOPED_FREE char *text = crypto_base64_encode("ferry", 5);
    assert_string_equal(text, "ZmVycnk=");
    SCOPED(buffer_release) struct buffer decoded = {0};
    assert_true(crypto_base64_decode("ZmVy\ncnk=", &decoded));
    assert_string_equal(buffer_text(&decoded), "ferry");
    assert_false(crypto_base64_decode("ZmV!", &decoded));
}

static void files_are_limited_and_locks_exclusive(void **state)
{
    (void)state;
    char *folder = test_folder_create();
    SCOPED_FREE char *path = text_format("%s/file", folder);
    struct error error;
    assert_succeeds(file_write(path, "12345", 5, 0600, &error), &error);
    SCOPED(buffer_release) struct buffer contents = {0};
    assert_int_equal(file_read(path, 4, &contents, &error), -1);
    assert_int_equal(error.kind, ERROR_TOO_LARGE);
    SCOPED(file_close) int lock = file_lock(path, &error);
    assert_true(lock >= 0);
    assert_int_equal(file_lock(path, &error), -1);
    assert_int_equal(error.kind, ERROR_CONFLICT);
    test_folder_remove(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(error_gains_context_and_keeps_its_field),
        cmocka_unit_test(text_is_cut_between_characters),
        cmocka_unit_test(paths_make_and_remove_members),
        cmocka_unit_test(loops_honour_break),
        cmocka_unit_test(deep_or_repeated_json_is_refused),
        cmocka_unit_test(times_and_durations_round_trip),
        cmocka_unit_test(base64_round_trips),
        cmocka_unit_test(files_are_limited_and_locks_exclusive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
