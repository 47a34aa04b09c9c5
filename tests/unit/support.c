#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"

json_t *test_json(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = text_format_list(format, arguments);
    va_end(arguments);
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    struct error error;
    json_t *value = tree_parse(text, strlen(text), &error);
    if (!value)
        fail_msg("%s in %s", error.message, text);
    return value;
}

char *test_folder_create(void)
{
    const char *parent = getenv("TMPDIR");
    char *path = text_format("%s/ferry-test-XXXXXX", parent ? parent : "/tmp");
    assert_non_null(mkdtemp(path));
    return path;
}

void test_folder_remove(char *path)
{
    struct error error;
    assert_succeeds(file_remove_tree(path, &error), &error);
    free(path);
}

void test_check_json(const json_t *actual, const char *expected, const char *file, int line)
{
    json_auto_t *wanted = test_json("%s", expected);
    if (json_equal(actual, wanted))
        return;
    SCOPED_FREE char *text = actual ? tree_dump(actual) : NULL;
    print_error("expected %s\n but got %s\n", expected, text ? text : "nothing");
    _fail(file, line);
}

void test_check_contains(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part))
        return;
    print_error("\"%s\" does not contain \"%s\"\n", text ? text : "(null)", part);
    _fail(file, line);
}

void test_check_success(int result, const struct error *error, const char *file, int line)
{
    if (result >= 0)
        return;
    print_error("failed: %s\n", error->message);
    _fail(file, line);
}
