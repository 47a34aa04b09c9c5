#include "tests/unit/support.h"

#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/document/manifest.h"

#define HEAD "apiVersion: v1\nkind: "

static void parse(struct manifest_list *list, const char *text)
{
    struct error error;
    assert_succeeds(manifest_parse(list, text, strlen(text), "f", &error), &error);
}

static void check_kinds(const struct manifest_list *list, const char *expected)
{
    SCOPED(buffer_release) struct buffer kinds = {0};
    for (size_t i = 0; i < list->count; i++)
        buffer_append_text(&kinds, tree_string(list->items[i].object, "kind"));
    assert_string_equal(buffer_text(&kinds), expected);
}

static void reads_documents_streams_and_lists(void **state)
{
    (void)state;
    SCOPED(manifest_list_release) struct manifest_list list = {0};
    parse(&list, "---\n# nothing\n--- # first\n" HEAD "A\n---\n---\n"
                 "\xEF\xBB\xBF{\"apiVersion\": \"v1\", \"kind\": \"B\"}\n"
                 "{\"apiVersion\": \"v1\",\n \"kind\": \"C\"}\n---\n" HEAD "List\nitems:\n"
                 "- {apiVersion: v1, kind: D}\n- {apiVersion: v1, kind: EList, items: [{}]}\n");
    check_kinds(&list, "ABCDE");
    assert_int_equal(manifest_line(&list.items[0], ""), 4);
    assert_int_equal(manifest_line(&list.items[2], "kind"), 10);
    assert_int_equal(manifest_line(&list.items[3], "spec"), 15);
}

static void finds_the_line_of_a_field(void **state)
{
    (void)state;
    SCOPED(manifest_list_release) struct manifest_list list = {0};
    parse(&list, HEAD "A\nbase: &base\n  a.b/c: 1\nspec:\n  pods:\n  - x: 1\n  - x: 2\n"
                      "    <<: *base\n    x: 3\n");
    const struct manifest *manifest = &list.items[0];
    assert_int_equal(manifest_line(manifest, "spec.pods[0].x"), 7);
    assert_int_equal(manifest_line(manifest, "spec.pods[1].x"), 10);
    assert_int_equal(manifest_line(manifest, "spec.pods[1][a.b/c]"), 4);
    assert_int_equal(manifest_line(manifest, "base.a.b/c"), 4);
    assert_int_equal(manifest_line(manifest, "spec.pods[7].x"), 6);
    struct error error;
    error_field(&error, "spec.missing", "is needed");
    manifest_blame(manifest, &error);
    assert_string_equal(error.message, "f:5: spec.missing: is needed");
    assert_json(list.findings.warnings, "['f:10: \\\"x\\\" is given twice; the last one counts']");
}

static void refuses_what_is_not_an_object(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"hello", "f:1: expected an object"},
        {HEAD "A\n---\n- a", "f:4: expected an object"},
        {"apiVersion: v1", "f:1: kind: is missing"},
        {HEAD "A\nmetadata:\n  namespace: 7", "f:4: metadata.namespace: must be a string"},
        {HEAD "List\nitems: 3", "f:3: items: must be a list"},
        {HEAD "List\nitems:\n- {}", "f:4: kind: is missing"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED(manifest_list_release) struct manifest_list list = {0};
        struct error error;
        assert_int_equal(manifest_parse(&list, cases[i][0], strlen(cases[i][0]), "f", &error), -1);
        assert_contains(error.message, cases[i][1]);
    }
}

static void reads_folders_in_order(void **state)
{
    (void)state;
    static const char *const files[][2] = {
        {"b.yml", HEAD "B"}, {"a.yaml", HEAD "A"},     {"c/c.json", HEAD "C"},
        {"notes.txt", "["},  {"._a.yaml", "\x05\x16"}, {"empty.yaml", ""},
    };
    struct error error;
    char *folder = test_folder_create();
    SCOPED_FREE char *inner = text_format("%s/c", folder);
    assert_succeeds(file_make_folder(inner, &error), &error);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        SCOPED_FREE char *path = text_format("%s/%s", folder, files[i][0]);
        assert_succeeds(file_write(path, files[i][1], strlen(files[i][1]), 0600, &error), &error);
    }
    SCOPED(manifest_list_release) struct manifest_list list = {0};
    assert_succeeds(manifest_read(&list, folder, false, &error), &error);
    check_kinds(&list, "AB");
    assert_succeeds(manifest_read(&list, folder, true, &error), &error);
    check_kinds(&list, "ABABC");
    test_folder_remove(folder);
    assert_int_equal(manifest_read(&list, inner, false, &error), -1);
    assert_contains(error.message, inner);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_documents_streams_and_lists),
        cmocka_unit_test(finds_the_line_of_a_field),
        cmocka_unit_test(refuses_what_is_not_an_object),
        cmocka_unit_test(reads_folders_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
