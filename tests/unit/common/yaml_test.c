/* The expected values of scalars, keys and merges are what kubectl makes of the same text. */
#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/document/yaml_reader.h"
#include "common/document/yaml_writer.h"

static json_t *read_text(const char *text)
{
    struct error error;
    json_t *tree = yaml_read_one(text, strlen(text), "f", &error);
    if (!tree)
        fail_msg("%s", error.message);
    return tree;
}

static void check_read(const char *text, const char *expected)
{
    json_auto_t *tree = read_text(text);
    assert_json(tree, expected);
}

static void check_refused(const char *text, const char *message)
{
    struct error error;
    assert_null(yaml_read_one(text, strlen(text), "f", &error));
    assert_contains(error.message, message);
}

static void resolves_scalars(void **state)
{
    (void)state;
    check_read("[y, N, yEs, On, ~, Null, 'no', =, <<]",
               "[true, false, 'yEs', true, null, null, 'no', '=', '<<']");
    check_read("[0o17, 017, 08, 0x1F, 0X1f, -0b11, 1_000, 0x_1, _1, +1, -0, 0x, -]",
               "[15, 15, 8, 31, 31, -3, 1000, 1, '_1', 1, 0, '0x', '-']");
    check_read("[1e3, 1.0, .5, 1., 1_0.5, -.5e1, 1e400, 1e21, 1.2.3, 500m]",
               "[1000, 1, 0.5, 1, 10.5, -5, '1e400', 1e21, '1.2.3', '500m']");
    check_read("- 1:30\n- 2001-01-01\n- 9223372036854775808\n- -9223372036854775808",
               "['1:30', '2001-01-01', 9223372036854775808.0, -9223372036854775808]");
    check_read("[!!str 1, !!float 1, !!int '3', !!binary aGk=, !foo 1, ! 1]",
               "['1', 1, 3, 'hi', '1', '1']");
    check_refused("a: 1\nb: .inf", "f:2: .inf is not a finite number");
    check_refused("a: !!int x", "cannot read");
    check_refused("a: \"a\\0b\"", "NUL");
}

static void turns_keys_into_strings(void **state)
{
    (void)state;
    check_read("{1: a, 1.5: b, yes: c, 0x10: d, 3.14159265358979: e}",
               "{'1': 'a', '1.5': 'b', 'true': 'c', '16': 'd', '3.1415927': 'e'}");
    check_refused("~: 1", "a key must be");
    check_refused("a: 1\nname: {{ name }}", "f:2: a key must be");
}

static void merges(void **state)
{
    (void)state;
    check_read("a: &a {x: 1, z: 1}\nb: {x: 2, <<: *a, z: 3}",
               "{'a': {'x': 1, 'z': 1}, 'b': {'x': 1, 'z': 3}}");
    check_read("<<: [{x: 1}, {x: 2, w: 2}]", "{'x': 1, 'w': 2}");
    check_read("'<<': {a: 1}\nq: 1\nq: 2", "{'<<': {'a': 1}, 'q': 2}");
    check_refused("<<: 3", "<< needs a mapping");
    check_refused("a: &a [*a]", "refers to no anchor");

    json_auto_t *tree = read_text("a: &a {x: {}}\nb: *a");
    assert_ptr_not_equal(tree_get(tree, "a", "x"), tree_get(tree, "b", "x"));
}

static void limits_aliases_and_depth(void **state)
{
    (void)state;
    SCOPED(buffer_release) struct buffer wide = {0};
    SCOPED(buffer_release) struct buffer chain = {0};
    SCOPED(buffer_release) struct buffer json = {0};
    SCOPED(buffer_release) struct buffer brackets = {0};
    buffer_append_text(&wide, "- &a0 x\n");
    buffer_append_text(&chain, "- &a0 x\n");
    for (int i = 1; i <= 200; i++) {
        buffer_format(&wide, "- &a%d [*a%d, *a%d]\n", i, i - 1, i - 1);
        buffer_format(&chain, "- &a%d [*a%d]\n", i, i - 1);
        buffer_append_text(&json, "{\"a\":");
        buffer_append_text(&brackets, "[[[[[[[[");
    }
    buffer_append_text(&json, "1");
    for (int i = 1; i <= 200; i++)
        buffer_append_text(&json, "}");
    check_refused(wide.bytes, "aliases expand to too much");
    check_refused(chain.bytes, "nested deeper");
    check_refused(json.bytes, "nested deeper");
    check_refused(brackets.bytes, "nested deeper");
}

static void padding_buys_one_document_no_more_aliases(void **state)
{
    (void)state;
    SCOPED(buffer_release) struct buffer text = {0};
    buffer_format(&text, "- &a %0500000dx\n", 0);
    for (int i = 0; i < 10; i++)
        buffer_append_text(&text, "- *a\n");
    check_refused(text.bytes, "aliases expand to too much");
}

