/* The reader and the writer must agree with jansson, on good text and on bad. */
#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cut_and_every_changed_byte_agrees),
        cmocka_unit_test(a_long_key_is_read_whole),
        cmocka_unit_test(a_lean_read_drops_only_the_managed_fields_of_metadata),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
