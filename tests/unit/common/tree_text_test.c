/* The reader and the writer must agree with jansson, on good text and on bad. */
#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

static const char *const samples[] = {
    "{\"b\":[1,-2,0,3.5,1e3,true,false,null,{},[]],\"a\":{\"\":\"\",\"c\":\"d\"}}",
    " { \"k\\u00e9\\n\" : \"\xc3\xa9 \\\" \\\\ \\/ \\b\\f\\r\\t \\u0001 \x7f\" ,\r\n\t\"k\":[ ]} ",
    "[9223372036854775807,-9223372036854775808,999999999999999999,\"\\ud83d\\ude00\"]",
    "{\"a\":1,\"b\":{\"a\":10,\"ab\":\"a\"}}",
};

/* Returns true if the text is valid. */
static bool compare(const char *text, size_t length)
{
    struct error error;
    json_auto_t *ours = tree_parse(text, length, &error);
    json_auto_t *theirs = json_loadb(text, length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    if (!tree_equal(ours, theirs))
        fail_msg("the two readers differ on %.*s", (int)length, text);
    for (int sorted = 0; ours && sorted <= 1; sorted++) {
        SCOPED_FREE char *written = sorted ? tree_dump_canonical(ours) : tree_dump(ours);
        SCOPED_FREE char *expected =
            json_dumps(theirs, JSON_COMPACT | JSON_ENCODE_ANY | (sorted ? JSON_SORT_KEYS : 0));
        assert_string_equal(written, expected);
    }
    return ours != NULL;
}

static void every_cut_and_every_changed_byte_agrees(void **state)
{
    (void)state;
    for (size_t sample = 0; sample < COUNT_OF(samples); sample++) {
        size_t length = strlen(samples[sample]);
        assert_true(compare(samples[sample], length));
        for (size_t position = 0; position < length; position++) {
            /* With no NUL after it, so that a read past the end is caught. */
            SCOPED_FREE char *cut = memcpy(memory_allocate(position), samples[sample], position);
            compare(cut, position);
            SCOPED_FREE char *changed = text_copy(samples[sample]);
            for (int byte = 1; byte < 256; byte++) {
                changed[position] = (char)byte;
                compare(changed, length);
            }
        }
    }
}

static void a_long_key_is_read_whole(void **state)
{
    (void)state;
    for (int width = 250; width < 260; width++) {
        SCOPED_FREE char *text = text_format("{\"%0*d\":1}", width, 7);
        assert_true(compare(text, strlen(text)));
    }
}

static void a_lean_read_drops_only_the_managed_fields_of_metadata(void **state)
{
    (void)state;
    const char text[] = "{\"metadata\":{\"managedFields\":[{\"k:[\\\"]\":[[]]}],\"name\":\"a\","
                        "\"labels\":{\"managedFields\":[]}},\"managedFields\":[1]}";
    struct error error;
    json_auto_t *lean = tree_parse_lean(text, strlen(text), &error);
    json_auto_t *whole = tree_parse(text, strlen(text), &error);
    assert_non_null(tree_get(whole, "metadata", "managedFields"));
    tree_remove(whole, "metadata", "managedFields");
    assert_true(tree_equal(lean, whole));
    for (size_t length = 0; length < strlen(text); length++) {
        SCOPED_FREE char *cut = memcpy(memory_allocate(length), text, length);
        assert_null(tree_parse_lean(cut, length, &error));
    }
}

static void expect_mended(const char *text, const char *expected)
{
    struct error error;
    assert_null(tree_parse(text, strlen(text), &error));
    json_auto_t *mended = tree_parse_foreign(text, strlen(text), &error);
    assert_json(mended, expected);
    for (size_t length = 0; length < strlen(text); length++) {
        SCOPED_FREE char *cut = memcpy(memory_allocate(length), text, length);
        assert_null(tree_parse_foreign(cut, length, &error));
    }
}

static void a_foreign_read_mends_what_a_tree_cannot_hold(void **state)
{
    (void)state;
    expect_mended("{\"k\\u0000\":\"a\\u0000\\n\\\\u0000\\ud83d\\ude00\xc3\xa9\"}",
                  "{'k" TREE_NUL_MARK "':'a" TREE_NUL_MARK "\\n\\\\u0000\\ud83d\\ude00\\u00e9'}");
    expect_mended("[\"\\ud800x\\udc00\\ud800\\ud800\\udc00\"]",
                  "['\\ufffdx\\ufffd\\ufffd\\ud800\\udc00']");
    expect_mended("[\"\xff \xc0\x80 \xed\xa0\x80 \xe2\x82\"]",
                  "['\\ufffd \\ufffd\\ufffd \\ufffd\\ufffd\\ufffd \\ufffd\\ufffd']");
    expect_mended("[10000000000000000000,-1e999]", "[1e19,-1.7976931348623157e308]");
    expect_mended("{\"a\":1,\"a\":2}", "{'a':2}");

    const char *const not_json[] = {"[\"\\u0000\\q\"]", "[\"\\u00\"]", "[1e999x]", "[nan]"};
    struct error error;
    for (size_t index = 0; index < COUNT_OF(not_json); index++)
        assert_null(tree_parse_foreign(not_json[index], strlen(not_json[index]), &error));
}

static void a_foreign_read_cuts_what_is_too_deep_and_goes_on(void **state)
{
    (void)state;
    SCOPED(buffer_release) struct buffer text = {0};
    buffer_append_text(&text, "{\"deep\":");
    for (int half = 0; half < 2; half++)
        for (int level = 0; level < 5000; level++)
            buffer_append_text(&text, half ? "]}" : "{\"]}\":[");
    buffer_append_text(&text, ",\"after\":1}");
    struct error error;
    json_auto_t *tree = tree_parse_foreign(text.bytes, text.length, &error);
    assert_int_equal(tree_depth(tree), 2 * TREE_DEPTH_LIMIT);
    assert_int_equal(tree_integer(tree, 0, "after"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cut_and_every_changed_byte_agrees),
        cmocka_unit_test(a_long_key_is_read_whole),
        cmocka_unit_test(a_foreign_read_mends_what_a_tree_cannot_hold),
        cmocka_unit_test(a_foreign_read_cuts_what_is_too_deep_and_goes_on),
        cmocka_unit_test(a_lean_read_drops_only_the_managed_fields_of_metadata),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