static void reads_json(void **state)
{
    (void)state;
    check_read("{\n\t\"a\": \"\\ud83d\\ude00\\/\", \"b\": [2.0, 0.5]}",
               "{'a': '\xF0\x9F\x98\x80/', 'b': [2, 0.5]}");
    check_read("{\"a\": 1} # note", "{'a': 1}");
    check_refused("\n{\"a\": 1,\n\"b\" 2}", "f:3: invalid JSON");
    check_refused("{}\n{}", "f:2: expected one document");
}

static void reads_every_encoding(void **state)
{
    (void)state;
    check_read("\xEF\xBB\xBF---\r\na: |\r\n  x\r\n  y\r\n", "{'a': 'x\\ny\\n'}");
    check_read("%YAML 1.1\n---\na: 1\n...\n", "{'a': 1}");
    char text[] = "\xFF\xFE"
                  "a\0:\0 \0\xE9\0\x3D\xD8\x00\xDE";
    struct error error;
    for (int order = 0; order < 2; order++) {
        for (size_t skip = 0; skip <= 2; skip += 2) {
            json_auto_t *tree = yaml_read_one(text + skip, sizeof text - 1 - skip, "f", &error);
            assert_json(tree, "{'a': '\xC3\xA9\xF0\x9F\x98\x80'}");
        }
        for (size_t i = 0; i + 1 < sizeof text; i += 2) {
            char first = text[i];
            text[i] = text[i + 1];
            text[i + 1] = first;
        }
    }
    assert_null(yaml_read_one(text, sizeof text - 3, "f", &error));
    assert_contains(error.message, "invalid UTF-16");
    check_refused("a: 1\nb: caf\xE9\n\n", "f:2: not UTF-8");
}

static void gives_the_line_of_an_error(void **state)
{
    (void)state;
    check_refused("# one\n---\na:\n  b: 1\n c: 2\n", "f:5: invalid YAML");
    check_refused("a:\n\tb: 1\n", "f:2: invalid YAML: found a tab");
    check_refused("```yaml\na: 1\n```\n", "f:1: invalid YAML: found a Markdown fence");
    check_refused("// note\n{\n\"a\": 1}", "starts with a // comment");
    check_read("# note\n{\n\"a\": 1}", "{'a': 1}");
    check_refused("a:\xC2\xA0x\nb: 1\n", "no-break space");
    check_refused("# nothing\n---\n", "empty");
}

static void writes_what_reads_back(void **state)
{
    (void)state;
    static const char *const strings[] = {"",
                                          "y",
                                          "null",
                                          "~",
                                          "1",
                                          "0x1F",
                                          "1e3",
                                          ".inf",
                                          "1:30",
                                          "<<",
                                          "a: b",
                                          "# x",
                                          " lead",
                                          "trail ",
                                          "a\nb",
                                          "a\n",
                                          "a\n\n",
                                          "\n",
                                          " a\n b",
                                          "a \nb",
                                          "\ta\nb",
                                          "a\r\nb",
                                          "---",
                                          "a\n---\nb",
                                          "{}",
                                          "\x1b[0m",
                                          "\xC2\x85",
                                          "a\xE2\x80\xA8 b",
                                          "\xEF\xBB\xBF",
                                          "%YAML",
                                          "*a",
                                          "- a",
                                          "\xF0\x9F\x98\x80",
                                          "\n\n a",
                                          "'\""};
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        json_auto_t *tree = json_pack("{s[s]ss}", strings[i], strings[i], "z", strings[i]);
        SCOPED_FREE char *text = yaml_dump(tree);
        json_auto_t *back = read_text(text);
        if (!json_equal(tree, back))
            fail_msg("string %zu does not survive as:\n%s", i, text);
    }
    json_auto_t *tree =
        test_json("{'b': [1, 0.1, 1e21, true, null, {}, []], 'a': {'t': '2001-01-01', 'c': '5m'}}");
    SCOPED_FREE char *text = yaml_dump(tree);
    assert_string_equal(text, "a:\n  c: 5m\n  t: \"2001-01-01\"\n"
                              "b:\n- 1\n- 0.1\n- 1.0e+21\n- true\n- null\n- {}\n- []\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resolves_scalars),
        cmocka_unit_test(turns_keys_into_strings),
        cmocka_unit_test(merges),
        cmocka_unit_test(limits_aliases_and_depth),
        cmocka_unit_test(padding_buys_one_document_no_more_aliases),
        cmocka_unit_test(reads_json),
        cmocka_unit_test(reads_every_encoding),
        cmocka_unit_test(gives_the_line_of_an_error),
        cmocka_unit_test(writes_what_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
